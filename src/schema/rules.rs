//! A CRD's CEL rules: running them on an object, and judging them as the server does when the CRD is applied.
#![allow(unused)]

use serde_json::Value;

use super::{Node, Rule};
use crate::finding::Finding;
use crate::syntax::{Trail, Version};

/// The rules of one schema node, compiled on first use.
#[derive(Debug, Default)]
pub struct Rules(Vec<Rule>);

impl Rules {
    /// Holds a node's rules.
    pub fn new(rules: Vec<Rule>) -> Self {
        Self(rules)
    }
    /// The rules as written.
    pub fn written(&self) -> &[Rule] {
        &self.0
    }
}

/// Runs every rule at or under `node` on a pruned and defaulted `value`, with transition rules and ratcheting where
/// there is an `old` one. `is_resource` says that the node is a whole object, with `apiVersion`, `kind` and `metadata`.
pub fn evaluate(
    node: &Node,
    is_resource: bool,
    value: &Value,
    old: Option<&Value>,
    at: &Trail<'_>,
    out: &mut Vec<Finding>,
) {
}

/// Judges the rules of one CRD version: syntax, types, `fieldPath`, use of `oldSelf` and estimated cost.
/// `at` is the path of its `openAPIV3Schema` in the CRD.
pub fn validate(root: &Node, version: Version, at: &Trail<'_>, out: &mut Vec<Finding>) {}
