//! From a schema as JSON, in a CRD or in an `/openapi/v3` document, to a [`Node`].

use std::sync::{Arc, LazyLock};

use serde::Deserialize;
use serde_json::Value;

use super::{ListType, Node, Rule, Type};
use crate::schema::rules::Rules;
use crate::syntax::Json;

/// Most nodes of any schema are one of these and say nothing more, so all schemas share them.
static PLAIN_LEAVES: LazyLock<[Arc<Node>; 6]> = LazyLock::new(|| {
    use Type::{Boolean, Integer, String};
    [(String, ""), (Boolean, ""), (Integer, "int32"), (Integer, "int64"), (Integer, ""), (String, "date-time")]
        .map(|(ty, format)| Arc::new(Node { ty, format: format.into(), ..Node::default() }))
});

impl Node {
    /// Compiles a schema. `resolve` gives the node for a `$ref`, which it is handed as written.
    ///
    /// Built-in scalars are known by their published shape: `Quantity` is a `oneOf` of string and number, and
    /// `IntOrString` has the format `int-or-string`. In a built-in kind, an object with neither `properties` nor
    /// `additionalProperties`, such as `RawExtension`, holds anything.
    pub fn compile(schema: &Value, resolve: &mut dyn FnMut(&str) -> Arc<Node>) -> Arc<Self> {
        let reference = match schema["allOf"].items() {
            [only] => only["$ref"].as_str(),
            _ => schema["$ref"].as_str(),
        };
        let mut node = match reference.map(&mut *resolve) {
            Some(target) if schema.entries().all(|(keyword, value)| leaves_target_alone(keyword, value)) => {
                return target;
            }
            Some(target) => target.copy(),
            None => Self { ty: type_of(schema), ..Self::default() },
        };
        if reference.is_none()
            && schema.entries().all(|(keyword, _)| matches!(keyword.as_str(), "type" | "format" | "description"))
            && let Some(leaf) =
                PLAIN_LEAVES.iter().find(|leaf| leaf.ty == node.ty && leaf.format == schema["format"].text())
        {
            return leaf.clone();
        }
        for (keyword, value) in schema.entries().filter(|(_, value)| !value.is_null()) {
            node.read(keyword, value, schema, resolve);
        }
        Arc::new(node)
    }

    fn read(&mut self, keyword: &str, value: &Value, schema: &Value, resolve: &mut dyn FnMut(&str) -> Arc<Node>) {
        match keyword {
            "format" => self.format = value.text().into(),
            "nullable" => self.nullable = value.is_true(),
            "properties" => {
                self.properties =
                    value.entries().map(|(name, child)| (name.clone(), Self::compile(child, resolve))).collect();
            }
            "additionalProperties" if value.is_object() => self.additional = Some(Self::compile(value, resolve)),
            "additionalProperties" if value.is_true() => {
                self.additional = Some(Arc::new(Self { nullable: true, ..Self::default() }));
            }
            "items" => self.items = Some(Self::compile(value, resolve)),
            "required" => self.required = strings(value),
            "default" => self.default = Some(value.clone()),
            "enum" => self.choices = value.items().to_vec(),
            "maxLength" if matches!(self.ty, Type::String | Type::IntOrString) => self.max_size = value.as_u64(),
            "maxItems" if self.ty == Type::Array => self.max_size = value.as_u64(),
            "maxProperties" if self.ty == Type::Object => self.max_size = value.as_u64(),
            "x-kubernetes-list-type" => {
                self.list_type = match value.text() {
                    "set" => ListType::Set,
                    "map" => ListType::Map(strings(&schema["x-kubernetes-list-map-keys"])),
                    _ => ListType::Atomic,
                };
            }
            "x-kubernetes-map-type" => self.atomic_map = value == "atomic",
            "x-kubernetes-preserve-unknown-fields" => self.preserve_unknown = value.is_true(),
            "x-kubernetes-embedded-resource" => self.embedded = value.is_true(),
            "x-kubernetes-patch-strategy" => {
                self.patch_merge = value.text().contains("merge");
                self.patch_retain_keys = value.text().contains("retainKeys");
            }
            "x-kubernetes-patch-merge-key" => self.patch_merge_key = Some(value.text().into()),
            "x-kubernetes-validations" => {
                self.rules =
                    Rules::new(value.items().iter().map(|rule| Rule::deserialize(rule).unwrap_or_default()).collect());
            }
            _ => {}
        }
    }

    /// A node like this one, sharing its children.
    fn copy(&self) -> Self {
        Self {
            format: self.format.clone(),
            properties: self.properties.clone(),
            additional: self.additional.clone(),
            items: self.items.clone(),
            required: self.required.clone(),
            default: self.default.clone(),
            choices: self.choices.clone(),
            list_type: self.list_type.clone(),
            patch_merge_key: self.patch_merge_key.clone(),
            rules: Rules::new(self.rules.written().to_vec()),
            constraints: self.constraints.clone(),
            ..*self
        }
    }
}

/// Whether a keyword beside a reference adds nothing to it. `default: {}` only marks a Go struct that is no pointer.
fn leaves_target_alone(keyword: &str, value: &Value) -> bool {
    match keyword {
        "default" => value.as_object().is_some_and(|fields| fields.is_empty()),
        other => matches!(other, "$ref" | "allOf" | "description"),
    }
}

fn type_of(schema: &Value) -> Type {
    if schema["x-kubernetes-int-or-string"].is_true() {
        return Type::IntOrString;
    }
    let may_be = |name: &str| schema["oneOf"].items().iter().any(|choice| choice["type"] == name);
    match schema["type"].text() {
        "object" => Type::Object,
        "array" => Type::Array,
        "string" => Type::String,
        "integer" => Type::Integer,
        "number" => Type::Number,
        "boolean" => Type::Boolean,
        _ if schema["format"] == "int-or-string" => Type::IntOrString,
        _ if may_be("string") && may_be("number") => Type::Quantity,
        _ => Type::Any,
    }
}

fn strings(list: &Value) -> Vec<String> {
    list.items().iter().map(|item| item.text().into()).collect()
}
