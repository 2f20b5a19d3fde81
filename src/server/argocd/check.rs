//! One check of a sync that an Application starts, and its report.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::{GROUP, Gate, Outcome, Start};
use crate::argocd::{self, Application, Operation, Survey, Target};
use crate::finding::{Code, Report};
use crate::plan::Options;
use crate::server::Server;
use crate::server::metrics::Door;
use crate::server::pending::{Key, Readers, Record};
use crate::server::refusal::Refusal;

/// How often a sync asks for a place while all are taken, as they are when one commit sets off many Applications.
const PLACE_PAUSE: Duration = Duration::from_millis(50);
/// How long it does so. After that even a sync that waits gets its answer.
const PLACE_PATIENCE: Duration = Duration::from_secs(60);

/// A report, and the same without values from live objects.
type Reports = (Report, Report);

impl Gate {
    /// Checks a sync and keeps its report. Whatever goes wrong, the outcome is `unverified`, with the reason.
    pub(super) async fn check(self: &Arc<Self>, server: &Arc<Server>, start: &Arc<Start>) -> Outcome {
        let (arrived, operation) = (Instant::now(), Operation::of(&start.written));
        let twice = |finding| (argocd::report_of(Clone::clone(&finding)), argocd::report_of(finding));
        let (report, discreet) = match argocd::hole(start.stored.as_ref(), &start.written, &operation) {
            Some(hole) => twice(hole),
            None => (self.check_in_place(server, start, operation).await)
                .unwrap_or_else(|refusal| twice(argocd::unchecked(refusal.to_string()))),
        };
        // The denial points at the report, which should be there first, unless the cluster is slow to store it.
        _ = tokio::time::timeout(Duration::from_secs(1), self.conclude(server, start, &report, arrived.elapsed()))
            .await;
        Outcome::of(&discreet)
    }

    async fn check_in_place(
        self: &Arc<Self>,
        server: &Arc<Server>,
        start: &Arc<Start>,
        operation: Operation,
    ) -> Result<Reports, Refusal> {
        let arrived = Instant::now();
        let place = loop {
            match server.checks.place(Door::Argocd) {
                Err(_) if arrived.elapsed() < PLACE_PATIENCE => tokio::time::sleep(PLACE_PAUSE).await,
                place => break place?,
            }
        };
        let (gate, shared, start) = (self.clone(), server.clone(), start.clone());
        server.checks.run(place, async move || gate.run(&shared, &start, &operation).await).await
    }

    async fn run(&self, server: &Server, start: &Start, operation: &Operation) -> Result<Reports, Refusal> {
        let failed = |error: argocd::Error| Refusal::Unavailable(error.to_string());
        let application: &Application = start.stored.as_ref().unwrap_or(&start.written);
        let survey = Survey::of(&self.api, application).await.map_err(failed)?;
        let reached = self.cluster_of(&server.cluster, &survey.destination, survey.user.as_deref())?;
        let target = match &reached {
            Some((cluster, is_sure)) => Target::Cluster { cluster, has_argocds_rights: *is_sure },
            None => Target::Offline(survey.destination.offline()),
        };
        let sync = argocd::Sync { api: &self.api, application, operation, survey: &survey };
        let options = Options { waive: start.written.waived(), ..Options::default() };
        let mut checked = sync.check(target, options, &|_, _| {}).await.map_err(failed)?;
        if reached.is_none() && checked.report.offline {
            checked.report.findings.push(survey.destination.out_of_reach("map it with --argocd-cluster"));
        }
        let cluster = reached.as_ref().map(|(cluster, _)| cluster);
        let mut discreet = argocd::without_live_values(&checked, cluster, operation.is_local()).await;
        // A denial has room for a few findings, so causes come before what follows from them.
        discreet.objects.sort_by_key(|object| object.findings.iter().any(|finding| finding.code == Code::CrdRejected));
        Ok((checked.report, discreet))
    }

    /// Counts and logs a sync's report, and starts to store it for those who may read the Application.
    pub(super) fn conclude(
        &self,
        server: &Arc<Server>,
        start: &Start,
        report: &Report,
        took: Duration,
    ) -> tokio::task::JoinHandle<()> {
        let (application, name) = (&start.written, self.name_of(&start.written));
        server.metrics.checked(Door::Argocd, report.verdict, report.all_findings().map(|(_, finding)| finding), took);
        tracing::info!(
            door = Door::Argocd.name(),
            application = name,
            verdict = report.verdict.name(),
            objects = report.objects.len(),
            seconds = took.as_secs_f64(),
            "checked"
        );
        let readers = Readers {
            group: GROUP.into(),
            resource: "applications".into(),
            namespace: application.namespace().into(),
            name: application.name().into(),
        };
        // The review of a creation cannot be confirmed, so it must not replace the report of a real Application.
        let (server, report) = (server.clone(), start.stored.is_some().then(|| report.clone()));
        tokio::spawn(async move {
            let Some(report) = report else { return };
            let pack = move || {
                let json = serde_json::to_vec(&report).expect("a report is plain data");
                Record::new(Key::published(&name), &json, Vec::new(), Vec::new())
            };
            let store = async {
                let mut record = tokio::task::spawn_blocking(pack).await.map_err(|_| Refusal::Panic)??;
                record.readers = Some(readers);
                server.syncs.put(record).await
            };
            if let Err(refusal) = store.await {
                tracing::warn!(%refusal, "the gate cannot keep a report");
            }
        })
    }
}
