//! What the server demands of policies, bindings and webhook configurations (`pkg/apis/admissionregistration/validation`).

mod policies;
mod rules;
mod webhooks;

use serde_json::Value;

use crate::cel::{self, Declarations, Expect};
use crate::finding::{Code, Finding};
use crate::native::cursor::{At, Run, Seen};
use crate::schema::Kind;
use crate::syntax::{Trail, Version, names};

/// Appends the faults for which the server would refuse a policy, a binding or a webhook configuration.
pub fn validate(kind: &Kind, object: &Value, version: Version, out: &mut Vec<Finding>) {
    let run = Run::new(version, None);
    let root = run.at(object, Trail::Root);
    match kind.kind.as_str() {
        "ValidatingAdmissionPolicy" => policies::policy(root.get("spec"), version),
        "ValidatingAdmissionPolicyBinding" => policies::binding(root.get("spec")),
        "ValidatingWebhookConfiguration" | "MutatingWebhookConfiguration" => {
            webhooks::all(root.get("webhooks"), version)
        }
        _ => {}
    }
    out.extend(run.finish());
}

/// `validateMatchConditions`
fn match_conditions(conditions: At, declarations: &Declarations) {
    conditions.at_most_items(64);
    let mut seen = Seen::new();
    for condition in conditions.items() {
        let name = condition.value["name"].as_str().unwrap_or_default();
        condition.get("name").required().is(names::qualified_name).unique(name, &mut seen);
        typed(condition.get("expression"), declarations, Expect::Bool);
    }
}

/// Requires an expression that compiles. One that is past a limit of ours is left to the server.
fn expression(at: At, compile: impl FnOnce(&str) -> Result<(), cel::Error>) {
    if at.text().trim().is_empty() {
        at.required().ensure(at.is_empty(), "must not be blank");
    } else if let Err(error) = compile(at.text().trim()) {
        at.report(if error.is_ours() { Code::EvaluationLimit } else { Code::InvalidExpression }, error);
    }
}

/// Requires the expression in this field to have a type.
fn typed(at: At, declarations: &Declarations, expect: Expect) {
    expression(at, |text| declarations.check(text, expect));
}
