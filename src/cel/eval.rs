//! The evaluator. Besides a value it yields the cost that the server would count for it.

mod macros;

use std::cell::OnceCell;
use std::rc::Rc;

use super::Declarations;
use super::ast::{Access, Call, Expr, FoldKind, Item, Kind, Literal};
use super::error::{Error, MISMATCH, failed};
use super::library::{Context, Price, authorizer};
use super::meter::{Account, LIST_COST, MAP_COST, Meter, Tariff};
use super::program::{Program, with_stack};
use super::types::Type;
use super::value::{Entries, Key, List, Map, Outcome, Value};

/// Where an expression's variables come from.
pub trait Host<'v> {
    fn global(&self, name: &str) -> Outcome<'v>;

    /// `variables.NAME`, if the host has such a thing.
    fn composed(&self, _name: &str) -> Option<Outcome<'v>> {
        None
    }

    fn authorizer(&self) -> Option<authorizer::Callback<'_>> {
        None
    }

    /// The types of its variables.
    fn declarations(&self) -> Option<Declarations<'v>> {
        None
    }
}

/// Evaluates a program, and adds what that takes to the account.
pub fn evaluate<'v>(program: &'v Program, host: &dyn Host<'v>, tariff: Tariff, account: &Account) -> Outcome<'v> {
    with_stack(program.height, || evaluate_part(program, &program.root, host, tariff, account))
}

pub fn evaluate_part<'v>(
    program: &'v Program,
    expr: &'v Expr,
    host: &dyn Host<'v>,
    tariff: Tariff,
    account: &Account,
) -> Outcome<'v> {
    account.proceed()?;
    let mut evaluator =
        Evaluator { program, host, types: OnceCell::new(), locals: Vec::new(), meter: Meter::new(tariff) };
    let outcome = evaluator.eval(expr);
    account.add(&evaluator.meter);
    evaluator.meter.finish().and(outcome)
}

struct Evaluator<'v, 'h> {
    program: &'v Program,
    host: &'h dyn Host<'v>,
    /// The static type of each node. Only the sum of an empty list needs it.
    types: OnceCell<Vec<Type<'v>>>,
    locals: Vec<Outcome<'v>>,
    meter: Meter,
}

impl<'v> Evaluator<'v, '_> {
    fn eval(&mut self, expr: &'v Expr) -> Outcome<'v> {
        match &expr.kind {
            Kind::Literal(literal) => Ok(match literal {
                Literal::Null => Value::Null,
                Literal::Bool(value) => Value::Bool(*value),
                Literal::Int(value) => Value::Int(*value),
                Literal::Uint(value) => Value::Uint(*value),
                Literal::Double(value) => Value::Double(*value),
                Literal::String(text) => text.as_str().into(),
                Literal::Bytes(bytes) => self.meter.allocate(bytes.len()).map(|()| Value::Bytes(bytes[..].into()))?,
            }),
            Kind::Type(name) => Ok(Value::Type(name)),
            Kind::Global(name) => {
                self.meter.charge(1);
                self.host.global(name).map(Value::resolved)
            }
            Kind::Local(slot) => {
                self.meter.charge(1);
                self.locals[*slot].clone().map(Value::resolved)
            }
            Kind::Select(operand, field, access) => self.select(operand, field, *access),
            Kind::Index(pair, access) => self.index(pair, *access),
            Kind::Logic(pair, decider) => self.logic(pair, *decider).map(Value::Bool),
            Kind::Conditional(parts) => {
                let branch = if self.test(&parts[0])? { &parts[1] } else { &parts[2] };
                self.eval_inline(branch).map(|value| if branch.is_access() { value } else { value.resolved() })
            }
            Kind::Call(call) => self.call(call, expr),
            Kind::List(_, Some(json)) => Ok(Value::List(List::Json(json, None))),
            Kind::List(items, None) => self.list(items, expr.constant),
            Kind::Map(entries) => self.map(entries, expr.constant),
            Kind::Fold(fold) => {
                let (before, outer) = (self.meter.cost, self.locals.len());
                let range = self.eval(&fold.range)?;
                let outcome = match fold.kind {
                    FoldKind::OptMap | FoldKind::OptFlatMap => {
                        self.opt_map(fold, range, self.meter.cost.saturating_sub(before))
                    }
                    _ => self.fold(fold, range),
                };
                self.locals.truncate(outer);
                outcome
            }
            Kind::Unknown(name) => Err(Error::Limit(format!("syncgate does not know `{name}`").into())),
        }
    }

    fn test(&mut self, expr: &'v Expr) -> Result<bool, Error> {
        self.eval(expr)?.as_bool()
    }

    /// Evaluates a branch or an index. The server resolves a variable there without counting it.
    fn eval_inline(&mut self, expr: &'v Expr) -> Outcome<'v> {
        let outcome = self.eval(expr);
        let is_attribute = match &expr.kind {
            Kind::Select(_, _, access) => *access != Access::Test,
            kind => matches!(kind, Kind::Global(_) | Kind::Local(_) | Kind::Index(..)),
        };
        self.meter.cost = self.meter.cost.saturating_sub(is_attribute.into());
        outcome
    }

    fn logic(&mut self, [left, right]: &'v [Expr; 2], decider: bool) -> Result<bool, Error> {
        // These cost nothing on the server, and a long chain of constants must still be bounded.
        self.meter.work(1)?;
        let left = self.test(left);
        if matches!(left, Ok(value) if value == decider) {
            return left;
        }
        match (left, self.test(right)) {
            (_, Ok(value)) if value == decider => Ok(value),
            (Err(first), Err(second)) => Err(first.or(second)),
            (left, right) => left.and(right),
        }
    }

    /// The container of a field or item, or none if it is an empty optional, and whether absence gives an optional.
    fn container(&mut self, operand: &'v Expr, access: Access) -> Result<(Option<Value<'v>>, bool), Error> {
        if !operand.is_access() && !matches!(operand.kind, Kind::Global(_) | Kind::Local(_) | Kind::Conditional(_)) {
            self.meter.charge(1);
        }
        let container = self.eval(operand)?;
        Ok(match if operand.is_access() { container } else { container.resolved() } {
            Value::Optional(inner) => (inner.map(Rc::unwrap_or_clone), true),
            value => (Some(value), access == Access::Optional),
        })
    }

    fn select(&mut self, operand: &'v Expr, field: &str, access: Access) -> Outcome<'v> {
        let (found, optional) = if matches!(&operand.kind, Kind::Global(name) if name == "variables")
            && let Some(outcome) = self.host.composed(field)
        {
            self.meter.charge(1);
            (Some(outcome?), access == Access::Optional)
        } else {
            match self.container(operand, access)? {
                (Some(Value::Map(map)), optional) => (map.field(field).transpose()?, optional),
                (Some(Value::List(_)), _) => return Err(MISMATCH),
                (_, optional) => (None, optional),
            }
        };
        if access == Access::Test {
            return Ok(found.is_some().into());
        }
        self.reached(found, optional).ok_or_else(|| Error::Failed(format!("no such key: {field}").into()))
    }

    fn index(&mut self, [operand, index]: &'v [Expr; 2], access: Access) -> Outcome<'v> {
        let (Some(container), optional) = self.container(operand, access)? else { return Ok(Value::Optional(None)) };
        let key = self.eval_inline(index)?;
        let found = match &container {
            Value::Map(map) => map.get(&key),
            Value::List(list) if list.schema().is_some() && !matches!(key, Value::Int(_)) => return Err(MISMATCH),
            Value::List(list) => match key.key() {
                Some(Key::Whole(position)) => {
                    usize::try_from(position).ok().filter(|position| *position < list.len()).map(|at| list.at(at))
                }
                _ => return Err(MISMATCH),
            },
            _ => None,
        };
        if let Value::String(text) = &key {
            self.meter.scan(text.len())?;
        }
        // A computed key may be a secret, so only a written one is named.
        self.reached(found.transpose()?, optional).ok_or_else(|| match (container, index.as_text()) {
            (Value::List(_), _) => failed("index out of bounds"),
            (_, Some(key)) => Error::Failed(format!("no such key: {key}").into()),
            (_, None) => failed("no such key"),
        })
    }

    fn reached(&mut self, found: Option<Value<'v>>, optional: bool) -> Option<Value<'v>> {
        self.meter.charge((found.is_some() || !optional).into());
        if optional { Some(Value::optional(found)) } else { found }
    }

    fn call(&mut self, call: &'v Call, expr: &Expr) -> Outcome<'v> {
        match &call.args[..] {
            [only] => match self.eval(only)? {
                Value::List(list) if list.len() == 0 && call.function.name == "sum" => Ok(self.zero(expr)),
                only => self.apply(call, &[only], expr.constant),
            },
            [first, second] => {
                let price = call.function.forms[0].price;
                // `in` a constant list is a free lookup, and no lookup at all in `[]` (`maybeOptimizeSetMembership`).
                let free = price == Price::InList && second.constant;
                if free && matches!(&second.kind, Kind::List(items, _) if items.is_empty()) {
                    return Ok(Value::Bool(false));
                }
                let first = match self.eval(first)? {
                    // `or` and `orValue` leave their argument alone if they do not need it.
                    full @ Value::Optional(Some(_)) if price == Price::Fallback => {
                        return self.apply(call, &[full, Value::Null], true);
                    }
                    other => other,
                };

                let second = self.eval(second)?;
                self.apply(call, &[first, second], free)
            }
            args => {
                let args = args.iter().map(|arg| self.eval(arg)).collect::<Result<Vec<_>, _>>()?;
                self.apply(call, &args, false)
            }
        }
    }

    /// The zero of an expression's static type.
    fn zero(&self, expr: &Expr) -> Value<'v> {
        let infer = || self.host.declarations().map_or(Vec::new(), |declared| declared.types(self.program));
        match self.types.get_or_init(infer).get(expr.id) {
            Some(Type::Named("uint")) => Value::Uint(0),
            Some(Type::Named("double")) => Value::Double(0.0),
            Some(Type::Named("duration")) => Value::Duration(0),
            _ => Value::Int(0),
        }
    }

    fn apply(&mut self, call: &'v Call, args: &[Value<'v>], free: bool) -> Outcome<'v> {
        self.meter.proceed()?;
        for form in &call.function.forms {
            let authorizer = if form.price == Price::Authorize { self.host.authorizer() } else { None };
            let mut context = Context { meter: &mut self.meter, pattern: call.pattern.as_ref(), authorizer };
            let outcome = (form.run)(&mut context, args);
            if outcome.as_ref().is_err_and(|error| *error == MISMATCH) {
                continue;
            }
            match form.price {
                _ if free => {}
                // Only `text.matches(pattern)` is priced by size, not `matches(text, pattern)`.
                Price::Matches if !call.member => self.meter.charge(1),
                price => self.meter.charge_call(price, args, &outcome),
            }
            return outcome;
        }
        let types: Vec<_> = args.iter().map(Value::type_name).collect();
        let (name, types) = (call.function.display_name(), types.join(", "));
        Err(Error::Failed(format!("no such overload: `{name}` does not take ({types})").into()))
    }

    fn item(&mut self, item: &'v Item) -> Result<Option<Value<'v>>, Error> {
        match self.eval(&item.value)? {
            Value::Optional(inner) if item.optional => Ok(inner.map(Rc::unwrap_or_clone)),
            _ if item.optional => Err(MISMATCH),
            value => Ok(Some(value)),
        }
    }

    fn list(&mut self, items: &'v [Item], constant: bool) -> Outcome<'v> {
        self.meter.charge(if constant { 0 } else { LIST_COST });
        self.meter.allocate_items(items.len())?;
        items.iter().filter_map(|item| self.item(item).transpose()).collect::<Result<_, _>>().map(Value::list)
    }

    fn map(&mut self, written: &'v [(Expr, Item)], constant: bool) -> Outcome<'v> {
        self.meter.charge(if constant { 0 } else { MAP_COST });
        let mut entries = Entries::new();
        for (key, item) in written {
            let key = self.eval(key)?;
            match self.item(item)? {
                Some(value) => _ = self.insert(&mut entries, key, value)?,
                None => _ = key.key().map(|key| entries.remove(&key)),
            }
        }
        Ok(Value::Map(Map::Built(Rc::new(entries))))
    }

    /// Says whether the key was new.
    fn insert(&mut self, entries: &mut Entries<'v>, key: Value<'v>, value: Value<'v>) -> Result<bool, Error> {
        self.meter.allocate_items(4)?;
        if let Value::String(text) = &key {
            self.meter.allocate(text.len())?;
        }
        let unsupported = || Error::Limit(format!("syncgate has no maps with keys of type {}", key.type_name()).into());
        Ok(entries.insert(key.key().ok_or_else(unsupported)?, (key, value)).is_none())
    }
}
