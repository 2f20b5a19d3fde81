//! The variables of an evaluation: those of an admission request, or those of a CRD's rule.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use serde_json::Value as Json;

use super::eval::{Host, evaluate};
use super::library::KNOWN_UP_TO;
use super::library::authorizer::{Callback, Step};
use super::meter::{Account, Tariff};
use super::value::{Outcome, Value};
use super::{Access, Declarations, Error, Program, Schema};
use crate::syntax::Version;

/// The server's `MaxEvaluatedMessageExpressionSizeBytes`.
const MAX_MESSAGE: usize = 5 << 10;

/// The summed heights of a chain of variables that use one another: some hundred ordinary ones. It bounds both the
/// recursion and the depth of the values that they can build.
const MAX_CHAIN_HEIGHT: usize = 2_000;

/// The variables of a policy or of a webhook's match conditions. JSON is borrowed as it is, never converted.
pub struct Scope<'a> {
    tariff: Tariff,
    bound: Vec<(&'a str, &'a Json)>,
    composed: Vec<Composed<'a>>,
    authorizer: Option<(Callback<'a>, Access)>,
    account: Account,
}

struct Composed<'a> {
    name: &'a str,
    program: &'a Program,
    /// Its value, and the height of the tallest chain of variables that made it.
    result: OnceCell<(Outcome<'a>, usize)>,
}

impl<'a> Scope<'a> {
    /// An empty scope on a server of this release.
    pub fn new(version: Version) -> Self {
        let tariff = Tariff { strict: version >= Version(32), ..Tariff::default() };
        Self { tariff, bound: Vec::new(), composed: Vec::new(), authorizer: None, account: Account::default() }
    }

    /// Binds a variable such as `object`. Bind null for one that is absent.
    pub fn bind(&mut self, name: &'a str, value: &'a Json) {
        self.bound.push((name, value));
    }

    /// Adds `variables.NAME`, which may use those added before it. It is evaluated once, when first used.
    pub fn define(&mut self, name: &'a str, program: &'a Program) {
        self.composed.push(Composed { name, program, result: OnceCell::new() });
    }

    /// Binds `authorizer` and `authorizer.requestResource`. A callback that gives `None` makes [`Error::Pending`].
    pub fn authorize(&mut self, callback: Callback<'a>, request_resource: Access) {
        self.authorizer = Some((callback, request_resource));
    }

    /// Evaluates a condition.
    pub fn test(&self, program: &Program) -> Result<bool, Error> {
        self.run(program, self.composed.len(), 0).0.and_then(condition)
    }

    /// Evaluates an expression that gives a string, or null.
    pub fn text(&self, program: &Program) -> Result<Option<String>, Error> {
        match self.run(program, self.composed.len(), 0).0? {
            Value::Null => Ok(None),
            Value::String(text) => Ok(Some(text.to_string())),
            other => Err(wrong_result(&other, "string")),
        }
    }

    /// Evaluates a `messageExpression`. Gives nothing where the server would fall back on `message`.
    pub fn message(&self, program: &Program) -> Option<String> {
        message(self.run(program, self.composed.len(), 0).0)
    }

    /// The runtime cost that the server is sure to have counted for all evaluations so far.
    pub fn spent(&self) -> u64 {
        self.account.cost()
    }

    fn run<'v>(&self, program: &'v Program, visible: usize, callers: usize) -> (Outcome<'v>, usize)
    where
        'a: 'v,
    {
        let frame = Frame { scope: self, visible, callers: callers + program.height, used: Cell::new(0) };
        let too_long = || (Err(Error::Limit("its variables are chained too deeply for syncgate".into())), 0);
        if frame.callers > MAX_CHAIN_HEIGHT {
            return too_long();
        }
        let outcome = evaluate(program, &frame, self.tariff, &self.account);
        let height = program.height + frame.used.get();
        if height > MAX_CHAIN_HEIGHT { too_long() } else { (outcome, height) }
    }
}

/// A scope as one expression sees it.
struct Frame<'s, 'a> {
    scope: &'s Scope<'a>,
    /// How many of the composed variables it may use.
    visible: usize,
    /// The summed heights of this expression and those that wait for it.
    callers: usize,
    /// The greatest height of the variables that it has used.
    used: Cell<usize>,
}

impl<'v, 'a: 'v> Host<'v> for Frame<'_, 'a> {
    fn global(&self, name: &str) -> Outcome<'v> {
        if let Some((_, json)) = self.scope.bound.iter().rfind(|(bound, _)| *bound == name) {
            return Value::from_json(json, None);
        }
        let step = match (name, &self.scope.authorizer) {
            ("authorizer", Some(_)) => Step::Ask(Box::default()),
            ("authorizer.requestResource", Some((_, resource))) => Step::Ask(Box::new(resource.clone())),
            ("variables", _) => return Err(Error::Limit("syncgate reads `variables` only field by field".into())),
            _ => return Err(unbound(name)),
        };
        Ok(Value::Authorization(Rc::new(step)))
    }

    fn composed(&self, name: &str) -> Option<Outcome<'v>> {
        let Some(index) = self.scope.composed[..self.visible].iter().rposition(|variable| variable.name == name) else {
            return Some(Err(Error::Failed(format!("no such variable: variables.{name}").into())));
        };
        let variable = &self.scope.composed[index];
        let (outcome, height) = variable.result.get_or_init(|| self.scope.run(variable.program, index, self.callers));
        self.used.set(self.used.get().max(*height));
        Some(outcome.clone().map_err(|error| match error {
            ours if ours.is_ours() => ours,
            error => Error::Failed(format!("variables.{name}: {error}").into()),
        }))
    }

    fn authorizer(&self) -> Option<Callback<'_>> {
        self.scope.authorizer.as_ref().map(|(callback, _)| *callback as Callback<'_>)
    }

    fn declarations(&self) -> Option<Declarations<'v>> {
        Some(Declarations::new(KNOWN_UP_TO).with_params(true).with_authorizer(true).with_any_variables())
    }
}

/// `self` and `oldSelf` for a CRD's rule.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    /// The schema of both.
    pub schema: &'a dyn Schema,
    /// `self`.
    pub value: &'a Json,
    /// `oldSelf`.
    pub old: Option<&'a Json>,
    /// Whether `oldSelf` is an optional.
    pub optional_old: bool,
    /// The server's release.
    pub version: Version,
}

impl Subject<'_> {
    fn tariff(&self) -> Tariff {
        Tariff { strict: true, typed: true, nulls_differ: self.version < Version(34) }
    }

    /// Evaluates a rule.
    pub fn test(&self, program: &Program, account: &Account) -> Result<bool, Error> {
        evaluate(program, self, self.tariff(), account).and_then(condition)
    }

    /// Evaluates a `messageExpression`. Gives nothing where the server would fall back on `message`.
    pub fn message(&self, program: &Program, account: &Account) -> Option<String> {
        message(evaluate(program, self, self.tariff(), account))
    }
}

impl<'v, 'a: 'v> Host<'v> for Subject<'a> {
    fn global(&self, name: &str) -> Outcome<'v> {
        let typed = |json: &'a Json| Value::from_json(json, Some(self.schema));
        match (name, self.old) {
            ("self", _) => typed(self.value),
            ("oldSelf", old) if self.optional_old => old.map(typed).transpose().map(Value::optional),
            ("oldSelf", Some(old)) => typed(old),
            _ => Err(unbound(name)),
        }
    }

    fn declarations(&self) -> Option<Declarations<'v>> {
        Declarations::for_rule(self.schema, self.optional_old, KNOWN_UP_TO)
    }
}

fn unbound(name: &str) -> Error {
    Error::Failed(format!("no such variable: {name}").into())
}

fn wrong_result(value: &Value<'_>, wanted: &str) -> Error {
    Error::Failed(format!("the result is of type {}, not {wanted}", value.type_name()).into())
}

fn condition(value: Value<'_>) -> Result<bool, Error> {
    value.as_bool().map_err(|_| wrong_result(&value, "bool"))
}

/// `evalMessageExpression`.
fn message(outcome: Outcome<'_>) -> Option<String> {
    let Ok(Value::String(text)) = outcome else { return None };
    let text = text.trim();
    (!text.is_empty() && text.len() <= MAX_MESSAGE && !text.contains('\n')).then(|| text.into())
}
