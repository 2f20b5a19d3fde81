//! The keywords of a schema that judge a value and have no bearing on its shape.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use regex::Regex;
use serde_json::Number;

use super::Node;
use crate::syntax::re2;

/// A node's value checks. Each applies only to values of its own type.
#[derive(Clone, Debug, Default, Hash)]
pub struct Checks {
    /// `minimum` and `exclusiveMinimum`.
    pub minimum: Option<Bound>,
    /// `maximum` and `exclusiveMaximum`.
    pub maximum: Option<Bound>,
    /// `multipleOf`.
    pub multiple_of: Option<Number>,
    /// `minLength` and `maxLength`.
    pub length: Span,
    /// `minItems` and `maxItems`.
    pub items: Span,
    /// `minProperties` and `maxProperties`.
    pub fields: Span,
    /// `additionalProperties: false`.
    pub closed: bool,
    /// `pattern`.
    pub pattern: Option<Pattern>,
    /// `allOf`.
    pub all_of: Vec<Arc<Node>>,
    /// `anyOf`.
    pub any_of: Vec<Arc<Node>>,
    /// `oneOf`.
    pub one_of: Vec<Arc<Node>>,
    /// `not`.
    pub not: Option<Arc<Node>>,
    /// At a custom kind's root: the scale subresource's paths to its desired replicas, actual replicas and selector.
    pub scale: Option<Box<[String; 3]>>,
    /// At a custom kind's root: the CRD predates pruning, and still has `spec.preserveUnknownFields`.
    pub never_pruned: bool,
}

/// One end of a range of numbers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Bound {
    /// The limit, rounded to a float as the server holds it.
    pub limit: Number,
    /// Whether the limit itself is out of range.
    pub exclusive: bool,
}

/// A range of sizes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    /// The least.
    pub min: i64,
    /// The greatest.
    pub max: Option<i64>,
}

/// A Go regular expression, compiled on first use.
#[derive(Clone, Debug)]
pub struct Pattern {
    /// As written.
    pub source: String,
    compiled: OnceLock<Option<Arc<Regex>>>,
}

impl Pattern {
    pub(super) fn new(source: &str) -> Self {
        Self { source: source.into(), compiled: OnceLock::new() }
    }

    /// Whether it matches anywhere in `text`, or `None` if it does not compile.
    pub fn matches(&self, text: &str) -> Option<bool> {
        self.compiled.get_or_init(|| re2::compile(&self.source).ok()).as_ref().map(|regex| regex.is_match(text))
    }
}

impl Hash for Pattern {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.source.hash(state);
    }
}

impl Hash for Node {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.digest.hash(state);
    }
}
