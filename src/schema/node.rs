//! The compiled form of an OpenAPI v3 schema, for built-in kinds and CRDs alike.

mod compile;

use std::sync::Arc;

use foldhash::HashMap;
use serde_json::Value;

/// What a node holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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
#[derive(Clone, Debug, Default, PartialEq, Eq)]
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
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Deserialize)]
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

/// A schema node. Built-in definitions are shared between their users; a recursive one ends in a node of any type.
#[derive(Debug, Default)]
pub struct Node {
    /// `type`, with the extensions that stand for one.
    pub ty: Type,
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
    /// `x-kubernetes-list-type` and its keys.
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
    /// The keywords that only judge values (bounds, `pattern`, `allOf` and the like), as compact JSON.
    pub constraints: Option<Box<str>>,
}
