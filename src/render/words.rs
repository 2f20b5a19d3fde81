//! The phrases that several formats share.

use std::borrow::Cow;
use std::fmt::Write;

use crate::finding::{Finding, ObjectReport, Report, Severity, Verdict};

/// Users' text on one line, with every character that could steer a terminal or reorder the text spelt out.
pub(super) fn harmless(text: &str) -> Cow<'_, str> {
    if !text.chars().any(is_harmful) {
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
pub(super) fn is_harmful(character: char) -> bool {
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

/// The file that a finding is in, if any.
pub(super) fn file_of<'a>(object: Option<&'a ObjectReport>, finding: &'a Finding) -> Option<&'a str> {
    finding.file.as_deref().or(object.map(|object| &*object.source.file)).filter(|file| !file.is_empty())
}

/// `2 of 7 objects rejected, 1 unsafe, 1 other fault, 3 warnings`.
pub(super) fn tally(report: &Report) -> String {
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
    let faults = report.findings.iter().filter(|finding| finding.severity != Severity::Warning).count();
    let warnings = report.all_findings().filter(|(_, finding)| finding.severity == Severity::Warning).count();
    for (number, noun) in [(faults, "other fault"), (warnings, "warning")] {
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

    let mut findings: Vec<_> = report.all_findings().collect();
    if findings.iter().any(|(_, finding)| finding.severity != Severity::Warning) {
        findings.retain(|(_, finding)| finding.severity != Severity::Warning);
    }
    findings.sort_by_key(|(_, finding)| std::cmp::Reverse(finding.severity));
    let mut line = tally(report);
    for (index, &(object, finding)) in findings.iter().enumerate() {
        let subject = object.map(|object| object.id.to_string()).or(file_of(None, finding).map(Into::into));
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
