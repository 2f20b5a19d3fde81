//! HorizontalPodAutoscalers, in `v1` and `v2`.

use super::cursor::At;
use super::{gates, resources};
use crate::syntax::names::{self, ensure};
use crate::syntax::{Json, split_api_version};

/// Each type of metric, and the field that describes it.
const SOURCES: [(&str, &str); 5] = [
    ("Resource", "resource"),
    ("ContainerResource", "containerResource"),
    ("Pods", "pods"),
    ("Object", "object"),
    ("External", "external"),
];

/// `validateHorizontalPodAutoscalerSpec`.
pub fn autoscaler(object: At) {
    let spec = object.get("spec");
    let metrics = spec.get("metrics");
    let can_wake = metrics.items().any(|metric| matches!(metric["type"].text(), "Object" | "External"));
    let least = spec.get("minReplicas").at_least(i64::from(!(can_wake && spec.has(gates::HPA_SCALE_TO_ZERO))));
    let most = spec.get("maxReplicas").required().at_least(1);
    most.ensure(most.int().is_none() || most.int() >= least.int(), "must be at least `minReplicas`");
    let target = spec.get("scaleTargetRef");
    reference(target, target["kind"] != "ReplicationController");
    spec.get("targetCPUUtilizationPercentage").at_least(1);
    metrics.each(metric);
    spec.get("behavior").fields().for_each(|(_, rules)| scaling_rules(rules));
}

fn reference(reference: At, needs_group: bool) {
    reference.get("kind").required().is(names::path_segment);
    reference.get("name").required().is(names::path_segment);
    if reference.has(gates::SCALE_TARGET_GROUP_CHECKED) {
        reference.get("apiVersion").required_if(needs_group, "").is(|text| {
            let (group, version) = split_api_version(text);
            ensure(
                !(version.contains('/') || needs_group && group.is_empty()),
                "must be a group and version, such as apps/v1",
            )
        });
    }
}

/// `validateMetricSpec`.
fn metric(metric: At) {
    let kind = metric.get("type").required().one_of(&SOURCES.map(|(kind, _)| kind)).text();
    let Some((_, name)) = SOURCES.into_iter().find(|(known, _)| *known == kind) else { return };
    for (_, other) in SOURCES.into_iter().filter(|(_, other)| *other != name) {
        metric.get(other).forbid_if(true, format_args!("when `type` is {kind}"));
    }
    let source = metric.get(name).required_if(true, "for this `type`");
    let target = source.get("target");
    target.get("type").required().one_of(&["Utilization", "Value", "AverageValue"]);
    let (value, average) = (target.get("value"), target.get("averageValue"));
    let utilization = target.get("averageUtilization").at_least(1);
    for amount in [value, average] {
        amount.ensure(amount.quantity().is_none_or(|amount| amount.sign() > 0), "must be more than zero");
    }
    if matches!(kind, "Resource" | "ContainerResource") {
        let resource = source.get("name").required();
        utilization.required_if(!average.is_set(), "without `averageValue`");
        average.forbid_if(utilization.is_set(), "together with `averageUtilization`");
        if kind == "ContainerResource" {
            resource.is(resources::container_name);
            source.get("container").required().is(names::dns_label);
        }
        return;
    }
    source.get("metric").get("name").required().is(names::path_segment);
    average.required_if(kind == "Pods" || !value.is_set(), if kind == "Pods" { "" } else { "without `value`" });
    value.forbid_if(kind == "External" && average.is_set(), "together with `averageValue`");
    if kind == "Object" {
        reference(source.get("describedObject"), false);
    }
}

/// `validateScalingRules`.
fn scaling_rules(rules: At) {
    rules.get("stabilizationWindowSeconds").within(0..=3600);
    rules.get("selectPolicy").filled().one_of(&["Max", "Min", "Disabled"]);
    let tolerance = rules.get("tolerance").since(gates::HPA_CONFIGURABLE_TOLERANCE);
    tolerance.ensure(tolerance.quantity().is_none_or(|amount| amount.sign() >= 0), "must not be negative");
    rules.get("policies").then(|policies| {
        policies.required().each(|policy| {
            policy.get("type").required().one_of(&["Pods", "Percent"]);
            policy.get("value").required().at_least(1);
            policy.get("periodSeconds").required().within(1..=1800);
        });
    });
}
