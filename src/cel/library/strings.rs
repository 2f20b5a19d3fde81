//! CEL's string tests, and cel-go's string extensions. Positions count characters.

use super::{Context, Form, Price};
use crate::cel::error::{Error, MISMATCH, failed};
use crate::cel::value::Value::{Bool, Int, List, String as Str};
use crate::cel::value::{self, Outcome, Text, Value};

const OUT_OF_RANGE: Error = failed("a position in a string is out of range");
const TEST: [&str; 1] = ["string.(string) bool"];
const SEARCH: [&str; 2] = ["string.(string) int", "string.(string,int) int"];
const REWRITE: [&str; 1] = ["string.() string"];

pub const FORMS: &[Form] = &[
    form!("contains", Price::Contains, TEST, |cx| [Str(text), Str(part)] => {
        cx.meter.scan(text.len())?;
        Bool(text.contains(&**part))
    }),
    form!("startsWith", Price::Affix, TEST, [Str(text), Str(part)] => Bool(text.starts_with(&**part))),
    form!("endsWith", Price::Affix, TEST, [Str(text), Str(part)] => Bool(text.ends_with(&**part))),
    form!("charAt", Price::Unit, ["string.(int) string"], |cx| [Str(text), Int(position)] => {
        cx.meter.scan(text.len())?;
        part(cx, text, |text| {
            let rest = &text[offset(text, *position)?..];
            Some(&rest[..rest.chars().next().map_or(0, char::len_utf8)])
        })?
    }),
    form!("indexOf", Price::Walk, SEARCH,
        [Str(text), Str(part)] => Int(index_of(text, part, 0)?),
        [Str(text), Str(part), Int(from)] => Int(index_of(text, part, *from)?),
    ),
    form!("lastIndexOf", Price::Walk, SEARCH,
        [Str(text), Str(part)] => Int(position(text, text.rfind(&**part))),
        [Str(text), Str(part), Int(from)] => Int(last_index_of(text, part, *from)?),
    ),
    form!("lowerAscii", Price::Rewrite, REWRITE, |cx|
        [Str(text)] => cx.meter.allocate(text.len()).map(|()| text.to_ascii_lowercase().into())?,
    ),
    form!("upperAscii", Price::Rewrite, REWRITE, |cx|
        [Str(text)] => cx.meter.allocate(text.len()).map(|()| text.to_ascii_uppercase().into())?,
    ),
    form!("trim", Price::Rewrite, REWRITE, |cx| [Str(text)] => part(cx, text, |text| Some(text.trim()))?),
    form!("substring", Price::Rewrite, ["string.(int) string", "string.(int,int) string"], |cx|
        [Str(text), Int(start)] => part(cx, text, |text| text.get(offset(text, *start)?..))?,
        [Str(text), Int(start), Int(end)] => part(cx, text, |text| text.get(offset(text, *start)?..offset(text, *end)?))?,
    ),
    form!("replace", Price::Replace, ["string.(string,string) string", "string.(string,string,int) string"], |cx|
        [Str(text), Str(old), Str(new)] => replace(cx, text, old, new, usize::MAX)?,
        [Str(text), Str(old), Str(new), Int(count)] => replace(cx, text, old, new, at_most(*count))?,
    ),
    form!("split", Price::Split, ["string.(string) list(string)", "string.(string,int) list(string)"], |cx|
        [Str(text), Str(separator)] => split(cx, text, separator, usize::MAX)?,
        [Str(text), Str(separator), Int(count)] => split(cx, text, separator, at_most(*count))?,
    ),
    form!("join", Price::Join, ["list(string).() string", "list(string).(string) string"], |cx|
        [List(list)] => join(cx, list, "")?,
        [List(list), Str(separator)] => join(cx, list, separator)?,
    ),
];

/// A count as Go takes it, where a negative one is no limit.
pub fn at_most(count: i64) -> usize {
    usize::try_from(count).unwrap_or(usize::MAX)
}

/// The byte offset of a position, which may be the end.
fn offset(text: &str, position: i64) -> Option<usize> {
    text.char_indices().map(|(offset, _)| offset).chain([text.len()]).nth(position.try_into().ok()?)
}

fn position(text: &str, offset: Option<usize>) -> i64 {
    offset.map_or(-1, |offset| text[..offset].chars().count() as i64)
}

/// A part of a string, borrowed if the whole is.
fn part<'v>(context: &mut Context<'_>, text: &Text<'v>, choose: impl Fn(&str) -> Option<&str>) -> Outcome<'v> {
    context.meter.scan(text.len())?;
    match text {
        Text::Borrowed(text) => Ok(choose(text).ok_or(OUT_OF_RANGE)?.into()),
        Text::Shared(text) => {
            let part = choose(text).ok_or(OUT_OF_RANGE)?;
            context.meter.allocate(part.len()).map(|()| part.to_owned().into())
        }
    }
}

fn index_of(text: &str, part: &str, from: i64) -> Result<i64, Error> {
    match (part, from) {
        ("", _) => Ok(from),
        (_, ..0) => Err(OUT_OF_RANGE),
        _ => Ok(position(text, offset(text, from).and_then(|start| Some(start + text[start..].find(part)?)))),
    }
}

fn last_index_of(text: &str, part: &str, from: i64) -> Result<i64, Error> {
    match (part, from) {
        ("", _) => Ok(from),
        (_, ..0) => Err(OUT_OF_RANGE),
        _ => {
            let start = offset(text, from).filter(|start| *start < text.len());
            let end = start.map(|start| text.floor_char_boundary(start + part.len()));
            Ok(position(text, end.and_then(|end| text[..end].rfind(part))))
        }
    }
}

fn replace(context: &mut Context<'_>, text: &str, old: &str, new: &str, count: usize) -> Outcome<'static> {
    let added = text.matches(old).take(count).count().saturating_mul(new.len());
    context.meter.allocate(added.saturating_add(text.len()))?;
    Ok(text.replacen(old, new, count).into())
}

/// `strings.SplitN`: an empty separator splits into characters.
fn split(context: &mut Context<'_>, text: &str, separator: &str, count: usize) -> Outcome<'static> {
    if !separator.is_empty() {
        return strings(context, text.splitn(count, separator));
    }
    let starts = text.char_indices().take(count).enumerate();
    let piece = |(index, (start, c)): (usize, (usize, char))| match index + 1 == count {
        true => &text[start..],
        false => &text[start..start + c.len_utf8()],
    };
    strings(context, starts.map(piece))
}

/// A list of copies of these strings.
pub fn strings<'t>(context: &mut Context<'_>, pieces: impl Iterator<Item = &'t str>) -> Outcome<'static> {
    let mut items = Vec::new();
    for piece in pieces {
        context.meter.allocate(piece.len() + 2 * size_of::<Value<'_>>())?;
        items.push(piece.to_owned().into());
    }
    Ok(Value::list(items))
}

fn join(context: &mut Context<'_>, list: &value::List<'_>, separator: &str) -> Outcome<'static> {
    let mut joined = String::new();
    context.meter.work(list.len())?;
    for (index, item) in list.iter().enumerate() {
        let Str(text) = item? else { return Err(MISMATCH) };
        context.meter.allocate(separator.len() + text.len())?;
        joined.extend([if index == 0 { "" } else { separator }, &text]);
    }
    Ok(joined.into())
}
