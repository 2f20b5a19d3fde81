//! The phrases that several formats share.

use std::borrow::Cow;
use std::fmt::{self, Write};

use crate::finding::{Finding, ObjectReport, Report, Severity, Verdict};

/// Users' text on one line, with every character that could steer a terminal or reorder the text spelt out.
pub fn harmless(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' | '\t' => safe.push(' '),
            harmful if is_harmful(harmful) => safe.extend(harmful.escape_default()),
            other => safe.push(other),
        }
    }
    safe.into()
}

/// Control characters, line separators, the marks that override the direction of text, and what XML forbids.
fn is_harmful(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}' | '\u{FEFF}' | '\u{FFFE}' | '\u{FFFF}')
}

/// `1 object`, `2 objects`.
fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The field and the message, and who refused if that is a webhook, policy or quota with a name of its own.
pub(super) fn statement(finding: &Finding) -> String {
    let mut text = finding.field.as_ref().map(|field| format!("{field}: ")).unwrap_or_default();
    text.push_str(&finding.message);
    let is_stage = finding.by == finding.code.stage() || matches!(&*finding.by, "reader" | "schema" | "api-server");
    if !is_stage && !finding.message.contains(&finding.by) {
        let _ = write!(text, " (by {})", finding.by);
    }
    text
}

/// The statement, after the object that it is about.
pub(super) fn headline(object: Option<&ObjectReport>, finding: &Finding) -> String {
    object.map_or_else(|| statement(finding), |object| format!("{}: {}", object.id, statement(finding)))
}

/// The headline and the help, for formats that have no place of their own for help.
pub(super) fn headline_with_help(object: Option<&ObjectReport>, finding: &Finding) -> String {
    let headline = headline(object, finding);
    finding.help.iter().fold(headline, |headline, help| format!("{headline} (help: {help})"))
}

/// All of a finding, as a compiler would print it: `web.yaml:7:13: error[wrong-type]: Deployment web: …`.
pub(super) fn one_line(object: Option<&ObjectReport>, finding: &Finding) -> String {
    let place = Place::of(object, finding).map(|place| format!("{place}: ")).unwrap_or_default();
    format!("{place}{}[{}]: {}", severity_name(finding.severity), finding.code, headline_with_help(object, finding))
}

/// The name that reports give a severity.
pub fn severity_name(severity: Severity) -> &'static str {
    match severity {
        Severity::Warning => "warning",
        Severity::Unverified => "unverified",
        Severity::Unsafe => "unsafe",
        Severity::Error => "error",
    }
}

/// `error` or `warning`, for formats that know only those. A gap is a warning there, as it is no fault in the file.
pub(super) fn level(severity: Severity) -> &'static str {
    if severity >= Severity::Unsafe { "error" } else { "warning" }
}

/// Where a finding is.
pub(super) struct Place<'a> {
    pub file: &'a str,
    pub line: Option<u32>,
    pub column: Option<u32>,
}

impl<'a> Place<'a> {
    /// The finding's own place, or else its object's. A finding about the whole sync has none.
    pub fn of(object: Option<&'a ObjectReport>, finding: &'a Finding) -> Option<Self> {
        let source = object.map(|object| &object.source);
        let file = finding.file.as_deref().or(source.map(|source| &*source.file)).filter(|file| !file.is_empty())?;
        let line = finding.line.or(source.map(|source| source.line)).filter(|&line| line > 0);
        Some(Self { file, line, column: line.and(finding.column) })
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.file)?;
        [self.line, self.column].into_iter().flatten().try_for_each(|number| write!(f, ":{number}"))
    }
}

/// One test, in the formats that list tests: an object, or a finding that belongs to none.
pub(super) struct Case<'a> {
    pub name: String,
    pub file: &'a str,
    pub verdict: Verdict,
    pub object: Option<&'a ObjectReport>,
    pub findings: &'a [Finding],
}

pub(super) fn cases(report: &Report) -> impl Iterator<Item = Case<'_>> {
    let about_files = report.findings.iter().map(|finding| Case {
        name: finding.line.map_or_else(|| finding.code.to_string(), |line| format!("{} at line {line}", finding.code)),
        file: finding.file.as_deref().unwrap_or("sync"),
        verdict: Verdict::of([finding]),
        object: None,
        findings: std::slice::from_ref(finding),
    });
    about_files.chain(report.objects.iter().map(|object| Case {
        name: object.id.to_string(),
        file: &object.source.file,
        verdict: object.verdict,
        object: Some(object),
        findings: &object.findings,
    }))
}

/// What follows the verdict on the summary line: `2 of 7 objects rejected (Kubernetes 1.34, offline)`.
pub(super) fn summary(report: &Report) -> String {
    let mode = if report.offline { "offline" } else { "against the cluster" };
    match &*harmless(&report.kubernetes_version) {
        "" => tally(report),
        version => format!("{} (Kubernetes {version}, {mode})", tally(report)),
    }
}

/// The findings, the worst first and otherwise in the report's order.
pub(super) fn worst_first(report: &Report) -> Vec<(Option<&ObjectReport>, &Finding)> {
    let mut findings: Vec<_> = report.all_findings().collect();
    findings.sort_by_key(|(_, finding)| std::cmp::Reverse(finding.severity));
    findings
}

/// `2 of 7 objects rejected, 1 unsafe, 1 file problem, 3 warnings`.
fn tally(report: &Report) -> String {
    let total = count(report.objects.len(), "object");
    let mut parts = Vec::new();
    for verdict in [Verdict::Rejected, Verdict::Unsafe, Verdict::Unverified] {
        match report.objects.iter().filter(|object| object.verdict == verdict).count() {
            0 => {}
            number if parts.is_empty() => parts.push(format!("{number} of {total} {}", verdict.name())),
            number => parts.push(format!("{number} {}", verdict.name())),
        }
    }
    if parts.is_empty() {
        parts.push(format!("{total} accepted"));
    }
    let faults = report.findings.iter().filter(|finding| finding.severity != Severity::Warning);
    let (in_files, in_sync): (Vec<_>, Vec<_>) = faults.partition(|finding| finding.file.is_some());
    let warnings = report.all_findings().filter(|(_, finding)| finding.severity == Severity::Warning).count();
    for (number, noun) in [(in_files.len(), "file problem"), (in_sync.len(), "sync problem"), (warnings, "warning")] {
        parts.extend((number > 0).then(|| count(number, noun)));
    }
    parts.join(", ")
}

/// The report on one line of at most `max_bytes`, for an admission denial or an Event: the count, then as many of the
/// worst findings as fit. Warnings are listed only if there is nothing worse.
pub fn brief(report: &Report, max_bytes: usize) -> String {
    /// One long message must not crowd out the others.
    const FINDING_BYTES: usize = 300;
    /// Kept free for `; and 100000 more`.
    const TAIL_BYTES: usize = 18;

    let mut findings = worst_first(report);
    if findings.iter().any(|(_, finding)| finding.severity != Severity::Warning) {
        findings.retain(|(_, finding)| finding.severity != Severity::Warning);
    }
    let mut line = tally(report);
    for (index, &(object, finding)) in findings.iter().enumerate() {
        let subject = object.map(|object| object.id.to_string()).or(Place::of(None, finding).map(|at| at.to_string()));
        let text = subject.map(|subject| subject + ": ").unwrap_or_default() + &statement(finding);
        let tail = if index + 1 < findings.len() { TAIL_BYTES } else { 0 };
        let room = max_bytes.saturating_sub(line.len() + 2 + tail);
        let text = harmless(&text);
        if index > 0 && text.len().min(FINDING_BYTES) > room {
            let _ = write!(line, "; and {} more", findings.len() - index);
            break;
        }
        line.push_str(if index == 0 { ": " } else { "; " });
        line.push_str(&shortened(&text, if findings.len() == 1 { room } else { room.min(FINDING_BYTES) }));
    }
    shortened(&line, max_bytes).into_owned()
}

/// The text in at most `max_bytes`, ending in `…` if it was cut.
pub(super) fn shortened(text: &str, max_bytes: usize) -> Cow<'_, str> {
    match max_bytes.checked_sub('…'.len_utf8()) {
        _ if text.len() <= max_bytes => text.into(),
        Some(kept) => format!("{}…", &text[..text.floor_char_boundary(kept)]).into(),
        None => "".into(),
    }
}
