//! Events on an Application, which Argo CD's interface shows.

use std::sync::Arc;

use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ObjectMeta, PostParams};

use super::{GROUP, KIND, Start};
use crate::finding::Verdict;
use crate::server::{Server, own};

/// An Event's `reason`.
pub(super) fn reason(verdict: Verdict, denied: bool) -> &'static str {
    match verdict {
        Verdict::Unverified if denied => "SyncWaiting",
        Verdict::Unverified => "SyncUnverified",
        _ if denied => "SyncRefused",
        _ => "SyncWarning",
    }
}

/// Writes one. A failure is logged, and changes no answer.
pub(super) async fn leave(server: Arc<Server>, start: Arc<Start>, reason: &'static str, message: String) {
    let (application, now) = (&start.written, Some(Time(Timestamp::now())));
    // The namespace goes into the request's path, and the review of a creation is not confirmed.
    if !super::is_name(application.namespace()) {
        return;
    }
    let event = Event {
        metadata: ObjectMeta { generate_name: Some("syncgate-".into()), ..ObjectMeta::default() },
        involved_object: ObjectReference {
            api_version: Some(format!("{GROUP}/v1alpha1")),
            kind: Some(KIND.into()),
            namespace: Some(application.namespace().into()),
            name: Some(application.name().into()),
            uid: Some(application.uid().into()),
            ..ObjectReference::default()
        },
        type_: Some("Warning".into()),
        reason: Some(reason.into()),
        message: Some(message),
        source: Some(EventSource { component: Some("syncgate".into()), host: None }),
        count: Some(1),
        first_timestamp: now.clone(),
        last_timestamp: now,
        ..Event::default()
    };
    let events = kube::Api::<Event>::namespaced(server.cluster.own_client(), application.namespace());
    if let Err(failure) = own::request(events.create(&PostParams::default(), &event)).await {
        tracing::warn!(%failure, "the gate cannot write an Event");
    }
}
