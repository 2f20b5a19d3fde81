//! The source line at a position, fit to show: trimmed if it is long, and with no Secret's value in it.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use super::split::{self, Document};
use super::{MAX_SOURCE_BYTES, Source, secrets};

/// The bytes shown before and after the position. Together they fit a wide terminal.
const BEFORE: usize = 60;
const AFTER: usize = 70;

/// Characters are counted ahead in blocks of this many bytes, so that a column in a very long line is found at once.
const BLOCK: usize = 256;

/// Stands for hidden text, whatever its length.
const MASK: &str = "<hidden>";

/// Part of one line.
#[derive(Debug, PartialEq, Eq)]
pub struct Excerpt {
    /// What comes before the position.
    pub before: String,
    /// What comes from it on.
    pub after: String,
}

/// Gives excerpts of some sources. Each source is indexed when first asked for, and never scanned again.
pub struct Excerpts<'a>(HashMap<&'a str, (&'a str, OnceLock<Index>)>);

struct Index {
    line_starts: Vec<usize>,
    characters_before_block: Vec<usize>,
    documents: Vec<(Document, OnceLock<Option<Vec<Range<usize>>>>)>,
}

impl<'a> Excerpts<'a> {
    /// Excerpts of these sources.
    pub fn new(sources: &'a [Arc<Source>]) -> Self {
        let readable = sources.iter().filter(|source| source.text.len() <= MAX_SOURCE_BYTES);
        Self(readable.map(|source| (source.name(), (source.text(), OnceLock::new()))).collect())
    }

    /// The excerpt at a line and column, unless there is no such place or it is not safe to show.
    pub fn at(&self, file: &str, line: u32, column: u32) -> Option<Excerpt> {
        let (text, index) = self.0.get(file)?;
        let index = index.get_or_init(|| Index::new(text));
        let line_start = *index.line_starts.get((line as usize).checked_sub(1)?)?;
        let line_end = index.line_starts.get(line as usize).map_or(text.len(), |next| next - 1);
        let offset = index.advance(text, line_start, column.saturating_sub(1) as usize).min(line_end);

        let following = index.documents.partition_point(|(document, _)| document.bytes.start <= offset);
        let (document, hidden) = &index.documents[following.checked_sub(1)?];
        let hidden = hidden.get_or_init(|| secrets::hidden_ranges(document, text)).as_ref()?;
        let start = text.ceil_char_boundary(offset.saturating_sub(BEFORE)).max(line_start).max(document.bytes.start);
        let end = text.floor_char_boundary(offset + AFTER).min(line_end).min(document.bytes.end);
        if end < offset {
            return None;
        }
        let base = document.bytes.start;
        let show = |part: Range<usize>| masked(document.text(text), part.start - base..part.end - base, hidden);
        let (mut before, mut after) = (show(start..offset), show(offset..end));
        after.truncate(after.trim_end().len());
        if start > line_start {
            before.insert(0, '…');
        }
        if end < line_end {
            after.push('…');
        }
        Some(Excerpt { before, after })
    }
}

impl Index {
    fn new(text: &str) -> Self {
        let later_lines = memchr::memchr_iter(b'\n', text.as_bytes()).map(|newline| newline + 1);
        let running_total = |total: &mut usize, block| Some(std::mem::replace(total, *total + characters(block)));
        Self {
            line_starts: std::iter::once(0).chain(later_lines).collect(),
            characters_before_block: text.as_bytes().chunks(BLOCK).scan(0, running_total).collect(),
            documents: split::documents(text).into_iter().map(|document| (document, OnceLock::new())).collect(),
        }
    }

    /// The offset that lies `count` characters after `start`.
    fn advance(&self, text: &str, start: usize, count: usize) -> usize {
        let Some(counted) = self.characters_before_block.get(start / BLOCK) else { return start };
        let wanted = counted + characters(&text.as_bytes()[start / BLOCK * BLOCK..start]) + count;
        let block = self.characters_before_block.partition_point(|&before| before <= wanted) - 1;
        let mut boundaries = (block * BLOCK..text.len()).filter(|&offset| text.is_char_boundary(offset));
        boundaries.nth(wanted - self.characters_before_block[block]).unwrap_or(text.len())
    }
}

/// How many characters start in these bytes of UTF-8.
fn characters(bytes: &[u8]) -> usize {
    bytes.iter().filter(|&&byte| byte & 0xC0 != 0x80).count()
}

fn masked(text: &str, part: Range<usize>, hidden: &[Range<usize>]) -> String {
    let mut shown = String::with_capacity(part.len() + MASK.len());
    let mut next = part.start;
    let overlapping = &hidden[hidden.partition_point(|range| range.end <= part.start)..];
    for range in overlapping.iter().take_while(|range| range.start < part.end && !part.is_empty()) {
        shown.push_str(&text[next..range.start.max(next)]);
        shown.push_str(MASK);
        next = range.end.min(part.end);
    }
    shown + &text[next..part.end]
}
