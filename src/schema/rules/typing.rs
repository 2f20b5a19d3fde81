//! Schema nodes as CEL sees them: their types, and the sizes that the cost estimate assumes (`SchemaDeclType`).

use std::sync::{Arc, LazyLock};

use crate::cel::{Schema, Shape, Uniqueness};
use crate::schema::{ListType, Node, Type};

/// The largest request that the estimate reckons with (`MaxRequestSizeBytes`).
pub const MAX_REQUEST: u64 = 3 << 20;

/// All that rules see of a resource beyond its own schema (`WithTypeAndObjectMeta`).
static IMPLICIT: LazyLock<Node> = LazyLock::new(|| {
    let object = |fields: &[(&str, &Arc<Node>)]| Node {
        ty: Type::Object,
        properties: fields.iter().map(|(name, node)| (name.to_string(), Arc::clone(node))).collect(),
        ..Node::default()
    };
    let text = Arc::new(Node { ty: Type::String, ..Node::default() });
    let metadata = Arc::new(object(&[("name", &text), ("generateName", &text)]));
    object(&[("apiVersion", &text), ("kind", &text), ("metadata", &metadata)])
});

/// A node that stands for a whole object, which the root of a schema does without saying so.
pub struct Resource<'a>(pub &'a Node);

/// A property of a resource. The schema's own word on the implicit ones counts only if it declares them all.
fn resource_property<'a>(node: &'a Node, name: &str) -> Option<&'a Node> {
    fn declares(node: &Node, wanted: &Node) -> bool {
        let has =
            |(name, wanted): (&String, &Arc<Node>)| node.properties.get(name).is_some_and(|p| declares(p, wanted));
        node.ty == wanted.ty && wanted.properties.iter().all(has)
    }
    let implicit = IMPLICIT.properties.get(name).filter(|_| !declares(node, &IMPLICIT));
    implicit.or_else(|| node.properties.get(name)).map(|property| &**property)
}

fn property<'a>(node: &'a Node, name: &str) -> Option<&'a Node> {
    if node.embedded { resource_property(node, name) } else { node.properties.get(name).map(|property| &**property) }
}

fn element(node: &Node) -> Option<&Node> {
    if node.ty == Type::Array { node.items.as_deref() } else { node.additional.as_deref() }
}

/// The fewest bytes of JSON that a value takes (`MinSerializedSize`), if CEL can see such a value.
pub fn min_size(node: &Node) -> Option<u64> {
    Some(match node.shape() {
        Shape::Object => {
            let needed = |name: &String| {
                let field = property(node, name).filter(|field| field.default.is_none())?;
                Some(name.len() as u64 + min_size(field)? + 4)
            };
            let required: std::collections::BTreeSet<_> = node.required.iter().collect();
            2 + required.into_iter().filter_map(needed).sum::<u64>()
        }
        Shape::List | Shape::Map => min_size(element(node)?).map(|_| 2)?,
        Shape::String | Shape::Bytes => 2,
        Shape::Duration => 3,
        Shape::Date => 12,
        Shape::DateTime => 21,
        Shape::Bool => 4,
        Shape::Int | Shape::Double | Shape::IntOrString => 1,
        Shape::Untyped => return None,
    })
}

impl Schema for Node {
    fn is_nullable(&self) -> bool {
        self.nullable
    }

    fn shape(&self) -> Shape {
        match self.ty {
            // `additionalProperties: true` gives no schema, and leaves an object an object.
            Type::Object => match &self.additional {
                Some(values) if values.ty != Type::Any || values.preserve_unknown => Shape::Map,
                _ => Shape::Object,
            },
            Type::Array => Shape::List,
            Type::String => match self.format.as_str() {
                "byte" => Shape::Bytes,
                "duration" => Shape::Duration,
                "date" => Shape::Date,
                "date-time" => Shape::DateTime,
                _ => Shape::String,
            },
            Type::Integer => Shape::Int,
            Type::Number => Shape::Double,
            Type::Boolean => Shape::Bool,
            Type::IntOrString => Shape::IntOrString,
            Type::Any | Type::Quantity => Shape::Untyped,
        }
    }

    fn property(&self, name: &str) -> Option<&dyn Schema> {
        Some(property(self, name)?)
    }

    fn property_names(&self) -> Vec<&str> {
        self.properties.keys().map(String::as_str).collect()
    }

    fn element(&self) -> Option<&dyn Schema> {
        Some(element(self)?)
    }

    fn uniqueness(&self) -> Uniqueness<'_> {
        match &self.list_type {
            ListType::Atomic => Uniqueness::Position,
            ListType::Set => Uniqueness::Value,
            ListType::Map(keys) => Uniqueness::Keys(keys),
        }
    }

    fn max_size(&self) -> u64 {
        const ROOM: u64 = MAX_REQUEST - 2;
        let fitting = |overhead: u64| ROOM / (element(self).and_then(min_size).unwrap_or(0) + overhead);
        let longest_choice = || self.choices.iter().map(|choice| choice.as_str().map_or(0, str::len) as u64).max();
        // `maxLength` counts characters, of up to four bytes each.
        let bytes = self.max_size.map(|characters| characters.saturating_mul(4));
        match self.shape() {
            Shape::List => self.max_size.unwrap_or_else(|| fitting(1)),
            Shape::Map => self.max_size.unwrap_or_else(|| fitting(6)),
            Shape::String => bytes.or_else(longest_choice).unwrap_or(ROOM),
            Shape::IntOrString => bytes.unwrap_or(ROOM),
            Shape::Bytes => self.max_size.unwrap_or(ROOM),
            Shape::Duration | Shape::DateTime => 32,
            Shape::Date => 12,
            Shape::Object | Shape::Int | Shape::Double | Shape::Bool | Shape::Untyped => 0,
        }
    }
}

impl Schema for Resource<'_> {
    fn shape(&self) -> Shape {
        self.0.shape()
    }

    fn property(&self, name: &str) -> Option<&dyn Schema> {
        Some(resource_property(self.0, name)?)
    }

    fn property_names(&self) -> Vec<&str> {
        [self.0.property_names(), IMPLICIT.property_names()].concat()
    }

    fn element(&self) -> Option<&dyn Schema> {
        self.0.element()
    }

    fn uniqueness(&self) -> Uniqueness<'_> {
        self.0.uniqueness()
    }

    fn max_size(&self) -> u64 {
        Schema::max_size(self.0)
    }
}
