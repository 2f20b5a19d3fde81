//! Whether a kind is namespaced, which decides which of a project's rules apply to it.

use foldhash::HashMap;

use crate::cluster::{Cluster, Discovery, Error};
use crate::schema::builtin::{Builtins, DEFAULT};
use crate::syntax::Identity;

/// Whether kinds are namespaced, by group and kind.
pub(super) type Defined = HashMap<(String, String), bool>;

pub(super) struct Scopes<'a> {
    defined: Defined,
    cluster: Option<&'a Cluster>,
    discovery: Option<Discovery>,
}

impl<'a> Scopes<'a> {
    /// `defined` is what the sync's own CRDs say.
    pub fn new(defined: Defined, cluster: Option<&'a Cluster>) -> Self {
        Self { defined, cluster, discovery: None }
    }

    /// `None` if nothing serves the kind. The cluster has the last word, since a CRD in the sync may misstate it.
    pub async fn is_namespaced(&mut self, id: &Identity) -> Result<Option<bool>, Error> {
        if let Some(kind) = Builtins::nearest(DEFAULT).kind(&id.api_version, &id.kind) {
            return Ok(Some(kind.namespaced));
        }
        if let Some(cluster) = self.cluster.filter(|_| self.discovery.is_none()) {
            self.discovery = Some(cluster.discover().await?);
        }
        let served = self.discovery.iter().flat_map(|all| all.group(id.group())).find(|served| served.kind == id.kind);
        let defined = || self.defined.get(&(id.group().into(), id.kind.clone())).copied();
        Ok(served.map(|served| served.namespaced).or_else(defined))
    }
}
