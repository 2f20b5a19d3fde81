//! `matches`, and Kubernetes' `find` and `findAll`.

use ::regex::Regex;

use super::strings::{at_most, strings};
use super::{Context, Form, Price};
use crate::cel::error::{Error, failed};
use crate::cel::value::Outcome;
use crate::cel::value::Value::{Bool, Int, String as Str};
use crate::syntax::re2;

/// Compiling a computed pattern, in the meter's steps: some tens of microseconds, and more for a long one.
const COMPILATION_STEPS_PER_BYTE: usize = 32;

pub const FORMS: &[Form] = &[
    form!("matches", Price::Matches, ["string.(string) bool", "(string,string) bool"], |cx|
        [Str(text), Str(pattern)] => search(cx, text, pattern, |_, regex| Ok(Bool(regex.is_match(text))))?,
    ),
    form!("find", Price::Find, ["string.(string) string"], |cx| [Str(text), Str(pattern)] => {
        search(cx, text, pattern, |_, regex| Ok(regex.find(text).map_or("", |found| found.as_str()).to_owned().into()))?
    }),
    form!("findAll", Price::Find, ["string.(string) list(string)", "string.(string,int) list(string)"], |cx|
        [Str(text), Str(pattern)] => find_all(cx, text, pattern, usize::MAX)?,
        [Str(text), Str(pattern), Int(count)] => find_all(cx, text, pattern, at_most(*count))?,
    ),
];

fn search(
    context: &mut Context<'_>,
    text: &str,
    pattern: &str,
    with: impl FnOnce(&mut Context<'_>, &Regex) -> Outcome<'static>,
) -> Outcome<'static> {
    // The reason would quote the pattern, which may come from the object.
    const INVALID: Error = failed("a pattern is not a valid regular expression");
    context.meter.scan(text.len().saturating_mul(pattern.len()))?;
    match context.pattern {
        Some(constant) => with(context, constant.get_or_init(|| re2::compile(pattern)).as_ref().map_err(|_| INVALID)?),
        None => {
            context.meter.work(pattern.len() * COMPILATION_STEPS_PER_BYTE)?;
            with(context, &*re2::compile(pattern).map_err(|_| INVALID)?)
        }
    }
}

fn find_all(context: &mut Context<'_>, text: &str, pattern: &str, count: usize) -> Outcome<'static> {
    search(context, text, pattern, |context, regex| {
        strings(context, regex.find_iter(text).take(count).map(|found| found.as_str()))
    })
}
