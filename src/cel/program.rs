//! A parsed expression, and the cache of them.

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use foldhash::HashMap;

use super::Error;
use super::ast::{Access, Expr, Kind};

/// The cache is emptied when its texts pass this many bytes. A tree takes some thirty times its text, and all the
/// distinct rules of a large cluster's CRDs come to a few hundred kilobytes. Users of a program keep it alive.
const CACHED_TEXT: usize = 512 << 10;

/// An expression that is ready to check or evaluate.
#[derive(Debug)]
pub struct Program {
    pub(super) root: Expr,
    pub(super) nodes: usize,
    pub(super) height: usize,
}

#[derive(Default)]
struct Cache {
    programs: HashMap<Box<str>, Arc<Program>>,
    bytes: usize,
}

/// Parses an expression, through a bounded cache. Its types are not checked: see [`super::Declarations`].
pub fn compile(text: &str) -> Result<Arc<Program>, Error> {
    static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);
    let cache = || CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(program) = cache().programs.get(text) {
        return Ok(program.clone());
    }
    let (root, nodes, height) = super::parse::parse(text)?;
    let program = Arc::new(Program { root, nodes, height });
    let mut cache = cache();
    if cache.bytes > CACHED_TEXT {
        *cache = Cache::default();
    }
    cache.bytes += text.len();
    cache.programs.insert(text.into(), program.clone());
    Ok(program)
}

/// Runs a recursion over a tree of this height, on a larger stack if the thread's own might not do.
pub(super) fn with_stack<T>(height: usize, recursion: impl FnOnce() -> T) -> T {
    /// Above what one level of the parser, the hungriest recursion, takes.
    const BYTES_PER_LEVEL: usize = if cfg!(debug_assertions) { 24 << 10 } else { 8 << 10 };
    stacker::maybe_grow(height * BYTES_PER_LEVEL, 2 * height * BYTES_PER_LEVEL, recursion)
}

impl Program {
    /// Whether the expression may read a variable, or a field under it such as `["request", "userInfo"]`.
    /// Passing on something that holds the field counts.
    pub fn mentions(&self, path: &[&str]) -> bool {
        let (mut pending, mut fields) = (vec![&self.root], Vec::new());
        while let Some(mut expr) = pending.pop() {
            fields.clear();
            while let Some((operand, field)) = named_field(expr) {
                fields.push(field);
                expr = operand;
            }
            if let Kind::Global(name) = &expr.kind
                && name.split('.').chain(fields.iter().rev().copied()).zip(path).all(|(read, asked)| read == *asked)
            {
                return true;
            }
            expr.for_each_child(|child| pending.push(child));
        }
        false
    }
}

fn named_field(expr: &Expr) -> Option<(&Expr, &str)> {
    match &expr.kind {
        Kind::Select(operand, field, _) => Some((operand, field)),
        Kind::Index(pair, Access::Plain | Access::Optional) => Some((&pair[0], pair[1].as_text()?)),
        _ => None,
    }
}
