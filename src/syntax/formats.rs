//! OpenAPI string formats, as the API server defines them (kube-openapi's `strfmt`), which is not as JSON Schema does.

mod time;
mod url;

use std::net::Ipv6Addr;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
pub use time::{duration, go_duration, is_date, is_go_time, time_zone};
pub use url::Url;

use super::names;

/// A regular expression of our own, compiled on first use.
macro_rules! regex {
    ($pattern:expr) => {{
        static COMPILED: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($pattern).expect("a fixed, tested pattern"));
        &*COMPILED
    }};
}
use regex;

/// A string format.
#[derive(Debug)]
pub struct Format {
    /// Its name, without the dashes that the server ignores.
    name: &'static str,
    /// What it takes, as a phrase to follow "must be".
    pub expects: &'static str,
    /// Whether a string has this format.
    pub accepts: fn(&str) -> bool,
}

const fn format(name: &'static str, expects: &'static str, accepts: fn(&str) -> bool) -> Format {
    Format { name, expects, accepts }
}

const FORMATS: &[Format] = &[
    format("bsonobjectid", "24 hexadecimal digits", |text| is_hex(text, 24)),
    format("byte", "padded standard base64, and not empty", is_base64),
    format("cidr", "a CIDR block such as 10.0.0.0/8", |text| names::sloppy_cidr(text).is_some()),
    format("creditcard", "a credit card number", is_credit_card),
    format("date", "a date such as 2006-01-02", is_date),
    format("datetime", "a date and time such as 2006-01-02T15:04:05Z", time::is_date_time),
    format("duration", "a duration such as 90s or 1h30m", |text| duration(text).is_some()),
    format("email", "an email address", is_email),
    format("hexcolor", "a colour such as #ff8800", |text| regex!("^#?([[:xdigit:]]{3}){1,2}$").is_match(text)),
    format("hostname", "a host name", is_hostname),
    format("ipv4", "an IPv4 address", |text| text.contains('.') && names::sloppy_ip(text).is_some()),
    format("ipv6", "an IPv6 address", |text| text.parse::<Ipv6Addr>().is_ok()),
    format("isbn", "an ISBN", |text| is_isbn10(text) || is_isbn13(text)),
    format("isbn10", "a 10-digit ISBN", is_isbn10),
    format("isbn13", "a 13-digit ISBN", is_isbn13),
    format("k8slongname", "a lower-case DNS subdomain", |text| names::dns_subdomain(text).is_ok()),
    format("k8sshortname", "a lower-case DNS label", |text| names::dns_label(text).is_ok()),
    format("mac", "a MAC address such as 00:00:5e:00:53:01", is_mac),
    format("password", "text", |_| true),
    format("rgbcolor", "a colour such as rgb(255, 136, 0)", is_rgb_color),
    format("ssn", "a number such as 123-45-6789", |text| regex!("^[0-9]{3}[- ][0-9]{2}[- ][0-9]{4}$").is_match(text)),
    format("uri", "an absolute URI or an absolute path", |text| Url::parse_request(text).is_some()),
    format("uuid", "a UUID", |text| uuid_version(text).is_some()),
    format("uuid3", "a version 3 UUID", |text| matches!(uuid_version(text), Some(('3', _)))),
    format("uuid4", "a version 4 UUID", |text| uuid_version(text) == Some(('4', true))),
    format("uuid5", "a version 5 UUID", |text| uuid_version(text) == Some(('5', true))),
];

/// `uri` before Go 1.24.8, which took any host name between brackets.
pub static OLD_URI: Format = format("uri", "an absolute URI or an absolute path", |text| {
    let bracketed = regex!(r#"(//(?:[^/?]*@)?)\[[\w\-.~!$&'()*+,;=:\[\]<>"]*\]"#);
    Url::parse_request(&bracketed.replace(text, "${1}[::]")).is_some()
});

/// The format of this name, if the server knows one.
pub fn named(name: &str) -> Option<&'static Format> {
    FORMATS.iter().find(|format| format.name.bytes().eq(name.bytes().filter(|byte| *byte != b'-')))
}

/// Decodes base64 as Go does for a `[]byte` field: padding is required, and line breaks are skipped.
pub fn go_base64(text: &str) -> Option<Vec<u8>> {
    static ENGINE: LazyLock<GeneralPurpose> = LazyLock::new(|| {
        let config = GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true);
        GeneralPurpose::new(&base64::alphabet::STANDARD, config)
    });
    ENGINE.decode(text.replace(['\r', '\n'], "")).ok()
}

fn is_base64(text: &str) -> bool {
    !text.is_empty() && !text.contains(['\r', '\n']) && go_base64(text).is_some()
}

fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A UUID's version digit, and whether its variant is RFC 4122's.
fn uuid_version(text: &str) -> Option<(char, bool)> {
    let shape = regex!("^[[:xdigit:]]{8}(-?[[:xdigit:]]{4}){3}-?[[:xdigit:]]{12}$");
    let digit = |position| text.chars().filter(|c| *c != '-').nth(position);
    shape.is_match(text).then_some((digit(12)?, "89abAB".contains(digit(16)?)))
}

/// `net.ParseMAC`: 6, 8 or 20 bytes, in pairs or in fours.
fn is_mac(text: &str) -> bool {
    [(':', 2), ('-', 2), ('.', 4)].into_iter().any(|(separator, width)| {
        text.split(separator).all(|group| is_hex(group, width))
            && matches!(text.split(separator).count() * width, 12 | 16 | 40)
    })
}

/// Letters and symbols of any script count. A name of one label may have a dash only as its second character, and the
/// last of several labels is letters alone.
fn is_hostname(text: &str) -> bool {
    let shape = regex!(&r"^(?:C-?C*|(?:C(?:[C-]*C)?\.)+\pL{2,})$".replace('C', r"[0-9\pS\pL]"));
    text.len() <= 255 && text.split('.').all(|label| label.len() <= 63) && shape.is_match(text)
}

/// `mail.ParseAddress`: a bare address, one in angle brackets after a name, or a group of one.
fn is_email(text: &str) -> bool {
    fn pattern() -> String {
        let letter = r#"[^\x00-\x20\x7f()<>\[\]:;@\\,".]"#;
        let quoted = r#"(?:[^\x00-\x08\x0a-\x1f\x7f"\\]|\\[^\x00-\x08\x0a-\x1f\x7f])"#;
        let comment = r"(?:\((?:[^()\\]|\\.|\([^()]*\))*\)[ \t]*)";
        let dotted = format!(r"{letter}+(?:\.{letter}+)*");
        let address = format!(r#"[ \t]*(?:{dotted}|"{quoted}+")@[ \t]*(?:{dotted}|\[[0-9A-Fa-f:.]{{2,}}\])"#);
        let name = format!(r#"(?:(?:{letter}|\.|"{quoted}*")[ \t]*)+{comment}*"#);
        let mailbox = format!(r"[ \t]*(?:{address}|(?:{name})?<{address}>)[ \t]*{comment}*");
        format!(r"^(?:{mailbox}|[ \t]*{name}:{mailbox};[ \t]*{comment}*)$")
    }
    regex!(&pattern()).is_match(text)
}

fn is_rgb_color(text: &str) -> bool {
    let is_level = |part: &str| {
        let part = part.trim_ascii();
        part.parse::<u8>().is_ok_and(|level| level.to_string() == part)
    };
    let inside = text.strip_prefix("rgb(").and_then(|rest| rest.strip_suffix(')'));
    inside.is_some_and(|inside| inside.split(',').count() == 3 && inside.split(',').all(is_level))
}

/// A known issuer's prefix and length, and Luhn's check digit. Anything but digits is skipped.
fn is_credit_card(text: &str) -> bool {
    let digits: String = text.chars().filter(char::is_ascii_digit).collect();
    let issued = match digits.len() {
        13 => digits.starts_with('4'),
        14 => regex!("^3(0[0-5]|[68])").is_match(&digits),
        15 => regex!("^(3[47]|2131|1800)").is_match(&digits),
        16 => regex!("^(4|5[1-5]|6011|65|35)").is_match(&digits),
        _ => false,
    };
    let weighted = digits.bytes().rev().zip([1, 2].into_iter().cycle()).map(|(digit, by)| u32::from(digit - b'0') * by);
    issued && weighted.map(|product| product / 10 + product % 10).sum::<u32>() % 10 == 0
}

/// The digits of an ISBN, in which a tenth and last may be `X`.
fn isbn_digits(text: &str, length: usize) -> Option<Vec<u32>> {
    let marks = text.chars().filter(|c| *c != '-' && !c.is_ascii_whitespace()).enumerate();
    let digits =
        marks.map(|(position, c)| if (length, position, c) == (10, 9, 'X') { Some(10) } else { c.to_digit(10) });
    digits.collect::<Option<Vec<_>>>().filter(|digits| digits.len() == length)
}

fn is_isbn10(text: &str) -> bool {
    isbn_digits(text, 10).is_some_and(|digits| digits.iter().zip(1..).map(|(d, by)| d * by).sum::<u32>() % 11 == 0)
}

fn is_isbn13(text: &str) -> bool {
    let weights = [1, 3].into_iter().cycle();
    isbn_digits(text, 13).is_some_and(|digits| digits.iter().zip(weights).map(|(d, by)| d * by).sum::<u32>() % 10 == 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formats_are_the_servers_and_not_json_schemas() {
        for (name, valid, invalid) in [
            ("bsonobjectid", "507f1f77bcf86cd799439011", "507f"),
            ("byte", "YQ==|YR==", "|YQ|YQ==\n|-_-_"),
            ("cidr", "10.0.0.1/8|010.0.0.0/8|::/0", "10.0.0.0|10.0.0.0/33"),
            ("credit-card", "4111-1111-1111-1111", "4111111111111112|"),
            ("date", "2024-02-29", "2023-02-29|2024-2-9"),
            (
                "date-time",
                "2024-02-29t23:59:59z|2024-01-01T00:00:00x5+99:99",
                "2024-01-01T00:00:00|2024-01-01T00:00:60Z",
            ),
            ("duration", "0|1h30m|3 days|about 5 seconds", "5|3 years|"),
            ("email", "a@b|A B <a@b.c>|\"a b\"@c|a@b (note)", "a|a@|a..b@c|a b@c|a@b, c@d"),
            ("hexcolor", "#fff|00ff00", "#ffff"),
            ("hostname", "a|a-b|my-host.example|é.example", "my-host|a_b.example|a.b|a.example.|10.0.0.1"),
            ("ipv4", "010.0.0.1|::ffff:1.2.3.4", "1.2.3|256.0.0.1|::1"),
            ("ipv6", "::1|::ffff:1.2.3.4", "1.2.3.4|fe80::1%eth0"),
            ("isbn", "0321751043|978-0321751041|080442957X", "0321751044|9780321751042"),
            ("mac", "00:00:5e:00:53:01|0000.5e00.5301", "00:00:5e:00:53|00:00-5e:00:53:01"),
            ("rgbcolor", "rgb(0, 10 ,255)", "rgb(0,0,256)|rgb(00,0,0)"),
            ("ssn", "123-45 6789", "123456789"),
            ("uri", "/a b|mailto:x|https://[::1]:80/?%|*", "example.com|http://a b|/%zz|http://a:b|"),
            ("uuid4", "F47AC10B58CC4372A5670E02B2C3D479", "f47ac10b-58cc-4372-c567-0e02b2c3d479"),
        ] {
            let accepts = named(name).unwrap().accepts;
            valid.split('|').for_each(|text| assert!(accepts(text), "{name} takes {text:?}"));
            invalid.split('|').for_each(|text| assert!(!accepts(text), "{name} refuses {text:?}"));
        }
        assert!(named("int32").is_none() && named("").is_none());
    }
}
