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

/// The ranges of a document to hide, or `None` for all of it.
type Hidden = Option<Vec<Range<usize>>>;

struct Index {
    line_starts: Vec<usize>,
    characters_before_block: Vec<usize>,
    documents: Vec<(Document, OnceLock<Hidden>)>,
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

#[cfg(test)]
mod tests {
    use super::*;

    /// The excerpt at every line and column of a text, each as `before^after`.
    fn everywhere(text: &str) -> Vec<String> {
        let sources = [Source::new("file", text.into())];
        let excerpts = Excerpts::new(&sources);
        let places =
            (1..).zip(text.lines()).flat_map(|(line, text)| (1..=text.len() as u32 + 2).map(move |at| (line, at)));
        let found = places.filter_map(|(line, column)| excerpts.at("file", line, column));
        found.map(|Excerpt { before, after }| format!("{before}^{after}")).collect()
    }

    #[test]
    fn no_part_of_a_secrets_value_is_shown() {
        let files = [
            "kind: Secret\ndata:\n  key: XQ\n  # key: XQ\n  other: a # XQ\n",
            "stringData:\n  key: |\n    XQ: XQ\n    - XQ\n  quoted: 'a\n    XQ'\nkind: \"Secret\"\n",
            "{kind: Secret, stringData: {key: XQ, list: [XQ], map: {XQ: XQ}, cut: a,XQ}}",
            r#"{"kind": "ConfigMap"}{"kind":"Secret","data":{"key":"XQ"}}{"kind":"S\u0065cret","data":{"key":"XQ"}}"#,
            "kind: List\nitems: [{kind: ConfigMap, data: {a: &a XQ}}, {kind: Secret, data: {key: *a}}]",
            "kind: List\nbase: &base {key: XQ}\ntype: &t {kind: Secret}\nitems: [{<<: *t, data: {<<: *base}}]",
            "kind: SecretList\nitems:\n- data: {key: XQ}\n",
            "kind: Secret\nmetadata:\n  annotations:\n    last-applied: '{\"data\":{\"key\":\"XQ\"}}'\n  key: XQ\nkey: XQ\n",
            "kind: ConfigMap\ndata:\n  manifest: |\n    kind: Secret\n    data: {key: XQ}\n",
            "kind: Secret\nstringData:\n  tag: !XQ\n  anchor: &XQ\n  comment: #XQ\n",
            "kind: Secret\ndata: {key: XQ}\nkind: ConfigMap\ndata: {}\n",
            "kind: ConfigMap\n...\nkind: Secret\ndata: {key: XQ}\n",
            "kind: ConfigMap\n# kind: Secret\n# data: {key: XQ}\n",
            "kind: Secret\ndata:\n  key: \"XQ\n",
            "kind: Secret\ndata:\n\tkey: *XQ\n",
            "kind: Secret\nstringData:\n  key: |\n-----BEGIN XQ-----\nXQ\n-----END XQ-----\n",
            "kind: Secret\nstringData:\n  key: |\n---\nkey: XQ\n",
            "kind: secret\ndata: {key: XQ}\n",
            "kind: Secrte\nstringData: {key: XQ}\n",
            "apiVersion: v1\ndata: {key: XQ}\n",
            "kind: ConfigMap\r---\rkind: Secret\rdata: {key: XQ}\r",
        ];
        for file in files {
            let shown = everywhere(file);
            assert!(!shown.iter().any(|line| line.contains(['X', 'Q'])), "{file}\n{shown:#?}");
        }
    }

    #[test]
    fn a_secrets_keys_and_its_neighbours_are_shown() {
        let shown =
            everywhere("kind: Secret\nmetadata: {name: db}\ndata:\n  key: value\n---\nkind: Pod\nsecret: a # b\n");
        for line in ["metadata: {name: ^db}", "  key: ^<hidden>", "secret: ^a # b"] {
            assert!(shown.contains(&line.into()), "{line} in {shown:#?}");
        }
    }

    #[test]
    fn a_long_line_is_trimmed_around_a_column_counted_in_characters() {
        let sources =
            [Source::new("file", format!("kind: A\na: {}here{}\r\n", "é".repeat(1000), "z".repeat(1000)).into())];
        let excerpt = Excerpts::new(&sources).at("file", 2, 1004).unwrap();
        assert_eq!(excerpt.before, format!("…{}", "é".repeat(BEFORE / 2)));
        assert_eq!(excerpt.after, format!("here{}…", "z".repeat(AFTER - 4)));
    }
}
