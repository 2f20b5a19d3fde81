//! How a sync engine would go about a sync: its settings, its order and each object's apply method.

mod intent;
mod options;
mod order;
mod profile;

pub use intent::{Intent, Recreate, Sending, SyncPhase};
pub use options::{ApplyMode, Engine, Options};
pub use order::order;
pub use profile::{HELM_FILE_NAME, Profile};
