//! JSON Schema catalogues, named with kubeconform's template syntax.
#![allow(unused)]

use serde_json::Value;

use crate::finding::Finding;
use crate::syntax::Version;

/// The path or URL that a `--schema-location` gives for a kind.
pub fn locate(template: &str, api_version: &str, kind: &str, version: Version) -> Result<String, String> {
    todo!()
}

/// One schema from a catalogue.
#[derive(Debug)]
pub struct Entry {}

impl Entry {
    /// Compiles a schema file.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        todo!()
    }
    /// Appends every fault of an object.
    pub fn check(&self, manifest: &Value, out: &mut Vec<Finding>) {
        todo!()
    }
}
