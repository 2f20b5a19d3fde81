//! Which requests a policy, a binding or a webhook concerns.

use serde_json::{Value, json};

use super::Request;
use super::fields::{contains, covers};
use crate::schema::Kind;
use crate::syntax::{Json, selector};

const GROUP: &str = "admissionregistration.k8s.io";

/// Whether this is a policy or a binding, which neither policies nor webhooks judge.
pub(super) fn is_policy(kind: &Kind) -> bool {
    kind.group == GROUP && kind.kind.contains("AdmissionPolicy")
}

/// Whether this is a webhook configuration, which policies judge and webhooks do not.
pub(super) fn is_webhook_configuration(kind: &Kind) -> bool {
    kind.group == GROUP && kind.kind.ends_with("WebhookConfiguration")
}

/// Rules and selectors, defaulted, so that a manifest's equal those that the server stores for it.
#[derive(Debug, PartialEq)]
pub(super) struct Matcher {
    rules: Vec<Rule>,
    excluded: Vec<Rule>,
    /// `matchPolicy: Equivalent`.
    equivalent: bool,
    /// `None` selects everything.
    namespaces: Option<Value>,
    objects: Option<Value>,
}

impl Matcher {
    /// Reads a webhook, whose rules are its `rules`, or a `MatchResources`, whose rules are its `resourceRules`.
    pub(super) fn read(holder: &Value, rules: &str) -> Self {
        let rules_in = |field: &str| holder[field].items().iter().map(Rule::read).collect();
        let selector_in = |field: &str| Some(&holder[field]).filter(|stated| !selector::is_empty(stated)).cloned();
        Self {
            rules: rules_in(rules),
            excluded: rules_in("excludeResourceRules"),
            equivalent: holder["matchPolicy"] != "Exact",
            namespaces: selector_in("namespaceSelector"),
            objects: selector_in("objectSelector"),
        }
    }

    /// The same, but matching every resource if it has no rules, as a binding does.
    pub(super) fn or_every_resource(mut self) -> Self {
        if self.rules.is_empty() {
            let every = json!({"operations": ["*"], "apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"]});
            self.rules.push(Rule::read(&every));
        }
        self
    }

    pub(super) fn could_match(&self, kind: &Kind) -> bool {
        self.rules.iter().any(|rule| rule.names(kind) && (self.equivalent || covers(&rule.versions, &kind.version)))
    }

    /// The version as which the request matches, if it does (`Matcher.Matches`).
    pub(super) fn matched_version<'a>(&self, request: &Request<'a>) -> Option<&'a str> {
        let version = self.version_in(&self.rules, request)?;
        let is_excluded = self.version_in(&self.excluded, request).is_some();
        (!is_excluded && self.selects_namespace(request) && self.selects_object(request)).then_some(version)
    }

    /// `matchesResourceRules`
    fn version_in<'a>(&self, rules: &[Rule], request: &Request<'a>) -> Option<&'a str> {
        let mut rules = rules.iter().filter(|rule| rule.concerns(request));
        if rules.clone().any(|rule| covers(&rule.versions, &request.kind.version)) {
            return Some(&request.kind.version);
        }
        let others = if self.equivalent { request.other_versions } else { &[] };
        rules.find_map(|rule| others.iter().map(String::as_str).find(|version| covers(&rule.versions, version)))
    }

    pub(super) fn has_object_selector(&self) -> bool {
        self.objects.is_some()
    }

    /// `MatchNamespaceSelector`
    pub(super) fn selects_namespace(&self, request: &Request<'_>) -> bool {
        let namespace = match request.is_namespace() {
            true if request.object.is_null() => request.old,
            true => request.object,
            false if request.kind.namespaced => request.namespace_object,
            false => return true,
        };
        self.namespaces.as_ref().is_none_or(|wanted| selector::matches(wanted, &namespace["metadata"]["labels"]))
    }

    /// `MatchObjectSelector`
    fn selects_object(&self, request: &Request<'_>) -> bool {
        self.objects.as_ref().is_none_or(|wanted| {
            let mut states = [request.object, request.old].into_iter().filter(|state| !state.is_null());
            states.any(|state| selector::matches(wanted, &state["metadata"]["labels"]))
        })
    }
}

#[derive(Debug, PartialEq)]
struct Rule {
    operations: Value,
    groups: Value,
    versions: Value,
    resources: Value,
    /// `None` stands for any.
    names: Option<Value>,
    namespaced: Option<bool>,
}

impl Rule {
    fn read(rule: &Value) -> Self {
        Self {
            operations: rule["operations"].clone(),
            groups: rule["apiGroups"].clone(),
            versions: rule["apiVersions"].clone(),
            resources: rule["resources"].clone(),
            names: Some(&rule["resourceNames"]).filter(|names| !names.items().is_empty()).cloned(),
            namespaced: rule["scope"].as_str().filter(|scope| *scope != "*").map(|scope| scope == "Namespaced"),
        }
    }

    /// Whether it names this kind's resource in some version. `pods/*` names `pods` too.
    fn names(&self, kind: &Kind) -> bool {
        let is_it = |pattern: &Value| {
            let (resource, subresource) = pattern.text().split_once('/').unwrap_or((pattern.text(), ""));
            (resource == "*" || resource == kind.plural) && matches!(subresource, "*" | "")
        };
        covers(&self.groups, &kind.group)
            && self.resources.items().iter().any(is_it)
            && self.namespaced.is_none_or(|namespaced| namespaced == kind.namespaced)
    }

    /// Whether it matches a request in all but its version.
    fn concerns(&self, request: &Request<'_>) -> bool {
        self.names(request.kind)
            && covers(&self.operations, request.operation.name())
            && self.names.as_ref().is_none_or(|names| contains(names, request.name))
    }
}
