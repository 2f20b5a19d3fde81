//! What the objects of a sync claim from each other. Dry-runs do not add up, so these are settled here, in order.

mod addresses;
mod crd_names;
mod default_class;
mod duplicates;
mod quotas;

pub use addresses::{Addresses, claims_address, without_node_ports};
pub use crd_names::CrdNames;
pub use default_class::check_default_class;
pub use duplicates::duplicates;
pub use quotas::Quotas;
