//! Text to tree: the `cel` crate's parser, behind a check of nesting, and the lowering of its output.

mod scan;

use ::cel::common::ast::{self as source, EntryExpr, IdedExpr, LiteralValue, operators};
use ::cel::parser::pratt_parser::PrattParser;
use serde_json::Value as Json;

use self::scan::{MAX_NESTING, scan, too_deep};
use super::Error;
use super::ast::{Access, Call, Expr, Fold, FoldKind, Item, Kind, Literal, Pattern};
use super::library;
use super::program::with_stack;

/// cel-go's default `ExpressionSizeCodePointLimit`.
const MAX_CHARACTERS: usize = 100_000;

const TYPE_NAMES: &[&str] = &[
    "bool",
    "bytes",
    "double",
    "int",
    "list",
    "map",
    "null_type",
    "string",
    "type",
    "uint",
    "optional_type",
    "google.protobuf.Duration",
    "google.protobuf.Timestamp",
    "net.IP",
    "net.CIDR",
];

const CONVERSIONS: &[&str] =
    &["bool", "bytes", "double", "duration", "dyn", "int", "string", "timestamp", "type", "uint"];

/// A tree, with the number of its nodes and a bound on its height.
pub fn parse(text: &str) -> Result<(Expr, usize, usize), Error> {
    if text.len() > MAX_CHARACTERS && text.chars().count() > MAX_CHARACTERS {
        return Err(Error::Invalid(format!("an expression may have at most {MAX_CHARACTERS} characters")));
    }
    let height = scan(text)?;
    with_stack(height, || {
        let parser = PrattParser::new().enable_optional_syntax(true).max_recursion_depth(MAX_NESTING as u16);
        let tree = parser.parse(text).map_err(|errors| match errors.errors.first() {
            Some(first) => Error::Invalid(format!(
                "syntax error at line {}, column {} of the expression: {}",
                first.pos.0,
                first.pos.1,
                first.msg.trim_start_matches("Syntax error: ")
            )),
            None => Error::Invalid("syntax error".into()),
        })?;
        let mut lowering = Lowering::default();
        Ok((lowering.lower(tree)?, lowering.nodes, height))
    })
}

#[derive(Default)]
struct Lowering {
    nodes: usize,
    /// The operators that the current node is an operand of.
    nesting: usize,
    locals: Vec<String>,
}

impl Lowering {
    fn lower(&mut self, tree: IdedExpr) -> Result<Expr, Error> {
        let nests = match &tree.expr {
            source::Expr::Call(call) => {
                use operators::{LOGICAL_AND, LOGICAL_NOT, LOGICAL_OR, NEGATE};
                let is_operator = call.func_name.starts_with(['_', '@']);
                call.target.is_some()
                    || is_operator && ![LOGICAL_AND, LOGICAL_OR, LOGICAL_NOT, NEGATE].contains(&&*call.func_name)
            }
            other => matches!(other, source::Expr::Select(_) | source::Expr::Comprehension(_)),
        };
        self.nesting += usize::from(nests);
        if self.nesting > MAX_NESTING {
            return Err(too_deep());
        }
        let kind = self.kind(tree.expr)?;
        self.nesting -= usize::from(nests);
        let constant = match &kind {
            Kind::Literal(_) | Kind::Type(_) => true,
            Kind::List(items, _) => items.iter().all(|item| item.value.constant),
            Kind::Map(entries) => entries.iter().all(|(key, item)| key.constant && item.value.constant),
            Kind::Call(call) => {
                matches!(&call.args[..], [only] if only.constant) && CONVERSIONS.contains(&call.function.name)
            }
            _ => false,
        };
        self.nodes += 1;
        Ok(Expr { id: self.nodes - 1, constant, kind })
    }

    fn kind(&mut self, expr: source::Expr) -> Result<Kind, Error> {
        if let Some(kind) = self.name(&expr) {
            return Ok(kind);
        }
        Ok(match expr {
            source::Expr::Literal(literal) => Kind::Literal(match literal {
                LiteralValue::Null => Literal::Null,
                LiteralValue::Boolean(value) => Literal::Bool(*value),
                LiteralValue::Int(value) => Literal::Int(*value),
                LiteralValue::UInt(value) => Literal::Uint(*value),
                LiteralValue::Double(value) => Literal::Double(*value),
                LiteralValue::String(value) => Literal::String(value.into_inner()),
                LiteralValue::Bytes(value) => Literal::Bytes(value.into_inner()),
            }),
            source::Expr::Select(select) => {
                let access = if select.test { Access::Test } else { Access::Plain };
                Kind::Select(Box::new(self.lower(*select.operand)?), select.field, access)
            }
            source::Expr::Call(call) => self.call(call)?,
            source::Expr::Comprehension(comprehension) => self.standard_macro(*comprehension)?,
            source::Expr::List(list) => {
                let mut items = Vec::with_capacity(list.elements.len());
                for (index, element) in list.elements.into_iter().enumerate() {
                    let optional = list.optional_indices.binary_search(&index).is_ok();
                    items.push(Item { value: self.lower(element)?, optional });
                }
                let json = items.iter().map(as_json).collect();
                Kind::List(items, json)
            }
            source::Expr::Map(map) => {
                let mut entries = Vec::with_capacity(map.entries.len());
                for entry in map.entries {
                    let EntryExpr::MapEntry(entry) = entry.expr else { return Err(unexpected()) };
                    let key = self.lower(entry.key)?;
                    entries.push((key, Item { value: self.lower(entry.value)?, optional: entry.optional }));
                }
                Kind::Map(entries)
            }
            source::Expr::Struct(message) => Kind::Unknown(message.type_name),
            source::Expr::Ident(_) | source::Expr::Unspecified => return Err(unexpected()),
        })
    }

    /// Resolves an identifier, or a dotted name that is declared as a whole.
    fn name(&self, expr: &source::Expr) -> Option<Kind> {
        let name = dotted(expr, 3)?;
        if let Some(slot) = self.locals.iter().rposition(|local| *local == name) {
            Some(Kind::Local(slot))
        } else if let Some(known) = TYPE_NAMES.iter().find(|known| **known == name) {
            Some(Kind::Type(known))
        } else {
            (!name.contains('.') || name == "authorizer.requestResource").then_some(Kind::Global(name))
        }
    }

    fn operands<const N: usize>(&mut self, args: Vec<IdedExpr>) -> Result<Box<[Expr; N]>, Error> {
        self.lower_all(args)?.try_into().map_err(|_| unexpected())
    }

    fn lower_all(&mut self, args: impl IntoIterator<Item = IdedExpr>) -> Result<Vec<Expr>, Error> {
        args.into_iter().map(|arg| self.lower(arg)).collect()
    }

    fn call(&mut self, call: source::CallExpr) -> Result<Kind, Error> {
        let source::CallExpr { func_name: name, mut target, args } = call;
        let extension = match (name.trim_start_matches('.'), args.len()) {
            (operators::LOGICAL_AND, _) => return Ok(Kind::Logic(self.operands(args)?, false)),
            (operators::LOGICAL_OR, _) => return Ok(Kind::Logic(self.operands(args)?, true)),
            (operators::CONDITIONAL, _) => return Ok(Kind::Conditional(self.operands(args)?)),
            (operators::INDEX, _) => return Ok(Kind::Index(self.operands(args)?, Access::Plain)),
            (operators::OPT_INDEX, _) => return Ok(Kind::Index(self.operands(args)?, Access::Optional)),
            (operators::OPT_SELECT, _) => {
                let [operand, field] = *self.operands(args)?;
                let field = field.as_text().ok_or_else(unexpected)?.into();
                return Ok(Kind::Select(Box::new(operand), field, Access::Optional));
            }
            ("all", 3) => Some((FoldKind::All, 2)),
            ("exists", 3) => Some((FoldKind::Exists, 2)),
            ("existsOne" | "exists_one", 3) => Some((FoldKind::ExistsOne, 2)),
            ("transformList", 3 | 4) => Some((FoldKind::List, 2)),
            ("transformMap", 3 | 4) => Some((FoldKind::TransformMap, 2)),
            ("transformMapEntry", 3 | 4) => Some((FoldKind::TransformMapEntry, 2)),
            ("sortBy", 2) => Some((FoldKind::SortBy, 1)),
            ("optMap", 2) => Some((FoldKind::OptMap, 1)),
            ("optFlatMap", 2) => Some((FoldKind::OptFlatMap, 1)),
            _ => None,
        };
        if let Some((kind, variables)) = extension
            && let Some(range) = target.take()
        {
            return self.extension_macro(&name, kind, variables, *range, args);
        }
        let prefix = target.as_ref().and_then(|target| dotted(&target.expr, 1));
        let qualified = prefix.as_ref().and_then(|prefix| library::find(&format!("{prefix}.{name}")));
        let target = target.filter(|_| qualified.is_none());
        let Some(function) = qualified.or_else(|| library::find(name.trim_start_matches('.'))) else {
            return Ok(Kind::Unknown(name));
        };
        let member = target.is_some();
        let args = self.lower_all(target.map(|target| *target).into_iter().chain(args))?;
        let pattern = args.get(1).and_then(Expr::as_text).map(|_| Pattern::new());
        Ok(Kind::Call(Call { function, member, args, pattern }))
    }

    /// A macro that the parser leaves as a call: its variables, an optional filter, and its body.
    fn extension_macro(
        &mut self,
        name: &str,
        kind: FoldKind,
        variables: usize,
        range: IdedExpr,
        mut args: Vec<IdedExpr>,
    ) -> Result<Kind, Error> {
        let names: Option<Vec<_>> = args.drain(..variables).map(|arg| dotted(&arg.expr, 1)).collect();
        let Some(names) = names.filter(|names| names.first() != names.get(1)) else {
            return Err(Error::Invalid(format!("the variables of {name}() must be simple, distinct names")));
        };
        let body = args.pop().ok_or_else(unexpected)?;
        self.fold(kind, range, names, args.pop(), body)
    }

    /// Recovers `all`, `exists`, `exists_one`, `map` or `filter` from the loop that the parser expands it to.
    fn standard_macro(&mut self, expanded: source::ComprehensionExpr) -> Result<Kind, Error> {
        let parts = |tree: IdedExpr| match tree.expr {
            source::Expr::Call(call) => Ok((call.func_name, call.args.into_iter())),
            _ => Err(unexpected()),
        };
        let (operator, mut args) = parts(expanded.loop_step)?;
        let mut filter = None;
        let (kind, body) = match &expanded.accu_init.expr {
            source::Expr::Literal(LiteralValue::Boolean(start)) if **start => (FoldKind::All, args.nth(1)),
            source::Expr::Literal(LiteralValue::Boolean(_)) => (FoldKind::Exists, args.nth(1)),
            source::Expr::Literal(_) => (FoldKind::ExistsOne, args.next()),
            _ => {
                if operator == operators::CONDITIONAL {
                    filter = args.next();
                    args = parts(args.next().ok_or_else(unexpected)?)?.1;
                }
                match args.nth(1).map(|appended| appended.expr) {
                    Some(source::Expr::List(mut list)) => (FoldKind::List, list.elements.pop()),
                    _ => return Err(unexpected()),
                }
            }
        };
        self.fold(kind, expanded.iter_range, vec![expanded.iter_var], filter, body.ok_or_else(unexpected)?)
    }

    fn fold(
        &mut self,
        kind: FoldKind,
        range: IdedExpr,
        names: Vec<String>,
        filter: Option<IdedExpr>,
        body: IdedExpr,
    ) -> Result<Kind, Error> {
        let (range, outer, pairs) = (self.lower(range)?, self.locals.len(), names.len() == 2);
        self.locals.extend(names);
        let filter = filter.map(|filter| self.lower(filter)).transpose()?;
        let body = self.lower(body)?;
        self.locals.truncate(outer);
        Ok(Kind::Fold(Box::new(Fold { kind, range, pairs, filter, body })))
    }
}

/// The name of at most `parts` identifiers that an expression spells.
fn dotted(expr: &source::Expr, parts: usize) -> Option<String> {
    match expr {
        source::Expr::Ident(name) => Some(name.trim_start_matches('.').into()),
        source::Expr::Select(select) if !select.test && parts > 1 => {
            Some(dotted(&select.operand.expr, parts - 1)? + "." + &select.field)
        }
        _ => None,
    }
}

fn as_json(item: &Item) -> Option<Json> {
    match &item.value.kind {
        Kind::Literal(Literal::String(text)) if !item.optional => Some(text.as_str().into()),
        Kind::Literal(Literal::Int(number)) if !item.optional => Some((*number).into()),
        _ => None,
    }
}

fn unexpected() -> Error {
    Error::Limit("the parser gave a form of expression that syncgate does not know".into())
}
