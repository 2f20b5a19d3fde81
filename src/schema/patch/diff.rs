//! The three-way strategic merge patch of a built-in kind (`strategicpatch.CreateThreeWayMergePatch`).

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Fields;
use super::strategic::{DELETE_SCALARS, DIRECTIVE, MergedList, RETAIN_KEYS, SET_ORDER, child, is_deletion};
use crate::schema::Node;
use crate::syntax::{FieldPath, Json, Trail};

pub(super) fn three_way(schema: &Node, last: &Fields, wanted: &Fields, live: &Fields) -> Result<Fields, String> {
    let changes = Half::Changes.fields(Some(schema), live, wanted, false, &Trail::Root)?;
    let mut patch = Half::Deletions.fields(Some(schema), last, wanted, false, &Trail::Root)?;
    combine(Some(schema), &mut patch, changes);
    Ok(patch)
}

/// The two differences that a patch is made of.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Half {
    /// What the manifest adds to the stored object, or changes in it.
    Changes,
    /// What the last apply stated, and the manifest does not.
    Deletions,
}

impl Half {
    /// `exclusive` says that the mapping is a choice, such as a volume's source, which keeps only the wanted fields.
    fn fields(
        self,
        node: Option<&Node>,
        from: &Fields,
        wanted: &Fields,
        exclusive: bool,
        at: &Trail<'_>,
    ) -> Result<Fields, String> {
        let mut patch = Fields::new();
        for (name, value) in wanted {
            let (node, at) = (child(node, name), at.field(name));
            let exclusive = node.is_some_and(|node| node.patch_retain_keys);
            match (from.get(name), value, MergedList::of(node)) {
                (Some(Value::Object(from)), Value::Object(wanted), _) => {
                    let inner = self.fields(node, from, wanted, exclusive, &at)?;
                    patch.extend((!inner.is_empty()).then(|| (name.clone(), inner.into())));
                }
                (Some(Value::Array(from)), Value::Array(wanted), Some(list)) => {
                    let ListPatch { items, deleted_scalars, order } = self.list(list, from, wanted, exclusive, &at)?;
                    let parts = [("", items), (DELETE_SCALARS, deleted_scalars), (SET_ORDER, order)];
                    let parts = parts.into_iter().filter(|(_, part)| !part.is_empty());
                    patch.extend(parts.map(|(prefix, part)| (format!("{prefix}{name}"), part.into())));
                }
                (from, ..) if self == Self::Changes && from != Some(value) => {
                    patch.insert(name.clone(), value.clone());
                }
                _ => {}
            }
        }
        let mut unwanted = from.iter().filter(|(name, _)| !wanted.contains_key(*name));
        if self == Self::Deletions {
            patch.extend(unwanted.clone().map(|(name, _)| (name.clone(), Value::Null)));
        }
        if exclusive && (!patch.is_empty() || unwanted.any(|(_, value)| !value.is_null())) {
            let retained: Vec<_> = wanted.iter().filter(|(_, value)| !value.is_null()).map(|(name, _)| name).collect();
            patch.extend((!retained.is_empty()).then(|| (RETAIN_KEYS.into(), json!(retained))));
        }
        Ok(patch)
    }

    fn list(
        self,
        list: MergedList<'_>,
        from: &[Value],
        wanted: &[Value],
        exclusive: bool,
        at: &Trail<'_>,
    ) -> Result<ListPatch, String> {
        let mut patch = ListPatch::default();
        if from.is_empty() {
            patch.items.extend(wanted.iter().filter(|_| self == Self::Changes).cloned());
            return Ok(patch);
        }
        if let Some(key) = list.key
            && from.iter().chain(wanted).any(|item| item.get(key).is_none())
        {
            let path = FieldPath::from(at);
            return Err(format!("every item of {path} needs `{key}`, in this manifest and in the one last applied"));
        }

        let mut deletions = Vec::new();
        for pair in pairs(list, from, wanted) {
            match (self, pair, list.key) {
                (_, (Some(Value::Object(from)), Some((index, Value::Object(item)))), Some(key)) => {
                    let mut inner = self.fields(list.item, from, item, exclusive, &at.index(index))?;
                    if !inner.is_empty() {
                        inner.insert(key.into(), item[key].clone());
                        patch.items.push(inner.into());
                    }
                }
                (Self::Changes, (None, Some((_, item))), _) => patch.items.push(item.clone()),
                (Self::Deletions, (Some(item), None), Some(key)) => {
                    deletions.push(json!({key: item[key], DIRECTIVE: "delete"}));
                }
                (Self::Deletions, (Some(item), None), None) => patch.deleted_scalars.push(item.clone()),
                _ => {}
            }
        }
        patch.deleted_scalars.dedup();

        let positions = list.positions(wanted);
        patch.items.sort_by_cached_key(|item| positions.get(&*list.name(item)).copied());
        let mut ahead = wanted.iter();
        if !patch.items.iter().all(|item| ahead.any(|next| list.name(next) == list.name(item))) {
            let (path, key) = (FieldPath::from(at), list.key.unwrap_or("value"));
            return Err(format!(
                "{path} has items with the same `{key}` and others between them, which no patch can order"
            ));
        }
        patch.items.append(&mut deletions);

        let mut names: Vec<_> = from.iter().map(|item| list.name(item)).collect();
        if list.key.is_none() {
            // kubectl has sorted a list of scalars by the time that it compares the order.
            names.sort();
        }
        let reordered = self == Self::Changes && !names.into_iter().eq(wanted.iter().map(|item| list.name(item)));
        if reordered || !patch.items.is_empty() || !patch.deleted_scalars.is_empty() {
            let only_key = |item: &Value| list.key.map_or_else(|| item.clone(), |key| json!({key: item[key]}));
            patch.order = wanted.iter().map(only_key).collect();
        }
        Ok(patch)
    }
}

#[derive(Default)]
struct ListPatch {
    items: Vec<Value>,
    deleted_scalars: Vec<Value>,
    order: Vec<Value>,
}

/// An old item and a wanted one, with its index, that have the same key.
type Pair<'a> = (Option<&'a Value>, Option<(usize, &'a Value)>);

/// Pairs items in the order of their keys. Those that share a key pair up from the last, as kubectl's sort leaves them.
fn pairs<'a>(list: MergedList<'_>, from: &'a [Value], wanted: &'a [Value]) -> impl Iterator<Item = Pair<'a>> {
    let mut by_key = BTreeMap::<Cow<'a, str>, (Vec<_>, Vec<_>)>::new();
    from.iter().for_each(|item| by_key.entry(list.name(item)).or_default().0.push(item));
    wanted.iter().enumerate().for_each(|item| by_key.entry(list.name(item.1)).or_default().1.push(item));
    by_key.into_values().flat_map(|(mut from, mut wanted)| {
        std::iter::from_fn(move || Some((from.pop(), wanted.pop())).filter(|pair| !matches!(pair, (None, None))))
    })
}

/// Lays the changes over the deletions.
fn combine(node: Option<&Node>, patch: &mut Fields, changes: Fields) {
    for (name, change) in changes {
        let node = child(node, &name);
        let order = || patch.get(&format!("{SET_ORDER}{name}")).map_or(&[][..], Json::items);
        let positions = MergedList::of(node).map(|list| (list, list.positions(order())));
        match (patch.get_mut(&name), change, positions) {
            (Some(Value::Object(deletions)), Value::Object(changes), _) => combine(node, deletions, changes),
            (Some(Value::Array(items)), Value::Array(changes), Some((list, positions))) => {
                list.absorb(items, changes.into_iter(), |item, change| combine(list.item, item, change));
                items.sort_by_cached_key(|item| match is_deletion(item) {
                    true => usize::MAX,
                    false => positions.get(&*list.name(item)).copied().unwrap_or_default(),
                });
            }
            (_, change, _) => drop(patch.insert(name, change)),
        }
    }
}
