//! Where Pods run: affinity, tolerations, spreading, and priority and runtime classes.

use serde_json::Value;

use super::cursor::{At, Quoted, Seen};
use super::{gates, metadata, resources};
use crate::syntax::Json;
use crate::syntax::names::{self, ensure};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

/// `validateAffinity`. `labels` are those of a new Pod, and null for a template or an update.
pub fn affinity(affinity: At, labels: &Value) {
    let nodes = affinity.get("nodeAffinity");
    nodes.get(REQUIRED).then(node_selector);
    nodes.get(PREFERRED).each(|preference| {
        preference.get("weight").required().within(1..=100);
        node_term(preference.get("preference"), false);
    });
    for pods in [affinity.get("podAffinity"), affinity.get("podAntiAffinity")] {
        pods.get(REQUIRED).each(|term| pod_term(term, labels));
        pods.get(PREFERRED).each(|preference| {
            preference.get("weight").required().within(1..=100);
            pod_term(preference.get("podAffinityTerm"), labels);
        });
    }
}

/// `ValidateNodeSelector`.
pub fn node_selector(selector: At) {
    selector.get("nodeSelectorTerms").required().each(|term| node_term(term, true));
}

fn node_term(term: At, is_required: bool) {
    term.get("matchExpressions").each(|requirement| {
        requirement.get("key").required().is(names::qualified_name);
        requirement.get("operator").required();
        metadata::operands(requirement);
        let values = requirement.get("values").when(is_required).since(gates::NODE_AFFINITY_VALUES_CHECKED);
        values.each(|value| _ = value.is(names::label_value));
    });
    term.get("matchFields").each(|requirement| {
        requirement.get("key").required().one_of(&["metadata.name"]);
        requirement.get("operator").required().one_of(&["In", "NotIn"]);
        requirement.get("values").required().at_most_items(1).each_is(names::dns_subdomain);
    });
}

/// `validatePodAffinityTerm`.
fn pod_term(term: At, labels: &Value) {
    term.get("labelSelector").then(metadata::label_selector);
    term.get("namespaceSelector").then(metadata::label_selector);
    term.get("namespaces").each_is(names::dns_label);
    term.get("topologyKey").required().is(names::qualified_name);
    if term.has(gates::MATCH_LABEL_KEYS_IN_POD_AFFINITY) {
        let mismatched: Seen<_> = term["mismatchLabelKeys"].items().iter().map(Json::text).collect();
        label_keys(term, "mismatchLabelKeys");
        label_keys(term, "matchLabelKeys");
        keys_are_not_selected_twice(term, |key| labels.get(key).is_some());
        term.get("matchLabelKeys").each(|key| {
            key.is(|key| ensure(!mismatched.contains(key), "must not be in `mismatchLabelKeys` as well"));
        });
    }
}

fn label_keys(term: At, list: &str) {
    let keys = term.get(list).nonzero().forbid_if(term["labelSelector"].is_null(), "without a `labelSelector`");
    keys.each_is(names::qualified_name);
}

/// The server adds an expression to a new Pod's selector for each of `matchLabelKeys` that `is_added`, and then
/// refuses such a key if the selector has it twice.
fn keys_are_not_selected_twice(term: At, is_added: impl Fn(&str) -> bool) {
    let keys = term.get("matchLabelKeys");
    if keys.is_empty() {
        return;
    }
    let selector = &term["labelSelector"];
    let mut selected: Seen<_> = selector["matchLabels"].entries().map(|(key, _)| key.as_str()).collect();
    let written = selector["matchExpressions"].items().iter().map(|requirement| requirement["key"].text());
    let mut listed = Seen::new();
    let is_merged = term.has(gates::TOPOLOGY_SPREAD_SELECTOR_MERGE) || term["maxSkew"].is_null();
    let added = keys.items().map(At::text).filter(|key| is_added(key) && (is_merged || listed.insert(*key)));
    let repeated: Seen<_> = written.chain(added).filter(|key| !selected.insert(key)).collect();
    keys.each(|key| _ = key.is(|key| ensure(!repeated.contains(key), "must not be in `labelSelector` as well")));
}

/// `validateTopologySpreadConstraints`.
pub fn spread_constraints(list: At, labels: &Value) {
    let mut seen = Seen::new();
    for constraint in list.items() {
        constraint.get("maxSkew").required().at_least(1);
        let (key, action) = (constraint.value["topologyKey"].text(), constraint.value["whenUnsatisfiable"].text());
        constraint.requires(&["topologyKey", "whenUnsatisfiable"]);
        constraint.unique_by((key, action), &mut seen, format_args!("{} with {}", Quoted(key), Quoted(action)));
        let domains = constraint.get("minDomains").at_least(1);
        domains.forbid_if(action == "ScheduleAnyway", "unless `whenUnsatisfiable` is DoNotSchedule");
        constraint.get("nodeAffinityPolicy").filled();
        constraint.get("nodeTaintsPolicy").filled();
        constraint.get("labelSelector").then(metadata::label_selector);
        label_keys(constraint, "matchLabelKeys");
        let is_merged = constraint.has(gates::TOPOLOGY_SPREAD_SELECTOR_MERGE);
        keys_are_not_selected_twice(constraint, |key| !is_merged || labels.get(key).is_some());
    }
}

/// `ValidateTolerations`.
pub fn toleration(toleration: At) {
    let key = toleration.get("key").is(names::qualified_name);
    let operator = toleration.get("operator").one_of(&["Equal", "Exists"]);
    let exists = operator.text() == "Exists";
    operator.ensure(exists || !key.is_empty(), "must be Exists when there is no `key`");
    toleration.get("value").nonzero().forbid_if(exists, "when `operator` is Exists").is(names::label_value);
    let evicts = toleration["effect"] == "NoExecute";
    toleration
        .get("effect")
        .ensure(evicts || toleration["tolerationSeconds"].is_null(), "must be NoExecute with `tolerationSeconds`");
}

/// `ValidatePriorityClass`.
pub fn priority_class(class: At) {
    let (metadata, value) = (class.get("metadata"), class.get("value"));
    let name = metadata.get("name");
    let system_value = match name.text() {
        "system-node-critical" => Some(2_000_001_000),
        "system-cluster-critical" => Some(2_000_000_000),
        _ => None,
    };
    if name.text().starts_with("system-") {
        let is_known = system_value.is_some() && system_value == value.int() && !class["globalDefault"].is_true();
        name.ensure(is_known, "must not start with \"system-\", which is kept for Kubernetes' own classes");
    } else {
        value.within(i32::MIN.into()..=1_000_000_000);
    }
    value.immutable();
    class.get("preemptionPolicy").filled().immutable();
}

/// `ValidateRuntimeClass`.
pub fn runtime_class(class: At) {
    class.get("handler").required().is(names::dns_label).immutable();
    resources::list(class.get("overhead").get("podFixed"));
    let scheduling = class.get("scheduling");
    metadata::labels(scheduling.get("nodeSelector"));
    let tolerations = scheduling.get("tolerations");
    let mut seen = Seen::new();
    for item in tolerations.items() {
        toleration(item);
        let identity = ["key", "operator", "value", "effect"].map(|name| item.value[name].text());
        item.unique_by(identity, &mut seen, "this toleration");
    }
}
