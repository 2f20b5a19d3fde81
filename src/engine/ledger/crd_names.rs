//! The names of CRDs. One whose kind or plural is taken in its group is stored, and then never served.

use foldhash::HashMap;
use serde_json::Value;

use crate::engine::live::{Backend, CRD, Live};
use crate::finding::{Code, Finding};
use crate::syntax::Json;

/// For each group, the CRD that holds each name. Kinds and resource names are apart, hence the flag.
#[derive(Default)]
pub struct CrdNames(HashMap<String, HashMap<(bool, String), String>>);

/// A CRD's names, each with its field and whether it is a kind.
fn names(crd: &Value) -> Vec<(&'static str, (bool, String))> {
    let names = &crd["spec"]["names"];
    let kind = names["kind"].text();
    let or = |field: &str, default: String| {
        names[field].as_str().filter(|name| !name.is_empty()).map_or(default, Into::into)
    };
    let mut all = vec![
        ("spec.names.kind", (true, kind.into())),
        ("spec.names.listKind", (true, or("listKind", format!("{kind}List")))),
        ("spec.names.plural", (false, names["plural"].text().into())),
        ("spec.names.singular", (false, or("singular", kind.to_lowercase()))),
    ];
    all.extend(names["shortNames"].items().iter().map(|name| ("spec.names.shortNames", (false, name.text().into()))));
    all
}

impl CrdNames {
    /// Takes a CRD's names, or says which is taken.
    pub fn claim(&mut self, live: &Live, crd: &Value) -> Option<Finding> {
        let (own, group) = (crd["metadata"]["name"].text(), crd["spec"]["group"].text());
        if self.0.is_empty()
            && let Backend::Offline(store) = &live.backend
        {
            store.each(CRD, "", |crd| {
                let held = names(&crd).into_iter().map(|(_, name)| (name, crd["metadata"]["name"].text().into()));
                self.0.entry(crd["spec"]["group"].text().into()).or_default().extend(held);
            });
        }
        let held = self.0.entry(group.into()).or_insert_with(|| served_names(live, group));
        let wanted = names(crd);
        if let Some((field, name)) = wanted.iter().find(|(_, name)| held.get(name).is_some_and(|holder| holder != own))
        {
            let message =
                format!("the CRD {} has the name {:?} already, so this one would never be served", held[name], name.1);
            return Some(Finding::new(Code::NameConflict, message).at(*field));
        }
        if wanted.iter().any(|(_, name)| held.contains_key(name)) {
            held.retain(|_, holder| holder != own);
        }
        held.extend(wanted.into_iter().map(|(_, name)| (name, own.into())));
        None
    }
}

fn served_names(live: &Live, group: &str) -> HashMap<(bool, String), String> {
    let Backend::Cluster(_, discovery) = &live.backend else { return HashMap::default() };
    let mut held = HashMap::default();
    for resource in discovery.group(group) {
        let resource_names = resource.aliases.iter().chain([&resource.plural]).map(|name| (false, name.clone()));
        held.extend(
            resource_names
                .chain([(true, resource.kind.clone())])
                .map(|name| (name, format!("{}.{group}", resource.plural))),
        );
    }
    held
}
