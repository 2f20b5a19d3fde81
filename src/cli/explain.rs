//! `syncgate explain`, and the page of the manual that is made from the same table.

use std::io::{self, Write};

use crate::finding::Code;
use crate::render::severity_name;

/// Explains one code, or lists all.
pub(super) fn write(code: Option<Code>, out: &mut impl Write) -> io::Result<()> {
    let Some(code) = code else {
        return Code::ALL.iter().try_for_each(|code| {
            let first_sentence = code.meaning().split_inclusive(". ").next().unwrap_or_default().trim_end();
            writeln!(out, "{:24}{:12}{first_sentence}", code.name(), severity_name(code.severity()))
        });
    };
    writeln!(out, "{code} ({})\n\n{}\n\n{}", severity_name(code.severity()), code.meaning(), code.fix())
}

#[cfg(test)]
mod tests {
    use super::*;

    const INTRODUCTION: &str = "\
# Finding codes

Every finding has a stable code. `syncgate explain CODE` prints its entry, and `--waive CODE` drops its findings.
The severity is the usual one; a finding states its own.

This page is made from `src/finding/code.rs` by `SYNCGATE_UPDATE_DOCS=1 cargo test --lib cli::explain`.

| Code | Severity | Meaning | What to do |
|---|---|---|---|
";

    #[test]
    fn the_manual_lists_every_code_as_it_is_now() {
        let row = |code: &Code| {
            format!("| `{code}` | {} | {} | {} |\n", severity_name(code.severity()), code.meaning(), code.fix())
        };
        let page = INTRODUCTION.to_owned() + &Code::ALL.iter().map(row).collect::<String>();
        if std::env::var_os("SYNCGATE_UPDATE_DOCS").is_some() {
            std::fs::write("docs/codes.md", &page).unwrap();
        }
        let is_current = std::fs::read_to_string("docs/codes.md").unwrap() == page;
        assert!(is_current, "docs/codes.md is stale: run SYNCGATE_UPDATE_DOCS=1 cargo test --lib cli::explain");
    }
}
