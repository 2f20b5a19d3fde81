//! Which bytes of a document an excerpt must not show. In doubt, it shows nothing.

use std::ops::Range;

use super::split::Document;
use super::tree::{Node, Tree};

/// The ranges to hide, in order and relative to the document, or `None` if nothing of it may be shown.
pub(super) fn hidden_ranges(document: &Document, source: &str) -> Option<Vec<Range<usize>>> {
    let text = document.text(source);
    // A document with no kind may be a piece of a Secret, and an escape may spell the word.
    if text.contains("kind") && !names_secret(text) && !text.contains("stringData") && !text.contains('\\') {
        return Some(Vec::new());
    }
    match document.parse(source) {
        Ok(tree) => Some(ranges(&tree, text)),
        Err(_) if text.contains("kind") && !names_secret(text) && !text.contains("stringData") => Some(Vec::new()),
        Err(_) => None,
    }
}

/// Whether `Secret`, `Secrets` or `SecretList` stands in the text as a word of its own, in any case, and not as a key.
fn names_secret(text: &str) -> bool {
    let bytes = text.as_bytes();
    let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_./".contains(byte);
    let starts = memchr::memmem::find_iter(bytes, "ecret").chain(memchr::memmem::find_iter(bytes, "ECRET"));
    starts.filter_map(|at| at.checked_sub(1)).filter(|&at| !bytes[..at].last().is_some_and(is_in_name)).any(|at| {
        let length = bytes[at..].iter().take_while(|byte| is_in_name(byte)).count();
        is_secret_kind(&bytes[at..at + length]) && bytes.get(at + length) != Some(&b':')
    })
}

fn is_secret_kind(kind: &[u8]) -> bool {
    ["Secret", "Secrets", "SecretList"].iter().any(|name| kind.eq_ignore_ascii_case(name.as_bytes()))
}

fn ranges(tree: &Tree, text: &str) -> Vec<Range<usize>> {
    let mut hidden = Hidden(vec![false; tree.nodes().count()]);
    for node in tree.nodes().filter(|node| !node.is_alias()) {
        let mut is_secret = node.index == 0 && node.text_of("kind").is_empty();
        node.for_each_entry(&mut |key, value| {
            is_secret |=
                key.text() == "stringData" || (key.text() == "kind" && is_secret_kind(value.text().as_bytes()));
        });
        if is_secret && node.is_mapping() {
            hidden.secret(node);
        } else if is_secret || (node.text().contains("kind") && names_secret(node.text())) {
            // Such as a Secret inside a string, as in kubectl's last-applied annotation.
            hidden.all(node);
        }
    }
    if !hidden.0.contains(&true) && tree.unread.is_none() && !names_secret_in_comment(text) {
        return Vec::new();
    }
    let mut ranges = Vec::new();
    let mut end = 0;
    for scalar in tree.nodes().filter(|node| node.is_alias() || !(node.is_list() || node.is_mapping())) {
        let span = scalar.span().start as usize..scalar.span().end as usize;
        if span.start >= end && !span.is_empty() {
            hide_between(text, end..span.start, &mut ranges);
            end = span.end;
            ranges.extend(hidden.0[scalar.index as usize].then_some(span));
        }
    }
    hide_between(text, end..text.len(), &mut ranges);
    ranges
}

fn names_secret_in_comment(text: &str) -> bool {
    text.lines().filter_map(|line| line.split_once('#')).any(|(_, comment)| names_secret(comment))
}

/// Between scalars only punctuation is shown: a comment may hold an old password, and an unquoted password that starts
/// with `!`, `&` or `#` is read as a tag, an anchor or a comment.
fn hide_between(text: &str, gap: Range<usize>, ranges: &mut Vec<Range<usize>>) {
    let mut start = gap.start;
    for line in text[gap].split_inclusive('\n') {
        let first_word = line.find(|c: char| !c.is_whitespace() && !":-,[]{}".contains(c));
        ranges.extend(first_word.map(|at| start + at..start + line.trim_end().len()));
        start += line.len();
    }
}

/// Whether each node is hidden.
struct Hidden(Vec<bool>);

impl Hidden {
    /// Hides a node and all that is in it, and the anchors that it takes values from.
    fn all(&mut self, node: Node) {
        if !std::mem::replace(&mut self.0[node.index as usize], true) {
            self.all(node.resolved());
            node.children().for_each(|child| self.all(child));
        }
    }

    /// Hides all of a Secret but its identity, its type and the keys of its upper levels.
    fn secret(&mut self, secret: Node) {
        secret.for_each_entry(&mut |key, value| match key.text() {
            "apiVersion" | "kind" | "type" | "immutable" | "name" | "namespace" if !value.is_mapping() => {}
            "items" if value.is_list() => value.children().for_each(|item| match item.is_mapping() {
                true => self.secret(item),
                false => self.all(item),
            }),
            "metadata" if value.is_mapping() => value.for_each_entry(&mut |key, value| match key.text() {
                "name" | "generateName" | "namespace" => {}
                _ => self.values(value),
            }),
            _ => self.values(value),
        });
    }

    /// Hides all but a mapping's keys. A key with no value may be the rest of an unquoted value with a comma in it.
    fn values(&mut self, node: Node) {
        if !node.is_mapping() {
            return self.all(node);
        }
        node.for_each_entry(&mut |key, value| {
            self.all(value);
            if value.is_null() {
                self.all(key);
            }
        });
    }
}
