//! Evaluating macros. Their costs are those of the loops that cel-go expands them to.

use std::rc::Rc;

use super::Evaluator;
use crate::cel::ast::{Fold, FoldKind};
use crate::cel::error::{Error, MISMATCH, failed};
use crate::cel::library::{Price, lists};
use crate::cel::meter::LIST_COST;
use crate::cel::value::{Entries, Map, Outcome, Value};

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
    /// `o.optMap(v, body)` is `o.hasValue() ? optional.of(bind(v, o.value(), body)) : optional.none()`.
    pub(super) fn opt_map(&mut self, fold: &'v Fold, range: Value<'v>, range_cost: u64) -> Outcome<'v> {
        let Value::Optional(inner) = range else { return Err(MISMATCH) };
        self.meter.charge(2);
        let Some(inner) = inner else { return Ok(Value::Optional(None)) };
        let wraps = fold.kind == FoldKind::OptMap;
        self.meter.charge(range_cost.saturating_add(wraps.into()));
        self.locals.push(Ok(Rc::unwrap_or_clone(inner)));
        let value = self.eval(&fold.body)?;
        Ok(if wraps { Value::optional(Some(value)) } else { value }.resolved())
    }

    pub(super) fn fold(&mut self, fold: &'v Fold, range: Value<'v>) -> Outcome<'v> {
        let mut gathered = Gathered::default();
        let decided = match &range {
            Value::List(list) if fold.pairs => {
                self.iterate(fold, (0..).map(Value::Int).map(Ok).zip(list.iter().map(Some)), &mut gathered)?
            }
            Value::List(list) => self.iterate(fold, list.iter().map(|item| (item, None)), &mut gathered)?,
            Value::Map(map) if fold.pairs => {
                self.iterate(fold, map.iter().map(|(key, value)| (Ok(key), Some(value))), &mut gathered)?
            }
            Value::Map(map) => self.iterate(fold, map.keys().map(|key| (Ok(key), None)), &mut gathered)?,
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
            _ => Ok(Value::Map(Map::Built(Rc::new(gathered.entries)))),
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
