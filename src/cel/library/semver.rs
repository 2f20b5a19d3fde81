//! Kubernetes' library for semantic versions.

use std::rc::Rc;

use super::{Form, Price};
use crate::cel::error::failed;
use crate::cel::value::Outcome;
use crate::cel::value::Value::{self, Bool, Int, String as Str};

const TEST: [&str; 1] = ["Semver.(Semver) bool"];
const PART: [&str; 1] = ["Semver.() int"];

pub const FORMS: &[Form] = &[
    form!("semver", Price::Parse, ["(string) Semver", "(string,bool) Semver"],
        [Str(text)] => version(text, false)?,
        [Str(text), Bool(lenient)] => version(text, *lenient)?,
    ),
    form!("isSemver", Price::Parse, ["(string) bool", "(string,bool) bool"],
        [Str(text)] => Bool(version(text, false).is_ok()),
        [Str(text), Bool(lenient)] => Bool(version(text, *lenient).is_ok()),
    ),
    form!("isGreaterThan", Price::Unit, TEST, [Value::Semver(a), Value::Semver(b)] => Bool(a > b)),
    form!("isLessThan", Price::Unit, TEST, [Value::Semver(a), Value::Semver(b)] => Bool(a < b)),
    form!("compareTo", Price::Unit, ["Semver.(Semver) int"], [Value::Semver(a), Value::Semver(b)] => Int(a.cmp(b) as i64)),
    form!("major", Price::Unit, PART, [Value::Semver(version)] => Int(version.numbers[0] as i64)),
    form!("minor", Price::Unit, PART, [Value::Semver(version)] => Int(version.numbers[1] as i64)),
    form!("patch", Price::Unit, PART, [Value::Semver(version)] => Int(version.numbers[2] as i64)),
];

/// A version without its build metadata. The fields' order is that of precedence.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Semver {
    numbers: [u64; 3],
    is_release: bool,
    prerelease: Vec<Identifier>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Identifier {
    Number(u64),
    Word(String),
}

fn version(text: &str, lenient: bool) -> Outcome<'static> {
    let version = if lenient { normalized(text).and_then(|text| parse(&text)) } else { parse(text) };
    Ok(Value::Semver(Rc::new(version.ok_or(failed("a string is not a semantic version"))?)))
}

fn parse(text: &str) -> Option<Semver> {
    let (text, build) = text.split_once('+').unwrap_or((text, "0"));
    let (numbers, prerelease) = text.split_once('-').map_or((text, None), |(numbers, rest)| (numbers, Some(rest)));
    let numbers: Vec<_> = numbers.split('.').map(number).collect::<Option<_>>()?;
    let identifier = |part: &str| match part.bytes().all(|byte| byte.is_ascii_digit()) {
        true => number(part).map(Identifier::Number),
        false => is_word(part).then(|| Identifier::Word(part.into())),
    };
    build.split('.').all(is_word).then_some(Semver {
        numbers: numbers.try_into().ok()?,
        is_release: prerelease.is_none(),
        prerelease: prerelease.iter().flat_map(|parts| parts.split('.')).map(identifier).collect::<Option<_>>()?,
    })
}

fn number(text: &str) -> Option<u64> {
    text.parse().ok().filter(|number: &u64| number.to_string() == text)
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

/// Drops a `v` and leading zeros, and fills in a missing minor or patch number (`normalizeAndParse`).
fn normalized(text: &str) -> Option<String> {
    let without_zeros = |part: &str| match part.trim_start_matches('0') {
        _ if part.len() < 2 => part.to_owned(),
        rest if rest.starts_with(|c: char| c.is_ascii_digit()) => rest.to_owned(),
        rest => format!("0{rest}"),
    };
    let mut parts: Vec<_> = text.strip_prefix('v').unwrap_or(text).splitn(3, '.').map(without_zeros).collect();
    if parts.len() < 3 && parts.last()?.contains(['+', '-']) {
        return None;
    }
    parts.resize(3, "0".into());
    Some(parts.join("."))
}
