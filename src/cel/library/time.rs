//! Timestamps and durations.

use chrono::{DateTime, Datelike, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike};

use super::{Form, Price};
use crate::cel::Shape;
use crate::cel::error::{Error, OVERFLOW, failed};
use crate::cel::value::Outcome;
use crate::cel::value::Value::{self, Duration, Int, String as Str, Timestamp};
use crate::syntax::formats;

type Instant = DateTime<FixedOffset>;

const SECOND: i64 = 1_000_000_000;

macro_rules! part {
    ($name:literal, $part:expr $(, $unit:expr)?) => {
        form!($name, Price::Unit, ["timestamp.() int", "timestamp.(string) int" $(, { _ = $unit; "duration.() int" })?],
            [Timestamp(at)] => Int(read(at.naive_utc(), $part)),
            [Timestamp(at), Str(zone)] => Int(read(local(at, zone)?, $part)),
            $([Duration(nanoseconds)] => Int(nanoseconds / $unit),)?
        )
    };
}

pub const FORMS: &[Form] = &[
    form!("duration", Price::Unit, ["(duration) duration", "(int) duration", "(string) duration"], |cx|
        [Duration(value)] => Duration(*value),
        [Str(text)] => {
            cx.meter.work(text.len())?;
            Duration(formats::go_duration(text).ok_or(failed("a string is not a duration such as 1h30m"))?)
        },
    ),
    form!("timestamp", Price::Unit, ["(timestamp) timestamp", "(int) timestamp", "(string) timestamp"], |cx|
        [Timestamp(at)] => Timestamp(*at),
        [Int(seconds)] => in_range(DateTime::from_timestamp(*seconds, 0).map(Into::into))?,
        [Str(text)] => {
            cx.meter.scan(text.len())?;
            in_range(Some(rfc3339(text).ok_or(failed("a string is not a timestamp such as 2030-01-31T12:00:00Z"))?))?
        },
    ),
    part!("getFullYear", |at| at.year() as u32),
    part!("getMonth", |at| at.month0()),
    part!("getDayOfYear", |at| at.ordinal0()),
    part!("getDayOfMonth", |at| at.day0()),
    part!("getDate", |at| at.day()),
    part!("getDayOfWeek", |at| at.weekday().num_days_from_sunday()),
    part!("getHours", |at| at.hour(), 3600 * SECOND),
    part!("getMinutes", |at| at.minute(), 60 * SECOND),
    part!("getSeconds", |at| at.second(), SECOND),
    part!("getMilliseconds", |at| at.nanosecond() / 1_000_000, SECOND / 1000),
];

fn read(at: NaiveDateTime, part: fn(NaiveDateTime) -> u32) -> i64 {
    part(at).into()
}

/// The clock's reading in a named zone, or at an offset such as `-08:00`.
fn local(at: &Instant, zone: &str) -> Result<NaiveDateTime, Error> {
    const UNKNOWN: Error = failed("unknown time zone");
    let Some((hours, minutes)) = zone.split_once(':') else {
        let zone = formats::time_zone(if zone.is_empty() { "UTC" } else { zone }).ok_or(UNKNOWN)?;
        // CEL's last day lies a little past the zones' own.
        let offset = zone.to_offset(jiff::Timestamp::from_second(at.timestamp()).unwrap_or(jiff::Timestamp::MAX));
        return Ok(at.naive_utc() + TimeDelta::seconds(offset.seconds().into()));
    };
    let number = |text: &str| text.parse::<i16>().map(i64::from).map_err(|_| UNKNOWN);
    let sign = if hours.starts_with('-') { -1 } else { 1 };
    Ok(at.naive_utc() + TimeDelta::minutes(number(hours)? * 60 + sign * number(minutes)?))
}

/// CEL's timestamps lie in the years 1 to 9999.
fn in_range(at: Option<Instant>) -> Outcome<'static> {
    at.filter(|at| (1..=9999).contains(&at.naive_utc().year())).map(Timestamp).ok_or(OVERFLOW)
}

pub fn shifted(at: &Instant, nanoseconds: i64) -> Outcome<'static> {
    in_range(at.checked_add_signed(TimeDelta::nanoseconds(nanoseconds)))
}

/// `time.Parse(time.RFC3339, ...)`, which takes no lower-case letter, space or leap second.
fn rfc3339(text: &str) -> Option<Instant> {
    let strict = text.get(10..11) == Some("T") && !text.ends_with('z') && text.get(17..19) != Some("60");
    DateTime::parse_from_rfc3339(&text.replace(',', ".")).ok().filter(|_| strict)
}

/// A string whose schema gives it a format of time, as `strfmt` reads it.
pub fn formatted(text: &str, shape: Shape) -> Option<Value<'static>> {
    let in_utc = |at: NaiveDateTime| at.and_utc().fixed_offset();
    Some(match shape {
        Shape::Duration => Duration(formats::duration(text)?),
        Shape::Date if text.len() != "2006-01-02".len() => return None,
        Shape::Date => Timestamp(in_utc(text.parse::<NaiveDate>().ok()?.and_time(NaiveTime::MIN))),
        _ => Timestamp(rfc3339(text).or_else(|| text.parse().ok().map(in_utc))?),
    })
}

pub fn duration_text(nanoseconds: i64) -> String {
    format!("{}s", (nanoseconds / SECOND) as f64 + (nanoseconds % SECOND) as f64 / SECOND as f64)
}

/// `time.RFC3339Nano`.
pub fn timestamp_text(at: &Instant) -> String {
    let clock = format!("{}T{:02}:{:02}:{:02}", at.date_naive(), at.hour(), at.minute(), at.second());
    let fraction = format!(".{:09}", at.nanosecond());
    let zone = if at.offset().local_minus_utc() == 0 { "Z".into() } else { at.offset().to_string() };
    [&clock, fraction.trim_end_matches('0').trim_end_matches('.'), &zone].concat()
}
