//! The checks of literals that follow type checking: cel-go's AST validators, and the constants that it computes
//! when it builds a program.

use super::ast::{Call, Expr, Item, Kind};
use super::eval::{Host, evaluate_part};
use super::library::Price;
use super::library::printf::{Piece, pieces};
use super::meter::{Account, Tariff};
use super::types::Type;
use super::value::Outcome;
use super::{Error, Program};
use crate::syntax::re2;

/// Checks an expression whose types are final. Under a call of `format`, literals may mix types.
pub fn check(program: &Program, expr: &Expr, types: &[Type<'_>], mut in_format: bool) -> Result<(), Error> {
    match &expr.kind {
        Kind::List(items, _) if !in_format => homogeneous(items.iter().map(|item| item_type(item, types)))?,
        Kind::Map(entries) if !in_format => {
            homogeneous(entries.iter().map(|(key, _)| &types[key.id]))?;
            homogeneous(entries.iter().map(|(_, item)| item_type(item, types)))?;
        }
        Kind::Index(pair, _) if pair[1].constant => {
            let index = evaluate_part(program, &pair[1], &NoVariables, Tariff::default(), &Account::default());
            if index.is_ok_and(|index| index.key().is_none()) {
                return Err(Error::Invalid("a constant index must be a string, a number or a bool".into()));
            }
        }
        Kind::Call(call) if expr.constant => {
            match evaluate_part(program, expr, &NoVariables, Tariff::default(), &Account::default()) {
                Err(Error::Failed(why)) => return Err(invalid_constant(call, &why)),
                other => _ = other?,
            }
        }
        Kind::Call(call) => match (call.function.forms[0].price, &call.args[..]) {
            (Price::Matches | Price::Find, [text, pattern, ..]) => {
                // Besides the pattern, `ValidateRegexLiterals` takes the text of `matches(text, pattern)` for one.
                for pattern in [Some(pattern), Some(text).filter(|_| !call.member)].into_iter().flatten() {
                    pattern.as_text().map(re2::compile).transpose().map_err(|why| invalid_constant(call, &why))?;
                }
            }
            (Price::Format, [template, args]) => {
                in_format = true;
                if let (Some(template), Kind::List(args, _)) = (template.as_text(), &args.kind) {
                    clauses(template, args, types)?;
                }
            }
            _ => {}
        },
        _ => {}
    }
    each_child(expr, |child| check(program, child, types, in_format))
}

fn each_child(expr: &Expr, check: impl Fn(&Expr) -> Result<(), Error>) -> Result<(), Error> {
    let mut outcome = Ok(());
    expr.for_each_child(|child| {
        if outcome.is_ok() {
            outcome = check(child);
        }
    });
    outcome
}

struct NoVariables;

impl<'v> Host<'v> for NoVariables {
    fn global(&self, _name: &str) -> Outcome<'v> {
        Err(Error::Limit("a constant has no variables".into()))
    }
}

fn invalid_constant(call: &Call, why: &str) -> Error {
    Error::Invalid(format!("the constant in {}() is invalid: {why}", call.function.name))
}

fn item_type<'t, 's>(item: &Item, types: &'t [Type<'s>]) -> &'t Type<'s> {
    let written = &types[item.value.id];
    written.parameters_of("optional").filter(|_| item.optional).map_or(written, |inner| &inner[0])
}

fn homogeneous<'t, 's: 't>(mut types: impl Iterator<Item = &'t Type<'s>>) -> Result<(), Error> {
    let Some(first) = types.next() else { return Ok(()) };
    types.find(|other| *other != first).map_or(Ok(()), |other| {
        Err(Error::Invalid(format!("a list or map literal mixes {first} and {other}; wrap each item in dyn()")))
    })
}

/// `stringFormatValidator`.
fn clauses(template: &str, args: &[Item], types: &[Type<'_>]) -> Result<(), Error> {
    let pieces = pieces(template).map_err(|error| Error::Invalid(error.to_string()))?;
    let verbs: Vec<_> =
        pieces.iter().filter_map(|p| if let Piece::Clause(verb, _) = p { Some(verb) } else { None }).collect();
    if verbs.len() != args.len() {
        return Err(Error::Invalid(format!("format() has {} clauses and {} arguments", verbs.len(), args.len())));
    }
    verbs.into_iter().zip(args).try_for_each(|(verb, arg)| clause(*verb, &arg.value, types))
}

fn clause(verb: char, arg: &Expr, types: &[Type<'_>]) -> Result<(), Error> {
    let allowed: &[&str] = match verb {
        'd' | 'o' => &["int", "uint"],
        'b' => &["int", "uint", "bool"],
        'x' | 'X' => &["int", "uint", "string", "bytes"],
        'f' | 'e' => &["double", "string"],
        _ => &["int", "uint", "double", "bool", "string", "bytes", "timestamp", "duration", "type", "list", "map"],
    };
    let found = &types[arg.id];
    if !(found.is_one_of(allowed) || *found == Type::Dyn || *found == Type::Null && verb == 's') {
        return Err(Error::Invalid(format!("format()'s %{verb} takes {}, not {found}", allowed.join(", "))));
    }
    match arg.kind {
        Kind::List(..) | Kind::Map(_) => each_child(arg, |item| clause(verb, item, types)),
        _ => Ok(()),
    }
}
