//! What one evaluation costs on the server (cel-go's `CostTracker`), and the bounds on our own time and memory.

use std::cell::Cell;

use super::Error;
use super::library::Price;
use super::value::{Outcome, Value};

/// The server's `PerCallLimit`.
const COST_LIMIT: u64 = 1_000_000;

/// Values compared, or words scanned, in one evaluation: well under a second. The server prices such work loosely
/// (`==` on two large objects costs 1), so its limit alone bounds nothing. No rule that it finishes in time needs more.
const MAX_WORK: u64 = 30_000_000;

/// Bytes allocated in one evaluation. The server's limit pays for ten million characters, or a million items.
const MAX_MEMORY: u64 = 64 << 20;

/// The same steps, with two bytes allocated for one, in all the evaluations of one object's rules or of one policy.
const MAX_TOTAL_WORK: u64 = 3 * MAX_WORK;

/// Making a list (`ListCreateBaseCost`).
pub const LIST_COST: u64 = 10;
/// Making a map (`MapCreateBaseCost`).
pub const MAP_COST: u64 = 30;
/// Asking the authorizer.
pub const AUTHORIZATION_COST: u64 = 350_000;

/// A size times a cost factor, in floating point and rounded up, as the server has it.
pub fn scaled(size: u64, factor: f64) -> u64 {
    let exact = size as f64 * factor;
    (exact as u64).saturating_add(u64::from(exact > exact as u64 as f64))
}

/// The cost of reading a string.
pub fn traversal(size: u64) -> u64 {
    scaled(size, 0.1)
}

/// The cost of matching a regular expression.
pub fn matching(text: u64, pattern: u64) -> u64 {
    traversal(text.saturating_add(1)).saturating_mul(scaled(pattern, 0.25))
}

/// What the server's count and comparisons depend on, beyond the expression and its values.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tariff {
    /// Whether Kubernetes' own functions have their prices. Policies got them in 1.32.
    pub strict: bool,
    /// Whether a schema types the variables. An operator on `dyn` operands costs 1, whatever their size.
    pub typed: bool,
    /// Whether an object with a null property differs even from itself, as it does before 1.34.
    pub nulls_differ: bool,
}

/// What a series of evaluations has used.
#[derive(Debug, Default)]
pub struct Account {
    cost: Cell<u64>,
    work: Cell<u64>,
}

impl Account {
    /// The runtime cost that the server is sure to have counted.
    pub fn cost(&self) -> u64 {
        self.cost.get()
    }

    pub(super) fn add(&self, meter: &Meter) {
        self.cost.update(|cost| cost.saturating_add(meter.cost));
        self.work.update(|work| work.saturating_add(meter.work).saturating_add(meter.memory / 2));
    }

    pub(super) fn proceed(&self) -> Result<(), Error> {
        if self.work.get() > MAX_TOTAL_WORK {
            return Err(Error::Limit("the expressions before it took all the steps that syncgate allows".into()));
        }
        Ok(())
    }
}

#[derive(Debug, Default)]
pub struct Meter {
    pub tariff: Tariff,
    /// What the server is sure to count.
    pub cost: u64,
    /// What it may count on top, depending on types or settings that we do not see.
    doubt: u64,
    work: u64,
    memory: u64,
    /// An error that ends the server's evaluation at once, whatever operator it is under.
    aborted: Option<Error>,
}

impl Meter {
    pub fn new(tariff: Tariff) -> Self {
        Self { tariff, ..Self::default() }
    }

    pub fn charge(&mut self, cost: u64) {
        self.cost = self.cost.saturating_add(cost);
    }

    pub fn suspect(&mut self, cost: u64) {
        self.doubt = self.doubt.saturating_add(cost);
    }

    /// Fails once any limit is passed, and from then on.
    pub fn proceed(&self) -> Result<(), Error> {
        match &self.aborted {
            Some(error) => Err(error.clone()),
            None if self.cost > COST_LIMIT => Err(Error::Cost),
            None => self.within_bounds(),
        }
    }

    pub fn abort(&mut self, error: Error) -> Error {
        self.aborted.get_or_insert(error).clone()
    }

    /// Fails unless the server is sure to have finished too.
    pub fn finish(&self) -> Result<(), Error> {
        self.proceed()?;
        if self.cost.saturating_add(self.doubt) > COST_LIMIT {
            return Err(Error::Limit("it may cost more than the API server allows one expression".into()));
        }
        Ok(())
    }

    fn within_bounds(&self) -> Result<(), Error> {
        if self.work > MAX_WORK {
            Err(Error::Limit("it takes more steps than syncgate allows one expression".into()))
        } else if self.memory > MAX_MEMORY {
            Err(Error::Limit("it takes more memory than syncgate allows one expression".into()))
        } else {
            Ok(())
        }
    }

    pub fn work(&mut self, steps: usize) -> Result<(), Error> {
        self.work = self.work.saturating_add(steps as u64);
        self.within_bounds()
    }

    /// Accounts for one pass over this many bytes.
    pub fn scan(&mut self, bytes: usize) -> Result<(), Error> {
        self.work(bytes / 16)
    }

    pub fn allocate(&mut self, bytes: usize) -> Result<(), Error> {
        self.memory = self.memory.saturating_add(bytes as u64);
        self.within_bounds()
    }

    pub fn allocate_items(&mut self, items: usize) -> Result<(), Error> {
        self.allocate(items.saturating_mul(size_of::<Value<'_>>()))
    }

    /// Counts a call (`CostTracker.costCall`, and Kubernetes' `CostEstimator.CallCost`).
    pub fn charge_call(&mut self, price: Price, args: &[Value<'_>], result: &Outcome<'_>) {
        let size = |index: usize| args.get(index).map_or(1, size_for_cost);
        let result_size = || result.as_ref().map_or(0, size_for_cost);
        let new_list = |cost: u64| cost.saturating_add(1 + LIST_COST);
        let cost = match price {
            Price::Unit | Price::Dyn => 1,
            Price::Fallback => 0,
            Price::Equality | Price::Order => smaller_traversal(args),
            Price::InList => size(1),
            Price::JoinLists => 1,
            Price::JoinText => traversal(size(0) + size(1)),
            Price::Affix | Price::ToBytes | Price::FromBytes | Price::Quote | Price::Format => traversal(size(0)),
            Price::Contains => traversal(size(0)) * traversal(size(1)),
            Price::Matches | Price::Find => matching(size(0), size(1)),
            Price::Parse | Price::Rewrite => traversal(size(0)),
            Price::ParseTwice | Price::Replace | Price::Split => traversal(2 * size(0)),
            Price::Join => traversal(2 * result_size()),
            Price::Walk => args.first().map_or(0, |first| self.walk(first)),
            Price::Network { extra } => {
                self.suspect(6);
                extra / 3 + if let Some(Value::String(_)) = args.get(1) { traversal(size(1)) } else { 0 }
            }
            Price::Validate => match args.first() {
                Some(Value::Format(format)) => matching(size(1), format.pattern_size),
                _ => 1,
            },
            Price::Authorize => AUTHORIZATION_COST,
            Price::Selector => LIST_COST + traversal(size(1)) + scaled(size(1), 0.5) * 50,
            Price::Sets { passes } => 1 + size(0) * size(1) * passes,
            Price::Slice | Price::Range | Price::Reverse => new_list(result_size()),
            Price::Flatten => match args {
                [_, Value::Int(depth)] => new_list(size(0).saturating_mul(depth.unsigned_abs())),
                _ => new_list(size(0)),
            },
            Price::Sort | Price::Distinct => new_list(2 * size(0) * size(0)),
        };
        let certain = match price {
            Price::InList => self.tariff.typed,
            Price::Order | Price::JoinText | Price::ToBytes | Price::FromBytes | Price::Sort => false,
            _ => self.tariff.strict || !price.is_kubernetes_own(),
        };
        let least = if certain { cost } else { cost.min(1) };
        self.charge(least);
        self.suspect(cost - least);
    }

    /// `traversalCost`.
    fn walk(&mut self, value: &Value<'_>) -> u64 {
        if self.work(1).is_err() {
            return 0;
        }
        match value {
            Value::String(text) => text.len() as u64 / 10,
            Value::Bytes(bytes) => bytes.len() as u64 / 10,
            Value::List(list) => list.iter().flatten().map(|item| self.walk(&item)).sum(),
            Value::Map(map) => map.iter().map(|(key, item)| self.walk(&key) + item.map_or(1, |v| self.walk(&v))).sum(),
            _ => 1,
        }
    }
}

/// `actualSize`.
fn size_for_cost(value: &Value<'_>) -> u64 {
    match value {
        Value::Optional(Some(inner)) => size_for_cost(inner),
        _ => value.size().unwrap_or(1) as u64,
    }
}

/// The cost of reading the smaller of two values, found without reading all of the larger.
fn smaller_traversal(args: &[Value<'_>]) -> u64 {
    match args {
        [Value::String(a), Value::String(b)] if a.len().min(b.len()) <= 10 => u64::from(!a.is_empty() && !b.is_empty()),
        [Value::String(a), Value::String(b)] => traversal(a.chars().zip(b.chars()).count() as u64),
        [Value::String(text), other] | [other, Value::String(text)] => {
            traversal(text.chars().take(size_for_cost(other) as usize).count() as u64)
        }
        _ => traversal(args.iter().map(size_for_cost).min().unwrap_or(1)),
    }
}
