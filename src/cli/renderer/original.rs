//! Which line of a template or a base a rendered line comes from. In doubt, none.

use std::hash::Hash;
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use regex::Regex;
use serde_json::Value;

use crate::finding::Finding;
use crate::manifest::{self, Object, Source};
use crate::syntax::{FieldPath, Step};

/// The longest name of most kinds. It bounds the search for a name inside a prefixed one.
const MAX_NAME: usize = 253;

/// An action of a Go template: a comment, or anything else with its first word.
static ACTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)\{\{-?\s*(?:/\*.*?\*/\s*-?\}\}|(\w*).*?\}\})").expect("a valid pattern"));

/// A file, by the lines of its output.
pub(super) enum Original {
    Unknown,
    /// The template's line, and how many characters at its start are the same.
    Template(HashMap<u32, (u32, usize)>),
    /// For each line that starts an object, that object before rendering.
    Manifests(HashMap<u32, Twin>),
}

pub(super) struct Twin {
    object: Object,
    written: Value,
    rendered: Value,
}

impl Original {
    /// A line that is certain to be printed is the origin of the only output line that is equal to it, or has its key.
    pub fn template(template: &str, output: &str) -> Self {
        let numbered = || output.lines().map(str::trim_end).zip(1..).map(|(text, number)| (text, (number, text)));
        let by_text = unique(numbered());
        let by_key = unique(numbered().filter_map(|(text, line)| Some((key_of(text)?, line))));
        let matches = certain_lines(template).into_iter().filter_map(|Literal { number, text, is_whole, .. }| {
            let equal = by_text.get(text.trim_end()).filter(|_| is_whole);
            let &(printed_at, printed) = equal.or_else(|| by_key.get(key_of(text)?))?;
            Some((printed_at, (number, text.chars().zip(printed.chars()).take_while(|(a, b)| a == b).count())))
        });
        Self::Template(unique(matches))
    }

    /// An object comes from the one of its kind with the longest name that is part of its own, which allows for
    /// prefixes and suffixes, unless another comes from that too.
    pub fn manifests(file: &Arc<Source>, output: &Arc<Source>) -> Self {
        let read = |source| manifest::read(std::slice::from_ref(source), |_, value| value).objects;
        let written = read(file);
        let by_name = unique(written.iter().enumerate().map(|(at, (o, _))| ((&*o.id.kind, &*o.id.name), at)));
        let pairs = read(output).into_iter().filter_map(|(object, value)| {
            let (kind, name) = (object.id.kind.as_str(), object.id.name.as_str());
            let lengths = (1..=name.len()).rev().filter(|_| name.len() <= MAX_NAME);
            let mut parts = lengths.flat_map(|n| (0..=name.len() - n).filter_map(move |from| name.get(from..from + n)));
            let at = parts.find_map(|part| by_name.get(&(kind, part)).copied())?;
            Some((at, (object.location().line, value)))
        });
        let mut rendered = unique(pairs);
        let twins = written.into_iter().enumerate().filter_map(|(at, (object, written))| {
            let (line, rendered) = rendered.remove(&at)?;
            Some((line, Twin { object, written, rendered }))
        });
        Self::Manifests(twins.collect())
    }

    /// The first line of the object that starts at this line of the output.
    pub fn start_of(&self, start: u32) -> Option<u32> {
        match self {
            Self::Unknown => None,
            Self::Template(lines) => lines.get(&start).map(|(line, _)| *line),
            Self::Manifests(twins) => twins.get(&start).map(|twin| twin.object.location().line),
        }
    }

    /// The line and column of each of that object's findings.
    pub fn places(&self, start: u32, findings: &[Finding]) -> Vec<Option<(u32, Option<u32>)>> {
        match self {
            Self::Template(lines) => {
                let place = |finding: &Finding| {
                    let &(line, same) = lines.get(&finding.line?)?;
                    Some((line, finding.column.filter(|&column| column as usize <= same + 1)))
                };
                findings.iter().map(place).collect()
            }
            Self::Manifests(twins) if twins.contains_key(&start) => {
                let twin = &twins[&start];
                let mut placed: Vec<_> = findings.iter().map(|f| Finding { line: None, ..f.clone() }).collect();
                twin.object.locate(&mut placed);
                let place = |finding: Finding| {
                    let is_as_written = finding.field.as_ref().is_none_or(|field| twin.is_as_written(field));
                    Some((finding.line.filter(|_| is_as_written)?, finding.column))
                };
                placed.into_iter().map(place).collect()
            }
            _ => vec![None; findings.len()],
        }
    }
}

impl Twin {
    /// Whether no patch has added or changed a field, or put another list item in the place of one above it.
    fn is_as_written(&self, field: &FieldPath) -> bool {
        let (mut written, mut rendered) = (&self.written, &self.rendered);
        for step in &field.0 {
            match (child(written, step), child(rendered, step)) {
                (Some(a), Some(b)) if !written.is_array() || a["name"] == b["name"] => (written, rendered) = (a, b),
                (None, None) => return true,
                _ => return false,
            }
        }
        written == rendered
    }
}

fn child<'a>(parent: &'a Value, step: &Step) -> Option<&'a Value> {
    match step {
        Step::Index(index) if parent.is_array() => parent.get(index),
        _ => parent.get(&*step.name()),
    }
}

/// The entries whose key comes only once.
fn unique<K: Eq + Hash, V>(entries: impl Iterator<Item = (K, V)>) -> HashMap<K, V> {
    let mut all: HashMap<K, Option<V>> = HashMap::default();
    for (key, value) in entries {
        all.entry(key).and_modify(|held| *held = None).or_insert(Some(value));
    }
    all.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}

/// A line's indentation and key.
fn key_of(line: &str) -> Option<&str> {
    line.find(':').map(|colon| &line[..=colon])
}

/// The text that a template's line starts with, up to its first action.
struct Literal<'a> {
    number: u32,
    text: &'a str,
    is_whole: bool,
    /// The innermost `if`, `else`, `with`, `range` or `define` around it, by its offset.
    block: Option<usize>,
}

/// The lines that are printed whenever the template prints anything: those in no block, or in one around all its text.
fn certain_lines(template: &str) -> Vec<Literal<'_>> {
    let (mut literals, mut blocks) = (Vec::new(), Vec::new());
    let (mut from, mut number, mut is_wrapped) = (0, 1, true);
    let actions = ACTION.captures_iter(template).map(|found| (found.get_match().range(), found.get(1)));
    for (action, word) in actions.chain([(template.len()..template.len(), None)]) {
        for (index, line) in template[from..action.start].split_inclusive('\n').enumerate() {
            let text = line.trim_end_matches(['\r', '\n']);
            if (index > 0 || from == 0) && !text.trim().is_empty() {
                let is_whole = line.ends_with('\n') || action.is_empty();
                literals.push(Literal { number, text, is_whole, block: blocks.last().copied() });
            }
            number += u32::from(line.ends_with('\n'));
        }
        let word = word.map_or("", |word| word.as_str());
        if matches!(word, "else" | "end") {
            blocks.pop();
        }
        // Outside the one block, any other action may print objects of its own.
        let prints = !matches!(word, "" | "if" | "with" | "range" | "end");
        is_wrapped &= !(blocks.is_empty() && prints);
        if matches!(word, "if" | "else" | "with" | "range" | "define" | "block") {
            blocks.push(action.start);
        }
        number += template[action.clone()].matches('\n').count() as u32;
        from = action.end;
    }
    let outer = literals.first().map(|first| first.block);
    let wrapper = outer.filter(|_| is_wrapped && outer == literals.last().map(|last| last.block)).flatten();
    literals.retain(|literal| literal.block.is_none() || literal.block == wrapper);
    literals
}

#[cfg(test)]
mod tests {
    use super::*;

    fn traced(template: &str, output: &str) -> Vec<Option<u32>> {
        let original = Original::template(template, output);
        (1..=output.lines().count() as u32).map(|line| original.start_of(line)).collect()
    }

    #[test]
    fn a_line_is_traced_by_its_text_or_its_key() {
        let template = "{{/* a\nb: c */}}\na: 1\r\nb: {{ .b }}\n- x: 1\n- x: 2\n{{ toYaml .c }}\n- y: {{ .y }}\n";
        let lines = traced(template, "a: 1\nb: 2\n- x: 1\n- x: 2\n- y: 1\n- y: 2\n");
        assert_eq!(lines, [Some(3), Some(4), Some(5), Some(6), None, None]);
    }

    #[test]
    fn a_line_that_may_not_have_been_printed_is_never_named() {
        let branches = "a: 1\n{{ if .b }}\n{{ toYaml .b }}\n{{ else }}\nb: 2\n{{ end }}\n";
        assert_eq!(traced(branches, "a: 1\nb: 2\n"), [Some(1), None]);
        let wrapped = "{{- if .on }}\na: 1\n{{ with .b }}\nb: 2\n{{ end }}\nc: 3\n{{- end }}\n";
        assert_eq!(traced(wrapped, "a: 1\nb: 2\nc: 3\n"), [Some(2), None, Some(6)]);
        assert_eq!(traced("{{ if .on }}\na: 1\n{{ else }}\n{{ include \"x\" . }}\n{{ end }}", "a: 1\n"), [None]);
    }
}
