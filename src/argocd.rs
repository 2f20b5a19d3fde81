//! What an Argo CD Application's sync comes to, for the server's gate and for `check --argocd-app`.
//!
//! `Application + Operation -> Survey (project, destination, identity) -> manifests -> Tasks -> engine -> Report`
//!
//! Argo CD's API renders the manifests. All else that its controller decides before it applies is worked out here.

mod allowances;
mod api;
mod application;
mod discretion;
mod holes;
mod project;
mod scopes;
mod survey;
mod tasks;

use std::sync::Arc;

pub use api::{Api, Endpoint};
pub use application::{Application, Operation, Revisions};
pub use discretion::without_live_values;
pub use holes::hole;
pub use survey::{Destination, Survey};

use self::scopes::Scopes;
use self::tasks::Tasks;
use crate::cluster::Cluster;
use crate::engine::{self, Offline, Progress};
use crate::finding::{Code, Finding, Report, Verdict};
use crate::manifest::Source;
use crate::plan::Options;

/// Why a sync has no report.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Argo CD's API gave no answer that can be used.
    #[error("{0}")]
    Api(String),
    /// It could not render the manifests. Its own words are dropped, since they may quote a Secret's file.
    #[error("Argo CD could not render the manifests; `argocd app manifests` shows why")]
    Render,
    /// The check itself could not work.
    #[error(transparent)]
    Engine(#[from] engine::Error),
}

/// A sync that Argo CD is about to make, or might.
pub struct Sync<'a> {
    /// Argo CD's API.
    pub api: &'a Api,
    /// The Application as it is stored.
    pub application: &'a Application,
    /// What is asked of it.
    pub operation: &'a Operation,
    /// Where it goes, and what may go there.
    pub survey: &'a Survey,
}

/// What a sync is checked against.
pub enum Target<'a> {
    /// The destination.
    Cluster {
        /// The cluster, as the identity that checks.
        cluster: &'a Cluster,
        /// Whether that identity's rights stand for Argo CD's. If not, a right that it lacks is no fault of the sync.
        has_argocds_rights: bool,
    },
    /// No cluster.
    Offline(Offline),
}

/// A finished check.
#[derive(Debug, Default)]
pub struct Checked {
    /// The report.
    pub report: Report,
    /// The manifests that it is about, one in each.
    pub sources: Vec<Arc<Source>>,
}

impl Sync<'_> {
    /// Checks the sync. Of `options`, only those count that say how findings are judged.
    pub async fn check(&self, target: Target<'_>, options: Options, progress: Progress<'_>) -> Result<Checked, Error> {
        let (application, survey) = (self.application, self.survey);
        if let Some(finding) = survey.project.refusal_of_destination(&survey.destination, application.destination().1) {
            return Ok(Checked { report: report_of(finding), sources: Vec::new() });
        }
        let manifests = self.api.manifests(application, self.operation).await?;
        let mut tasks = Tasks::select(application, self.operation, manifests, options);

        let (cluster, has_argocds_rights, offline) = match target {
            Target::Cluster { cluster, has_argocds_rights } => (Some(cluster), has_argocds_rights, None),
            Target::Offline(offline) => (None, true, Some(offline)),
        };
        let mut scopes = Scopes::new(tasks.defined_scopes(), cluster);
        let forbidden = tasks.remove_forbidden(survey, &mut scopes).await.map_err(engine::Error::from)?;
        let allowances = allowances::Allowances::new(self, &tasks, has_argocds_rights);

        let sync = tasks.into_sync();
        let (sources, options) = (sync.sources.clone(), sync.options.clone());
        // Argo CD applies nothing of a sync that its project forbids in part, so the cluster is not asked about any.
        let checked = match cluster.filter(|_| forbidden.is_empty()) {
            Some(cluster) => engine::check(sync, cluster, progress).await,
            None => {
                let offline = offline.unwrap_or_else(|| survey.destination.offline());
                // A schema catalogue is fetched on a runtime of its own, which cannot start inside this one.
                let check = tokio::task::spawn_blocking(|| engine::check_offline(sync, offline, &|_, _| {}));
                check.await.unwrap_or_else(|failure| std::panic::resume_unwind(failure.into_panic()))
            }
        };
        let mut report = match checked {
            Err(engine::Error::Empty) => Report::default(),
            checked => checked?.report,
        };
        allowances.make(&mut report);
        report.objects.splice(0..0, forbidden);
        report.findings.extend(holes::later_retries(self.operation).filter(|hole| !options.waive.contains(&hole.code)));
        settle(&mut report);
        Ok(Checked { report, sources })
    }
}

/// The report of a sync of which there is only this to say.
pub fn report_of(finding: Finding) -> Report {
    Report { verdict: Verdict::of([&finding]), findings: vec![finding], ..Report::default() }
}

/// The finding of a sync that could not be checked.
pub fn unchecked(reason: impl Into<String>) -> Finding {
    Finding::new(Code::NotChecked, reason)
}

/// Works the verdicts out again, after findings have changed.
fn settle(report: &mut Report) {
    report.objects.iter_mut().for_each(|object| object.verdict = Verdict::of(&object.findings));
    report.verdict = Verdict::of(report.all_findings().map(|(_, finding)| finding));
}
