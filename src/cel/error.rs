//! Why an expression gave no value.

use std::borrow::Cow;

/// Why an expression gave no value. The text never holds a value of the object that was being judged.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The server would not compile it.
    #[error("{0}")]
    Invalid(String),
    /// Its evaluation fails, on the server too.
    #[error("{0}")]
    Failed(Cow<'static, str>),
    /// The server would stop it at its runtime cost limit.
    #[error("it costs more than the API server allows one expression")]
    Cost,
    /// It is past a limit of ours, or needs something that we lack. The server may well evaluate it.
    #[error("{0}")]
    Limit(Cow<'static, str>),
    /// It depends on an authorization that is not known yet.
    #[error("it asks the cluster's authorizer")]
    Pending,
}

/// The arguments fit no form of the function.
pub(super) const MISMATCH: Error = failed("no such overload: a value has the wrong type for its operator or function");

/// Arithmetic left the range of its type.
pub(super) const OVERFLOW: Error = failed("overflow");

/// An evaluation error with a fixed text.
pub(super) const fn failed(why: &'static str) -> Error {
    Error::Failed(Cow::Borrowed(why))
}

impl Error {
    /// Whether this says nothing of the server's answer, so that the object is unverified.
    pub fn is_ours(&self) -> bool {
        matches!(self, Self::Limit(_) | Self::Pending)
    }

    /// The error of a logical operator whose two sides have none but errors. An unknown side might have decided it.
    pub(super) fn or(self, later: Self) -> Self {
        if later.is_ours() && !self.is_ours() { later } else { self }
    }
}
