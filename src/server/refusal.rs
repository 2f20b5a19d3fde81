//! The replies to requests that get no verdict.

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::{HeaderValue, StatusCode, header};
use serde_json::json;

use crate::{cluster, engine};

/// Why a request gets no verdict. The text is shown to the caller.
#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("{0}")]
    BadRequest(String),
    #[error("{0}")]
    Unauthenticated(&'static str),
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    TooSlow(String),
    #[error("{0}")]
    TooLarge(String),
    #[error("{0}")]
    Overloaded(String),
    #[error("{0}")]
    Unavailable(String),
    #[error("syncgate failed on this request; its log has the place")]
    Panic,
}

/// A refusal's reason, left on its response for the listener to count.
#[derive(Clone, Copy)]
pub(super) struct Reason(pub &'static str);

impl Refusal {
    /// Every reason.
    pub const REASONS: [&str; 9] = [
        "bad-request",
        "unauthenticated",
        "forbidden",
        "not-found",
        "too-slow",
        "too-large",
        "overloaded",
        "unavailable",
        "panic",
    ];

    fn status_and_reason(&self) -> (StatusCode, &'static str) {
        match self {
            Self::BadRequest(_) => (StatusCode::BAD_REQUEST, "bad-request"),
            Self::Unauthenticated(_) => (StatusCode::UNAUTHORIZED, "unauthenticated"),
            Self::Forbidden(_) => (StatusCode::FORBIDDEN, "forbidden"),
            Self::NotFound(_) => (StatusCode::NOT_FOUND, "not-found"),
            Self::TooSlow(_) => (StatusCode::REQUEST_TIMEOUT, "too-slow"),
            Self::TooLarge(_) => (StatusCode::PAYLOAD_TOO_LARGE, "too-large"),
            Self::Overloaded(_) => (StatusCode::TOO_MANY_REQUESTS, "overloaded"),
            Self::Unavailable(_) => (StatusCode::SERVICE_UNAVAILABLE, "unavailable"),
            Self::Panic => (StatusCode::INTERNAL_SERVER_ERROR, "panic"),
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let (status, reason) = self.status_and_reason();
        let mut response = (status, Json(json!({"reason": reason, "message": self.to_string()}))).into_response();
        response.extensions_mut().insert(Reason(reason));
        let advice = match self {
            Self::Unauthenticated(_) => (header::WWW_AUTHENTICATE, "Bearer"),
            Self::Overloaded(_) | Self::Unavailable(_) => (header::RETRY_AFTER, "1"),
            _ => return response,
        };
        response.headers_mut().insert(advice.0, HeaderValue::from_static(advice.1));
        response
    }
}

impl From<cluster::Error> for Refusal {
    fn from(error: cluster::Error) -> Self {
        match error {
            cluster::Error::Unauthenticated => Self::Unauthenticated("the cluster does not accept this token"),
            cluster::Error::Forbidden(message) => Self::Forbidden(message),
            other => Self::Unavailable(other.to_string()),
        }
    }
}

impl From<engine::Error> for Refusal {
    fn from(error: engine::Error) -> Self {
        match error {
            engine::Error::Cluster(error) => error.into(),
            other => Self::BadRequest(other.to_string()),
        }
    }
}
