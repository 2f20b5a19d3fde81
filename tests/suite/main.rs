//! The integration tests: one binary, so that they share one link and one control plane.

#[path = "../support/mod.rs"]
mod support;

mod admission;
mod apply;
mod argocd;
mod cli;
mod deploy;
mod differential_builtin;
mod differential_cel;
mod differential_custom;
mod differential_sync;
mod engines;
mod fuzzing;
mod harness;
mod image;
mod monitoring;
mod reading;
mod schemas;
mod server;
mod sync;
