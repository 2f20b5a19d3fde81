//! Cuts a source into documents before any is parsed, as kubectl's `YAMLOrJSONDecoder` and `YAMLReader` do.

use std::ops::Range;

use serde::de::IgnoredAny;

use super::tree::Tree;
use super::{MAX_PARTS, Position, Refusal, causes, json, unreadable, yaml};

/// How a document is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Syntax {
    Yaml,
    /// One valid JSON value.
    Json,
    /// The rest of a JSON stream, from its first value that does not parse.
    BrokenJson,
    /// YAML that starts on the line of its `---`.
    AfterSeparator,
}

/// A part of a source that is parsed alone.
#[derive(Clone, Debug)]
pub(super) struct Document {
    pub bytes: Range<usize>,
    pub start: Position,
    syntax: Syntax,
}

impl Document {
    /// Its part of the source's text.
    pub fn text<'a>(&self, source: &'a str) -> &'a str {
        &source[self.bytes.clone()]
    }

    pub fn parse(&self, source: &str) -> Result<Tree, Refusal> {
        let text = self.text(source);
        match self.syntax {
            Syntax::Yaml => yaml::parse(text, self.start).map_err(|found| causes::of_syntax(found, text, self.start)),
            Syntax::Json => json::parse(text, self.start),
            Syntax::BrokenJson => Err(json::fault(text, self.start).into()),
            Syntax::AfterSeparator => {
                let finding = unreadable(self.start, "kubectl allows only a comment after `---` on the same line");
                Err(finding.help("put `---` on a line of its own, or indent this line if it is part of a value").into())
            }
        }
    }
}

/// The documents of a source, in order. Together they cover all of it but separators and space between JSON values.
/// One more than [`MAX_PARTS`] stands for any number more.
pub(super) fn documents(text: &str) -> Vec<Document> {
    let mut cutter = Cutter { text, documents: Vec::new(), counted: 0, position: Position::START };
    let yaml_start = if text.trim_start().starts_with('{') { cutter.json_values() } else { Some(0) };
    if let Some(start) = yaml_start {
        cutter.yaml_documents(start);
    }
    cutter.documents
}

struct Cutter<'a> {
    text: &'a str,
    documents: Vec<Document>,
    /// The offset that `position` stands for.
    counted: usize,
    position: Position,
}

impl Cutter<'_> {
    fn cut(&mut self, bytes: Range<usize>, syntax: Syntax) {
        if self.documents.len() > MAX_PARTS {
            return;
        }
        self.position = self.position.after(&self.text[self.counted..bytes.start]);
        self.counted = bytes.start;
        self.documents.push(Document { bytes, start: self.position, syntax });
    }

    /// Cuts off JSON values. Returns where to go on as YAML, which kubectl tries unless it has read two of them.
    fn json_values(&mut self) -> Option<usize> {
        let mut values = serde_json::Deserializer::from_str(self.text).into_iter::<IgnoredAny>();
        let mut end = 0;
        while values.next()?.is_ok() {
            self.cut(end..values.byte_offset(), Syntax::Json);
            end = values.byte_offset();
        }
        if self.documents.len() > 1 {
            self.cut(end..self.text.len(), Syntax::BrokenJson);
            return None;
        }
        let rest = self.text[end..].trim_start_matches(|c: char| c != '\n' && c.is_whitespace());
        Some(self.text.len() - rest.strip_prefix('\n').unwrap_or(rest).len())
    }

    fn yaml_documents(&mut self, first: usize) {
        let text = self.text;
        let later = memchr::memmem::find_iter(&text.as_bytes()[first..], "\n---").map(|found| first + found + 1);
        let (mut start, mut syntax) = (first, Syntax::Yaml);
        for separator in text[first..].starts_with("---").then_some(first).into_iter().chain(later) {
            let line = text[separator..].split_inclusive('\n').next().unwrap_or_default();
            let trailer = line[3..].trim();
            let is_bare = trailer.is_empty() || trailer.starts_with('#');
            // A separator with nothing before it stays in the document, for the YAML parser to read.
            if separator > start {
                self.cut(start..separator, syntax);
                start = if is_bare { separator + line.len() } else { separator };
            }
            syntax = if is_bare { Syntax::Yaml } else { Syntax::AfterSeparator };
        }
        if start < text.len() {
            self.cut(start..text.len(), syntax);
        }
    }
}
