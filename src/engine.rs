//! The check itself: a sync and a target in, a report out.
//!
//! `steps` reads and orders the sync. `run` walks it in batches: within one, objects are judged concurrently against
//! the same `view` (what earlier steps staged, over what is `live`); then the `ledger` settles what they claim from
//! each other, and those that would apply are staged. An `attempt` is one write: a dry-run where that can answer, and
//! the API server's own stages worked out here where it cannot.

mod attempt;
mod client_rules;
mod diff_stall;
mod gates;
mod hidden_values;
mod judge;
mod ledger;
mod live;
mod local;
mod mask;
mod memo;
mod pending;
mod pods;
mod report;
mod run;
mod served;
mod staged;
mod steps;
mod stored;
mod view;

use std::sync::Arc;

pub use pending::{PendingCrd, review};
use serde_json::Value;

use self::live::Live;
use crate::cluster::{self, Cluster};
use crate::finding::{Finding, Report};
use crate::manifest::Source;
use crate::plan::{Options, Profile};
use crate::schema::builtin::{Builtins, NEWEST, OLDEST};
use crate::syntax::{Identity, Version};

/// What is to be applied, and how.
#[derive(Debug, Default)]
pub struct Sync {
    /// The manifests.
    pub sources: Vec<Arc<Source>>,
    /// What the door found before reading, such as a file that would not open.
    pub findings: Vec<Finding>,
    /// The settings.
    pub options: Options,
    /// Live objects that the sync engine would delete.
    pub prunes: Vec<Identity>,
    /// CRDs that a pending sync has staged.
    pub staged_crds: Vec<Arc<PendingCrd>>,
}

/// What stands in for a cluster offline.
#[derive(Debug)]
pub struct Offline {
    /// The Kubernetes release.
    pub version: Version,
    /// Manifests of what the cluster holds already.
    pub live: Vec<Arc<Source>>,
    /// Catalogues to look in for kinds with no CRD, in kubeconform's template syntax.
    pub schema_locations: Vec<String>,
}

/// Why there is no report.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The sources hold nothing.
    #[error("the input holds no objects")]
    Empty,
    /// A setting makes no sense.
    #[error("{0}")]
    Settings(String),
    /// The cluster cannot be asked at all.
    #[error(transparent)]
    Cluster(#[from] cluster::Error),
}

/// A finished check.
#[derive(Debug)]
pub struct Checked {
    /// The report.
    pub report: Report,
    /// The new and changed CRDs of the sync that would apply, for [`PendingCrd::compile`].
    pub crds: Vec<Value>,
}

/// Told how many objects are done, and of how many.
pub type Progress<'a> = &'a (dyn Fn(usize, usize) + std::marker::Sync);

/// Checks a sync against a cluster, as that cluster's identity. Dropping the future ends its requests.
pub async fn check(sync: Sync, cluster: &Cluster, progress: Progress<'_>) -> Result<Checked, Error> {
    let reading = tokio::task::spawn_blocking(move || steps::read(sync, None));
    let (live, steps) = futures::join!(Live::connect(cluster.for_one_check()), reading);
    let steps = steps.unwrap_or_else(|failure| std::panic::resume_unwind(failure.into_panic()))?;
    run::run(steps, live?, progress).await
}

/// Checks a sync with no cluster, on all cores and with no async runtime.
pub fn check_offline(mut sync: Sync, offline: Offline, progress: Progress<'_>) -> Result<Checked, Error> {
    if !(OLDEST..=NEWEST).contains(&offline.version) {
        return Err(Error::Settings(format!(
            "there are schemas for Kubernetes {OLDEST} to {NEWEST}, not {}",
            offline.version
        )));
    }
    let builtins = Builtins::nearest(offline.version);
    let store = live::Store::read(offline, Profile::new(&sync.options), &mut sync.findings)?;
    let steps = steps::read(sync, Some(&store))?;
    pollster::block_on(run::run(steps, Live::offline(store, builtins), progress))
}
