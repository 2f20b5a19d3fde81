//! YAML to a tree. This is the only file that uses granit-parser.

use std::borrow::Cow;

use granit_parser::{ErrorKind, Event, Marker, Parser, ScalarStyle, ScanError, Tag};

use super::scalar::{self, Scalar};
use super::tree::{Builder, MAX_DEPTH, Span, Tree, too_deep};
use super::{Position, Refusal, unreadable};

/// Reads the first node of `text`, which is all that go-yaml's `Unmarshal` reads.
pub(super) fn parse(text: &str, start: Position) -> Result<Tree, Refusal> {
    if let Some((offset, character)) = control_character(text) {
        let message = format!("YAML does not allow the control character U+{:04X}", u32::from(character));
        let help = match character {
            '\0' => "if the file is UTF-16, save it as UTF-8 or with a byte order mark",
            _ => "remove it, or write it as an escape inside double quotes",
        };
        return Err(unreadable(start.after(&text[..offset]), message).help(help).into());
    }
    let options = granit_parser::options! {
        disallow_directives: true,
        bom_inside_document_as_content: true,
        block_scalar_indent_at_least_one: true,
        flow_nesting_limit: MAX_DEPTH,
    };
    let mut builder = Builder::new(text.len());
    let mut end = text.len();
    for parsed in Parser::new_from_str_with_options(text, options) {
        let (event, span) = parsed.map_err(|error| refusal(&error, start))?;
        let offset = |marker: Marker| marker.byte_offset().unwrap_or_default() as u32;
        let span = Span { position: position(&span.start, start), start: offset(span.start), end: offset(span.end) };
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let typed = resolve(value, style, tag.as_deref());
                let misfit = || unreadable(span.position, "this value does not fit its `!!` tag");
                builder.scalar(typed.ok_or_else(misfit)?, span, anchor_id)?;
            }
            Event::MappingStart { anchor_id, .. } => builder.open_mapping(span, anchor_id)?,
            Event::SequenceStart { anchor_id, .. } => builder.open_list(span, anchor_id)?,
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => builder.close()?,
            Event::Alias { anchor_id, .. } => builder.alias(anchor_id, span)?,
            _ => {}
        }
        if builder.is_complete() {
            end = span.end as usize;
            break;
        }
    }
    let mut tree = builder.finish()?;
    tree.unread = content_after(text, end).map(|offset| start.after(&text[..offset]));
    Ok(tree)
}

fn position(marker: &Marker, start: Position) -> Position {
    let first_column = if marker.line() == 1 { start.column } else { 1 };
    Position { line: start.line + marker.line() as u32 - 1, column: first_column + marker.col() as u32 }
}

fn resolve<'a>(text: Cow<'a, str>, style: ScalarStyle, tag: Option<&Tag>) -> Option<Scalar<'a>> {
    match tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:")) {
        Some(Some(name)) => scalar::tagged(&name, text),
        None if matches!(style, ScalarStyle::Plain { .. }) => Some(scalar::plain(text)),
        _ => Some(Scalar::Text(text)),
    }
}

/// The first character that go-yaml's reader refuses.
fn control_character(text: &str) -> Option<(usize, char)> {
    let is_usual = |byte| matches!(byte, b' '..=b'~' | b'\n' | b'\r' | b'\t');
    // With no early exit, this pass is vectorised.
    if text.bytes().fold(true, |usual, byte| usual & is_usual(byte)) {
        return None;
    }
    let is_allowed = |c: char| matches!(c, '\n' | '\r' | '\t' | '\u{85}') || !c.is_control();
    text.char_indices().find(|&(_, c)| !is_allowed(c) || matches!(c, '\u{FFFE}' | '\u{FFFF}'))
}

/// The offset of the first thing from `offset` on that is not space, a comment or a document marker.
fn content_after(text: &str, mut offset: usize) -> Option<usize> {
    for line in text.get(offset..)?.split_inclusive(['\n', '\r']) {
        let content = line.strip_prefix("...").or(line.strip_prefix("---")).unwrap_or(line).trim_start();
        if !content.is_empty() && !content.starts_with('#') {
            return Some(offset + line.len() - content.len());
        }
        offset += line.len();
    }
    None
}

/// The parser's error in our words, which never quote the document.
fn refusal(error: &ScanError, start: Position) -> Refusal {
    use ErrorKind as Kind;
    const QUOTE: &str = "put the value in quotes";
    let at = position(error.marker(), start);
    let (message, help): (Cow<str>, _) = match error.kind() {
        Kind::RecursionLimitExceeded { .. } => return too_deep(at),
        Kind::DirectiveDisallowed { .. } => {
            ("kubectl does not read `%` directives".into(), Some("remove this line; kubectl always reads YAML 1.1"))
        }
        Kind::TabNotAllowed { .. }
        | Kind::TabInBlockIndentation { .. }
        | Kind::TabInIndentation { .. }
        | Kind::TabInPlainScalar { .. }
        | Kind::TabAtBlockScalarStart { .. } => ("a tab is used as indentation".into(), Some("indent with spaces")),
        Kind::UnexpectedCharacter { .. } => ("a value cannot start with this character".into(), Some(QUOTE)),
        Kind::MappingValueNotAllowed { .. } => (
            "a `:` stands where no key can".into(),
            Some("check the indentation of this line, or put a value that holds `: ` in quotes"),
        ),
        Kind::ExpectedBlockMappingKey { .. } | Kind::ExpectedBlockSequenceEntry { .. } => (
            "this does not continue the mapping or list above it".into(),
            Some("line it up with the other keys or items of its level"),
        ),
        Kind::SimpleKeyExpected { .. } => {
            ("expected `key: value`".into(), Some("add the `:` and a space after it, or indent a continued value"))
        }
        Kind::UnknownAnchor { .. } | Kind::MissingAnchorOrAliasName { .. } => (
            "this alias names no anchor of its document".into(),
            Some("anchors do not reach across `---`; if it is text that starts with `*` or `&`, put it in quotes"),
        ),
        Kind::UnknownQuotedScalarEscape { .. } => (
            "a double-quoted string holds an unknown `\\` escape".into(),
            Some("double the backslash, or use single quotes"),
        ),
        other => (other.to_string().into(), None),
    };
    let finding = unreadable(at, format!("invalid YAML: {message}"));
    Box::new(crate::finding::Finding { help: help.map(Into::into), ..finding })
}
