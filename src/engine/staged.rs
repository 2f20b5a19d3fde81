//! What the earlier steps of a sync leave behind for the later ones.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::live::GroupKind;
use crate::schema::crd::Crd;
use crate::syntax::{Identity, Json};

type Pair = (String, String);

/// One staged object.
pub struct Entry {
    /// The object as it would be stored, or `None` once it is pruned.
    pub value: Option<Arc<Value>>,
    /// Whether it is new, where that is known.
    pub created: Option<bool>,
}

/// The objects that later verdicts depend on. Others are not kept.
#[derive(Default)]
pub struct Staged {
    /// By kind, then by group, then by namespace and name.
    objects: HashMap<String, HashMap<String, BTreeMap<Pair, Entry>>>,
    /// New and changed CRDs, by group and kind.
    pub crds: HashMap<Pair, Arc<Crd>>,
    /// The kinds whose CRD in this sync would be refused or never served.
    pub failed_crds: HashSet<Pair>,
    /// Whether anything was pruned, which frees quota.
    pub pruned: bool,
}

impl Staged {
    pub fn insert(&mut self, id: &Identity, entry: Entry) {
        let of_kind = self.objects.entry(id.kind.clone()).or_default().entry(id.group().into()).or_default();
        of_kind.insert((id.namespace.clone(), id.name.clone()), entry);
    }

    fn of(&self, (group, kind): GroupKind<'_>) -> Option<&BTreeMap<Pair, Entry>> {
        self.objects.get(kind)?.get(group)
    }

    pub fn has_any(&self, of: GroupKind<'_>) -> bool {
        self.of(of).is_some()
    }

    pub fn get(&self, of: GroupKind<'_>, namespace: &str, name: &str) -> Option<&Entry> {
        self.of(of)?.get(&(namespace.into(), name.into()))
    }

    /// The namespace and name of each entry of a kind.
    pub fn names<'a>(&'a self, of: GroupKind<'_>) -> impl Iterator<Item = &'a Pair> + use<'a> {
        self.of(of).into_iter().flat_map(BTreeMap::keys)
    }

    /// The entries of a kind in one namespace, by name.
    pub fn within<'a>(
        &'a self,
        of: GroupKind<'_>,
        namespace: &'a str,
    ) -> impl Iterator<Item = (&'a str, &'a Entry)> + use<'a> {
        let from = self.of(of).into_iter().flat_map(move |entries| entries.range((namespace.into(), String::new())..));
        from.take_while(move |((of, _), _)| of == namespace).map(|((_, name), entry)| (name.as_str(), entry))
    }
}

/// Whether two states of an object look the same to admission, leaving out what every write changes.
pub fn is_same(a: &Value, b: &Value) -> bool {
    fn body(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
        object.entries().filter(|(key, _)| !matches!(key.as_str(), "apiVersion" | "metadata" | "status"))
    }
    fn tags<'a>(object: &'a Value, section: &str) -> impl Iterator<Item = (&'a String, &'a Value)> {
        object["metadata"][section].entries().filter(|(key, _)| !key.ends_with("/last-applied-configuration"))
    }
    body(a).eq(body(b)) && ["labels", "annotations"].iter().all(|section| tags(a, section).eq(tags(b, section)))
}
