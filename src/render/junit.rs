//! JUnit XML: one suite, with each file as a class. A rejected or unsafe object fails, and an unverified one errs.

use std::fmt;
use std::io::{self, Write};

use super::words::{self, Case, harmless};
use crate::finding::{Report, Verdict};

pub(super) fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let cases: Vec<Case> = words::cases(report).collect();
    let count = |name| cases.iter().filter(|case| element(case.verdict) == name).count();
    let totals = format!(r#"tests="{}" failures="{}" errors="{}""#, cases.len(), count("failure"), count("error"));
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(out, r#"<testsuites name="syncgate" {totals}>"#)?;
    writeln!(out, r#"  <testsuite name="syncgate" {totals}>"#)?;
    cases.iter().try_for_each(|case| write_case(case, out))?;
    writeln!(out, "  </testsuite>\n</testsuites>")
}

/// The element that holds the findings of a case.
fn element(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Accepted => "system-out",
        Verdict::Unverified => "error",
        Verdict::Unsafe | Verdict::Rejected => "failure",
    }
}

fn write_case(case: &Case, out: &mut impl Write) -> io::Result<()> {
    write!(out, r#"    <testcase name="{}" classname="{}""#, Xml(&case.name), Xml(case.file))?;
    let Some(worst) = case.findings.iter().rev().max_by_key(|finding| finding.severity) else {
        return writeln!(out, "/>");
    };
    let element = element(case.verdict);
    write!(out, ">\n      <{element}")?;
    if case.verdict != Verdict::Accepted {
        write!(out, r#" type="{}" message="{}""#, case.verdict.name(), Xml(&words::statement(worst)))?;
    }
    write!(out, ">")?;
    for finding in case.findings {
        writeln!(out, "{}", Xml(&words::one_line(case.object, finding)))?;
    }
    writeln!(out, "</{element}>\n    </testcase>")
}

/// Text for an attribute or an element.
struct Xml<'a>(&'a str);

impl fmt::Display for Xml<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        harmless(self.0).split_inclusive(['<', '>', '&', '"']).try_for_each(|piece| {
            let entity = match piece.as_bytes().last() {
                Some(b'<') => "&lt;",
                Some(b'>') => "&gt;",
                Some(b'&') => "&amp;",
                Some(b'"') => "&quot;",
                _ => return f.write_str(piece),
            };
            write!(f, "{}{entity}", &piece[..piece.len() - 1])
        })
    }
}
