//! Holding an attempt at a sync until its check is done or the deadline comes, and what then becomes of the check.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout_at};

use super::{Gate, Outcome, Start};
use crate::argocd;
use crate::server::pending::{Key, Record};
use crate::server::refusal::Refusal;
use crate::server::{Server, hex, now};

/// The checks that this replica runs for syncs that wait, by fingerprint, each with the newest attempt that asked.
#[derive(Default)]
pub(super) struct Attempts(Mutex<HashMap<String, oneshot::Sender<Outcome>>>);

impl Attempts {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, oneshot::Sender<Outcome>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The outcome of a check that no attempt waited out. It is kept with the pending syncs, so any replica can serve it.
#[derive(Serialize, Deserialize)]
struct Kept {
    fingerprint: String,
    /// In seconds since 1970.
    finished: u64,
    outcome: Outcome,
}

impl Gate {
    /// The outcome by the deadline. If the sync `waits`, the check outlives that, and otherwise it ends there.
    pub(super) async fn attempt(
        self: &Arc<Self>,
        server: &Arc<Server>,
        start: &Arc<Start>,
        deadline: Instant,
        waits: bool,
    ) -> Outcome {
        if !waits {
            let (arrived, check) = (Instant::now(), self.check(server, start));
            return match timeout_at(deadline, check).await {
                Ok(outcome) => outcome,
                Err(_) => {
                    let reason = argocd::unchecked("the check would outlast the webhook's deadline");
                    let report =
                        argocd::report_of(reason.help("--argocd-unverified=wait lets it finish in the background"));
                    self.conclude(server, start, &report, arrived.elapsed());
                    Outcome::of(&report)
                }
            };
        }
        let fingerprint = fingerprint(start);
        let wait = async {
            if let Ok(Some(outcome)) = self.take_kept(server, start, &fingerprint).await {
                return Some(outcome);
            }
            let (sender, outcome) = oneshot::channel();
            if self.attempts.lock().insert(fingerprint.clone(), sender).is_none() {
                tokio::spawn(self.clone().check_in_background(server.clone(), start.clone(), fingerprint.clone()));
            }
            outcome.await.ok()
        };
        let unfinished =
            || Outcome::unverified("the check goes on in the background, and will answer the next attempt");
        timeout_at(deadline, wait).await.ok().flatten().unwrap_or_else(unfinished)
    }

    async fn check_in_background(self: Arc<Self>, server: Arc<Server>, start: Arc<Start>, fingerprint: String) {
        let outcome = self.check(&server, &start).await;
        let waiting = self.attempts.lock().remove(&fingerprint);
        let Some(Err(outcome)) = waiting.map(|attempt| attempt.send(outcome)) else { return };
        let kept = serde_json::to_vec(&Kept { fingerprint, finished: now(), outcome }).expect("it is plain data");
        let keep =
            async { server.syncs.put(Record::new(self.key_of_kept(&start), &kept, Vec::new(), Vec::new())?).await };
        match keep.await {
            Ok(()) => tracing::info!(application = self.name_of(&start.written), "an answer awaits the next attempt"),
            Err(refusal) => tracing::warn!(%refusal, "the gate cannot keep an answer"),
        }
    }

    /// The kept outcome of this very sync, if it is fresh. It serves once.
    async fn take_kept(&self, server: &Server, start: &Start, fingerprint: &str) -> Result<Option<Outcome>, Refusal> {
        let key = self.key_of_kept(start);
        let Some(record) = server.syncs.get(&key).await? else { return Ok(None) };
        let kept = serde_json::from_slice::<Kept>(&record.report()?).ok().filter(|kept| {
            kept.fingerprint == fingerprint && now() < kept.finished + self.flags.argocd_answer_ttl.as_secs()
        });
        Ok(if kept.is_some() && server.syncs.delete(&key).await? { kept.map(|kept| kept.outcome) } else { None })
    }

    /// No caller can name it, since a sync's name has no colon.
    fn key_of_kept(&self, start: &Start) -> Key {
        Key::published(&format!("answer:{}", self.name_of(&start.written)))
    }
}

/// All that a check's outcome depends on, apart from the cluster. Who asks, and how often, is left out.
fn fingerprint(start: &Start) -> String {
    let written = start.written.object();
    let mut sync = written["operation"]["sync"].clone();
    sync["autoHealAttemptsCount"] = 0.into();
    let stored = start.stored.as_ref().map(|stored| (stored.uid(), &stored.object()["spec"]));
    let facts = json!([stored, written["spec"], sync, written["operation"]["retry"], start.written.waived()]);
    hex(digest(&SHA256, facts.to_string().as_bytes()).as_ref())
}
