//! Why a kind is not served, and what was probably meant.

use super::{Builtins, LISTINGS, State, lifecycle};
use crate::finding::{Code, Finding};
use crate::schema::check::suggest::nearest;
use crate::syntax::split_api_version;

impl Builtins {
    /// Why a kind that is not served is refused, naming its replacement or the likely spelling.
    /// `None` means that some CRD could define it.
    pub fn refusal(&self, api_version: &str, kind: &str) -> Option<Finding> {
        let version = self.version;
        let mut listed = LISTINGS.iter().filter(|listing| listing.api_version == api_version && listing.kind == kind);
        let refuse = |code, message: String, otherwise: Option<String>| Finding {
            help: self.replacement(api_version, kind).or(otherwise),
            ..Finding::new(code, message).at("apiVersion")
        };

        match listed.clone().find(|listing| listing.releases.contains(&version)).map(|listing| listing.state) {
            Some(State::Served { .. }) => return None,
            Some(State::Unstored) => {
                let message = format!("{kind} is not a stored object, so it cannot be applied");
                return Some(Finding::new(Code::UnknownKind, message).at("kind"));
            }
            Some(State::Off) => {
                let maturity = if api_version.contains("alpha") { "an alpha" } else { "a beta" };
                let message = format!("{api_version} {kind} is {maturity} API, off by default in Kubernetes {version}");
                let help = "if your cluster turns it on with --runtime-config, check against that cluster";
                return Some(refuse(Code::UnknownKind, message, Some(help.into())));
            }
            None => {}
        }
        if let Some(removal) = lifecycle::removed_in(api_version, kind, version) {
            let message = format!("{api_version} {kind} was removed in Kubernetes {removal}");
            let help = "label the namespace for Pod Security admission instead: pod-security.kubernetes.io/enforce";
            return Some(refuse(Code::RemovedApi, message, (kind == "PodSecurityPolicy").then(|| help.into())));
        }

        let (group, _) = split_api_version(api_version);
        if could_be_custom(group) && !lifecycle::is_builtin_group(group, version) {
            return None;
        }
        if let Some(listing) = listed.find(|listing| *listing.releases.start() > version) {
            let first = listing.releases.start();
            let off = if listing.is_served() { "" } else { ", where it is off by default" };
            let message = format!("{api_version} {kind} is not in Kubernetes {version}: it arrives in {first}{off}");
            let help = format!("if your cluster is that new, pass --kubernetes-version {first}");
            return Some(refuse(Code::UnknownKind, message, listing.is_served().then_some(help)));
        }
        Some(self.unknown(api_version, kind))
    }

    /// Advice for a kind that a CRD could define, but that looks like a built-in one with a slip in its group.
    pub fn likely_meant(&self, api_version: &str, kind: &str) -> Option<String> {
        let candidates = self.names().filter(|(_, name)| *name == kind).map(|(api_version, _)| api_version);
        nearest(api_version, candidates).map(|(_, meant)| format!("did you mean apiVersion: {meant}?"))
    }

    fn unknown(&self, api_version: &str, kind: &str) -> Finding {
        let version = self.version;
        let (group, _) = split_api_version(api_version);
        let (field, message) = if self.names().any(|(served, _)| served == api_version) {
            let field = if self.served.contains_key(kind) { "apiVersion" } else { "kind" };
            (field, format!("{api_version} has no kind {kind:?} in Kubernetes {version}"))
        } else if lifecycle::is_builtin_group(group, version) {
            ("apiVersion", format!("Kubernetes {version} does not serve the API version {api_version:?}"))
        } else {
            (
                "apiVersion",
                format!("Kubernetes {version} has no API group {group:?}, and a CRD's group is a domain name"),
            )
        };
        let help = self.replacement(api_version, kind).or_else(|| self.respelling(api_version, kind)).or_else(|| {
            let lacks_version = group.is_empty() && could_be_custom(api_version);
            lacks_version.then(|| format!("add the version after the group, as in {api_version}/v1"))
        });
        Finding { help, ..Finding::new(Code::UnknownKind, message).at(field) }
    }

    fn replacement(&self, api_version: &str, kind: &str) -> Option<String> {
        self.best_version(api_version, kind).map(|served| format!("use apiVersion: {served}"))
    }

    /// The API version in which to write a kind: of the same group if possible, stable, and the newest.
    fn best_version(&self, api_version: &str, kind: &str) -> Option<&str> {
        let group = split_api_version(api_version).0;
        let versions = self.served.get(kind)?.iter().map(|served| &*served.api_version);
        versions.max_by_key(|served| (split_api_version(served).0 == group, !served.contains("beta"), *served))
    }

    fn respelling(&self, api_version: &str, kind: &str) -> Option<String> {
        let here = self.names().filter(|(served, _)| *served == api_version).map(|(_, name)| name);
        if let Some((_, meant)) = nearest(kind, here) {
            return Some(format!("did you mean kind: {meant}?"));
        }
        let (_, meant) = nearest(kind, self.names().map(|(_, name)| name))?;
        Some(format!("did you mean kind: {meant}, with apiVersion: {}?", self.best_version(api_version, meant)?))
    }
}

/// A CRD's group must be a domain name with a dot.
fn could_be_custom(group: &str) -> bool {
    group.contains('.') && group.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'-'))
}
