//! Schemas of built-in kinds and custom resources, and what the API server does to an object under them.

pub mod builtin;
pub mod catalogue;
mod check;
pub mod crd;
mod kind;
pub mod merge;
mod node;
pub mod openapi;
pub mod patch;
pub mod rules;

pub use check::{Method, Write, check, each_embedded};
pub use kind::{Kind, Origin};
pub use node::{Bound, Checks, ListType, Node, Pattern, Rule, Span, Type};
