//! Random structural schemas.

use fastrand::Rng;
use serde_json::{Value, json};
use syncgate::syntax::Json;

use super::{one_in, pick, values};

const RULES: &str = "x-kubernetes-validations";
const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";

/// The schema of a whole object.
pub fn root(rng: &mut Rng) -> Value {
    let mut root = json!({"type": "object", "properties": {"spec": object(rng, 2, true)}});
    if one_in(rng, 3) {
        root["properties"]["status"] = object(rng, 0, true);
    }
    if one_in(rng, 3) {
        let extra = r#"{required: [spec]}, {x-kubernetes-preserve-unknown-fields: true},
            {properties: {apiVersion: {type: string}, kind: {type: string}, metadata: {type: object}}},
            {properties: {metadata: {type: object, properties: {name: {type: string, pattern: "[^7]$"}}}}},
            {x-kubernetes-validations: [{rule: "!self.metadata.name.endsWith('3') && self.kind == 'Widget'"}]},
            {x-kubernetes-validations: [{rule: "has(self.spec) == has(oldSelf.spec)"}]}"#;
        json_patch::merge(&mut root, &pick(rng, extra));
    }
    root
}

/// `paired` says that a value here has a stored counterpart, which a transition rule needs.
fn node(rng: &mut Rng, depth: u8, paired: bool) -> Value {
    let mut node = match rng.u8(..if depth == 0 { 7 } else { 14 }) {
        0..=5 => scalar(rng, paired),
        6 => pick(
            rng,
            "{x-kubernetes-preserve-unknown-fields: true}, {type: object}, {type: object, additionalProperties: true},
             {type: object, x-kubernetes-preserve-unknown-fields: true}, {type: object, additionalProperties: false},
             {type: object, x-kubernetes-preserve-unknown-fields: true, x-kubernetes-embedded-resource: true},
             {type: object, maxProperties: 1}, {x-kubernetes-preserve-unknown-fields: true, format: date, minLength: 2}",
        ),
        7..=8 => object(rng, depth - 1, paired),
        9 => map(rng, depth - 1, paired),
        _ => list(rng, depth - 1, paired),
    };
    if one_in(rng, 7) {
        node["nullable"] = true.into();
    }
    if one_in(rng, 7) && node.get(RULES).is_none() {
        node["default"] = values::tame(rng, &node);
    }
    node
}

/// Merges in up to `most` of the choices.
fn amend(rng: &mut Rng, node: &mut Value, most: usize, choices: &'static str) {
    for _ in 0..rng.usize(..=most) {
        json_patch::merge(node, &pick(rng, choices));
    }
}

/// Now and then adds one of these rules, or a transition rule.
fn add_rule(rng: &mut Rng, node: &mut Value, paired: bool, rules: &'static str) {
    let transitions = r#"{rule: "self == oldSelf"}, {rule: "self != oldSelf", message: "must change"},
        {rule: "!oldSelf.hasValue() || self == oldSelf.value()", optionalOldSelf: true}"#;
    match rng.u8(..12) {
        0..=2 => node[RULES] = json!([{"rule": pick(rng, rules)}]),
        3 if paired => node[RULES] = json!([pick(rng, transitions)]),
        _ => {}
    }
}

fn scalar(rng: &mut Rng, paired: bool) -> Value {
    let (mut node, keywords, rules) = match rng.u8(..12) {
        0..=2 => (
            json!({"type": "string", "maxLength": 40}),
            r#"{maxLength: 3}, {minLength: 1}, {minLength: 2}, {enum: [a, b, ab, A, ""]}, {pattern: '^[\w-.]*$'},
               {pattern: '(?i)^a|\d$'}, {pattern: '^\pL{0,2}\b'}, {pattern: '^[^[:upper:]\s]*$'}, {not: {enum: [b]}},
               {anyOf: [{format: ipv4}, {maxLength: 2}]}, {oneOf: [{pattern: a}, {pattern: b}]}, {format: unheard-of},
               {allOf: [{minLength: 1}, {pattern: "^[^ ]*$"}]}"#,
            r#""size(self) < 3", "self.startsWith('a') || self == ''", "self.matches('^[a-z]*$')", "self.lowerAscii() == self",
               "self.split('.').size() < 2", "!isQuantity(self) || quantity(self).isLessThan(quantity('5'))",
               "self.charAt(1) != 'b'", "self.find('[0-9]+') == ''""#,
        ),
        3..=4 => {
            let format = rng.choice(values::FORMATTED).expect("some formats").0;
            let rules = match format {
                "duration" => r#""self < duration('2h')""#,
                "date" | "date-time" => r#""self > timestamp('2001-01-01T00:00:00Z')", "self.getMonth() < 5""#,
                _ => r#""size(self) > 2""#,
            };
            (json!({"type": "string", "format": format, "maxLength": 60}), "{}", rules)
        }
        5..=7 => (
            json!({"type": "integer"}),
            "{minimum: 0}, {maximum: 10}, {minimum: 0, exclusiveMinimum: true}, {maximum: 6, exclusiveMaximum: true},
             {maximum: 2.5}, {minimum: 1.5}, {multipleOf: 2}, {multipleOf: 1.5}, {enum: [1, 2, 3]}, {format: int32},
             {format: int64}, {anyOf: [{maximum: 2}, {minimum: 6}]}, {not: {multipleOf: 3}}",
            r#""self >= 1", "self % 2 == 0", "self * 1000000000000 < 5000000000000", "6 / self > 0", "self in [1, 2, 3]""#,
        ),
        8 => (
            json!({"type": "number"}),
            "{minimum: 0.5}, {maximum: 2.5}, {minimum: -0.5, exclusiveMinimum: true}, {multipleOf: 0.1}, {multipleOf: 0.5},
             {multipleOf: 2}, {enum: [1, 0.5, 2.5]}, {format: float}, {format: double}",
            r#""self < 3.0", "self * 2.0 != 1.0", "self > 0""#,
        ),
        9 => (json!({"type": "boolean"}), "{}, {enum: [true]}", r#""self""#),
        _ => (
            json!({"x-kubernetes-int-or-string": true}),
            r#"{anyOf: [{type: integer}, {type: string}]}, {pattern: "^[0-9]+%$"}, {minimum: 1}, {maxLength: 3}, {enum: [1, a]}"#,
            r#""type(self) == int ? self < 5 : self.endsWith('%')", "self != 2""#,
        ),
    };
    amend(rng, &mut node, 2, keywords);
    add_rule(rng, &mut node, paired, rules);
    node
}

fn object(rng: &mut Rng, depth: u8, paired: bool) -> Value {
    let mut object =
        json!({"type": "object", "properties": {"a": node(rng, depth, paired), "b": node(rng, depth, paired)}});
    for name in ["namespace", "x-y"] {
        if one_in(rng, 3) {
            object["properties"][name] = node(rng, depth, paired);
        }
    }
    let keywords =
        "{required: [a]}, {required: [a]}, {minProperties: 1}, {maxProperties: 2}, {x-kubernetes-map-type: atomic},
        {x-kubernetes-preserve-unknown-fields: true}, {x-kubernetes-embedded-resource: true}, {}, {}, {},
        {oneOf: [{required: [a]}, {required: [b]}]}, {not: {required: [a, b]}},
        {anyOf: [{required: [b]}, {properties: {a: {minLength: 2, minimum: 2, minItems: 1}}}]},
        {allOf: [{properties: {b: {maxLength: 2, maximum: 5, maxItems: 1}}}]}";
    amend(rng, &mut object, 2, keywords);
    let is_visible = |name: &str| object["properties"][name].get("type").is_some();
    if is_visible("a") && is_visible("b") {
        add_rule(
            rng,
            &mut object,
            paired,
            r#""has(self.a) || has(self.b)", "!has(self.b) || self.a == self.a", "self.?a.hasValue()""#,
        );
    }
    object
}

fn map(rng: &mut Rng, depth: u8, paired: bool) -> Value {
    let mut map = json!({"type": "object", "maxProperties": 8, "additionalProperties": node(rng, depth, paired)});
    amend(rng, &mut map, 1, "{minProperties: 1}, {maxProperties: 1}, {required: [a]}, {x-kubernetes-map-type: atomic}");
    if map["additionalProperties"].get("type").is_some() {
        add_rule(rng, &mut map, paired, r#""self.all(key, key != 'b')", "'a' in self", "size(self) != 2""#);
    }
    map
}

fn list(rng: &mut Rng, depth: u8, paired: bool) -> Value {
    let mut list = match rng.u8(..7) {
        0..=1 => json!({"items": node(rng, depth, false)}),
        2..=3 => {
            let compound = "{type: array, items: {type: integer}},
                {type: object, x-kubernetes-map-type: atomic, properties: {a: {type: integer, default: 1}}}";
            json!({"x-kubernetes-list-type": "set", "items": if one_in(rng, 6) { pick(rng, compound) } else { scalar(rng, false) }})
        }
        _ => {
            let mut list = json!({"x-kubernetes-list-type": "map", "items": object(rng, depth, paired)});
            let keys = "{x-kubernetes-list-map-keys: [id], items: {required: [id], properties: {id: {type: string}}}},
                {x-kubernetes-list-map-keys: [id], items: {properties: {id: {type: integer, default: 1}}}},
                {x-kubernetes-list-map-keys: [id, port],
                 items: {required: [id, port], properties: {id: {type: string}, port: {x-kubernetes-int-or-string: true}}}},
                {x-kubernetes-list-map-keys: [id, port],
                 items: {required: [id], properties: {id: {type: string}, port: {type: integer, default: 2}}}}";
            json_patch::merge(&mut list, &pick(rng, keys));
            list
        }
    };
    json_patch::merge(&mut list, &json!({"type": "array", "maxItems": 6}));
    amend(rng, &mut list, 1, "{minItems: 1}, {maxItems: 2}, {x-kubernetes-preserve-unknown-fields: true}, {}");
    if list["items"].get("type").is_some() {
        add_rule(
            rng,
            &mut list,
            paired,
            r#""size(self) != 2", "self.all(x, self.exists_one(y, x == y))", "self[0] == self[0]""#,
        );
    }
    list
}

/// The schema as an earlier revision might have had it: without checks, and here and there of another shape.
pub fn loosened(rng: &mut Rng, schema: &Value) -> Value {
    let mut loose = json!({});
    let mut kept = vec!["type", "nullable", "x-kubernetes-int-or-string", "x-kubernetes-embedded-resource", PRESERVE];
    let is_keyed = schema["x-kubernetes-list-type"] == "map" && schema["items"].get("required").is_some();
    let keys = schema["x-kubernetes-list-map-keys"].items();
    let keeps_keys =
        is_keyed && keys.iter().all(|key| schema["items"]["properties"][key.text()].get("default").is_none());
    if keeps_keys && !one_in(rng, 4) {
        kept.extend(["x-kubernetes-list-type", "x-kubernetes-list-map-keys"]);
    }
    for (keyword, value) in schema.entries() {
        match keyword.as_str() {
            "properties" => {
                for (name, field) in value.entries() {
                    let retyped = matches!(name.as_str(), "a" | "b") && one_in(rng, 25);
                    loose[keyword][name] =
                        if retyped { pick(rng, "{type: string}, {type: number}") } else { loosened(rng, field) };
                }
                if value.get("a").is_some() && one_in(rng, 6) {
                    loose[keyword]["retired"] = json!({"type": "string"});
                }
            }
            "items" | "additionalProperties" if value.is_object() => loose[keyword] = loosened(rng, value),
            "additionalProperties" => loose[keyword] = true.into(),
            other if kept.contains(&other) => loose[keyword] = value.clone(),
            _ => {}
        }
    }
    if loose.get("x-kubernetes-list-map-keys").is_some() {
        loose["items"]["required"] = keys.into();
    }
    loose
}
