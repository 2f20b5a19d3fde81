//! Go's regular expressions, on the `regex` crate.
//!
//! The two dialects differ in what they accept (`[\w-.]`, a literal `{`, `\Q…\E`) and in what they mean (`\d`, `\w`,
//! `\s` and `\b` are ASCII in Go). So a pattern is read by Go's grammar and written out again with nothing ambiguous.

mod translate;

use std::sync::{Arc, LazyLock};

use moka::sync::Cache;
use regex::{Regex, RegexBuilder};
pub use translate::translate;

/// Gateway API and kube-prometheus together have under 100 distinct patterns.
const CACHED_PATTERNS: u64 = 1024;

static COMPILED: LazyLock<Cache<String, Result<Arc<Regex>, String>>> = LazyLock::new(|| Cache::new(CACHED_PATTERNS));

/// Room for `\pL{1,1000}`, the largest count that Go allows on its largest class.
const MAX_PROGRAM_BYTES: usize = 64 << 20;

/// Compiles a Go pattern, through a bounded cache. The error says why Go would refuse it.
pub fn compile(pattern: &str) -> Result<Arc<Regex>, String> {
    COMPILED.get_with_by_ref(pattern, || {
        let built = RegexBuilder::new(&translate(pattern)?).size_limit(MAX_PROGRAM_BYTES).build();
        built.map(Arc::new).map_err(|_| "the pattern is too large or too deeply nested".into())
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn matches_as_go_does() {
        for (pattern, matching, other) in [
            (r"^[\w-.]+$", "a-b.c", "é"),
            (r"^\d+$", "12", "١٢"),
            (r"^a{,2}{x}$", "a{,2}{x}", "aa"),
            (r"^a{01}$", "a{01}", "a"),
            (r"^\Qa.b\E+$", "a.bb", "axb"),
            (r"^[a&&b~~[]+$", "a&~[", "c"),
            (r"^[]a]$", "]", "b"),
            (r"^[^\D]$", "1", "a"),
            (r"^[[:^alpha:]x]$", "x", "y"),
            (r"^(?i)ab(?-i)c$", "ABc", "ABC"),
            (r"^((?i)a)b$", "Ab", "AB"),
            (r"^\<\_\101\x42\x{43}\0$", "<_ABC\0", "_ABC"),
            (r"^\s$", "\x0c", "\x0b"),
            (r"a\b", "aé", "ab"),
            (r"a\B", "ab", "aé"),
            (r"^\p{Greek}\PL\p{^Lu}$", "α1a", "α1A"),
            (r"^(?P<x>a)(?<x>b)(?)$", "ab", "a"),
            (r"(?s)^.$", "\n", ""),
            (r"(?m)^a$", "b\na\n", "ba"),
            (r"^[\x00-\x{D800}]$", "é", "\u{e000}"),
        ] {
            let regex = compile(pattern).unwrap_or_else(|fault| panic!("{pattern}: {fault}"));
            assert!(regex.is_match(matching) && !regex.is_match(other), "{pattern}");
        }
    }

    #[test]
    fn refuses_what_go_refuses() {
        let patterns = r"(?=a) (?!a) (?<=a)b (a)\1 a** a++ a{2}{3} a{1001} a{2,1} (a{100}){11} * (|+) (a a) [a [z-a]
            [a-\d] \Z \e \u0041 \xG \p{Nope} [[:nope:]] (?x)a (?i-) [\b] \";
        for pattern in patterns.split_whitespace() {
            assert!(translate(pattern).is_err(), "{pattern}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn every_translation_is_valid(pattern in r"[-\[\](){}\\^$|?*+.,:&~<>aidwQEbx12é]{0,10}") {
            if let Ok(translated) = translate(&pattern) {
                prop_assert!(regex_syntax::parse(&translated).is_ok(), "{translated}");
            }
        }
    }
}
