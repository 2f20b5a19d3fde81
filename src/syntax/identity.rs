//! What names an object.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Json;

/// An object's type and name. An absent namespace or name is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Identity {
    /// Such as `apps/v1`.
    pub api_version: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    /// Empty where the object has only a `generateName`.
    pub name: String,
}

impl Identity {
    /// The identity that an object states.
    pub fn of(object: &Value) -> Self {
        let metadata = &object["metadata"];
        Self {
            api_version: object["apiVersion"].text().into(),
            kind: object["kind"].text().into(),
            namespace: metadata["namespace"].text().into(),
            name: metadata["name"].text().into(),
        }
    }

    /// The API group; empty for the core group.
    pub fn group(&self) -> &str {
        split_api_version(&self.api_version).0
    }

    /// The version within the group.
    pub fn version(&self) -> &str {
        split_api_version(&self.api_version).1
    }

    /// The group and kind, for matching.
    pub fn group_kind(&self) -> (&str, &str) {
        (self.group(), &self.kind)
    }

    /// Whether this is a Secret, whose values must never be shown.
    pub fn is_secret(&self) -> bool {
        self.kind.eq_ignore_ascii_case("Secret")
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(f, "{} {}", self.kind, self.name),
            namespace => write!(f, "{} {namespace}/{}", self.kind, self.name),
        }
    }
}

/// Splits `apps/v1` into group and version. The core group is empty.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}
