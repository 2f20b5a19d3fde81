//! Running totals of ResourceQuotas.

use foldhash::{HashMap, HashSet};
use serde_json::{Value, json};

use crate::admission::quota::Quota;
use crate::cluster::Error;
use crate::engine::judge::Written;
use crate::engine::live::{NAMESPACE, QUOTA};
use crate::engine::view::View;
use crate::finding::Finding;
use crate::schema::Kind;

/// The quotas of each namespace that has been met, with what the sync has used of them so far.
#[derive(Default)]
pub struct Quotas {
    totals: HashMap<String, Vec<Quota>>,
    /// The namespaces in which the sync has a quota of its own.
    expected: HashSet<String>,
    /// What the sync has written in those, which that quota's controller will count.
    history: HashMap<String, Vec<Written>>,
}

impl Quotas {
    /// For a sync that has quotas in these namespaces.
    pub fn expecting(namespaces: impl Iterator<Item = String>) -> Self {
        Self { expected: namespaces.collect(), ..Self::default() }
    }

    /// Whether any quota may count an object of this kind here.
    pub async fn may_count(&self, view: &View, kind: &Kind, namespace: &str) -> Result<bool, Error> {
        Ok(kind.namespaced
            && (self.expected.contains(namespace)
                || match self.totals.get(namespace) {
                    Some(quotas) => quotas.iter().any(|quota| quota.counts(kind)),
                    None => view.list(QUOTA, namespace).await?.iter().any(|quota| Quota::stored(quota).counts(kind)),
                }))
    }

    async fn totals(&mut self, view: &View, namespace: &str) -> Result<&mut Vec<Quota>, Error> {
        if !self.totals.contains_key(namespace) {
            let mut quotas = Vec::new();
            for stored in view.list(QUOTA, namespace).await? {
                // A manifest given as live state has no usage.
                let counted = !view.is_offline() || stored["status"]["used"].is_object();
                quotas.push(if counted {
                    Quota::stored(&stored)
                } else {
                    self.recount(view, namespace, &stored).await?
                });
            }
            self.totals.insert(namespace.into(), quotas);
        }
        Ok(self.totals.entry(namespace.into()).or_default())
    }

    /// Appends each quota that an object does not fit, in place of the server's word on the same quota.
    pub async fn check(
        &mut self,
        view: &View,
        namespace: &str,
        (kind, object, old): (&Kind, &Value, &Value),
        out: &mut Vec<Finding>,
    ) -> Result<(), Error> {
        for quota in self.totals(view, namespace).await?.iter().filter(|quota| quota.counts(kind)) {
            let mut found = Vec::new();
            quota.check(kind, object, old, &mut found);
            out.retain(|known| found.is_empty() || known.by != quota.name);
            out.append(&mut found);
        }
        Ok(())
    }

    /// Counts a write that would apply. If it is a quota, that is in force from here on.
    pub async fn enter(&mut self, view: &View, namespace: &str, name: &str, written: &Written) -> Result<(), Error> {
        let Written { kind, object, old, .. } = written;
        for quota in self.totals(view, namespace).await? {
            quota.count(&kind.group, &kind.plural, object, old);
        }
        if self.expected.contains(namespace) {
            self.history.entry(namespace.into()).or_default().push(written.clone());
        }
        if (kind.group.as_str(), kind.kind.as_str()) == QUOTA && object["spec"] != old["spec"] {
            let new = if object.is_null() { None } else { Some(self.recount(view, namespace, object).await?) };
            let quotas = self.totals(view, namespace).await?;
            quotas.retain(|quota| quota.name != name);
            quotas.extend(new);
        }
        Ok(())
    }

    /// A quota with the usage that its controller would find.
    async fn recount(&self, view: &View, namespace: &str, manifest: &Value) -> Result<Quota, Error> {
        let mut quota = Quota::staged(manifest);
        let is_new = !view.is_offline() && view.has_created(NAMESPACE, "", namespace).await?;
        for (group, plural) in quota.resources() {
            let Some(kind) = view.live.kind_of_plural(&group, &plural) else { continue };
            let mut count = |object: Value| quota.count(&group, &plural, &object, &Value::Null);
            if !is_new {
                view.live.each((&group, &kind), "", namespace, count).await?;
            } else if matches!(plural.as_str(), "configmaps" | "serviceaccounts") && has_controllers(view).await {
                count(json!({"metadata": {}}));
            }
        }
        for Written { kind, object, old, .. } in self.history.get(namespace).into_iter().flatten() {
            quota.count(&kind.group, &kind.plural, object, old);
        }
        Ok(quota)
    }
}

/// Whether a controller manager gives each new namespace its `kube-root-ca.crt` ConfigMap and `default` ServiceAccount.
async fn has_controllers(view: &View) -> bool {
    !matches!(view.live.get(("", "ConfigMap"), "kube-public", "kube-root-ca.crt").await, Ok(None))
}
