//! What CEL needs to know of a schema, and how property names are written in an expression.

use std::borrow::Cow;

/// The CEL type that a schema node gives its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// A mapping with named properties.
    Object,
    /// A mapping with `additionalProperties`.
    Map,
    /// A list.
    List,
    /// A string of no format below.
    String,
    /// A string of format `byte`.
    Bytes,
    /// A string of format `duration`.
    Duration,
    /// A string of format `date`.
    Date,
    /// A string of format `date-time`.
    DateTime,
    /// An `integer`.
    Int,
    /// A `number`, whole or not.
    Double,
    /// A `boolean`.
    Bool,
    /// `x-kubernetes-int-or-string`.
    IntOrString,
    /// No type. Expressions cannot name such a field.
    Untyped,
}

/// What makes two items of a list the same one.
#[derive(Clone, Copy, Debug)]
pub enum Uniqueness<'s> {
    /// Their position.
    Position,
    /// Their value.
    Value,
    /// These fields.
    Keys(&'s [String]),
}

/// A node of a structural schema.
pub trait Schema: Sync {
    /// Its type.
    fn shape(&self) -> Shape;

    /// Whether a value here may be null.
    fn is_nullable(&self) -> bool {
        true
    }
    /// An object's property, by its name in JSON.
    fn property(&self, name: &str) -> Option<&dyn Schema>;
    /// The names of an object's properties.
    fn property_names(&self) -> Vec<&str>;
    /// The items of a list or the values of a map.
    fn element(&self) -> Option<&dyn Schema>;
    /// A list's `x-kubernetes-list-type`.
    fn uniqueness(&self) -> Uniqueness<'_>;
    /// The greatest size that the cost estimate assumes.
    fn max_size(&self) -> u64;
}

const RESERVED: &[&str] = &[
    "true",
    "false",
    "null",
    "in",
    "as",
    "break",
    "const",
    "continue",
    "else",
    "for",
    "function",
    "if",
    "import",
    "let",
    "loop",
    "package",
    "namespace",
    "return",
    "var",
    "void",
    "while",
];

const ESCAPES: [(&str, &str); 4] = [("__", "__underscores__"), (".", "__dot__"), ("-", "__dash__"), ("/", "__slash__")];

pub(super) fn is_reserved(name: &str) -> bool {
    RESERVED.contains(&name)
}

/// Whether an expression can name this property at all.
pub(super) fn is_escapable(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-/".contains(&byte))
}

/// A property's name as an expression writes it (`cel.Escape`).
pub(super) fn escape(name: &str) -> Cow<'_, str> {
    if is_reserved(name) {
        format!("__{name}__").into()
    } else if is_escapable(name) && ESCAPES.iter().any(|(plain, _)| name.contains(plain)) {
        ESCAPES.iter().fold(name.to_owned(), |name, (plain, escaped)| name.replace(plain, escaped)).into()
    } else {
        name.into()
    }
}

/// The property that a field in an expression names (`cel.Unescape`).
pub(super) fn unescape(field: &str) -> Cow<'_, str> {
    if !field.as_bytes().contains(&b'_') {
        return field.into();
    }
    if let Some(word) = field.strip_prefix("__").and_then(|rest| rest.strip_suffix("__")).filter(|w| is_reserved(w)) {
        return word.into();
    }
    let (mut name, mut rest) = (String::new(), field);
    while let Some(next) = rest.chars().next() {
        let found = ESCAPES.iter().find(|(_, escaped)| rest.starts_with(escaped));
        let (plain, written) = found.copied().unwrap_or((&rest[..next.len_utf8()], &rest[..next.len_utf8()]));
        name.push_str(plain);
        rest = &rest[written.len()..];
    }
    name.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaping_is_reversible() {
        for (name, field) in [
            ("a_b", "a_b"),
            ("namespace", "__namespace__"),
            ("x-y.z/w", "x__dash__y__dot__z__slash__w"),
            ("a__b", "a__underscores__b"),
            ("_-", "___dash__"),
            ("__if__", "__underscores__if__underscores__"),
        ] {
            assert_eq!((&*escape(name), &*unescape(field)), (field, name));
        }
        assert!(!is_escapable("1a") && !is_escapable("a b") && !is_escapable(""));
    }
}
