//! One version of one kind, as a cluster serves it.

use std::sync::Arc;

use super::Node;

/// Where a kind's schema comes from, which decides how the server treats its objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// Compiled into an API server: objects are decoded into Go types.
    Builtin,
    /// A CustomResourceDefinition.
    Custom,
}

/// A served kind.
#[derive(Debug)]
pub struct Kind {
    /// Empty for the core group.
    pub group: String,
    /// Such as `v1`.
    pub version: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// The resource, such as `deployments`.
    pub plural: String,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
    /// Whether `status` is a subresource, and so ignored by an apply.
    pub status_subresource: bool,
    /// Built in or custom.
    pub origin: Origin,
    /// The warning that using this version earns.
    pub deprecation: Option<String>,
    /// The schema of a whole object.
    pub schema: Arc<Node>,
}
