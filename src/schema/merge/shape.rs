//! How server-side apply divides a value into parts that can be owned.

use serde_json::{Map, Value};

use crate::schema::builtin::Builtins;
use crate::schema::{Kind, ListType, Node};
use crate::syntax::{Json, Version};

/// A place in a schema. Where there is none, as under `x-kubernetes-preserve-unknown-fields`, mappings divide by key
/// and lists do not divide.
#[derive(Clone, Copy)]
pub(super) struct Shape<'a> {
    node: Option<&'a Node>,
    /// Whether this is a whole object, whose `metadata` is `object_meta` whatever its own schema says.
    is_resource: bool,
    object_meta: &'a Node,
}

impl<'a> Shape<'a> {
    pub fn of_resource(kind: &'a Kind, version: Version) -> Self {
        Self { node: Some(&kind.schema), is_resource: true, object_meta: Builtins::nearest(version).object_meta() }
    }

    fn at(self, node: Option<&'a Node>) -> Self {
        Self { node, is_resource: node.is_some_and(|node| node.embedded), ..self }
    }

    fn declared(self, name: &str) -> Option<&'a Node> {
        if self.is_resource && name == "metadata" {
            return Some(self.object_meta);
        }
        self.node?.properties.get(name).map(|node| &**node)
    }

    /// Whether the schema names this field. Whoever owns a part of such a field counts as owning the field.
    pub fn declares(self, name: &str) -> bool {
        self.declared(name).is_some()
    }

    pub fn field(self, name: &str) -> Self {
        self.at(self.declared(name).or_else(|| self.node?.additional.as_deref()))
    }

    pub fn item(self) -> Self {
        self.at(self.node.and_then(|node| node.items.as_deref()))
    }

    pub fn default(self) -> Option<&'a Value> {
        self.node?.default.as_ref()
    }

    /// Whether a mapping here is merged and owned field by field.
    fn divides_mapping(self) -> bool {
        self.node.is_none_or(|node| !node.atomic_map)
    }

    /// Whether a list here is merged and owned item by item.
    fn divides_list(self) -> bool {
        self.node.is_some_and(|node| node.list_type != ListType::Atomic)
    }

    /// Whether this value has parts of its own.
    pub fn has_parts(self, value: &Value) -> bool {
        match value {
            Value::Object(fields) => self.divides_mapping() && !fields.is_empty(),
            Value::Array(items) => self.divides_list() && !items.is_empty(),
            _ => false,
        }
    }

    /// Whether no manager can own this value, as a declared field. An empty list of items, unlike an empty mapping,
    /// states nothing, and nor does a mapping of such fields.
    pub fn is_ownerless(self, value: &Value) -> bool {
        match value {
            Value::Array(items) => self.divides_list() && items.is_empty(),
            _ => self.has_parts(value) && value.entries().all(|(name, field)| self.has_ownerless(name, field)),
        }
    }

    /// Whether no manager can own this field. A key that the schema does not name is always owned.
    pub fn has_ownerless(self, name: &str, field: &Value) -> bool {
        self.declares(name) && self.field(name).is_ownerless(field)
    }

    /// What names an item of this list, as JSON: its key fields, with their defaults, or in a set the item itself.
    pub fn key_of(self, item: &Value) -> String {
        let Some(ListType::Map(keys)) = self.node.map(|node| &node.list_type) else { return item.to_string() };
        let value = |key: &str| item.get(key).or_else(|| self.item().field(key).default()).cloned();
        Value::from(keys.iter().filter_map(|key| Some((key.clone(), value(key)?))).collect::<Map<_, _>>()).to_string()
    }
}
