//! Callers with a bearer token. The cluster says who they are and what they may do.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRequestParts;
use http::header::AUTHORIZATION;
use http::request::Parts;
use tokio::sync::Semaphore;

use super::Server;
use super::listener::Peer;
use super::refusal::Refusal;
use crate::admission::Question;
use crate::cluster::{self, Cluster};

/// How long the cluster may take to say who a caller is, or what it may do. It normally takes a millisecond.
pub(super) const TIMEOUT: Duration = Duration::from_secs(10);
/// Tokens being tried at once. Anyone can send one, and each costs the API server a request.
const MAX_AUTHENTICATING: usize = 128;

pub(super) struct Authenticator {
    cluster: Cluster,
    places: Semaphore,
}

impl Authenticator {
    pub fn new(cluster: Cluster) -> Self {
        Self { cluster, places: Semaphore::new(MAX_AUTHENTICATING) }
    }
}

/// An authenticated caller. As an extractor it runs before any of the body is read.
pub(super) struct Caller {
    /// The user name that the cluster knows it by.
    pub name: String,
    /// The cluster, with the caller's token and nothing of ours.
    pub cluster: Cluster,
}

impl FromRequestParts<Arc<Server>> for Caller {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, server: &Arc<Server>) -> Result<Self, Refusal> {
        let token = bearer_token(request).ok_or(Refusal::Unauthenticated("this call needs a bearer token"))?;
        let _place = (server.authenticator.places.try_acquire())
            .map_err(|_| Refusal::Overloaded(format!("{MAX_AUTHENTICATING} tokens are being verified already")))?;
        let cluster = server.authenticator.cluster.with_token(token)?;
        let name = in_time(cluster.whoami()).await?.username;
        if name.is_empty() || name == "system:anonymous" {
            return Err(cluster::Error::Unauthenticated.into());
        }
        if let Some(peer) = request.extensions.get::<Arc<Peer>>() {
            peer.recognise();
        }
        Ok(Self { name, cluster })
    }
}

impl Caller {
    /// Refuses unless the cluster grants the caller this right.
    pub async fn require(&self, right: &Question) -> Result<(), Refusal> {
        if in_time(self.cluster.may(right)).await? {
            return Ok(());
        }
        let Question { verb, group, resource, name, .. } = right;
        Err(Refusal::Forbidden(format!("{} lacks the right to {verb} {resource}.{group} named {name}", self.name)))
    }
}

fn bearer_token(request: &Parts) -> Option<&str> {
    let (scheme, token) = request.headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    Some(token.trim()).filter(|token| scheme.eq_ignore_ascii_case("bearer") && !token.is_empty())
}

async fn in_time<T>(answer: impl Future<Output = Result<T, cluster::Error>>) -> Result<T, Refusal> {
    let late = |_| Refusal::Unavailable(format!("the cluster did not identify the caller within {TIMEOUT:?}"));
    Ok(tokio::time::timeout(TIMEOUT, answer).await.map_err(late)??)
}
