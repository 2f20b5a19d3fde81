//! Kubernetes' URL library.

use std::rc::Rc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use super::{Context, Form, Price};
use crate::cel::error::{Error, failed};
use crate::cel::value::Value::{self, Bool, String as Str};
use crate::cel::value::{Entries, Key, Map, Outcome};
use crate::syntax::formats::Url;

const PART: [&str; 1] = ["URL.() string"];
const NOT_A_URL: Error = failed("a string is not an absolute URL or path");

/// What Go escapes in a path.
#[rustfmt::skip]
const PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b'$').remove(b'&').remove(b'+')
    .remove(b',').remove(b'/').remove(b':').remove(b';').remove(b'=').remove(b'@');

pub const FORMS: &[Form] = &[
    form!("isURL", Price::Unit, ["(string) bool"], |cx|
        [Str(text)] => cx.meter.work(text.len()).map(|()| Bool(Url::parse_request(text).is_some()))?,
    ),
    form!("url", Price::Rewrite, ["(string) URL"], [Str(text)] => {
        let scheme = Url::parse_request(text).and(Url::parse(text)).ok_or(NOT_A_URL)?.scheme;
        Value::Url(Rc::new(scheme.to_ascii_lowercase() + &text[scheme.len()..]))
    }),
    form!("getScheme", Price::Unit, PART, |cx| [Value::Url(text)] => parts(cx, text)?.scheme.to_owned().into()),
    form!("getHost", Price::Unit, PART, |cx| [Value::Url(text)] => decoded(parts(cx, text)?.host).into()),
    form!("getHostname", Price::Unit, PART, |cx| [Value::Url(text)] => decoded(split_host(parts(cx, text)?.host).0).into()),
    form!("getPort", Price::Unit, PART, |cx| [Value::Url(text)] => split_host(parts(cx, text)?.host).1.to_owned().into()),
    form!("getEscapedPath", Price::Unit, PART, |cx| [Value::Url(text)] => escaped(parts(cx, text)?.path).into()),
    form!("getQuery", Price::Unit, ["URL.() map(string,list(string))"], |cx| [Value::Url(text)] => {
        let raw = parts(cx, text)?.query;
        query(cx, raw)?
    }),
];

fn parts<'t>(context: &mut Context<'_>, text: &'t str) -> Result<Url<'t>, Error> {
    context.meter.allocate(text.len())?;
    Url::parse(text).ok_or(NOT_A_URL)
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}

/// A host's name, without brackets, and its port.
fn split_host(host: &str) -> (&str, &str) {
    let with_port = host.rsplit_once(':').filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()));
    let (name, port) = with_port.unwrap_or((host, ""));
    (name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).unwrap_or(name), port)
}

/// `URL.EscapedPath`: the path as written if that is a valid encoding, and otherwise encoded afresh.
fn escaped(path: &str) -> String {
    if path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.~!$&'()*+,;=:@[]%/".contains(&byte)) {
        return path.into();
    }
    percent_encode(&percent_decode_str(path).collect::<Vec<_>>(), PATH).to_string()
}

/// `URL.Query`, which drops a pair that holds a semicolon or a broken escape.
fn query(context: &mut Context<'_>, raw: &str) -> Outcome<'static> {
    let is_escape =
        |after: &str| after.as_bytes().get(..2).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit));
    let mut values = std::collections::BTreeMap::<String, Vec<Value<'_>>>::new();
    for pair in raw.split('&').filter(|pair| !pair.is_empty() && !pair.contains(';')) {
        context.meter.allocate_items(8)?;
        if pair.split('%').skip(1).all(is_escape) {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            values.entry(decoded(&key.replace('+', " "))).or_default().push(decoded(&value.replace('+', " ")).into());
        }
    }
    let entry = |(key, values): (String, _)| (Key::String(key.as_str().into()), (key.into(), Value::list(values)));
    Ok(Value::Map(Map::Built(Rc::new(values.into_iter().map(entry).collect::<Entries<'_>>()))))
}
