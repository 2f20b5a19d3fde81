//! The evaluator. Besides a value it yields the cost that the server would count for it.

use std::rc::Rc;

use super::ast::{Access, Call, Expr, Fold, FoldKind, Item, Kind, Literal};
use super::error::{Error, MISMATCH, failed};
use super::library::{Context, Price, authorizer, lists};
use super::meter::{LIST_COST, MAP_COST, Meter, Tariff};
use super::program::{Program, with_stack};
use super::value::{Entries, List, Outcome, Value};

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
}

/// Evaluates a program, and says what the server is sure to count for it.
pub fn evaluate<'v>(program: &'v Program, host: &dyn Host<'v>, tariff: Tariff) -> (Outcome<'v>, u64) {
    with_stack(program.height, || evaluate_expr(&program.root, host, tariff))
}

pub fn evaluate_expr<'v>(expr: &'v Expr, host: &dyn Host<'v>, tariff: Tariff) -> (Outcome<'v>, u64) {
    let mut evaluator = Evaluator { host, locals: Vec::new(), meter: Meter::new(tariff) };
    let outcome = evaluator.eval(expr);
    (evaluator.meter.finish().and(outcome), evaluator.meter.cost)
}

struct Evaluator<'v, 'h> {
    host: &'h dyn Host<'v>,
    locals: Vec<Outcome<'v>>,
    meter: Meter,
}

/// What a macro has gathered so far.
#[derive(Default)]
struct Gathered<'v> {
    hits: usize,
    /// An error that a later item may still make irrelevant.
    error: Option<Error>,
    items: Vec<Value<'v>>,
    entries: Entries<'v>,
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
                self.host.global(name)
            }
            Kind::Local(slot) => {
                self.meter.charge(1);
                self.locals[*slot].clone()
            }
            Kind::Select(operand, field, access) => self.select(operand, field, *access),
            Kind::Index(pair, access) => self.index(pair, *access),
            Kind::Logic(pair, decider) => self.logic(pair, *decider).map(Value::Bool),
            Kind::Conditional(parts) => {
                let branch = if self.test(&parts[0])? { &parts[1] } else { &parts[2] };
                self.eval_inline(branch)
            }
            Kind::Call(call) => self.call(call, expr.constant),
            Kind::List(_, Some(json)) => Ok(Value::List(List::Json(json, None))),
            Kind::List(items, None) => self.list(items, expr.constant),
            Kind::Map(entries) => self.map(entries, expr.constant),
            Kind::Fold(fold) => {
                let (range, outer) = (self.eval(&fold.range)?, self.locals.len());
                let outcome = self.fold(fold, range);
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
        Ok(match self.eval(operand)? {
            // Reaching into an optional that starts a chain loses its schema (`applyQualifiers`).
            Value::Optional(inner) if !operand.is_access() => (inner.map(|v| Rc::unwrap_or_clone(v).untyped()), true),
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
            Value::List(list) => match key.key() {
                Some(super::value::Key::Whole(position)) => {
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

    fn call(&mut self, call: &'v Call, constant: bool) -> Outcome<'v> {
        match &call.args[..] {
            [only] => {
                let only = self.eval(only)?;
                self.apply(call, &[only], constant)
            }
            [first, second] => {
                let price = call.function.forms[0].price;
                let first = match self.eval(first)? {
                    // `or` and `orValue` leave their argument alone if they do not need it.
                    full @ Value::Optional(Some(_)) if price == Price::Fallback => {
                        return self.apply(call, &[full, Value::Null], true);
                    }
                    other => other,
                };
                // `in` a constant list of scalars is a free lookup (`maybeOptimizeSetMembership`).
                let free = price == Price::InList && second.constant;
                let second = self.eval(second)?;
                self.apply(call, &[first, second], free)
            }
            args => {
                let args = args.iter().map(|arg| self.eval(arg)).collect::<Result<Vec<_>, _>>()?;
                self.apply(call, &args, false)
            }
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
        Ok(Value::Map(super::value::Map::Built(Rc::new(entries))))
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

    /// The costs here are those of the loops that cel-go expands each macro to.
    fn fold(&mut self, fold: &'v Fold, range: Value<'v>) -> Outcome<'v> {
        let mut gathered = Gathered::default();
        let decided = match (&range, fold.kind) {
            (Value::Optional(inner), FoldKind::OptMap | FoldKind::OptFlatMap) => {
                self.meter.charge(1);
                let Some(inner) = inner else { return Ok(range) };
                self.locals.push(Ok(Value::clone(inner)));
                let value = self.eval(&fold.body)?;
                return Ok(if fold.kind == FoldKind::OptMap { Value::optional(Some(value)) } else { value });
            }
            (_, FoldKind::OptMap | FoldKind::OptFlatMap) => return Err(MISMATCH),
            (Value::List(list), _) if fold.pairs => {
                self.iterate(fold, (0..).map(Value::Int).map(Ok).zip(list.iter().map(Some)), &mut gathered)?
            }
            (Value::List(list), _) => self.iterate(fold, list.iter().map(|item| (item, None)), &mut gathered)?,
            (Value::Map(map), _) if fold.pairs => {
                self.iterate(fold, map.iter().map(|(key, value)| (Ok(key), Some(value))), &mut gathered)?
            }
            (Value::Map(map), _) => self.iterate(fold, map.keys().map(|key| (Ok(key), None)), &mut gathered)?,
            _ => return Err(failed("a macro's range is neither a list nor a map")),
        };
        self.meter.charge(1);
        match (fold.kind, range) {
            (FoldKind::All | FoldKind::Exists, _) => match gathered.error {
                Some(error) if !decided => Err(error),
                _ => Ok((decided == (fold.kind == FoldKind::Exists)).into()),
            },
            (FoldKind::ExistsOne, _) => {
                self.meter.charge(1);
                Ok((gathered.hits == 1).into())
            }
            (FoldKind::List, _) => Ok(Value::list(gathered.items)),
            (FoldKind::SortBy, Value::List(list)) => {
                let sorted = lists::sort_by(&list, &gathered.items, &mut self.meter);
                self.meter.charge_call(Price::Sort, &[Value::List(list)], &sorted);
                sorted
            }
            (FoldKind::SortBy, _) => Err(MISMATCH),
            _ => Ok(Value::Map(super::value::Map::Built(Rc::new(gathered.entries)))),
        }
    }

    /// Runs a macro's body on each item. Says whether an item decided the result.
    fn iterate(
        &mut self,
        fold: &'v Fold,
        items: impl Iterator<Item = (Outcome<'v>, Option<Outcome<'v>>)>,
        gathered: &mut Gathered<'v>,
    ) -> Result<bool, Error> {
        let outer = self.locals.len();
        for (first, second) in items {
            self.meter.work(1)?;
            self.meter.proceed()?;
            self.locals.truncate(outer);
            self.locals.push(first);
            self.locals.extend(second);
            if fold.filter.as_ref().map_or(Ok(true), |filter| self.test(filter))? && self.step(fold, outer, gathered)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn step(&mut self, fold: &'v Fold, key_slot: usize, gathered: &mut Gathered<'v>) -> Result<bool, Error> {
        const REPEATED: Error = failed("two items give the same key");
        let outcome = self.eval(&fold.body);
        match fold.kind {
            FoldKind::All | FoldKind::Exists => {
                let decider = fold.kind == FoldKind::Exists;
                self.meter.charge(3 + u64::from(decider));
                match outcome.and_then(|value| value.as_bool()) {
                    Ok(value) if value == decider => {
                        self.meter.suspect(3);
                        return Ok(true);
                    }
                    Ok(_) => {}
                    Err(error) => {
                        gathered.error = Some(match gathered.error.take() {
                            Some(first) => first.or(error),
                            None => error,
                        });
                    }
                }
            }
            FoldKind::ExistsOne if outcome.as_ref().map_err(Error::clone)?.as_bool()? => {
                self.meter.charge(2);
                gathered.hits += 1;
            }
            FoldKind::List | FoldKind::SortBy => {
                self.meter.charge(2 + if fold.body.constant { 0 } else { LIST_COST });
                self.meter.allocate_items(2)?;
                gathered.items.push(outcome?);
            }
            FoldKind::TransformMap => {
                self.meter.charge(3);
                let key = self.locals[key_slot].clone()?;
                self.insert(&mut gathered.entries, key, outcome?)?;
            }
            FoldKind::TransformMapEntry => {
                self.meter.charge(2);
                let Value::Map(map) = outcome? else { return Err(MISMATCH) };
                for (key, value) in map.iter() {
                    self.insert(&mut gathered.entries, key, value?)?.then_some(()).ok_or(REPEATED)?;
                }
            }
            FoldKind::ExistsOne | FoldKind::OptMap | FoldKind::OptFlatMap => {}
        }
        Ok(false)
    }
}
