//! The variables that an expression may use, and the server's judgement of it when it is applied.

use super::check::{Checked, check};
use super::program::with_stack;
use super::types::{BOOL, STRING, Type};
use super::{Error, Program, Schema, compile, estimate};
use crate::syntax::Version;

/// The type that an expression must have. `dyn` is none of the exact ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expect {
    /// A validation, a match condition or a rule.
    Bool,
    /// A `messageExpression`.
    String,
    /// An audit annotation's `valueExpression`.
    StringOrNull,
    /// A variable.
    Any,
}

/// The variables that expressions may use, on a server of some release.
#[derive(Clone)]
pub struct Declarations<'s> {
    version: Version,
    globals: Vec<(&'static str, Type<'s>)>,
    /// The schema of `self`, for a CRD's rule.
    subject: Option<&'s dyn Schema>,
}

impl<'s> Declarations<'s> {
    /// Those of admission: `object`, `oldObject`, `request` and `namespaceObject`.
    pub fn new(version: Version) -> Self {
        let globals = vec![
            ("object", Type::Dyn),
            ("oldObject", Type::Dyn),
            ("request", request()),
            ("namespaceObject", namespace()),
        ];
        Self { version, globals, subject: None }
    }

    /// Those of a CRD's rule: `self` and `oldSelf`. There are none for a schema that gives CEL no type.
    pub fn for_rule(schema: &'s dyn Schema, optional_old: bool, version: Version) -> Option<Self> {
        let new = Type::of(schema)?;
        let old = if optional_old { Type::optional(new.clone()) } else { new.clone() };
        Some(Self { version, globals: vec![("self", new), ("oldSelf", old)], subject: Some(schema) })
    }

    /// Adds `params`, if the policy has a `paramKind`.
    pub fn with_params(mut self, declared: bool) -> Self {
        self.globals.retain(|(name, _)| *name != "params");
        self.globals.extend(declared.then_some(("params", Type::Dyn)));
        self
    }

    /// Adds or removes `authorizer`, which a `messageExpression` lacks.
    pub fn with_authorizer(mut self, declared: bool) -> Self {
        self.globals.retain(|(name, _)| !name.starts_with("authorizer"));
        if declared {
            self.globals.push(("authorizer", Type::Named("Authorizer")));
            self.globals.push(("authorizer.requestResource", Type::Named("ResourceCheck")));
        }
        self
    }

    /// Checks a variable's expression, and declares `variables.NAME`: as `dyn`, if it has a fault.
    pub fn define(&mut self, name: &str, text: &str) -> Result<(), Error> {
        let found = compile(text).and_then(|program| self.judge(&program, Expect::Any, |found, _| declarable(found)));
        let earlier = self.globals.iter().position(|(name, _)| *name == "variables").map(|at| self.globals.remove(at));
        let mut fields = if let Some((_, Type::Record(fields))) = earlier { fields.to_vec() } else { Vec::new() };
        fields.push((name.into(), found.clone().unwrap_or(Type::Dyn)));
        self.globals.push(("variables", Type::Record(fields.into())));
        found.map(drop)
    }

    /// Judges a new expression: its syntax, its types and its constants.
    pub fn check(&self, text: &str, expect: Expect) -> Result<(), Error> {
        self.judge(&*compile(text)?, expect, |_, _| ())
    }

    /// Judges a program in the same way, and gives the greatest cost that the server estimates for it.
    pub fn estimate(&self, program: &Program, expect: Expect) -> Result<u64, Error> {
        self.judge(program, expect, |_, checked| estimate::max_cost(&program.root, checked, self.subject))
    }

    /// The type of each node of a stored expression, or none if it does not check.
    pub(super) fn types(&self, program: &Program) -> Vec<Type<'s>> {
        self.judge(program, Expect::Any, |_, checked| checked.types.clone()).unwrap_or_default()
    }

    /// Declares `variables` without knowing their types.
    pub(super) fn with_any_variables(mut self) -> Self {
        self.globals.push(("variables", Type::Dyn));
        self
    }

    fn judge<T>(
        &self,
        program: &Program,
        expect: Expect,
        then: impl FnOnce(&Type<'s>, &Checked<'s>) -> T,
    ) -> Result<T, Error> {
        with_stack(program.height, || {
            let checked = check(program, &self.globals, self.version)?;
            let found = &checked.types[program.root.id];
            let wanted = match expect {
                Expect::Bool if *found != BOOL => "a bool",
                Expect::String if *found != STRING => "a string",
                Expect::StringOrNull if *found != STRING && *found != Type::Null => "a string or null",
                _ => return Ok(then(found, &checked)),
            };
            let advice = match (found, expect) {
                (Type::Dyn, Expect::Bool) => "; compare it with `== true`",
                (Type::Dyn, _) => "; wrap it in string()",
                _ => "",
            };
            Err(Error::Invalid(format!("it must give {wanted}, not {found}{advice}")))
        })
    }
}

/// The type that later expressions see for a variable (`convertCelTypeToDeclType`).
fn declarable<'s>(found: &Type<'s>) -> Type<'s> {
    match found {
        Type::Applied(name @ ("list" | "map"), inner) => Type::Applied(name, inner.iter().map(declarable).collect()),
        Type::Named("bool" | "bytes" | "double" | "duration" | "int" | "string" | "timestamp" | "uint")
        | Type::Null => found.clone(),
        _ => Type::Dyn,
    }
}

/// An object type from `name:type` pairs, where a bare name is a string, and from fields that are objects.
fn record(simple: &'static str, nested: &[(&str, &Type<'static>)]) -> Type<'static> {
    let simple = simple.split_whitespace().map(|field| match field.split_once(':') {
        Some((name, mut written)) => (name.to_owned(), Type::read(&mut written, "")),
        None => (field.to_owned(), STRING),
    });
    Type::Record(simple.chain(nested.iter().map(|(name, found)| (name.to_string(), (*found).clone()))).collect())
}

/// `BuildRequestType`.
fn request() -> Type<'static> {
    let (kind, resource) = (record("group version kind", &[]), record("group version resource", &[]));
    let user = record("username uid groups:list(string) extra:map(string,list(string))", &[]);
    record(
        "subResource requestSubResource name namespace operation dryRun:bool options:dyn",
        &[
            ("kind", &kind),
            ("requestKind", &kind),
            ("resource", &resource),
            ("requestResource", &resource),
            ("userInfo", &user),
        ],
    )
}

/// `BuildNamespaceType`.
fn namespace() -> Type<'static> {
    let metadata = record(
        "name generateName namespace labels:map(string,string) annotations:map(string,string) UID resourceVersion \
         creationTimestamp:timestamp deletionTimestamp:timestamp deletionGracePeriodSeconds:int generation:int \
         finalizers:list(string)",
        &[],
    );
    let conditions = Type::list(record("status type message reason lastTransitionTime:timestamp", &[]));
    let (spec, status) = (record("finalizers:list(string)", &[]), record("phase", &[("conditions", &conditions)]));
    record("", &[("metadata", &metadata), ("spec", &spec), ("status", &status)])
}
