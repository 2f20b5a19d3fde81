//! Walking and changing objects that may be ill-typed, without a panic.

use serde_json::{Map, Value};

use crate::syntax::{FieldPath, Json, Step};

/// The lists of containers that a new Pod can have.
pub(super) const CONTAINER_LISTS: [&str; 2] = ["containers", "initContainers"];

/// One container of a Pod.
#[derive(Clone, Copy)]
pub(super) struct Container<'a> {
    list: &'static str,
    index: usize,
    pub(super) value: &'a Value,
}

impl<'a> Container<'a> {
    /// The containers in these lists of a Pod's spec.
    pub(super) fn all(spec: &'a Value, lists: &'static [&'static str]) -> impl Iterator<Item = Self> {
        let of_list = move |&list: &&'static str| {
            spec[list].items().iter().enumerate().map(move |(index, value)| Self { list, index, value })
        };
        lists.iter().flat_map(of_list)
    }

    pub(super) fn name(self) -> &'a str {
        self.value["name"].text()
    }

    /// The path from the Pod's root to a field of this container.
    pub(super) fn path(self, field: &str) -> FieldPath {
        FieldPath::parse(&format!("spec.{}[{}].{field}", self.list, self.index))
    }
}

/// The path of one entry of the map at `map`.
pub(super) fn key_path(map: impl Into<FieldPath>, key: &str) -> FieldPath {
    map.into().then(Step::Key(key.into()))
}

/// The mapping at a path. Whatever on the way is not a mapping becomes an empty one.
pub(super) fn map_at<'a>(value: &'a mut Value, path: &[&str]) -> &'a mut Map<String, Value> {
    if !value.is_object() {
        *value = Map::new().into();
    }
    let map = value.as_object_mut().expect("it was just made one");
    match path {
        [] => map,
        [first, rest @ ..] => map_at(map.entry(*first).or_insert(Value::Null), rest),
    }
}

/// The list in a field, likewise.
pub(super) fn list_at<'a>(parent: &'a mut Value, field: &str) -> &'a mut Vec<Value> {
    let value = map_at(parent, &[]).entry(field).or_insert(Value::Null);
    if !value.is_array() {
        *value = Value::Array(Vec::new());
    }
    value.as_array_mut().expect("it was just made one")
}

/// The items of the list in a field, or none.
pub(super) fn items_mut<'a>(parent: &'a mut Value, field: &str) -> &'a mut [Value] {
    parent.get_mut(field).and_then(Value::as_array_mut).map_or(&mut [], Vec::as_mut_slice)
}

/// Whether a list holds this string.
pub(super) fn contains(list: &Value, wanted: &str) -> bool {
    list.items().iter().any(|item| item == wanted)
}

/// Whether a list holds this string or `*`.
pub(super) fn covers(list: &Value, wanted: &str) -> bool {
    list.items().iter().any(|item| item == wanted || item == "*")
}
