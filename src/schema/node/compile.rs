//! From a schema as JSON, in a CRD or in an `/openapi/v3` document, to a [`Node`].

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use serde_json::{Number, Value};

use super::{Bound, Checks, ListType, Node, Pattern, Rule, Type};
use crate::schema::rules::Rules;
use crate::syntax::Json;

impl Node {
    /// Compiles a schema. `resolve` gives the node for a `$ref`, which it is handed as written.
    ///
    /// Built-in scalars are known by their published shape: `Quantity` is a `oneOf` of string and number, and
    /// `IntOrString` has the format `int-or-string`. In a built-in kind, an object with neither `properties` nor
    /// `additionalProperties`, such as `RawExtension`, holds anything.
    pub fn compile(schema: &Value, resolve: &mut dyn FnMut(&str) -> Arc<Node>) -> Arc<Self> {
        Compiler { resolve: Some(resolve), ..Compiler::default() }.node(schema)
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
            checks: self.checks.clone(),
            ..*self
        }
    }

    /// This node with other checks.
    pub(in crate::schema) fn amended(&self, amend: impl FnOnce(&mut Checks)) -> Arc<Self> {
        let mut node = self.copy();
        amend(node.checks.get_or_insert_default());
        Arc::new(Self { digest: node.contents_digest(), ..node })
    }

    fn contents_digest(&self) -> u64 {
        let hasher = FixedState::default();
        let properties = self.properties.iter().map(|field| hasher.hash_one(field)).fold(0, u64::wrapping_add);
        hasher.hash_one((
            (self.ty, self.written_type, &self.format, self.nullable, properties, &self.additional, &self.items),
            (&self.required, &self.default, &self.choices, &self.checks, self.rules.written()),
            (&self.list_type, self.atomic_map, self.preserve_unknown, self.embedded),
            (self.patch_merge, self.patch_retain_keys, &self.patch_merge_key),
        ))
    }
}

type Resolve<'a> = &'a mut dyn FnMut(&str) -> Arc<Node>;

/// Compiles schemas, keeping one copy of each distinct subtree: real CRDs repeat most of theirs many times.
#[derive(Default)]
pub struct Compiler<'a> {
    resolve: Option<Resolve<'a>>,
    seen: HashMap<u64, Arc<Node>>,
}

impl Compiler<'_> {
    /// Compiles one schema.
    pub fn node(&mut self, schema: &Value) -> Arc<Node> {
        let reference = match schema["allOf"].items() {
            [only] => only["$ref"].as_str(),
            _ => schema["$ref"].as_str(),
        };
        let target = reference.zip(self.resolve.as_mut()).map(|(name, resolve)| resolve(name));
        let mut node = match &target {
            Some(target) if schema.entries().all(|(keyword, value)| leaves_target_alone(keyword, value)) => {
                return target.clone();
            }
            Some(target) => target.copy(),
            None => typed(schema),
        };
        for (keyword, value) in schema.entries().filter(|(_, value)| !value.is_null()) {
            self.read_shape(&mut node, keyword, value, schema);
            if target.is_none() {
                self.read_check(&mut node, keyword, value, schema);
            }
        }
        if node.patch_merge && node.ty == Type::Array && schema["x-kubernetes-list-type"].is_null() {
            node.list_type = node.patch_merge_key.clone().map_or(ListType::Set, |key| ListType::Map(vec![key]));
        }
        let span = node.checks.as_ref().map(|checks| match node.ty {
            Type::Array => checks.items,
            Type::Object => checks.fields,
            _ => checks.length,
        });
        node.max_size = span.and_then(|span| span.max).map(|max| max.max(0).unsigned_abs());
        let children = || node.properties.values().chain(&node.additional).chain(&node.items);
        (node.embeds, node.defaults_below) = (
            node.embedded || children().any(|child| child.embeds),
            children().any(|child| child.default.is_some() || child.defaults_below),
        );
        node.digest = node.contents_digest();
        self.seen.entry(node.digest).or_insert_with(|| Arc::new(node)).clone()
    }

    fn read_shape(&mut self, node: &mut Node, keyword: &str, value: &Value, schema: &Value) {
        match keyword {
            "format" => node.format = value.text().into(),
            "nullable" => node.nullable = value.is_true(),
            "properties" => {
                node.properties = value.entries().map(|(name, field)| (name.clone(), self.node(field))).collect()
            }
            "additionalProperties" if value.is_object() => node.additional = Some(self.node(value)),
            "additionalProperties" if value.is_true() => {
                node.additional = Some(self.node(&serde_json::json!({"nullable": true})));
            }
            "items" => node.items = Some(self.node(value)),
            "required" => node.required = strings(value),
            "default" => node.default = Some(value.clone()),
            "enum" => node.choices = value.items().to_vec(),
            "x-kubernetes-list-type" => {
                node.list_type = match value.text() {
                    "set" => ListType::Set,
                    "map" => ListType::Map(strings(&schema["x-kubernetes-list-map-keys"])),
                    _ => ListType::Atomic,
                };
            }
            "x-kubernetes-map-type" => node.atomic_map = value == "atomic",
            "x-kubernetes-preserve-unknown-fields" => node.preserve_unknown = value.is_true(),
            "x-kubernetes-embedded-resource" => node.embedded = value.is_true(),
            "x-kubernetes-patch-strategy" => {
                node.patch_merge = value.text().contains("merge");
                node.patch_retain_keys = value.text().contains("retainKeys");
            }
            "x-kubernetes-patch-merge-key" => node.patch_merge_key = Some(value.text().into()),
            "x-kubernetes-validations" => {
                node.rules = Rules::new(value.items().iter().map(rule).collect());
            }
            _ => {}
        }
    }

    fn read_check(&mut self, node: &mut Node, keyword: &str, value: &Value, schema: &Value) {
        let number = || value.as_f64().and_then(Number::from_f64);
        let bound = |exclusive: &str| number().map(|limit| Bound { limit, exclusive: schema[exclusive].is_true() });
        let mut nodes = || value.items().iter().map(|branch| self.node(branch)).collect();
        let checks = &mut node.checks;
        match keyword {
            "allOf" | "anyOf" | "oneOf" if value.items().is_empty() => {}
            "minimum" => checks.get_or_insert_default().minimum = bound("exclusiveMinimum"),
            "maximum" => checks.get_or_insert_default().maximum = bound("exclusiveMaximum"),
            "multipleOf" => checks.get_or_insert_default().multiple_of = number(),
            "minLength" => checks.get_or_insert_default().length.min = value.as_i64().unwrap_or(0),
            "maxLength" => checks.get_or_insert_default().length.max = value.as_i64(),
            "minItems" => checks.get_or_insert_default().items.min = value.as_i64().unwrap_or(0),
            "maxItems" => checks.get_or_insert_default().items.max = value.as_i64(),
            "minProperties" => checks.get_or_insert_default().fields.min = value.as_i64().unwrap_or(0),
            "maxProperties" => checks.get_or_insert_default().fields.max = value.as_i64(),
            "additionalProperties" if value == false => checks.get_or_insert_default().closed = true,
            "pattern" if value != "" => checks.get_or_insert_default().pattern = Some(Pattern::new(value.text())),
            "allOf" => checks.get_or_insert_default().all_of = nodes(),
            "anyOf" => checks.get_or_insert_default().any_of = nodes(),
            "oneOf" => checks.get_or_insert_default().one_of = nodes(),
            "not" => checks.get_or_insert_default().not = Some(self.node(value)),
            _ => {}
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

fn typed(schema: &Value) -> Node {
    let written_type = match schema["type"].text() {
        "object" => Type::Object,
        "array" => Type::Array,
        "string" => Type::String,
        "integer" => Type::Integer,
        "number" => Type::Number,
        "boolean" => Type::Boolean,
        _ => Type::Any,
    };
    let may_be = |name: &str| schema["oneOf"].items().iter().any(|choice| choice["type"] == name);
    let ty = match written_type {
        _ if schema["x-kubernetes-int-or-string"].is_true() => Type::IntOrString,
        Type::Any if schema["format"] == "int-or-string" => Type::IntOrString,
        Type::Any if may_be("string") && may_be("number") => Type::Quantity,
        written => written,
    };
    Node { ty, written_type, ..Node::default() }
}

fn rule(written: &Value) -> Rule {
    let text = |field: &str| written[field].text().to_owned();
    Rule {
        rule: text("rule"),
        message: text("message"),
        message_expression: text("messageExpression"),
        field_path: text("fieldPath"),
        optional_old_self: written["optionalOldSelf"].is_true(),
    }
}

fn strings(list: &Value) -> Vec<String> {
    list.items().iter().map(|item| item.text().into()).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn equal_subtrees_are_shared_whatever_their_descriptions() {
        let root = Compiler::default().node(&json!({"properties": {
            "a": {"type": "string", "maxLength": 3, "description": "one"},
            "b": {"type": "string", "maxLength": 3, "nullable": false, "required": []},
            "c": {"type": "string", "maxLength": 4},
        }}));
        assert!(Arc::ptr_eq(&root.properties["a"], &root.properties["b"]));
        assert_eq!((root.properties["a"].max_size, root.properties["c"].max_size), (Some(3), Some(4)));
    }

    #[test]
    fn keywords_beside_a_reference_amend_a_copy() {
        let quantity = Compiler::default().node(&json!({"oneOf": [{"type": "string"}, {"type": "number"}]}));
        let compile = |schema| Node::compile(&schema, &mut |_| quantity.clone());
        assert!(Arc::ptr_eq(&compile(json!({"allOf": [{"$ref": "q"}], "default": {}})), &quantity));
        let amended = compile(json!({"allOf": [{"$ref": "q"}], "default": "1"}));
        assert_eq!((amended.ty, &amended.default), (Type::Quantity, &Some(json!("1"))));
    }
}
