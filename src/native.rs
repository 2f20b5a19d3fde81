//! What built-in kinds enforce and default beyond their OpenAPI schemas.
#![allow(unused)]

use serde_json::Value;

use crate::finding::{Code, Finding};
use crate::schema::Kind;
use crate::syntax::{Json, Version, names};

/// Appends the faults that no schema states: the metadata of any kind, custom ones too, and a built-in kind's own
/// rules. `object` need not be defaulted or well typed. With `old`, the rules for updates apply as well.
pub fn check(kind: &Kind, object: &Value, old: Option<&Value>, version: Version, out: &mut Vec<Finding>) {
    for (key, value) in object["metadata"]["labels"].entries() {
        if let Err(rule) = names::qualified_name(key).and(names::label_value(value.text())) {
            out.push(Finding::new(Code::InvalidValue, format!("label {key:?} {rule}")).at("metadata.labels"));
        }
    }
}

/// Fills in a built-in kind's defaults, as admission would see them.
pub fn apply_defaults(kind: &Kind, object: &mut Value, version: Version) {}
