//! The sync API and the admission endpoint.
//!
//! `listener -> api | validate -> caller -> checks -> engine`
//!
//! Two runtimes share the work. The one that calls [`serve`] carries connections and answers the API server's reviews,
//! which never wait for anything. Whole checks run on the other, so that a large one cannot hold up a write.

mod api;
mod argocd;
mod args;
mod body;
mod caller;
mod checks;
pub mod client;
mod credentials;
mod listener;
mod logging;
mod metrics;
mod own;
mod pending;
mod query;
mod refusal;
mod review;
mod tracking;
mod validate;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
pub use args::Args;
use axum::Router;
use axum::extract::State;
use axum::routing::get;
use futures::FutureExt;
use http::{StatusCode, header};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use self::body::Bodies;
use self::caller::Authenticator;
use self::checks::Checks;
use self::credentials::Credentials;
use self::listener::{Listener, Phase};
use self::metrics::Metrics;
use self::pending::Syncs;
use self::refusal::Refusal;
use crate::cluster::{Access, Cluster};

/// The API group of the `syncs` resource that RBAC grants rights on, and the prefix of our labels.
const GROUP: &str = "syncgate.io";

/// Enough for the kubelet, a few Prometheus servers and a person looking on.
const MAX_METRICS_CONNECTIONS: usize = 64;

/// What every request shares.
struct Server {
    /// The cluster, with the server's own credentials. A caller's check never uses it.
    cluster: Cluster,
    /// The Argo CD gate, if it is turned on.
    gate: Option<Arc<argocd::Gate>>,
    authenticator: Authenticator,
    bodies: Bodies,
    checks: Checks,
    credentials: Credentials,
    metrics: Arc<Metrics>,
    syncs: Syncs,
    phase: watch::Sender<Phase>,
}

/// Serves until told to stop.
pub async fn serve(args: Args) -> anyhow::Result<()> {
    logging::init(args.log_level);
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let access = Access { kubeconfig: args.kubeconfig.clone(), context: args.context.clone(), ..Access::default() };
    let cluster = Cluster::connect(&access).await?;
    let metrics = Arc::new(Metrics::new());
    let server = Arc::new(Server {
        gate: argocd::Gate::new(&args.argocd, args.kubeconfig.as_deref()).await?,
        authenticator: Authenticator::new(cluster.clone()),
        bodies: Bodies::new(&args.limits),
        checks: Checks::new(&args.limits, metrics.clone())?,
        credentials: Credentials::load(&args.tls, &cluster)?,
        syncs: Syncs::new(&args.state, &cluster),
        phase: watch::Sender::new(Phase::Serving),
        metrics,
        cluster,
    });

    let (api_socket, metrics_socket) = (bind(&args.listen).await?, bind(&args.metrics_listen).await?);
    tracing::info!(
        listen = %api_socket.local_addr()?,
        metrics_listen = %metrics_socket.local_addr()?,
        version = env!("CARGO_PKG_VERSION"),
        "listening"
    );
    let api = Listener {
        routes: doors().with_state(server.clone()),
        tls: Some(server.credentials.tls()),
        max_connections: args.limits.max_connections.get(),
        read_timeout: args.limits.read_timeout,
        phase: server.phase.subscribe(),
        metrics: server.metrics.clone(),
    };
    // Probes and scrapes are answered to the very end.
    let probes_phase = watch::Sender::new(Phase::Serving);
    let probes = Listener {
        routes: probes().with_state(server.clone()),
        tls: None,
        max_connections: MAX_METRICS_CONNECTIONS,
        phase: probes_phase.subscribe(),
        ..api.clone()
    };
    let api = tokio::spawn(api.run(api_socket));
    tokio::spawn(probes.run(metrics_socket));

    keep_running(&server, |server| async move { server.credentials.follow_files().await });
    keep_running(&server, |server| async move { server.credentials.manage().await });
    keep_running(&server, |server| async move { server.syncs.follow().await });
    keep_running(&server, |server| async move { server.syncs.sweep().await });
    // Readiness does not wait for this watch: the server may lack the right, and checks are right without it.
    keep_running(&server, |server| async move {
        server.cluster.watch_crds(|| tracing::debug!("the watch of CRDs has caught up")).await;
    });

    let delay = tokio::select! {
        _ = terminate.recv() => args.shutdown_delay,
        _ = interrupt.recv() => Duration::ZERO,
    };
    tracing::info!(delay_seconds = delay.as_secs_f64(), "draining");
    server.phase.send_replace(Phase::Draining);
    tokio::time::sleep(delay).await;
    server.phase.send_replace(Phase::Closing);
    match tokio::time::timeout(args.shutdown_timeout, api).await {
        Ok(_) => tracing::info!("stopped"),
        Err(_) => tracing::warn!("stopped with requests unfinished at --shutdown-timeout"),
    }
    Ok(())
}

async fn bind(address: &str) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))
}

/// Runs a background job until it returns, and starts it again if it panics.
fn keep_running<Job>(server: &Arc<Server>, job: impl Fn(Arc<Server>) -> Job + Send + 'static)
where
    Job: Future<Output = ()> + Send,
{
    let server = server.clone();
    tokio::spawn(async move {
        while AssertUnwindSafe(job(server.clone())).catch_unwind().await.is_err() {
            server.metrics.panicked();
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    });
}

fn doors() -> Router<Arc<Server>> {
    let unknown = "no such path; the API is described at /v1/openapi.json";
    api::routes().merge(validate::routes()).fallback(async move || Refusal::NotFound(unknown.into()))
}

fn probes() -> Router<Arc<Server>> {
    async fn ready(State(server): State<Arc<Server>>) -> (StatusCode, &'static str) {
        let obstacle = if *server.phase.borrow() != Phase::Serving {
            "shutting down\n"
        } else if !server.credentials.loaded() {
            "no certificate or path secret yet\n"
        } else if !server.syncs.loaded() {
            "pending syncs are not loaded yet\n"
        } else {
            return (StatusCode::OK, "ok\n");
        };
        (StatusCode::SERVICE_UNAVAILABLE, obstacle)
    }
    async fn scrape(State(server): State<Arc<Server>>) -> impl axum::response::IntoResponse {
        let text = server.metrics.render(server.cluster.stats(), server.syncs.count(), server.credentials.expiry());
        ([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], text)
    }
    Router::new().route("/healthz", get(async || "ok\n")).route("/readyz", get(ready)).route("/metrics", get(scrape))
}

/// Whole seconds since 1970. Times that replicas share are kept so.
fn now() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
