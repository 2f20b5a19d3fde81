//! Judging one value, apart from its children, as kube-openapi's validators do.
//!
//! They part from JSON Schema on nearly every keyword: bounds and `multipleOf` are cut to integers for an integer,
//! enums compare after Go's conversions, and a format changes which types pass.

use serde_json::{Number, Value};

use super::wording::{self, Quoting};
use crate::finding::{Code, Finding};
use crate::schema::node::{Bound, Checks, Span};
use crate::schema::{Node, Type};
use crate::syntax::Trail;

/// The value as Go's decoder holds a whole number. kubectl writes `1.0` as `1`, and what overflows becomes a float.
pub(super) fn as_integer(value: &Value) -> Option<i64> {
    let from_float = || value.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < 2_f64.powi(63));
    value.as_i64().or_else(|| from_float().map(|float| float as i64))
}

/// `swag.IsFloat64AJSONInteger`, which forgives a small error above a positive integer but none below.
fn is_nearly_whole(float: f64) -> bool {
    float.abs() < 2_f64.powi(53)
        && (float.fract() == 0.0 || float > 1.0 && float.fract() / (float + float.trunc()) < 1e-9)
}

/// Go's `int64(float)` on amd64, where what does not fit becomes the least integer.
fn truncated(float: f64) -> i64 {
    if float.abs() < 2_f64.powi(63) { float as i64 } else { i64::MIN }
}

/// `typeValidator`, for a value that is not null. `formatted` says that the node has a format which the server keeps.
pub(super) fn has_type(ty: Type, formatted: bool, value: &Value) -> bool {
    match (ty, value) {
        (Type::Integer | Type::IntOrString, Value::Number(number)) => {
            as_integer(value).is_some() || number.as_f64().is_some_and(is_nearly_whole)
        }
        (Type::Number | Type::Quantity, Value::Number(_))
        | (Type::String | Type::IntOrString | Type::Quantity, Value::String(_))
        | (Type::Boolean, Value::Bool(_))
        | (Type::Array, Value::Array(_))
        | (Type::Object, Value::Object(_)) => true,
        (Type::Any, _) if !formatted => true,
        (Type::Any | Type::String | Type::Boolean | Type::Array | Type::Object, Value::String(_) | Value::Array(_)) => {
            formatted
        }
        _ => false,
    }
}

/// `basicCommonValidator`, which converts the value to each choice's Go type. Null is never a choice.
pub(super) fn is_a_choice(node: &Node, value: &Value) -> bool {
    let equals = |choice: &Value| match (value, choice) {
        (Value::Null, _) => false,
        (Value::Number(number), Value::Number(_)) => match as_integer(choice) {
            Some(whole) => as_integer(value).or(number.as_f64().map(truncated)) == Some(whole),
            None => number.as_f64() == choice.as_f64(),
        },
        (Value::Number(_), Value::String(text)) => as_integer(value).is_some_and(|code| {
            let letter = u32::try_from(code).ok().and_then(char::from_u32).unwrap_or(char::REPLACEMENT_CHARACTER);
            text.chars().eq([letter])
        }),
        _ => value == choice,
    };
    node.choices.is_empty() || node.choices.iter().any(equals)
}

/// Appends the faults of a value under the bounds for its type. Says whether one of them stops CEL rules from
/// running, as too great a size does.
pub(super) fn check_bounds(
    checks: &Checks,
    value: &Value,
    at: &Trail<'_>,
    quoting: Quoting,
    out: &mut Vec<Finding>,
) -> bool {
    let (span, size, unit) = match value {
        Value::Null | Value::Bool(_) => return false,
        Value::Number(_) => {
            out.extend(number_faults(checks, value).map(|expected| wording::must_be(&expected, value, at, quoting)));
            return false;
        }
        Value::String(text) => {
            out.extend(pattern_fault(checks, text, value, at, quoting));
            (checks.length, text.chars().count(), "character")
        }
        Value::Array(items) => (checks.items, items.len(), "item"),
        Value::Object(fields) => (checks.fields, fields.len(), "field"),
    };
    let Span { min, max } = span;
    let too_great = max.filter(|max| size as i64 > *max);
    let broken = too_great.map(|max| ("at most", max)).or(((size as i64) < min).then_some(("at least", min)));
    if let Some((relation, limit)) = broken {
        let plural = if limit == 1 { "" } else { "s" };
        out.push(
            Finding::new(Code::InvalidValue, format!("must have {relation} {limit} {unit}{plural}, found {size}"))
                .at(at),
        );
    }
    too_great.is_some()
}

fn pattern_fault(checks: &Checks, text: &str, value: &Value, at: &Trail<'_>, quoting: Quoting) -> Option<Finding> {
    let pattern = checks.pattern.as_ref()?;
    match pattern.matches(text) {
        Some(true) => None,
        Some(false) => Some(wording::must_be(&format!("a match for `{}`", pattern.source), value, at, quoting)),
        None => {
            Some(Finding::new(Code::EvaluationLimit, format!("cannot compile the pattern `{}`", pattern.source)).at(at))
        }
    }
}

/// What a number must be and is not.
fn number_faults(checks: &Checks, value: &Value) -> impl Iterator<Item = String> {
    let (whole, float) = (as_integer(value), value.as_f64().unwrap_or_default());
    let as_float = |number: &Number| number.as_f64().unwrap_or_default();
    // A limit that the server cannot apply as written is explained, since the message would make no sense otherwise.
    let shown = |limit: f64| match whole {
        Some(_) if truncated(limit) as f64 != limit => {
            format!("{limit} (which for a whole number the server reads as {})", truncated(limit))
        }
        _ => limit.to_string(),
    };
    let beyond = |bound: &Option<Bound>, outside: std::cmp::Ordering, words: [&str; 2]| {
        let Bound { limit, exclusive } = bound.as_ref()?;
        let limit = as_float(limit);
        let order = whole.map_or(float.partial_cmp(&limit)?, |whole| whole.cmp(&truncated(limit)));
        (order == outside || order.is_eq() && *exclusive)
            .then(|| format!("{} {}", words[usize::from(*exclusive)], shown(limit)))
    };
    let divides = |factor: f64| match whole {
        Some(whole) => truncated(factor) > 0 && whole % truncated(factor) == 0,
        None => factor > 0.0 && is_nearly_whole(if factor < 1.0 { 1.0 / factor * float } else { float / factor }),
    };
    let uneven = checks.multiple_of.as_ref().map(as_float).filter(|factor| !divides(*factor));
    [
        beyond(&checks.minimum, std::cmp::Ordering::Less, ["at least", "greater than"]),
        beyond(&checks.maximum, std::cmp::Ordering::Greater, ["at most", "less than"]),
        uneven.map(|factor| format!("a multiple of {}", shown(factor))),
    ]
    .into_iter()
    .flatten()
}

/// What a number must be to fit its node's numeric format, if it does not (`IsValueValidAgainstRange`).
pub(super) fn range_fault(node: &Node, value: &Value) -> Option<&'static str> {
    let float = value.as_f64()?;
    match (node.ty, &*node.format) {
        (Type::Integer, "int32") => {
            as_integer(value).is_none_or(|whole| i32::try_from(whole).is_err()).then_some("a 32-bit integer")
        }
        (Type::Number, "float") => (float as f32).is_infinite().then_some("a 32-bit float"),
        _ => None,
    }
}
