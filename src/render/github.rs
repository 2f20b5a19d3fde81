//! Workflow commands, which GitHub Actions shows as annotations on the lines of a pull request.

use std::io::{self, Write};

use super::words::{self, Place, harmless};
use crate::finding::Report;

pub(super) fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    for (object, finding) in report.all_findings() {
        write!(out, "::{} ", words::level(finding.severity))?;
        if let Some(place) = Place::of(object, finding) {
            write!(out, "file={},", data(place.file).replace(':', "%3A").replace(',', "%2C"))?;
            for (name, number) in [("line", place.line), ("col", place.column)] {
                number.iter().try_for_each(|number| write!(out, "{name}={number},"))?;
            }
        }
        let (severity, message) = (words::severity_name(finding.severity), words::headline_with_help(object, finding));
        writeln!(out, "title=syncgate {severity} ({})::{}", finding.code, data(&message))?;
    }
    writeln!(out, "{}: {}", report.verdict.name(), words::summary(report))
}

/// Text with no line break, which would start another command, and no `%` for the runner to decode.
fn data(text: &str) -> String {
    harmless(text).replace('%', "%25")
}
