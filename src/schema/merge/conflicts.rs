//! The fields of another manager that an apply would change.

use foldhash::HashMap;
use serde_json::Value;

use super::owned::Owned;
use super::shape::Shape;
use crate::syntax::{FieldPath, Json, Trail};

/// One place in the three versions of an object.
#[derive(Clone, Copy)]
pub(super) struct Values<'a> {
    pub stated: &'a Value,
    pub stored: Option<&'a Value>,
    /// What client-side apply last wrote, if this apply may take over the fields that still hold it.
    pub inherited: Option<&'a Value>,
}

/// Appends the path, in the manifest, of each part in `theirs` that the apply would set to something new.
pub(super) fn find<'a>(shape: Shape<'_>, values: Values<'a>, theirs: &Owned, at: &Trail<'_>, out: &mut Vec<FieldPath>) {
    let Values { stated, stored, inherited } = values;
    let is_conflict = match stored {
        None => theirs.itself,
        Some(stored) if shape.has_parts(stated) || shape.has_parts(stored) => false,
        Some(stored) => stored != stated && (inherited != Some(stored) || shape.is_ownerless(stored)),
    };
    if is_conflict {
        out.push(at.into());
    }
    if !shape.has_parts(stated) {
        return;
    }
    for (name, stated) in stated.entries() {
        if let Some(theirs) = theirs.fields.get(name) {
            let [stored, inherited] = [stored, inherited].map(|value| value?.get(name));
            let at = if shape.declares(name) { at.field(name) } else { at.key(name) };
            find(shape.field(name), Values { stated, stored, inherited }, theirs, &at, out);
        }
    }
    if theirs.items.is_empty() {
        return;
    }
    let by_key = |list: Option<&'a Value>| -> HashMap<_, _> {
        list.into_iter().flat_map(Json::items).map(|item| (shape.key_of(item), item)).collect()
    };
    let (stored, inherited) = (by_key(stored), by_key(inherited));
    for (index, stated) in stated.items().iter().enumerate() {
        let key = shape.key_of(stated);
        if let Some(theirs) = theirs.items.get(&key) {
            let values = Values { stated, stored: stored.get(&key).copied(), inherited: inherited.get(&key).copied() };
            find(shape.item(), values, theirs, &at.index(index), out);
        }
    }
}
