//! Which objects a quota's scopes take in.

use serde_json::{Value, json};

use crate::{
    admission::{
        fields::{CONTAINER_LISTS, Container, contains},
        resources::amounts,
    },
    syntax::Json,
};

/// The requirements of `scopes` and `scopeSelector`, all of which an object must meet.
#[derive(Clone, Debug)]
pub(super) struct Scopes(Vec<Value>);

impl Scopes {
    pub(super) fn of(spec: &Value) -> Self {
        let named = spec["scopes"].items().iter().map(|name| json!({"scopeName": name, "operator": "Exists"}));
        Self(named.chain(spec["scopeSelector"]["matchExpressions"].items().iter().cloned()).collect())
    }

    /// Whether they take in this object. Null is in no scope (`podMatchesScopeFunc`, `pvcMatchesScopeFunc`).
    pub(super) fn hold(&self, resource: (&str, &str), object: &Value) -> bool {
        let (spec, status) = (&object["spec"], &object["status"]);
        let meets = |requirement: &Value| match (resource, requirement["scopeName"].text()) {
            (("", "pods"), "Terminating") => !spec["activeDeadlineSeconds"].is_null(),
            (("", "pods"), "NotTerminating") => spec["activeDeadlineSeconds"].is_null(),
            (("", "pods"), "BestEffort") => is_best_effort(spec),
            (("", "pods"), "NotBestEffort") => !is_best_effort(spec),
            (("", "pods"), "PriorityClass") => selects(requirement, spec["priorityClassName"].text()),
            (("", "pods"), "CrossNamespacePodAffinity") => has_cross_namespace_affinity(spec),
            (("", "persistentvolumeclaims"), "VolumeAttributesClass") => {
                let in_status = [
                    &status["currentVolumeAttributesClassName"],
                    &status["modifyVolumeStatus"]["targetVolumeAttributesClassName"],
                ];
                selects(requirement, spec["volumeAttributesClassName"].text())
                    || in_status.into_iter().filter_map(Value::as_str).any(|class| selects(requirement, class))
            }
            _ => false,
        };
        !object.is_null() && self.0.iter().all(meets)
    }
}

/// Whether a requirement selects a class by its name, which is empty for none.
fn selects(requirement: &Value, class: &str) -> bool {
    let is_listed = !class.is_empty() && contains(&requirement["values"], class);
    match requirement["operator"].text() {
        "In" => is_listed,
        "NotIn" => !is_listed,
        "Exists" => !class.is_empty(),
        _ => class.is_empty(),
    }
}

/// `ComputePodQOS`
fn is_best_effort(spec: &Value) -> bool {
    let asks = |holder: &Value| {
        let mut stated = ["requests", "limits"].into_iter().flat_map(|side| amounts(&holder["resources"][side]));
        stated.any(|(name, amount)| matches!(name.as_str(), "cpu" | "memory") && amount.sign() > 0)
    };
    !asks(spec) && !Container::all(spec, &CONTAINER_LISTS).any(|container| asks(container.value))
}

fn has_cross_namespace_affinity(spec: &Value) -> bool {
    ["podAffinity", "podAntiAffinity"].into_iter().any(|kind| {
        let affinity = &spec["affinity"][kind];
        let preferred = affinity["preferredDuringSchedulingIgnoredDuringExecution"].items();
        let required = affinity["requiredDuringSchedulingIgnoredDuringExecution"].items();
        let mut terms = required.iter().chain(preferred.iter().map(|weighted| &weighted["podAffinityTerm"]));
        terms.any(|term| !term["namespaces"].items().is_empty() || !term["namespaceSelector"].is_null())
    })
}
