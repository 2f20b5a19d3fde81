//! CustomResourceDefinitions: compiling one, judging one, and what a change to one does.
#![allow(unused)]

use std::sync::Arc;

use serde_json::Value;

use super::Kind;
use crate::finding::Finding;
use crate::syntax::{FieldPath, Version};

/// A compiled CRD.
#[derive(Debug)]
pub struct Crd {
    /// `metadata.name`.
    pub name: String,
    /// `spec.group`.
    pub group: String,
    /// `spec.names.kind`.
    pub kind: String,
    /// The served versions.
    pub served: Vec<Arc<Kind>>,
    /// The storage version, served or not.
    pub storage: Option<Arc<Kind>>,
    /// `spec.conversion.webhook.clientConfig`, where the strategy is `Webhook`.
    pub conversion_hook: Option<Value>,
    /// A hash of everything in `spec` that bears on its objects, equal for a manifest and its defaulted, stored form.
    pub fingerprint: u64,
}

/// What a new schema does to a field that the old one had.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Stored values are pruned.
    Dropped,
    /// Stored values have the wrong type.
    Retyped,
    /// Stored values may break a new constraint or rule.
    Tightened,
}

impl Crd {
    /// Compiles a CRD, as far as it makes sense. [`validate`] says whether the server would take it.
    pub fn compile(crd: &Value) -> Self {
        todo!()
    }

    /// The served version of this name.
    pub fn version(&self, name: &str) -> Option<&Arc<Kind>> {
        self.served.iter().find(|kind| kind.version == name)
    }
}

/// Appends the faults for which the server would refuse this CRD, apart from those of its metadata and field types.
pub fn validate(crd: &Value, old: Option<&Value>, version: Version, out: &mut Vec<Finding>) {
    todo!()
}

/// The fields of `old`'s objects that `new` would affect. `[*]` stands for every item or key.
pub fn changes(old: &Kind, new: &Kind) -> Vec<(FieldPath, Effect)> {
    todo!()
}

/// What `kind`'s schema would do to a stored object, status included, field by field.
pub fn effects_on(kind: &Kind, stored: &Value) -> Vec<(FieldPath, Effect)> {
    todo!()
}

/// Prunes and defaults a stored object, as the server does when it reads one.
pub fn as_read(kind: &Kind, stored: &mut Value) {
    todo!()
}
