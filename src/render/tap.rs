//! The Test Anything Protocol, version 13.

use std::io::{self, Write};

use super::words::{self, Place, harmless};
use crate::finding::{Report, Verdict};

pub(super) fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "TAP version 13\n1..{}", report.findings.len() + report.objects.len())?;
    for (number, case) in (1..).zip(words::cases(report)) {
        let outcome = if case.verdict == Verdict::Accepted { "ok" } else { "not ok" };
        // An unescaped `# SKIP` or `# TODO` in a name would turn a failure into a pass.
        let name = harmless(&format!("{}: {}", case.file, case.name)).replace('\\', "\\\\").replace('#', "\\#");
        writeln!(out, "{outcome} {number} - {name}")?;
        if case.findings.is_empty() {
            continue;
        }
        writeln!(out, "  ---\n  verdict: {}\n  findings:", case.verdict.name())?;
        for finding in case.findings {
            writeln!(out, "    - severity: {}\n      code: {}", words::severity_name(finding.severity), finding.code)?;
            if let Some(place) = Place::of(case.object, finding) {
                writeln!(out, "      at: {}", quoted(&place.to_string()))?;
            }
            writeln!(out, "      message: {}", quoted(&words::headline_with_help(None, finding)))?;
        }
        writeln!(out, "  ...")?;
    }
    writeln!(out, "# {}: {}", report.verdict.name(), words::summary(report))
}

/// A YAML string.
fn quoted(text: &str) -> String {
    format!("'{}'", harmless(text).replace('\'', "''"))
}
