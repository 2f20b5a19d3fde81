//! ValidatingAdmissionPolicies.

mod evaluate;

use std::sync::Arc;

pub use evaluate::{Params, evaluate};
use serde_json::Value;

use super::expressions::{Conditions, Expression};
use super::matching::{Matcher, is_policy};
pub use super::validate::validate;
use super::{Reads, Request, fields::contains};
use crate::cel::Program;
use crate::schema::Kind;
use crate::syntax::Json;

/// A compiled policy, from a stored object or an undefaulted manifest.
#[derive(Debug)]
pub struct Policy {
    /// Its name.
    pub name: String,
    /// The `apiVersion` and `kind` of its parameters.
    pub param_kind: Option<(String, String)>,
    matcher: Matcher,
    /// `failurePolicy: Ignore`.
    ignore_failure: bool,
    conditions: Conditions,
    variables: Vec<(String, Arc<Program>)>,
    /// A variable that we cannot parse. The server stores no policy with one that it cannot.
    unparsed: Option<Expression>,
    validations: Vec<Validation>,
    audit_values: Vec<Expression>,
    reads: Reads,
}

#[derive(Debug)]
struct Validation {
    expression: Expression,
    message: String,
    message_expression: Option<Expression>,
}

/// A binding, likewise.
#[derive(Debug)]
pub struct Binding {
    /// Its name.
    pub name: String,
    /// Its policy's name.
    pub policy: String,
    matcher: Matcher,
    /// As it is written, so its namespace may be empty for the request's.
    params: Option<ParamRef>,
    needs_params: bool,
    denies: bool,
    warns: bool,
}

/// Where a binding's parameters are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParamRef {
    /// Empty for a cluster-scoped kind.
    pub namespace: String,
    /// One object's name, or empty.
    pub name: String,
    /// Or a label selector.
    pub selector: Value,
}

impl Policy {
    /// Compiles a policy.
    pub fn compile(policy: &Value) -> Self {
        let spec = &policy["spec"];
        let expressions = |list: &str, field: &str| -> Vec<_> {
            spec[list].items().iter().map(|item| Expression::compile(&item[field])).collect()
        };
        let validation = |item: &Value| Validation {
            expression: Expression::compile(&item["expression"]),
            message: item["message"].text().trim().into(),
            message_expression: item.get("messageExpression").filter(|text| text != &"").map(Expression::compile),
        };
        let conditions = Conditions::compile(&spec["matchConditions"]);
        let variables = expressions("variables", "expression");
        let validations: Vec<_> = spec["validations"].items().iter().map(validation).collect();
        let audit_values = expressions("auditAnnotations", "valueExpression");
        let of_validations = validations.iter().flat_map(|v| [&v.expression].into_iter().chain(&v.message_expression));
        let reads = Reads::of(of_validations.chain(&conditions.expressions).chain(&variables).chain(&audit_values));

        let named = spec["variables"].items().iter().map(|variable| variable["name"].text()).zip(&variables);
        let param_kind = spec.get("paramKind").filter(|kind| kind.is_object());
        Self {
            name: policy["metadata"]["name"].text().into(),
            param_kind: param_kind.map(|kind| (kind["apiVersion"].text().into(), kind["kind"].text().into())),
            matcher: Matcher::read(&spec["matchConstraints"], "resourceRules"),
            ignore_failure: spec["failurePolicy"] == "Ignore",
            conditions,
            variables: named.filter_map(|(name, value)| Some((name.into(), value.program.clone().ok()?))).collect(),
            unparsed: variables.into_iter().find(|variable| variable.program.is_err()),
            validations,
            audit_values,
            reads,
        }
    }

    /// Whether any expression reads who writes (`request.userInfo`, `authorizer`) or `request.dryRun`.
    pub fn reads(&self) -> Reads {
        self.reads
    }

    /// Whether its own rules and selectors match the request. If its `paramKind` is not served, that is enough for it to
    /// fail, whatever its bindings match.
    pub fn constrains(&self, request: &Request<'_>) -> bool {
        !is_policy(request.kind) && self.matcher.matched_version(request).is_some()
    }
}

impl Binding {
    /// Reads a binding.
    pub fn compile(binding: &Value) -> Self {
        let (spec, params) = (&binding["spec"], &binding["spec"]["paramRef"]);
        Self {
            name: binding["metadata"]["name"].text().into(),
            policy: spec["policyName"].text().into(),
            matcher: Matcher::read(&spec["matchResources"], "resourceRules").or_every_resource(),
            params: params.is_object().then(|| ParamRef {
                namespace: params["namespace"].text().into(),
                name: params["name"].text().into(),
                selector: params["selector"].clone(),
            }),
            needs_params: params["parameterNotFoundAction"] == "Deny",
            denies: contains(&spec["validationActions"], "Deny"),
            warns: contains(&spec["validationActions"], "Warn"),
        }
    }

    /// Where its parameters are for this request. `None` if it names none, or names them wrongly for their scope.
    pub fn param_ref(&self, request: &Request<'_>, param_is_namespaced: bool) -> Option<ParamRef> {
        let mut place = self.params.clone()?;
        if param_is_namespaced && place.namespace.is_empty() {
            place.namespace = request.stated_namespace().into();
        }
        (param_is_namespaced != place.namespace.is_empty()).then_some(place)
    }
}

/// Whether the resource rules of the policy could match this kind at all: a cheap test that needs no object.
pub fn could_match(policy: &Policy, kind: &Kind) -> bool {
    !is_policy(kind) && policy.matcher.could_match(kind)
}

/// Whether the rules and selectors of both match the request.
pub fn matches(policy: &Policy, binding: &Binding, request: &Request<'_>) -> bool {
    policy.constrains(request) && binding.matcher.matched_version(request).is_some()
}
