//! The stored state of the object being written, read only if a check needs it.

use serde_json::Value;
use tokio::sync::OnceCell;

use crate::cluster::Error;
use crate::engine::served::Served;
use crate::engine::view::{NamespaceState, View};
use crate::schema::crd;
use crate::syntax::{Json, split_api_version};

/// The stored object, in the version being written. Null if there is none.
#[derive(Default)]
pub struct Stored(OnceCell<Result<Value, Error>>);

impl Stored {
    /// For a write that is known to create its object.
    pub fn none() -> Self {
        Self(OnceCell::new_with(Some(Ok(Value::Null))))
    }

    /// The object if it has been read, and otherwise null.
    pub fn known(&self) -> &Value {
        self.0.get().and_then(|read| read.as_ref().ok()).unwrap_or(&Value::Null)
    }

    pub async fn read(&self, view: &View, served: &Served, namespace: &str, name: &str) -> Result<&Value, Error> {
        self.0.get_or_init(|| Box::pin(fetch(view, served, namespace, name))).await.as_ref().map_err(Clone::clone)
    }
}

async fn fetch(view: &View, served: &Served, namespace: &str, name: &str) -> Result<Value, Error> {
    if view.namespace_state(namespace).await? == NamespaceState::New {
        return Ok(Value::Null);
    }
    let kind = &served.kind;
    let converts = served.crd.as_ref().is_some_and(|crd| crd.conversion_hook.is_some());
    let mut version = kind.version.clone();
    if served.staged && !converts {
        // Reading through another version would prune what only the storage version has.
        let installed = view.live.crd((&kind.group, &kind.kind)).await.ok().flatten();
        version = installed.and_then(|crd| Some(crd.storage.as_ref()?.version.clone())).unwrap_or(version);
    }
    let Some(mut stored) = view.live.read((&kind.group, &kind.kind), &version, namespace, name).await? else {
        return Ok(Value::Null);
    };
    let held_in = split_api_version(stored["apiVersion"].text()).1;
    if held_in != kind.version {
        if converts || served.crd.is_none() {
            // Offline, a previous revision in another version says nothing exact about this one.
            let reason =
                format!("the stored object is in {held_in}, and only the cluster can convert it to {}", kind.version);
            return if view.is_offline() { Ok(Value::Null) } else { Err(Error::Unavailable(reason)) };
        }
        stored["apiVersion"] = format!("{}/{}", kind.group, kind.version).into();
    }
    if served.staged {
        crd::as_read(kind, &mut stored);
    }
    Ok(stored)
}
