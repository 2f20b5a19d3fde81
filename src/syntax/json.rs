//! Reading loosely typed objects the way Go does: what is absent or null is the zero value.

use serde_json::Value;

/// Zero-value accessors. With `Value`'s own indexing they read as `pod["spec"]["containers"].items()`.
pub trait Json {
    /// The string, or `""`.
    fn text(&self) -> &str;
    /// The list's items, or none.
    fn items(&self) -> &[Value];
    /// The mapping's entries, or none.
    fn entries(&self) -> impl Iterator<Item = (&String, &Value)>;
    /// Whether this is `true`.
    fn is_true(&self) -> bool;
}

impl Json for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn entries(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.as_object().into_iter().flatten()
    }

    fn is_true(&self) -> bool {
        self.as_bool() == Some(true)
    }
}
