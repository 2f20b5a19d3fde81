//! Defaults.
use crate::schema::Kind;
use crate::syntax::Version;
use serde_json::Value;

/// Fills in a built-in kind's defaults, as admission would see them.
pub fn apply_defaults(_kind: &Kind, _object: &mut Value, _version: Version) {}
