//! Names, labels, annotations, owners and finalizers (`ValidateObjectMeta`), and label selectors.

use super::cursor::{At, Quoted, Seen};
use super::gates;
use crate::finding::Code;
use crate::schema::{Kind, Origin};
use crate::syntax::names::{self, Outcome, Rule, ensure};
use crate::syntax::{Json, split_api_version};

pub fn check(kind: &Kind, object: At) {
    let metadata = object.get("metadata");
    fields(kind, metadata, name_rule(kind, object), kind.namespaced);
    if !metadata.old()["uid"].is_null() {
        let uid = metadata.get("uid");
        uid.immutable_if(!uid.is_empty(), "once the object exists; leave it out");
    }
}

/// A resource inside a custom resource of this kind (`objectmeta.Validate`).
pub fn check_embedded(kind: &Kind, resource: At) {
    let metadata = resource.get("metadata");
    fields(kind, metadata, names::path_segment, true);
    metadata.get("generation").at_least(0);
}

fn fields(kind: &Kind, metadata: At, name_rule: Rule, is_namespaced: bool) {
    for (name, field) in metadata.fields() {
        match name {
            "name" => _ = field.is(name_rule),
            // A path segment may start with dots, though it cannot be only those.
            "generateName" if matches!(field.text(), "." | "..") && name_rule("..a").is_ok() => {}
            "generateName" => _ = field.is(|prefix| name_rule(&names::mask_trailing_dash(prefix))),
            "namespace" if is_namespaced => _ = field.is(names::dns_label),

            "labels" => labels(field),
            "annotations" => annotations(field),
            "ownerReferences" => owners(field),
            "finalizers" => finalizers(kind, field, !metadata.old()["deletionTimestamp"].is_null()),
            _ => {}
        }
    }
}

fn name_rule(kind: &Kind, object: At) -> Rule {
    match (kind.group.as_str(), kind.kind.as_str()) {
        _ if kind.origin == Origin::Custom => names::dns_subdomain,
        ("", "Service") => service_name_rule(object),
        ("", "Namespace") | ("apps", "StatefulSet") => names::dns_label,
        ("", "Event")
        | ("coordination.k8s.io", "LeaseCandidate")
        | ("networking.k8s.io", "IPAddress")
        | ("storage.k8s.io", "CSIDriver") => names::path_segment,
        ("" | "apps" | "autoscaling" | "batch", _) => names::dns_subdomain,
        (group, _) => match group.strip_suffix(".k8s.io") {
            Some(
                "admissionregistration"
                | "apiextensions"
                | "coordination"
                | "discovery"
                | "events"
                | "flowcontrol.apiserver"
                | "networking"
                | "node"
                | "resource"
                | "scheduling"
                | "storage",
            ) => names::dns_subdomain,
            _ => names::path_segment,
        },
    }
}

pub fn service_name_rule(at: At) -> Rule {
    if at.has(gates::RELAXED_SERVICE_NAME_VALIDATION) { names::dns_label } else { names::dns_1035_label }
}

pub fn labels(labels: At) {
    for (key, value) in labels.entries() {
        value.judge("label key", key, names::qualified_name).judge("label value", value.text(), names::label_value);
    }
}

pub fn annotations(annotations: At) {
    for (key, value) in annotations.entries() {
        value.judge("annotation key", key, names::annotation_key);
    }
}

fn owners(owners: At) {
    let mut controller = None;
    for owner in owners.items() {
        owner.requires(&["kind", "name", "uid"]);
        owner.get("apiVersion").required().is(|text| {
            let version = split_api_version(text).1;
            ensure(!version.is_empty() && !version.contains('/'), "must be a version such as v1 or apps/v1")
        });
        owner.ensure(owner["apiVersion"] != "v1" || owner["kind"] != "Event", "must not be an Event");
        // The server drops an exact repeat before it validates.
        if owner["controller"].is_true() && *controller.get_or_insert(owner.value) != owner.value {
            owner.get("controller").ensure(false, "may be true for only one owner");
        }
    }
}

fn finalizers(kind: &Kind, list: At, is_being_deleted: bool) {
    // Kinds that are validated by the core group's code also want a domain.
    let wants_domain = kind.origin == Origin::Builtin
        && matches!(
            kind.group.trim_end_matches(".k8s.io"),
            "" | "apps"
                | "autoscaling"
                | "batch"
                | "discovery"
                | "networking"
                | "rbac.authorization"
                | "scheduling"
                | "storage"
        );
    list.each_is(if wants_domain { finalizer } else { names::qualified_name });
    let has = |name: &str| list.value.items().iter().any(|item| item == name);
    list.ensure(!(has("orphan") && has("foregroundDeletion")), "must not hold both orphan and foregroundDeletion");
    if is_being_deleted {
        let held: Seen<_> = list.old().items().iter().map(Json::text).collect();
        for added in list.items().filter(|item| !held.contains(item.text())) {
            let message = format_args!("{} cannot be added while the object is being deleted", Quoted(added.text()));
            added.report(Code::ImmutableField, message);
        }
    }
}

/// `validateFinalizerName`.
pub fn finalizer(name: &str) -> Outcome {
    names::qualified_name(name)?;
    let is_standard = matches!(name, "kubernetes" | "orphan" | "foregroundDeletion");
    ensure(is_standard || name.contains('/'), "must have a domain, as in example.com/cleanup")
}

/// `ValidateLabelSelector`.
pub fn label_selector(selector: At) {
    labels(selector.get("matchLabels"));
    selector.get("matchExpressions").each(|requirement| {
        requirement.get("key").required().is(names::qualified_name);
        requirement.get("operator").required().one_of(&["In", "NotIn", "Exists", "DoesNotExist"]);
        operands(requirement);
        requirement.get("values").each(|value| _ = value.is(names::label_value));
    });
}

/// The number of `values` that a requirement's `operator` takes.
pub fn operands(requirement: At) {
    let values = requirement.get("values");
    match requirement["operator"].text() {
        "In" | "NotIn" => values.required_if(true, "with the operators In and NotIn"),
        "Exists" | "DoesNotExist" => values.nonzero().forbid_if(true, "with the operators Exists and DoesNotExist"),
        "Gt" | "Lt" => values.ensure(values.len() == 1, "must have exactly one item with the operators Gt and Lt"),
        _ => values,
    };
}
