//! One request to the API server, sent again for as long as that makes sense.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Method, StatusCode, header};
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use super::{Cluster, Error, refusal, root_cause};

/// The server's own deadline for a request is 60 s.
const TIMEOUT: Duration = Duration::from_secs(65);
/// How long one request may be throttled before it counts as unanswered. `Retry-After` grows to 32 s.
const PATIENCE: Duration = Duration::from_secs(60);
/// The pauses after a lost connection, which carry a check over a dropped keep-alive or a brief restart.
const PAUSES: [Duration; 3] = [Duration::ZERO, Duration::from_millis(250), Duration::from_secs(1)];
/// A slow denial may be from a server that restarted meanwhile. It is believed after this many from a ready one.
const SLOW_DENIALS: u32 = 3;
/// How long a check waits for a server that answers but is still starting.
const START: Duration = Duration::from_secs(5);

pub(super) const JSON: &str = "application/json";

/// A request. Everything sent this way is a read, a review or a dry-run, so sending it twice is harmless.
pub(super) struct Request<'a> {
    pub method: Method,
    pub path: &'a str,
    pub accept: &'static str,
    pub content_type: &'static str,
    pub body: Bytes,
}

impl<'a> Request<'a> {
    pub fn get(path: &'a str) -> Self {
        Self { method: Method::GET, path, accept: JSON, content_type: JSON, body: Bytes::new() }
    }

    fn is_review(&self) -> bool {
        ["/apis/authentication.k8s.io/", "/apis/authorization.k8s.io/"].iter().any(|group| self.path.starts_with(group))
    }

    pub fn post(path: &'a str, body: &serde_json::Value) -> Self {
        Self { method: Method::POST, body: body.to_string().into(), ..Self::get(path) }
    }
}

pub(super) struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Reply {
    /// The body of a successful reply.
    pub fn success(self) -> Result<Bytes, Error> {
        match self.status {
            status if status.is_success() => Ok(self.body),
            _ => Err(self.error()),
        }
    }

    /// What an unsuccessful reply says, where it is no verdict on an object.
    pub fn error(&self) -> Error {
        let message = refusal::Status::of(self).message;
        match self.status {
            StatusCode::UNAUTHORIZED => Error::Unauthenticated,
            StatusCode::FORBIDDEN => Error::Forbidden(message),
            status => Error::Unavailable(format!("the API server answered {status}: {}", message.trim())),
        }
    }

    pub fn json<T: DeserializeOwned>(self) -> Result<T, Error> {
        serde_json::from_slice(&self.success()?)
            .map_err(|_| Error::Unavailable("the reply is not what a Kubernetes API server sends".into()))
    }

    /// The texts of the `Warning` headers, which read `299 - "text"`.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.headers.get_all(header::WARNING).iter().filter_map(|value| {
            let value = String::from_utf8_lossy(value.as_bytes());
            let quoted = value.split_once('"')?.1.strip_suffix('"')?;
            Some(quoted.split(r"\\").map(|part| part.replace('\\', "")).collect::<Vec<_>>().join(r"\"))
        })
    }

    fn contains(&self, text: &str) -> bool {
        memchr::memmem::find(&self.body, text.as_bytes()).is_some()
    }

    fn is_rbac_denial(&self, request: &Request<'_>) -> bool {
        let refused = self.status == StatusCode::FORBIDDEN && self.contains(r#"forbidden: User \""#);
        refused || (request.is_review() && self.contains(r#""allowed":false"#))
    }

    /// How long the server asks us to wait. A webhook may deny with 429 too, and that is a verdict.
    fn throttled(&self) -> Option<Duration> {
        if self.status != StatusCode::TOO_MANY_REQUESTS || refusal::is_webhook_denial(self) {
            return None;
        }
        let seconds = self.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        Some(Duration::from_secs(seconds.unwrap_or(1).max(1)))
    }
}

impl Cluster {
    /// Sends a request until the server answers it with anything but throttling.
    pub(super) async fn send(&self, request: Request<'_>) -> Result<Reply, Error> {
        if let Some(error) = self.health.tripped() {
            return Err(error);
        }
        let result = self.send_patiently(&request).await;
        self.health.record(result.as_ref().map(|reply| reply.status.is_success()));
        result
    }

    async fn send_patiently(&self, request: &Request<'_>) -> Result<Reply, Error> {
        let deadline = Instant::now() + PATIENCE;
        let (mut pauses, mut denials) = (PAUSES.into_iter(), 0);
        loop {
            let sent = Instant::now();
            let (pause, error) = match self.send_once(request).await {
                Ok(reply) => match reply.throttled() {
                    None if !reply.is_rbac_denial(request) || self.health.was_ready_since(sent) => return Ok(reply),
                    None if denials == SLOW_DENIALS => return Ok(reply),
                    // A refusal of the very first requests ends the check, and is no verdict on any object.
                    None if !self.health.has_been_answered() => return Ok(reply),
                    None if self.is_starting().await => (Some(PAUSES[1]), "the API server is still starting".into()),
                    None => {
                        self.health.note_ready();
                        denials += 1;
                        continue;
                    }
                    pause => (pause, "the API server keeps throttling the check".into()),
                },
                Err(cause) => {
                    self.health.forget_ready();
                    denials = 0;
                    (
                        pauses.next(),
                        format!("cannot reach the API server at {}: {cause}", self.shared.config.cluster_url),
                    )
                }
            };
            match pause.filter(|pause| *pause < deadline.saturating_duration_since(Instant::now())) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return Err(Error::Unavailable(error)),
            }
            self.count(|counters| &counters.retries);
        }
    }

    /// Whether the server has yet to fill its caches. Until then RBAC denies what it will allow, and CRDs are unlisted.
    async fn is_starting(&self) -> bool {
        const UNFINISHED: [&str; 3] = ["[-]informer-sync", "[-]poststarthook/", "[-]autoregister-completion"];
        let ask = async |path| self.send_once(&Request::get(path)).await;
        let Ok(readiness) = ask("/readyz").await else { return true };
        match readiness.status {
            // Probes are throttled only until the flow schemas have arrived.
            StatusCode::TOO_MANY_REQUESTS => true,
            // Once roles have arrived, anyone may read the version, and this refusal is the cluster's own choice.
            StatusCode::FORBIDDEN => {
                !ask("/version").await.is_ok_and(|reply| reply.status.is_success())
                    || !ask("/readyz").await.is_ok_and(|again| again.status == StatusCode::FORBIDDEN)
            }
            _ => UNFINISHED.iter().any(|check| readiness.contains(check)),
        }
    }

    /// Gives a server that is starting a few seconds to finish. One whose informers never fill is used as it is.
    pub(super) async fn await_start(&self) {
        let deadline = Instant::now() + START;
        while self.is_starting().await && Instant::now() < deadline {
            tokio::time::sleep(PAUSES[1]).await;
        }
    }

    pub(super) async fn send_once(&self, request: &Request<'_>) -> Result<Reply, String> {
        let mut builder = http::Request::builder()
            .method(&request.method)
            .uri(request.path)
            .header(header::ACCEPT, request.accept)
            .header(header::CONTENT_TYPE, request.content_type)
            .header(header::USER_AGENT, concat!("syncgate/", env!("CARGO_PKG_VERSION")));
        if let Some(bearer) = &self.bearer {
            builder = builder.header(header::AUTHORIZATION, bearer);
        }
        let is_review = request.is_review();
        let request = builder.body(request.body.clone().into()).map_err(|error| error.to_string())?;
        let exchange = async {
            let (head, body) = self.client.send(request).await?.into_parts();
            Ok::<_, kube::Error>(Reply {
                status: head.status,
                headers: head.headers,
                body: body.collect_bytes().await?,
            })
        };
        // Reviews call no webhooks to speak of, and a caller's authentication must not wait behind stuck dry-runs.
        let _seat = if is_review { None } else { Some(self.shared.seats.acquire().await) };
        match tokio::time::timeout(TIMEOUT, exchange).await {
            Ok(result) => result.map_err(|error| root_cause(&error)),
            Err(_) => Err(format!("no answer in {} s", TIMEOUT.as_secs())),
        }
    }
}
