//! Bytes to objects, read as kubectl reads them, and field paths back to source positions.
//!
//! `Source -> Document (split) -> Tree (yaml or json) -> Object and its Value`

mod causes;
mod dialect;
mod excerpt;
mod json;
mod locate;
mod metadata;
mod object;
mod repeats;
mod scalar;
mod secrets;
mod sops;
mod split;
#[cfg(test)]
mod tests;
mod tree;
mod yaml;

use std::sync::Arc;

pub use excerpt::{Excerpt, Excerpts};
pub use object::Object;
use rayon::prelude::*;
use serde_json::Value;

use crate::finding::{Code, Finding};

/// The most that one input may hold. A sync of 100 MB is the largest expected, and it may come as one stream.
pub const MAX_SOURCE_BYTES: usize = 256 << 20;

/// The most documents in one source, or items in one List: 25 times the objects of a large sync. Each takes a few
/// hundred bytes to report on, however short it is.
const MAX_PARTS: usize = 500_000;

/// Below this many bytes, starting threads takes longer than the parsing that they would share.
const PARALLEL_BYTES: usize = 32 << 10;

/// The parts that the cores share at a time. What they give is held twice until all of them are read.
const ROUND: usize = 512;

/// Few objects are smaller, so room for one in this many bytes seldom has to grow. Room that stays unused costs nothing.
const SMALL_OBJECT_BYTES: usize = 512;

/// One input: a file, standard input or a request body.
pub struct Source {
    name: String,
    text: String,
}

impl Source {
    /// Decodes the bytes of the input called `name`: UTF-8, or UTF-16 after a byte order mark.
    pub fn new(name: impl Into<String>, bytes: Vec<u8>) -> Arc<Self> {
        Arc::new(Self { name: name.into(), text: encoding_rs::UTF_8.decode(&bytes).0.into_owned() })
    }

    /// The name that reports give it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its decoded text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The finding for an input of more than [`MAX_SOURCE_BYTES`].
    pub fn too_large() -> Finding {
        Finding::new(
            Code::LimitExceeded,
            format!("the file is larger than the limit of {} MiB", MAX_SOURCE_BYTES >> 20),
        )
    }
}

/// The text is left out, since it may hold a Secret.
impl std::fmt::Debug for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Source").field("name", &self.name).finish_non_exhaustive()
    }
}

/// What some sources hold.
#[derive(Debug)]
pub struct Reading<T> {
    /// The objects in source order, each with what the visitor made of it.
    pub objects: Vec<(Object, T)>,
    /// Findings about files.
    pub findings: Vec<Finding>,
}

impl<T> Default for Reading<T> {
    fn default() -> Self {
        Self { objects: Vec::new(), findings: Vec::new() }
    }
}

impl<T> Reading<T> {
    /// Runs `read` on each part, on all cores if `parallel`, and adds what it gives in the order of the parts.
    fn gather<P: Sync>(&mut self, parts: &[P], parallel: bool, read: impl Fn(&P, &mut Self) + Sync)
    where
        T: Send,
    {
        if !parallel || parts.len() == 1 {
            return parts.iter().for_each(|part| read(part, self));
        }
        let read_run = |mut run, part| {
            read(part, &mut run);
            run
        };
        for round in parts.chunks(ROUND) {
            // Few parts may each be large, as CRDs are, and then a run of them would leave the other cores idle.
            let longest_run = (parts.len() / ROUND).clamp(1, 4);
            for run in round.par_iter().with_max_len(longest_run).fold(Self::default, read_run).collect::<Vec<_>>() {
                self.objects.extend(run.objects);
                self.findings.extend(run.findings);
            }
        }
    }

    /// Adds a finding about a file.
    fn report(&mut self, source: &Source, finding: Finding) {
        self.findings.push(Finding { file: Some(source.name.clone()), ..finding });
    }
}

/// Reads sources on all cores. `visit` gets each object's value while it is at hand, which saves parsing it again.
pub fn read<T: Send>(sources: &[Arc<Source>], visit: impl Fn(&Object, Value) -> T + Sync) -> Reading<T> {
    let bytes: usize = sources.iter().map(|source| source.text.len()).sum();
    let mut reading = Reading { objects: Vec::with_capacity(bytes / SMALL_OBJECT_BYTES), findings: Vec::new() };
    reading.gather(sources, bytes > PARALLEL_BYTES, |source, reading| {
        if source.text.len() > MAX_SOURCE_BYTES {
            return reading.report(source, Source::too_large());
        }
        let documents = split::documents(&source.text);
        if documents.len() > MAX_PARTS {
            return reading.report(source, too_many("documents"));
        }
        reading.gather(&documents, source.text.len() > PARALLEL_BYTES, |document, reading| {
            object::read_document(source, document, &visit, reading);
        });
    });
    reading
}

fn too_many(parts: &str) -> Finding {
    Finding::new(Code::LimitExceeded, format!("the file has more than the limit of {MAX_PARTS} {parts}"))
}

/// A place in a source: a line and a column in characters, both from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Position {
    line: u32,
    column: u32,
}

impl Position {
    const START: Self = Self { line: 1, column: 1 };

    /// Where `text` ends, if it starts here.
    fn after(self, text: &str) -> Self {
        let width = |text: &str| text.chars().count() as u32;
        match memchr::memrchr(b'\n', text.as_bytes()) {
            None => Self { column: self.column + width(text), ..self },
            Some(last) => Self {
                line: self.line + memchr::memchr_iter(b'\n', text.as_bytes()).count() as u32,
                column: 1 + width(&text[last + 1..]),
            },
        }
    }

    /// The finding, placed here.
    fn mark(self, finding: Finding) -> Finding {
        Finding { line: Some(self.line), column: Some(self.column), ..finding }
    }
}

/// Why a document cannot be read.
type Refusal = Box<Finding>;

/// A refusal of the syntax at a position. Its message must not quote the document, which may be a Secret.
fn unreadable(at: Position, message: impl Into<String>) -> Finding {
    at.mark(Finding::new(Code::UnreadableFile, message))
}
