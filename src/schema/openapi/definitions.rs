//! OpenAPI definitions kept as text, and the kinds that are compiled from them on first use.

use std::borrow::Cow;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::HashMap;
use serde_json::{Value, json};

use crate::schema::{Kind, Node, Origin};
use crate::syntax::{Json, split_api_version};

/// How often a recursive definition is unrolled before it ends in a node of any type. The one such built-in is a
/// CRD's own schema, and large public CRDs nest `properties` about ten deep.
const RECURSION_LEVELS: usize = 16;

/// How long a chain of references is followed. Built-in kinds need about 20, a CRD's unrolled schema included.
const REFERENCE_DEPTH: usize = 32;

/// Text that is embedded in the program, or copied from a document.
pub(in crate::schema) type Text = Cow<'static, str>;

/// Compiled nodes, by their definition's name and their level of recursion.
type Compiled = HashMap<(String, usize), Arc<Node>>;

/// Schemas by name, each as JSON.
#[derive(Debug)]
pub(in crate::schema) struct Definitions {
    sources: HashMap<Text, Text>,
    origin: Origin,
    compiled: Mutex<Compiled>,
}

impl Definitions {
    pub fn new(sources: HashMap<Text, Text>, origin: Origin) -> Self {
        Self { sources, origin, compiled: Mutex::default() }
    }

    /// The size of the JSON.
    pub fn bytes(&self) -> usize {
        self.sources.values().map(|source| source.len()).sum()
    }

    fn root(&self, name: &str) -> Arc<Node> {
        let mut compiled = self.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        self.node(name, &mut Vec::new(), &mut compiled)
    }

    /// `open` holds the definitions that are being compiled around this one.
    fn node<'a>(&'a self, reference: &str, open: &mut Vec<&'a str>, compiled: &mut Compiled) -> Arc<Node> {
        let name = reference.rsplit('/').next().unwrap_or(reference);
        let level = open.iter().filter(|outer| **outer == name).count();
        let key = (name.to_owned(), level);
        if let Some(node) = compiled.get(&key) {
            return node.clone();
        }
        let source =
            self.sources.get_key_value(name).filter(|_| level < RECURSION_LEVELS && open.len() < REFERENCE_DEPTH);
        let Some((name, Ok(mut schema))) = source.map(|(name, json)| (name, serde_json::from_str(json))) else {
            return Arc::new(Node { preserve_unknown: true, nullable: true, ..Node::default() });
        };
        match self.origin {
            Origin::Builtin => infer_list_types(&mut schema),
            Origin::Custom => unpublish(&mut schema),
        }
        open.push(name);
        let node = Node::compile(&schema, &mut |reference| self.node(reference, open, compiled));
        open.pop();
        compiled.insert(key, node.clone());
        node
    }
}

/// A list that states no type, as most do before 1.30, takes it from its patch strategy (`schemaconv`).
fn infer_list_types(schema: &mut Value) {
    let Some(Value::Object(properties)) = schema.get_mut("properties") else { return };
    for list in properties.values_mut() {
        if list["x-kubernetes-patch-strategy"].text().contains("merge") && list["x-kubernetes-list-type"].is_null() {
            let key = list["x-kubernetes-patch-merge-key"].clone();
            list["x-kubernetes-list-type"] = if key.is_null() { "set" } else { "map" }.into();
            list["x-kubernetes-list-map-keys"] = json!([key]);
        }
    }
}

/// Undoes what publishing adds to a CRD's schema (`builder.buildKubeNative`): a whole object's `metadata` refers to
/// `ObjectMeta` there, where the CRD itself says only that it is an object.
fn unpublish(schema: &mut Value) {
    let Value::Object(keywords) = schema else { return };
    if keywords.contains_key("$ref") || keywords.get("allOf").is_some_and(|all| all[0]["$ref"].is_string()) {
        *schema = json!({"type": "object"});
        return;
    }
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(unpublish),
            ("items" | "additionalProperties", inner) => unpublish(inner),
            _ => {}
        }
    }
}

/// A served kind, before and after its schema is needed.
#[derive(Debug)]
pub(in crate::schema) struct Served {
    pub api_version: Text,
    pub kind: Text,
    pub plural: Text,
    pub namespaced: bool,
    pub status_subresource: bool,
    pub deprecation: Option<String>,
    /// The name of its schema.
    pub definition: Text,
    pub compiled: OnceLock<Arc<Kind>>,
}

impl Served {
    /// The kind with its schema. After the first call this takes no lock.
    pub fn kind(&self, definitions: &Definitions) -> &Arc<Kind> {
        self.compiled.get_or_init(|| {
            let (group, version) = split_api_version(&self.api_version);
            Arc::new(Kind {
                group: group.into(),
                version: version.into(),
                kind: self.kind.to_string(),
                plural: self.plural.to_string(),
                namespaced: self.namespaced,
                status_subresource: self.status_subresource,
                origin: definitions.origin,
                deprecation: self.deprecation.clone(),
                schema: definitions.root(&self.definition),
            })
        })
    }
}
