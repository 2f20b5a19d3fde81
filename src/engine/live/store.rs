//! The cluster of an offline check: the embedded kinds, the `--live` manifests and the schema catalogues.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use serde_json::Value;

use crate::engine::{Error, Offline};
use crate::finding::Finding;
use crate::manifest::{self, Object};
use crate::plan::{Intent, Profile};
use crate::schema::builtin::Builtins;
use crate::schema::catalogue::{self, Entry};
use crate::schema::crd::{self, Crd};
use crate::schema::{Kind, Method, Origin, merge, patch};
use crate::syntax::Identity;
use crate::{cluster, native};

type Pair = (String, String);

/// What the cluster is taken to hold.
pub struct Store {
    pub builtins: &'static Builtins,
    /// By group and kind.
    crds: HashMap<Pair, Arc<Crd>>,
    /// By group and kind, then by namespace and name.
    objects: HashMap<Pair, BTreeMap<Pair, Object>>,
    catalogues: Vec<String>,
    /// How a previous revision is taken to have been applied.
    profile: Profile,
}

impl Store {
    /// Reads the live manifests, and appends a finding for each file that is unreadable.
    pub fn read(offline: Offline, profile: Profile, out: &mut Vec<Finding>) -> Result<Self, Error> {
        for template in &offline.schema_locations {
            catalogue::locate(template, "v1", "Pod", offline.version).map_err(Error::Settings)?;
        }
        let reading = manifest::read(&offline.live, |object, value| {
            (object.id.group_kind() == super::CRD).then(|| Arc::new(Crd::compile(&value)))
        });
        out.extend(reading.findings.into_iter().filter(Finding::is_error));
        let crds = reading.objects.iter().filter_map(|(_, crd)| crd.clone());
        let mut store = Self {
            builtins: Builtins::nearest(offline.version),
            crds: crds.map(|crd| ((crd.group.clone(), crd.kind.clone()), crd)).collect(),
            objects: HashMap::default(),
            catalogues: offline.schema_locations,
            profile,
        };
        for (object, _) in reading.objects {
            let id = &object.id;
            let namespace = match (store.kind(id), id.namespace.as_str()) {
                (Some(kind), _) if !kind.namespaced => "",
                (_, "") => &store.profile.namespace,
                (_, written) => written,
            };
            let name = (namespace.into(), id.name.clone());
            store.objects.entry((id.group().into(), id.kind.clone())).or_default().insert(name, object);
        }
        Ok(store)
    }

    fn kind(&self, id: &Identity) -> Option<Arc<Kind>> {
        let custom = || self.crd(id.group(), &id.kind)?.version(id.version()).cloned();
        self.builtins.kind(&id.api_version, &id.kind).cloned().or_else(custom)
    }

    /// The CRD of a kind.
    pub fn crd(&self, group: &str, kind: &str) -> Option<Arc<Crd>> {
        self.crds.get(&(group.into(), kind.into())).cloned()
    }

    /// The kind that a plural names, among those that have objects here.
    pub fn kind_of_plural(&self, group: &str, plural: &str) -> Option<String> {
        let mut kinds =
            self.objects.iter().filter(|((of, _), _)| of == group).filter_map(|(_, objects)| objects.values().next());
        kinds
            .find(|object| self.kind(&object.id).is_some_and(|kind| kind.plural == plural))
            .map(|object| object.id.kind.clone())
    }

    /// Whether any object of a kind is here.
    pub fn has_any(&self, (group, kind): (&str, &str)) -> bool {
        !self.objects.is_empty() && self.objects.contains_key(&(group.into(), kind.into()))
    }

    /// One object.
    pub fn get(&self, (group, kind): (&str, &str), namespace: &str, name: &str) -> Option<Value> {
        let object = self.objects.get(&(group.into(), kind.into()))?.get(&(namespace.into(), name.into()))?;
        Some(self.as_stored(object, namespace))
    }

    /// The objects of a kind in a namespace, or with an empty one in all.
    pub fn each(&self, (group, kind): (&str, &str), namespace: &str, visit: impl FnMut(Value)) {
        let Some(objects) = self.objects.get(&(group.into(), kind.into())) else { return };
        let within = objects.range((namespace.into(), String::new())..);
        let within = within.take_while(|((of, _), _)| namespace.is_empty() || of == namespace);
        within.map(|((namespace, _), object)| self.as_stored(object, namespace)).for_each(visit);
    }

    /// A manifest as the server would return it, so that a previous revision works like the output of `kubectl get`.
    fn as_stored(&self, object: &Object, namespace: &str) -> Value {
        let mut value = object.value();
        crate::engine::local::set_namespace(&mut value, namespace);
        let Some(kind) = self.kind(&object.id) else { return value };
        let version = self.builtins.version();
        if value["metadata"]["uid"].is_null() {
            self.profile.add_tracking(&mut value);
            match Intent::of(&object.id, &value, &self.profile, &mut Vec::new()).method {
                Method::ServerApply => merge::record_apply(&kind, &mut value, &self.profile.manager, version),
                Method::ClientApply => patch::annotate(&mut value),
                Method::Replace => {}
            }
        }
        match kind.origin {
            Origin::Custom => crd::as_read(&kind, &mut value),
            Origin::Builtin => native::apply_defaults(&kind, &mut value, version),
        }
        value
    }

    /// The first catalogue's schema for a kind.
    pub fn catalogue_entry(&self, api_version: &str, kind: &str) -> Result<Option<Entry>, String> {
        for template in &self.catalogues {
            // A kind that cannot be part of a path is in no catalogue.
            let Ok(location) = catalogue::locate(template, api_version, kind, self.builtins.version()) else {
                continue;
            };
            let bytes = if location.starts_with("https://") || location.starts_with("http://") {
                cluster::download(&location).map(|bytes| bytes.map(Vec::from))
            } else {
                match std::fs::read(&location) {
                    Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
                    read => read.map(Some).map_err(|error| error.to_string()),
                }
            };
            let entry = bytes.and_then(|bytes| bytes.map(|bytes| Entry::parse(&bytes)).transpose());
            if let Some(entry) = entry.map_err(|error| format!("cannot use the schema at {location}: {error}"))? {
                return Ok(Some(entry));
            }
        }
        Ok(None)
    }
}
