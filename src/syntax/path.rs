//! Paths to fields, written as the API server writes them: `spec.containers[0].env`, `metadata.labels[app]`.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

/// One step down into an object.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Step {
    /// A named field.
    Field(String),
    /// A key of a map whose keys are the user's.
    Key(String),
    /// A position in a list.
    Index(usize),
}

/// A path from an object's root. The empty path is the object itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FieldPath(pub Vec<Step>);

impl FieldPath {
    /// Reads the server's notation. Any text is some path.
    pub fn parse(mut text: &str) -> Self {
        let mut steps = Vec::new();
        while !text.is_empty() {
            if let Some((inside, rest)) = text.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                steps.push(inside.parse().map_or_else(|_| Step::Key(inside.into()), Step::Index));
                text = rest;
            } else if let Some(rest) = text.strip_prefix('.') {
                text = rest;
            } else {
                let end = text.char_indices().skip(1).find(|(_, c)| matches!(c, '.' | '[')).map_or(text.len(), |c| c.0);
                steps.push(Step::Field(text[..end].into()));
                text = &text[end..];
            }
        }
        Self(steps)
    }

    /// This path, one step deeper.
    pub fn then(mut self, step: Step) -> Self {
        self.0.push(step);
        self
    }

    /// Whether this path is `other` or lies under it. A field and a key of one name are the same step.
    pub fn is_under(&self, other: &Self) -> bool {
        self.0.len() >= other.0.len() && self.0.iter().zip(&other.0).all(|(a, b)| a.name() == b.name())
    }

    /// The value at this path.
    pub fn get<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(root, |value, step| match (value, step) {
            (Value::Array(items), Step::Index(index)) => items.get(*index),
            _ => value.get(&*step.name()),
        })
    }
}

impl Step {
    /// The field name, key or index as text. A numeric map key reads back from text as an index.
    pub fn name(&self) -> std::borrow::Cow<'_, str> {
        match self {
            Self::Field(name) | Self::Key(name) => name.into(),
            Self::Index(index) => index.to_string().into(),
        }
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(position, step)| match step {
            Step::Field(name) if name.contains(['.', '[']) => write!(f, "[{name}]"),
            Step::Field(name) if position == 0 => f.write_str(name),
            Step::Field(name) => write!(f, ".{name}"),
            Step::Key(key) => write!(f, "[{key}]"),
            Step::Index(index) => write!(f, "[{index}]"),
        })
    }
}

impl From<&str> for FieldPath {
    fn from(text: &str) -> Self {
        Self::parse(text)
    }
}

impl Serialize for FieldPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for FieldPath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(|text| Self::parse(&text))
    }
}

/// A path kept on the stack during a walk, so that a clean object costs no allocation.
#[derive(Clone, Copy, Debug)]
pub enum Trail<'a> {
    /// The object itself.
    Root,
    /// A named field of the parent.
    Field(&'a Trail<'a>, &'a str),
    /// A map key of the parent.
    Key(&'a Trail<'a>, &'a str),
    /// A list item of the parent.
    Index(&'a Trail<'a>, usize),
}

impl<'a> Trail<'a> {
    /// Down into a named field.
    pub fn field(&'a self, name: &'a str) -> Self {
        Self::Field(self, name)
    }

    /// Down into a map entry.
    pub fn key(&'a self, key: &'a str) -> Self {
        Self::Key(self, key)
    }

    /// Down into a list item.
    pub fn index(&'a self, index: usize) -> Self {
        Self::Index(self, index)
    }
}

impl From<&Trail<'_>> for FieldPath {
    fn from(trail: &Trail<'_>) -> Self {
        match *trail {
            Trail::Root => Self::default(),
            Trail::Field(parent, name) => Self::from(parent).then(Step::Field(name.into())),
            Trail::Key(parent, key) => Self::from(parent).then(Step::Key(key.into())),
            Trail::Index(parent, index) => Self::from(parent).then(Step::Index(index)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_and_writes_the_servers_notation() {
        for text in ["spec.containers[0].env", "metadata.labels[app.kubernetes.io/name]", "data[é]", ""] {
            assert_eq!(FieldPath::parse(text).to_string(), text);
        }
        assert_eq!(FieldPath::parse(".spec.replicas").to_string(), "spec.replicas");
    }

    #[test]
    fn a_numeric_map_key_is_found() {
        let object = serde_json::json!({"data": {"9000": 80}});
        assert_eq!(FieldPath::parse("data[9000]").get(&object), Some(&80.into()));
    }
}
