//! A pull request comment.

use std::io::{self, Write};

use super::words::{self, Place, harmless};
use crate::finding::Report;

/// GitHub refuses a comment of more than 65,536 characters.
const MAX_BYTES: usize = 60_000;

/// One long message must not crowd out the others.
const MAX_MESSAGE_BYTES: usize = 1000;

pub(super) fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "### syncgate: {}\n\n{}", report.verdict.name(), code_span(&words::summary(report)))?;
    let findings = words::worst_first(report);
    let mut written = 0;
    for (index, &(object, finding)) in findings.iter().enumerate() {
        let place = Place::of(object, finding).map(|place| format!(" in {}", code_span(&place.to_string())));
        let item = format!(
            "- **{}** ({}){}\\\n  {}",
            words::severity_name(finding.severity),
            finding.code,
            place.unwrap_or_default(),
            code_span(&words::headline_with_help(object, finding)),
        );
        written += item.len() + 1;
        if written > MAX_BYTES {
            return writeln!(out, "\nAnd {} more, which `--output text` lists.", findings.len() - index);
        }
        writeln!(out, "{}{item}", if index == 0 { "\n" } else { "" })?;
    }
    Ok(())
}

/// Only in a code span does users' text make no markup, link, image or mention.
fn code_span(text: &str) -> String {
    let text = harmless(text);
    let text = words::shortened(&text, MAX_MESSAGE_BYTES);
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let (fence, padding) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
    format!("{fence}{padding}{text}{padding}{fence}")
}
