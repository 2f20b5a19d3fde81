//! Bytes to objects, read as kubectl reads them, and field paths back to source positions.
#![allow(unused)]

use std::sync::Arc;

use serde_json::Value;

use crate::finding::{Finding, Location};
use crate::syntax::Identity;

/// One input: a file, standard input or a request body.
#[derive(Debug)]
pub struct Source {
    name: String,
    text: String,
}

impl Source {
    /// Decodes the bytes of the input called `name`.
    pub fn new(name: impl Into<String>, bytes: Vec<u8>) -> Arc<Self> {
        todo!()
    }
    /// The name that reports give it.
    pub fn name(&self) -> &str {
        &self.name
    }
    /// Its decoded text.
    pub fn text(&self) -> &str {
        &self.text
    }
}

/// An object's identity and its place in a source. Its value is parsed again on demand, so that a large sync stays small.
#[derive(Debug)]
pub struct Object {
    /// The identity as written: the namespace is not defaulted.
    pub id: Identity,
    /// What reading it turned up, already located.
    pub findings: Vec<Finding>,
    /// Whether SOPS-encrypted values were replaced by placeholders.
    pub encrypted: bool,
}

impl Object {
    /// Where it starts.
    pub fn location(&self) -> Location {
        todo!()
    }
    /// The JSON that kubectl would send.
    pub fn value(&self) -> Value {
        todo!()
    }
    /// Gives each finding that has none the line and column of its field, or of the nearest parent that is written.
    pub fn locate(&self, findings: &mut [Finding]) {
        todo!()
    }
}

/// What some sources hold.
#[derive(Debug)]
pub struct Reading<T> {
    /// The objects in source order, each with what the visitor made of it.
    pub objects: Vec<(Object, T)>,
    /// Findings about files.
    pub findings: Vec<Finding>,
}

/// Reads sources on all cores. `visit` gets each object's value while it is at hand, which saves parsing it again.
pub fn read<T: Send>(sources: &[Arc<Source>], visit: impl Fn(&Object, Value) -> T + Sync) -> Reading<T> {
    todo!()
}
