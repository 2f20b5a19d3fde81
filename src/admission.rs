//! The API server's admission chain as pure functions. Nothing here does I/O.
//!
//! The server runs it in this order: [`limit_range`] defaults, [`pods`] plugins, mutating [`webhook`]s, validation,
//! [`limit_range`] bounds, [`pod_security`], [`policy`], validating [`webhook`]s, [`quota`].

mod authorizer;
mod expressions;
mod fields;
pub mod limit_range;
mod matching;
pub mod pod_security;
pub mod pods;
pub mod policy;
pub mod quota;
pub mod rbac;
mod request;
mod resources;
mod secrets;
mod validate;
pub mod webhook;

pub use authorizer::{Authorizer, Question};
pub use expressions::Reads;
pub use request::{Operation, Request, User};

#[cfg(test)]
mod tests;
