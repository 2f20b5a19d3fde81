//! The table of functions. Each form states once its signatures, its price and its code, for the type checker, the
//! cost estimator and the evaluator alike.

/// A [`Form`]: its name, price and signatures, then match arms on the arguments, the receiver first.
/// `|context|` before the arms names the [`Context`].
macro_rules! form {
    ($name:expr, $price:expr, $signatures:expr, |$context:ident| $($pattern:pat $(if $guard:expr)? => $result:expr),+ $(,)?) => {
        $crate::cel::library::Form {
            name: $name,
            price: $price,
            signatures: &$signatures,
            run: |$context, args| {
                Ok(match args {
                    $($pattern $(if $guard)? => $result,)+
                    _ => return Err($crate::cel::error::MISMATCH),
                })
            },
        }
    };
    ($name:expr, $price:expr, $signatures:expr, $($arms:tt)+) => {
        form!($name, $price, $signatures, |_context| $($arms)+)
    };
}

pub mod authorizer;
mod conversions;
pub mod formats;
pub mod lists;
mod network;
mod operators;
mod optionals;
pub mod printf;
pub mod quantity;
mod regex;
pub mod semver;
mod sets;
mod strings;
pub mod time;
mod url;

use std::sync::{LazyLock, OnceLock};

use foldhash::HashMap;

use super::ast::Pattern;
use super::meter::Meter;
use super::types::Signature;
use super::value::{Outcome, Value};
use crate::syntax::Version;

/// The newest release whose functions are all here.
pub const KNOWN_UP_TO: Version = Version(37);
/// The first release that takes macros with two variables in a new expression.
pub const TWO_VARIABLES_SINCE: Version = Version(33);
/// The same for cel-go's list extensions, `sortBy` among them.
pub const LIST_EXTENSIONS_SINCE: Version = Version(35);
/// The same for a reserved word, such as `namespace`, as a field's name.
pub const KEYWORD_FIELDS_SINCE: Version = Version(32);

const ALWAYS: Version = Version(0);

/// Each library, with the first release that takes it in a new expression. That is one release after the one that
/// ships it, so that a cluster can be rolled back (`DefaultCompatibilityVersion`).
static LIBRARIES: &[(Version, &[Form])] = &[
    (ALWAYS, operators::FORMS),
    (ALWAYS, conversions::FORMS),
    (ALWAYS, time::FORMS),
    (ALWAYS, strings::FORMS),
    (ALWAYS, regex::FORMS),
    (ALWAYS, lists::FORMS),
    (ALWAYS, url::FORMS),
    (Version(28), authorizer::FORMS),
    (Version(29), optionals::FORMS),
    (Version(29), quantity::FORMS),
    (Version(30), printf::FORMS),
    (Version(30), sets::FORMS),
    (Version(31), network::FORMS),
    (Version(32), formats::FORMS),
    (Version(32), authorizer::SELECTORS),
    (Version(33), optionals::ON_LISTS),
    (Version(34), semver::FORMS),
    (LIST_EXTENSIONS_SINCE, lists::EXTENSIONS),
];

/// The overloads of a function that share a price and a body.
#[derive(Debug)]
pub struct Form {
    pub name: &'static str,
    pub price: Price,
    /// As [`Signature::parse`] reads them.
    pub signatures: &'static [&'static str],
    /// Gives `MISMATCH` for arguments that another form may take.
    pub run: for<'v> fn(&mut Context<'_>, &[Value<'v>]) -> Outcome<'v>,
}

/// What a function may use besides its arguments.
pub struct Context<'c> {
    pub meter: &'c mut Meter,
    /// Where to keep the compiled second argument, if that is a constant.
    pub pattern: Option<&'c Pattern>,
    pub authorizer: Option<authorizer::Callback<'c>>,
}

/// The formula for a call's cost, both estimated (`estimate`) and counted (`meter`).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Price {
    Unit,
    /// `dyn()`, which passes its argument's size on.
    Dyn,
    /// `or` and `orValue`.
    Fallback,
    Equality,
    /// `<` and its like, on strings or bytes.
    Order,
    InList,
    JoinLists,
    JoinText,
    /// `startsWith` and `endsWith`.
    Affix,
    ToBytes,
    FromBytes,
    Quote,
    Format,
    Contains,
    Matches,
    Find,
    /// One pass over a string.
    Parse,
    /// One pass over a string, giving something as large.
    Rewrite,
    ParseTwice,
    Replace,
    Split,
    Join,
    /// One pass over a list, or a search in a string.
    Walk,
    /// Comparing addresses, and parsing the second if it is a string.
    Network {
        extra: u64,
    },
    Validate,
    Authorize,
    Selector,
    Sets {
        passes: u64,
    },
    Slice,
    Range,
    Reverse,
    Flatten,
    Sort,
    Distinct,
}

impl Price {
    /// Whether Kubernetes sets it, rather than cel-go.
    pub fn is_kubernetes_own(self) -> bool {
        use Price::*;
        matches!(self, Find | Parse | Rewrite | ParseTwice | Replace | Split | Join | Walk)
            || matches!(self, Network { .. } | Validate | Authorize | Selector)
    }
}

/// All forms of one name.
#[derive(Debug, Default)]
pub struct Named {
    pub name: &'static str,
    pub forms: Vec<&'static Form>,
    since: Vec<Version>,
    overloads: OnceLock<Vec<Overload>>,
}

#[derive(Debug)]
pub struct Overload {
    pub signature: Signature,
    pub price: Price,
    pub since: Version,
}

impl Named {
    pub fn overloads(&self) -> &[Overload] {
        self.overloads.get_or_init(|| {
            let overloads = self.forms.iter().zip(&self.since).flat_map(|(form, &since)| {
                let signatures = form.signatures.iter().flat_map(|text| Signature::parse(text));
                signatures.map(move |signature| Overload { signature, price: form.price, since })
            });
            overloads.collect()
        })
    }

    /// The name as it is written: `+` for `_+_`.
    pub fn display_name(&self) -> &'static str {
        self.name.trim_matches(['_', '@'])
    }
}

pub fn find(name: &str) -> Option<&'static Named> {
    static BY_NAME: LazyLock<HashMap<&str, Named>> = LazyLock::new(|| {
        let mut by_name = HashMap::<_, Named>::default();
        for (since, form) in LIBRARIES.iter().flat_map(|(since, forms)| forms.iter().map(move |form| (since, form))) {
            let named = by_name.entry(form.name).or_default();
            named.name = form.name;
            named.forms.push(form);
            named.since.push(*since);
        }
        by_name
    });
    BY_NAME.get(name)
}
