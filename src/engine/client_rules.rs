//! What Helm and kubectl refuse by themselves, before they send anything.

use foldhash::HashSet;
use serde_json::Value;

use super::live::CRD;
use super::served::Served;
use super::steps::Step;
use super::view::View;
use crate::finding::{Code, Finding, Severity};
use crate::plan::{Engine, Profile};

/// The groups and kinds whose CRDs arrive only after the engine has looked up the kind of every main object.
#[derive(Default)]
pub struct LateKinds(HashSet<(String, String)>);

impl LateKinds {
    pub fn of(steps: &[Step], profile: &Profile) -> Self {
        if !matches!(profile.engine, Engine::Helm | Engine::Kubectl) {
            return Self::default();
        }
        let crds = steps.iter().filter(|step| step.id().group_kind() == CRD && !step.intent.is_prerequisite);
        let defined = |step: &Step| Some((step.id().name.split_once('.')?.1.into(), step.about.as_deref()?.into()));
        Self(crds.filter_map(defined).collect())
    }

    /// The refusal of an object whose kind is one of these, and is not served yet.
    pub fn check(&self, view: &View, step: &Step, served: &Served) -> Option<Finding> {
        let kind = &served.kind;
        let is_new = served.staged && served.installed.is_none() && !step.intent.hook;
        if !is_new || !self.0.contains(&(kind.group.clone(), kind.kind.clone())) {
            return None;
        }
        let (engine, help) = match view.profile.engine {
            Engine::Helm => ("Helm", "move the CRD to the chart's crds/ folder, or install it first"),
            _ => ("kubectl", "apply the CRD first, in a command of its own"),
        };
        let message = format!("{engine} looks up every kind before it applies the CRD that adds this one");
        // Offline, nothing says whether the CRD is installed already.
        let severity = if view.is_offline() { Severity::Warning } else { Severity::Error };
        Some(Finding::new(Code::UnknownKind, message).at("kind").help(help).severity(severity))
    }
}

/// The refusal of a stored object that another release owns, or none, as in Helm's `checkOwnership`.
pub fn check_owner(stored: &Value, profile: &Profile) -> Option<Finding> {
    let mut tracked = stored.clone();
    profile.add_tracking(&mut tracked);
    (tracked != *stored).then(|| {
        Finding::new(Code::NotOwned, "it exists and is not part of this release, so Helm will not take it over")
            .at("metadata.name")
            .help("rename it, or pass --take-ownership to Helm and waive this code")
    })
}
