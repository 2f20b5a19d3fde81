//! The report: the JSON contract of every door.

use serde::{Deserialize, Serialize};

use super::{Finding, Severity};
use crate::syntax::Identity;

/// What would happen, from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// Every check that this mode promises ran and passed.
    #[default]
    Accepted,
    /// A check that matters could not run.
    Unverified,
    /// It would apply and then do harm.
    Unsafe,
    /// The apply would be refused.
    Rejected,
}

impl Verdict {
    /// The verdict that these findings amount to.
    pub fn of<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Self {
        match findings.into_iter().map(|finding| finding.severity).max() {
            None | Some(Severity::Warning) => Self::Accepted,
            Some(Severity::Unverified) => Self::Unverified,
            Some(Severity::Unsafe) => Self::Unsafe,
            Some(Severity::Error) => Self::Rejected,
        }
    }

    /// The name used in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Accepted => "accepted",
            Self::Unverified => "unverified",
            Self::Unsafe => "unsafe",
            Self::Rejected => "rejected",
        }
    }
}

/// A check that ran on an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    /// Its schema, CEL rules and built-in rules, locally.
    Schema,
    /// A dry-run on the API server.
    DryRun,
    /// Admission, worked out by syncgate: Pod Security, limits, policies and direct calls to webhooks.
    Admission,
    /// The Pods that it would make.
    Pods,
    /// The objects stored under this CRD.
    StoredObjects,
}

/// Where an object starts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    /// The file as the user named it.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
}

/// One object's outcome.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ObjectReport {
    /// The object, in the namespace that it would be applied to.
    #[serde(flatten)]
    pub id: Identity,
    /// Where it was read.
    pub source: Location,
    /// What would happen to it.
    pub verdict: Verdict,
    /// The checks that ran.
    pub checked: Vec<Stage>,
    /// What they found, in source order.
    pub findings: Vec<Finding>,
}

/// The outcome of a whole sync.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// The worst verdict of any object or top-level finding.
    pub verdict: Verdict,
    /// The Kubernetes version that was checked against.
    #[serde(default)]
    pub kubernetes_version: String,
    /// Whether no cluster was asked.
    #[serde(default)]
    pub offline: bool,
    /// Findings about a file or the whole sync.
    pub findings: Vec<Finding>,
    /// The objects, in the order they were read.
    pub objects: Vec<ObjectReport>,
}

impl Report {
    /// Every finding, top-level ones first, each with its object.
    pub fn all_findings(&self) -> impl Iterator<Item = (Option<&ObjectReport>, &Finding)> {
        let own = self.objects.iter().flat_map(|object| object.findings.iter().map(move |f| (Some(object), f)));
        self.findings.iter().map(|finding| (None, finding)).chain(own)
    }
}
