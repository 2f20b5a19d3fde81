//! Pod Security admission, on a cluster whose default level is `privileged` and that exempts nobody.

mod standards;

use serde_json::Value;

use super::{
    Operation, Request,
    fields::{Container, key_path},
};
use crate::{
    finding::{Code, Finding, Severity},
    syntax::{Json, Version},
};

const LABEL_PREFIX: &str = "pod-security.kubernetes.io/";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Level {
    Privileged,
    Baseline,
    Restricted,
}

impl Level {
    fn parse(text: &str) -> Option<Self> {
        [Self::Privileged, Self::Baseline, Self::Restricted].into_iter().find(|level| level.name() == text)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Privileged => "privileged",
            Self::Baseline => "baseline",
            Self::Restricted => "restricted",
        }
    }
}

/// Reads `latest` or `v1.N`.
fn parse_version(text: &str) -> Option<Version> {
    if text == "latest" {
        return Some(Version(u16::MAX));
    }
    let digits = text.strip_prefix("v1.")?;
    let minor = digits.parse::<i64>().ok().filter(|minor| *minor >= 0 && minor.to_string() == digits)?;
    Some(Version(minor.try_into().unwrap_or(u16::MAX)))
}

/// Appends what the labels of the request's namespace make of a Pod: one error for each check that `enforce`
/// fails, at the field at fault, and warnings for `warn`.
pub fn check(request: &Request<'_>, version: Version, out: &mut Vec<Finding>) {
    let is_judged = match request.operation {
        _ if !request.kind.group.is_empty() || request.kind.kind != "Pod" => false,
        Operation::Create => true,
        Operation::Update => !images(request.object).eq(images(request.old)),
        Operation::Delete => false,
    };
    if !is_judged {
        return;
    }
    let label = |name: &str| request.namespace_object["metadata"]["labels"][format!("{LABEL_PREFIX}{name}")].as_str();
    // `PolicyToEvaluate`: a level that cannot be read enforces the most and warns of nothing.
    for (mode, unreadable, severity, verb) in [
        ("enforce", Level::Restricted, Severity::Error, "enforces"),
        ("warn", Level::Privileged, Severity::Warning, "warns of"),
    ] {
        let Some(level) = label(mode).map(|text| Level::parse(text).unwrap_or(unreadable)) else { continue };
        let pinned = label(&format!("{mode}-version")).and_then(parse_version);
        let edition = pinned.map_or(version, |pinned| pinned.min(version));
        let faults = standards::faults(request.object, level, edition, version);
        if !faults.is_empty() {
            let (namespace, level) = (request.namespace, level.name());
            out.extend(faults.into_iter().map(|(field, fault)| {
                let message = format!("{fault}: namespace {namespace:?} {verb} the {level} Pod Security level");
                Finding::new(Code::PodSecurity, message).at(field).severity(severity)
            }));
            return;
        }
    }
}

/// An update is judged only if it changes these (`isSignificantPodUpdate`).
fn images(pod: &Value) -> impl Iterator<Item = &Value> {
    Container::all(&pod["spec"], &standards::CONTAINER_LISTS).map(|container| &container.value["image"])
}

/// Appends the faults of a Namespace's own `pod-security.kubernetes.io` labels.
pub fn check_labels(namespace: &Value, out: &mut Vec<Finding>) {
    for (key, value) in namespace["metadata"]["labels"].entries() {
        let expected = match key.strip_prefix(LABEL_PREFIX) {
            Some("enforce" | "audit" | "warn") if Level::parse(value.text()).is_none() => {
                "privileged, baseline or restricted"
            }
            Some("enforce-version" | "audit-version" | "warn-version") if parse_version(value.text()).is_none() => {
                "latest, or a version such as v1.34"
            }
            _ => continue,
        };
        let finding = Finding::new(Code::InvalidValue, format!("expected {expected}, found {value}"));
        out.push(finding.by("PodSecurity").at(key_path("metadata.labels", key)));
    }
}
