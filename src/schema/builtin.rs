//! The embedded schemas of built-in kinds.
#![allow(unused)]

use std::sync::Arc;

use super::Kind;
use crate::finding::Finding;
use crate::syntax::Version;

/// The oldest embedded release.
pub const OLDEST: Version = Version(29);
/// The newest embedded release.
pub const NEWEST: Version = Version(37);
/// The newest release that the tests verify against a real API server.
pub const DEFAULT: Version = Version(34);

/// The kinds that one release serves by default.
#[derive(Debug)]
pub struct Builtins {}

impl Builtins {
    /// The embedded release nearest to `version`.
    pub fn nearest(version: Version) -> &'static Self {
        todo!()
    }
    /// A served kind.
    pub fn kind(&self, api_version: &str, kind: &str) -> Option<&Arc<Kind>> {
        todo!()
    }
    /// Why a kind that is not served is refused, naming its replacement or the likely spelling.
    /// `None` means that some CRD could define it.
    pub fn refusal(&self, api_version: &str, kind: &str) -> Option<Finding> {
        todo!()
    }
    /// Adds, to each unknown field or value that a newer release has, advice that says so.
    pub fn note_newer(&self, kind: &Kind, manifest: &serde_json::Value, findings: &mut [Finding]) {
        todo!()
    }
}
