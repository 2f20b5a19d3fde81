//! Connections: accepting them, bounding their number and their idleness, and draining them.

mod peer;

use std::collections::VecDeque;
use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::pin::{Pin, pin};
use std::sync::{Arc, Weak};
use std::time::Duration;

use axum::Router;
use axum::response::{IntoResponse, Response};
use futures::FutureExt;
use http::{HeaderValue, Request, Version, header};
use hyper::body::Incoming;
use hyper::server::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tower::ServiceExt;

pub(super) use self::peer::Peer;
use super::credentials::Tls;
use super::metrics::{Counted, Metrics};
use super::refusal::{Reason, Refusal};

/// Connections past the limit that are kept just long enough to be told so. Further ones are closed unanswered.
const OVERFLOW: usize = 64;
/// How long an honest client may need, once connected, to send its first request.
const FIRST_REQUEST: Duration = Duration::from_secs(1);
/// How long a closing connection is still read. Closing on unread bytes resets it, and the client loses our reply.
const LINGER: Duration = Duration::from_secs(2);
/// Room for a token with many groups in it; Go's servers allow 1 MiB, and most proxies 8 to 64 KiB.
const MAX_HEADER_BYTES: u32 = 64 * 1024;
/// Requests in progress on one HTTP/2 connection. Go's servers allow as many.
const MAX_STREAMS: u32 = 250;

/// How far a shutdown has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    Serving,
    /// Unready, but still answering whoever comes.
    Draining,
    /// Only finishing the requests in progress.
    Closing,
}

/// One port and what it serves.
#[derive(Clone)]
pub(super) struct Listener {
    pub routes: Router,
    /// The current TLS settings; `None` for plain HTTP.
    pub tls: Option<watch::Receiver<Option<Arc<Tls>>>>,
    pub max_connections: usize,
    pub read_timeout: Duration,
    pub phase: watch::Receiver<Phase>,
    pub metrics: Arc<Metrics>,
}

impl Listener {
    /// Serves until the phase is `Closing` and every connection has ended.
    pub async fn run(self, socket: TcpListener) {
        let this = Arc::new(self);
        let mut connections = JoinSet::new();
        let mut strangers = VecDeque::<Weak<Peer>>::new();
        let mut closing = pin!(this.closing());
        loop {
            let accepted = tokio::select! {
                // Connections that the kernel has accepted already are served, not reset.
                biased;
                Some(_) = connections.join_next() => continue,
                accepted = socket.accept() => accepted,
                () = &mut closing => break,
            };
            let stream = match accepted {
                Ok((stream, _)) => stream,
                Err(error) => {
                    // Usually a lack of file descriptors, which only time mends.
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(Duration::from_millis(100)).await;
                    continue;
                }
            };
            let admitted = connections.len() < this.max_connections || evict_a_stranger(&mut strangers);
            if !admitted && connections.len() >= this.max_connections + OVERFLOW {
                this.metrics.refused("overloaded");
                continue;
            }
            let peer = Arc::new(Peer::new(admitted));
            if strangers.len() >= 2 * this.max_connections {
                strangers.retain(|peer| peer.upgrade().is_some_and(|peer| !peer.is_known()));
            }
            if admitted {
                strangers.push_back(Arc::downgrade(&peer));
            }
            connections.spawn(this.clone().connection(stream, peer));
        }
        drop(socket);
        while connections.join_next().await.is_some() {}
    }

    async fn closing(&self) {
        _ = self.phase.clone().wait_for(|phase| *phase == Phase::Closing).await;
    }

    async fn connection(self: Arc<Self>, mut stream: TcpStream, peer: Arc<Peer>) {
        let _counted = Counted::new(&self.metrics.connections);
        _ = stream.set_nodelay(true);
        let patience = if peer.admitted { self.read_timeout } else { FIRST_REQUEST };
        let whole_life = async {
            self.secure(&mut stream, &peer).await;
            _ = stream.shutdown().await;
            _ = timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
        };
        tokio::select! {
            () = whole_life => {}
            () = peer.unwelcome(patience) => {}
        }
    }

    async fn secure(self: &Arc<Self>, stream: &mut TcpStream, peer: &Arc<Peer>) {
        let Some(tls) = &self.tls else { return self.converse(stream, false, peer).await };
        let Some(tls) = tls.borrow().clone() else { return };
        match tls.acceptor.accept(stream).await {
            Ok(stream) => {
                let session = stream.get_ref().1;
                if session.peer_certificates().is_some_and(|chain| tls.is_api_server(chain)) {
                    peer.certify();
                }
                let is_http2 = session.alpn_protocol() == Some(b"h2");
                self.converse(stream, is_http2, peer).await;
            }
            Err(error) => tracing::debug!(%error, "TLS handshake failed"),
        }
    }

    async fn converse(self: &Arc<Self>, io: impl AsyncRead + AsyncWrite + Unpin, is_http2: bool, peer: &Arc<Peer>) {
        let (this, caller) = (self.clone(), peer.clone());
        let service = hyper::service::service_fn(move |request| {
            this.clone().answer(request, caller.clone()).map(Ok::<_, Infallible>)
        });
        if is_http2 {
            let mut builder = http2::Builder::new(TokioExecutor::new());
            builder.max_concurrent_streams(MAX_STREAMS).max_header_list_size(MAX_HEADER_BYTES);
            let connection = builder.serve_connection(TokioIo::new(io), service);
            self.drive(connection, |connection| connection.graceful_shutdown(), peer).await;
        } else {
            let mut builder = http1::Builder::new();
            builder.max_buf_size(MAX_HEADER_BYTES as usize);
            let connection = builder.serve_connection(TokioIo::new(io), service);
            self.drive(connection, |connection| connection.graceful_shutdown(), peer).await;
        }
    }

    /// Runs a connection until its client ends it or, once we are closing, until its requests are answered.
    async fn drive<C: Future>(&self, connection: C, wind_up: impl FnOnce(Pin<&mut C>), peer: &Peer) {
        let mut connection = pin!(connection);
        let time_to_go = async {
            self.closing().await;
            if !peer.has_asked() {
                sleep(FIRST_REQUEST).await;
            }
        };
        tokio::select! {
            _ = &mut connection => return,
            () = time_to_go => {}
        }
        wind_up(connection.as_mut());
        connection.await;
    }

    async fn answer(self: Arc<Self>, mut request: Request<Incoming>, peer: Arc<Peer>) -> Response {
        let _busy = peer.begin_request();
        let is_http1 = request.version() < Version::HTTP_2;
        let mut response = if peer.admitted {
            if self.tls.is_none() {
                peer.recognise();
            }
            request.extensions_mut().insert(peer.clone());
            match AssertUnwindSafe(self.routes.clone().oneshot(request)).catch_unwind().await {
                Ok(Ok(response)) => response,
                Err(_) => {
                    self.metrics.panicked();
                    Refusal::Panic.into_response()
                }
            }
        } else {
            let limit = self.max_connections;
            Refusal::Overloaded(format!("{limit} connections are open already (--max-connections)")).into_response()
        };
        if let Some(Reason(reason)) = response.extensions().get() {
            self.metrics.refused(reason);
        }
        // Only a reply can close an HTTP/1 connection with no risk of crossing the client's next request.
        if is_http1 && (!peer.is_known() || *self.phase.borrow() != Phase::Serving) {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }
}

/// Makes room by closing the oldest connection that has had its time and has not authenticated, so that idle strangers
/// cannot keep the API server out.
fn evict_a_stranger(strangers: &mut VecDeque<Weak<Peer>>) -> bool {
    while let Some(oldest) = strangers.front() {
        match oldest.upgrade().filter(|peer| !peer.is_known()) {
            Some(peer) if peer.age() < FIRST_REQUEST => return false,
            Some(peer) => {
                strangers.pop_front();
                peer.evict();
                return true;
            }
            None => strangers.pop_front(),
        };
    }
    false
}

#[cfg(test)]
mod tests {
    use axum::routing::get;
    use tokio::io::AsyncReadExt;

    use super::*;

    #[tokio::test]
    async fn a_panic_costs_one_request() {
        async fn faulty() -> &'static str {
            panic!("a fault in a handler")
        }
        let (phase, metrics) = (watch::Sender::new(Phase::Serving), Arc::new(Metrics::new()));
        let listener = Listener {
            routes: Router::new().route("/faulty", get(faulty)).route("/sound", get(async || "ok")),
            tls: None,
            max_connections: 4,
            read_timeout: Duration::from_secs(60),
            phase: phase.subscribe(),
            metrics: metrics.clone(),
        };
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut client = TcpStream::connect(socket.local_addr().unwrap()).await.unwrap();
        tokio::spawn(listener.run(socket));

        let requests = "GET /faulty HTTP/1.1\r\n\r\nGET /sound HTTP/1.1\r\nConnection: close\r\n\r\n";
        client.write_all(requests.as_bytes()).await.unwrap();
        let mut replies = String::new();
        client.read_to_string(&mut replies).await.unwrap();
        assert!(replies.starts_with("HTTP/1.1 500") && replies.contains(r#""reason":"panic""#), "{replies}");
        assert!(replies.contains("HTTP/1.1 200") && replies.ends_with("ok"), "{replies}");
        assert!(metrics.render(Default::default(), 0, None).contains("syncgate_panics_total 1\n"));
    }
}
