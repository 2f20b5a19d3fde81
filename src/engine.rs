//! The check itself: a sync and a target in, a report out.
#![allow(unused)]

use std::sync::Arc;

use serde_json::Value;

use crate::cluster::{self, Cluster};
use crate::finding::{Finding, Report};
use crate::manifest::Source;
use crate::plan::Options;
use crate::schema::crd::Crd;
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
    pub staged_crds: Vec<Arc<Crd>>,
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
    /// The CRDs of the sync that would apply, as written.
    pub crds: Vec<Value>,
}

/// Told how many objects are done, and of how many.
pub type Progress<'a> = &'a (dyn Fn(usize, usize) + std::marker::Sync);

/// Checks a sync against a cluster, as that cluster's identity. Dropping the future ends its requests.
pub async fn check(sync: Sync, cluster: &Cluster, progress: Progress<'_>) -> Result<Checked, Error> {
    todo!()
}

/// Checks a sync with no cluster, on all cores and with no async runtime.
pub fn check_offline(sync: Sync, offline: Offline, progress: Progress<'_>) -> Result<Checked, Error> {
    todo!()
}

/// Judges a write that the API server is reviewing, locally and at once: a custom resource against the CRDs that its
/// writer has staged, or a change to a CRD. `old` is null for a new object.
pub fn review(object: &Value, old: &Value, staged_crds: &[Arc<Crd>]) -> Vec<Finding> {
    todo!()
}
