//! Argo CD's diff before a server-side apply, which reads each manifest by the schema that is installed.

use serde_json::Value;

use super::served::Served;
use crate::finding::{Code, Finding};
use crate::plan::{ApplyMode, Engine, Intent, Profile};
use crate::schema::Method;
use crate::schema::crd::{self, Effect};

const WAY_ROUND: &str = "commit the CRD first and this object afterwards, or refresh the Application and then sync it \
                         by hand without naming a revision";

/// The fields of an existing object that only the staged CRD knows, and on which that diff therefore fails.
pub fn check(served: &Served, intent: &Intent, profile: &Profile, manifest: &Value, stored: &Value) -> Vec<Finding> {
    // Only Argo CD itself is not strict. An object's `ServerSideApply=false` changes its apply, but not its diff.
    let is_typed = profile.engine == Engine::Argocd
        && !profile.strict
        && (profile.apply == ApplyMode::Server || intent.method == Method::ServerApply);
    let is_diffed = served.staged && !intent.hook && !stored.is_null();
    let Some(installed) = served.installed.as_ref().filter(|_| is_typed && is_diffed) else { return Vec::new() };
    let unknown_to =
        |kind| crd::effects_on(kind, manifest).into_iter().filter(|(_, effect)| *effect == Effect::Dropped);
    let misspelt: foldhash::HashSet<_> = unknown_to(&served.kind).map(|(field, _)| field).collect();
    let message =
        "the CRD gains this field in the same sync, so Argo CD's diff fails on it and the sync does not start";
    let gained = unknown_to(&installed.kind).filter(|(field, _)| !misspelt.contains(field));
    gained.map(|(field, _)| Finding::new(Code::DiffStalls, message).at(field).help(WAY_ROUND)).collect()
}
