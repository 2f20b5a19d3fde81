//! The LimitRanger plugin. Ranges must be defaulted.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    Operation, Request,
    fields::{CONTAINER_LISTS, Container, items_mut, key_path, map_at},
    resources::{self, Amounts, amounts},
};
use crate::{
    finding::{Code, Finding},
    syntax::{FieldPath, Json, quantity::Quantity},
};

/// Gives a new Pod's containers the default requests and limits (`mergePodResourceRequirements`).
pub fn apply_defaults(ranges: &[&Value], pod: &mut Value) {
    for range in ranges {
        let defaults = |field: &str| -> BTreeMap<&String, &Value> {
            let items = range["spec"]["limits"].items().iter().filter(|item| item["type"] == "Container");
            items.flat_map(|item| item[field].entries()).collect()
        };
        let sides = [("requests", "request", defaults("defaultRequest")), ("limits", "limit", defaults("default"))];
        let Some(spec) = pod.get_mut("spec") else { return };
        let mut notes = Vec::new();
        for (list, noun) in CONTAINER_LISTS.into_iter().zip(["container", "init container"]) {
            for container in items_mut(spec, list) {
                for (side, word, defaults) in &sides {
                    let mut filled = Vec::new();
                    for (&name, &amount) in defaults {
                        let present = map_at(container, &["resources", side]);
                        if !present.contains_key(name) {
                            present.insert(name.clone(), amount.clone());
                            filled.push(name.as_str());
                        }
                    }
                    if !filled.is_empty() {
                        notes.push(format!("{} {word} for {noun} {}", filled.join(", "), container["name"].text()));
                    }
                }
            }
        }
        if !notes.is_empty() {
            let note = format!("LimitRanger plugin set: {}", notes.join("; "));
            map_at(pod, &["metadata", "annotations"]).insert("kubernetes.io/limit-ranger".into(), note.into());
        }
    }
}

/// Appends what a Pod or a PersistentVolumeClaim breaks, each `by` the LimitRange's name.
pub fn check(ranges: &[&Value], request: &Request<'_>, out: &mut Vec<Finding>) {
    if ranges.is_empty() || !request.kind.group.is_empty() || !request.old["metadata"]["deletionTimestamp"].is_null() {
        return;
    }
    let spec = &request.object["spec"];
    let consumers: Vec<_> = match (request.kind.kind.as_str(), request.operation) {
        ("Pod", Operation::Create) => {
            Container::all(spec, &CONTAINER_LISTS).map(Consumer::container).chain([Consumer::pod(spec)]).collect()
        }
        ("PersistentVolumeClaim", Operation::Create | Operation::Update) => vec![Consumer::claim(spec)],
        _ => return,
    };
    for range in ranges {
        let name = range["metadata"]["name"].text();
        for item in range["spec"]["limits"].items() {
            for consumer in consumers.iter().filter(|consumer| item["type"] == consumer.kind) {
                consumer.check(item, name, out);
            }
        }
    }
}

/// What one item of a LimitRange bounds.
struct Consumer {
    /// The item's `type`.
    kind: &'static str,
    description: String,
    requests: Amounts,
    limits: Amounts,
    /// Its `resources` field. A Pod's totals have none.
    field: Option<FieldPath>,
}

impl Consumer {
    fn container(container: Container<'_>) -> Self {
        let resources = &container.value["resources"];
        Self {
            kind: "Container",
            description: format!("container {:?}", container.name()),
            requests: amounts(&resources["requests"]),
            limits: amounts(&resources["limits"]),
            field: Some(container.path("resources")),
        }
    }

    fn pod(spec: &Value) -> Self {
        let [requests, limits] = ["requests", "limits"].map(|side| resources::of_pod(spec, side));
        Self { kind: "Pod", description: "the Pod as a whole".into(), requests, limits, field: None }
    }

    fn claim(spec: &Value) -> Self {
        Self {
            kind: "PersistentVolumeClaim",
            description: "the claim".into(),
            requests: amounts(&spec["resources"]["requests"]),
            limits: Amounts::new(),
            field: Some("spec.resources".into()),
        }
    }

    fn check(&self, item: &Value, range: &str, out: &mut Vec<Finding>) {
        let mut refuse = |side: &str, resource: &str, demand: String| {
            let amounts = if side == "request" { &self.requests } else { &self.limits };
            let has = match amounts.get(resource) {
                Some(amount) => format!("a {resource} {side} of {amount}"),
                None => format!("no {resource} {side}"),
            };
            let field = self.field.as_ref().map(|field| key_path(&*format!("{field}.{side}s"), resource));
            let message = format!("{} has {has}, but LimitRange {range:?} needs {demand}", self.description);
            out.push(Finding::new(Code::LimitRange, message).by(range).at(field.unwrap_or("spec.containers".into())));
        };
        let is_claim = self.kind == "PersistentVolumeClaim";
        let stated = |resource: &str| (self.requests.get(resource).copied(), self.limits.get(resource).copied());

        // `minConstraint`
        for (resource, min) in amounts(&item["min"]) {
            let (request, limit) = stated(&resource);
            if request.is_none_or(|request| request < min) {
                refuse("request", &resource, format!("at least {min}"));
            } else if limit.is_some_and(|limit| limit < min) {
                refuse("limit", &resource, format!("at least {min}"));
            }
        }
        // `maxConstraint`, and `maxRequestConstraint` for a claim
        for (resource, max) in amounts(&item["max"]) {
            let (request, limit) = stated(&resource);
            if !is_claim && limit.is_none_or(|limit| limit > max) {
                refuse("limit", &resource, format!("one of at most {max}"));
            } else if request.map_or(is_claim, |request| request > max) {
                refuse("request", &resource, format!("one of at most {max}"));
            }
        }
        // `limitRequestRatioConstraint`
        for (resource, ratio) in amounts(&item["maxLimitRequestRatio"]).into_iter().filter(|_| !is_claim) {
            let (request, limit) = stated(&resource);
            let (request, limit) = (request.unwrap_or_default(), limit.unwrap_or_default());
            let times = ratio.as_f64();
            if request.sign() == 0 {
                refuse("request", &resource, format!("one above zero, with a limit of at most {times} times as much"));
            } else if limit.sign() == 0 || exceeds_ratio(limit, request, ratio) {
                refuse(
                    "limit",
                    &resource,
                    format!("one above zero and at most {times} times the request of {request}"),
                );
            }
        }
    }
}

/// In floating point, as the server has it, so that a ratio right at the bound rounds the same way.
fn exceeds_ratio(limit: Quantity, request: Quantity, ratio: Quantity) -> bool {
    let scale = if limit.max(request).milli_value() == i64::MAX { Quantity::value } else { Quantity::milli_value };
    scale(limit) as f64 / scale(request) as f64 * 1000.0 > ratio.milli_value() as f64
}
