//! YAML to a tree. This is the only file that uses granit-parser.

use std::borrow::Cow;

use granit_parser::{ErrorKind, Event, Marker, Parser, ScalarStyle, ScanError, StructureStyle, Tag};

use super::dialect::{self, Follower, Liberty, Objection, Style};
use super::scalar::{self, Scalar};
use super::tree::{Builder, MAX_DEPTH, Span, Tree, too_deep};
use super::{Position, Refusal, unreadable};
use crate::finding::Finding;

/// Each of go-yaml's liberties costs another parse of its document. Past this many, the next is a syntax error.
const MAX_LIBERTIES: usize = 32;

/// Why a parse stopped.
enum Stop {
    Syntax(ScanError),
    Dialect(Objection),
    /// At this offset the text must be spelt another way for the parser to read it as go-yaml does.
    Respell(usize, Liberty),
    Refused(Refusal),
}

impl Stop {
    /// The liberty that may be behind it, and its offset.
    fn liberty(&self) -> Option<(usize, Liberty)> {
        match self {
            Self::Respell(offset, liberty) => Some((*offset, *liberty)),
            Self::Syntax(error) => Some(offset(error.marker())).zip(match error.kind() {
                ErrorKind::CommentNotSeparated => Some(Liberty::TightComment),
                ErrorKind::UnknownQuotedScalarEscape => Some(Liberty::EscapedApostrophe),
                ErrorKind::PlainScalarStartsWithDashFlowIndicator => Some(Liberty::BareIndicator),
                _ => None,
            }),
            Self::Dialect(_) | Self::Refused(_) => None,
        }
    }
}

impl From<Objection> for Stop {
    fn from(objection: Objection) -> Self {
        Self::Dialect(objection)
    }
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

/// Reads the first node of `text`, which is all that go-yaml's `Unmarshal` reads.
pub(super) fn parse(text: &str, start: Position) -> Result<Tree, Refusal> {
    parse_as_go_yaml(text, start).map_err(|stop| match stop {
        Stop::Syntax(error) => refusal(&error, start),
        Stop::Dialect(Objection { offset, message, help }) => {
            unreadable(start.after(&text[..offset]), format!("invalid YAML: {message}")).help(help).into()
        }
        Stop::Respell(offset, _) => {
            let finding = unreadable(start.after(&text[..offset]), "invalid YAML: this `:` is ambiguous");
            finding.help("put a space after it, or put the value in quotes").into()
        }
        Stop::Refused(refusal) => refusal,
    })
}

fn parse_as_go_yaml(text: &str, start: Position) -> Result<Tree, Stop> {
    dialect::check_start(text)?;
    if dialect::is_usual(text.as_bytes()) {
        return parse_with_liberties(text, start);
    }
    dialect::check_characters(text)?;
    let tree = parse_with_liberties(text, start)?;
    if let Some((offset, _)) = dialect::near_unusual(text).find(|(_, found)| dialect::OLD_LINE_BREAKS.contains(found))
        && parse_with_liberties(&text.replace(dialect::OLD_LINE_BREAKS, "\n"), start).is_err()
    {
        let message = "kubectl takes an invisible Unicode line separator here for the end of the line";
        return Err(Objection { offset, message, help: "remove it" }.into());
    }
    Ok(tree)
}

fn parse_with_liberties(original: &str, start: Position) -> Result<Tree, Stop> {
    let mut text = Cow::Borrowed(original);
    for _ in 0..MAX_LIBERTIES {
        let stop = match build(&text, original, start) {
            Ok(tree) => return Ok(tree),
            Err(stop) => stop,
        };
        text =
            stop.liberty().and_then(|(offset, liberty)| dialect::respelt(&text, offset, liberty)).ok_or(stop)?.into();
    }
    build(&text, original, start)
}

fn build(text: &str, original: &str, start: Position) -> Result<Tree, Stop> {
    let options = granit_parser::options! {
        bom_inside_document_as_content: true,
        block_scalar_indent_at_least_one: true,
        emit_anchor_events: true,
        flow_nesting_limit: MAX_DEPTH,
    };
    let (mut builder, mut follower) = (Builder::new(text.len()), Follower::new(text));
    let mut end = 0;
    for parsed in Parser::new_from_str_with_options(text, options) {
        let (event, marks) = parsed.map_err(Stop::Syntax)?;
        let bytes = offset(&marks.start)..offset(&marks.end).max(offset(&marks.start));
        if builder.is_complete() {
            break;
        }
        let span = Span { position: position(&marks.start, start), start: bytes.start as u32, end: bytes.end as u32 };
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let style = style_of(style);
                if let Some(colon) = follower.colon_in_value(style, &bytes) {
                    return Err(Stop::Respell(colon, Liberty::BareIndicator));
                }
                let was_respelt = style == Style::Plain && !std::ptr::eq(text, original) && value.len() == bytes.len();
                let value = original.get(bytes.clone()).filter(|_| was_respelt).map_or(value, Into::into);
                follower.scalar(style, bytes)?;
                let typed = resolve(value, style, tag.as_deref());
                let misfit = || Box::new(unreadable(span.position, "this value does not fit its `!!` tag"));
                builder.scalar(typed.ok_or_else(misfit)?, span, anchor_id)?;
            }
            Event::MappingStart { style, anchor_id, .. } => {
                follower.open(matches!(style, StructureStyle::Flow), bytes, marks.start.col())?;
                builder.open_mapping(span, anchor_id)?;
            }
            Event::SequenceStart { style, anchor_id, .. } => {
                follower.open(matches!(style, StructureStyle::Flow), bytes, marks.start.col())?;
                builder.open_list(span, anchor_id)?;
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                follower.close(bytes)?;
                builder.close()?;
            }
            Event::Alias { anchor_id, .. } => {
                follower.name(bytes)?;
                builder.alias(anchor_id, span)?;
            }
            Event::Anchor { .. } => follower.name(bytes)?,
            _ => {}
        }
        end = span.end as usize;
        // A root that runs into a `:` is stray text before the first key, which the parser is about to refuse.
        if builder.is_complete() && !text[end..].starts_with(':') {
            break;
        }
    }
    let unread = content_after(text, end);
    let stop = unread.unwrap_or(text.len());
    if text[stop..].starts_with('%') {
        return Err(
            Objection { offset: stop, message: "a line starts with `%`", help: "indent it, or quote it" }.into()
        );
    }
    follower.pass(stop..stop)?;
    let mut tree = builder.finish()?;
    tree.unread = unread.map(|offset| start.after(&text[..offset]));
    Ok(tree)
}

fn offset(marker: &Marker) -> usize {
    marker.byte_offset().expect("a parser of a string knows its offsets")
}

fn style_of(style: ScalarStyle) -> Style {
    match style {
        ScalarStyle::Plain { .. } => Style::Plain,
        ScalarStyle::SingleQuoted { .. } => Style::SingleQuoted,
        ScalarStyle::DoubleQuoted { .. } => Style::DoubleQuoted,
        _ => Style::Block,
    }
}

fn position(marker: &Marker, start: Position) -> Position {
    let first_column = if marker.line() == 1 { start.column } else { 1 };
    Position { line: start.line + marker.line() as u32 - 1, column: first_column + marker.col() as u32 }
}

fn resolve<'a>(text: Cow<'a, str>, style: Style, tag: Option<&Tag>) -> Option<Scalar<'a>> {
    match tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:")) {
        Some(Some(name)) => scalar::tagged(&name, text),
        None if style == Style::Plain => Some(scalar::plain(text)),
        _ => Some(Scalar::Text(text)),
    }
}

/// The offset of the first thing from `offset` on that is not space, a comment, a directive or a document marker.
fn content_after(text: &str, mut offset: usize) -> Option<usize> {
    for line in text.get(offset..)?.split_inclusive(['\n', '\r']) {
        let content = line.strip_prefix("...").or(line.strip_prefix("---")).unwrap_or(line).trim_start();
        if !content.is_empty() && !["#", "%YAML ", "%TAG "].iter().any(|start| content.starts_with(start)) {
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
        Kind::RecursionLimitExceeded => return too_deep(at),
        Kind::TabNotAllowed
        | Kind::TabInBlockIndentation
        | Kind::TabInIndentation
        | Kind::TabInPlainScalar
        | Kind::TabAtBlockScalarStart => ("a tab is used as indentation".into(), Some("indent with spaces")),
        Kind::UnexpectedCharacter { .. } => ("a value cannot start with this character".into(), Some(QUOTE)),
        Kind::MappingValueNotAllowed => (
            "a `:` stands where no key can".into(),
            Some("check the indentation of this line, or put a value that holds `: ` in quotes"),
        ),
        Kind::ExpectedBlockMappingKey | Kind::ExpectedBlockSequenceEntry => (
            "this does not continue the mapping or list above it".into(),
            Some("line it up with the other keys or items of its level"),
        ),
        Kind::SimpleKeyExpected => {
            ("expected `key: value`".into(), Some("add the `:` and a space after it, or indent a continued value"))
        }
        Kind::UnknownAnchor | Kind::MissingAnchorOrAliasName => (
            "this alias names no anchor of its document".into(),
            Some("anchors do not reach across `---`; if it is text that starts with `*` or `&`, put it in quotes"),
        ),
        Kind::UnknownQuotedScalarEscape => (
            "a double-quoted string holds an unknown `\\` escape".into(),
            Some("double the backslash, or use single quotes"),
        ),
        other => (other.to_string().into(), None),
    };
    let finding = unreadable(at, format!("invalid YAML: {message}"));
    Box::new(Finding { help: help.map(Into::into), ..finding })
}
