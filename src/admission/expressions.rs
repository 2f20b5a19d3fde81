//! The CEL that policies and webhooks share: expressions, what they may read, and match conditions.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::Value;

use super::{Authorizer, Request, secrets};
use crate::cel::{self, Access, Program, Scope};
use crate::syntax::Json;

/// The server's `RuntimeCELCostBudgetMatchConditions`.
const CONDITIONS_BUDGET: u64 = 2_500_000;

/// What expressions read that makes a dry-run differ from the real write.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reads {
    /// `request.userInfo` or `authorizer`.
    pub user: bool,
    /// `request.dryRun`, or `request.options`, which shows it too.
    pub dry_run: bool,
    /// Anything of `request`.
    request: bool,
    /// A part of the object that a conversion between versions may change.
    pub(super) content: bool,
}

impl Reads {
    pub(super) fn of<'a>(expressions: impl IntoIterator<Item = &'a Expression>) -> Self {
        let programs: Vec<_> = expressions.into_iter().filter_map(|e| e.program.as_ref().ok()).collect();
        let mentions = |path: &[&str]| programs.iter().any(|program| program.mentions(path));
        let reads_content = |object: &'static str| {
            mentions(&[object, "spec"])
                || mentions(&[object, "status"])
                || mentions(&[object, "metadata", "annotations"])
        };
        Self {
            user: mentions(&["request", "userInfo"]) || mentions(&["authorizer"]),
            dry_run: mentions(&["request", "dryRun"]) || mentions(&["request", "options", "dryRun"]),
            request: mentions(&["request"]),
            content: reads_content("object") || reads_content("oldObject"),
        }
    }
}

/// An expression's text, parsed.
#[derive(Debug)]
pub(super) struct Expression {
    pub(super) text: String,
    pub(super) program: Result<Arc<Program>, cel::Error>,
}

/// Why an expression gave no value.
pub(super) struct Fault {
    pub(super) message: String,
    /// Whether the failure is syncgate's, and so says nothing of the server's answer.
    pub(super) is_ours: bool,
}

impl Expression {
    pub(super) fn compile(text: &Value) -> Self {
        let text = text.text().trim();
        Self { text: text.into(), program: cel::compile(text) }
    }

    /// Its text on one line.
    pub(super) fn brief(&self) -> String {
        self.text.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// Runs it with one of [`Scope`]'s evaluators.
    pub(super) fn run<T>(&self, evaluate: impl FnOnce(&Program) -> Result<T, cel::Error>) -> Result<T, Fault> {
        self.program.as_deref().map_err(Clone::clone).and_then(evaluate).map_err(|error| {
            let verb = if error.is_ours() { "cannot be evaluated here" } else { "fails" };
            Fault { message: format!("`{}` {verb}: {error}", self.brief()), is_ours: error.is_ours() }
        })
    }
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

/// Fails once the evaluations in a scope have cost more than the server allows them together.
pub(super) fn within_budget(scope: &Scope<'_>, budget: u64) -> Result<(), Fault> {
    let message = || "its expressions together cost more than the API server allows".into();
    if scope.spent() > budget { Err(Fault { message: message(), is_ours: false }) } else { Ok(()) }
}

/// `matchConditions`.
#[derive(Debug, PartialEq)]
pub(super) struct Conditions {
    pub(super) expressions: Vec<Expression>,
    reads: Reads,
}

impl Conditions {
    pub(super) fn compile(list: &Value) -> Self {
        let expressions: Vec<_> = list.items().iter().map(|item| Expression::compile(&item["expression"])).collect();
        Self { reads: Reads::of(&expressions), expressions }
    }

    pub(super) fn reads(&self) -> Reads {
        self.reads
    }

    /// Whether all hold. One that is false outweighs the failure of another (`matcher.Match`).
    pub(super) fn hold(&self, scope: &Scope<'_>) -> Result<bool, Fault> {
        let mut results = Vec::new();
        for expression in &self.expressions {
            results.push(expression.run(|program| scope.test(program)));
            within_budget(scope, CONDITIONS_BUDGET)?;
        }
        if results.iter().any(|result| matches!(result, Ok(false))) {
            return Ok(false);
        }
        // One that we cannot evaluate might be false.
        match results.into_iter().filter_map(Result::err).min_by_key(|fault| !fault.is_ours) {
            Some(fault) => Err(Fault { message: format!("the match condition {}", fault.message), ..fault }),
            None => Ok(true),
        }
    }
}

/// The values of CEL's variables for one request.
pub(super) struct Inputs<'a> {
    request: &'a Request<'a>,
    attributes: Cow<'a, Value>,
    objects: [Cow<'a, Value>; 2],
    pub(super) params: Cow<'a, Value>,
    /// `namespaceObject`, which is null for match conditions.
    pub(super) namespace: &'a Value,
}

impl<'a> Inputs<'a> {
    /// For expressions that read `reads`, of a rule that matched `version`.
    pub(super) fn new(request: &'a Request<'a>, version: &str, dry_run: bool, reads: Reads) -> Self {
        Self {
            request,
            attributes: Cow::Owned(if reads.request { request.attributes(version, dry_run) } else { Value::Null }),
            objects: request.objects_as(version),
            params: Cow::Owned(Value::Null),
            namespace: &Value::Null,
        }
    }

    /// The same without any Secret's values, for expressions whose result is shown.
    pub(super) fn redacted(&self) -> Inputs<'_> {
        Inputs {
            request: self.request,
            attributes: Cow::Borrowed(&self.attributes),
            objects: self.objects.each_ref().map(|object| secrets::redacted(object)),
            params: secrets::redacted(&self.params),
            namespace: self.namespace,
        }
    }

    /// Runs `evaluate` in a scope that binds these, a policy's `variables`, and `authorizer` if given (`newActivation`).
    pub(super) fn with_scope<T>(
        &self,
        variables: &[(String, Arc<Program>)],
        authorizer: Option<&Authorizer>,
        evaluate: impl FnOnce(Scope<'_>) -> T,
    ) -> T {
        let Self { request, attributes, objects: [object, old], params, namespace } = self;
        let decide = |access: &Access| authorizer?.decide(access);
        let mut scope = Scope::new(request.version);
        scope.bind("object", object);
        scope.bind("oldObject", old);
        scope.bind("request", attributes);
        scope.bind("params", params);
        scope.bind("namespaceObject", namespace);
        for (name, program) in variables {
            scope.define(name, program);
        }
        if authorizer.is_some() {
            let resource = Access {
                group: request.kind.group.clone(),
                resource: request.kind.plural.clone(),
                namespace: request.stated_namespace().into(),
                name: request.name.into(),
                ..Access::default()
            };
            scope.authorize(&decide, resource);
        }
        evaluate(scope)
    }
}
