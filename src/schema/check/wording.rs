//! The messages that several checks share, and the one place where a value gets into a message.

use serde_json::Value;

use super::suggest;
use crate::finding::{Code, Finding};
use crate::schema::{Node, Type};
use crate::syntax::Trail;

/// Enough of a value to know it by; the report shows its line anyway.
const QUOTED_CHARACTERS: usize = 60;
const LISTED_CHOICES: usize = 12;

/// Whether values may appear in messages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    Short,
    Never,
}

impl Quoting {
    /// The quoting for one field's values.
    pub fn of(self, node: &Node) -> Self {
        if node.format == "password" { Self::Never } else { self }
    }

    /// A scalar as JSON, cut short.
    pub fn quote(self, value: &Value) -> Option<String> {
        match value {
            _ if self == Self::Never => None,
            Value::Array(_) | Value::Object(_) => None,
            Value::String(text) => Some(match text.char_indices().nth(QUOTED_CHARACTERS) {
                Some((end, _)) => format!("{:?}…", &text[..end]),
                None => format!("{text:?}"),
            }),
            scalar => Some(scalar.to_string()),
        }
    }

    /// The value if it may be shown, and otherwise its type.
    pub fn describe(self, value: &Value) -> String {
        self.quote(value).unwrap_or_else(|| {
            match value {
                Value::Null => "null",
                Value::Bool(_) => "a boolean",
                Value::Number(_) => "a number",
                Value::String(_) => "a string",
                Value::Array(_) => "a list",
                Value::Object(_) => "a mapping",
            }
            .into()
        })
    }
}

pub fn type_name(ty: Type) -> &'static str {
    match ty {
        Type::Any => "any value",
        Type::Object => "a mapping",
        Type::Array => "a list",
        Type::String => "a string",
        Type::Integer => "an integer",
        Type::Number => "a number",
        Type::Boolean => "true or false",
        Type::IntOrString => "an integer or a string",
        Type::Quantity => "a quantity",
    }
}

pub fn wrong_type(expected: Type, value: &Value, at: &Trail<'_>, quoting: Quoting) -> Finding {
    let help = match (expected, value) {
        (_, Value::Null) => Some("give it a value, or remove it"),
        (Type::String | Type::IntOrString, Value::Bool(_) | Value::Number(_)) => Some("put it in quotes"),
        (Type::Integer | Type::Number, Value::String(text)) if text.parse::<f64>().is_ok() => Some("remove the quotes"),
        (Type::Boolean, Value::String(text)) if text.parse::<bool>().is_ok() => Some("remove the quotes"),
        (Type::Array, _) => Some("start each item with `- `, or write `[]` for none"),
        (Type::Object, Value::Array(items)) if !items.is_empty() => Some("remove the `- ` before its fields"),
        _ => None,
    };
    let message = format!("expected {}, found {}", type_name(expected), quoting.describe(value));
    Finding { help: help.map(Into::into), ..Finding::new(Code::WrongType, message).at(at) }
}

pub fn must_be(expected: &str, value: &Value, at: &Trail<'_>, quoting: Quoting) -> Finding {
    let found = quoting.quote(value).map(|value| format!(", found {value}")).unwrap_or_default();
    Finding::new(Code::InvalidValue, format!("must be {expected}{found}")).at(at)
}

pub fn missing(name: &str, at: &Trail<'_>) -> Finding {
    Finding::new(Code::MissingField, format!("{name} is required")).at(at)
}

pub fn not_a_choice(node: &Node, value: &Value, at: &Trail<'_>, quoting: Quoting) -> Finding {
    let mut choices: Vec<_> = node.choices.iter().take(LISTED_CHOICES).map(Value::to_string).collect();
    if node.choices.len() > LISTED_CHOICES {
        choices.push(format!("or {} more", node.choices.len() - LISTED_CHOICES));
    }
    let expected = format!("{}{}", if choices.len() > 1 { "one of " } else { "" }, choices.join(", "));
    let written = value.as_str().filter(|_| quoting != Quoting::Never);
    let meant = written.and_then(|text| suggest::nearest(text, node.choices.iter().filter_map(Value::as_str)));
    Finding {
        help: meant.map(|(_, meant)| format!("did you mean {meant:?}?")),
        ..must_be(&expected, value, at, quoting)
    }
}
