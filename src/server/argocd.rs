//! The Argo CD gate: the API server's review of a write that starts an Application's sync.
//!
//! `review -> confirm against the live Application -> check, by the deadline -> report and Event -> answer`

mod args;
mod attempts;
mod check;
mod event;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
pub(super) use args::Args;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use self::args::{Unverified, is_named};
use self::attempts::Attempts;
use super::refusal::Refusal;
use super::review::{self, Answer, Review};
use super::{Server, own};
use crate::argocd::{self, Api, Application, Destination};
use crate::cluster::{Access, Cluster};
use crate::finding::{Code, Report, Verdict};
use crate::render;
use crate::syntax::Json;

const GROUP: &str = "argoproj.io";
const KIND: &str = "Application";
/// The label that selects the mode.
const LABEL: &str = "syncgate.io/gate";

/// The longest that the API server waits for any webhook.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// Argo CD shows a denial on one line, behind a prefix of its own. This holds about six findings.
const MAX_SUMMARY_BYTES: usize = 900;

pub(super) struct Gate {
    api: Api,
    flags: Args,
    /// The clusters that `--argocd-cluster` maps, each by its URL or name in Argo CD.
    clusters: Vec<(String, Cluster)>,
    attempts: Attempts,
}

/// A write that starts a sync.
pub(super) struct Start {
    /// The Application before it, unless it creates one.
    stored: Option<Application>,
    written: Application,
}

/// What the gate has to say of a sync. It holds no value from a live object.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Outcome {
    verdict: Verdict,
    summary: String,
    /// Whether anyone should hear of it. Ordinary warnings are not worth an Event at every sync.
    noteworthy: bool,
}

impl Outcome {
    fn of(report: &Report) -> Self {
        let mut summary = match (&report.objects[..], &report.findings[..]) {
            ([], [only]) => render::harmless(&only.message).chars().take(MAX_SUMMARY_BYTES).collect(),
            _ => render::brief(report, MAX_SUMMARY_BYTES),
        };
        let mut findings = report.all_findings().map(|(_, finding)| finding);
        let stall = findings.find(|finding| finding.code == Code::DiffStalls);
        let advised = stall.or(report.findings.first().filter(|_| report.objects.is_empty()));
        summary.extend(advised.and_then(|finding| finding.help.as_ref()).map(|help| format!(" (help: {help})")));
        Self { verdict: report.verdict, summary, noteworthy: report.verdict != Verdict::Accepted || stall.is_some() }
    }

    fn unverified(reason: impl Into<String>) -> Self {
        Self::of(&argocd::report_of(argocd::unchecked(reason)))
    }
}

impl Start {
    /// The start of a sync, if a review is of one. Above all, the controller's own writes of its status are not.
    pub fn of(review: &Review<'_>) -> Result<Option<Self>, Refusal> {
        if review.group_kind() != (GROUP, KIND) || !review.sub_resource.is_empty() {
            return Ok(None);
        }
        let (object, old) = (review::value(review.object)?, review::value(review.old_object)?);
        let starts = object["operation"]["sync"].is_object() && object["operation"] != old["operation"];
        Ok(starts.then(|| Self {
            stored: (!old.is_null()).then(|| Application::new(old)),
            written: Application::new(object),
        }))
    }
}

impl Gate {
    /// The gate, if the flags turn it on. `kubeconfig` is the server's own.
    pub async fn new(flags: &Args, kubeconfig: Option<&std::path::Path>) -> anyhow::Result<Option<Arc<Self>>> {
        let Some(api) = flags.endpoint.api()? else { return Ok(None) };
        let mut clusters = Vec::new();
        for (destination, context) in &flags.argocd_cluster {
            let kubeconfig = flags.argocd_kubeconfig.as_deref().or(kubeconfig).map(Into::into);
            let access = Access { kubeconfig, context: Some(context.clone()), ..Access::default() };
            let cluster =
                Cluster::connect(&access).await.with_context(|| format!("--argocd-cluster {destination}={context}"))?;
            clusters.push((destination.clone(), cluster));
        }
        Ok(Some(Arc::new(Self { api, flags: flags.clone(), clusters, attempts: Attempts::default() })))
    }

    /// Answers a review. `patience` is the `timeout` that the API server puts in the query.
    pub async fn review(self: &Arc<Self>, server: &Arc<Server>, mut start: Start, patience: Option<String>) -> Answer {
        let mode = start.written.object()["metadata"]["labels"][LABEL].text();
        if mode == "off" {
            return Answer::default();
        }
        let enforces = mode != "warn";
        let waits = enforces && self.flags.argocd_unverified == Unverified::Wait;
        let patience = patience.and_then(|text| super::args::duration(&text).ok()).unwrap_or(LONGEST_WAIT);
        let (arrived, patience) = (Instant::now(), patience.min(LONGEST_WAIT));
        // The rest of the API server's time is for the report, the Event and the way back.
        let (checked_by, answered_by) = (arrived + patience * 5 / 6, arrived + patience * 14 / 15);

        let confirmed = timeout_at(checked_by, confirm(server, &mut start)).await;
        if let Err(reason) = confirmed.unwrap_or_else(|_| Err("the live Application could not be read in time".into()))
        {
            // Nothing shows that this review is true, so it leaves no trace but a count.
            server.metrics.checked(super::metrics::Door::Argocd, Verdict::Unverified, [], arrived.elapsed());
            return answer(&Outcome::unverified(reason), waits, None);
        }
        let start = Arc::new(start);
        let deadline = checked_by.min(Instant::now() + self.flags.argocd_deadline);
        let outcome = self.attempt(server, &start, deadline, waits).await;

        let denies = if outcome.verdict == Verdict::Unverified {
            waits
        } else {
            enforces && outcome.verdict != Verdict::Accepted
        };
        let name = self.name_of(&start.written);
        let answer = answer(&outcome, denies, start.stored.is_some().then_some(&name));
        if let Some(message) = answer.denial.as_ref().or(answer.warnings.first()) {
            let event = event::leave(server.clone(), start, event::reason(outcome.verdict, denies), message.clone());
            // One that is late is still written.
            _ = timeout_at(answered_by, tokio::spawn(event)).await;
        }
        answer
    }

    /// The name of an Application's report, which is its name in Argo CD's tracking metadata.
    fn name_of(&self, application: &Application) -> String {
        match application.namespace() {
            namespace if namespace == self.flags.argocd_namespace => application.name().into(),
            namespace => format!("{namespace}_{}", application.name()),
        }
    }

    /// The cluster that a destination is, as the identity that Argo CD has there, and whether that identity is sure.
    fn cluster_of(
        &self,
        own: &Cluster,
        destination: &Destination,
        user: Option<&str>,
    ) -> Result<Option<(Cluster, bool)>, Refusal> {
        let (cluster, user, is_sure) = match self.clusters.iter().find(|(key, _)| is_named(destination, key)) {
            Some((_, mapped)) => (mapped, user, true),
            None if destination.is_local() => (own, user.or(self.flags.argocd_as.as_deref()), false),
            None => return Ok(None),
        };
        Ok(Some(match user {
            Some(user) => (cluster.impersonating(user)?, true),
            None => (cluster.for_one_check(), is_sure),
        }))
    }
}

/// Puts the live Application in place of the review's old one, if they agree. The path secret is too weak a proof for
/// the review to choose the project and the destination. A true review that disagrees is of a write that will conflict.
async fn confirm(server: &Server, start: &mut Start) -> Result<(), String> {
    let Some(claimed) = &start.stored else { return Ok(()) };
    let (namespace, name) = (claimed.namespace(), claimed.name());
    let differs = || Err("the review's old object is not the live Application".into());
    if !is_name(namespace) || !is_name(name) || (namespace, name) != (start.written.namespace(), start.written.name()) {
        return differs();
    }
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(GROUP, "v1alpha1", KIND));
    let applications = kube::Api::<DynamicObject>::namespaced_with(server.cluster.own_client(), namespace, &resource);
    let live = own::request(applications.get_opt(name)).await.map_err(|failure| {
        tracing::warn!(%failure, "the gate cannot read Applications");
        format!("syncgate cannot read the live Application: {failure}")
    })?;
    let live: Value = serde_json::to_value(live).expect("an object is plain data");
    if !claimed.renders_like(&live) {
        return differs();
    }
    start.stored = Some(Application::new(live));
    Ok(())
}

/// Whether a text from a review can stand in a request's path.
fn is_name(text: &str) -> bool {
    text.starts_with(char::is_alphanumeric)
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte))
}

/// `report` is the name under which the whole report is kept.
fn answer(outcome: &Outcome, denies: bool, report: Option<&String>) -> Answer {
    let lead = match outcome.verdict {
        Verdict::Unverified if denies => "this sync waits until it is verified",
        Verdict::Unverified => "this sync goes ahead unverified",
        _ if denies => "this sync is refused",
        _ => "this sync goes ahead",
    };
    let pointer = report.map(|name| format!(". See `syncgate report {name}`")).unwrap_or_default();
    let message = format!("{lead}: {}{pointer}", outcome.summary);
    match denies {
        true => Answer { denial: Some(message), ..Answer::default() },
        false => Answer { warnings: Vec::from_iter(outcome.noteworthy.then_some(message)), ..Answer::default() },
    }
}
