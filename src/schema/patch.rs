//! Client-side apply: the last-applied annotation and the three-way patch.
//!
//! A patch holds the changes that take the stored object to the manifest, and the deletion of whatever the last apply
//! stated and this one does not.

mod annotation;
mod diff;
mod json_merge;
mod strategic;

pub use annotation::{LAST_APPLIED, MAX_ANNOTATION_BYTES, annotate, annotation_bytes};
pub(super) use annotation::{copy_of, last_applied};
use serde_json::{Map, Value};

use super::{Kind, Origin};
use crate::syntax::Json;

type Fields = Map<String, Value>;

/// The patch that kubectl would send for an annotated manifest: a strategic merge patch for a built-in kind, and a
/// JSON merge patch for a custom one. `Ok(None)` means that it would send nothing, and `Err` that it would give up, or
/// send a patch that contradicts itself. The error names a field and never a value.
pub fn three_way(kind: &Kind, manifest: &Value, stored: &Value) -> Result<Option<Value>, String> {
    let last = last_applied(stored).map_err(|_| format!("the stored object's {LAST_APPLIED} is not a JSON object"))?;
    let none = Fields::new();
    let (wanted, live) = (manifest.as_object().unwrap_or(&none), stored.as_object().unwrap_or(&none));
    let mut patch = Value::from(match kind.origin {
        Origin::Builtin => diff::three_way(&kind.schema, &last, wanted, live)?,
        Origin::Custom => json_merge::three_way(Some(&last), wanted, Some(live)),
    });
    if let Some(selector) = replaced_selector(kind, manifest) {
        patch["spec"]["selector"] = selector.clone();
    }
    Ok(Some(patch).filter(|patch| patch.entries().next().is_some()))
}

/// What the server makes of that patch.
pub fn apply(kind: &Kind, patch: &Value, stored: &Value) -> Value {
    let mut patched = stored.clone();
    if let Some(stored) = replaced_selector(kind, patch).and_then(|_| patched.pointer_mut("/spec/selector")) {
        stored.take();
    }
    match (kind.origin, &mut patched, patch) {
        (Origin::Builtin, Value::Object(fields), Value::Object(patch)) => {
            strategic::apply(Some(&kind.schema), fields, patch);
        }
        _ => json_patch::merge(&mut patched, patch),
    }
    patched
}

/// A PodDisruptionBudget's selector is the one mapping with the patch strategy `replace`: it is always sent, and whole.
fn replaced_selector<'a>(kind: &Kind, object: &'a Value) -> Option<&'a Value> {
    Some(&object["spec"]["selector"]).filter(|selector| kind.group == "policy" && selector.is_object())
}

/// Removes every field that is null, as kubectl does to an annotated manifest before it creates the object.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.retain(|_, field| {
            drop_nulls(field);
            !field.is_null()
        }),
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

#[cfg(test)]
mod tests;
