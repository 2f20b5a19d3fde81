//! What the cluster holds before the sync: a real one read with the caller's rights, or an offline store.

mod store;

use std::sync::Arc;

use serde_json::Value;
pub use store::Store;

use super::memo::Memo;
use crate::admission::{Question, User};
use crate::cluster::{Cluster, Discovery, Error, OpenApiIndex, Place, Resource};
use crate::schema::builtin::Builtins;
use crate::schema::crd::Crd;
use crate::schema::{Kind, Node, Origin};
use crate::syntax::{Version, split_api_version};

/// A group and a kind.
pub type GroupKind<'a> = (&'a str, &'a str);

pub const CRD: GroupKind = ("apiextensions.k8s.io", "CustomResourceDefinition");
pub const NAMESPACE: GroupKind = ("", "Namespace");
pub const POD: GroupKind = ("", "Pod");
pub const SERVICE: GroupKind = ("", "Service");
pub const SERVICE_ACCOUNT: GroupKind = ("", "ServiceAccount");
pub const CLAIM: GroupKind = ("", "PersistentVolumeClaim");
pub const LIMIT_RANGE: GroupKind = ("", "LimitRange");
pub const QUOTA: GroupKind = ("", "ResourceQuota");
pub const PRIORITY_CLASS: GroupKind = ("scheduling.k8s.io", "PriorityClass");
pub const RUNTIME_CLASS: GroupKind = ("node.k8s.io", "RuntimeClass");
pub const STORAGE_CLASS: GroupKind = ("storage.k8s.io", "StorageClass");
pub const INGRESS_CLASS: GroupKind = ("networking.k8s.io", "IngressClass");
pub const RBAC: &str = "rbac.authorization.k8s.io";
pub const ADMISSION: &str = "admissionregistration.k8s.io";

/// Where answers come from.
pub enum Backend {
    Offline(Store),
    Cluster(Cluster, Discovery),
}

/// A kind as the cluster serves it now.
#[derive(Clone)]
pub struct Installed {
    pub kind: Arc<Kind>,
    /// Its CRD, if it has one that the caller may read.
    pub crd: Option<Arc<Crd>>,
    /// Whether the schema is an embedded one.
    pub embedded: bool,
}

type Key = [String; 4];
type Objects = Arc<[Arc<Value>]>;

/// The live cluster, for one check. What many objects need is read once.
pub struct Live {
    pub backend: Backend,
    pub builtins: &'static Builtins,
    pub version: Version,
    index: Memo<(), Result<Arc<OpenApiIndex>, Error>>,
    documents: Memo<String, Result<Option<Arc<crate::schema::openapi::Document>>, Error>>,
    /// The kinds of each API version in which discovery lacks a kind.
    unlisted: Memo<String, Result<Vec<String>, Error>>,
    crds: Memo<String, Result<Option<Arc<Crd>>, Error>>,
    objects: Memo<Key, Result<Option<Arc<Value>>, Error>>,
    lists: Memo<Key, Result<Objects, Error>>,
    rights: Memo<Question, Result<bool, Error>>,
    user: Memo<(), Result<Arc<User>, Error>>,
}

impl Live {
    pub async fn connect(cluster: Cluster) -> Result<Self, Error> {
        let discovery = cluster.discover().await?;
        let version = discovery.version;
        Ok(Self::new(Backend::Cluster(cluster, discovery), Builtins::nearest(version), version))
    }

    pub fn offline(store: Store, builtins: &'static Builtins) -> Self {
        Self::new(Backend::Offline(store), builtins, builtins.version())
    }

    fn new(backend: Backend, builtins: &'static Builtins, version: Version) -> Self {
        Self {
            backend,
            builtins,
            version,
            index: Memo::default(),
            documents: Memo::default(),
            unlisted: Memo::default(),
            crds: Memo::default(),
            objects: Memo::default(),
            lists: Memo::default(),
            rights: Memo::default(),
            user: Memo::default(),
        }
    }

    /// The cluster, unless this is an offline check.
    pub fn cluster(&self) -> Option<&Cluster> {
        match &self.backend {
            Backend::Offline(_) => None,
            Backend::Cluster(cluster, _) => Some(cluster),
        }
    }

    /// The versions in which a real cluster serves a kind, the preferred one first.
    pub fn resources<'a>(&'a self, (group, kind): GroupKind<'a>) -> impl Iterator<Item = &'a Resource> + Send {
        let group = match &self.backend {
            Backend::Offline(_) => &[],
            Backend::Cluster(_, discovery) => discovery.group(group),
        };
        group.iter().filter(move |resource| resource.kind == kind)
    }

    /// The installed CRD of a kind.
    pub async fn crd(&self, of: GroupKind<'_>) -> Result<Option<Arc<Crd>>, Error> {
        match (&self.backend, self.resources(of).next()) {
            (Backend::Offline(store), _) => Ok(store.crd(of.0, of.1)),
            (Backend::Cluster(cluster, _), Some(resource)) => {
                let name = format!("{}.{}", resource.plural, of.0);
                self.crds.get(name.clone(), || cluster.crd(&name)).await
            }
            (Backend::Cluster(..), None) => Ok(None),
        }
    }

    /// A kind, if it is served. Against a cluster its schema comes from its CRD, or else from the cluster's OpenAPI.
    pub async fn kind(&self, api_version: &str, name: &str) -> Result<Option<Installed>, Error> {
        let (group, version) = split_api_version(api_version);
        let embedded = self.builtins.kind(api_version, name);
        let embedded = embedded.map(|kind| Installed { kind: kind.clone(), crd: None, embedded: true });
        let of_crd =
            |crd: Arc<Crd>| Some(Installed { kind: crd.version(version)?.clone(), crd: Some(crd), embedded: false });
        let (cluster, discovery) = match &self.backend {
            Backend::Offline(store) => return Ok(embedded.or_else(|| of_crd(store.crd(group, name)?))),
            Backend::Cluster(cluster, discovery) => (cluster, discovery),
        };
        let Some(resource) = discovery.resource(api_version, name)? else {
            let listed = self.unlisted.get(api_version.into(), || cluster.kinds_of(api_version)).await?;
            return match listed.iter().any(|kind| kind == name) {
                true => Err(Error::Unavailable(format!("the API server is only beginning to serve {name}"))),
                false => Ok(None),
            };
        };
        if embedded.is_none()
            && let Some(installed) = self.crd((group, name)).await.ok().flatten().and_then(of_crd)
        {
            return Ok(Some(installed));
        }
        let fetch = async || {
            let index = self.index.get((), async || cluster.openapi_index().await.map(Arc::new)).await?;
            cluster.openapi(&index, api_version).await
        };
        let published =
            self.documents.get(api_version.into(), fetch).await.ok().flatten().and_then(|all| all.kind(name));
        let published = published.map(|kind| Installed { kind, crd: None, embedded: false });
        // With no schema at all, the dry-run still gives the verdict.
        Ok(published.or(embedded).or_else(|| {
            let kind = Kind {
                group: group.into(),
                version: version.into(),
                kind: name.into(),
                plural: resource.plural.clone(),
                namespaced: resource.namespaced,
                status_subresource: false,
                origin: Origin::Custom,
                deprecation: None,
                schema: Arc::new(Node { preserve_unknown: true, ..Node::default() }),
            };
            Some(Installed { kind: Arc::new(kind), crd: None, embedded: false })
        }))
    }

    /// Where objects of a kind are on a real cluster: in `version` if that is served, or else in the preferred one.
    fn place<'a>(&'a self, of: GroupKind<'a>, version: &str, namespace: &'a str, name: &'a str) -> Option<Place<'a>> {
        let exact = self.resources(of).find(|resource| split_api_version(&resource.api_version).1 == version);
        let resource = exact.or_else(|| self.resources(of).next())?;
        let namespace = if resource.namespaced { namespace } else { "" };
        Some(Place { api_version: &resource.api_version, plural: &resource.plural, namespace, name })
    }

    /// Reads one object, which nothing else is likely to need.
    pub async fn read(
        &self,
        of: GroupKind<'_>,
        version: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Value>, Error> {
        match (&self.backend, self.place(of, version, namespace, name)) {
            (Backend::Offline(store), _) => Ok(store.get(of, namespace, name)),
            (Backend::Cluster(cluster, _), Some(place)) => cluster.get(place).await,
            (Backend::Cluster(..), None) => Ok(None),
        }
    }

    /// Visits the objects of a kind in a namespace, or with an empty one in all, and keeps none.
    pub async fn each(
        &self,
        of: GroupKind<'_>,
        version: &str,
        namespace: &str,
        visit: impl FnMut(Value),
    ) -> Result<(), Error> {
        match (&self.backend, self.place(of, version, namespace, "")) {
            (Backend::Offline(store), _) => store.each(of, namespace, visit),
            (Backend::Cluster(cluster, _), Some(place)) => cluster.each(place, visit).await?,
            (Backend::Cluster(..), None) => {}
        }
        Ok(())
    }

    /// One object that others depend on.
    pub async fn get(&self, of: GroupKind<'_>, namespace: &str, name: &str) -> Result<Option<Arc<Value>>, Error> {
        let read = async || Ok(self.read(of, "", namespace, name).await?.map(Arc::new));
        self.objects.get([of.0, of.1, namespace, name].map(Into::into), read).await
    }

    /// The objects of a kind that others depend on.
    pub async fn list(&self, of: GroupKind<'_>, namespace: &str) -> Result<Objects, Error> {
        if matches!(&self.backend, Backend::Offline(store) if !store.has_any(of)) {
            return Ok(Arc::default());
        }
        let read = async || {
            let mut objects = Vec::new();
            self.each(of, "", namespace, |object| objects.push(Arc::new(object))).await?;
            Ok(objects.into())
        };
        self.lists.get([of.0, of.1, namespace, ""].map(Into::into), read).await
    }

    /// The kind that a plural names, if there can be objects of it.
    pub fn kind_of_plural(&self, group: &str, plural: &str) -> Option<String> {
        match &self.backend {
            Backend::Offline(store) => store.kind_of_plural(group, plural),
            Backend::Cluster(_, discovery) => discovery
                .group(group)
                .iter()
                .find(|resource| resource.plural == plural)
                .map(|resource| resource.kind.clone()),
        }
    }

    /// An access review. Offline there is nobody to ask.
    pub async fn may(&self, question: &Question) -> Result<Option<bool>, Error> {
        let Some(cluster) = self.cluster() else { return Ok(None) };
        self.rights.get(question.clone(), || cluster.may(question)).await.map(Some)
    }

    /// Who applies the sync. Offline that is nobody in particular.
    pub async fn user(&self) -> Result<Arc<User>, Error> {
        let ask = async || match self.cluster() {
            Some(cluster) => cluster.whoami().await.map(Arc::new),
            None => Ok(Arc::default()),
        };
        self.user.get((), ask).await
    }
}
