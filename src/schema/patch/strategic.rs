//! The directives of a strategic merge patch, and applying one (`strategicpatch.StrategicMergePatch`).

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::{Fields, drop_nulls};
use crate::schema::Node;
use crate::syntax::Json;

/// In a list item, with the value `delete`: remove the items with this key.
pub(super) const DIRECTIVE: &str = "$patch";
/// In a mapping: remove every field that is not named.
pub(super) const RETAIN_KEYS: &str = "$retainKeys";
/// Before a list's name: the order of the manifest's items.
pub(super) const SET_ORDER: &str = "$setElementOrder/";
/// Before the name of a list of scalars: those to remove.
pub(super) const DELETE_SCALARS: &str = "$deleteFromPrimitiveList/";

/// The schema of a field, if it is known.
pub(super) fn child<'a>(node: Option<&'a Node>, name: &str) -> Option<&'a Node> {
    node?.child(name)
}

pub(super) fn is_deletion(item: &Value) -> bool {
    item[DIRECTIVE] == "delete"
}

/// A list that a patch merges into. Any other is replaced.
#[derive(Clone, Copy)]
pub(super) struct MergedList<'a> {
    /// The field that names an item, or none in a list of scalars.
    pub key: Option<&'a str>,
    pub item: Option<&'a Node>,
}

impl<'a> MergedList<'a> {
    pub fn of(node: Option<&'a Node>) -> Option<Self> {
        let node = node.filter(|node| node.patch_merge)?;
        Some(Self { key: node.patch_merge_key.as_deref(), item: node.items.as_deref() })
    }

    /// An item's key as text, which is how kubectl compares and sorts keys.
    pub fn name<'v>(self, item: &'v Value) -> Cow<'v, str> {
        match self.key.map_or(item, |key| &item[key]) {
            Value::String(text) => text.into(),
            other => other.to_string().into(),
        }
    }

    /// Where each key first occurs. Keys can repeat: a port for TCP and for UDP has one number.
    pub fn positions(self, items: &[Value]) -> HashMap<String, usize> {
        items.iter().enumerate().rev().map(|(position, item)| (self.name(item).into_owned(), position)).collect()
    }

    /// Adds each item to `list`, or merges it into the first there that has its key.
    pub fn absorb(
        self,
        list: &mut Vec<Value>,
        items: impl Iterator<Item = Value>,
        merge: impl Fn(&mut Fields, Fields),
    ) {
        let mut positions = self.positions(list);
        for item in items {
            let position = *positions.entry(self.name(&item).into_owned()).or_insert(list.len());
            match (list.get_mut(position), item) {
                (Some(Value::Object(existing)), Value::Object(fields)) => merge(existing, fields),
                (Some(_), _) => {}
                (None, item) => list.push(item),
            }
        }
    }

    fn apply(self, list: &mut Vec<Value>, patch: &[Value], order: &[Value]) {
        let stored_length = list.len();
        let deleted: HashSet<_> = patch.iter().filter(|item| is_deletion(item)).map(|item| self.name(item)).collect();
        list.retain(|item| !deleted.contains(&self.name(item)));
        let items = patch.iter().filter(|item| !is_deletion(item)).cloned();
        self.absorb(list, items, |existing, fields| apply(self.item, existing, &fields));

        // The server edits the stored list in place, so new items that fill the room left by deleted ones count as
        // having been stored at its end.
        let stored = self.positions(&list[..stored_length.min(list.len())]);
        let wanted = self.positions(order);
        let place = |places: &HashMap<String, usize>, item: &Value| places.get(&*self.name(item)).copied();
        let (mut ours, mut theirs): (Vec<_>, Vec<_>) = list.drain(..).partition(|item| place(&wanted, item).is_some());
        ours.sort_by_cached_key(|item| place(&wanted, item));
        theirs.sort_by_cached_key(|item| place(&stored, item));

        // An item that the manifest does not name stays ahead of those that it was stored ahead of.
        let mut theirs = theirs.into_iter().peekable();
        for item in ours {
            let limit = place(&stored, &item);
            list.extend(std::iter::from_fn(|| theirs.next_if(|other| place(&stored, other) < limit)));
            list.push(item);
        }
        list.extend(theirs);
    }
}

pub(super) fn apply(node: Option<&Node>, target: &mut Fields, patch: &Fields) {
    if let Some(retained) = patch.get(RETAIN_KEYS) {
        let retained: HashSet<_> = retained.items().iter().map(Json::text).collect();
        target.retain(|name, _| retained.contains(name.as_str()));
    }
    for (name, value) in patch {
        if let Some(name) = name.strip_prefix(SET_ORDER) {
            if let (Some(merged), Some(Value::Array(list)), None) =
                (MergedList::of(child(node, name)), target.get_mut(name), patch.get(name))
            {
                merged.apply(list, &[], value.items());
            }
        } else if name != RETAIN_KEYS && !name.starts_with(DELETE_SCALARS) {
            apply_field(child(node, name), target, name, value, patch);
        }
    }
    for (name, deleted) in patch {
        if let Some(Value::Array(list)) = name.strip_prefix(DELETE_SCALARS).and_then(|name| target.get_mut(name)) {
            let deleted: HashSet<_> = deleted.items().iter().collect();
            list.retain(|item| !deleted.contains(item));
        }
    }
}

fn apply_field(node: Option<&Node>, target: &mut Fields, name: &str, value: &Value, patch: &Fields) {
    match (target.get_mut(name), value) {
        (_, Value::Null) => drop(target.remove(name)),
        (Some(Value::Object(fields)), Value::Object(inner)) => apply(node, fields, inner),
        (Some(Value::Array(list)), Value::Array(items)) => match MergedList::of(node) {
            Some(merged) => {
                merged.apply(list, items, patch.get(&format!("{SET_ORDER}{name}")).unwrap_or(value).items())
            }
            None => list.clone_from(items),
        },
        _ => {
            let mut value = value.clone();
            drop_nulls(&mut value);
            drop_deletions(&mut value);
            target.insert(name.into(), value);
        }
    }
}

/// A new value has nothing to delete from.
fn drop_deletions(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(drop_deletions),
        Value::Array(items) => items.retain_mut(|item| {
            drop_deletions(item);
            !is_deletion(item)
        }),
        _ => {}
    }
}
