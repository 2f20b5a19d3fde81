//! Judging one request by one policy and binding: the server's `dispatcher.Dispatch` and `validator.Validate`.

use std::borrow::Cow;

use serde_json::Value;

use super::{Binding, Policy, Validation};
use crate::admission::expressions::{Fault, Inputs, within_budget};
use crate::admission::{Authorizer, Request};
use crate::finding::{Code, Finding, Severity};

/// The server's `RuntimeCELCostBudget`.
const BUDGET: u64 = 10_000_000;

/// The parameters that the engine found.
#[derive(Clone, Copy, Debug)]
pub enum Params<'a> {
    /// The policy takes none.
    NotUsed,
    /// The cluster does not serve the `paramKind`.
    UnknownKind,
    /// The objects that [`Binding::param_ref`] selects, and whether their kind is namespaced.
    Found(&'a [Value], bool),
}

/// Appends every denial and warning of a matching policy and binding, each `by` the policy's name.
pub fn evaluate(
    policy: &Policy,
    binding: &Binding,
    params: Params<'_>,
    request: &Request<'_>,
    authorizer: &Authorizer,
    out: &mut Vec<Finding>,
) {
    let Some(version) = policy.matcher.matched_version(request) else { return };
    let mut judge = Judge { policy, binding, authorizer, out };
    let params = match judge.select(params, request) {
        Ok([]) => return,
        Ok(params) => params,
        Err(message) => return judge.fail(Fault { message, is_ours: false }, Consequence::Denial),
    };
    if version != request.kind.version && !request.plain_conversion && policy.reads.content {
        let message = format!("the policy reads this object as version {version}, and only the server can convert it");
        return judge.report(Code::NotChecked, message, Consequence::Actions);
    }
    let mut inputs = Inputs::new(request, version, false, policy.reads);
    for param in params {
        inputs.params = Cow::Borrowed(param);
        if let Err(fault) = judge.judge(&mut inputs, request.namespace_object) {
            judge.fail(fault, Consequence::Actions);
        }
    }
}

/// What comes of a failure.
#[derive(Clone, Copy, PartialEq)]
enum Consequence {
    /// What the binding's `validationActions` say.
    Actions,
    /// A denial, whatever they say.
    Denial,
}

struct Judge<'a> {
    policy: &'a Policy,
    binding: &'a Binding,
    authorizer: &'a Authorizer,
    out: &'a mut Vec<Finding>,
}

impl Judge<'_> {
    /// The value of `params` for each evaluation, or how the pair is misconfigured (`CollectParams`).
    fn select<'p>(&self, params: Params<'p>, request: &Request<'_>) -> Result<&'p [Value], String> {
        const NONE: &[Value] = &[Value::Null];
        let Some((api_version, kind)) = &self.policy.param_kind else { return Ok(NONE) };
        let (found, is_namespaced) = match params {
            Params::UnknownKind => return Err(format!("its paramKind, {kind} in {api_version}, is not served")),
            Params::Found(found, is_namespaced) if self.binding.params.is_some() => (found, is_namespaced),
            _ => return Ok(NONE),
        };
        let problem = match self.binding.param_ref(request, is_namespaced) {
            Some(_) if !found.is_empty() || !self.binding.needs_params => return Ok(found),
            Some(place) => {
                let namespace =
                    if is_namespaced { format!(" in namespace {:?}", place.namespace) } else { String::new() };
                match place.name.as_str() {
                    "" => format!("needs a {kind}{namespace} that matches its selector, and there is none"),
                    name => format!("needs the {kind} {name:?}{namespace}, which does not exist"),
                }
            }
            None if is_namespaced => format!("names no namespace for its {kind}, and this object is in none"),
            None => format!("names a namespace for its {kind}, which is cluster-scoped"),
        };
        Err(format!("binding {:?} {problem}", self.binding.name))
    }

    /// Evaluates with one parameter. `Err` is a failure of the whole, which takes the place of all decisions.
    fn judge<'i>(&mut self, inputs: &mut Inputs<'i>, namespace: &'i Value) -> Result<(), Fault> {
        let Policy { variables, conditions, validations, audit_values, unparsed, .. } = self.policy;
        if let Some(variable) = unparsed {
            variable.run(|_| Ok(())).map_err(|fault| Fault { is_ours: true, ..fault })?;
        }
        inputs.namespace = &Value::Null;
        if !conditions.expressions.is_empty()
            && !inputs.with_scope(variables, Some(self.authorizer), |scope| conditions.hold(&scope))?
        {
            return Ok(());
        }
        inputs.namespace = namespace;

        let mut failures = Vec::new();
        inputs.with_scope(variables, Some(self.authorizer), |scope| {
            validations.iter().try_for_each(|validation| {
                match validation.expression.run(|program| scope.test(program)) {
                    Ok(true) => {}
                    outcome => failures.push((validation, outcome.err())),
                }
                within_budget(&scope, BUDGET)
            })
        })?;
        let mut audit_faults = Vec::new();
        if !audit_values.is_empty() {
            inputs.with_scope(variables, None, |scope| {
                audit_values.iter().try_for_each(|value| {
                    audit_faults.extend(value.run(|program| scope.text(program)).err());
                    within_budget(&scope, BUDGET)
                })
            })?;
        }

        if !failures.is_empty() {
            inputs.redacted().with_scope(variables, None, |scope| {
                for (validation, fault) in failures {
                    match fault {
                        Some(fault) => self.fail(fault, Consequence::Actions),
                        None => self.report(Code::PolicyDenied, validation.explain(&scope), Consequence::Actions),
                    }
                }
            });
        }
        for fault in audit_faults {
            self.fail(
                Fault { message: format!("the audit annotation {}", fault.message), ..fault },
                Consequence::Denial,
            );
        }
        Ok(())
    }

    /// Applies the failure policy.
    fn fail(&mut self, fault: Fault, consequence: Consequence) {
        let is_ignored = self.policy.ignore_failure;
        if fault.is_ours && !(is_ignored && consequence == Consequence::Denial) {
            self.report(Code::EvaluationLimit, fault.message, consequence);
        } else if !is_ignored {
            self.report(Code::PolicyDenied, fault.message, consequence);
        }
    }

    /// A binding that only audits shows nothing to whoever applies.
    fn report(&mut self, code: Code, message: String, consequence: Consequence) {
        let finding = if consequence == Consequence::Denial || self.binding.denies {
            Finding::new(code, message)
        } else if self.binding.warns {
            let code = if code == Code::PolicyDenied { Code::ServerWarning } else { code };
            Finding::new(code, message).severity(Severity::Warning)
        } else {
            return;
        };
        self.out.push(finding.by(&self.policy.name));
    }
}

impl Validation {
    fn explain(&self, scope: &crate::cel::Scope<'_>) -> String {
        let computed =
            self.message_expression.as_ref().and_then(|message| scope.message(message.program.as_ref().ok()?));
        computed.unwrap_or_else(|| match self.message.as_str() {
            "" => format!("failed expression: {}", self.expression.brief()),
            message => message.into(),
        })
    }
}
