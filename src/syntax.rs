//! Kubernetes' small grammars: field paths, identities, versions, names, quantities, selectors, formats and patterns.

pub mod formats;
mod identity;
mod json;
pub mod names;
mod path;
pub mod quantity;
pub mod re2;
pub mod selector;
mod version;

pub use identity::{Identity, split_api_version};
pub use json::Json;
pub use path::{FieldPath, Step, Trail};
pub use version::Version;
