//! What an object uses of a quota (`pkg/quota/v1/evaluator/core`).

use serde_json::Value;

use crate::{
    admission::resources::{self, Amounts, add, amounts, raise},
    syntax::{Json, quantity::Quantity},
};

const STORAGE_CLASS: &str = ".storageclass.storage.k8s.io/";
const DEVICE_CLASS: &str = ".deviceclass.resource.k8s.io/devices";
/// What a request for all of a class's devices is charged: the most that a claim can hold.
const ALL_DEVICES: i64 = 32;
/// The core resources whose count also goes by their bare name.
const BARE_COUNTS: [&str; 7] =
    ["configmaps", "persistentvolumeclaims", "pods", "replicationcontrollers", "resourcequotas", "secrets", "services"];

/// The group and plural of the objects that use what a key of `spec.hard` names.
pub(super) fn consumer_of(name: &str) -> Option<(&str, &str)> {
    if let Some(counted) = name.strip_prefix("count/") {
        let (plural, group) = counted.split_once('.').unwrap_or((counted, ""));
        // Events are exempt (`DefaultIgnoredResources`).
        return (!matches!((group, plural), ("" | "events.k8s.io", "events"))).then_some((group, plural));
    }
    Some(match name {
        _ if BARE_COUNTS.contains(&name) => ("", name),
        "services.nodeports" | "services.loadbalancers" => ("", "services"),
        _ if name == "requests.storage" || name.contains(STORAGE_CLASS) => ("", "persistentvolumeclaims"),
        _ if name.ends_with(DEVICE_CLASS) => ("resource.k8s.io", "resourceclaims"),
        _ if is_compute(name) || name.starts_with("requests.") || name.starts_with("limits.") => ("", "pods"),
        _ => return None,
    })
}

/// What one object uses, by key of `spec.hard`.
pub(super) fn of((group, plural): (&str, &str), object: &Value) -> Amounts {
    let count = if group.is_empty() { format!("count/{plural}") } else { format!("count/{plural}.{group}") };
    let mut usage = Amounts::new();
    if consumer_of(&count).is_none() {
        return usage;
    }
    usage.insert(count, 1.into());
    if (group, plural) == ("", "pods") && matches!(object["status"]["phase"].text(), "Succeeded" | "Failed") {
        return usage;
    }
    if group.is_empty() && BARE_COUNTS.contains(&plural) {
        usage.insert(plural.into(), 1.into());
    }
    match (group, plural) {
        ("", "pods") => pod(&object["spec"], &mut usage),
        ("", "services") => service(&object["spec"], &mut usage),
        ("", "persistentvolumeclaims") => volume_claim(object, &mut usage),
        ("resource.k8s.io", "resourceclaims") => device_claim(&object["spec"], &mut usage),
        _ => {}
    }
    usage
}

/// Whether a request for this resource also goes by its bare name.
fn is_compute(name: &str) -> bool {
    matches!(name, "cpu" | "memory" | "ephemeral-storage") || name.starts_with("hugepages-")
}

fn pod(spec: &Value, usage: &mut Amounts) {
    let overhead = amounts(&spec["overhead"]);
    for (name, limit) in resources::of_pod(spec, "limits") {
        if matches!(name.as_str(), "cpu" | "memory" | "ephemeral-storage") {
            let extra = overhead.get(&name).copied().filter(|_| limit.sign() != 0).unwrap_or_default();
            usage.insert(format!("limits.{name}"), limit + extra);
        }
    }
    let mut requests = resources::of_pod(spec, "requests");
    add(&mut requests, overhead);
    for (name, request) in requests {
        let is_extended = name.contains('/') && !name.contains("kubernetes.io/");
        if is_compute(&name) || is_extended {
            usage.insert(format!("requests.{name}"), request);
        }
        if is_compute(&name) {
            usage.insert(name, request);
        }
    }
}

fn service(spec: &Value, usage: &mut Amounts) {
    let ports = spec["ports"].items();
    let node_ports = match spec["type"].text() {
        "LoadBalancer" if spec["allocateLoadBalancerNodePorts"] == false => {
            ports.iter().filter(|port| port["nodePort"].as_i64().is_some_and(|number| number != 0)).count()
        }
        "LoadBalancer" | "NodePort" => ports.len(),
        _ => 0,
    };
    usage.insert("services.nodeports".into(), (node_ports as i64).into());
    usage.insert("services.loadbalancers".into(), i64::from(spec["type"] == "LoadBalancer").into());
}

fn volume_claim(claim: &Value, usage: &mut Amounts) {
    let sizes = [&claim["spec"]["resources"]["requests"]["storage"], &claim["status"]["allocatedResources"]["storage"]];
    let size = sizes.into_iter().filter_map(Quantity::from_json).max().unwrap_or_default().rounded_up(0);
    usage.insert("requests.storage".into(), size);
    let annotated = claim["metadata"]["annotations"].get("volume.beta.kubernetes.io/storage-class");
    let class = annotated.unwrap_or(&claim["spec"]["storageClassName"]).text();
    if !class.is_empty() {
        usage.insert(format!("{class}{STORAGE_CLASS}persistentvolumeclaims"), 1.into());
        usage.insert(format!("{class}{STORAGE_CLASS}requests.storage"), size);
    }
}

fn device_claim(spec: &Value, usage: &mut Amounts) {
    for request in spec["devices"]["requests"].items() {
        // Before `v1beta2` a request held the fields of `exactly` itself.
        let choices = [request, &request["exactly"]].into_iter().chain(request["firstAvailable"].items());
        let mut most = Amounts::new();
        for choice in choices {
            if let Some(class) = choice["deviceClassName"].as_str() {
                let count =
                    if choice["allocationMode"] == "All" { Some(ALL_DEVICES) } else { choice["count"].as_i64() };
                raise(&mut most, [(format!("{class}{DEVICE_CLASS}"), count.unwrap_or(1).into())].into());
            }
        }
        add(usage, most);
    }
}
