//! What is known of the other end of one connection.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

/// How long an authenticated connection may go without a request in progress, which also bounds the reading of a
/// reply. The API server drops its own idle connections after 90 s, so it never finds one closed under it.
const MAX_IDLE: Duration = Duration::from_secs(120);

/// The other end of a connection. Each request carries it as an extension.
pub(in crate::server) struct Peer {
    /// Whether it came within the limit on connections.
    pub(super) admitted: bool,
    connected: Instant,
    certified: AtomicBool,
    known: AtomicBool,
    begun: AtomicU64,
    ended: AtomicU64,
    evicted: Notify,
}

/// A request in progress.
pub(super) struct Busy<'a>(&'a Peer);

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        self.0.ended.fetch_add(1, Relaxed);
    }
}

impl Peer {
    pub(super) fn new(admitted: bool) -> Self {
        Self {
            admitted,
            connected: Instant::now(),
            certified: false.into(),
            known: false.into(),
            begun: 0.into(),
            ended: 0.into(),
            evicted: Notify::new(),
        }
    }

    /// Whether it showed the API server's client certificate.
    pub fn is_certified(&self) -> bool {
        self.certified.load(Relaxed)
    }

    pub(super) fn certify(&self) {
        self.certified.store(true, Relaxed);
    }

    /// Notes that one of its requests was authenticated. That lets the connection stay; it grants no later request
    /// anything.
    pub fn recognise(&self) {
        self.known.store(true, Relaxed);
    }

    pub(super) fn is_known(&self) -> bool {
        self.known.load(Relaxed)
    }

    pub(super) fn age(&self) -> Duration {
        self.connected.elapsed()
    }

    pub(super) fn has_asked(&self) -> bool {
        self.begun.load(Relaxed) > 0
    }

    pub(super) fn begin_request(&self) -> Busy<'_> {
        self.begun.fetch_add(1, Relaxed);
        Busy(self)
    }

    pub(super) fn evict(&self) {
        self.evicted.notify_one();
    }

    /// Returns when the connection is to be cut: it was evicted, did not authenticate in time, or has fallen idle.
    pub(super) async fn unwelcome(&self, patience: Duration) {
        let overdue = async {
            sleep(patience).await;
            if self.begun.load(Relaxed) > self.ended.load(Relaxed) {
                // It may be waiting for the cluster's word on its token, which is not its fault.
                sleep(crate::server::caller::TIMEOUT + Duration::from_secs(1)).await;
            }
            while self.is_known() {
                let ended = self.ended.load(Relaxed);
                sleep(MAX_IDLE).await;
                if self.begun.load(Relaxed) == ended {
                    break;
                }
            }
        };
        tokio::select! {
            () = overdue => {}
            () = self.evicted.notified() => {}
        }
    }
}
