//! SARIF 2.1.0, with a rule for each code that occurs.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::words::{self, Place, harmless};
use crate::finding::{Code, Finding, ObjectReport, Report};

/// What is escaped in a path, to make it a URI reference.
const NOT_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

#[derive(Serialize)]
pub(super) struct Log<'a> {
    #[serde(rename = "$schema")]
    schema: &'static str,
    version: &'static str,
    runs: [Run<'a>; 1],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Run<'a> {
    tool: Value,
    column_kind: &'static str,
    #[serde(serialize_with = "results")]
    results: &'a Report,
    properties: Value,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Outcome {
    rule_id: Code,
    level: &'static str,
    message: Message,
    locations: Vec<Location>,
}

#[derive(Serialize)]
struct Message {
    text: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Location {
    physical_location: PhysicalLocation,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PhysicalLocation {
    artifact_location: ArtifactLocation,
    region: Region,
}

#[derive(Serialize)]
struct ArtifactLocation {
    uri: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Region {
    start_line: u32,
    start_column: u32,
}

pub(super) fn log(report: &Report) -> Log<'_> {
    let codes: BTreeSet<Code> = report.all_findings().map(|(_, finding)| finding.code).collect();
    let rules: Vec<Value> = codes.into_iter().map(rule).collect();
    let run = Run {
        tool: json!({"driver": {"name": "syncgate", "version": env!("CARGO_PKG_VERSION"), "rules": rules}}),
        column_kind: "unicodeCodePoints",
        results: report,
        properties: json!({
            "verdict": report.verdict, "kubernetesVersion": report.kubernetes_version, "offline": report.offline,
        }),
    };
    Log { schema: "https://json.schemastore.org/sarif-2.1.0.json", version: "2.1.0", runs: [run] }
}

fn rule(code: Code) -> Value {
    json!({
        "id": code,
        "shortDescription": {"text": code.name().replace('-', " ")},
        "fullDescription": {"text": code.meaning()},
        "help": {"text": code.fix()},
        "defaultConfiguration": {"level": words::level(code.severity())},
    })
}

fn results<S: Serializer>(report: &&Report, serializer: S) -> Result<S::Ok, S::Error> {
    // GitHub refuses a result with no location, so a finding about the whole sync goes at its first object.
    let first = report.objects.first();
    serializer.collect_seq(report.all_findings().map(|(object, finding)| Outcome {
        rule_id: finding.code,
        level: words::level(finding.severity),
        message: message(object, finding),
        locations: Place::of(object, finding).or_else(|| Place::of(first, finding)).map(location).into_iter().collect(),
    }))
}

/// In a SARIF message `[text](target)` is a link and `{0}` a placeholder. Brackets that make no link are left alone,
/// since most field paths have some.
fn message(object: Option<&ObjectReport>, finding: &Finding) -> Message {
    let mut text = harmless(&words::headline_with_help(object, finding)).into_owned();
    if text.contains("](") {
        text = text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
    }
    if text.contains(['{', '}']) {
        text = text.replace('{', "{{").replace('}', "}}");
    }
    Message { text }
}

fn location(place: Place) -> Location {
    let scheme = if place.file.starts_with('/') { "file://" } else { "" };
    let uri = format!("{scheme}{}", utf8_percent_encode(place.file, NOT_IN_PATH));
    let region = Region { start_line: place.line.unwrap_or(1), start_column: place.column.unwrap_or(1) };
    Location { physical_location: PhysicalLocation { artifact_location: ArtifactLocation { uri }, region } }
}
