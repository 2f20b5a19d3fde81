//! Random values for a schema: mostly fitting, often near a limit, and sometimes wild.

use fastrand::Rng;
use serde_json::{Value, json};
use syncgate::syntax::Json;

use super::{one_in, pick};

/// Each format, with samples from both sides of its border. Random slips in them find the rest of it.
pub const FORMATTED: &[(&str, &str)] = &[
    ("bsonobjectid", "507f1f77bcf86cd799439011"),
    ("byte", "YQ==|YWJj|YWI=|YWJjZA=="),
    ("cidr", "10.0.0.0/8|010.1.2.3/032|fd00::/8|::ffff:1.2.3.4/100"),
    ("creditcard", "4111111111111111|3782-822463-10005|30569309025904|6011000990139424"),
    ("date", "2024-02-29|2000-12-31"),
    ("date-time", "2024-02-29T23:59:59Z|2000-06-01T10:00:00.5+01:00|2024-09-01t00:00:00z"),
    ("duration", "1h30m|0|3 days|1.5s|-2w|10 Minutes"),
    ("email", "a@b.example|A B <a.b@c>|\"a b\"@c|a@b (c)|g: a@b;|<a@b>"),
    ("hexcolor", "#fff|00ff00"),
    ("hostname", "a|a-b|web-1.example.com|é.example|10.0.0.1"),
    ("ipv4", "10.0.0.1|255.255.255.0|01.2.3.4|::ffff:1.2.3.4"),
    ("ipv6", "::1|fe80::1:2|::ffff:1.2.3.4|1:2:3:4:5:6:7:8|1:2:3:4:5:6:7::"),
    ("isbn", "0321751043|978-0321751041"),
    ("isbn10", "080442957X"),
    ("isbn13", "978 0321751041"),
    ("k8s-long-name", "a.b-c"),
    ("k8s-short-name", "a-b"),
    ("mac", "00:00:5e:00:53:01|00-00-5e-00-53-01-02-03|0000.5e00.5301"),
    ("password", "hunter"),
    ("rgbcolor", "rgb(0,10,255)|rgb( 1, 2 ,3 )"),
    ("ssn", "123-45-6789"),
    ("uri", "https://u:p@example.com:80/a%20b?c#d|/a/b|mailto:a|http://[::1]:80/|a://b"),
    ("uuid", "f47ac10b-58cc-4372-a567-0e02b2c3d479|F47AC10B58CC4372A5670E02B2C3D479"),
    ("uuid3", "f47ac10b-58cc-3372-0567-0e02b2c3d479"),
    ("uuid4", "f47ac10b-58cc-4372-a567-0e02b2c3d479"),
    ("uuid5", "f47ac10b-58cc-5372-9567-0e02b2c3d479"),
];

/// Any value at all.
pub fn wild(rng: &mut Rng) -> Value {
    let values = r#"null, null, null, true, 0, 65, 1.5, -1, 3.0000000001, 4294967297, 9223372036854775807, 1.0e+30, "", "1", a,
        [], [a], [1, 1], [null], [{}], {}, {}, {a: 1}, {a: null}, {a: {b: c}}"#;
    pick(rng, values)
}

/// An object's body under `schema`. `target` is the schema that it will later be held to, and guides its scalars.
pub fn object(rng: &mut Rng, schema: &Value, target: &Value) -> Value {
    let wildness = rng.choice([0, 0, 12, 30]).expect("some choices");
    let mut body = json!({});
    for (name, chance) in [("spec", 20), ("status", 2)] {
        if schema["properties"].get(name).is_some() && !one_in(rng, chance) {
            body[name] = Values { rng, wildness }.of(&schema["properties"][name], &target["properties"][name]);
        }
    }
    if one_in(rng, 12) {
        let extras = r#"{extra: 1}, {status: {}}, {metadata: {label: {a: b}}}, {metadata: {labels: {a: b}}},
            {metadata: {labels: {a: "b c"}}},  {metadata: {finalizers: [a/b, a/b]}},
            {metadata: {generateName: A}}"#;
        let extra = pick(rng, extras);
        json_patch::merge(&mut body, &extra);
    }
    body
}

/// A value that is likely to fit.
pub fn tame(rng: &mut Rng, schema: &Value) -> Value {
    Values { rng, wildness: 0 }.of(schema, schema)
}

/// A later revision of a manifest, with a few of its parts drawn again, moved or removed.
pub fn revised(rng: &mut Rng, root: &Value, manifest: &Value) -> Value {
    let mut revised = manifest.clone();
    revised["metadata"] = pick(rng, "{}, {labels: {revised: again}}");
    for _ in 0..rng.u8(..3) {
        if let Some(spec) = revised.get_mut("spec") {
            Values { rng, wildness: 15 }.revise(&root["properties"]["spec"], spec);
        }
    }
    revised
}

struct Values<'a> {
    rng: &'a mut Rng,
    /// One value in this many is wild, or none if it is 0.
    wildness: u32,
}

impl Values<'_> {
    fn goes_wild(&mut self) -> bool {
        self.wildness > 0 && one_in(self.rng, self.wildness)
    }

    fn of(&mut self, schema: &Value, target: &Value) -> Value {
        if self.goes_wild() {
            return wild(self.rng);
        }
        let rng = &mut *self.rng;
        let target = if target["type"] == schema["type"] { target } else { schema };
        match schema["type"].text() {
            _ if schema["nullable"].is_true() && one_in(rng, 5) => Value::Null,
            _ if target.get("enum").is_some() && !one_in(rng, 4) => rng.choice(target["enum"].items()).unwrap().clone(),
            "object" => self.fields(schema, target),
            "array" => (0..rng.u8(..4)).map(|_| self.of(&schema["items"], &target["items"])).collect(),
            "string" => self.text(target),
            "integer" => pick(rng, "1, 2, 2, 2, 4, 3, 0, 6, 10, -2, 2147483648"),
            "number" => pick(rng, "1, 2, 0, 0.5, 2.5, 1.5, 0.3, 0.7, 1.1, 2.3, -0.3, -0.5"),
            "boolean" => (!one_in(rng, 4)).into(),
            _ if schema["x-kubernetes-int-or-string"].is_true() => {
                pick(rng, r#"1, 1, 2, 0, 7, "5%", "50%", "100%", a"#)
            }
            _ => wild(rng),
        }
    }

    fn text(&mut self, schema: &Value) -> Value {
        let rng = &mut *self.rng;
        let Some((_, samples)) = FORMATTED.iter().find(|(format, _)| schema["format"] == *format) else {
            return pick(rng, r#"a, a, ab, ab, aa, b, abc, A, "", a1, é, aéé, a.b, "a b", "10", 10.0.0.1"#);
        };
        let mut text: Vec<_> = rng.choice(samples.split('|').collect::<Vec<_>>()).unwrap().chars().collect();
        while one_in(rng, 3) && !text.is_empty() {
            let (at, letter) =
                (rng.usize(..text.len()), rng.choice("0169afXtz.:-/%@ =\"(<[é".chars().collect::<Vec<_>>()).unwrap());
            match rng.u8(..3) {
                0 => text.insert(at, letter),
                1 => text[at] = letter,
                _ => drop(text.remove(at)),
            }
        }
        String::from_iter(text).into()
    }

    fn fields(&mut self, schema: &Value, target: &Value) -> Value {
        let mut object = json!({});
        if schema["x-kubernetes-embedded-resource"].is_true() {
            object = json!({"apiVersion": "v1", "kind": "Thing"});
            let variants = r#"{apiVersion: a/b/c}, {apiVersion: null}, {apiVersion: ""}, {kind: null}, {kind: a_b}, {kind: 1},
                {metadata: {name: A_b, namespace: c}}, {metadata: {name: a/b}}, {metadata: {nam: a}}, {metadata: 1},
                {metadata: {labels: {a: "b c"}}}, {metadata: {labels: {a: 1}}}, {metadata: {namespace: A}},
                {metadata: {creationTimestamp: soon}}, {metadata: {finalizers: [a, a]}}, {metadata: {generation: -1}}"#;
            if self.wildness > 0 && one_in(self.rng, 3) {
                json_patch::merge(&mut object, &pick(self.rng, variants));
            }
        }
        for (name, field) in schema["properties"].entries() {
            let is_required = target["required"].items().iter().any(|required| required == name);
            if if is_required { !self.goes_wild() } else { self.rng.bool() } {
                object[name] = self.of(field, &target["properties"][name]);
            }
        }
        for name in ["a", "b", "c-d"] {
            if schema["additionalProperties"].is_object() && self.rng.bool() {
                object[name] = self.of(&schema["additionalProperties"], &target["additionalProperties"]);
            }
        }
        if self.goes_wild() || schema["x-kubernetes-preserve-unknown-fields"].is_true() && self.rng.bool() {
            object["unknown"] = wild(self.rng);
        }
        object
    }

    fn revise(&mut self, schema: &Value, value: &mut Value) {
        let descend = !one_in(self.rng, 5);
        match value {
            Value::Object(fields) if descend && !fields.is_empty() => {
                let name = self.rng.choice(fields.keys()).unwrap().clone();
                match schema["properties"].get(&name).or(schema.get("additionalProperties")) {
                    Some(field) if !one_in(self.rng, 4) => self.revise(field, &mut fields[&name]),
                    _ => drop(fields.remove(&name)),
                }
            }
            Value::Array(items) if descend && !items.is_empty() => {
                let index = self.rng.usize(..items.len());
                match self.rng.u8(..5) {
                    0 => items.reverse(),
                    1 => drop(items.remove(index)),
                    2 => items.insert(index, self.of(&schema["items"], &schema["items"])),
                    _ => self.revise(&schema["items"], &mut items[index]),
                }
            }
            _ => *value = self.of(schema, schema),
        }
    }
}
