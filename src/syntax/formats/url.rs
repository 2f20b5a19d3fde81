//! URLs as Go's `net/url` reads them. The `url` crate follows the browsers' standard, which accepts other texts.

use std::net::Ipv6Addr;

/// The parts of a URL, as written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Url<'a> {
    /// Without its colon.
    pub scheme: &'a str,
    /// What precedes an `@`.
    pub user: Option<&'a str>,
    /// With its port, if it has one.
    pub host: &'a str,
    /// Empty for an opaque URL such as `mailto:x`.
    pub path: &'a str,
    /// Without its `?`.
    pub query: &'a str,
    /// Without its `#`.
    pub fragment: &'a str,
}

impl<'a> Url<'a> {
    /// `url.Parse`: any URL, relative ones too.
    pub fn parse(text: &'a str) -> Option<Self> {
        let (rest, fragment) = text.split_once('#').unwrap_or((text, ""));
        Self::read(rest, false).filter(|_| has_whole_escapes(fragment)).map(|url| Self { fragment, ..url })
    }

    /// `url.ParseRequestURI`: an absolute URL or an absolute path, in which `#` is nothing special.
    pub fn parse_request(text: &'a str) -> Option<Self> {
        Self::read(text, true)
    }

    fn read(text: &'a str, absolute: bool) -> Option<Self> {
        if text.contains(|c: char| c.is_ascii_control()) {
            return None;
        }
        let is_scheme =
            |scheme: &str| scheme.starts_with(|c: char| c.is_ascii_alphabetic()) && consists_of(scheme, "+-.");
        let (scheme, rest) = text.split_once(':').filter(|(scheme, _)| is_scheme(scheme)).unwrap_or(("", text));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let mut url = Self { scheme, path: rest, query, ..Self::default() };
        if !rest.starts_with('/') && text != "*" {
            if !scheme.is_empty() {
                return Some(Self { path: "", ..url });
            } else if absolute || rest.split('/').next()?.contains(':') {
                return None;
            }
        }
        if let Some(rest) = rest.strip_prefix("//")
            && (!scheme.is_empty() || !absolute && !rest.starts_with('/'))
        {
            (url.host, url.path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            if let Some((user, host)) = url.host.rsplit_once('@') {
                (url.user, url.host) = (Some(user), host);
            }
        }
        let is_user = |user| consists_of(user, "-._:~!$&'()*+,;=%@") && has_whole_escapes(user);
        (url.user.is_none_or(is_user) && is_host(url.host) && has_whole_escapes(url.path)).then_some(url)
    }
}

fn consists_of(text: &str, marks: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

fn escapes(text: &str) -> impl Iterator<Item = Option<u8>> {
    let byte = |digits: &str| u8::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'));
    text.split('%').skip(1).map(move |after| after.get(..2).and_then(byte))
}

fn has_whole_escapes(text: &str) -> bool {
    escapes(text).all(|byte| byte.is_some())
}

fn is_host(host: &str) -> bool {
    // Go skips whatever precedes the last opening bracket.
    let host = host.rfind('[').map_or(host, |bracket| &host[bracket..]);
    let port = match host.strip_prefix('[').map(|rest| rest.rsplit_once(']')) {
        Some(Some((address, port))) if address.split("%25").next().is_some_and(|ip| ip.parse::<Ipv6Addr>().is_ok()) => {
            port
        }
        Some(_) => return false,
        None => host.rfind(':').map_or("", |colon| &host[colon..]),
    };
    (port.is_empty() || port.strip_prefix(':').is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_digit())))
        && host.split(|c: char| !c.is_ascii()).all(|run| consists_of(run, "-._~!$&'()*+,;=:[]<>\"%"))
        && escapes(host).all(|byte| byte.is_some_and(|byte| byte == b'%' || !byte.is_ascii()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_a_url_into_its_parts() {
        let parts =
            Url { scheme: "https", user: Some("u:p"), host: "[::1]:8", path: "/a", query: "b=c", fragment: "d" };
        assert_eq!(Url::parse("https://u:p@[::1]:8/a?b=c#d"), Some(parts));
        assert_eq!(Url::parse_request("//a/b").map(|url| (url.host, url.path)), Some(("", "//a/b")));
        assert!(Url::parse("a/b").is_some() && Url::parse("1:b").is_none() && Url::parse(":a").is_none());
    }
}
