//! syncgate says what will happen if a whole set of manifests is applied to a cluster, before anything is written.
//!
//! `bytes -> Object -> Plan -> (cluster view, Object) -> Finding -> Report -> renderer`
//!
//! [`engine::check`] is the one entry point. The doors ([`cli`] and [`server`]) only translate to and from it.
//! A module imports only from those declared above it here.

pub mod syntax;

pub mod finding;

pub mod manifest;

pub mod cel;

pub mod schema;

pub mod native;

pub mod plan;

pub mod admission;

pub mod cluster;

pub mod engine;

pub mod argocd;

pub mod render;

pub mod server;

pub mod cli;
