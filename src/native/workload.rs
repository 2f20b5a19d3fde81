//! The controllers of long-running Pods, and their disruption budgets.

use serde_json::Value;

use super::cursor::At;
use super::{gates, metadata, pod, storage};
use crate::finding::Code;
use crate::syntax::names::{self, ensure};
use crate::syntax::{Json, selector};

pub fn pod_template(object: At) {
    pod::template(object.get("template"), None);
}

/// What every `apps` controller has, apart from its Pods' spec.
fn controller(spec: At) {
    spec.get("replicas").at_least(0);
    spec.get("minReadySeconds").at_least(0);
    let selector = spec.get("selector").required();
    let is_empty = selector.value.is_object() && selector::is_empty(selector.value);
    selector.ensure(!is_empty, "must not be empty: it would select every Pod in the namespace");
    selector.immutable();
    selects_template(spec);
    runs_forever(spec.get("template").get("spec"));
}

/// Checks that `selector` is valid, and selects the Pods of `template`.
pub fn selects_template(spec: At) {
    let selector = spec.get("selector");
    let before = selector.findings();
    metadata::label_selector(selector);
    if selector.value.is_object() && selector.findings() == before {
        labels_match(spec, |labels| selector::matches(selector.value, labels));
    }
}

fn labels_match(spec: At, matches: impl FnOnce(&Value) -> bool) {
    let labels = &spec["template"]["metadata"]["labels"];
    let is_text = |map: &Value| map.entries().all(|(_, value)| value.is_string() || value.is_null());
    if !matches(labels) && is_text(labels) && is_text(&spec["selector"]["matchLabels"]) {
        let message = "the template's labels do not match `selector`, so the controller would not own its own Pods";
        spec.get("template").get("metadata").get("labels").report(Code::InvalidValue, message);
    }
}

fn runs_forever(pod_spec: At) {
    pod_spec.get("restartPolicy").one_of(&["Always"]);
    pod_spec.get("activeDeadlineSeconds").forbid_if(true, "on Pods that are always restarted");
}

/// A count or a percentage (`ValidatePositiveIntOrPercent`). Returns its number.
fn count_or_percent(field: At) -> Option<i64> {
    let Some(text) = field.value.as_str() else { return field.at_least(0).int() };
    let digits =
        text.strip_suffix('%').filter(|digits| !digits.is_empty() && digits.bytes().all(|b| b.is_ascii_digit()));
    field.judge("", text, |_| {
        ensure(digits.is_some(), "must be a percentage such as \"25%\", or a number without quotes")
    });
    digits.map(|digits| digits.parse().unwrap_or(i64::MAX))
}

/// A count, or a percentage of at most 100.
fn share(field: At) -> Option<i64> {
    let number = count_or_percent(field);
    field.ensure(!field.value.is_string() || number <= Some(100), "must be at most 100%");
    number
}

pub fn replica_set(object: At) {
    let spec = object.get("spec");
    controller(spec);
    pod::template(spec.get("template"), None);
}

/// `ValidateDeploymentSpec`.
pub fn deployment(object: At) {
    replica_set(object);
    let spec = object.get("spec");
    spec.get("revisionHistoryLimit").at_least(0);
    let deadline = spec.get("progressDeadlineSeconds").at_least(0);
    let is_longer = deadline.int().unwrap_or(600) > spec["minReadySeconds"].as_i64().unwrap_or(0);
    deadline.ensure(is_longer, "must be more than `minReadySeconds`; its default is 600");
    let strategy = spec.get("strategy");
    strategy.get("rollingUpdate").forbid_if(strategy["type"] == "Recreate", "when `type` is Recreate").then(
        |rolling| {
            let unavailable = rolling.get("maxUnavailable");
            let is_stuck = [share(unavailable), count_or_percent(rolling.get("maxSurge"))] == [Some(0); 2];
            unavailable.ensure(!is_stuck, "must not be 0 when `maxSurge` is 0");
        },
    );
}

/// `ValidateDaemonSetSpec`.
pub fn daemon_set(object: At) {
    replica_set(object);
    let spec = object.get("spec");
    spec.get("revisionHistoryLimit").at_least(0);
    let strategy = spec.get("updateStrategy");
    strategy.get("rollingUpdate").when(strategy["type"] != "OnDelete").then(|rolling| {
        let (unavailable, surge) = (rolling.get("maxUnavailable"), rolling.get("maxSurge"));
        let number = |field: At, default| if field.is_set() { share(field) } else { Some(default) };
        match (number(unavailable, 1), number(surge, 0)) {
            (Some(0), Some(0)) => _ = unavailable.ensure(false, "must not be 0 when `maxSurge` is 0"),
            (Some(1..), Some(1..)) => {
                _ = surge.ensure(false, "must be 0 unless `maxUnavailable` is 0; its default is 1")
            }
            _ => {}
        }
    });
}

/// `ValidateStatefulSetSpec`.
pub fn stateful_set(object: At) {
    let spec = object.get("spec");
    controller(spec);
    let claims = spec.get("volumeClaimTemplates");
    if spec.has(gates::STATEFUL_SET_TEMPLATES_CHECKED) {
        pod::template(spec.get("template"), Some(claims.value.items()));
        claims.each(|claim| {
            claim.get("metadata").get("name").required().is(names::dns_label);
            storage::claim_template_spec(claim.get("spec"));
        });
    } else {
        pod::template_metadata(spec.get("template"));
    }
    spec.get("serviceName").since(gates::STATEFUL_SET_SERVICE_CHECKED).is(names::dns_label);
    spec.get("ordinals").get("start").at_least(0);
    for (_, policy) in spec.get("persistentVolumeClaimRetentionPolicy").fields() {
        policy.one_of(&["Retain", "Delete"]);
    }
    let strategy = spec.get("updateStrategy");
    strategy.get("rollingUpdate").forbid_if(strategy["type"] == "OnDelete", "when `type` is OnDelete").then(
        |rolling| {
            rolling.get("partition").at_least(0);
            let unavailable = rolling.get("maxUnavailable").since(gates::MAX_UNAVAILABLE_STATEFUL_SET);
            unavailable.ensure(share(unavailable) != Some(0), "must not be 0");
        },
    );
    let mutable = [
        "minReadySeconds",
        "ordinals",
        "persistentVolumeClaimRetentionPolicy",
        "replicas",
        "revisionHistoryLimit",
        "selector",
        "template",
        "updateStrategy",
    ];
    spec.immutable_except(&mutable, "once the StatefulSet exists");
    spec.get("revisionHistoryLimit")
        .immutable_if(!spec.has(gates::STATEFUL_SET_HISTORY_MUTABLE), "once the StatefulSet exists");
}

/// `ValidateReplicationControllerSpec`. The selector defaults to the template's labels.
pub fn replication_controller(object: At) {
    let spec = object.get("spec");
    spec.get("replicas").at_least(0);
    spec.get("minReadySeconds").at_least(0);
    let (selector, template) = (spec.get("selector"), spec.get("template").required());
    if selector.entries().next().is_none() && template["metadata"]["labels"].entries().next().is_none() {
        selector.report(Code::MissingField, "`selector` is required when the template has no labels");
    }
    template.then(|template| {
        labels_match(spec, |labels| selector::has_labels(selector.value, labels));
        pod::template(template, None);
        runs_forever(template.get("spec"));
    });
}

/// `ValidatePodDisruptionBudgetSpec`.
pub fn disruption_budget(object: At) {
    let spec = object.get("spec");
    spec.at_most_one_of(&["minAvailable", "maxUnavailable"]);
    share(spec.get("minAvailable"));
    share(spec.get("maxUnavailable"));
    spec.get("selector").then(metadata::label_selector);
    spec.get("unhealthyPodEvictionPolicy").filled();
}
