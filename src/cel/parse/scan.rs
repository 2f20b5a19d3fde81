//! A pass over the tokens, for what has to be known before the parser runs.

use ::cel::parser::pratt_parser::{Lexer, Token, TokenKind};

use crate::cel::Error;

/// cel-go's default `MaxRecursionDepth`. It holds for brackets and, separately, for operators on operators.
pub const MAX_NESTING: usize = 250;

pub fn too_deep() -> Error {
    Error::Invalid(format!("an expression may nest at most {MAX_NESTING} levels deep"))
}

/// What is known of the height of the expression inside one pair of brackets.
#[derive(Default)]
struct Level {
    /// The greatest height of the terms that are complete.
    done: usize,
    conditionals: usize,
    /// Binary operators in the current term.
    operators: usize,
    /// The greatest height of the current term's operands.
    operands: usize,
    /// The height of the current operand.
    operand: usize,
    in_exists_one: bool,
    commas: usize,
}

impl Level {
    fn end_term(&mut self) -> usize {
        self.done = self.done.max(self.conditionals + self.operators + self.operands.max(self.operand));
        (self.operators, self.operands, self.operand) = (0, 0, 0);
        self.done
    }
}

/// Bounds the tree's height from its tokens, and fails if the server is sure to find it too deep.
/// The parser builds `a + b + ...` in a loop, however long, and cloning or dropping that would overflow the stack.
pub fn scan(text: &str) -> Result<usize, Error> {
    use TokenKind::*;
    // Chains of `&&` and `||` are balanced, so they add a logarithm.
    const BALANCED: usize = 16;
    let (mut lexer, mut outer, mut level) = (Lexer::new(text), Vec::<Level>::new(), Level::default());
    let (mut previous, mut previous_text) = (TokEnd, "");
    loop {
        let Token { kind: token, start, end } = lexer.lex();
        match token {
            TokWhitespace | TokComment => continue,
            TokEnd if outer.is_empty() => return Ok(level.end_term() + BALANCED),
            TokLeftParen | TokLeftBracket | TokLeftBrace => {
                let inner =
                    Level { in_exists_one: token == TokLeftParen && previous_text == "existsOne", ..Level::default() };
                outer.push(std::mem::replace(&mut level, inner));
            }
            // The parser would take this for `exists_one`, and leave no trace of the difference.
            TokRightParen if level.in_exists_one && level.commas == 1 => {
                return Err(Error::Invalid("`existsOne` takes two variables; with one, it is `exists_one`".into()));
            }
            TokRightParen | TokRightBracket | TokRightBrace | TokEnd => {
                let inner = level.end_term();
                level = outer.pop().unwrap_or(level);
                level.operand = level.operand.max(inner) + 1;
            }
            TokDot => level.operand += 1,
            TokQuestion if !matches!(previous, TokDot | TokLeftBracket | TokLeftBrace | TokComma) => {
                level.end_term();
                level.conditionals += 1;
            }
            TokComma => {
                level.end_term();
                (level.conditionals, level.commas) = (0, level.commas + 1);
            }
            TokLogicalAnd | TokLogicalOr | TokColon => _ = level.end_term(),
            TokMinus if previous == TokMinus => {}
            TokPlus | TokMinus | TokAsterisk | TokSlash | TokPercent | TokEqualEqual | TokExclamationEqual
            | TokLess | TokLessEqual | TokGreater | TokGreaterEqual | TokIn => {
                level.operators += 1;
                level.operands = level.operands.max(std::mem::take(&mut level.operand));
            }
            _ => {}
        }
        // Counting tokens overstates a height at most fourfold, as in `-a * -b + ...`.
        let height = level.conditionals + level.operators + level.operands.max(level.operand);
        if outer.len() > MAX_NESTING || height > 4 * MAX_NESTING {
            return Err(too_deep());
        }
        (previous, previous_text) = (token, text.get(start..end).unwrap_or_default());
    }
}
