//! Client-side apply: the last-applied annotation and the three-way patch.
#![allow(unused)]

use serde_json::Value;

use super::Kind;

mod annotation;

pub use annotation::{LAST_APPLIED, annotate};

/// The patch that kubectl would send for an annotated manifest: a strategic merge patch for a built-in kind, and a
/// JSON merge patch for a custom one. `Ok(None)` means that it would send nothing, and `Err` that it would give up.
pub fn three_way(kind: &Kind, manifest: &Value, stored: &Value) -> Result<Option<Value>, String> {
    todo!()
}

/// What the server makes of that patch.
pub fn apply(kind: &Kind, patch: &Value, stored: &Value) -> Value {
    todo!()
}
