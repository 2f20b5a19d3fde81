//! The only outbound I/O: the API server, webhooks and schema catalogues.
#![allow(unused)]

use std::path::PathBuf;
use std::sync::Arc;

use crate::admission::{Question, User};
use crate::schema::Kind;

/// Why the cluster gave no answer.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The kubeconfig is missing or unusable.
    #[error("{0}")]
    Config(String),
    /// The credentials are not accepted.
    #[error("the cluster does not accept these credentials")]
    Unauthenticated,
    /// The caller lacks the right.
    #[error("{0}")]
    Forbidden(String),
    /// It is unreachable, overloaded or failing.
    #[error("{0}")]
    Unavailable(String),
}

/// How to reach a cluster.
#[derive(Clone, Debug, Default)]
pub struct Access {
    /// The kubeconfig. Without one: `KUBECONFIG`, then `~/.kube/config`, then the Pod's ServiceAccount.
    pub kubeconfig: Option<PathBuf>,
    /// The context, if not the current one.
    pub context: Option<String>,
    /// The user to impersonate.
    pub impersonate: Option<String>,
    /// The groups to impersonate.
    pub impersonate_groups: Vec<String>,
}

/// Counts of work done, for metrics.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stats {
    /// Dry-runs that passed.
    pub dry_runs_passed: u64,
    /// Dry-runs that were refused.
    pub dry_runs_refused: u64,
    /// Dry-runs that got no verdict.
    pub dry_runs_failed: u64,
    /// Requests sent again after a 429 or a lost connection.
    pub retries: u64,
    /// Direct calls to webhooks.
    pub webhook_calls: u64,
    /// Schemas found in the cache.
    pub cache_hits: u64,
    /// Schemas fetched.
    pub cache_misses: u64,
    /// The bytes that the cache holds.
    pub cache_bytes: u64,
}

/// One cluster, as one identity. Clones share connections, caches and counters.
#[derive(Clone)]
pub struct Cluster {}

impl Cluster {
    /// Loads the credentials. It sends nothing yet.
    pub async fn connect(access: &Access) -> Result<Self, Error> {
        todo!()
    }
    /// The same cluster as the bearer of this token, with none of our own credentials.
    pub fn with_token(&self, token: &str) -> Result<Self, Error> {
        todo!()
    }
    /// The same credentials, impersonating a user.
    pub fn impersonating(&self, user: &str) -> Result<Self, Error> {
        todo!()
    }
    /// The namespace of the kubeconfig's context.
    pub fn default_namespace(&self) -> &str {
        todo!()
    }
    /// A typed client with the credentials of [`Cluster::connect`], for the server's own state, certificates and Events.
    pub fn own_client(&self) -> kube::Client {
        todo!()
    }
    /// Who the cluster takes this identity for.
    pub async fn whoami(&self) -> Result<User, Error> {
        todo!()
    }
    /// Asks an access review.
    pub async fn may(&self, question: &Question) -> Result<bool, Error> {
        todo!()
    }
    /// Keeps the schema cache current, for as long as it is polled. `synced` is called whenever the watch has caught up.
    pub async fn watch_crds(&self, synced: impl Fn() + Send) {
        todo!()
    }
    /// The counters.
    pub fn stats(&self) -> Stats {
        todo!()
    }
}
