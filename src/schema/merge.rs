//! What server-side apply makes of a manifest and a stored object.

mod conflicts;
mod overlay;
mod owned;
mod shape;

use owned::{Defaults, Owned};
use serde_json::{Value, json};
use shape::Shape;

use super::patch::{LAST_APPLIED, MAX_ANNOTATION_BYTES, annotation_bytes, copy_of, last_applied};
use super::{Kind, Write};
use crate::finding::{Code, Finding};
use crate::syntax::{Json, Trail, Version};

/// The one manager for which the server carries on from client-side apply (`managedfields.lastAppliedManager`).
const KUBECTL: &str = "kubectl";

/// The metadata that no manager owns (`managedfields.stripMetaManager`), or that only a deletion sets.
const SERVER_METADATA: &[&str] = &[
    "name",
    "namespace",
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "selfLink",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
];

/// Merges `manifest` into `stored` by its `managedFields`, and appends conflicts where they are not forced.
/// Without `managedFields`, the stored object is taken to be what this manager last applied.
///
/// The result is what the server goes on to decode: nothing is defaulted or pruned, `status` is not yet reset, and an
/// emptied mapping or list is null. Its `managedFields` are the stored ones.
pub fn apply(kind: &Kind, manifest: Value, stored: &Value, write: &Write<'_>, out: &mut Vec<Finding>) -> Value {
    let shape = Shape::of_resource(kind, write.version);
    let entries = stored["metadata"]["managedFields"].items();
    let is_ours = |entry: &&Value| {
        entry["manager"] == write.manager && entry["operation"] == "Apply" && entry["subresource"].text().is_empty()
    };
    let others = entries.iter().filter(|entry| !is_ours(entry));
    if !write.force_conflicts {
        report_conflicts(kind, shape, &manifest, stored, others.clone(), write, out);
    }

    let (mut last, mut kept) = (Owned::default(), Owned::default());
    entries.iter().filter(is_ours).for_each(|entry| last.add_recorded(&entry["fieldsV1"]));
    others.for_each(|entry| kept.add_recorded(&entry["fieldsV1"]));
    kept.add_stated(shape, &manifest, Defaults::Stated);
    if entries.is_empty() {
        match last_applied(stored) {
            Ok(copy) if !copy.is_empty() => last.add_stated(shape, &copy.into(), Defaults::Stated),
            _ => last.add_stated(shape, stored, Defaults::Filled),
        }
        kept.add_stated(shape, &set_by_cluster(kind, stored), Defaults::Stated);
    }

    let has_copy = |object: &Value| !object["metadata"]["annotations"][LAST_APPLIED].text().is_empty();
    let copy =
        (write.manager == KUBECTL && (has_copy(stored) || has_copy(&manifest))).then(|| copy_of(&mut manifest.clone()));
    let mut merged = stored.clone();
    overlay::overlay(shape, &mut merged, manifest);
    overlay::release(shape, &mut merged, &last, &kept);

    if let Some(copy) = copy.filter(|_| has_copy(&merged)) {
        refresh_copy(&mut merged["metadata"]["annotations"], copy);
    }
    // Generated manifests say `creationTimestamp: null`, which changes nothing.
    for name in SERVER_METADATA {
        if let Some(field @ Value::Null) = merged.get_mut("metadata").and_then(|metadata| metadata.get_mut(name)) {
            field.clone_from(&stored["metadata"][name]);
        }
    }
    merged
}

/// Makes a previous revision look as if `manager` had applied it, so that defaults filled in afterwards have no owner,
/// as on a server. An object that was read from a cluster is left alone.
pub fn record_apply(kind: &Kind, revision: &mut Value, manager: &str, version: Version) {
    let metadata = &revision["metadata"];
    if !metadata.is_object() || is_from_cluster(revision) || !metadata["managedFields"].items().is_empty() {
        return;
    }
    let mut owned = Owned::default();
    owned.add_stated(Shape::of_resource(kind, version), revision, Defaults::Stated);
    if kind.status_subresource {
        owned.fields.remove("status");
    }
    if let Some(metadata) = owned.fields.get_mut("metadata") {
        metadata.fields.retain(|name, _| !SERVER_METADATA.contains(&name.as_str()));
    }
    let entry = json!({
        "manager": manager, "operation": "Apply", "apiVersion": revision["apiVersion"],
        "fieldsType": "FieldsV1", "fieldsV1": owned.record(),
    });
    revision["metadata"]["managedFields"] = json!([entry]);
}

fn is_from_cluster(object: &Value) -> bool {
    !object["metadata"]["uid"].text().is_empty()
}

fn report_conflicts<'a>(
    kind: &Kind,
    shape: Shape<'_>,
    manifest: &Value,
    stored: &Value,
    others: impl Iterator<Item = &'a Value>,
    write: &Write<'_>,
    out: &mut Vec<Finding>,
) {
    let inherited = (write.manager == KUBECTL).then(|| Value::from(last_applied(stored).unwrap_or_default()));
    let inherited = inherited.filter(|copy| copy["apiVersion"] == manifest["apiVersion"]);
    let values = conflicts::Values { stated: manifest, stored: Some(stored), inherited: inherited.as_ref() };
    for entry in others {
        let (mut theirs, mut paths) = (Owned::default(), Vec::new());
        theirs.add_recorded(&entry["fieldsV1"]);
        if kind.status_subresource {
            theirs.fields.remove("status");
        }
        conflicts::find(shape, values, &theirs, &Trail::Root, &mut paths);
        out.extend(paths.into_iter().map(|path| {
            let message =
                format!("the field manager {:?} owns this field, with another value", entry["manager"].text());
            Finding::new(Code::FieldConflict, message).at(path).help("remove it from the manifest, or force conflicts")
        }));
    }
}

/// The parts of an object without `managedFields` that did not come from a manifest.
fn set_by_cluster(kind: &Kind, stored: &Value) -> Value {
    let mut paths: Vec<_> = SERVER_METADATA.iter().map(|name| vec!["metadata", name]).collect();
    if kind.status_subresource {
        paths.push(vec!["status"]);
    }
    // An object that was read from a cluster also holds what was allocated, bound or injected there.
    if is_from_cluster(stored) {
        let allocated: &[&str] = match (kind.group.as_str(), kind.kind.as_str()) {
            ("", "Service") => &["spec.clusterIP", "spec.clusterIPs", "spec.ipFamilies", "spec.healthCheckNodePort"],
            ("", "PersistentVolumeClaim") => &["spec.volumeName", "spec.storageClassName"],
            ("", "PersistentVolume") => &["spec.claimRef"],
            ("", "Namespace" | "Pod") => &["spec"],
            ("batch", "Job") => &["spec.selector", "spec.template.metadata.labels"],
            _ => &[],
        };
        let all = allocated.iter().chain(&["metadata.finalizers", "metadata.ownerReferences"]);
        paths.extend(all.map(|path| path.split('.').collect()));
    }
    let mut parts = json!({});
    for path in paths {
        if let Some(value) = path.iter().try_fold(stored, |value, name| value.get(name)) {
            *path.iter().fold(&mut parts, |part, name| &mut part[name]) = value.clone();
        }
    }
    parts
}

/// The server keeps the last-applied copy up to date for kubectl, or drops it if it is too large
/// (`managedfields.lastAppliedUpdater`).
fn refresh_copy(annotations: &mut Value, copy: String) {
    annotations[LAST_APPLIED] = copy.into();
    if annotation_bytes(annotations) > MAX_ANNOTATION_BYTES
        && let Some(annotations) = annotations.as_object_mut()
    {
        annotations.remove(LAST_APPLIED);
    }
}

#[cfg(test)]
mod tests;
