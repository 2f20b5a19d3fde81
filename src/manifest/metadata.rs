//! kubectl decodes a document's `metadata` into its Go type before it sends anything (`metadataValidatingDecoder`).

use serde_json::Value;

use crate::finding::{Code, Finding};
use crate::syntax::Trail;

/// The Go types in `ObjectMeta`.
#[derive(Clone, Copy)]
enum Type {
    Text,
    Integer,
    Boolean,
    Time,
    Map(&'static Type),
    List(&'static Type),
    Struct(fn(&str) -> Option<Type>),
}

fn object_meta(field: &str) -> Option<Type> {
    Some(match field {
        "name" | "generateName" | "namespace" | "selfLink" | "uid" | "resourceVersion" => Type::Text,
        "generation" | "deletionGracePeriodSeconds" => Type::Integer,
        "creationTimestamp" | "deletionTimestamp" => Type::Time,
        "labels" | "annotations" => Type::Map(&Type::Text),
        "finalizers" => Type::List(&Type::Text),
        "ownerReferences" => Type::List(&Type::Struct(owner_reference)),
        "managedFields" => Type::List(&Type::Struct(|_| None)),
        _ => return None,
    })
}

fn owner_reference(field: &str) -> Option<Type> {
    match field {
        "apiVersion" | "kind" | "name" | "uid" => Some(Type::Text),
        "controller" | "blockOwnerDeletion" => Some(Type::Boolean),
        _ => None,
    }
}

/// Reports each value in `metadata` for which kubectl would refuse the document. The value is then quoted or emptied,
/// so that the rest of the object can be checked and no later stage reports it again.
pub(super) fn check_and_mend(object: &mut Value, findings: &mut Vec<Finding>) {
    if let Some(metadata) = object.get_mut("metadata") {
        walk(metadata, Type::Struct(object_meta), &Trail::Root.field("metadata"), findings);
    }
}

fn walk(value: &mut Value, wanted: Type, trail: &Trail, findings: &mut Vec<Finding>) {
    match (wanted, value) {
        (_, Value::Null) | (Type::Text, Value::String(_)) | (Type::Boolean, Value::Bool(_)) => {}
        (Type::Integer, Value::Number(number)) if number.is_i64() => {}
        (Type::Time, Value::String(text)) if chrono::DateTime::parse_from_rfc3339(text).is_ok() => {}
        (Type::Map(entry), Value::Object(map)) => {
            map.iter_mut().for_each(|(key, value)| walk(value, *entry, &trail.key(key), findings));
        }
        (Type::List(item), Value::Array(items)) => {
            items.iter_mut().enumerate().for_each(|(index, value)| walk(value, *item, &trail.index(index), findings));
        }
        (Type::Struct(type_of), Value::Object(map)) => {
            for (name, value) in map {
                if let Some(wanted) = type_of(name) {
                    walk(value, wanted, &trail.field(name), findings);
                }
            }
        }
        (_, value) => findings.push(mend(value, wanted).at(trail)),
    }
}

fn mend(value: &mut Value, wanted: Type) -> Finding {
    let found = match value {
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::Array(_) => "a list",
        Value::Object(_) => "a mapping",
        _ => "a string",
    };
    let is_unquoted = matches!(wanted, Type::Text) && (value.is_boolean() || value.is_number());
    let (expected, stand_in) = match wanted {
        Type::Text if is_unquoted => ("a string", value.to_string().into()),
        Type::Text => ("a string", "".into()),
        Type::Integer => ("an integer", 0.into()),
        Type::Boolean => ("a boolean", false.into()),
        Type::Time => ("a time such as 2025-03-04T05:06:07Z", Value::Null),
        Type::List(_) => ("a list", Value::Array(Vec::new())),
        Type::Map(_) | Type::Struct(_) => ("a mapping", Value::Object(Default::default())),
    };
    *value = stand_in;
    let message = format!("expected {expected}, found {found}, so kubectl refuses the file");
    let finding = Finding::new(Code::WrongType, message).by("reader");
    if is_unquoted { finding.help("put the value in quotes") } else { finding }
}
