//! The compiled form of an OpenAPI v3 schema, for built-in kinds and CRDs alike.

mod checks;
mod compile;

use std::sync::Arc;

pub use checks::{Bound, Checks, Pattern, Span};
pub use compile::Compiler;
use foldhash::HashMap;
use serde_json::Value;

use crate::syntax::Trail;

/// What a node holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Type {
    /// No type is stated.
    #[default]
    Any,
    /// A mapping.
    Object,
    /// A list.
    Array,
    /// Text.
    String,
    /// A whole number.
    Integer,
    /// Any number.
    Number,
    /// True or false.
    Boolean,
    /// `x-kubernetes-int-or-string`, or the built-in `IntOrString`.
    IntOrString,
    /// The built-in `Quantity`: a number, or a string with a suffix.
    Quantity,
}

/// `x-kubernetes-list-type`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum ListType {
    /// Replaced as a whole.
    #[default]
    Atomic,
    /// Unique items.
    Set,
    /// Items that are unique in these fields.
    Map(Vec<String>),
}

/// One entry of `x-kubernetes-validations`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Rule {
    /// The CEL expression.
    pub rule: String,
    /// The message when it is false.
    pub message: String,
    /// A CEL expression for that message.
    pub message_expression: String,
    /// The field to blame, relative to the rule's node.
    pub field_path: String,
    /// Whether `oldSelf` is an optional, so that the rule also runs without an old value.
    pub optional_old_self: bool,
}

/// A schema node. Equal subtrees are shared, and a recursive built-in definition ends in a node of any type.
#[derive(Debug, Default)]
pub struct Node {
    /// `type`, with the extensions that stand for one.
    pub ty: Type,
    /// `type` alone, which is all that server-side apply reads.
    pub written_type: Type,
    /// `format`, or empty.
    pub format: String,
    /// `nullable`.
    pub nullable: bool,
    /// `properties`.
    pub properties: HashMap<String, Arc<Node>>,
    /// `additionalProperties`.
    pub additional: Option<Arc<Node>>,
    /// `items`.
    pub items: Option<Arc<Node>>,
    /// `required`.
    pub required: Vec<String>,
    /// `default`.
    pub default: Option<Value>,
    /// `enum`.
    pub choices: Vec<Value>,
    /// `maxLength`, `maxItems` or `maxProperties`, whichever fits the type.
    pub max_size: Option<u64>,
    /// `x-kubernetes-list-type` and its keys, or else what the patch strategy implies.
    pub list_type: ListType,
    /// `x-kubernetes-map-type: atomic`.
    pub atomic_map: bool,
    /// `x-kubernetes-preserve-unknown-fields`.
    pub preserve_unknown: bool,
    /// `x-kubernetes-embedded-resource`.
    pub embedded: bool,
    /// `x-kubernetes-patch-strategy` has `merge`.
    pub patch_merge: bool,
    /// `x-kubernetes-patch-strategy` has `retainKeys`.
    pub patch_retain_keys: bool,
    /// `x-kubernetes-patch-merge-key`.
    pub patch_merge_key: Option<String>,
    /// `x-kubernetes-validations`.
    pub rules: super::rules::Rules,
    /// The keywords that only judge values, where there are any.
    pub checks: Option<Box<Checks>>,
    /// Whether this node or one below it is an embedded resource.
    pub embeds: bool,
    /// Whether any node below this one has a default.
    pub defaults_below: bool,
    /// A hash of all the above, children included. It ignores descriptions and keywords set to their zero values.
    pub digest: u64,
}

impl Node {
    /// The schema of a field or map entry.
    pub fn child(&self, name: &str) -> Option<&Self> {
        self.properties.get(name).or(self.additional.as_ref()).map(Arc::as_ref)
    }

    /// The same, with the path to it: a declared field is `.name`, and a map's entry is `[name]`.
    pub fn enter<'a>(&self, name: &'a str, at: &'a Trail<'a>) -> (Option<&Self>, Trail<'a>) {
        match (self.properties.get(name), &self.additional) {
            (None, Some(entry)) => (Some(entry), at.key(name)),
            (field, _) => (field.map(Arc::as_ref), at.field(name)),
        }
    }
}
