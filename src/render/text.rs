//! The report for people: each finding with its source line, then a one-line summary.

use std::io::{self, Write};
use std::sync::Arc;

use annotate_snippets::renderer::{DEFAULT_ERROR_STYLE, DEFAULT_NOTE_STYLE, DEFAULT_WARNING_STYLE};
use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};

use super::words::{self, Place, harmless};
use crate::finding::{Finding, ObjectReport, Report, Severity, Verdict};
use crate::manifest::{Excerpt, Excerpts, Source};

/// A webhook may send a message of any length. The JSON report has all of it.
const MAX_MESSAGE_BYTES: usize = 4096;

/// Findings after this many get one line each. Nobody reads that many excerpts, and each costs more than its check.
const MAX_EXCERPTS: usize = 500;

pub(super) fn write(report: &Report, sources: &[Arc<Source>], colour: bool, out: &mut impl Write) -> io::Result<()> {
    // Excerpts come trimmed, so the renderer need not trim them again.
    let renderer = if colour { Renderer::styled() } else { Renderer::plain() }.term_width(1000);
    let excerpts = Excerpts::new(sources);
    let mut findings = report.all_findings();
    for (object, finding) in findings.by_ref().take(MAX_EXCERPTS) {
        writeln!(out, "{}\n", diagnostic(object, finding, &excerpts, &renderer))?;
    }
    for (object, finding) in findings {
        writeln!(out, "{}", harmless(&words::shortened(&words::one_line(object, finding), MAX_MESSAGE_BYTES)))?;
    }
    let style = match report.verdict {
        _ if !colour => Default::default(),
        Verdict::Accepted => DEFAULT_NOTE_STYLE,
        Verdict::Unverified => DEFAULT_WARNING_STYLE,
        Verdict::Unsafe | Verdict::Rejected => DEFAULT_ERROR_STYLE,
    };
    writeln!(out, "{style}{}{style:#}: {}", report.verdict.name(), words::summary(report))
}

fn diagnostic(object: Option<&ObjectReport>, finding: &Finding, excerpts: &Excerpts, renderer: &Renderer) -> String {
    let level = if finding.severity >= Severity::Unsafe { Level::ERROR } else { Level::WARNING };
    let title = harmless(&words::shortened(&words::headline(object, finding), MAX_MESSAGE_BYTES)).into_owned();
    let title = level.with_name(words::severity_name(finding.severity)).primary_title(title).id(finding.code.name());
    let help = finding.help.iter().map(|help| Level::HELP.message(harmless(help)));
    let Some(place) = Place::of(object, finding) else { return renderer.render(&[title.elements(help)]) };

    let (file, column) = (harmless(place.file), place.column.unwrap_or(1));
    let Some((line, Excerpt { before, after })) =
        place.line.and_then(|line| Some((line, excerpts.at(place.file, line, column)?)))
    else {
        let origin = Origin::path(harmless(&place.to_string()).into_owned());
        return renderer.render(&[title.element(origin).elements(help)]);
    };
    let (before, after) = (harmless(&before), harmless(&after));
    let mark = AnnotationKind::Primary.span(before.len()..before.len() + token_length(&after));
    let snippet = Snippet::source(format!("{before}{after}")).path(&*file).line_start(line as usize).annotation(mark);
    let drawn = renderer.render(&[title.element(snippet).elements(help)]);
    // The renderer counts the column in the excerpt, which may be trimmed or masked.
    match before.chars().count() + 1 {
        shown if shown == column as usize => drawn,
        shown => drawn.replacen(&format!("{file}:{line}:{shown}"), &format!("{file}:{line}:{column}"), 1),
    }
}

/// How much of the text is the key or value that it starts with.
fn token_length(text: &str) -> usize {
    let end = match text.chars().next() {
        Some(quote @ ('"' | '\'')) => text[1..].find(quote).map(|closing| closing + 2),
        Some('{' | '[') => None,
        _ => [": ", " #", ",", "}", "]"].iter().filter_map(|end| text.find(end)).min().filter(|&end| end > 0),
    };
    end.unwrap_or(text.trim_end_matches(':').len())
}
