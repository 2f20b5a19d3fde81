//! The report for people: each finding with its source line, then a one-line summary.

use std::io::{self, Write};
use std::sync::Arc;

use annotate_snippets::renderer::{DEFAULT_ERROR_STYLE, DEFAULT_NOTE_STYLE, DEFAULT_WARNING_STYLE};
use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use rayon::prelude::*;

use super::words::{self, Place, harmless};
use crate::finding::{Finding, ObjectReport, Report, Severity, Verdict};
use crate::manifest::{Excerpt, Excerpts, Source};

/// A webhook may send a message of any length. The JSON report has all of it.
const MAX_MESSAGE_BYTES: usize = 4096;

/// Findings are drawn this many at a time on all cores, which bounds the text held in memory.
const BATCH: usize = 2048;

/// Fewer findings than this are drawn sooner than threads start.
const PARALLEL_FINDINGS: usize = 100;

pub(super) fn write(report: &Report, sources: &[Arc<Source>], colour: bool, out: &mut impl Write) -> io::Result<()> {
    // Excerpts come trimmed, so the renderer need not trim them again.
    let renderer = if colour { Renderer::styled() } else { Renderer::plain() }.term_width(1000);
    let findings: Vec<_> = report.all_findings().collect();
    let excerpts = Excerpts::new(if findings.is_empty() { &[] } else { sources });
    let draw = |&(object, finding): &_| renderer.render(&[diagnostic(object, finding, &excerpts)]);
    for batch in findings.chunks(BATCH) {
        let drawn: Vec<String> = match batch.len() < PARALLEL_FINDINGS {
            true => batch.iter().map(draw).collect(),
            false => batch.par_iter().map(draw).collect(),
        };
        drawn.iter().try_for_each(|text| writeln!(out, "{text}\n"))?;
    }
    let style = match report.verdict {
        _ if !colour => Default::default(),
        Verdict::Accepted => DEFAULT_NOTE_STYLE,
        Verdict::Unverified => DEFAULT_WARNING_STYLE,
        Verdict::Unsafe | Verdict::Rejected => DEFAULT_ERROR_STYLE,
    };
    writeln!(out, "{style}{}{style:#}: {}", report.verdict.name(), words::summary(report))
}

fn diagnostic<'a>(object: Option<&'a ObjectReport>, finding: &'a Finding, excerpts: &Excerpts) -> Group<'a> {
    let level = if finding.severity >= Severity::Unsafe { Level::ERROR } else { Level::WARNING };
    let title = harmless(&words::shortened(&words::headline(object, finding), MAX_MESSAGE_BYTES)).into_owned();
    let title = level.with_name(words::severity_name(finding.severity)).primary_title(title).id(finding.code.name());
    let mut group = Group::with_title(title);
    if let Some(place) = Place::of(object, finding) {
        group = group.element(Origin::path(harmless(&place.to_string()).into_owned()));
        if let Some(line) = place.line
            && let Some(Excerpt { before, after }) = excerpts.at(place.file, line, place.column.unwrap_or(1))
        {
            let (before, after) = (harmless(&before), harmless(&after));
            let mark = AnnotationKind::Primary.span(before.len()..before.len() + token_length(&after));
            group =
                group.element(Snippet::source(format!("{before}{after}")).line_start(line as usize).annotation(mark));
        }
    }
    group.elements(finding.help.iter().map(|help| Level::HELP.message(harmless(help))))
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
