//! JSON to a tree. serde_json has judged the syntax while splitting, and gives no positions, so tokens are found here.

use std::borrow::Cow;

use serde::de::IgnoredAny;

use super::scalar::{self, Scalar};
use super::tree::{Builder, Span, Tree};
use super::{Position, Refusal, unreadable};
use crate::finding::Finding;

/// Reads one valid JSON value.
pub(super) fn parse(text: &str, mut position: Position) -> Result<Tree, Refusal> {
    let mut builder = Builder::new(text.len());
    let mut start = 0;
    while let Some(&first) = text.as_bytes().get(start) {
        let token = &text[start..start + token_length(&text.as_bytes()[start..])];
        let span = Span { position, start: start as u32, end: (start + token.len()) as u32 };
        match first {
            b'{' => builder.open_mapping(span, 0)?,
            b'[' => builder.open_list(span, 0)?,
            b'}' | b']' => builder.close()?,
            b'"' => builder.scalar(Scalar::Text(unquote(token)), span, 0)?,
            b'-' | b'0'..=b'9' | b't' | b'f' | b'n' => match scalar::plain(token.into()) {
                Scalar::Text(_) => return Err(unreadable(position, "this number is too large").into()),
                typed => builder.scalar(typed, span, 0)?,
            },
            _ => {}
        }
        position = match first {
            b'\n' => Position { line: position.line + 1, column: 1 },
            b'"' => Position { column: position.column + token.chars().count() as u32, ..position },
            _ => Position { column: position.column + token.len() as u32, ..position },
        };
        start += token.len();
    }
    builder.finish()
}

fn token_length(text: &[u8]) -> usize {
    match text[0] {
        b'"' => {
            let mut end = 1;
            while let Some(found) = memchr::memchr2(b'"', b'\\', &text[end..]) {
                end += found + 1;
                if text[end - 1] == b'"' {
                    break;
                }
                end += 1;
            }
            end
        }
        b' ' => text.iter().take_while(|&&byte| byte == b' ').count(),
        _ => text.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte)).count().max(1),
    }
}

fn unquote(token: &str) -> Cow<'_, str> {
    /// serde_json lets half a surrogate pair through only as bytes. Go reads it as U+FFFD.
    struct Lossy;
    impl serde::de::Visitor<'_> for Lossy {
        type Value = String;

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("a string")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
            let pieces = bytes
                .utf8_chunks()
                .flat_map(|chunk| [chunk.valid(), if chunk.invalid().starts_with(&[0xED]) { "\u{FFFD}" } else { "" }]);
            Ok(pieces.collect())
        }
    }
    if !token.contains('\\') {
        return token[1..token.len() - 1].into();
    }
    let decoded = serde::Deserializer::deserialize_bytes(&mut serde_json::Deserializer::from_str(token), Lossy);
    decoded.expect("the string was valid when the source was split").into()
}

/// What is wrong with the first value of a text that is not JSON.
pub(super) fn fault(text: &str, start: Position) -> Finding {
    let (offset, reason) = match serde_json::from_str::<IgnoredAny>(text) {
        Err(error) => {
            let line_start: usize = text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
            (line_start + error.column().saturating_sub(1), error.to_string())
        }
        Ok(_) => (0, "expected a value".into()),
    };
    let reason = reason.split(" at line ").next().unwrap_or_default();
    unreadable(start.after(&text[..text.floor_char_boundary(offset)]), format!("invalid JSON: {reason}"))
        .help("after two JSON values, kubectl reads the rest of the file as JSON: no `---`, commas or comments between")
}
