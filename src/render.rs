//! Reports as people and other programs read them. Each format has a file, and escapes users' text in its own way.

mod github;
mod junit;
mod markdown;
mod sarif;
mod tap;
#[cfg(test)]
mod tests;
mod text;
mod words;

use std::io::{self, Write};
use std::sync::Arc;

pub use words::{brief, harmless, severity_name};

use crate::finding::Report;
use crate::manifest::Source;

/// The form of a report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For people, with source lines.
    #[default]
    Text,
    /// The whole report, as the sync API gives it.
    Json,
    /// SARIF 2.1.0, for code scanning.
    Sarif,
    /// JUnit XML, with a test for each object.
    Junit,
    /// TAP 13, with a test for each object.
    Tap,
    /// Annotations for GitHub Actions.
    Github,
    /// A pull request comment.
    Markdown,
}

/// Writes a report to `out`, which should be buffered. Only text uses the sources, for its excerpts, and colour.
pub fn write(
    format: Format,
    report: &Report,
    sources: &[Arc<Source>],
    colour: bool,
    out: &mut impl Write,
) -> io::Result<()> {
    match format {
        Format::Text => text::write(report, sources, colour, out),
        Format::Json => write_json(report, out),
        Format::Sarif => write_json(&sarif::log(report), out),
        Format::Junit => junit::write(report, out),
        Format::Tap => tap::write(report, out),
        Format::Github => github::write(report, out),
        Format::Markdown => markdown::write(report, out),
    }
}

fn write_json(value: &impl serde::Serialize, out: &mut impl Write) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    writeln!(out)
}
