//! The two steps of an apply: laying the manifest over the stored object, and taking out what it gave up.

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::owned::Owned;
use super::shape::Shape;
use crate::syntax::Json;

/// Lays `stated` over `stored` (`TypedValue.Merge`). This removes nothing from a value that has parts.
pub(super) fn overlay(shape: Shape<'_>, stored: &mut Value, stated: Value) {
    let has_parts = shape.has_parts(stored);
    match (stored, stated) {
        (_, Value::Null) if has_parts => {}
        (Value::Object(fields), Value::Object(stated)) if has_parts => {
            for (name, value) in stated {
                overlay(shape.field(&name), fields.entry(name).or_insert(Value::Null), value);
            }
        }
        (Value::Array(items), Value::Array(stated)) if has_parts => {
            *items = overlay_items(shape, std::mem::take(items), stated);
        }
        (stored, stated) => *stored = stated,
    }
}

/// The stated items keep their order. Others stay behind the stated item that they followed, as far as that allows.
fn overlay_items(shape: Shape<'_>, mut stored: Vec<Value>, stated: Vec<Value>) -> Vec<Value> {
    let keys = |items: &[Value]| items.iter().map(|item| shape.key_of(item)).collect::<Vec<_>>();
    let (stored_keys, stated_keys) = (keys(&stored), keys(&stated));
    let is_stated: HashSet<_> = stated_keys.iter().collect();
    // A key that the stored list repeats has no one position, and the stated item replaces them all.
    let mut positions = HashMap::default();
    for (position, key) in stored_keys.iter().enumerate() {
        positions.entry(key).and_modify(|known| *known = None).or_insert(Some(position));
    }

    let mut shared = stated_keys.iter().filter(|key| positions.contains_key(key)).peekable();
    let mut unvisited = stored_keys.iter().enumerate().peekable();
    let mut merged = Vec::with_capacity(stated.len());
    for (key, item) in stated_keys.iter().zip(stated) {
        // Visit the stored list up to the next item that both have.
        let next_shared = shared.peek().copied();
        while let Some((position, visited)) = unvisited.next_if(|(_, next)| *next == key || Some(*next) != next_shared)
        {
            if !is_stated.contains(visited) {
                merged.push(stored[position].take());
            } else if visited == key || next_shared.is_none() {
                break;
            }
        }
        shared.next_if_eq(&key);
        let mut base = positions.get(key).copied().flatten().map_or(Value::Null, |position| stored[position].take());
        overlay(shape.item(), &mut base, item);
        merged.push(base);
    }
    merged.extend(unvisited.filter(|(_, key)| !is_stated.contains(key)).map(|(position, _)| stored[position].take()));
    merged
}

/// Removes the parts of `value` that the last apply stated and that nobody owns any more (`Updater.prune`).
///
/// A mapping or list that loses all its parts becomes null, as on the server, even where the manifest has `{}`.
pub(super) fn release(shape: Shape<'_>, value: &mut Value, last: &Owned, kept: &Owned) {
    if !shape.has_parts(value) {
        return;
    }
    match value {
        Value::Object(fields) => fields.retain(|name, field| {
            let inner = shape.field(name);
            shape.has_ownerless(name, field)
                || stays(inner, field, shape.declares(name), last.fields.get(name), kept.fields.get(name))
        }),
        Value::Array(items) => items.retain_mut(|item| {
            let key = shape.key_of(item);
            stays(shape.item(), item, false, last.items.get(&key), kept.items.get(&key))
        }),
        _ => {}
    }
    if value.entries().next().is_none() && value.items().is_empty() {
        *value = Value::Null;
    }
}

fn stays(shape: Shape<'_>, part: &mut Value, is_declared: bool, last: Option<&Owned>, kept: Option<&Owned>) -> bool {
    let Some(last) = last else { return true };
    let covers = |owned: &Owned| owned.itself || is_declared;
    if covers(last) && kept.filter(|kept| covers(kept)).is_none_or(|kept| is_declared && vanishes(shape, part, kept)) {
        return false;
    }
    release(shape, part, last, kept.unwrap_or(&Owned::default()));
    true
}

/// Whether all that would be left of a mapping is lists that nobody can own. The server then takes the mapping itself
/// for released, even where the manifest has `{}` (`addBackDanglingItems`).
fn vanishes(shape: Shape<'_>, part: &Value, kept: &Owned) -> bool {
    let mut left = part.entries().filter_map(|(name, field)| match kept.fields.get(name) {
        _ if shape.has_ownerless(name, field) => Some(true),
        owned => owned.map(|owned| shape.declares(name) && vanishes(shape.field(name), field, owned)),
    });
    shape.has_parts(part) && left.next() == Some(true) && left.all(|is_unowned| is_unowned)
}
