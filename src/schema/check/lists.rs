//! Lists whose items must be unique: `x-kubernetes-list-type` `set` and `map`.

use foldhash::{HashMap, HashMapExt};
use serde_json::Value;

use super::wording::{self, Quoting};
use crate::finding::{Code, Finding};
use crate::schema::{ListType, Node, Type};
use crate::syntax::{Trail, Version};

/// From this release an item needs only one of its keys.
const OPTIONAL_KEYS: Version = Version(34);

/// What tells an item from the others: itself in a set, and its keys or their defaults in a map.
pub(super) fn identity<'a>(list: &'a Node, item: &'a Value) -> Vec<Option<&'a Value>> {
    let ListType::Map(keys) = &list.list_type else { return vec![Some(item)] };
    let default = |key: &str| list.items.as_ref().filter(|_| item.is_object())?.properties.get(key)?.default.as_ref();
    keys.iter().map(|key| item.get(key).or_else(|| default(key))).collect()
}

/// Reports each item that repeats an earlier one.
pub(super) fn check_unique(list: &Node, items: &[Value], at: &Trail<'_>, quoting: Quoting, out: &mut Vec<Finding>) {
    if items.len() < 2 || list.list_type == ListType::Atomic {
        return;
    }
    let mut seen = HashMap::with_capacity(items.len());
    let has_keys = |item: &Value| item.is_object() || item.is_null();
    if list.list_type != ListType::Set && !items.iter().all(has_keys) {
        return;
    }
    for (index, item) in items.iter().enumerate() {
        let first = *seen.entry(identity(list, item)).or_insert(index);
        if first == index {
            continue;
        }
        let message = match &list.list_type {
            ListType::Map(keys) => {
                let shown = |(key, value): (&String, Option<&Value>)| match value.and_then(|value| quoting.quote(value))
                {
                    Some(value) => format!("{key} {value}"),
                    None => key.clone(),
                };
                let keys: Vec<_> = keys.iter().zip(identity(list, item)).map(shown).collect();
                format!("item {first} already has the same {}", keys.join(" and "))
            }
            _ => format!("item {first} is already {}", quoting.quote(item).as_deref().unwrap_or("the same")),
        };
        out.push(Finding::new(Code::DuplicateValue, message).at(&at.index(index)));
    }
}

/// Server-side apply must be able to name each item (`listItemToPathElement`), and no two alike.
pub(super) fn check_applied(
    list: &Node,
    items: &[Value],
    at: &Trail<'_>,
    version: Version,
    quoting: Quoting,
    out: &mut Vec<Finding>,
) {
    let before = out.len();
    for (index, item) in items.iter().enumerate() {
        let at = &at.index(index);
        match (&list.list_type, item) {
            (ListType::Atomic, _) => return,
            (ListType::Map(keys), Value::Object(fields)) if !keys.iter().all(|key| fields.contains_key(key)) => {
                let missing: Vec<_> =
                    keys.iter().zip(identity(list, item)).filter(|(_, value)| value.is_none()).collect();
                if version < OPTIONAL_KEYS || missing.len() == keys.len() {
                    out.extend(missing.into_iter().map(|(key, _)| {
                        let message =
                            format!("{key} is required: server-side apply tells this list's items apart by it");
                        Finding::new(Code::MissingField, message).at(&at.field(key))
                    }));
                }
            }
            (ListType::Map(_), Value::Object(_)) => {}
            (ListType::Map(_), _) => out.push(wording::wrong_type(Type::Object, item, at, quoting)),
            (ListType::Set, Value::Null | Value::Array(_) | Value::Object(_)) => {
                let message =
                    format!("server-side apply takes only scalars in a set, found {}", quoting.describe(item));
                out.push(Finding::new(Code::WrongType, message).at(at));
            }
            (ListType::Set, _) => {}
        }
    }
    if out.len() == before {
        check_unique(list, items, at, quoting, out);
    }
}
