//! The rules for names, labels and keys, as `k8s.io/apimachinery/pkg/util/validation` has them.
//!
//! Each rule returns what the text must be, as a phrase that can follow the text or its field's name.

use std::borrow::Cow;
use std::net::{IpAddr, Ipv4Addr};

use ipnet::IpNet;

/// Nothing if the text is valid, or else a phrase such as `must be at most 63 characters`.
pub type Outcome = Result<(), &'static str>;

/// Any of this module's rules.
pub type Rule = fn(&str) -> Outcome;

/// Builds a rule: the phrase, unless the condition holds.
pub fn ensure(holds: bool, otherwise: &'static str) -> Outcome {
    if holds { Ok(()) } else { Err(otherwise) }
}

fn is_lower(byte: u8) -> bool {
    byte.is_ascii_lowercase() || byte.is_ascii_digit()
}

fn is_alphanumeric(byte: u8) -> bool {
    byte.is_ascii_alphanumeric()
}

/// Whether the text starts and ends with a `letter`, with only those and `punctuation` between.
fn is_word(text: &str, letter: impl Fn(u8) -> bool, punctuation: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(|&first| letter(first) && letter(bytes[bytes.len() - 1]))
        && bytes.iter().all(|&byte| letter(byte) || punctuation.contains(&byte))
}

fn is_dns_word(text: &str) -> bool {
    is_word(text, is_lower, b"-")
}

/// An RFC 1123 label, such as a namespace's or container's name (`IsDNS1123Label`).
pub fn dns_label(text: &str) -> Outcome {
    ensure(is_dns_word(text), "must be lowercase letters, digits and '-', starting and ending with a letter or digit")?;
    ensure(text.len() <= 63, "must be at most 63 characters")
}

/// An RFC 1035 label, such as a Service's name (`IsDNS1035Label`).
pub fn dns_1035_label(text: &str) -> Outcome {
    dns_label(text)?;
    ensure(text.as_bytes()[0].is_ascii_lowercase(), "must start with a letter")
}

/// An RFC 1123 subdomain, such as most objects' names (`IsDNS1123Subdomain`).
pub fn dns_subdomain(text: &str) -> Outcome {
    subdomain(text, is_dns_word)
}

/// A subdomain whose parts may start with `_` and hold it (`IsDNS1123SubdomainWithUnderscore`).
pub fn dns_subdomain_with_underscore(text: &str) -> Outcome {
    subdomain(text, |part| is_word(part.strip_prefix('_').unwrap_or(part), is_lower, b"-_"))
}

fn subdomain(text: &str, is_part: impl Fn(&str) -> bool) -> Outcome {
    ensure(
        text.split('.').all(is_part),
        "must be lowercase letters, digits, '-' and '.', with a letter or digit at each end and beside each '.'",
    )?;
    ensure(text.len() <= 253, "must be at most 253 characters")
}

/// A subdomain under `*.` (`IsWildcardDNS1123Subdomain`).
pub fn wildcard_dns_subdomain(text: &str) -> Outcome {
    dns_subdomain(text.strip_prefix("*.").ok_or("may have '*' only as its whole first part, as in *.example.com")?)?;
    ensure(text.len() <= 253, "must be at most 253 characters")
}

/// A subdomain of two or more labels, with an optional final dot (`IsFullyQualifiedDomainName`).
pub fn fully_qualified_domain(text: &str) -> Outcome {
    let text = text.strip_suffix('.').unwrap_or(text);
    dns_subdomain(text)?;
    ensure(text.contains('.'), "must be a domain of at least two parts")?;
    ensure(text.split('.').all(|part| part.len() <= 63), "must have at most 63 characters between dots")
}

/// A path under a domain, such as `acme.io/controller` (`IsDomainPrefixedPath`).
pub fn domain_prefixed_path(text: &str) -> Outcome {
    let is_path_byte = |byte: u8| is_alphanumeric(byte) || b"/-._~%!$&'()*+,;=:".contains(&byte);
    let is_valid = |(domain, path): (&str, &str)| {
        dns_subdomain(domain).is_ok() && !path.is_empty() && path.bytes().all(is_path_byte)
    };
    ensure(text.split_once('/').is_some_and(is_valid), "must be a lowercase domain and a path, such as acme.io/name")
}

/// A label's key: a name with an optional `domain/` before it (`IsQualifiedName`).
pub fn qualified_name(text: &str) -> Outcome {
    qualified(text, dns_subdomain)
}

/// An annotation's key: a qualified name in any case.
pub fn annotation_key(text: &str) -> Outcome {
    qualified(text, |prefix| subdomain(prefix, |part| is_word(part, is_alphanumeric, b"-")))
}

fn qualified(text: &str, domain: Rule) -> Outcome {
    let (prefix, name) = text.split_once('/').map_or((None, text), |(prefix, name)| (Some(prefix), name));
    ensure(
        prefix.is_none_or(|prefix| domain(prefix).is_ok()),
        "must have a lowercase domain of at most 253 characters before its '/', as in example.com/name",
    )?;
    ensure(
        is_word(name, is_alphanumeric, b"-_."),
        "must be letters, digits, '-', '_' and '.', starting and ending with a letter or digit, after at most one \
         prefix such as example.com/",
    )?;
    ensure(name.len() <= 63, "must be at most 63 characters, not counting a prefix such as example.com/")
}

/// A label's value, which may be empty (`IsValidLabelValue`).
pub fn label_value(text: &str) -> Outcome {
    ensure(
        text.is_empty() || is_word(text, is_alphanumeric, b"-_."),
        "must be letters, digits, '-', '_' and '.', starting and ending with a letter or digit",
    )?;
    ensure(text.len() <= 63, "must be at most 63 characters")
}

/// A name that can stand in a URL, such as a Role's (`IsValidPathSegmentName`).
pub fn path_segment(text: &str) -> Outcome {
    ensure(text != "." && text != "..", "must not be '.' or '..'")?;
    ensure(!text.contains(['/', '%']), "must not contain '/' or '%'")
}

/// A key of a ConfigMap or Secret (`IsConfigMapKey`).
pub fn config_key(text: &str) -> Outcome {
    file_like(text)?;
    ensure(text.len() <= 253, "must be at most 253 characters")
}

/// An environment variable's name under the strict rule (`IsEnvVarName`).
pub fn env_var_name(text: &str) -> Outcome {
    file_like(text)?;
    ensure(!text.as_bytes()[0].is_ascii_digit(), "must not start with a digit")
}

fn file_like(text: &str) -> Outcome {
    let is_allowed = |byte: u8| is_alphanumeric(byte) || b"-_.".contains(&byte);
    ensure(!text.is_empty() && text.bytes().all(is_allowed), "must be letters, digits, '-', '_' and '.'")?;
    ensure(text != "." && !text.starts_with(".."), "must not be '.' or start with '..'")
}

/// An environment variable's name under the relaxed rule (`IsRelaxedEnvVarName`).
pub fn relaxed_env_var_name(text: &str) -> Outcome {
    let is_allowed = |byte: u8| (b' '..=b'~').contains(&byte) && byte != b'=';
    ensure(!text.is_empty() && text.bytes().all(is_allowed), "must be printable ASCII characters other than '='")
}

/// A container port's name (`IsValidPortName`).
pub fn port_name(text: &str) -> Outcome {
    ensure(text.bytes().any(|byte| byte.is_ascii_alphabetic()), "must hold a letter; write a number without quotes")?;
    ensure(text.len() <= 15, "must be at most 15 characters")?;
    dns_label(text)?;
    ensure(!text.contains("--"), "must not have two '-' in a row")
}

/// An HTTP header's name (`IsHTTPHeaderName`).
pub fn http_header_name(text: &str) -> Outcome {
    let is_allowed = |byte: u8| is_alphanumeric(byte) || byte == b'-';
    ensure(!text.is_empty() && text.bytes().all(is_allowed), "must be letters, digits and '-'")
}

/// A `generateName` prefix as a name rule judges it: it may end in `-` (`maskTrailingDash`).
pub fn mask_trailing_dash(prefix: &str) -> Cow<'_, str> {
    // The server drops the byte before the dash too.
    match prefix.strip_suffix('-').and_then(|rest| rest.get(..rest.len().checked_sub(1)?)) {
        Some(rest) => format!("{rest}a").into(),
        None => prefix.into(),
    }
}

/// Reads an IP address as the older API fields do, allowing leading zeros (`ParseIPSloppy`).
pub fn sloppy_ip(text: &str) -> Option<IpAddr> {
    if text.contains(':') {
        return sloppy_ipv6(text).map(|address| address.to_canonical());
    }
    let mut parts = text.split('.');
    let mut octet = || parts.next().and_then(sloppy_number);
    let address = Ipv4Addr::new(octet()?, octet()?, octet()?, octet()?);
    parts.next().is_none().then_some(address.into())
}

/// Reads a CIDR block as the older API fields do, allowing leading zeros and host bits (`ParseCIDRSloppy`).
pub fn sloppy_cidr(text: &str) -> Option<IpNet> {
    let (address, length) = text.split_once('/')?;
    let address = if address.contains(':') { sloppy_ipv6(address)? } else { sloppy_ip(address)? };
    IpNet::new(address, sloppy_number(length)?).ok()
}

fn sloppy_ipv6(text: &str) -> Option<IpAddr> {
    let strict = |group: &str| match group.contains('.') {
        true => sloppy_ip(group).map(|address| address.to_string()),
        false => Some(
            group[group.bytes().take_while(|&byte| byte == b'0').count().min(group.len().saturating_sub(4))..].into(),
        ),
    };
    text.split(':').map(strict).collect::<Option<Vec<String>>>()?.join(":").parse().ok()
}

fn sloppy_number(text: &str) -> Option<u8> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rule_takes_and_refuses_what_kubernetes_does() {
        let rules: [(Rule, &[&str], &[&str]); 15] = [
            (dns_label, &["a", "0-a"], &["", "A", "a.b", "-a", "a-", "a_b", "é"]),
            (dns_1035_label, &["a0"], &["0a", ""]),
            (dns_subdomain, &["a.b-c.0"], &["", "a..b", "a.-b", ".a", "a."]),
            (dns_subdomain_with_underscore, &["_sip._tcp.a_b"], &["a_", "__a"]),
            (wildcard_dns_subdomain, &["*.a.b"], &["*", "a.*.b", "*a.b"]),
            (fully_qualified_domain, &["a.b", "a.b."], &["a", "a."]),
            (domain_prefixed_path, &["acme.io/a/B"], &["acme.io", "acme.io/", "/a", "Acme.io/a"]),
            (qualified_name, &["A_b.c", "a.io/B"], &["", "/a", "a/", "A.io/b", "a/b/c", "a b"]),
            (annotation_key, &["A.io/b"], &["a_b/c"]),
            (label_value, &["", "V1.2_3"], &["a/b", "1.0+x", "-a"]),
            (path_segment, &["system:A b"], &[".", "..", "a/b", "a%"]),
            (config_key, &[".env", "A_b-1"], &["", ".", "..a", "a/b"]),
            (env_var_name, &["a.b-C_1"], &["1a", "a b", ""]),
            (relaxed_env_var_name, &["1 a:b"], &["a=b", "é", ""]),
            (port_name, &["http-2"], &["80", "a--b", "HTTP", "a-very-long-port"]),
        ];
        for (rule, valid, invalid) in rules {
            valid.iter().for_each(|text| assert_eq!(rule(text), Ok(()), "{text}"));
            invalid.iter().for_each(|text| assert!(rule(text).is_err(), "{text}"));
        }
    }

    #[test]
    fn lengths_are_bounded() {
        for (rule, longest) in [(dns_label as Rule, 63), (dns_subdomain, 253), (label_value, 63), (config_key, 253)] {
            assert!(rule(&"a".repeat(longest)).is_ok() && rule(&"a".repeat(longest + 1)).is_err());
        }
    }

    #[test]
    fn a_prefix_may_end_in_a_dash() {
        assert_eq!(["web-", "-", "web"].map(mask_trailing_dash), ["wea", "-", "web"]);
    }

    #[test]
    fn old_fields_take_leading_zeros() {
        assert_eq!(sloppy_ip("010.0.0.01"), "10.0.0.1".parse().ok());
        assert_eq!(sloppy_ip("::0ffff:1.2.3.04"), "1.2.3.4".parse().ok());
        assert_eq!(["1.2.3", "1.2.3.4.5", "1.2.3.256", "+1.2.3.4"].map(sloppy_ip), [None; 4]);
        assert_eq!(sloppy_cidr("10.0.0.1/08"), "10.0.0.1/8".parse().ok());
        assert_eq!(["10.0.0.0", "10.0.0.0/33"].map(sloppy_cidr), [None; 2]);
    }
}
