//! CEL as Kubernetes sets it up: its libraries, its types and bounded evaluation.
//!
//! `text -> Program -> (Declarations: types, estimated cost) | (Scope: a value, within the runtime cost limit)`
//!
//! The `cel` crate parses. Its interpreter has no cost model and no bound on memory, and the API server's verdict
//! depends on cost, so the tree is evaluated here, on borrowed JSON. One table of functions (`library`) serves the
//! evaluator, the type checker and the cost estimator.

mod ast;
mod check;
mod compare;
mod declarations;
mod error;
mod estimate;
mod eval;
mod library;
mod literals;
mod meter;
mod parse;
mod program;
mod schema;
mod scope;
#[cfg(test)]
mod tests;
mod types;
mod value;

pub use declarations::{Declarations, Expect};
pub use error::Error;
pub use library::authorizer::{Access, Decision};
pub use meter::Account;
pub use program::{Program, compile};
pub use schema::{Schema, Shape, Uniqueness};
pub use scope::{Scope, Subject};
