//! The kinds in one of a cluster's `/openapi/v3` documents.
#![allow(unused)]

use std::sync::Arc;

use super::Kind;

/// The writable kinds of one group version, each compiled on first use.
#[derive(Debug)]
pub struct Document {}

impl Document {
    /// Reads a document.
    pub fn parse(json: &[u8]) -> Result<Self, serde_json::Error> {
        todo!()
    }
    /// The kind of this name.
    pub fn kind(&self, name: &str) -> Option<Arc<Kind>> {
        todo!()
    }
    /// About how many bytes it holds, for bounding a cache.
    pub fn weight(&self) -> usize {
        todo!()
    }
}
