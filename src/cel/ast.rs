//! The tree that is checked, priced and evaluated. Names are resolved, and macros keep their own form.

use std::sync::{Arc, OnceLock};

use regex::Regex;

use super::library::Named;

/// A node. Ids count from zero within a program.
#[derive(Debug)]
pub struct Expr {
    pub id: usize,
    /// Whether the server computes it once, when it compiles (`decOptimize`), so that it has no runtime cost.
    pub constant: bool,
    pub kind: Kind,
}

#[derive(Debug)]
pub enum Kind {
    Literal(Literal),
    /// A type's name, as a value.
    Type(&'static str),
    /// A variable that the caller binds.
    Global(String),
    /// A macro's variable, by its place among those in scope, outermost first.
    Local(usize),
    Select(Box<Expr>, String, Access),
    Index(Box<[Expr; 2]>, Access),
    /// `||` if the flag is set, else `&&`. The flag is the value that decides it.
    Logic(Box<[Expr; 2]>, bool),
    Conditional(Box<[Expr; 3]>),
    Call(Call),
    /// The items, and the whole list as JSON if all are plain literals.
    List(Vec<Item>, Option<Vec<serde_json::Value>>),
    Map(Vec<(Expr, Item)>),
    Fold(Box<Fold>),
    /// A function or message type that no Kubernetes release known to us has.
    Unknown(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(String),
    Bytes(Vec<u8>),
}

/// How a field or an item is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// `a.b`, `a[b]`
    Plain,
    /// `a.?b`, `a[?b]`
    Optional,
    /// `has(a.b)`
    Test,
}

/// A value in a list or map literal. An optional one (`?value`) is left out when it is empty.
#[derive(Debug)]
pub struct Item {
    pub value: Expr,
    pub optional: bool,
}

/// A constant pattern's compiled form, made on first use.
pub type Pattern = OnceLock<Result<Arc<Regex>, String>>;

#[derive(Debug)]
pub struct Call {
    pub function: &'static Named,
    /// Whether the first argument is written before a dot.
    pub member: bool,
    pub args: Vec<Expr>,
    /// Present if the second argument is a constant string.
    pub pattern: Option<Pattern>,
}

/// A macro that binds variables.
#[derive(Debug)]
pub struct Fold {
    pub kind: FoldKind,
    pub range: Expr,
    /// Whether it binds both the index or key and the value.
    pub pairs: bool,
    pub filter: Option<Expr>,
    pub body: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FoldKind {
    All,
    Exists,
    ExistsOne,
    /// `map`, `filter` and `transformList`.
    List,
    TransformMap,
    TransformMapEntry,
    SortBy,
    OptMap,
    OptFlatMap,
}

impl Expr {
    /// Calls `visit` on each direct child.
    pub fn for_each_child<'e>(&'e self, mut visit: impl FnMut(&'e Self)) {
        match &self.kind {
            Kind::Literal(_) | Kind::Type(_) | Kind::Global(_) | Kind::Local(_) | Kind::Unknown(_) => {}
            Kind::Select(operand, ..) => visit(operand),
            Kind::Index(pair, _) | Kind::Logic(pair, _) => pair.iter().for_each(visit),
            Kind::Conditional(parts) => parts.iter().for_each(visit),
            Kind::Call(call) => call.args.iter().for_each(visit),
            Kind::List(items, _) => items.iter().for_each(|item| visit(&item.value)),
            Kind::Map(entries) => entries.iter().flat_map(|(key, item)| [key, &item.value]).for_each(visit),
            Kind::Fold(fold) => [&fold.range].into_iter().chain(&fold.filter).chain([&fold.body]).for_each(visit),
        }
    }

    /// The text, if this is a string literal.
    pub fn as_text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Literal(Literal::String(text)) => Some(text),
            _ => None,
        }
    }

    /// The number, if this is an integer literal.
    pub fn as_int(&self) -> Option<i64> {
        match self.kind {
            Kind::Literal(Literal::Int(number)) => Some(number),
            _ => None,
        }
    }

    /// Whether this takes a field or an item of something.
    pub fn is_access(&self) -> bool {
        matches!(self.kind, Kind::Select(..) | Kind::Index(..))
    }
}
