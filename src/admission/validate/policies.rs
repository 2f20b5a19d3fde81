//! ValidatingAdmissionPolicies and their bindings.

use super::{expression, match_conditions, rules, typed};
use crate::cel::{Declarations, Expect};
use crate::native::cursor::{At, Seen};
use crate::native::metadata::label_selector;
use crate::syntax::names::{self, Outcome};
use crate::syntax::{Json, Version, split_api_version};

/// The longest `valueExpression` that the server takes.
const MAX_AUDIT_EXPRESSION: usize = 5 << 10;

/// `validateValidatingAdmissionPolicySpec`
pub(super) fn policy(spec: At, version: Version) {
    spec.get("failurePolicy").filled().one_of(&["Fail", "Ignore"]);
    spec.get("paramKind").then(param_kind);
    spec.get("matchConstraints").required().then(|matching| {
        rules::match_resources(matching);
        matching.get("resourceRules").required();
    });

    let declare =
        |authorizer| Declarations::new(version).with_params(spec.get("paramKind").is_set()).with_authorizer(authorizer);
    let mut declarations = declare(true);
    // Match conditions are checked without the variables.
    match_conditions(spec.get("matchConditions"), &declarations);
    for variable in spec.get("variables").items() {
        let name = variable.get("name").required().is(identifier);
        expression(variable.get("expression"), |text| declarations.define(name.text(), text));
    }

    let (validations, annotations) = (spec.get("validations"), spec.get("auditAnnotations"));
    validations.required_if(annotations.is_empty(), "unless there are auditAnnotations");
    let mut seen = Seen::new();
    for (annotation, value) in annotations.at_most_items(20).items().zip(annotations.value.items()) {
        annotation.get("key").required().is(audit_key).unique(value["key"].text(), &mut seen);
        typed(
            annotation.get("valueExpression").at_most_bytes(MAX_AUDIT_EXPRESSION),
            &declarations,
            Expect::StringOrNull,
        );
    }
    for validation in validations.items() {
        typed(validation.get("expression"), &declarations, Expect::Bool);
        let message = validation.get("message");
        let trimmed = message.text().trim();
        message.ensure(message.is_empty() || !trimmed.is_empty(), "must not be blank");
        message.ensure(!trimmed.contains(['\n', '\r']), "must be one line");
        validation.get("reason").filled().one_of(&["Forbidden", "Invalid", "RequestEntityTooLarge"]);
    }
    let declarations = declarations.with_authorizer(false);
    for validation in validations.items() {
        validation.get("messageExpression").nonzero().then(|message| typed(message, &declarations, Expect::String));
    }
}

/// `validateParamKind`
fn param_kind(kind: At) {
    kind.get("apiVersion").required().is(|text| {
        let (group, version) = split_api_version(text);
        names::dns_1035_label(version).and(if group.is_empty() { Ok(()) } else { names::dns_subdomain(group) })
    });
    kind.get("kind").required().is(|text| names::dns_1035_label(&text.to_lowercase()));
}

/// `isCELIdentifier`
fn identifier(name: &str) -> Outcome {
    const RESERVED: &str = "as break const continue else false for function if import in let loop namespace null \
                            package return true var void while";
    let is_word =
        name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') && !name.starts_with(|c: char| c.is_ascii_digit());
    if is_word && !RESERVED.split(' ').any(|word| word == name) { Ok(()) } else { Err("must be a CEL identifier") }
}

/// The server puts the policy's name and a slash before it.
fn audit_key(key: &str) -> Outcome {
    if key.contains('/') { Err("must not hold a slash") } else { names::qualified_name(key) }
}

/// `validateValidatingAdmissionPolicyBindingSpec`
pub(super) fn binding(spec: At) {
    spec.get("policyName").required().is(names::dns_subdomain);
    spec.get("matchResources").then(rules::match_resources);
    spec.get("paramRef").then(|params| {
        let (name, selector) = (params.get("name"), params.get("selector"));
        name.is(names::path_segment).nonzero().forbid_if(selector.is_set(), "beside selector");
        selector.then(label_selector);
        params.ensure(!name.is_empty() || selector.is_set(), "must have a name or a selector");
        params.get("parameterNotFoundAction").required().one_of(&["Allow", "Deny"]);
    });
    let (actions, mut seen) = (spec.get("validationActions").required(), Seen::new());
    for (action, text) in actions.items().zip(actions.value.items()) {
        action.filled().one_of(&["Audit", "Deny", "Warn"]).unique(text.text(), &mut seen);
    }
    actions.ensure(!(seen.contains("Deny") && seen.contains("Warn")), "must not hold both Deny and Warn");
}
