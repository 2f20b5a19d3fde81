//! Which schema judges an object: a staged CRD's, over the installed one, over a catalogue's.

use std::sync::Arc;

use super::live::{Backend, Installed};
use super::view::{View, gap};
use crate::cluster::Error;
use crate::finding::{Code, Finding};
use crate::schema::Kind;
use crate::schema::catalogue::Entry;
use crate::schema::crd::Crd;
use crate::syntax::split_api_version;

/// A kind as it would be served at one step.
pub struct Served {
    pub kind: Arc<Kind>,
    /// Its CRD, where it has one that is known.
    pub crd: Option<Arc<Crd>>,
    /// Whether that CRD is new or changed in this sync.
    pub staged: bool,
    /// The same version as the cluster serves it now.
    pub installed: Option<Installed>,
    /// The other versions of the same resource.
    pub other_versions: Vec<String>,
}

/// What is known of a kind.
pub enum Lookup {
    Served(Served),
    /// Only a JSON Schema from a catalogue.
    Catalogued(Box<Entry>),
    /// Why its objects cannot be applied or checked.
    Unknown(Finding),
}

impl View {
    pub async fn lookup(&self, api_version: &str, kind: &str) -> Arc<Lookup> {
        let find =
            async || Arc::new(self.find(api_version, kind).await.unwrap_or_else(|error| Lookup::Unknown(gap(&error))));
        self.kinds.get((api_version.into(), kind.into()), find).await
    }

    async fn find(&self, api_version: &str, name: &str) -> Result<Lookup, Error> {
        let (group, version) = split_api_version(api_version);
        let key = (group.to_owned(), name.to_owned());
        let installed = self.live.kind(api_version, name).await?;
        let staged = self.staged.crds.get(&key);
        let crd = staged.cloned().or_else(|| installed.as_ref()?.crd.clone());
        let kind = match staged {
            Some(crd) => crd.version(version).cloned(),
            None => installed.as_ref().map(|installed| installed.kind.clone()),
        };
        if let Some(kind) = kind {
            let mut other_versions = self.versions(group, name, crd.as_deref());
            other_versions.retain(|other| other != version);
            return Ok(Lookup::Served(Served { kind, crd, staged: staged.is_some(), installed, other_versions }));
        }

        let unknown = |code, message: String, field| Ok(Lookup::Unknown(Finding::new(code, message).at(field)));
        if staged.is_none() && self.staged.failed_crds.contains(&key) {
            return unknown(
                Code::CrdRejected,
                format!("the CRD that would serve {name} in {api_version} does not apply"),
                "kind",
            );
        }
        if let Some(refusal) = self.live.builtins.refusal(api_version, name) {
            return Ok(Lookup::Unknown(refusal));
        }
        let crd = if crd.is_some() { crd } else { self.live.crd((group, name)).await.ok().flatten() };
        let versions = self.versions(group, name, crd.as_deref());
        if crd.is_some() || !versions.is_empty() {
            let served = if versions.is_empty() { "no version".into() } else { versions.join(", ") };
            return unknown(
                Code::UnknownKind,
                format!("{name} is not served in {version}, only in {served}"),
                "apiVersion",
            );
        }
        let finding = match &self.live.backend {
            Backend::Cluster(..) => {
                let message =
                    format!("the cluster does not serve {name} in {api_version}, and no earlier step adds its CRD");
                Finding::new(Code::UnknownKind, message)
            }
            Backend::Offline(store) => match store.catalogue_entry(api_version, name) {
                Ok(Some(entry)) => return Ok(Lookup::Catalogued(Box::new(entry))),
                Ok(None) => {
                    Finding::new(Code::MissingSchema, format!("no schema is known for {name} in {api_version}"))
                }
                Err(message) => Finding::new(Code::NotChecked, message),
            },
        };
        Ok(Lookup::Unknown(Finding { help: self.live.builtins.likely_meant(api_version, name), ..finding.at("kind") }))
    }

    /// Every served version of a kind.
    fn versions(&self, group: &str, kind: &str, crd: Option<&Crd>) -> Vec<String> {
        let api_versions: Vec<&str> = match crd {
            Some(crd) => return crd.served.iter().map(|kind| kind.version.clone()).collect(),
            None if self.is_offline() => {
                self.live.builtins.names().filter(|name| name.1 == kind).map(|name| name.0).collect()
            }
            None => self.live.resources((group, kind)).map(|resource| resource.api_version.as_str()).collect(),
        };
        api_versions
            .into_iter()
            .map(split_api_version)
            .filter(|split| split.0 == group)
            .map(|split| split.1.into())
            .collect()
    }
}
