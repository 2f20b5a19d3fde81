//! Conversions between CEL's own types.

use super::{Form, Price, time};
use crate::cel::error::{Error, OVERFLOW, failed};
use crate::cel::value::Value::{Bool, Bytes, Double, Duration, Int, String as Str, Timestamp, Type, Uint};

const NOT_A_NUMBER: Error = failed("a string that is converted to a number is not one");

pub const FORMS: &[Form] = &[
    form!("dyn", Price::Dyn, ["(A) dyn"], [value] => value.clone()),
    form!("type", Price::Unit, ["(A) type"], [value] => Type(value.type_name())),
    form!("bool", Price::Unit, ["(bool) bool", "(string) bool"],
        [Bool(value)] => Bool(*value),
        [Str(text)] => match &**text {
            "1" | "t" | "T" | "true" | "TRUE" | "True" => Bool(true),
            "0" | "f" | "F" | "false" | "FALSE" | "False" => Bool(false),
            _ => return Err(failed("a string that is converted to a bool is not one")),
        },
    ),
    form!("bytes", Price::Unit, ["(bytes) bytes"], [value @ Bytes(_)] => value.clone()),
    form!("bytes", Price::ToBytes, ["(string) bytes"], |cx|
        [Str(text)] => cx.meter.allocate(text.len()).map(|()| Bytes(text.as_bytes().into()))?,
    ),
    form!("int", Price::Unit, [
        "(int) int", "(uint) int", "(double) int", "(string) int", "(duration) int", "(timestamp) int",
    ], |cx|
        [Int(value) | Duration(value)] => Int(*value),
        [Uint(value)] => Int(i64::try_from(*value).map_err(|_| OVERFLOW)?),
        [Double(value)] => Int((value.abs() < i64::MAX as f64).then_some(*value as i64).ok_or(OVERFLOW)?),
        [Str(text)] => Int(cx.meter.scan(text.len()).and(text.parse().map_err(|_| NOT_A_NUMBER))?),
        [Timestamp(at)] => Int(at.timestamp()),
    ),
    form!("uint", Price::Unit, ["(uint) uint", "(int) uint", "(double) uint", "(string) uint"], |cx|
        [Uint(value)] => Uint(*value),
        [Int(value)] => Uint(u64::try_from(*value).map_err(|_| OVERFLOW)?),
        [Double(value)] => Uint((0.0..u64::MAX as f64).contains(value).then_some(*value as u64).ok_or(OVERFLOW)?),
        [Str(text)] => {
            cx.meter.scan(text.len())?;
            Uint(text.parse().ok().filter(|_| !text.starts_with('+')).ok_or(NOT_A_NUMBER)?)
        },
    ),
    form!("double", Price::Unit, ["(double) double", "(int) double", "(uint) double", "(string) double"], |cx|
        [Double(value)] => Double(*value),
        [Int(value)] => Double(*value as f64),
        [Uint(value)] => Double(*value as f64),
        [Str(text)] => Double(cx.meter.scan(text.len()).and(parse_double(text))?),
    ),
    form!("string", Price::Unit, [
        "(string) string", "(bool) string", "(int) string", "(uint) string", "(double) string",
        "(duration) string", "(timestamp) string",
    ],
        [text @ Str(_)] => text.clone(),
        [value] => scalar_text(value).ok_or(crate::cel::error::MISMATCH)?.into(),
    ),
    form!("string", Price::FromBytes, ["(bytes) string"], |cx| [Bytes(bytes)] => {
        cx.meter.allocate(bytes.len())?;
        utf8(bytes)?.to_owned().into()
    }),
];

pub fn utf8(bytes: &[u8]) -> Result<&str, Error> {
    str::from_utf8(bytes).map_err(|_| failed("bytes that are converted to a string are not UTF-8"))
}

/// `string()` of a bool, a number or a time.
pub fn scalar_text(value: &crate::cel::value::Value<'_>) -> Option<String> {
    Some(match value {
        Bool(value) => value.to_string(),
        Int(value) => value.to_string(),
        Uint(value) => value.to_string(),
        Double(value) => double_text(*value),
        Duration(nanoseconds) => time::duration_text(*nanoseconds),
        Timestamp(at) => time::timestamp_text(at),
        _ => return None,
    })
}

/// `strconv.ParseFloat`, where a number that is too large is an error rather than infinite.
fn parse_double(text: &str) -> Result<f64, Error> {
    if text.trim_start_matches(['+', '-']).get(..2).is_some_and(|prefix| prefix.eq_ignore_ascii_case("0x")) {
        return Err(Error::Limit("syncgate does not read hexadecimal floating-point numbers".into()));
    }
    let is_digit = |c: char| c.is_ascii_digit();
    let is_written_out = !text.contains(is_digit);
    let separates_digits = |(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit);
    let number = text.match_indices('_').all(separates_digits).then(|| text.replace('_', "").parse().ok());
    number.flatten().filter(|value: &f64| value.is_finite() || is_written_out).ok_or(NOT_A_NUMBER)
}

/// Go's `%g`.
fn double_text(value: f64) -> String {
    let scientific = format!("{value:e}");
    match scientific.split_once('e').map(|(digits, exponent)| (digits, exponent.parse().unwrap_or(0))) {
        Some((_, -4..6)) => value.to_string(),
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None if value.is_nan() => "NaN".into(),
        None => if value > 0.0 { "+Inf" } else { "-Inf" }.into(),
    }
}
