//! How a sync engine would go about a sync: its settings, its order and each object's apply method.

mod options;

pub use options::{ApplyMode, Engine, Options};
