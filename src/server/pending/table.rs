//! The pending syncs in memory, which is all that a review reads.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Key, Record, Staged};
use crate::server::refusal::Refusal;

/// The most that all pending syncs may weigh: room for some seventy the size of kube-prometheus at once.
const MAX_WEIGHT: usize = 64 << 20;

pub(super) struct Entry {
    pub record: Record,
    pub staged: Arc<Staged>,
}

impl Entry {
    /// Compiles the record's CRDs. `None` if they are damaged.
    pub fn new(record: Record) -> Option<Self> {
        Some(Self { staged: Arc::new(record.staged()?), record })
    }
}

/// Entries by owner, then by name.
#[derive(Default)]
pub(super) struct Table(HashMap<String, HashMap<String, Entry>>);

impl Table {
    pub fn insert(&mut self, entry: Entry) {
        let Key { owner, name } = entry.record.key.clone();
        self.0.entry(owner).or_default().insert(name, entry);
    }

    pub fn retain(&mut self, keep: impl Fn(&Record) -> bool) {
        self.0.retain(|_, entries| {
            entries.retain(|_, entry| keep(&entry.record));
            !entries.is_empty()
        });
    }

    pub fn get(&self, owner: &str, name: &str, now: u64) -> Option<&Entry> {
        self.0.get(owner)?.get(name).filter(|entry| now < entry.record.expires)
    }

    /// One owner's entries, expired ones that are not swept yet included.
    pub fn owned_by(&self, owner: &str) -> impl Iterator<Item = &Entry> {
        self.0.get(owner).into_iter().flat_map(HashMap::values)
    }

    pub fn live(&self, now: u64) -> impl Iterator<Item = &Record> {
        let records = self.0.values().flat_map(HashMap::values).map(|entry| &entry.record);
        records.filter(move |record| now < record.expires)
    }

    /// Refuses a record that does not fit beside the others. One owner may take half of the room, so that it cannot
    /// shut the rest out.
    pub fn admit(&self, record: &Record, max_syncs: usize, now: u64) -> Result<(), Refusal> {
        let (mut all, mut own) = ((1, record.weight()), (1, record.weight()));
        for other in self.live(now).filter(|other| other.key != record.key) {
            all = (all.0 + 1, all.1 + other.weight());
            if other.key.owner == record.key.owner {
                own = (own.0 + 1, own.1 + other.weight());
            }
        }
        for ((count, weight), share, whose) in [(own, 2, "one identity's pending syncs"), (all, 1, "pending syncs")] {
            let (max_count, max_weight) = (max_syncs.div_ceil(share), MAX_WEIGHT / share);
            let limit = if count > max_count {
                format!("{max_count} (--max-syncs)")
            } else if weight > max_weight {
                format!("{} MiB", max_weight >> 20)
            } else {
                continue;
            };
            return Err(Refusal::Overloaded(format!("{whose} are limited to {limit}; delete one, or let one expire")));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(owner: &str, name: &str, expires: u64) -> Record {
        let key = Key { owner: owner.into(), name: name.into() };
        Record { expires, ..Record::new(key, b"{}", vec![], vec![]).unwrap() }
    }

    #[test]
    fn no_owner_takes_all_the_room() {
        let mut table = Table::default();
        for (owner, name) in [("a", "1"), ("a", "2"), ("b", "1")] {
            table.insert(Entry::new(record(owner, name, 10)).unwrap());
        }
        let refusal = |table: &Table, owner, name, now| table.admit(&record(owner, name, 99), 4, now).err();
        assert!(refusal(&table, "a", "3", 0).unwrap().to_string().starts_with("one identity's pending syncs"));
        assert!(refusal(&table, "a", "2", 0).is_none(), "replacing takes no room");
        assert!(refusal(&table, "a", "3", 10).is_none(), "nor do expired ones");
        table.insert(Entry::new(record("c", "1", 10)).unwrap());
        assert!(refusal(&table, "d", "1", 0).unwrap().to_string().starts_with("pending syncs are limited to 4"));
    }
}
