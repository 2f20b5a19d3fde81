//! `format` and `strings.quote`, as version 2 of cel-go's string extensions has them.

use super::conversions::{scalar_text, utf8};
use super::operators::bytes;
use super::{Form, Price};
use crate::cel::error::{Error, failed};
use crate::cel::meter::Meter;
use crate::cel::value::List;
use crate::cel::value::Value::{self, Bool, Bytes, Double, Duration, Int, Map, Null, String as Str, Timestamp, Uint};

const UNFIT: Error = failed("an argument of format() has the wrong type for its clause");

pub const FORMS: &[Form] = &[
    form!("format", Price::Format, ["string.(list(dyn)) string"], |cx|
        [Str(template), Value::List(args)] => format(template, args, cx.meter)?.into(),
    ),
    form!("strings.quote", Price::Quote, ["(string) string"], |cx|
        [Str(text)] => cx.meter.allocate(2 * text.len()).map(|()| quote(text).into())?,
    ),
];

/// A stretch of a template.
pub enum Piece<'t> {
    Text(&'t str),
    /// A verb such as `f`, and its precision.
    Clause(char, usize),
}

pub fn pieces(mut template: &str) -> Result<Vec<Piece<'_>>, Error> {
    const MALFORMED: Error = failed("a clause of format() is not one of %s %d %f %e %b %o %x %X");
    let mut pieces = Vec::new();
    while let Some((text, clause)) = template.split_once('%') {
        let (precision, rest) = match clause.strip_prefix('.') {
            Some(rest) => rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).ok_or(MALFORMED)?),
            None => ("6", clause),
        };
        let piece = match rest.chars().next() {
            Some('%') if rest.len() == clause.len() => Piece::Text("%"),
            Some(verb) if "sdfeboxX".contains(verb) => Piece::Clause(verb, precision.parse().map_err(|_| MALFORMED)?),
            _ => return Err(MALFORMED),
        };
        pieces.extend([Piece::Text(text), piece]);
        template = &rest[1..];
    }
    pieces.push(Piece::Text(template));
    Ok(pieces)
}

fn format(template: &str, args: &List<'_>, meter: &mut Meter) -> Result<String, Error> {
    meter.allocate(template.len())?;
    let (mut output, mut args) = (String::new(), args.iter());
    for piece in pieces(template)? {
        match piece {
            Piece::Text(text) => output.push_str(text),
            Piece::Clause(verb, precision) => {
                let arg = args.next().ok_or(failed("format() has more clauses than arguments"))??;
                let text = clause(verb, precision, &arg, meter)?;
                meter.allocate(text.len())?;
                output.push_str(&text);
            }
        }
    }
    Ok(output)
}

fn clause(verb: char, precision: usize, value: &Value<'_>, meter: &mut Meter) -> Result<String, Error> {
    let whole = |sign: &str, size: u64| match verb {
        'd' => Ok(format!("{sign}{size}")),
        'b' => Ok(format!("{sign}{size:b}")),
        'o' => Ok(format!("{sign}{size:o}")),
        'x' => Ok(format!("{sign}{size:x}")),
        'X' => Ok(format!("{sign}{size:X}")),
        _ => Err(UNFIT),
    };
    match (verb, value) {
        ('s', _) => plain(value, meter),
        (_, Int(number)) => whole(if *number < 0 { "-" } else { "" }, number.unsigned_abs()),
        (_, Uint(number)) => whole("", *number),
        ('b', Bool(value)) => whole("", (*value).into()),
        ('x', Str(_) | Bytes(_)) => Ok(bytes(value).iter().map(|byte| format!("{byte:02x}")).collect()),
        ('X', _) => Ok(clause('x', precision, value, meter)?.to_ascii_uppercase()),
        ('f', Double(number)) if number.is_finite() && precision <= 64 => Ok(grouped(*number, precision)),
        ('f' | 'e', Str(text)) if !["NaN", "Infinity", "-Infinity"].contains(&&**text) => Err(UNFIT),
        ('f' | 'e', Double(_) | Str(_)) => {
            Err(Error::Limit("syncgate does not write this number as the server's locale does".into()))
        }
        _ => Err(UNFIT),
    }
}

/// `%f` in the locale `en_US`, with commas between thousands.
fn grouped(number: f64, precision: usize) -> String {
    let mut text = format!("{number:.precision$}");
    let (start, mut end) = (usize::from(text.starts_with('-')), text.find('.').unwrap_or(text.len()));
    while end > start + 3 {
        end -= 3;
        text.insert(end, ',');
    }
    text
}

/// `%s`.
fn plain(value: &Value<'_>, meter: &mut Meter) -> Result<String, Error> {
    Ok(match value {
        Null => "null".into(),
        Str(_) | Bytes(_) => utf8(bytes(value))?.into(),
        Value::Type(name) => (*name).into(),
        Value::List(list) => {
            let items: Result<Vec<_>, _> = list.iter().map(|item| nested(&item?, meter)).collect();
            format!("[{}]", items?.join(", "))
        }
        Map(map) => {
            let entry = |(key, value): (_, Result<_, _>)| Ok((nested(&key, meter)?, nested(&value?, meter)?));
            let mut entries = map.iter().map(entry).collect::<Result<Vec<_>, Error>>()?;
            entries.sort();
            let entries: Vec<_> = entries.iter().map(|(key, value)| format!("{key}:{value}")).collect();
            format!("{{{}}}", entries.join(", "))
        }
        scalar => scalar_text(scalar).ok_or(UNFIT)?,
    })
}

/// A value inside a list or map, written as in an expression.
fn nested(value: &Value<'_>, meter: &mut Meter) -> Result<String, Error> {
    let text = plain(value, meter)?;
    meter.allocate(text.len() + size_of::<String>())?;
    Ok(match value {
        Str(_) => quote(&text),
        Bytes(_) => format!("b{}", quote(&text)),
        Timestamp(_) => format!("timestamp(\"{text}\")"),
        Duration(_) => format!("duration(\"{text}\")"),
        Double(number) if number.is_finite() => format!("{number:.6}"),
        Double(_) => quote(&text),
        _ => text,
    })
}

fn quote(text: &str) -> String {
    const ESCAPED: &str = "\x07\x08\x0c\n\r\t\x0b\\\"";
    let mut quoted = String::from('"');
    for c in text.chars() {
        match ESCAPED.find(c) {
            Some(index) => quoted.extend(['\\', b"abfnrtv\\\""[index].into()]),
            None => quoted.push(c),
        }
    }
    quoted + "\""
}
