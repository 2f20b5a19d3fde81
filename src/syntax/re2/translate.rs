//! Reads the grammar of Go's `regexp/syntax` and writes the same pattern for the `regex` crate.

use std::fmt::Write;

/// Go's limit on a count, and on the product of nested counts.
const MAX_REPEAT: u32 = 1000;

const POSIX_CLASSES: [&str; 14] = [
    "alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct", "space", "upper", "word",
    "xdigit",
];

type Outcome<T = ()> = Result<T, String>;

/// Rewrites a Go pattern in the `regex` crate's syntax, without compiling it. The error says why Go would refuse it.
pub fn translate(pattern: &str) -> Outcome<String> {
    let mut translator = Translator { rest: pattern, ..Translator::default() };
    while let Some(next) = translator.bump() {
        translator.step(next)?;
    }
    if translator.enclosing.is_empty() { Ok(translator.out) } else { Err("a `(` is never closed".into()) }
}

#[derive(Clone, Copy, Default)]
struct Flags {
    fold_case: bool,
    multiline: bool,
    dot_all: bool,
    lazy: bool,
}

#[derive(Clone, Copy, Default)]
struct Group {
    flags: Flags,
    /// The largest product of nested counts inside it.
    copies: u32,
}

#[derive(Default)]
struct Translator<'a> {
    rest: &'a str,
    out: String,
    group: Group,
    enclosing: Vec<Group>,
    /// The product of the counts in what a repetition would apply to, if there is such a thing.
    operand: Option<u32>,
}

impl Translator<'_> {
    fn bump(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let next = chars.next();
        self.rest = chars.as_str();
        next
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn step(&mut self, next: char) -> Outcome {
        let Flags { multiline, dot_all, .. } = self.group.flags;
        match next {
            '(' => self.open()?,
            ')' => {
                let copies = self.group.copies.max(1);
                self.group = self.enclosing.pop().ok_or("a `)` closes nothing")?;
                self.out.push(')');
                self.set_operand(copies);
            }
            '|' => {
                self.out.push('|');
                self.operand = None;
            }
            '^' => self.atom(if multiline { "(?m:^)" } else { "^" }),
            '$' => self.atom(if multiline { "(?m:$)" } else { "$" }),
            '.' => self.atom(if dot_all { "(?s:.)" } else { "." }),
            '*' => self.repeat(0, None)?,
            '+' => self.repeat(1, None)?,
            '?' => self.repeat(0, Some(1))?,
            '{' => match self.counts() {
                Some((min, max)) => self.repeat(min, max)?,
                None => self.literal('{'.into()),
            },
            '[' => {
                let class = self.class()?;
                self.atom(&class);
            }
            '\\' => self.escape()?,
            other => self.literal(other.into()),
        }
        Ok(())
    }

    fn set_operand(&mut self, copies: u32) {
        self.operand = Some(copies);
        self.group.copies = self.group.copies.max(copies);
    }

    fn atom(&mut self, text: &str) {
        let (before, after) = if self.group.flags.fold_case { ("(?i:", ")") } else { ("", "") };
        self.out.extend([before, text, after]);
        self.set_operand(1);
    }

    fn literal(&mut self, code: u32) {
        let mut class = String::from("[");
        push_range(&mut class, code, code);
        self.atom(&(class + "]"));
    }

    fn open(&mut self) -> Outcome {
        let mut flags = self.group.flags;
        if ["?=", "?!", "?<=", "?<!"].iter().any(|prefix| self.rest.starts_with(prefix)) {
            return Err("Go's regular expressions have no lookahead or lookbehind".into());
        } else if self.eat("?P<") || self.eat("?<") {
            let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            let named = self.rest.split_once('>').filter(|(name, _)| is_name(name));
            self.rest = named.ok_or("a group's name must be letters, digits or `_`")?.1;
        } else if self.eat("?") && !self.flags(&mut flags)? {
            self.group.flags = flags;
            return Ok(());
        }
        self.enclosing.push(std::mem::replace(&mut self.group, Group { flags, copies: 1 }));
        self.out.push('(');
        self.operand = None;
        Ok(())
    }

    /// Reads `i-s:` or `i-s)`, and says whether a group follows.
    fn flags(&mut self, flags: &mut Flags) -> Outcome<bool> {
        let mut on = true;
        loop {
            match self.bump() {
                Some('i') => flags.fold_case = on,
                Some('m') => flags.multiline = on,
                Some('s') => flags.dot_all = on,
                Some('U') => flags.lazy = on,
                Some('-') if on && !self.rest.starts_with([':', ')']) => on = false,
                Some(end @ (':' | ')')) => return Ok(end == ':'),
                _ => return Err("only the flags i, m, s and U, a `:` or a name may follow `(?`".into()),
            }
        }
    }

    /// Reads `2}`, `2,}` or `2,5}`. After anything else the brace is plain text.
    fn counts(&mut self) -> Option<(u32, Option<u32>)> {
        let number = |digits: &str| {
            let well_formed = digits == "0" || digits.starts_with(|c| matches!(c, '1'..='9')) && !digits.contains(',');
            well_formed.then(|| digits.parse().unwrap_or(u32::MAX))
        };
        let (inside, rest) = self.rest.split_at(self.rest.find(|c: char| !c.is_ascii_digit() && c != ',')?);
        let counts = match inside.split_once(',').unwrap_or((inside, inside)) {
            (min, "") => (number(min)?, None),
            (min, max) => (number(min)?, Some(number(max)?)),
        };
        self.rest = rest.strip_prefix('}')?;
        Some(counts)
    }

    fn repeat(&mut self, min: u32, max: Option<u32>) -> Outcome {
        let inner = self.operand.take().ok_or("a repetition follows nothing, or follows another repetition")?;
        let count = max.unwrap_or(min.max(1));
        let copies = inner.saturating_mul(count);
        if count < min || count.max(copies) > MAX_REPEAT {
            return Err(format!("repeat counts must be in order, and at most {MAX_REPEAT} when multiplied together"));
        }
        self.group.copies = self.group.copies.max(copies);
        let max = max.map(|max| max.to_string()).unwrap_or_default();
        let lazy = if self.eat("?") == self.group.flags.lazy { "" } else { "?" };
        let _ = write!(self.out, "{{{min},{max}}}{lazy}");
        Ok(())
    }

    fn escape(&mut self) -> Outcome {
        let anchors = [("A", r"\A"), ("z", r"\z"), ("b", r"(?-u:\b)"), ("B", r"(?-u:\B)")];
        if let Some((_, anchor)) = anchors.into_iter().find(|(letter, _)| self.eat(letter)) {
            self.atom(anchor);
        } else if self.eat("Q") {
            let (quoted, rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
            self.rest = rest;
            quoted.chars().for_each(|c| self.literal(c.into()));
        } else if let Some(class) = self.escaped_class()? {
            self.atom(&class);
        } else {
            let code = self.escaped_char()?;
            self.literal(code);
        }
        Ok(())
    }

    /// Reads what follows a backslash, if it names a class.
    fn escaped_class(&mut self) -> Outcome<Option<String>> {
        let Some(letter) = self.rest.chars().next().filter(|c| "dDsSwWpP".contains(*c)) else { return Ok(None) };
        self.bump();
        let members = match letter.to_ascii_lowercase() {
            'd' => "0-9".into(),
            's' => r"\t\n\f\r\x20".into(),
            'w' => "0-9A-Za-z_".into(),
            _ => self.unicode_class().ok_or(r"`\p` must name a Unicode category or script, such as `\p{Lu}`")?,
        };
        Ok(Some(format!("[{}{members}]", if letter.is_ascii_uppercase() { "^" } else { "" })))
    }

    fn unicode_class(&mut self) -> Option<String> {
        let (name, rest) = if self.eat("{") { self.rest.split_once('}')? } else { self.rest.split_at_checked(1)? };
        self.rest = rest;
        let (letter, name) = name.strip_prefix('^').map_or(('p', name), |name| ('P', name));
        let well_formed = name.starts_with(|c: char| c.is_ascii_uppercase())
            && name.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
        let property = if name == "Any" || name.len() <= 2 && name != "Yi" { "gc" } else { "sc" };
        // Surrogates never occur in text, so the `regex` crate has no class for them.
        let class =
            if name == "Cs" { format!(r"[^\{letter}{{Any}}]") } else { format!(r"\{letter}{{{property}={name}}}") };
        (well_formed && regex_syntax::parse(&class).is_ok()).then_some(class)
    }

    /// Reads what follows a backslash as one code point.
    fn escaped_char(&mut self) -> Outcome<u32> {
        let is_octal = |c: char| c.is_digit(8);
        let first = self.bump().ok_or("the pattern ends in a backslash")?;
        Ok(match first {
            '0'..='7' if first == '0' || self.rest.starts_with(is_octal) => {
                let (digits, rest) = self.rest.split_at(self.rest.chars().take(2).take_while(|c| is_octal(*c)).count());
                self.rest = rest;
                [first].into_iter().chain(digits.chars()).filter_map(|c| c.to_digit(8)).fold(0, |sum, d| sum * 8 + d)
            }
            '1'..='9' => return Err("Go's regular expressions have no backreferences".into()),
            'x' => self.hexadecimal().ok_or(r"`\x` takes two hexadecimal digits, or a code point in braces")?,
            'a' => 0x07,
            't' => 0x09,
            'n' => 0x0a,
            'v' => 0x0b,
            'f' => 0x0c,
            'r' => 0x0d,
            other if other.is_ascii() && !other.is_ascii_alphanumeric() => other.into(),
            other => return Err(format!(r"Go's regular expressions have no `\{other}` here")),
        })
    }

    fn hexadecimal(&mut self) -> Option<u32> {
        let (digits, rest) = if self.eat("{") { self.rest.split_once('}')? } else { self.rest.split_at_checked(2)? };
        self.rest = rest;
        u32::from_str_radix(digits, 16).ok().filter(|code| *code <= char::MAX.into() && !digits.starts_with('+'))
    }

    /// Reads a bracketed class, from just after its `[`.
    fn class(&mut self) -> Outcome<String> {
        let mut class = String::from(if self.eat("^") { "[^" } else { "[" });
        // A `]` that comes first is a member.
        loop {
            self.class_member(&mut class)?;
            if self.eat("]") {
                return Ok(class + "]");
            }
        }
    }

    fn class_member(&mut self, class: &mut String) -> Outcome {
        if let Some((name, rest)) = self.rest.strip_prefix("[:").and_then(posix_name) {
            if !POSIX_CLASSES.contains(&name.strip_prefix('^').unwrap_or(name)) {
                return Err(format!("`[:{name}:]` is not a character class"));
            }
            self.rest = rest;
            class.extend(["[:", name, ":]"]);
            return Ok(());
        }
        let start = self.rest;
        if self.eat("\\")
            && let Some(named) = self.escaped_class()?
        {
            class.push_str(&named);
            return Ok(());
        }
        self.rest = start;
        let low = self.class_char()?;
        let high = if !self.rest.starts_with("-]") && self.eat("-") { self.class_char()? } else { low };
        if high < low {
            return Err("a range in a character class runs backwards".into());
        }
        push_range(class, low, high);
        Ok(())
    }

    fn class_char(&mut self) -> Outcome<u32> {
        match self.bump().ok_or("a `[` is never closed")? {
            '\\' => self.escaped_char(),
            other => Ok(other.into()),
        }
    }
}

/// Splits `alpha:]…` at its `:]`, looking no further than any misspelt name would reach.
fn posix_name(text: &str) -> Option<(&str, &str)> {
    let end = text.as_bytes().windows(2).take(256).position(|pair| pair == b":]")?;
    Some((&text[..end], &text[end + 2..]))
}

/// Appends a range of code points to a class, leaving out surrogates.
fn push_range(class: &mut String, low: u32, high: u32) {
    let low = char::from_u32(low).unwrap_or('\u{e000}');
    let high = char::from_u32(high).unwrap_or('\u{d7ff}');
    if low > high {
        class.push_str(r"\P{Any}");
    } else {
        let _ = write!(class, "{}-{}", low.escape_unicode(), high.escape_unicode());
    }
}
