//! Random changes to a valid object, of the kinds that people make by mistake.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Map, Value, json};
use syncgate::schema::{Node, Type};
use syncgate::syntax::{FieldPath, Json, Step};

/// Text near the edges of Kubernetes' small grammars, split by spaces.
const WORDS: &str = "a Web web_1 1web web- -web a.b a..b a/b example.com/name Example.com/name a/b/c a:b a=b a% é * \
    *.example.com . .. ..a ../a a/../b /abs /a//b 0 1 80 -1 1.5 0% 50% 101% 1m 1Gi 1GB 1e3 -1Mi None Always Never \
    OnFailure Exists In TCP Local 192.0.2.1 010.0.0.1 127.0.0.1 169.254.1.1 2001:db8::1 10.0.0.0/8 10.0.0.1/8 \
    10.0.0.0/33 cpu memory storage pods hugepages-2Mi requests.cpu limits.memory metadata.uid spec.nodeName v1 apps/v1 \
    orphan UTC Local @daily kubernetes.io/tls kubernetes.io/ssh-auth kubernetes.io/basic-auth kubernetes.io/dockercfg";

const NUMBERS: [i64; 20] =
    [-1, -1, 0, 0, 0, 1, 1, 2, 7, 100, 101, 256, 512, 3601, 65_535, 65_536, 100_001, (1 << 31) - 1, 1 << 31, 1 << 40];

/// Makes changes, borrowing values from all the seeds.
pub struct Mutator {
    /// Every value in the seeds, by the name of its field.
    values: BTreeMap<String, Vec<Value>>,
}

impl Mutator {
    pub fn new<'a>(seeds: impl Iterator<Item = &'a Value>) -> Self {
        let mut values = BTreeMap::<_, Vec<_>>::new();
        for seed in seeds {
            for path in paths(seed) {
                values.entry(field_name(&path).into()).or_default().extend(path.get(seed).cloned());
            }
        }
        Self { values }
    }

    /// Makes one change, and describes it.
    pub fn mutate(&self, object: &mut Value, schema: &Node, rng: &mut Rng) -> String {
        let paths = paths(object);
        if paths.is_empty() || rng.u8(..4) == 0 {
            return self.add_field(object, schema, rng);
        }
        let path = pick(&paths, rng);
        let old = path.get(object).expect("the path came from the object").clone();
        let new = match (rng.u8(..16), &old) {
            (0 | 1, _) => return remove(object, path),
            (2, _) => Value::Null,
            (3, _) => {
                pick(&[json!("text"), json!(1), json!(1.5), json!(true), json!([]), json!({}), json!(["a"])], rng)
                    .clone()
            }
            (4, _) => emptied(&old),
            (5 | 6, _) => self.borrowed(field_name(path), rng).unwrap_or_default(),
            (7, _) => {
                let alike = paths.iter().filter_map(|other| other.get(object));
                let alike: Vec<_> = alike.filter(|other| emptied(other) == emptied(&old)).collect();
                (*pick(&alike, rng)).clone()
            }
            (8, Value::String(text)) if text.contains(char::is_uppercase) => text.to_lowercase().into(),
            (8, Value::String(text)) => text.to_uppercase().into(),
            (9, Value::String(text)) => format!("{text}{}", pick(&[" ", "-", ".", "/", "0", "x"], rng)).into(),
            (_, Value::Array(items)) if !items.is_empty() => {
                let copy = pick(items, rng).clone();
                items.iter().cloned().chain([copy]).collect()
            }
            (_, Value::Object(entries)) if !entries.is_empty() => {
                let mut entries = entries.clone();
                let key = (*pick(&entries.keys().collect::<Vec<_>>(), rng)).clone();
                if rng.bool() && node_at(schema, path).is_some_and(|node| node.additional.is_none()) {
                    return self.add_field(object, schema, rng);
                }
                let value = entries.remove(&key).expect("it is one of the keys");
                entries.insert(if rng.u8(..4) == 0 { key.to_uppercase() } else { word(rng) }, value);
                entries.into()
            }
            (_, Value::Bool(flag)) => (!flag).into(),
            _ => self.generated(node_at(schema, path).unwrap_or(&Node::default()), "", 0, rng),
        };
        set(object, path, new)
    }

    /// Sets a field that the schema has, in some mapping of the object.
    fn add_field(&self, object: &mut Value, schema: &Node, rng: &mut Rng) -> String {
        let mut holders = paths(object);
        holders.push(FieldPath::default());
        holders.retain(|path| path.get(object).is_some_and(Value::is_object));
        let fields = holders.iter().filter_map(|path| Some((path, node_at(schema, path)?))).flat_map(|(path, node)| {
            properties(node).map(|(name, field)| (path.clone().then(Step::Field(name.clone())), field))
        });
        let fields: Vec<_> = fields.filter(|(path, _)| !is_fixed(path) && path.get(object).is_none()).collect();
        let Some((path, node)) = rng.choice(&fields) else { return "nothing".into() };
        set(object, path, self.generated(node, field_name(path), 0, rng))
    }

    fn borrowed(&self, name: &str, rng: &mut Rng) -> Option<Value> {
        self.values.get(name).map(|values| pick(values, rng).clone())
    }

    /// A value of the right type.
    fn generated(&self, node: &Node, name: &str, depth: u8, rng: &mut Rng) -> Value {
        if let Some(value) = self.borrowed(name, rng).filter(|_| rng.bool()) {
            return value;
        }
        match (node.ty, &node.items, &node.additional) {
            _ if !node.choices.is_empty() && rng.u8(..5) > 0 => pick(&node.choices, rng).clone(),
            (_, Some(item), _) => (0..rng.u8(..3)).map(|_| self.generated(item, "", depth + 1, rng)).collect(),
            (_, _, Some(entry)) => {
                (0..rng.u8(..3)).map(|_| (word(rng), self.generated(entry, "", depth + 1, rng))).collect()
            }
            (Type::Object, ..) => {
                let mut fields = Map::new();
                for (name, field) in properties(node) {
                    let odds =
                        if node.required.contains(name) { 0.9 } else { 1.5 / (2.0 + node.properties.len() as f32) };
                    if depth < 5 && rng.f32() < odds {
                        fields.insert(name.clone(), self.generated(field, name, depth + 1, rng));
                    }
                }
                fields.into()
            }
            (Type::Boolean, ..) => rng.bool().into(),
            (Type::Integer | Type::Number, ..) => (*pick(&NUMBERS, rng)).into(),
            (Type::IntOrString | Type::Quantity, ..) if rng.bool() => (*pick(&NUMBERS, rng)).into(),
            (Type::Quantity, ..) => {
                (*pick(&["0", "1m", "1500m", "-1", "1u", "3Mi", "1Ti", "1GB", "1e3", " 1"], rng)).into()
            }
            _ => word(rng).into(),
        }
    }
}

/// Removes one field or item, or makes it null, and describes that.
pub fn thin(object: &mut Value, rng: &mut Rng) -> String {
    let Some(path) = rng.choice(paths(object)) else { return "nothing".into() };
    if rng.bool() { remove(object, &path) } else { set(object, &path, Value::Null) }
}

fn pick<'a, T>(choices: &'a [T], rng: &mut Rng) -> &'a T {
    &choices[rng.usize(..choices.len())]
}

fn word(rng: &mut Rng) -> String {
    match rng.u8(..10) {
        0 => "a".repeat(*pick(&[15, 16, 52, 53, 63, 64, 253, 254], rng)),
        1 => (*pick(&["", "", " ", "a b", "0 0 * * 7", "0 3 * * *"], rng)).into(),
        2 => "name".into(),
        _ => (*pick(&WORDS.split_whitespace().collect::<Vec<_>>(), rng)).into(),
    }
}

fn emptied(value: &Value) -> Value {
    match value {
        Value::Null => Value::Null,
        Value::Bool(_) => false.into(),
        Value::Number(_) => 0.into(),
        Value::String(_) => "".into(),
        Value::Array(_) => json!([]),
        Value::Object(_) => json!({}),
    }
}

/// A node's fields, in an order that does not vary between runs.
fn properties(node: &Node) -> impl Iterator<Item = (&String, &Node)> {
    node.properties.iter().map(|(name, field)| (name, &**field)).collect::<BTreeMap<_, _>>().into_iter()
}

/// What says where a request goes, and so is the client's to judge.
fn is_fixed(path: &FieldPath) -> bool {
    matches!(path.to_string().as_str(), "apiVersion" | "kind" | "metadata" | "metadata.namespace")
}

fn paths(object: &Value) -> Vec<FieldPath> {
    fn collect(value: &Value, path: FieldPath, all: &mut Vec<FieldPath>) {
        let fields = value.entries().map(|(name, field)| (Step::Field(name.clone()), field));
        for (step, inner) in fields.chain(value.items().iter().enumerate().map(|(i, item)| (Step::Index(i), item))) {
            collect(inner, path.clone().then(step), all);
        }
        if !path.0.is_empty() {
            all.push(path);
        }
    }
    let mut all = Vec::new();
    collect(object, FieldPath::default(), &mut all);
    all.retain(|path| !is_fixed(path));
    all
}

/// The name of the field at a path, or none for an item.
fn field_name(path: &FieldPath) -> &str {
    match path.0.last() {
        Some(Step::Field(name)) => name,
        _ => "[]",
    }
}

fn node_at<'a>(schema: &'a Node, path: &FieldPath) -> Option<&'a Node> {
    path.0.iter().try_fold(schema, |node, step| match step {
        Step::Index(_) => node.items.as_deref(),
        _ => node.properties.get(&*step.name()).or(node.additional.as_ref()).map(|node| &**node),
    })
}

fn value_at<'a>(object: &'a mut Value, steps: &[Step]) -> &'a mut Value {
    steps.iter().fold(object, |value, step| match step {
        Step::Index(index) => &mut value[*index],
        _ => &mut value[&*step.name()],
    })
}

pub fn set(object: &mut Value, path: &FieldPath, value: Value) -> String {
    let description = format!("{path} = {value}");
    *value_at(object, &path.0) = value;
    description
}

pub fn remove(object: &mut Value, path: &FieldPath) -> String {
    let (last, parents) = path.0.split_last().expect("the root is never picked");
    match (value_at(object, parents), last) {
        (Value::Array(items), Step::Index(index)) => _ = items.remove(*index),
        (parent, _) => _ = parent.as_object_mut().map(|fields| fields.remove(&*last.name())),
    }
    format!("{path} removed")
}
