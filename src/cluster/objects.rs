//! Where objects are, and reading them.

use http::StatusCode;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use serde_json::Value;

use super::transport::Request;
use super::{Cluster, Error};
use crate::syntax::Json;

/// kubectl's page size.
const PAGE: usize = 500;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// Whether a name can stand in a URL path. The server decodes the path before it routes, so a name with a slash would
/// reach a subresource such as `proxy`, which ignores `dryRun`.
pub fn is_path_segment(name: &str) -> bool {
    !matches!(name, "." | "..") && !name.contains(['/', '%'])
}

pub(super) fn escape(text: &str) -> PercentEncode<'_> {
    utf8_percent_encode(text, RESERVED)
}

/// An object, or with an empty name a collection.
#[derive(Clone, Copy, Debug)]
pub struct Place<'a> {
    /// Such as `apps/v1`.
    pub api_version: &'a str,
    /// Such as `deployments`.
    pub plural: &'a str,
    /// Empty for a cluster-scoped object, or for every namespace.
    pub namespace: &'a str,
    /// The object's name.
    pub name: &'a str,
}

impl Place<'_> {
    /// Its URL path, or `None` if no object can have this name.
    pub(super) fn path(&self) -> Option<String> {
        let (root, group, version) = match self.api_version.split_once('/') {
            Some((group, version)) => ("apis", group, version),
            None => ("api", "", self.api_version),
        };
        let scope = if self.namespace.is_empty() { "" } else { "namespaces" };
        let segments = [root, group, version, scope, self.namespace, self.plural, self.name];
        let written = segments.into_iter().filter(|segment| !segment.is_empty());
        written.map(|segment| is_path_segment(segment).then(|| format!("/{}", escape(segment)))).collect()
    }
}

impl Cluster {
    /// Reads one object.
    pub async fn get(&self, place: Place<'_>) -> Result<Option<Value>, Error> {
        let Some(path) = place.path().filter(|_| !place.name.is_empty()) else { return Ok(None) };
        let reply = self.send(Request::get(&path)).await?;
        if reply.status == StatusCode::NOT_FOUND { Ok(None) } else { reply.json().map(Some) }
    }

    /// Reads a collection in pages, so that only one page is in memory.
    pub async fn each(&self, place: Place<'_>, mut visit: impl FnMut(Value)) -> Result<(), Error> {
        let Some(path) = place.path() else { return Ok(()) };
        let mut next = String::new();
        loop {
            let page = format!("{path}?limit={PAGE}&continue={}", escape(&next));
            let mut list: serde_json::Map<_, _> = self.send(Request::get(&page)).await?.json()?;
            let kind = list.get("kind").map_or("", |kind| kind.text().strip_suffix("List").unwrap_or("")).to_owned();
            if let Some(Value::Array(items)) = list.remove("items") {
                for mut item in items.into_iter().filter(Value::is_object) {
                    // A list of a built-in kind leaves these out of its items.
                    if item["kind"].is_null() {
                        item["apiVersion"] = place.api_version.into();
                        item["kind"] = kind.as_str().into();
                    }
                    visit(item);
                }
            }
            next = list.get("metadata").map_or("", |metadata| metadata["continue"].text()).into();
            if next.is_empty() {
                return Ok(());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(namespace: &str, name: &str) -> Option<String> {
        Place { api_version: "v1", plural: "services", namespace, name }.path()
    }

    #[test]
    fn a_name_stays_one_segment() {
        assert_eq!(path("shop", "web").unwrap(), "/api/v1/namespaces/shop/services/web");
        assert_eq!(path("shop", "a?b#c").unwrap(), "/api/v1/namespaces/shop/services/a%3Fb%23c");
        for name in ["web/proxy", "web%2Fproxy", "..", "."] {
            assert_eq!(path("shop", name), None);
            assert_eq!(path(name, "web"), None);
        }
    }
}
