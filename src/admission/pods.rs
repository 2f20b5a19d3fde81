//! The Pods that workloads make, and what the built-in plugins add to a Pod.

mod child;
mod plugins;

pub use child::{Child, child_of, is_workload, may_make_invalid_pods};
pub use plugins::admit;
