//! Answers that concurrent objects of one check share.

use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;
use tokio::sync::OnceCell;

/// Works each key's answer out once, however many ask for it at the same time.
pub struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceCell<V>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    /// The answer for `key`, from `work` if it is the first to ask.
    pub async fn get<F: Future<Output = V>>(&self, key: K, work: impl FnOnce() -> F) -> V {
        let cell = self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        cell.get_or_init(|| Box::pin(work())).await.clone()
    }
}
