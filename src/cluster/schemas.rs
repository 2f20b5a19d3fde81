//! A cluster's own schemas, compiled and cached.
//!
//! No entry can go stale, since each key names its content: an OpenAPI document by the hash in its URL, and a CRD by
//! its resource version. The watch says which version of each CRD is current; without it, CRDs are always fetched.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use foldhash::HashMap;
use futures::TryStreamExt;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::ResourceExt;
use kube::core::PartialObjectMeta;
use kube::runtime::watcher::{self, Event, watcher};
use serde_json::Value;

use super::transport::Request;
use super::{Cluster, Error, Place};
use crate::schema::crd::Crd;
use crate::schema::openapi::Document;
use crate::syntax::Json;

/// Room for the built-in documents and a hundred large CRDs. Past it, the least useful are fetched again.
const MAX_BYTES: u64 = 24 << 20;
/// The pause before a failed watch starts again.
const WATCH_PAUSE: Duration = Duration::from_secs(2);

#[derive(Clone)]
enum Entry {
    Crd(Arc<Crd>),
    Document(Arc<Document>),
}

pub(super) struct Cache {
    entries: moka::sync::Cache<String, (Entry, usize)>,
    /// The key of each CRD's current entry, by name.
    current: Mutex<HashMap<String, String>>,
}

impl Default for Cache {
    fn default() -> Self {
        let weigher = |_: &String, (_, bytes): &(Entry, usize)| u32::try_from(*bytes).unwrap_or(u32::MAX);
        let entries = moka::sync::Cache::builder().max_capacity(MAX_BYTES).weigher(weigher).build();
        Self { entries, current: Mutex::default() }
    }
}

impl Cache {
    pub fn bytes(&self) -> u64 {
        self.entries.run_pending_tasks();
        self.entries.weighted_size()
    }

    fn current(&self) -> std::sync::MutexGuard<'_, HashMap<String, String>> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes a CRD's new resource version, or that it is gone.
    fn update(&self, name: String, resource_version: Option<String>) {
        let outdated = match resource_version.map(|version| crd_key(&name, &version)) {
            Some(key) => self.current().insert(name, key.clone()).filter(|old| *old != key),
            None => self.current().remove(&name),
        };
        if let Some(key) = outdated {
            self.entries.invalidate(&key);
        }
    }
}

fn crd_key(name: &str, resource_version: &str) -> String {
    format!("{name}@{resource_version}")
}

/// Where a cluster's OpenAPI documents are.
#[derive(Debug)]
pub struct OpenApiIndex(Value);

impl Cluster {
    /// An installed CRD.
    pub async fn crd(&self, name: &str) -> Result<Option<Arc<Crd>>, Error> {
        let key = self.shared.schemas.current().get(name).cloned();
        if let Some(Entry::Crd(crd)) = self.cached(key.as_deref()) {
            return Ok(Some(crd));
        }
        let place =
            Place { api_version: "apiextensions.k8s.io/v1", plural: "customresourcedefinitions", namespace: "", name };
        let Some(stored) = self.get(place).await? else { return Ok(None) };
        let crd = Arc::new(Crd::compile(&stored));
        let key = crd_key(name, stored["metadata"]["resourceVersion"].text());
        self.shared.schemas.entries.insert(key, (Entry::Crd(crd.clone()), compiled_size(&stored["spec"])));
        Ok(Some(crd))
    }

    /// The index of the OpenAPI documents, which any authenticated user may read.
    pub async fn openapi_index(&self) -> Result<OpenApiIndex, Error> {
        self.send(Request::get("/openapi/v3")).await?.json().map(OpenApiIndex)
    }

    /// The OpenAPI document of an API version.
    pub async fn openapi(&self, index: &OpenApiIndex, api_version: &str) -> Result<Option<Arc<Document>>, Error> {
        let root = if api_version.contains('/') { "apis" } else { "api" };
        let Some(url) = index.0["paths"][format!("{root}/{api_version}")]["serverRelativeURL"].as_str() else {
            return Ok(None);
        };
        if let Some(Entry::Document(document)) = self.cached(Some(url)) {
            return Ok(Some(document));
        }
        let json = self.send(Request::get(url)).await?.success()?;
        let document = Arc::new(Document::parse(&json).map_err(|error| Error::Unavailable(error.to_string()))?);
        if url.contains("?hash=") {
            self.shared.schemas.entries.insert(url.into(), (Entry::Document(document.clone()), document.weight()));
        }
        Ok(Some(document))
    }

    fn cached(&self, key: Option<&str>) -> Option<Entry> {
        let entry = key.and_then(|key| self.shared.schemas.entries.get(key));
        self.count(|counters| if entry.is_some() { &counters.cache_hits } else { &counters.cache_misses });
        entry.map(|(entry, _)| entry)
    }

    /// Keeps the schema cache current, for as long as it is polled. `synced` is called whenever the watch has caught up.
    pub async fn watch_crds(&self, synced: impl Fn() + Send) {
        let api = kube::Api::<PartialObjectMeta<CustomResourceDefinition>>::all(self.own_client());
        let cache = &self.shared.schemas;
        let mut warned = false;
        loop {
            // Small pages, since metadata may hold a whole CRD in its last-applied annotation.
            let mut events = std::pin::pin!(watcher(api.clone(), watcher::Config::default().page_size(20)));
            let error = loop {
                match events.try_next().await {
                    Ok(Some(Event::Init)) => cache.current().clear(),
                    Ok(Some(Event::InitApply(crd) | Event::Apply(crd))) => {
                        cache.update(crd.name_any(), crd.resource_version())
                    }
                    Ok(Some(Event::Delete(crd))) => cache.update(crd.name_any(), None),
                    Ok(Some(Event::InitDone)) => {
                        warned = false;
                        synced();
                    }
                    Ok(None) => break "it ended".into(),
                    Err(error) => break super::root_cause(&error),
                }
            };
            cache.current().clear();
            if !std::mem::replace(&mut warned, true) {
                tracing::warn!(error, "cannot watch CRDs; each check fetches its own until the watch is back");
            }
            tokio::time::sleep(WATCH_PAUSE).await;
        }
    }
}

/// About the bytes of a compiled schema: a node for each mapping, and no descriptions.
fn compiled_size(schema: &Value) -> usize {
    match schema {
        Value::Object(fields) => size_of::<crate::schema::Node>() + fields.values().map(compiled_size).sum::<usize>(),
        Value::Array(items) => items.iter().map(compiled_size).sum(),
        _ => size_of::<Value>(),
    }
}
