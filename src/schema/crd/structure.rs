//! Judging the schemas in a CRD: `ValidateStructural`, `ValidateCustomResourceDefinitionOpenAPISchema` and
//! `ValidateDefaults`.

use foldhash::HashSet;
use serde_json::Value;

use super::definition::Judge;
use crate::finding::Finding;
use crate::schema::check::{check_default, implicit_field};
use crate::schema::node::Compiler;
use crate::schema::{Node, rules};
use crate::syntax::{Json, Trail, names, re2};

const EMBEDDED: &str = "x-kubernetes-embedded-resource";
const INT_OR_STRING: &str = "x-kubernetes-int-or-string";
const LIST_KEYS: &str = "x-kubernetes-list-map-keys";
const LIST_TYPE: &str = "x-kubernetes-list-type";
const MAP_TYPE: &str = "x-kubernetes-map-type";
const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";
const RULES: &str = "x-kubernetes-validations";

const UNSUPPORTED: &[&str] =
    &["$ref", "$schema", "additionalItems", "definitions", "dependencies", "id", "patternProperties", "uniqueItems"];
/// What only the schema proper may say, and not an `allOf`, `anyOf`, `oneOf` or `not`.
const SHAPING: &[&str] = &[
    "additionalProperties",
    "default",
    "description",
    "nullable",
    "title",
    "type",
    EMBEDDED,
    INT_OR_STRING,
    LIST_KEYS,
    LIST_TYPE,
    MAP_TYPE,
    PRESERVE,
    RULES,
];
/// What the root may not say if status is a subresource, which is validated on its own. Even an empty one counts.
const SPANNING_STATUS: &[&str] = &[
    "allOf",
    "anyOf",
    "default",
    "definitions",
    "enum",
    "maxProperties",
    "minProperties",
    "not",
    "oneOf",
    "patternProperties",
    EMBEDDED,
    INT_OR_STRING,
    LIST_KEYS,
    MAP_TYPE,
];

/// Judges the schema of each version of `spec`.
pub(super) fn validate(judge: &mut Judge<'_>, spec: &Value, old_spec: Option<&Value>, at: &Trail<'_>) {
    // A CRD that predates structural schemas is not held to them while it keeps this setting.
    if [Some(spec), old_spec].iter().all(|spec| spec.is_some_and(|spec| spec["preserveUnknownFields"].is_true())) {
        return;
    }
    let mut compiler = Compiler::default();
    let old_versions = old_spec.map(|old| old["versions"].items()).unwrap_or_default();
    let mut judged: HashSet<_> =
        old_versions.iter().map(|old| compiler.node(&old["schema"]["openAPIV3Schema"]).digest).collect();
    let mut old_faults = Vec::new();
    for old in old_versions {
        let mut judge = Judge { release: judge.release, out: &mut old_faults };
        judge.schema(&old["schema"]["openAPIV3Schema"], Place { strict_lists: true, ..Place::ROOT }, &Trail::Root);
    }
    // Two rules on lists came late, and bind only CRDs that never broke them.
    let place = Place { strict_lists: old_faults.is_empty(), ..Place::ROOT };
    for (index, version) in spec["versions"].items().iter().enumerate() {
        let (schema, at) = (&version["schema"]["openAPIV3Schema"], &at.index(index));
        let at = &at.field("schema");
        let at = &at.field("openAPIV3Schema");
        if !schema.is_object() {
            judge.fault(at, "each version needs a schema.openAPIV3Schema");
            continue;
        }
        let before = judge.out.len();
        let is_stated =
            |keyword: &str| has(schema, keyword) || schema[keyword].is_array() || schema[keyword].is_object();
        for keyword in
            SPANNING_STATUS.iter().filter(|keyword| version["subresources"]["status"].is_object() && is_stated(keyword))
        {
            judge.fault(&at.field(keyword), format!("{keyword} cannot be at the root while status is a subresource"));
        }
        judge.schema(schema, place, at);
        judge.declared_wherever_checked(schema, schema, at);
        if judge.out.len() > before {
            continue;
        }
        // Defaults and rules are judged once for a schema that versions share, and not again for a stored one.
        let root = compiler.node(schema);
        if judged.insert(root.digest) {
            defaults(&root, true, judge, at);
            if !judge.out[before..].iter().any(Finding::is_error) {
                rules::validate(&root, judge.release, at, judge.out);
            }
        }
    }
}

/// The server skips the defaults below `additionalProperties`.
fn defaults(node: &Node, is_root: bool, judge: &mut Judge<'_>, at: &Trail<'_>) {
    check_default(node, is_root, judge.release, &at.field("default"), judge.out);
    if !node.defaults_below {
        return;
    }
    let mut fields: Vec<_> = node.properties.iter().collect();
    fields.sort_by_key(|(name, _)| *name);
    for (name, field) in fields {
        defaults(field, false, judge, &at.field("properties").key(name));
    }
    if let Some(items) = &node.items {
        defaults(items, false, judge, &at.field("items"));
    }
}

/// Whether a keyword is set, to Go's mind: a zero value counts only where the field is a pointer.
fn has(schema: &Value, keyword: &str) -> bool {
    schema.get(keyword).is_some_and(|value| is_set(keyword, value))
}

fn is_set(keyword: &str, value: &Value) -> bool {
    let is_pointer = matches!(
        keyword,
        "default"
            | "$ref"
            | "not"
            | "items"
            | "additionalProperties"
            | "additionalItems"
            | "dependencies"
            | PRESERVE
            | LIST_TYPE
            | MAP_TYPE
    );
    match value {
        Value::Null => false,
        _ if is_pointer => true,
        Value::Bool(set) => *set,
        Value::Number(_) => true,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}

fn keywords(schema: &Value) -> impl Iterator<Item = (&str, &Value)> {
    schema.entries().map(|(keyword, value)| (keyword.as_str(), value)).filter(|(keyword, value)| is_set(keyword, value))
}

/// Calls `visit` on each schema under `allOf`, `anyOf`, `oneOf` and `not`.
fn each_branch(schema: &Value, at: &Trail<'_>, mut visit: impl FnMut(&Value, &Trail<'_>)) {
    for (keyword, value) in schema.entries() {
        match keyword.as_str() {
            "allOf" | "anyOf" | "oneOf" => {
                value
                    .items()
                    .iter()
                    .enumerate()
                    .for_each(|(index, branch)| visit(branch, &at.field(keyword).index(index)));
            }
            "not" if value.is_object() => visit(value, &at.field(keyword)),
            _ => {}
        }
    }
}

/// Where in a schema a node is.
#[derive(Clone, Copy)]
struct Place {
    is_root: bool,
    /// Within some resource's `apiVersion`, `kind` or `metadata`.
    in_metadata: bool,
    allows_defaults: bool,
    strict_lists: bool,
}

impl Place {
    const ROOT: Self = Self { is_root: true, in_metadata: false, allows_defaults: true, strict_lists: true };
}

impl Judge<'_> {
    fn schema(&mut self, schema: &Value, place: Place, at: &Trail<'_>) {
        self.any_keywords(schema, at);
        self.shape(schema, place, at);
        if place.is_root || schema[EMBEDDED].is_true() {
            self.resource(schema, place, at);
        }
        if has(schema, LIST_TYPE) || has(schema, LIST_KEYS) {
            self.list(schema, place, at);
        }
        for (index, rule) in schema[RULES].items().iter().enumerate() {
            self.rule(rule, &at.field(RULES).index(index));
        }
        self.branches(schema, 2, at);
        let inner = Place { is_root: false, ..place };
        for (name, field) in schema["properties"].entries() {
            let is_metadata = (place.is_root || schema[EMBEDDED].is_true()) && implicit_field(name).is_some();
            let place = Place {
                in_metadata: place.in_metadata || is_metadata,
                allows_defaults: place.allows_defaults && !(is_metadata && place.is_root),
                ..inner
            };
            self.schema(field, place, &at.field("properties").key(name));
        }
        if let entry @ Value::Object(_) = &schema["additionalProperties"] {
            let place = Place { allows_defaults: place.allows_defaults && !place.in_metadata, ..inner };
            self.schema(entry, place, &at.field("additionalProperties"));
        }
        if let items @ Value::Object(_) = &schema["items"] {
            self.schema(items, inner, &at.field("items"));
        }
    }

    /// The rules that hold inside `allOf` and its like too.
    fn any_keywords(&mut self, schema: &Value, at: &Trail<'_>) {
        for (keyword, value) in keywords(schema) {
            let at = &at.field(keyword);
            match keyword {
                "uniqueItems" => self.fault(at, "uniqueItems is not supported; use `x-kubernetes-list-type: set`"),
                _ if UNSUPPORTED.contains(&keyword) => self.fault(at, format!("{keyword} is not supported in a CRD")),
                "items" if !value.items().is_empty() => self.fault(at, "must be one schema, not a list of them"),
                PRESERVE if !value.is_true() => self.fault(at, "must be true or left out"),
                "pattern" => {
                    if let Err(reason) = re2::translate(value.text()) {
                        self.fault(at, format!("not a valid pattern: {reason}"));
                    }
                }
                _ => {}
            }
        }
    }

    fn shape(&mut self, schema: &Value, place: Place, at: &Trail<'_>) {
        let ty = schema["type"].text();
        let (int_or_string, preserves) = (schema[INT_OR_STRING].is_true(), schema[PRESERVE].is_true());
        if !ty.is_empty() || !int_or_string && !preserves {
            self.choice(schema, "type", &["object", "array", "string", "integer", "number", "boolean"], at);
        }
        if ty == "array" && !schema["items"].is_object() {
            self.fault(&at.field("items"), "an array needs a schema for its items");
        }
        if int_or_string && (preserves || schema[EMBEDDED].is_true()) {
            self.fault(&at.field(INT_OR_STRING), format!("cannot go with {PRESERVE} or {EMBEDDED}"));
        }
        if has(schema, "properties") && has(schema, "additionalProperties") && !schema["additionalProperties"].is_true()
        {
            self.fault(
                &at.field("additionalProperties"),
                "cannot go with properties; undeclared fields are pruned without it",
            );
        }
        if has(schema, MAP_TYPE) {
            self.choice(schema, MAP_TYPE, &["atomic", "granular"], at);
            if ty != "object" {
                self.fault(&at.field("type"), format!("must be object, to go with {MAP_TYPE}"));
            }
        }
        if !place.allows_defaults && has(schema, "default") {
            self.fault(
                &at.field("default"),
                "this part of a resource's apiVersion, kind or metadata cannot have a default",
            );
        }
    }

    /// The root, or an embedded resource.
    fn resource(&mut self, schema: &Value, place: Place, at: &Trail<'_>) {
        let embedded = schema[EMBEDDED].is_true();
        if schema["type"] != "object" && (embedded || has(schema, "type")) {
            self.fault(&at.field("type"), "a resource must have type object");
        }
        if has(schema, "additionalProperties") {
            self.fault(
                &at.field("additionalProperties"),
                format!("a resource cannot have additionalProperties; use {PRESERVE}"),
            );
        }
        if embedded && !has(schema, "properties") && !schema[PRESERVE].is_true() {
            self.fault(&at.field("properties"), format!("an embedded resource needs properties or {PRESERVE}"));
        }
        if embedded && place.in_metadata {
            self.fault(&at.field(EMBEDDED), "a resource cannot be embedded in metadata");
        }
        if place.is_root && schema["nullable"].is_true() {
            self.fault(&at.field("nullable"), "the root cannot be nullable");
        }
        let at = &at.field("properties");
        for (name, ty) in [("apiVersion", "string"), ("kind", "string"), ("metadata", "object")] {
            if schema["properties"].get(name).is_some_and(|field| field["type"] != ty) {
                self.fault(&at.key(name).field("type"), format!("{name} must have type {ty}"));
            }
        }
        let default_name = schema["properties"]["metadata"]["properties"]["name"]["default"].text();
        if let Err(phrase) = names::path_segment(default_name) {
            self.fault(
                &at.key("metadata").field("properties").key("name").field("default"),
                format!("a name {phrase}"),
            );
        }
        for (keyword, value) in schema["properties"]["metadata"].entries().filter(|_| place.is_root) {
            let allowed = match keyword.as_str() {
                // Here even an empty list counts.
                "required" | LIST_KEYS => value.is_null(),
                "items" => !value.is_object() && value.items().is_empty(),
                other if !is_set(other, value) => true,
                "properties" => value.entries().all(|(name, _)| name == "name" || name == "generateName"),
                other => matches!(other, "type" | "default" | "example" | "externalDocs"),
            };
            if !allowed {
                self.fault(
                    &at.key("metadata").field(keyword),
                    "of the object's metadata, a schema may describe only name and generateName",
                );
            }
        }
    }

    fn list(&mut self, schema: &Value, place: Place, at: &Trail<'_>) {
        let (list_type, items, items_at) = (schema[LIST_TYPE].text(), &schema["items"], &at.field("items"));
        self.choice(schema, LIST_TYPE, if has(schema, LIST_KEYS) { &["map"] } else { &["atomic", "set", "map"] }, at);
        if schema["type"] != "array" {
            return self.fault(&at.field("type"), format!("must be array, to go with {LIST_TYPE}"));
        }
        if place.strict_lists && matches!(list_type, "set" | "map") && items["nullable"].is_true() {
            self.fault(&items_at.field("nullable"), format!("the items of a {list_type} cannot be nullable"));
        }
        match (list_type, items["type"].text()) {
            ("set", "object") if place.strict_lists => self.choice(items, MAP_TYPE, &["atomic"], items_at),
            ("set", "array") if place.strict_lists && has(items, LIST_TYPE) => {
                self.choice(items, LIST_TYPE, &["atomic"], items_at)
            }
            ("map", "object") => self.list_keys(schema, place, at),
            ("map", _) => self.fault(&items_at.field("type"), "the items of a map must have type object"),
            _ => {}
        }
    }

    fn list_keys(&mut self, schema: &Value, place: Place, at: &Trail<'_>) {
        let (items, at) = (&schema["items"], &at.field(LIST_KEYS));
        if !has(schema, LIST_KEYS) {
            self.fault(at, format!("a list of type map needs {LIST_KEYS}"));
        }
        let required: HashSet<_> = items["required"].items().iter().collect();
        let mut seen = HashSet::default();
        for (index, key) in schema[LIST_KEYS].items().iter().enumerate() {
            let problem = match items["properties"].get(key.text()) {
                _ if !seen.insert(key) => "is listed twice",
                None => "is not a property of the items",
                Some(field) if matches!(field["type"].text(), "object" | "array") => "must be a scalar",
                _ if !place.strict_lists => continue,
                Some(field) if field["nullable"].is_true() => "cannot be nullable",
                Some(field) if !has(field, "default") && !required.contains(key) => {
                    "must be required or have a default"
                }
                Some(_) => continue,
            };
            self.fault(&at.index(index), format!("the key {key} {problem}"));
        }
    }

    /// What can be said of a CEL rule without compiling it.
    fn rule(&mut self, rule: &Value, at: &Trail<'_>) {
        let is_multiline = |field: &str| rule[field].text().trim().contains(['\n', '\r']);
        for field in ["rule", "message", "messageExpression", "fieldPath"] {
            if rule[field].text().trim().is_empty() && (field == "rule" || has(rule, field)) {
                self.fault(&at.field(field), format!("{field} cannot be blank"));
            }
        }
        if is_multiline("message") || is_multiline("rule") && !has(rule, "message") {
            self.fault(&at.field("message"), "message must be one line, and a rule of several lines needs one");
        }
        if !rule["reason"].is_null() {
            let reasons = ["FieldValueInvalid", "FieldValueForbidden", "FieldValueRequired", "FieldValueDuplicate"];
            self.choice(rule, "reason", &reasons, at);
        }
        if rule["optionalOldSelf"] == false && self.release.0 >= 30 && !rule["rule"].text().contains("oldSelf") {
            self.fault(&at.field("optionalOldSelf"), "can only be set on a rule that uses oldSelf");
        }
    }

    /// Judges `allOf` and its like. The `anyOf` that spells out int-or-string may state types, either on the node or in
    /// its first `allOf`: `exempt_levels` counts down through those two places.
    fn branches(&mut self, schema: &Value, exempt_levels: u8, at: &Trail<'_>) {
        each_branch(schema, at, |branch, at| match at {
            Trail::Index(Trail::Field(_, "anyOf"), _) if exempt_levels > 0 && spells_int_or_string(schema) => {}
            Trail::Index(Trail::Field(_, "allOf"), 0) => self.branch(branch, exempt_levels.saturating_sub(1), at),
            _ => self.branch(branch, 0, at),
        });
    }

    fn branch(&mut self, branch: &Value, exempt_levels: u8, at: &Trail<'_>) {
        self.any_keywords(branch, at);
        for (keyword, value) in keywords(branch).filter(|(keyword, _)| SHAPING.contains(keyword)) {
            if keyword != "additionalProperties" || value != false || has(branch, "properties") {
                let message = format!("{keyword} cannot be inside allOf, anyOf, oneOf or not; state it beside them");
                self.fault(&at.field(keyword), message);
            }
        }
        self.branches(branch, exempt_levels, at);
        for (name, field) in branch["properties"].entries() {
            let at = &at.field("properties");
            if name == "metadata" {
                self.fault(&at.key(name), "metadata cannot be inside allOf, anyOf, oneOf or not");
            }
            self.branch(field, 0, &at.key(name));
        }
        if let items @ Value::Object(_) = &branch["items"] {
            self.branch(items, 0, &at.field("items"));
        }
    }

    /// What the branches of `checked` mention, `declared` must have (`validateStructuralCompleteness`). The server asks
    /// this only of the root's branches.
    fn declared_wherever_checked(&mut self, checked: &Value, declared: &Value, at: &Trail<'_>) {
        each_branch(checked, at, |branch, at| self.declared(branch, declared, at));
    }

    fn declared(&mut self, branch: &Value, declared: &Value, at: &Trail<'_>) {
        if !declared.is_object() {
            return self.fault(at, "must also be declared outside allOf, anyOf, oneOf and not");
        }
        self.declared_wherever_checked(branch, declared, at);
        for (name, field) in branch["properties"].entries() {
            self.declared(field, &declared["properties"][name], &at.field("properties").key(name));
        }
        if let items @ Value::Object(_) = &branch["items"] {
            self.declared(items, &declared["items"], &at.field("items"));
        }
    }
}

fn spells_int_or_string(schema: &Value) -> bool {
    let is_only =
        |branch: &Value, ty: &str| keywords(branch).map(|(keyword, value)| (keyword, value.text())).eq([("type", ty)]);
    matches!(schema["anyOf"].items(), [first, second] if is_only(first, "integer") && is_only(second, "string"))
}
