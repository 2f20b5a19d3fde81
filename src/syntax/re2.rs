//! Go's regular expressions, on the `regex` crate.
#![allow(unused)]

use std::sync::Arc;

/// Compiles a Go pattern, through a bounded cache. The error says why Go would refuse it.
pub fn compile(pattern: &str) -> Result<Arc<regex::Regex>, String> {
    todo!()
}
