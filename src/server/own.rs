//! Requests that the server makes with its own credentials, about its own state.

use std::time::Duration;

/// Each is one small object, which the API server handles in milliseconds.
const TIMEOUT: Duration = Duration::from_secs(10);

/// Why such a request failed. The API server's message is left out, since it can quote the request, keys and all.
#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("the API server answered {code} {reason}")]
    Status { code: u16, reason: String },
    #[error("the API server gave no answer: {0}")]
    NoAnswer(String),
}

impl Failure {
    /// Whether another replica wrote first.
    pub fn is_conflict(&self) -> bool {
        matches!(self, Self::Status { code: 409, .. })
    }
}

impl From<&kube::core::Status> for Failure {
    fn from(status: &kube::core::Status) -> Self {
        Self::Status { code: status.code, reason: status.reason.clone() }
    }
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => status.as_ref().into(),
            kube::Error::SerdeError(_) => Self::NoAnswer("its reply is unreadable".into()),
            other => Self::NoAnswer(other.to_string()),
        }
    }
}

/// Awaits a request, for a bounded time.
pub(super) async fn request<T>(sent: impl Future<Output = kube::Result<T>>) -> Result<T, Failure> {
    let late = |_| Failure::NoAnswer(format!("waited {TIMEOUT:?}"));
    Ok(tokio::time::timeout(TIMEOUT, sent).await.map_err(late)??)
}
