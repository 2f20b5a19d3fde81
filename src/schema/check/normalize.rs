//! What the server does to a custom resource without being asked: pruning it and filling in defaults.

use std::sync::LazyLock;

use serde_json::Value;

use super::resource;
use crate::schema::Node;
use crate::syntax::Trail;

/// What etcd stores of one object. Defaults of lists whose items have defaults multiply, so a small schema can pass it.
const MAX_DEFAULTED_BYTES: usize = 3 << 19;

/// What stands for a schema below `additionalProperties: true`, or for the items of a list that has none.
static UNDECLARED: LazyLock<Node> = LazyLock::new(Node::default);

/// Told of each pruned field: the schema of its parent, and its path.
pub type OnPruned<'a> = &'a mut dyn FnMut(&Node, &Trail<'_>);

/// Removes the fields that the schema does not declare (`pruning.Prune`).
pub fn prune(node: &Node, is_resource: bool, value: &mut Value, at: &Trail<'_>, pruned: OnPruned<'_>) {
    if !node.checks.as_ref().is_some_and(|checks| checks.never_pruned) {
        prune_within(node, is_resource, false, value, at, pruned);
    }
}

/// A list that preserves unknown fields passes that on to its items; an object does not to its declared fields.
fn prune_within(node: &Node, is_resource: bool, keep: bool, value: &mut Value, at: &Trail<'_>, pruned: OnPruned<'_>) {
    let keep = keep || node.preserve_unknown;
    match value {
        Value::Object(fields) => fields.retain(|name, field| {
            if (is_resource || node.embedded) && resource::implicit_field(name).is_some() {
                return true;
            }
            match node.enter(name, at) {
                (Some(child), at) => prune_within(child, false, false, field, &at, pruned),
                // Validation refuses these, but what is inside them is pruned first.
                (None, at) if node.checks.as_ref().is_some_and(|checks| checks.closed) => {
                    prune_within(&UNDECLARED, false, false, field, &at, pruned)
                }
                _ if keep => {}
                (None, at) => {
                    pruned(node, &at);
                    return false;
                }
            }
            true
        }),
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                prune_within(node.items.as_deref().unwrap_or(&UNDECLARED), false, keep, item, &at.index(index), pruned);
            }
        }
        _ => {}
    }
}

/// Removes null fields that are neither nullable nor defaulted (`PruneNonNullableNullsWithoutDefaults`).
pub fn drop_nulls(node: &Node, value: &mut Value) {
    match (value, &node.items) {
        (Value::Object(fields), _) => fields.retain(|name, field| {
            node.child(name).is_none_or(|child| {
                drop_nulls(child, field);
                !field.is_null() || child.nullable || child.default.is_some()
            })
        }),
        (Value::Array(items), Some(item_node)) => items.iter_mut().for_each(|item| drop_nulls(item_node, item)),
        _ => {}
    }
}

/// Puts defaults in place of absent fields and of nulls that are not allowed (`defaulting.Default`). Returns false if
/// it gave up, because they would make the object too large.
pub fn fill_defaults(node: &Node, value: &mut Value) -> bool {
    let mut room = MAX_DEFAULTED_BYTES;
    fill_within(node, value, &mut room).is_some()
}

fn fill_within(node: &Node, value: &mut Value, room: &mut usize) -> Option<()> {
    let mut copy = |name: &str, default: &Value| {
        *room = room.checked_sub(name.len() + least_bytes(default))?;
        Some(default.clone())
    };
    if let Some(default) = node.default.as_ref().filter(|_| value.is_null() && !node.nullable) {
        *value = copy("", default)?;
    }
    match (value, &node.items) {
        _ if !node.defaults_below => {}
        (Value::Object(fields), _) => {
            for (name, child) in &node.properties {
                if let Some(default) = child.default.as_ref().filter(|_| !fields.contains_key(name)) {
                    fields.insert(name.clone(), copy(name, default)?);
                }
            }
            for (name, field) in fields {
                if let Some(child) = node.child(name) {
                    fill_within(child, field, room)?;
                }
            }
        }
        (Value::Array(items), Some(item_node)) => {
            items.iter_mut().try_for_each(|item| fill_within(item_node, item, room))?
        }
        _ => {}
    }
    Some(())
}

/// No more than the value's size as JSON, with the comma after it.
fn least_bytes(value: &Value) -> usize {
    2 + match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(least_bytes).sum(),
        Value::Object(fields) => fields.iter().map(|(name, field)| name.len() + least_bytes(field)).sum(),
        _ => 0,
    }
}
