//! Building objects in a line or two. Import these by name: `use support::objects::{merged, object}`.

use serde_json::{Value, json};

/// An object with further fields. The namespace is empty for none.
pub fn object(api_version: &str, kind: &str, namespace: &str, name: &str, fields: Value) -> Value {
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    if !namespace.is_empty() {
        object["metadata"]["namespace"] = namespace.into();
    }
    merged(object, &fields)
}

/// A value with a JSON merge patch applied.
pub fn merged(mut value: Value, patch: &Value) -> Value {
    json_patch::merge(&mut value, patch);
    value
}
