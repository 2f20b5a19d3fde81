//! Pending syncs: checked, and about to be applied.

mod record;
mod table;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, watch};

pub(super) use self::record::{Key, Readers, Record, Staged};
use self::table::{Entry, Table};
use super::refusal::Refusal;
use super::{args, now};

/// The longest that an expired sync takes up room. It has no effect from the moment it expires.
const MAX_SWEEP_PAUSE: Duration = Duration::from_secs(30);

pub(super) struct Syncs {
    table: watch::Sender<Table>,
    /// Held from finding room for a sync until it is in the table.
    writing: Mutex<()>,
    ttl: Duration,
    max_syncs: usize,
}

impl Syncs {
    pub fn new(flags: &args::State) -> Self {
        Self {
            table: watch::Sender::default(),
            writing: Mutex::default(),
            ttl: flags.sync_ttl,
            max_syncs: flags.max_syncs.get(),
        }
    }

    pub fn count(&self) -> usize {
        self.table.borrow().live(now()).count()
    }

    /// Whether any sync of this owner may stage a CRD of this kind: a cheap test that needs no object.
    pub fn stages(&self, owner: &str, group_kind: (&str, &str)) -> bool {
        let table = self.table.borrow();
        let mut crds = table.owned_by(owner).flat_map(|entry| &entry.staged.crds);
        crds.any(|crd| (crd.group.as_str(), crd.kind.as_str()) == group_kind)
    }

    pub fn staged(&self, owner: &str, name: &str) -> Option<Arc<Staged>> {
        self.table.borrow().get(owner, name, now()).map(|entry| entry.staged.clone())
    }

    /// Stores a record in place of any with its key. It may compile CRDs, so call it from a check's job.
    pub async fn put(&self, mut record: Record) -> Result<(), Refusal> {
        let _writing = self.writing.lock().await;
        // The current second is partly over, so it does not count.
        record.expires = now() + self.ttl.as_secs() + 1;
        self.table.borrow().admit(&record, self.max_syncs, now())?;
        let entry = Entry::new(record).ok_or(Refusal::BadRequest("a CRD is nested too deeply to keep".into()))?;
        self.table.send_modify(|table| table.insert(entry));
        Ok(())
    }

    pub async fn get(&self, key: &Key) -> Result<Option<Record>, Refusal> {
        Ok(self.table.borrow().get(&key.owner, &key.name, now()).map(|entry| entry.record.clone()))
    }

    /// Returns whether there was such a sync.
    pub async fn delete(&self, key: &Key) -> Result<bool, Refusal> {
        let existed = self.get(key).await?.is_some();
        self.table.send_modify(|table| table.retain(|record| record.key != *key));
        Ok(existed)
    }

    /// Frees the room of expired syncs.
    pub async fn sweep(&self) {
        loop {
            tokio::time::sleep(self.ttl.min(MAX_SWEEP_PAUSE)).await;
            let now = now();
            self.table.send_modify(|table| table.retain(|record| now < record.expires));
        }
    }
}
