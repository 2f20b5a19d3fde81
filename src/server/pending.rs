//! Pending syncs: checked, and about to be applied.
//!
//! Reviews read only the table in memory. With `--state-namespace` a write goes to a ConfigMap, and reaches the table
//! of every replica, this one too, through a watch.

mod record;
mod shared;
mod stored;
mod table;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, watch};

pub(super) use self::record::{Key, Readers, Record, Staged};
use self::shared::Shared;
use self::table::{Entry, Table};
use super::logging::Trouble;
use super::refusal::Refusal;
use super::{args, now};
use crate::cluster::Cluster;

/// The longest that an expired sync takes up room. It has no effect from the moment it expires.
const MAX_SWEEP_PAUSE: Duration = Duration::from_secs(30);

pub(super) struct Syncs {
    table: watch::Sender<Table>,
    shared: Option<Shared>,
    /// Held from finding room for a sync until it is in the table.
    writing: Mutex<()>,
    ttl: Duration,
    max_syncs: usize,
}

impl Syncs {
    pub fn new(flags: &args::State, cluster: &Cluster) -> Self {
        Self {
            table: watch::Sender::default(),
            shared: flags.state_namespace.as_ref().map(|namespace| Shared::new(cluster.own_client(), namespace)),
            writing: Mutex::default(),
            ttl: flags.sync_ttl,
            max_syncs: flags.max_syncs.get(),
        }
    }

    /// Whether the syncs that other replicas stored have arrived.
    pub fn loaded(&self) -> bool {
        self.shared.as_ref().is_none_or(Shared::loaded)
    }

    /// Refuses until then. A replica that has just started must not answer as if nothing were staged.
    pub fn require_loaded(&self) -> Result<(), Refusal> {
        self.loaded().then_some(()).ok_or_else(|| Refusal::Unavailable("pending syncs are not loaded yet".into()))
    }

    pub fn count(&self) -> usize {
        self.table.borrow().live(now()).count()
    }

    /// Whether any sync of this owner may stage a CRD of this kind: a cheap test that needs no object.
    pub fn stages(&self, owner: &str, group_kind: (&str, &str)) -> bool {
        let table = self.table.borrow();
        let mut crds = table.owned_by(owner).flat_map(|entry| &entry.staged.crds);
        crds.any(|crd| (crd.crd().group.as_str(), crd.crd().kind.as_str()) == group_kind)
    }

    pub fn staged(&self, owner: &str, name: &str) -> Option<Arc<Staged>> {
        self.table.borrow().get(owner, name, now()).map(|entry| entry.staged.clone())
    }

    /// Stores a record in place of any with its key. It may compile CRDs, so call it from a check's job.
    pub async fn put(&self, mut record: Record) -> Result<(), Refusal> {
        self.require_loaded()?;
        let _writing = self.writing.lock().await;
        // The current second is partly over, so it does not count.
        record.expires = now() + self.ttl.as_secs() + 1;
        self.table.borrow().admit(&record, self.max_syncs, now())?;
        match &self.shared {
            Some(shared) => shared.put(&record).await,
            None => {
                let entry =
                    Entry::new(record).ok_or(Refusal::BadRequest("a CRD is nested too deeply to keep".into()))?;
                self.table.send_modify(|table| table.insert(entry));
                Ok(())
            }
        }
    }

    pub async fn get(&self, key: &Key) -> Result<Option<Record>, Refusal> {
        Ok(match &self.shared {
            Some(shared) => shared.get(key).await?.filter(|record| now() < record.expires),
            None => self.table.borrow().get(&key.owner, &key.name, now()).map(|entry| entry.record.clone()),
        })
    }

    /// Returns whether there was such a sync.
    pub async fn delete(&self, key: &Key) -> Result<bool, Refusal> {
        let existed = self.get(key).await?.is_some();
        match &self.shared {
            Some(shared) if existed => shared.delete(key).await?,
            Some(_) => {}
            None => self.table.send_modify(|table| table.retain(|record| record.key != *key)),
        }
        Ok(existed)
    }

    /// Keeps the table equal to what the replicas share.
    pub async fn follow(&self) {
        if let Some(shared) = &self.shared {
            shared.follow(&self.table).await;
        }
    }

    /// Frees the room of expired syncs.
    pub async fn sweep(&self) {
        let mut trouble = Trouble::new("expired syncs cannot be deleted");
        loop {
            tokio::time::sleep(self.ttl.min(MAX_SWEEP_PAUSE)).await;
            let now = now();
            self.table.send_modify(|table| table.retain(|record| now < record.expires));
            if let Some(shared) = &self.shared {
                trouble.note(shared.sweep(now).await.map_err(Into::into));
            }
        }
    }
}
