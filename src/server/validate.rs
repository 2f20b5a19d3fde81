//! `POST /validate`: the API server's reviews of writes, and sync engines' reviews of what they are about to apply.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::Body;
use axum::extract::{FromRequestParts, Request, State};
use axum::response::Response;
use axum::routing::post;
use http::request::Parts;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::caller::Caller;
use super::listener::Peer;
use super::metrics::Door;
use super::pending::Staged;
use super::refusal::Refusal;
use super::review::{self, Answer, Operation, Review};
use super::{Server, argocd, query, tracking};
use crate::engine;
use crate::finding::{Finding, Location, ObjectReport, Report, Severity, Stage, Verdict};
use crate::manifest::Source;
use crate::syntax::Identity;

/// The size from which a review takes over a millisecond to judge, and is moved off the threads that carry the others.
const LARGE_REVIEW_BYTES: usize = 64 * 1024;

const CRD: (&str, &str) = ("apiextensions.k8s.io", "CustomResourceDefinition");

pub(super) fn routes() -> Router<Arc<Server>> {
    Router::new().route("/validate", post(validate)).route("/validate/{*secret}", post(validate))
}

async fn validate(State(server): State<Arc<Server>>, request: Request) -> Result<Response, Refusal> {
    let (mut head, body) = request.into_parts();
    if is_from_api_server(&server, &head) {
        return review_write(&server, &head, body).await;
    }
    let caller = Caller::from_request_parts(&mut head, &server).await?;
    review_for_engine(server, caller, head, body).await
}

fn is_from_api_server(server: &Server, head: &Parts) -> bool {
    let Some(peer) = head.extensions.get::<Arc<Peer>>() else { return false };
    let secret =
        head.uri.path().strip_prefix("/validate/").map(|secret| percent_decode_str(secret).collect::<Vec<_>>());
    let proven = peer.is_certified() || secret.is_some_and(|secret| server.credentials.is_path_secret(&secret));
    if proven {
        peer.recognise();
    }
    proven
}

/// Answers the API server. The write is never replayed: that refuses valid writes and starves the API server.
async fn review_write(server: &Arc<Server>, head: &Parts, body: Body) -> Result<Response, Refusal> {
    let (body, memory) = server.bodies.api_server_reviews.read(body).await?;
    let started = Instant::now();
    let review = Review::parse(&body)?;
    // Our own dry-runs come back here, and must not lead to more.
    if review.dry_run == Some(true) {
        return Ok(Answer::default().reply_to(&review.uid));
    }

    // An Argo CD Application that starts a sync is gated. Every other write is judged locally.
    if let Some(gate) = &server.gate
        && let Some(start) = argocd::Start::of(&review)?
    {
        let uid = review.uid.to_string();
        drop((body, memory));
        return Ok(gate.review(server, start, query::parameter(head.uri.query(), "timeout")).await.reply_to(&uid));
    }

    server.syncs.require_loaded()?;
    if !needs_judging(server, &review) {
        server.metrics.checked(Door::Admission, Verdict::Accepted, [], started.elapsed());
        return Ok(Answer::default().reply_to(&review.uid));
    }
    let named = query::parameter(head.uri.query(), "sync");
    if body.len() < LARGE_REVIEW_BYTES {
        return judge(server, &review, named, started);
    }
    let server = server.clone();
    let judged = tokio::task::spawn_blocking(move || judge(&server, &Review::parse(&body)?, named, started));
    judged.await.unwrap_or_else(|failure| std::panic::resume_unwind(failure.into_panic()))
}

/// Whether the write changes a CRD, or is of a kind that its writer has staged. The objects are not parsed for this.
fn needs_judging(server: &Server, review: &Review<'_>) -> bool {
    match review.operation {
        _ if !review.sub_resource.is_empty() => false,
        Operation::Update if review.group_kind() == CRD => true,
        Operation::Create | Operation::Update => server.syncs.stages(&review.user_info.username, review.group_kind()),
        Operation::Delete | Operation::Connect => false,
    }
}

fn judge(server: &Server, review: &Review<'_>, named: Option<String>, started: Instant) -> Result<Response, Refusal> {
    let object = review::value(review.object)?;
    let staged = staged_for(server, &review.user_info.username, named, &object);
    let mut findings = Vec::new();
    if staged.is_some() || review.group_kind() == CRD {
        let staged = staged.unwrap_or_default();
        findings = engine::review(&object, &review::value(review.old_object)?, &staged.crds);
        findings.retain(|finding| !staged.waive.contains(&finding.code));
    }
    let verdict = Verdict::of(&findings);
    server.metrics.checked(Door::Admission, verdict, &findings, started.elapsed());
    if findings.is_empty() {
        return Ok(Answer::default().reply_to(&review.uid));
    }
    let id = review.identity();
    tracing::info!(door = "admission", user = &*review.user_info.username, verdict = verdict.name(), object = %id, "checked");
    // Only what would be refused is denied here. Anything less is a warning on a write that goes ahead.
    Ok(Answer::of(&report_of(id, findings), Severity::Error).reply_to(&review.uid))
}

/// What the writer has staged in the sync that `?sync=` or else the object's tracking metadata names.
fn staged_for(server: &Server, writer: &str, named: Option<String>, object: &Value) -> Option<Arc<Staged>> {
    let names = named.map_or_else(|| tracking::sync_names(object), |name| vec![name]);
    names.iter().find_map(|name| server.syncs.staged(writer, name))
}

fn report_of(id: Identity, findings: Vec<Finding>) -> Report {
    let verdict = Verdict::of(&findings);
    let object = ObjectReport { id, source: Location::default(), verdict, checked: vec![Stage::Schema], findings };
    Report { verdict, objects: vec![object], ..Report::default() }
}

/// Checks one object in full, as the caller. The review's `userInfo` plays no part.
async fn review_for_engine(server: Arc<Server>, caller: Caller, head: Parts, body: Body) -> Result<Response, Refusal> {
    let options = query::decode(head.uri.query(), &["sync", "timeout"])?;
    server.syncs.require_loaded()?;
    let place = server.checks.place(Door::Engine)?;
    let (body, memory) = server.bodies.engine_reviews.read(body).await?;
    let shared = server.clone();
    let job = async move || {
        let _memory = memory;
        let review = Review::parse(&body)?;
        let mut sync = sync_of(&review)?;
        let namespace = Some(review.identity().namespace).filter(|namespace| !namespace.is_empty());
        sync.options = crate::plan::Options { namespace: namespace.or(options.namespace), ..options };
        let named = query::parameter(head.uri.query(), "sync");
        if let Some(staged) = staged_for(&shared, &caller.name, named, &review::value(review.object)?) {
            sync.staged_crds.clone_from(&staged.crds);
            sync.options.waive.extend(&staged.waive);
        }
        let checked = shared.checks.check(Door::Engine, &caller.name, sync, &caller.cluster).await?;
        // What could not be checked is not allowed: the engine asked in order to know.
        Ok(Answer::of(&checked.report, Severity::Unverified).reply_to(&review.uid))
    };
    server.checks.run(place, job).await
}

/// The sync of one step that an engine's review stands for.
fn sync_of(review: &Review<'_>) -> Result<engine::Sync, Refusal> {
    let refuse = |reason: &str| Err(Refusal::BadRequest(reason.into()));
    match (review.operation, review.object) {
        _ if !review.sub_resource.is_empty() => refuse("a sync applies whole objects, not subresources"),
        (Operation::Connect, _) => refuse("request.operation must be CREATE, UPDATE or DELETE"),
        (Operation::Delete, _) => {
            let mut doomed = review.identity();
            if doomed.kind.is_empty() || doomed.name.is_empty() {
                doomed = Identity::of(&review::value(review.old_object)?);
            }
            if doomed.kind.is_empty() || doomed.name.is_empty() {
                return refuse("a DELETE needs request.kind and request.name, or request.oldObject");
            }
            Ok(engine::Sync { prunes: vec![doomed], ..Default::default() })
        }
        (_, Some(object)) => {
            Ok(engine::Sync { sources: vec![Source::new("request.object", object.get().into())], ..Default::default() })
        }
        (_, None) => refuse("request.object is missing"),
    }
}
