//! What decoding, defaulting and the create strategy make of a built-in object.
//!
//! What only a cluster can give is left out: UIDs and times, allocated addresses, and the work of admission plugins.

mod decode;
mod pod;
mod workload;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};

use super::{gates, rbac};
use crate::schema::{Kind, Origin};
use crate::syntax::{Json, Version};

/// Fills in a built-in kind's defaults, as admission would see them. A second call changes nothing.
pub fn apply_defaults(kind: &Kind, object: &mut Value, version: Version) {
    if kind.origin == Origin::Custom || kind.group == "apiextensions.k8s.io" || !object.is_object() {
        return;
    }
    decode::round_trip(&kind.schema, object);
    match (kind.group.trim_end_matches(".k8s.io"), kind.kind.as_str()) {
        ("", "Endpoints") => fill(object, "subsets.ports.protocol", "TCP"),
        ("", "LimitRange") => visit(object, "spec.limits", limit),
        ("", "Namespace") => namespace(object),
        ("", "PersistentVolume") => visit(object, "spec", |spec| persistent_volume(spec, version)),
        ("", "PersistentVolumeClaim") => visit(object, "spec", |spec| claim(spec, version)),
        ("", "Pod") => visit(object, "spec", |spec| pod::pod_spec(spec, version)),
        ("", "PodTemplate") => visit(object, "template.spec", |spec| pod::template_spec(spec, version)),
        ("", "Secret") => secret(object),
        ("", "Service") => visit(object, "spec", |spec| service(spec, version)),
        ("", name @ "ReplicationController") | ("apps" | "batch", name) => workload::fill_in(name, object, version),
        ("admissionregistration", name) => admission(name, object),
        ("apiregistration", "APIService") => fill(object, "spec.service.port", 443),
        ("autoscaling", _) => visit(object, "spec", |spec| autoscaler(spec, &kind.version, version)),
        ("discovery", "EndpointSlice") => {
            fill(object, "ports.name", "");
            fill(object, "ports.protocol", "TCP");
        }
        ("networking", "IngressClass") => fill(object, "spec.parameters.scope", "Cluster"),
        ("networking", "NetworkPolicy") => visit(object, "spec", network_policy),
        ("rbac.authorization", "RoleBinding" | "ClusterRoleBinding") => binding(object),
        ("scheduling", "PriorityClass") => fill(object, "preemptionPolicy", "PreemptLowerPriority"),
        ("storage", "StorageClass") => {
            fill(object, "reclaimPolicy", "Delete");
            fill(object, "volumeBindingMode", "Immediate");
        }
        _ => {}
    }
}

/// The same for an update of `old`.
pub fn apply_update_defaults(kind: &Kind, object: &mut Value, old: &Value, version: Version) {
    // A lone `dataSource` of any kind is kept, and mirrored, if the stored claim has a source.
    if kind.group.is_empty() && kind.kind == "PersistentVolumeClaim" && old["spec"]["dataSource"].is_object() {
        visit(object, "spec", |spec| {
            if spec["dataSourceRef"].is_null() {
                spec["dataSourceRef"] = spec["dataSource"].clone();
            }
        });
    }
    apply_defaults(kind, object, version);
}

/// Calls `edit` on each mapping at a dotted path. A list on the way stands for all of its items.
fn visit(value: &mut Value, path: &str, mut edit: impl FnMut(&mut Value)) {
    fn walk(value: &mut Value, path: &str, edit: &mut dyn FnMut(&mut Value)) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| walk(item, path, edit)),
            Value::Object(_) if path.is_empty() => edit(value),
            Value::Object(fields) => {
                let (name, rest) = path.split_once('.').unwrap_or((path, ""));
                fields.get_mut(name).into_iter().for_each(|field| walk(field, rest, edit));
            }
            _ => {}
        }
    }
    walk(value, path, &mut edit);
}

/// Sets the field at a dotted path, wherever its parent is present and it is not.
fn fill(value: &mut Value, path: &str, default: impl Into<Value> + Clone) {
    let (parents, name) = path.rsplit_once('.').unwrap_or(("", path));
    visit(value, parents, |parent| {
        if parent.get(name).is_none() {
            parent[name] = default.clone().into();
        }
    });
}

fn remove(value: &mut Value, path: &str) {
    let (parents, name) = path.rsplit_once('.').unwrap_or(("", path));
    visit(value, parents, |parent| _ = parent.as_object_mut().and_then(|fields| fields.remove(name)));
}

/// Removes the fields whose gates are off.
fn drop_disabled(value: &mut Value, fields: &[(Version, &str)], version: Version) {
    fields.iter().filter(|(gate, _)| version < *gate).for_each(|(_, path)| remove(value, path));
}

/// Adds to the map `to` of `parent` the entries of its map `from` that it lacks.
fn inherit(parent: &mut Value, from: &str, to: &str) {
    if let Some(Value::Object(entries)) = parent.get(from).cloned() {
        add_entries(parent, to, entries);
    }
}

/// Adds to the map `name` of `parent` those of these entries that it lacks.
fn add_entries(parent: &mut Value, name: &str, entries: impl IntoIterator<Item = (String, Value)>) {
    for (key, value) in entries {
        fill(parent, name, Map::new());
        visit(parent, name, |map| _ = map.as_object_mut().map(|map| map.entry(&key).or_insert_with(|| value.clone())));
    }
}

fn limit(limit: &mut Value) {
    if limit["type"] == "Container" {
        inherit(limit, "max", "default");
        inherit(limit, "default", "defaultRequest");
        inherit(limit, "min", "defaultRequest");
    }
}

fn namespace(namespace: &mut Value) {
    visit(namespace, "metadata", |metadata| {
        if let Some(name) = metadata.get("name").cloned() {
            fill(metadata, "labels", Map::new());
            visit(metadata, "labels", |labels| labels["kubernetes.io/metadata.name"] = name.clone());
        }
    });
    fill(namespace, "status.phase", "Active");
    fill(namespace, "spec.finalizers", json!([]));
    let finalizers = namespace.pointer_mut("/spec/finalizers").and_then(Value::as_array_mut);
    if let Some(finalizers) = finalizers.filter(|list| !list.iter().any(|name| name == "kubernetes")) {
        finalizers.push("kubernetes".into());
    }
}

const ATTRIBUTES_CLASS: (Version, &str) = (gates::VOLUME_ATTRIBUTES_CLASS, "volumeAttributesClassName");

fn persistent_volume(spec: &mut Value, version: Version) {
    fill(spec, "persistentVolumeReclaimPolicy", "Retain");
    fill(spec, "hostPath.type", "");
    storage_spec(spec, version);
}

/// What volumes, claims and claim templates share.
fn storage_spec(spec: &mut Value, version: Version) {
    fill(spec, "volumeMode", "Filesystem");
    drop_disabled(spec, &[ATTRIBUTES_CLASS], version);
}

/// A claim's two fields for its data source mirror each other (`NormalizeDataSources`).
fn claim(spec: &mut Value, version: Version) {
    storage_spec(spec, version);
    if !spec["dataSourceRef"]["namespace"].text().is_empty() {
        remove(spec, "dataSourceRef");
    }
    match (spec.get("dataSource").cloned(), spec.get("dataSourceRef").cloned()) {
        (Some(source), None) if super::storage::is_known_source(&source) => spec["dataSourceRef"] = source,
        (Some(_), None) => remove(spec, "dataSource"),
        (None, Some(mut reference)) => {
            remove(&mut reference, "namespace");
            spec["dataSource"] = reference;
        }
        _ => {}
    }
}

fn secret(secret: &mut Value) {
    fill(secret, "type", "Opaque");
    let plain = secret.as_object_mut().and_then(|fields| fields.remove("stringData")).unwrap_or_default();
    for (key, text) in plain.entries() {
        fill(secret, "data", Map::new());
        visit(secret, "data", |data| data[key] = BASE64_STANDARD.encode(text.text()).into());
    }
}

fn service(spec: &mut Value, version: Version) {
    fill(spec, "type", "ClusterIP");
    fill(spec, "sessionAffinity", "None");
    if spec["sessionAffinity"] == "ClientIP" {
        fill(spec, "sessionAffinityConfig", Map::new());
        fill(spec, "sessionAffinityConfig.clientIP", Map::new());
        fill(spec, "sessionAffinityConfig.clientIP.timeoutSeconds", 10_800);
    } else {
        remove(spec, "sessionAffinityConfig");
    }
    visit(spec, "ports", |port| {
        if port.get("targetPort").is_none_or(|target| target == 0 || target == "") {
            port["targetPort"] = port.get("port").cloned().unwrap_or_default();
        }
    });
    drop_disabled(spec, &[(gates::SERVICE_TRAFFIC_DISTRIBUTION, "trafficDistribution")], version);
    if spec["type"] == "ExternalName" {
        return remove(spec, "internalTrafficPolicy");
    }
    fill(spec, "internalTrafficPolicy", "Cluster");
    if spec["type"] != "ClusterIP" || spec.get("externalIPs").is_some() {
        fill(spec, "externalTrafficPolicy", "Cluster");
    }
    if spec["type"] == "LoadBalancer" {
        fill(spec, "allocateLoadBalancerNodePorts", true);
    }
    let address = spec.get("clusterIP").cloned();
    let is_unbound = address.as_ref().is_some_and(|address| address == "None") && spec.get("selector").is_none();
    fill(spec, "ipFamilyPolicy", if is_unbound { "RequireDualStack" } else { "SingleStack" });
    if let Some(address) = address {
        fill(spec, "clusterIPs", vec![address]);
    }
}

fn autoscaler(spec: &mut Value, api_version: &str, version: Version) {
    fill(spec, "minReplicas", 1);
    if api_version == "v1" {
        return fill(spec, "targetCPUUtilizationPercentage", 80);
    }
    let cpu = json!({"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 80}});
    fill(spec, "metrics", json!([{"type": "Resource", "resource": cpu}]));
    let policy = |kind, value| json!({"type": kind, "value": value, "periodSeconds": 15});
    let directions =
        [("scaleUp", vec![policy("Pods", 4), policy("Percent", 100)]), ("scaleDown", vec![policy("Percent", 100)])];
    visit(spec, "behavior", |behavior| {
        for (direction, policies) in &directions {
            fill(behavior, direction, Map::new());
            let rules = &mut behavior[*direction];
            fill(rules, "policies", policies.as_slice());
            fill(rules, "selectPolicy", "Max");
            drop_disabled(rules, &[(gates::HPA_CONFIGURABLE_TOLERANCE, "tolerance")], version);
        }
        fill(behavior, "scaleUp.stabilizationWindowSeconds", 0);
    });
}

fn network_policy(spec: &mut Value) {
    let types = if spec.get("egress").is_some() { json!(["Ingress", "Egress"]) } else { json!(["Ingress"]) };
    fill(spec, "policyTypes", types);
    fill(spec, "ingress.ports.protocol", "TCP");
    fill(spec, "egress.ports.protocol", "TCP");
}

fn binding(binding: &mut Value) {
    let group = |holder: &mut Value, is_grouped: bool| {
        if holder.get("apiGroup").is_some_and(|group| group == "") {
            remove(holder, "apiGroup");
        }
        if is_grouped {
            fill(holder, "apiGroup", rbac::GROUP);
        }
    };
    visit(binding, "roleRef", |role| group(role, true));
    visit(binding, "subjects", |subject| group(subject, subject["kind"] != "ServiceAccount"));
}

/// Webhook configurations, and admission policies and their bindings.
fn admission(kind: &str, object: &mut Value) {
    for path in ["webhooks", "spec.matchConstraints", "spec.matchResources"] {
        visit(object, path, |matcher| {
            fill(matcher, "matchPolicy", "Equivalent");
            fill(matcher, "namespaceSelector", Map::new());
            fill(matcher, "objectSelector", Map::new());
            for path in ["rules.scope", "resourceRules.scope", "excludeResourceRules.scope"] {
                fill(matcher, path, "*");
            }
        });
    }
    fill(object, "webhooks.failurePolicy", "Fail");
    fill(object, "webhooks.timeoutSeconds", 10);
    fill(object, "webhooks.clientConfig.service.port", 443);
    if kind == "MutatingWebhookConfiguration" {
        fill(object, "webhooks.reinvocationPolicy", "Never");
    } else if kind.ends_with("Policy") {
        fill(object, "spec.failurePolicy", "Fail");
    }
}
