//! Pending syncs shared between replicas: written to ConfigMaps, and watched back into each replica's table.

use std::collections::HashMap;
use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use kube::api::{Api, DeleteParams, PostParams, Preconditions};
use kube::runtime::watcher::{self, Event};
use tokio::sync::watch;

use super::table::{Entry, Table};
use super::{Key, Record, stored};
use crate::server::logging::Trouble;
use crate::server::own::{self, Failure};
use crate::server::refusal::Refusal;

/// How long a write waits to come back through the watch. It normally takes a millisecond or two.
const ECHO_TIMEOUT: Duration = Duration::from_secs(10);
/// The pause before a broken watch is tried again. It does not grow, since reviews go by old state meanwhile.
const RETRY: Duration = Duration::from_millis(500);
/// Records can be a megabyte each.
const PAGE_SIZE: u32 = 20;
/// The API server ends each watch after this many seconds, which bounds how long a dead connection goes unnoticed.
const WATCH_SECONDS: u32 = 60;

/// What the watch has seen of one ConfigMap, whether or not it could read it.
struct Seen {
    revision: String,
    expires: u64,
}

pub(super) struct Shared {
    config_maps: Api<ConfigMap>,
    /// By name. `None` until the first list has arrived.
    seen: watch::Sender<Option<HashMap<String, Seen>>>,
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        tracing::warn!(error = %failure, "the ConfigMaps of pending syncs cannot be used");
        Self::Unavailable(format!("syncgate cannot use the ConfigMaps in its --state-namespace: {failure}"))
    }
}

impl Shared {
    pub fn new(client: kube::Client, namespace: &str) -> Self {
        Self { config_maps: Api::namespaced(client, namespace), seen: watch::Sender::default() }
    }

    pub fn loaded(&self) -> bool {
        self.seen.borrow().is_some()
    }

    /// Stores a record, and returns once this replica's reviews go by it.
    pub async fn put(&self, record: &Record) -> Result<(), Refusal> {
        let (name, config_map, params) = (stored::name_of(&record.key), stored::write(record), PostParams::default());
        let written = match own::request(self.config_maps.create(&params, &config_map)).await {
            // With no resourceVersion, the last writer wins.
            Err(failure) if failure.is_conflict() => {
                own::request(self.config_maps.replace(&name, &params, &config_map)).await?
            }
            outcome => outcome?,
        };
        // If a rival write overtakes ours, the watch may show only that one.
        let written = ordinal(written.metadata.resource_version.as_deref());
        self.await_echo(&name, |seen| ordinal(seen) >= written).await
    }

    /// Asks the API server, so that a report is there at once whichever replica stored it.
    pub async fn get(&self, key: &Key) -> Result<Option<Record>, Refusal> {
        Ok(own::request(self.config_maps.get_opt(&stored::name_of(key))).await?.and_then(stored::read))
    }

    pub async fn delete(&self, key: &Key) -> Result<(), Refusal> {
        let name = stored::name_of(key);
        let before = self.revision_seen(&name);
        own::request(self.config_maps.delete_opt(&name, &DeleteParams::default())).await?;
        self.await_echo(&name, |seen| seen.is_none() || seen != before.as_deref()).await
    }

    fn revision_seen(&self, name: &str) -> Option<String> {
        Some(self.seen.borrow().as_ref()?.get(name)?.revision.clone())
    }

    async fn await_echo(&self, name: &str, is_echo: impl Fn(Option<&str>) -> bool) -> Result<(), Refusal> {
        let mut seen = self.seen.subscribe();
        let echo =
            seen.wait_for(|seen| seen.as_ref().is_some_and(|seen| is_echo(seen.get(name).map(|s| &*s.revision))));
        let behind = "the change is stored, but this replica's watch has not seen it yet; try again";
        tokio::time::timeout(ECHO_TIMEOUT, echo).await.map(drop).map_err(|_| Refusal::Unavailable(behind.into()))
    }

    /// Deletes expired records. Every replica tries, and one that was renewed meanwhile stays.
    pub async fn sweep(&self, now: u64) -> Result<(), Failure> {
        let expired: Vec<_> = (self.seen.borrow().iter().flatten())
            .filter(|(_, seen)| seen.expires <= now)
            .map(|(name, seen)| (name.clone(), seen.revision.clone()))
            .collect();
        for (name, revision) in expired {
            let unchanged = Preconditions { resource_version: Some(revision), uid: None };
            let params = DeleteParams { preconditions: Some(unchanged), ..DeleteParams::default() };
            match own::request(self.config_maps.delete_opt(&name, &params)).await {
                Err(failure) if !failure.is_conflict() => return Err(failure),
                _ => {}
            }
        }
        Ok(())
    }

    /// Keeps the table equal to the ConfigMaps. While a lost watch lists them again, the old entries stay in use.
    pub async fn follow(&self, table: &watch::Sender<Table>) {
        let config = watcher::Config::default().labels(stored::LABEL).page_size(PAGE_SIZE).timeout(WATCH_SECONDS);
        let mut events = pin!(watcher::watcher(self.config_maps.clone(), config));
        let mut trouble = Trouble::new("pending syncs cannot be watched; reviews go by what was last seen");
        let mut listed = HashMap::new();
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Init) => {
                    listed.clear();
                    continue;
                }
                Ok(Event::InitApply(config_map)) => listed.extend([self.apply(config_map, table).await]),
                Ok(Event::InitDone) => {
                    table
                        .send_modify(|table| table.retain(|record| listed.contains_key(&stored::name_of(&record.key))));
                    self.seen.send_replace(Some(std::mem::take(&mut listed)));
                }
                Ok(Event::Apply(config_map)) => {
                    let applied = self.apply(config_map, table).await;
                    self.seen.send_modify(|seen| seen.get_or_insert_default().extend([applied]));
                }
                Ok(Event::Delete(config_map)) => {
                    let name = config_map.name_any();
                    forget(&name, table);
                    self.seen.send_modify(|seen| drop(seen.get_or_insert_default().remove(&name)));
                }
                Err(error) => {
                    trouble.note(Err(watch_failure(error).into()));
                    tokio::time::sleep(RETRY).await;
                    continue;
                }
            }
            trouble.note(Ok(()));
        }
    }

    async fn apply(&self, config_map: ConfigMap, table: &watch::Sender<Table>) -> (String, Seen) {
        let (name, revision) = (config_map.name_any(), config_map.resource_version().unwrap_or_default());
        let seen = Seen { revision, expires: stored::expiry(&config_map.metadata) };
        if self.revision_seen(&name).as_ref() != Some(&seen.revision) {
            match tokio::task::spawn_blocking(|| Entry::new(stored::read(config_map)?)).await {
                Ok(Some(entry)) => table.send_modify(|table| table.insert(entry)),
                _ => {
                    tracing::warn!(
                        config_map = name,
                        "a pending sync is damaged or of another version, and is ignored"
                    );
                    forget(&name, table);
                }
            }
        }
        (name, seen)
    }
}

fn forget(name: &str, table: &watch::Sender<Table>) {
    // The names are hashed under the read lock, which holds up no review.
    let key = table.borrow().live(0).map(|record| &record.key).find(|key| stored::name_of(key) == name).cloned();
    if let Some(key) = key {
        table.send_modify(|table| table.retain(|record| record.key != key));
    }
}

/// The revisions of one resource are ascending integers.
fn ordinal(revision: Option<&str>) -> Option<u128> {
    revision?.parse().ok()
}

fn watch_failure(error: watcher::Error) -> Failure {
    use watcher::Error::*;
    match error {
        InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => error.into(),
        WatchError(status) => status.as_ref().into(),
        NoResourceVersion => Failure::NoAnswer(error.to_string()),
    }
}
