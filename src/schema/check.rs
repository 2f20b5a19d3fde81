//! One write under one schema, from the request body to the object that admission sees.
//!
//! | Step | Built-in kind | Custom kind |
//! |---|---|---|
//! | [`decode`] | Go's decoder, and server-side apply's typing | server-side apply's typing; metadata |
//! | merge | with the stored object | the same |
//! | [`normalize`] | | pruning and defaults |
//! | [`validate`] | | value checks, then CEL rules |

mod decode;
mod enums;
mod go_types;
mod lists;
pub(super) mod normalize;
mod resource;
pub(super) mod suggest;
#[cfg(test)]
pub(super) mod tests;
pub(super) mod validate;
mod values;
pub(super) mod wording;

use foldhash::HashSet;
pub use resource::{each_embedded, implicit_field};
use serde_json::Value;

use self::decode::{Decoder, Unknown};
use self::validate::Validator;
use super::patch::LAST_APPLIED;
use super::{Kind, Node, Origin, crd, merge, patch};
use crate::finding::{Code, Finding};
use crate::syntax::{FieldPath, Json, Trail, Version};

/// `TotalAnnotationSizeLimitB`.
const MAX_ANNOTATION_BYTES: usize = 256 << 10;

/// How a manifest reaches the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Server-side apply.
    ServerApply,
    /// Client-side apply: a POST, or a three-way patch. The manifest carries its last-applied annotation already.
    ClientApply,
    /// A POST, or a PUT of the whole object.
    Replace,
}

/// The circumstances of a write.
#[derive(Clone, Copy, Debug)]
pub struct Write<'a> {
    /// How it is sent.
    pub method: Method,
    /// The field manager.
    pub manager: &'a str,
    /// Whether server-side apply takes fields from other managers.
    pub force_conflicts: bool,
    /// Whether `fieldValidation` is `Strict`. If not, a POST, PUT or patch drops unknown fields, which is unsafe.
    pub strict: bool,
    /// The stored object, if there is one.
    pub old: Option<&'a Value>,
    /// The server's release.
    pub version: Version,
}

/// Appends every fault of `manifest` under its schema, and returns the object as the server would hand it to
/// admission: merged with the stored one, pruned and, for a custom resource, defaulted.
pub fn check(kind: &Kind, mut manifest: Value, write: &Write<'_>, out: &mut Vec<Finding>) -> Value {
    let mut found = Vec::new();
    let stored = write.old.filter(|_| kind.origin == Origin::Custom).map(|old| {
        let mut stored = old.clone();
        crd::as_read(kind, &mut stored);
        stored
    });
    let write = &Write { old: stored.as_ref().or(write.old), ..*write };
    if write.method == Method::ServerApply && manifest["metadata"]["managedFields"].is_array() {
        let finding = Finding::new(Code::InvalidValue, "server-side apply refuses a manifest that has managedFields");
        found.push(finding.at("metadata.managedFields").help("remove them: the server keeps this record itself"));
    }
    if ignores_status(kind, write) && says_anything(&manifest["status"]) {
        found.push(
            Finding::new(Code::IgnoredField, "an apply ignores status, which the kind's controller writes")
                .at("status"),
        );
    }
    if write.method == Method::ClientApply && write.old.is_none() {
        patch::drop_nulls(&mut manifest);
    }
    let object = match kind.origin {
        Origin::Builtin => builtin(kind, manifest, write, &mut found),
        Origin::Custom => custom(kind, manifest, write, &mut found),
    };
    check_annotation_size(&object, write, &mut found);
    // Decoding and validation overlap: both refuse a wrong type or a repeated key.
    let mut seen = HashSet::default();
    out.extend(found.into_iter().filter(|finding| match finding.code {
        Code::WrongType | Code::DuplicateValue | Code::MissingField | Code::UnknownField => {
            seen.insert((finding.code, finding.field.clone()))
        }
        _ => true,
    }));
    object
}

fn builtin(kind: &Kind, mut manifest: Value, write: &Write<'_>, out: &mut Vec<Finding>) -> Value {
    // A null that is merged deletes a field, so it has to last until then.
    let merges = write.old.is_some() && write.method != Method::Replace;
    Decoder { keep_nulls: merges, ..Decoder::new(kind, write, out) }.builtin(&mut manifest);
    let mut object = merged(kind, manifest, write, out).unwrap_or_else(Value::clone);
    if merges {
        let mut again = Vec::new();
        Decoder::new(kind, write, &mut again).builtin(&mut object);
        // All that a merge can add to the manifest's faults is a patch directive that the server failed to remove.
        let is_directive = |path: &FieldPath| path.0.last().is_some_and(|step| step.name().starts_with('$'));
        out.extend(
            again
                .into_iter()
                .filter(|fault| fault.code == Code::UnknownField && fault.field.as_ref().is_some_and(is_directive)),
        );
    }
    reset_status(kind, &mut object, write);
    object
}

fn custom(kind: &Kind, mut manifest: Value, write: &Write<'_>, out: &mut Vec<Finding>) -> Value {
    let schema = &*kind.schema;
    let server_side = write.method == Method::ServerApply;
    if server_side {
        Decoder::new(kind, write, out).applied_custom(&mut manifest);
        if let Some(stored) = write.old {
            decode::check_stored(kind, stored, write, out);
        }
    }
    let mut object = match merged(kind, manifest, write, out) {
        Ok(object) => object,
        Err(untouched) => return untouched.clone(),
    };
    // An applied object's embedded metadata is read only once its status is reset.
    if server_side {
        reset_status(kind, &mut object, write);
    }
    Decoder::new(kind, write, out).all_metadata(&mut object);
    let prune = |object: &mut Value, unknown: Unknown, out: &mut Vec<Finding>| {
        normalize::prune(schema, true, object, &Trail::Root, &mut |parent, at| unknown.report(schema, parent, at, out));
        normalize::drop_nulls(schema, object);
    };
    // A decoded body is pruned before it is validated. An applied one is pruned only on its way to storage.
    if !server_side {
        prune(&mut object, Unknown::under(write), out);
    }
    if !normalize::fill_defaults(schema, &mut object) {
        out.push(Finding::new(
            Code::TooLarge,
            "with its schema's defaults filled in, the object is too large to store",
        ));
        return object;
    }
    reset_status(kind, &mut object, write);
    let blocked = out.iter().any(|finding| finding.code == Code::WrongType);
    Validator { skip_rules: blocked, ..Validator::new(write.version) }.run(
        schema,
        true,
        &object,
        write.old,
        &Trail::Root,
        out,
    );
    if server_side {
        prune(&mut object, Unknown::Pruned, out);
        excuse_emptied(&object, out);
    }
    object
}

/// Drops the complaint about a mapping that the merge made null only because its unknown fields had been taken out.
fn excuse_emptied(object: &Value, findings: &mut Vec<Finding>) {
    let unknown = findings.iter().filter(|finding| finding.code == Code::UnknownField);
    let parents = unknown.filter_map(|finding| Some(FieldPath(finding.field.as_ref()?.0.split_last()?.1.to_vec())));
    let emptied: HashSet<_> = parents.filter(|parent| parent.get(object).is_none_or(Value::is_null)).collect();
    findings.retain(|finding| {
        finding.code != Code::WrongType || finding.field.as_ref().is_none_or(|field| !emptied.contains(field))
    });
}

/// The manifest merged with any stored object. `Err` is the stored object, where kubectl would send nothing.
fn merged<'a>(kind: &Kind, manifest: Value, write: &Write<'a>, out: &mut Vec<Finding>) -> Result<Value, &'a Value> {
    Ok(match (write.old, write.method) {
        (None, _) | (_, Method::Replace) => manifest,
        (Some(stored), Method::ServerApply) => merge::apply(kind, manifest, stored, write, out),
        (Some(stored), Method::ClientApply) => match patch::three_way(kind, &manifest, stored) {
            Ok(Some(patch)) => patch::apply(kind, &patch, stored),
            Ok(None) => return Err(stored),
            Err(reason) => {
                out.push(Finding::new(Code::InvalidValue, format!("client-side apply cannot make a patch: {reason}")));
                manifest
            }
        },
    })
}

/// Appends the faults of a schema's own default (`defaulting.ValidateDefaults`). It is checked as written, without the
/// defaults of its fields.
pub(super) fn check_default(node: &Node, is_root: bool, version: Version, at: &Trail<'_>, out: &mut Vec<Finding>) {
    let Some(mut default) = node.default.clone() else { return };
    let mut found = Vec::new();
    let is_resource = is_root || node.embedded;
    if let Some(fields) = default.as_object().filter(|_| is_root && !node.embedded) {
        resource::check_type_fields(fields, at, &mut found);
    }
    normalize::prune(node, is_resource, &mut default, at, &mut |parent, at| {
        Unknown::Refused.report(node, parent, at, &mut found)
    });
    Decoder::lax(node, version, &mut found).embedded_metadata(node, &mut default, at);
    let validator = Validator { is_default: true, ..Validator::new(version) };
    validator.run(node, is_resource, &default, None, at, &mut found);
    if !found.iter().any(Finding::is_error) {
        validator.run(node, is_resource, &default, Some(&default), at, &mut found);
    }
    out.extend(found.into_iter().filter(Finding::is_error).map(|fault| Finding {
        code: Code::InvalidCrd,
        message: format!("the default breaks its own schema: {}", fault.message),
        ..fault
    }));
}

/// A Node is the one kind that may be created with a status.
fn ignores_status(kind: &Kind, write: &Write<'_>) -> bool {
    kind.status_subresource && !(write.old.is_none() && kind.group.is_empty() && kind.kind == "Node")
}

fn reset_status(kind: &Kind, object: &mut Value, write: &Write<'_>) {
    if let Some(fields) = object.as_object_mut().filter(|_| ignores_status(kind, write)) {
        match write.old.and_then(|old| old.get("status")) {
            Some(status) => fields.insert("status".into(), status.clone()),
            None => fields.remove("status"),
        };
    }
}

/// Whether a value holds more than the zero values that generators leave behind.
fn says_anything(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(set) => *set,
        Value::Number(number) => number.as_i64() != Some(0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => fields.values().any(says_anything),
    }
}

fn check_annotation_size(object: &Value, write: &Write<'_>, out: &mut Vec<Finding>) {
    let annotations = &object["metadata"]["annotations"];
    let total: usize = annotations.entries().map(|(key, value)| key.len() + value.text().len()).sum();
    if total <= MAX_ANNOTATION_BYTES {
        return;
    }
    let limit = format!("the annotations take {total} bytes, and the limit is {MAX_ANNOTATION_BYTES}");
    let copy = annotations[LAST_APPLIED].as_str().map_or(0, |copy| LAST_APPLIED.len() + copy.len());
    let finding = if write.method == Method::ClientApply && total - copy <= MAX_ANNOTATION_BYTES {
        Finding::new(
            Code::TooLarge,
            format!("client-side apply copies the object into its last-applied annotation, so {limit}"),
        )
        .help("use server-side apply for this object (in Argo CD, the sync option ServerSideApply=true)")
    } else {
        Finding::new(Code::TooLarge, limit)
    };
    out.push(finding.at("metadata.annotations"));
}
