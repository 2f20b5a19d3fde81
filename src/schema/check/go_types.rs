//! What the Go type behind a scalar field of a built-in kind can hold.

use serde_json::{Value, json};

use super::values::as_integer;
use super::wording::{self, Quoting};
use crate::finding::{Finding, Severity};
use crate::schema::{Node, Type};
use crate::syntax::quantity::Quantity;
use crate::syntax::{Trail, formats};

/// The fields of type `MicroTime`, which OpenAPI does not tell from `Time`.
const MICRO_TIMES: [&str; 5] = ["acquireTime", "renewTime", "eventTime", "lastObservedTime", "pingTime"];

/// What Go reads a null as, in a list or a map.
pub(super) fn zero(node: &Node) -> Value {
    match node.ty {
        Type::Object => json!({}),
        Type::String => json!(""),
        Type::Quantity => json!("0"),
        Type::Integer | Type::Number | Type::IntOrString => json!(0),
        Type::Boolean => json!(false),
        Type::Array | Type::Any => Value::Null,
    }
}

/// The fault, if any, in reading a value that the walk does not descend into. `applied` says that it comes by
/// server-side apply or a patch, which convert numbers where a JSON decoder would refuse them.
pub(super) fn read(node: &Node, value: &mut Value, at: &Trail<'_>, applied: bool, quoting: Quoting) -> Option<Finding> {
    let invalid = |expected: &str| wording::must_be(expected, value, at, quoting);
    let whole = as_integer(value);
    let fits_32_bits = whole.is_some_and(|whole| i32::try_from(whole).is_ok());
    match (node.ty, &*value) {
        (Type::String, Value::String(text)) => match &*node.format {
            "byte" if formats::go_base64(text).is_none() => Some(
                wording::must_be("padded standard base64", value, at, Quoting::Never)
                    .help("encode it with `base64`, or give plain text in a Secret's stringData or a ConfigMap's data"),
            ),
            "date-time" if matches!(at, Trail::Field(_, name) if MICRO_TIMES.contains(name)) => {
                let fraction = text.split(['.', ',']).nth(1).unwrap_or_default();
                let digits = fraction.bytes().take_while(u8::is_ascii_digit).count();
                (digits != 6 || !formats::is_go_time(text))
                    .then(|| invalid("a time such as 2006-01-02T15:04:05.000000Z"))
            }
            "date-time" => (!formats::is_go_time(text)).then(|| invalid("a time such as 2006-01-02T15:04:05Z")),
            _ => None,
        },
        (Type::String, Value::Array(bytes))
            if node.format == "byte"
                && !applied
                && bytes.iter().all(|byte| byte.as_u64().is_some_and(|byte| byte < 256)) =>
        {
            None
        }
        (Type::Integer | Type::IntOrString, _) if fits_32_bits => None,
        (Type::Integer, _) if whole.is_some() && node.format != "int32" => None,
        (Type::Integer, _) if whole.is_some() && applied => {
            let wrapped = whole? as i32;
            let finding = invalid("a 32-bit integer").severity(Severity::Unsafe);
            *value = wrapped.into();
            Some(finding.help(format!("server-side apply would silently store it as {wrapped}")))
        }
        (Type::Integer | Type::IntOrString, _) if whole.is_some() => Some(invalid("a 32-bit integer")),
        (Type::Quantity, Value::String(_) | Value::Number(_)) => Quantity::from_json(value).is_none().then(|| {
            invalid("a quantity such as 500m, 128Mi or 2G")
                .help("the suffixes are m, k, M, G, T, P, E, Ki, Mi, Gi, Ti, Pi and Ei")
        }),
        (Type::Any, _)
        | (Type::IntOrString, Value::String(_))
        | (Type::Number, Value::Number(_))
        | (Type::Boolean, Value::Bool(_)) => None,
        (Type::Object, _) if is_raw(node, at) => None,
        _ => Some(wording::wrong_type(node.ty, value, at, quoting)),
    }
}

/// Whether this is a `RawExtension`. A CRD's `subresources.status`, an empty struct, has the same schema.
pub(super) fn is_raw(node: &Node, at: &Trail<'_>) -> bool {
    node.properties.is_empty() && node.additional.is_none() && !matches!(at, Trail::Field(_, "status"))
}
