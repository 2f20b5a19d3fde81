//! One write under one schema, from the request body to the object that admission sees.
#![allow(unused)]

use serde_json::Value;

use super::Kind;
use crate::finding::Finding;
use crate::syntax::Version;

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
pub fn check(kind: &Kind, manifest: Value, write: &Write<'_>, out: &mut Vec<Finding>) -> Value {
    todo!()
}
