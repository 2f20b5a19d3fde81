//! What a cluster serves, from aggregated discovery: two requests, however many CRDs it has.

use foldhash::{HashMap, HashSet};
use http::StatusCode;
use serde::Deserialize;
use serde_json::Value;

use super::transport::Request;
use super::{Cluster, Error};
use crate::syntax::{Json, Version, names, split_api_version};

/// `v2` is served from 1.30, and `v2beta1` of the same shape before that.
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
                          application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList";

/// One resource in one version.
#[derive(Clone, Debug)]
pub struct Resource {
    /// Such as `apps/v1`.
    pub api_version: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// Such as `deployments`.
    pub plural: String,
    /// Its singular and short names.
    pub aliases: Vec<String>,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
}

/// The resources of a cluster.
#[derive(Debug)]
pub struct Discovery {
    /// The server's release.
    pub version: Version,
    /// By group, the preferred version first.
    groups: HashMap<String, Vec<Resource>>,
    /// API versions whose aggregated server does not answer.
    stale: HashSet<String>,
}

impl Discovery {
    /// The resources of a group, in every version.
    pub fn group(&self, group: &str) -> &[Resource] {
        self.groups.get(group).map_or(&[], Vec::as_slice)
    }

    /// Every resource, in no order.
    pub fn resources(&self) -> impl Iterator<Item = &Resource> {
        self.groups.values().flatten()
    }

    /// The resource of a kind. An error means that its API is down, so that nobody knows.
    pub fn resource(&self, api_version: &str, kind: &str) -> Result<Option<&Resource>, Error> {
        let group = self.group(split_api_version(api_version).0);
        match group.iter().find(|resource| resource.api_version == api_version && resource.kind == kind) {
            None if self.stale.contains(api_version) => {
                Err(Error::Unavailable(format!("the server behind the API {api_version} does not answer")))
            }
            found => Ok(found),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    name: String,
    metadata: Option<Box<Entry>>,
    items: Vec<Entry>,
    versions: Vec<VersionEntry>,
    git_version: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct VersionEntry {
    version: String,
    resources: Vec<ResourceEntry>,
    freshness: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ResourceEntry {
    resource: String,
    response_kind: Option<KindEntry>,
    scope: String,
    singular_resource: String,
    short_names: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct KindEntry {
    kind: String,
}

impl Cluster {
    /// Asks what the cluster serves.
    pub async fn discover(&self) -> Result<Discovery, Error> {
        let ask = async |path, accept| self.send(Request { accept, ..Request::get(path) }).await?.json::<Entry>();
        let all_groups = async {
            self.await_start().await;
            ask("/apis", AGGREGATED).await
        };
        let (core, named, release) =
            futures::try_join!(ask("/api", AGGREGATED), all_groups, ask("/version", super::transport::JSON))?;
        let version = release.git_version.parse().map_err(Error::Unavailable)?;
        let mut discovery = Discovery { version, groups: HashMap::default(), stale: HashSet::default() };
        for group in core.items.into_iter().chain(named.items) {
            let name = group.metadata.unwrap_or_default().name;
            let mut resources = Vec::new();
            for entry in group.versions {
                let api_version = if name.is_empty() { entry.version } else { format!("{name}/{}", entry.version) };
                resources.extend(entry.resources.into_iter().map(|resource| Resource {
                    api_version: api_version.clone(),
                    kind: resource.response_kind.unwrap_or_default().kind,
                    plural: resource.resource,
                    aliases: resource.short_names.into_iter().chain([resource.singular_resource]).collect(),
                    namespaced: resource.scope == "Namespaced",
                }));
                if entry.freshness == "Stale" {
                    discovery.stale.insert(api_version);
                }
            }
            discovery.groups.insert(name, resources);
        }
        Ok(discovery)
    }

    /// The kinds that an API version lists itself. After a restart or a new CRD, aggregated discovery lags behind this.
    pub async fn kinds_of(&self, api_version: &str) -> Result<Vec<String>, Error> {
        let (group, version) = split_api_version(api_version);
        if names::dns_subdomain(group).is_err() || names::dns_label(version).is_err() {
            return Ok(Vec::new());
        }
        let reply = self.send(Request::get(&format!("/apis/{api_version}"))).await?;
        if matches!(reply.status, StatusCode::NOT_FOUND | StatusCode::FORBIDDEN) {
            return Ok(Vec::new());
        }
        let listed: Value = reply.json()?;
        let whole = listed["resources"].items().iter().filter(|resource| !resource["name"].text().contains('/'));
        Ok(whole.map(|resource| resource["kind"].text().into()).collect())
    }
}
