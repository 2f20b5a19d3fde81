//! The kinds in one of a cluster's `/openapi/v3` documents.

mod definitions;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

pub(super) use definitions::{Definitions, Served};
use foldhash::HashMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Kind, Origin};

/// The title of the documents that the API server builds from CRDs, and of no others.
const CRD_TITLE: &str = "Kubernetes CRD Swagger";

/// The writable kinds of one group version, each compiled on first use.
#[derive(Debug)]
pub struct Document {
    kinds: HashMap<String, Served>,
    definitions: Definitions,
}

/// The little that is read of a document. Everything else is skipped without being built.
#[derive(Deserialize)]
struct Outline<'a> {
    #[serde(default)]
    info: Info,
    #[serde(borrow, default)]
    paths: Option<BTreeMap<Cow<'a, str>, Path>>,
    #[serde(borrow, default)]
    components: Components<'a>,
}

#[derive(Default, Deserialize)]
struct Info {
    #[serde(default)]
    title: String,
}

#[derive(Default, Deserialize)]
struct Components<'a> {
    #[serde(borrow, default)]
    schemas: BTreeMap<String, &'a RawValue>,
}

#[derive(Deserialize)]
struct Path {
    patch: Option<Operation>,
}

#[derive(Deserialize)]
struct Operation {
    #[serde(rename = "x-kubernetes-group-version-kind")]
    kind: Option<GroupVersionKind>,
}

#[derive(Deserialize)]
struct Definition {
    #[serde(rename = "x-kubernetes-group-version-kind", default)]
    kinds: Vec<GroupVersionKind>,
}

#[derive(PartialEq, Eq, Hash, Deserialize)]
struct GroupVersionKind {
    #[serde(default)]
    group: String,
    version: String,
    kind: String,
}

impl Document {
    /// Reads a document: that of a built-in group, of a group of CRDs or of an aggregated API.
    pub fn parse(json: &[u8]) -> Result<Self, serde_json::Error> {
        let Outline { info, paths, components } = serde_json::from_slice(json)?;
        let paths = paths.unwrap_or_default();

        let mut roots = HashMap::default();
        for (name, schema) in &components.schemas {
            let Definition { kinds } = serde_json::from_str(schema.get())?;
            roots.extend(kinds.into_iter().map(|kind| (kind, name)));
        }

        let served = paths.iter().filter_map(|(path, operations)| {
            let (scope, plural) = path.strip_suffix("/{name}")?.rsplit_once('/')?;
            let kind = operations.patch.as_ref()?.kind.as_ref()?;
            let served = Served {
                api_version: format!("{}/{}", kind.group, kind.version).trim_start_matches('/').to_owned().into(),
                kind: kind.kind.clone().into(),
                plural: plural.to_owned().into(),
                namespaced: scope.ends_with("/{namespace}"),
                status_subresource: paths.contains_key(format!("{path}/status").as_str()),
                deprecation: None,
                definition: roots.get(kind)?.to_string().into(),
                compiled: OnceLock::new(),
            };
            Some((kind.kind.clone(), served))
        });
        let kinds = served.collect();

        let origin = if info.title == CRD_TITLE { Origin::Custom } else { Origin::Builtin };
        let sources = components.schemas.into_iter().map(|(name, json)| (name.into(), json.get().to_owned().into()));
        Ok(Self { kinds, definitions: Definitions::new(sources.collect(), origin) })
    }

    /// The kind of this name.
    pub fn kind(&self, name: &str) -> Option<Arc<Kind>> {
        self.kinds.get(name).map(|served| served.kind(&self.definitions).clone())
    }

    /// About how many bytes it holds, for bounding a cache.
    pub fn weight(&self) -> usize {
        // The text, most of which is descriptions, and as much again for the nodes once all are compiled.
        2 * self.definitions.bytes()
    }
}
