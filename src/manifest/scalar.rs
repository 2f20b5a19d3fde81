//! The types of scalars, as go-yaml v2's `resolve` gives them: YAML 1.1, without base 60 and with dates left as text.

use std::borrow::Cow;

use crate::syntax::formats::go_base64;

/// A typed scalar.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Scalar<'a> {
    Null,
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text(Cow<'a, str>),
    /// A bare `<<`: as a key it merges, and elsewhere it is text.
    Merge,
}

/// What a scalar with no quotes and no tag means.
pub(super) fn plain(text: Cow<'_, str>) -> Scalar<'_> {
    match &*text {
        "" | "~" | "null" | "Null" | "NULL" => Scalar::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Scalar::Bool(true),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Scalar::Bool(false),
        "<<" => Scalar::Merge,
        other if other.starts_with(|c| matches!(c, '0'..='9' | '+' | '-' | '.')) => {
            number(other).unwrap_or(Scalar::Text(text))
        }
        _ => Scalar::Text(text),
    }
}

/// What a scalar under the tag `!!name` means, or `None` if it does not fit the tag.
pub(super) fn tagged<'a>(name: &str, text: Cow<'a, str>) -> Option<Scalar<'a>> {
    match name {
        "binary" => binary(&text).map(|decoded| Scalar::Text(decoded.into())),
        "merge" if text == "<<" => Some(Scalar::Merge),
        "timestamp" => chrono::NaiveDate::parse_and_remainder(&text, "%Y-%m-%d").is_ok().then_some(Scalar::Text(text)),
        "null" | "bool" | "int" | "float" => match (name, plain(text)) {
            ("float", Scalar::Integer(integer)) => Some(Scalar::Float(integer as f64)),
            ("null", fits @ Scalar::Null)
            | ("bool", fits @ Scalar::Bool(_))
            | ("int", fits @ Scalar::Integer(_))
            | ("float", fits @ Scalar::Float(_)) => Some(fits),
            _ => None,
        },
        _ => Some(Scalar::Text(text)),
    }
}

/// Decodes base64 as Go does. JSON then carries each byte that is not UTF-8 as U+FFFD.
fn binary(text: &str) -> Option<String> {
    let bytes = go_base64(text)?;
    let chunks = bytes.utf8_chunks();
    Some(chunks.flat_map(|chunk| chunk.valid().chars().chain(chunk.invalid().iter().map(|_| '\u{FFFD}'))).collect())
}

fn number(text: &str) -> Option<Scalar<'static>> {
    match text {
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => return Some(Scalar::Float(f64::INFINITY)),
        "-.inf" | "-.Inf" | "-.INF" => return Some(Scalar::Float(f64::NEG_INFINITY)),
        ".nan" | ".NaN" | ".NAN" => return Some(Scalar::Float(f64::NAN)),
        _ => {}
    }
    // After a leading dot Go's own rule holds: an underscore stands only between digits.
    let is_digit = |c: char| c.is_ascii_digit();
    let between_digits = |(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit);
    if text.starts_with('.') && !text.match_indices('_').all(between_digits) {
        return None;
    }
    let digits: Cow<str> = if text.contains('_') { text.replace('_', "").into() } else { text.into() };
    // Rust's grammar of floats is go-yaml's plus the words for infinity and NaN, and an overflow is text.
    integer(&digits).or_else(|| digits.parse().ok().filter(|float: &f64| float.is_finite()).map(Scalar::Float))
}

/// Go's `ParseInt` with base 0, then its `ParseUint`.
fn integer(text: &str) -> Option<Scalar<'static>> {
    if let Some(Ok(integer)) = text.strip_prefix("0b").map(|digits| i64::from_str_radix(digits, 2)) {
        return Some(Scalar::Integer(integer));
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let magnitude = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    let signed = if text.starts_with('-') { -i128::from(magnitude) } else { magnitude.into() };
    match i64::try_from(signed) {
        Ok(integer) => Some(Scalar::Integer(integer)),
        Err(_) => (unsigned.len() == text.len()).then_some(Scalar::Float(magnitude as f64)),
    }
}

/// A float as the API server receives it. Go writes a whole one without a fraction, so it arrives as an integer.
pub(super) fn float_value(float: f64) -> serde_json::Value {
    let whole = (float.fract() == 0.0).then(|| float.to_string().parse::<i64>().ok()).flatten();
    whole.map_or_else(|| float.into(), Into::into)
}

/// A float as a key: `sigs.k8s.io/yaml` writes it with Go's `%g`, at 32 bits.
pub(super) fn float_key(float: f64) -> String {
    let float = float as f32;
    let scientific = format!("{float:e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((_, -4..6)) => float.to_string(),
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None => scientific.to_lowercase().replace("inf", ".inf").replace("nan", ".nan"),
    }
}
