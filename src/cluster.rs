//! The only outbound I/O: the API server, webhooks and schema catalogues.

mod discovery;
mod download;
mod dry_run;
mod health;
mod objects;
mod refusal;
mod reviews;
mod schemas;
mod transport;
mod webhook;

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use discovery::{Discovery, Resource};
pub use download::{download, provider, trusting};
pub use dry_run::{Action, Answer, DryRun};
use http::HeaderValue;
use kube::config::{KubeConfigOptions, Kubeconfig};
pub use objects::{Place, is_path_segment};
pub use refusal::{Phase, Refusal};
pub use schemas::OpenApiIndex;
use tokio::sync::Semaphore;

/// Requests in flight, over all checks of this process. Priority and fairness gives ordinary users 49 seats by default,
/// and a dry-run keeps its seat while webhooks run, so this leaves a quarter of them for real writes.
const SEATS: usize = 36;
/// The objects that one check has in flight: fewer than all seats, so that one stuck check does not stall the others.
pub const MAX_IN_FLIGHT: usize = 28;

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

#[derive(Default)]
struct Counters {
    dry_runs_passed: AtomicU64,
    dry_runs_refused: AtomicU64,
    dry_runs_failed: AtomicU64,
    retries: AtomicU64,
    webhook_calls: AtomicU64,
    cache_hits: AtomicU64,
    cache_misses: AtomicU64,
}

/// What every identity on one cluster shares.
struct Shared {
    config: kube::Config,
    own: kube::Client,
    /// Has no credentials at all: a client certificate would win over a caller's token.
    anonymous: OnceLock<Result<kube::Client, Error>>,
    seats: Semaphore,
    schemas: schemas::Cache,
    webhooks: webhook::Clients,
    counters: Counters,
}

/// One cluster, as one identity. Clones share connections, caches and counters.
#[derive(Clone)]
pub struct Cluster {
    shared: Arc<Shared>,
    client: kube::Client,
    bearer: Option<HeaderValue>,
    health: Arc<health::Health>,
}

impl Cluster {
    /// Loads the credentials. It sends nothing yet.
    pub async fn connect(access: &Access) -> Result<Self, Error> {
        let mut config = load_config(access).await.map_err(|error| {
            Error::Config(format!("no cluster to check against ({error}); give --kubeconfig, or use --offline"))
        })?;
        // kube would retry a webhook's denial with code 429 or 503 as if it were throttling.
        config.default_retry = false;
        config.connect_timeout = Some(Duration::from_secs(10));
        if let Some(user) = &access.impersonate {
            config.auth_info.impersonate = Some(user.clone());
            config.auth_info.impersonate_groups = Some(access.impersonate_groups.clone());
        }
        let client = new_client(config.clone())?;
        let shared = Shared {
            config,
            own: client.clone(),
            anonymous: OnceLock::new(),
            seats: Semaphore::new(SEATS),
            schemas: schemas::Cache::default(),
            webhooks: webhook::Clients::default(),
            counters: Counters::default(),
        };
        Ok(Self { shared: Arc::new(shared), client, bearer: None, health: Arc::default() })
    }

    /// The same cluster as the bearer of this token, with none of our own credentials.
    pub fn with_token(&self, token: &str) -> Result<Self, Error> {
        // The server takes a request with an empty or spaced token for an anonymous one.
        if token.is_empty() || token.contains(char::is_whitespace) {
            return Err(Error::Unauthenticated);
        }
        let mut bearer = HeaderValue::try_from(format!("Bearer {token}")).map_err(|_| Error::Unauthenticated)?;
        bearer.set_sensitive(true);
        let anonymous = || {
            let mut config = self.shared.config.clone();
            config.auth_info = Default::default();
            new_client(config)
        };
        let client = self.shared.anonymous.get_or_init(anonymous).clone()?;
        Ok(Self { client, bearer: Some(bearer), ..self.for_one_check() })
    }

    /// The credentials of [`Cluster::connect`], impersonating a user.
    pub fn impersonating(&self, user: &str) -> Result<Self, Error> {
        let mut config = self.shared.config.clone();
        config.auth_info.impersonate = Some(user.into());
        config.auth_info.impersonate_groups = None;
        Ok(Self { client: new_client(config)?, bearer: None, ..self.for_one_check() })
    }

    /// The same identity, with no memory of earlier outages.
    pub fn for_one_check(&self) -> Self {
        Self { health: Arc::default(), ..self.clone() }
    }

    /// The namespace of the kubeconfig's context.
    pub fn default_namespace(&self) -> &str {
        &self.shared.config.default_namespace
    }

    /// A typed client with the credentials of [`Cluster::connect`], for the server's own state, certificates and Events.
    pub fn own_client(&self) -> kube::Client {
        self.shared.own.clone()
    }

    /// The counters.
    pub fn stats(&self) -> Stats {
        let counters = &self.shared.counters;
        Stats {
            dry_runs_passed: counters.dry_runs_passed.load(Relaxed),
            dry_runs_refused: counters.dry_runs_refused.load(Relaxed),
            dry_runs_failed: counters.dry_runs_failed.load(Relaxed),
            retries: counters.retries.load(Relaxed),
            webhook_calls: counters.webhook_calls.load(Relaxed),
            cache_hits: counters.cache_hits.load(Relaxed),
            cache_misses: counters.cache_misses.load(Relaxed),
            cache_bytes: self.shared.schemas.bytes(),
        }
    }

    fn count(&self, counter: impl FnOnce(&Counters) -> &AtomicU64) {
        counter(&self.shared.counters).fetch_add(1, Relaxed);
    }
}

async fn load_config(access: &Access) -> Result<kube::Config, String> {
    let options = KubeConfigOptions { context: access.context.clone(), ..Default::default() };
    let file = match (&access.kubeconfig, &access.context) {
        (Some(path), _) => Kubeconfig::read_from(path),
        (None, Some(_)) => Kubeconfig::read(),
        (None, None) => {
            return kube::Config::infer().await.map_err(|_| "no usable kubeconfig, and not inside a Pod".into());
        }
    };
    let file = file.map_err(|error| match error {
        // The parser's message quotes the file, which holds credentials.
        kube::config::KubeconfigError::Parse(_) => "the kubeconfig is not valid".into(),
        other => other.to_string(),
    })?;
    kube::Config::from_custom_kubeconfig(file, &options).await.map_err(|error| error.to_string())
}

fn new_client(config: kube::Config) -> Result<kube::Client, Error> {
    kube::Client::try_from(config).map_err(|error| Error::Config(format!("cannot use the kubeconfig: {error}")))
}

/// The innermost cause of an error: the outer ones only say which layer passed it on.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
