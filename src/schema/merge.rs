//! What server-side apply makes of a manifest and a stored object.
#![allow(unused)]

use serde_json::Value;

use super::{Kind, Write};
use crate::finding::Finding;

/// Merges `manifest` into `stored` by its `managedFields`, and appends conflicts where they are not forced.
/// Without `managedFields`, the stored object is taken to be what this manager last applied.
pub fn apply(kind: &Kind, manifest: Value, stored: &Value, write: &Write<'_>, out: &mut Vec<Finding>) -> Value {
    todo!()
}
