//! The Pods that workloads make, and what the built-in plugins add to a Pod.

mod child;
mod plugins;

pub use child::{Child, child_of, is_workload};
pub use plugins::admit;
