//! What every resource has whatever its schema says: `apiVersion`, `kind` and `metadata`.

use std::sync::LazyLock;

use serde_json::{Map, Value};

use super::values::as_integer;
use super::wording::{self, Quoting};
use crate::finding::Finding;
use crate::schema::builtin::{self, Builtins};
use crate::schema::{Node, Type};
use crate::syntax::{Json, Trail, names};

static TEXT: LazyLock<Node> =
    LazyLock::new(|| Node { ty: Type::String, written_type: Type::String, ..Node::default() });

/// `ObjectMeta`, which is the same in every embedded release.
pub(super) static OBJECT_META: LazyLock<&Node> = LazyLock::new(|| Builtins::nearest(builtin::DEFAULT).object_meta());

/// The schema that a field of this name has in any resource.
pub fn implicit_field(name: &str) -> Option<&'static Node> {
    match name {
        "apiVersion" | "kind" => Some(&TEXT),
        "metadata" => Some(&OBJECT_META),
        _ => None,
    }
}

/// Calls `visit` on each resource embedded in a custom resource, with its path.
pub fn each_embedded(node: &Node, value: &Value, at: &Trail<'_>, visit: &mut dyn FnMut(&Value, &Trail<'_>)) {
    if !node.embeds {
        return;
    }
    if node.embedded && value.is_object() {
        visit(value, at);
    }
    for (name, field) in value.entries() {
        if let (Some(child), at) = node.enter(name, at) {
            each_embedded(child, field, &at, visit);
        }
    }
    if let Some(item_node) = &node.items {
        value
            .items()
            .iter()
            .enumerate()
            .for_each(|(index, item)| each_embedded(item_node, item, &at.index(index), visit));
    }
}

/// An embedded resource must say what it is (`validateEmbeddedResource`).
pub(super) fn check_type_fields(resource: &Map<String, Value>, at: &Trail<'_>, out: &mut Vec<Finding>) {
    type Test = fn(&str) -> bool;
    let fields: [(&str, &str, Test); 2] = [
        ("apiVersion", "a version, or a group and a version such as apps/v1", |text| {
            !text.is_empty() && text.matches('/').count() <= 1
        }),
        ("kind", "a kind such as ConfigMap", |text| names::dns_1035_label(&text.to_lowercase()).is_ok()),
    ];
    for (name, expected, is_valid) in fields {
        let at = &at.field(name);
        out.extend(match resource.get(name) {
            None => Some(wording::missing(name, at)),
            Some(value @ Value::String(text)) => {
                (!is_valid(text)).then(|| wording::must_be(expected, value, at, Quoting::Short))
            }
            Some(other) => Some(wording::wrong_type(Type::String, other, at, Quoting::Short)),
        });
    }
}

/// The fields that the scale subresource reads must suit it (`ValidateScaleSpec`, `ValidateScaleStatus`).
pub(super) fn check_scale([desired, actual, selector]: &[String; 3], object: &Value, out: &mut Vec<Finding>) {
    type Test = fn(&Value) -> bool;
    let is_count: Test = |value| as_integer(value).is_some_and(|count| (0..=i32::MAX.into()).contains(&count));
    let count = "a count from 0 to 2147483647";
    for (path, expected, suits) in
        [(desired, count, is_count), (actual, count, is_count), (selector, "a string", Value::is_string)]
    {
        let Some(steps) = path.strip_prefix('.') else { continue };
        let mut steps = steps.split('.');
        let mut value = Some(object);
        // Anything but a mapping or a null on the way is a fault too.
        let mut arrived = false;
        while let Some(Value::Object(fields)) = value.filter(|_| !arrived) {
            value = steps.next().and_then(|step| fields.get(step));
            arrived = steps.clone().next().is_none();
        }
        if let Some(value) = value.filter(|value| if arrived { !suits(value) } else { !value.is_null() }) {
            let expected = format!("{expected}, since the scale subresource reads it");
            out.push(wording::must_be(&expected, value, &Trail::Root, Quoting::Short).at(path.as_str()));
        }
    }
}
