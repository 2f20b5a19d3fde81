//! Where kubectl's YAML library, go-yaml v2, departs from the YAML 1.2 that our parser reads.
//!
//! What only go-yaml refuses is looked for here. What only go-yaml accepts is spelt another way, in the same number of
//! bytes so that offsets hold, and parsed again.

use std::ops::Range;

/// Something that go-yaml refuses.
pub(super) struct Objection {
    pub offset: usize,
    pub message: &'static str,
    pub help: &'static str,
}

type Verdict = Result<(), Objection>;

fn object(offset: usize, message: &'static str, help: &'static str) -> Verdict {
    Err(Objection { offset, message, help })
}

/// Line breaks in YAML 1.1, and ordinary characters since.
pub(super) const OLD_LINE_BREAKS: [char; 3] = ['\u{85}', '\u{2028}', '\u{2029}'];

/// Whether the text is all printable ASCII and usual space. With no early exit, this pass is vectorised.
pub(super) fn is_usual(bytes: &[u8]) -> bool {
    bytes.iter().fold(true, |usual, byte| usual & matches!(byte, b' '..=b'~' | b'\n' | b'\r' | b'\t'))
}

/// Every character that is not usual, among others near it. A CRD of a megabyte may have just one curly quote.
pub(super) fn near_unusual(text: &str) -> impl Iterator<Item = (usize, char)> {
    const BLOCK: usize = 256;
    let blocks = (0..).step_by(BLOCK).zip(text.as_bytes().chunks(BLOCK)).filter(|(_, block)| !is_usual(block));
    let offsets = blocks.flat_map(|(start, block)| start..start + block.len());
    offsets.filter_map(|offset| Some((offset, text.get(offset..)?.chars().next()?)))
}

pub(super) fn check_characters(text: &str) -> Verdict {
    near_unusual(text).try_for_each(|(offset, character)| match character {
        '\n' | '\r' | '\t' | '\u{85}' => Ok(()),
        '\0' => object(offset, "a NUL character", "if the file is UTF-16, save it as UTF-8 or with a byte order mark"),
        '\0'..' ' | '\u{7F}'..='\u{9F}' | '\u{FFFE}' | '\u{FFFF}' => {
            object(offset, "a control character", "remove it, or write it as an escape inside double quotes")
        }
        '\u{FEFF}' if text[..offset].ends_with('\n') => object(
            offset,
            "an invisible byte order mark inside the document, which kubectl takes for part of the text",
            "save the file that this part came from as UTF-8 without a byte order mark",
        ),
        _ => Ok(()),
    })
}

/// go-yaml takes neither a directive nor an end marker before a document's content, since kubectl has cut off the `---`.
pub(super) fn check_start(text: &str) -> Verdict {
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        let content = line.trim_start_matches('\u{FEFF}');
        if content.starts_with('%') {
            return object(offset, "kubectl does not read `%` directives", "remove this line");
        }
        if content.strip_prefix("...").is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '\t', '\r', '\n']))
        {
            return object(offset, "`...` ends a document that has not begun", "remove this line");
        }
        if !content.trim_ascii().is_empty() && !content.trim_ascii_start().starts_with('#') {
            break;
        }
        offset += line.len();
    }
    Ok(())
}

/// How a scalar is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    Plain,
    SingleQuoted,
    DoubleQuoted,
    Block,
}

/// Follows a parse, token by token, and objects where go-yaml's scanner would.
pub(super) struct Follower<'a> {
    text: &'a str,
    has_tabs: bool,
    /// The column of each open block collection. Kept only if there are tabs.
    block_columns: Vec<usize>,
    flow_depth: usize,
    /// The end of the last token.
    passed: usize,
    /// If that was a plain scalar, the column of the collection that it is in.
    plain_in_column: Option<usize>,
}

impl<'a> Follower<'a> {
    pub fn new(text: &'a str) -> Self {
        let has_tabs = memchr::memchr(b'\t', text.as_bytes()).is_some();
        Self { text, has_tabs, block_columns: Vec::new(), flow_depth: 0, passed: 0, plain_in_column: None }
    }

    pub fn open(&mut self, is_flow: bool, span: Range<usize>, column: usize) -> Verdict {
        if is_flow || self.flow_depth > 0 {
            self.pass(span)?;
            self.flow_depth += 1;
        } else if self.has_tabs {
            self.block_columns.push(column);
        }
        Ok(())
    }

    pub fn close(&mut self, span: Range<usize>) -> Verdict {
        if self.flow_depth > 0 {
            self.pass(span)?;
            self.flow_depth -= 1;
        } else {
            self.block_columns.pop();
        }
        Ok(())
    }

    /// An anchor or an alias, with its sigil.
    pub fn name(&mut self, span: Range<usize>) -> Verdict {
        if !self.text[span.clone()].bytes().skip(1).all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
            let message = "kubectl allows only letters, digits, `-` and `_` in the name of an anchor";
            return object(span.start, message, "rename it, or put the value in quotes if it is text");
        }
        if self.text[span.start..].starts_with('*') { self.pass(span) } else { Ok(()) }
    }

    /// The offset of a `:` that go-yaml takes as the end of this scalar's text, where YAML 1.2 makes the scalar a key.
    pub fn colon_in_value(&self, style: Style, span: &Range<usize>) -> Option<usize> {
        if self.flow_depth == 0 || style != Style::Plain || span.is_empty() {
            return None;
        }
        let rest = self.text[span.end..].trim_start_matches(' ');
        rest.strip_prefix(':')?.starts_with([',', '[', ']', '{', '}']).then_some(self.text.len() - rest.len())
    }

    pub fn scalar(&mut self, style: Style, span: Range<usize>) -> Verdict {
        let written = &self.text[span.clone()];
        match style {
            Style::Plain if written.is_empty() => return Ok(()),
            Style::Plain if self.flow_depth > 0 && (written.contains('?') || written.starts_with(':')) => {
                let message = "inside `[]` or `{}`, kubectl refuses a bare value that holds `?` or starts with `:`";
                return object(span.start, message, "put the value in quotes");
            }
            Style::DoubleQuoted => {
                let is_json_only = |escape: &[u8]| matches!(escape, [b'/', ..] | [b'u', b'd' | b'D', b'8'..=b'f', ..]);
                if let Some(at) = escapes(written).find(|at| is_json_only(&written.as_bytes()[at + 1..])) {
                    let message = "kubectl reads this escape in a JSON file, but not in a YAML document";
                    return object(span.start + at, message, "write the character itself");
                }
            }
            Style::Block if self.has_tabs => return self.block_scalar(span),
            _ => {}
        }
        self.pass(span)?;
        self.plain_in_column = self.block_columns.last().copied().filter(|_| style == Style::Plain);
        Ok(())
    }

    /// Unless its header states the indentation, a block scalar's first line must not start with a tab.
    fn block_scalar(&mut self, span: Range<usize>) -> Verdict {
        let before = &self.text[self.passed.min(span.start)..span.start];
        let header = before.rfind(['|', '>']).map_or("", |at| &before[at..]);
        if header.bytes().take(3).any(|byte| byte.is_ascii_digit()) {
            self.passed = span.start;
        } else if self.text[span.start..].starts_with('\t') && before.contains('\n') {
            let help = "state the indentation after the `|`, as in `|2`, or start with a line that has no tab";
            return object(span.start, "the first line of a block of text starts with a tab", help);
        }
        self.pass(span)
    }

    /// Moves past a token. Outside `[]` and `{}`, go-yaml takes no tab at the start of a line or after a `-`, even on
    /// a blank line, except well inside the lines that could continue a plain scalar.
    pub fn pass(&mut self, token: Range<usize>) -> Verdict {
        let mut offset = self.passed.min(token.start);
        let mut plain_in_column = self.plain_in_column.take();
        self.passed = self.passed.max(token.end);
        if !self.has_tabs || self.flow_depth > 0 {
            return Ok(());
        }
        for line in self.text[offset..token.start].split_inclusive('\n') {
            let column = line.len() - line.trim_start_matches([' ', '-']).len();
            let starts_line = offset == 0 || self.text[..offset].ends_with('\n');
            let continues = plain_in_column.is_some_and(|parent| column > parent) && !line[..column].contains('-');
            if starts_line && line[column..].starts_with('\t') && !continues {
                return object(offset + column, "a tab is used as indentation", "use spaces, on blank lines too");
            }
            plain_in_column = plain_in_column.filter(|_| line.trim_ascii().is_empty());
            offset += line.len();
        }
        Ok(())
    }
}

/// The offsets of the backslashes that start escapes, up to the closing quote of a string that `text` starts in or with.
fn escapes(text: &str) -> impl Iterator<Item = usize> {
    let bytes = text.as_bytes();
    let next = move |from: usize| Some(from + memchr::memchr2(b'\\', b'"', bytes.get(from..)?)?);
    let found = std::iter::successors(next(usize::from(text.starts_with('"'))), move |at| next(at + 2));
    found.take_while(move |&at| bytes[at] == b'\\')
}

/// A way of writing that only go-yaml accepts.
#[derive(Clone, Copy)]
pub(super) enum Liberty {
    /// `"a"#note`
    TightComment,
    /// `"it\'s"`
    EscapedApostrophe,
    /// `[cat, -]` and `[echo, done:]`. The `-` or `:` becomes another character, so the scalar's text must be taken from the original.
    BareIndicator,
}

/// The text with the liberty at `offset` spelt as YAML 1.2 has it, if that is what stands there.
pub(super) fn respelt(text: &str, offset: usize, liberty: Liberty) -> Option<String> {
    let rest = text.get(offset..)?;
    let (length, replacement) = match liberty {
        Liberty::TightComment => {
            let length = rest.strip_prefix('#')?.find(['\r', '\n']).map_or(rest.len(), |end| end + 1);
            (length, " ".repeat(length))
        }
        Liberty::BareIndicator => (1, rest.starts_with(['-', ':']).then(|| "_".to_owned())?),
        Liberty::EscapedApostrophe => {
            let after_escapes = escapes(rest).last()? + 2;
            let length = after_escapes + rest.get(after_escapes..)?.find('"')? + 1;
            let mut needless = escapes(rest).filter(|at| rest[at + 1..].starts_with('\'')).peekable();
            needless.peek()?;
            let kept = rest[..length].char_indices().filter(|(at, _)| needless.next_if_eq(at).is_none());
            let string: String = kept.map(|(_, character)| character).collect();
            (length, format!("{string}{}", " ".repeat(length - string.len())))
        }
    };
    Some(format!("{}{replacement}{}", &text[..offset], &rest[length..]))
}
