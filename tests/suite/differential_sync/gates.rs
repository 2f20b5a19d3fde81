//! The webhooks and policies that random syncs meet. Each is confined to the namespaces of one sync.

use fastrand::Rng;
use serde_json::{Value, json};
use syncgate::syntax::Json;

use crate::support::objects::{merged, object};
use crate::support::*;

const VERSION: &str = "admissionregistration.k8s.io/v1";
/// The ConfigMap that holds a policy's parameters.
pub const PARAMETERS: &str = "bounds";
const LABELLED: &[&str] =
    &["configmaps", "deployments", "persistentvolumeclaims", "pods", "secrets", "services", "widgets"];

/// By the name that [`respond`] knows it by: whether it mutates, and the resources that it is called for.
const WEBHOOKS: [(&str, bool, &[&str]); 13] = [
    ("add-label", true, &["namespaces"]),
    ("add-risk", true, LABELLED),
    ("add-replicas", true, &["deployments"]),
    ("owned", false, &["namespaces"]),
    ("add-owner", true, LABELLED),
    ("add-sidecar", true, &["pods"]),
    ("add-size", true, &["widgets"]),
    ("no-risk", false, LABELLED),
    ("needs-owner", false, LABELLED),
    ("needs-tag", false, &["pods"]),
    ("needs-limits", false, &["pods"]),
    ("small", false, &["widgets"]),
    ("frozen", false, &["configmaps", "widgets"]),
];

/// The resources that a policy judges, and its expression.
const POLICIES: [(&[&str], &str); 10] = [
    (LABELLED, "'owner' in object.metadata.labels"),
    (LABELLED, "object.metadata.labels.?risk.orValue('') != 'high' || namespaceObject.metadata.labels.tier == 'gold'"),
    (&["deployments", "statefulsets"], "object.spec.replicas <= int(params.data.most)"),
    (&["widgets"], "object.spec.size <= int(params.data.most) * 3"),
    (&["widgets"], "oldObject == null || object.spec.?size.orValue(0) >= oldObject.spec.?size.orValue(0)"),
    (&["pods"], "object.spec.containers.size() <= int(params.data.most)"),
    (&["pods"], "object.spec.priority < 100"),
    (&["pods"], "object.spec.containers.all(c, has(c.resources.requests))"),
    (&["pods"], "request.userInfo.username.startsWith('system:serviceaccount:kube-system:')"),
    (&["services"], "object.spec.type == 'ClusterIP' && object.spec.ports.all(p, p.protocol == 'TCP')"),
];

/// The behaviour of every webhook.
pub fn respond(request: &Value) -> Value {
    let (new, old) = (&request["object"], &request["oldObject"]);
    let (labels, containers) = (&new["metadata"]["labels"], new["spec"]["containers"].items());
    let add = |path: &str, value: Value| patch(json!([{"op": "add", "path": path, "value": value}]));
    match request["httpPath"].text().trim_start_matches('/') {
        "add-owner" if labels["owner"].is_null() => add("/metadata/labels/owner", "added".into()),
        "add-sidecar" if old.is_null() && containers.len() == 1 => {
            add("/spec/containers/-", json!({"name": "sidecar", "image": "sidecar:1"}))
        }
        "add-size" if new["spec"]["size"].is_null() => add("/spec/size", 6.into()),
        "add-label" => add("/metadata/labels/pod-security.kubernetes.io~1enforce", "baseline".into()),
        "add-risk" if labels["owner"] == "added" => add("/metadata/labels/risk", "high".into()),
        "add-replicas" => add("/spec/replicas", 2.into()),
        "no-risk" if labels["risk"] == "high" => deny("too risky"),
        "needs-owner" | "owned" if labels["owner"].is_null() => deny("no owner"),
        "needs-tag" if containers.iter().any(|c| c["image"] == "app:latest") => deny("no fixed tag"),
        "needs-limits" if containers.iter().any(|c| c["resources"]["limits"].is_null()) => deny("no limits"),
        "small" if new["spec"]["size"].as_i64() > Some(5) => deny("too large"),
        "frozen" if !old.is_null() && ["data", "spec"].iter().any(|part| new[part] != old[part]) => deny("frozen"),
        _ => allow(),
    }
}

fn rules(rng: &mut Rng, resources: &[&str]) -> Value {
    let operations = if rng.u8(..5) == 0 { json!(["CREATE"]) } else { json!(["CREATE", "UPDATE"]) };
    json!([{"apiGroups": ["*"], "apiVersions": [if rng.u8(..4) == 0 { "v1" } else { "*" }], "operations": operations,
            "resources": resources}])
}

/// All of a sync's namespaces, or those of one tier.
fn namespaces(rng: &mut Rng, sync: &str) -> Value {
    let tier = rng.choice([None, None, Some("gold"), Some("plain")]).unwrap();
    merged(json!({}), &json!({"matchLabels": {"sync": sync, "tier": tier}}))
}

/// The configurations of a few different webhooks.
pub fn webhooks(rng: &mut Rng, sync: &str, server: &Webhook) -> Vec<Value> {
    let count = rng.usize(..7);
    let chosen = rng.choose_multiple(WEBHOOKS, count);
    let configure = |(behaviour, mutates, resources): (&str, bool, &[&str])| {
        let make = if mutates { Webhook::mutating } else { Webhook::validating };
        let mut configuration = make(server, &format!("{behaviour}.{sync}.example.com"), "");
        let webhook = &mut configuration["webhooks"][0];
        webhook["clientConfig"] = server.client_config(behaviour);
        webhook["rules"] = rules(rng, resources);
        webhook["namespaceSelector"] = namespaces(rng, sync);
        if rng.u8(..6) == 0 {
            webhook["matchConditions"] = json!([{"name": "odd", "expression": "!request.name.endsWith('0')"}]);
        }
        if rng.u8(..6) == 0 {
            webhook["objectSelector"] = json!({"matchExpressions": [{"key": "owner", "operator": "Exists"}]});
        }
        if mutates && rng.bool() {
            webhook["reinvocationPolicy"] = "IfNeeded".into();
        }
        configuration
    };
    chosen.into_iter().map(configure).collect()
}

/// A policy and its binding.
pub fn policy(rng: &mut Rng, sync: &str, name: &str) -> [Value; 2] {
    let (resources, expression) = rng.choice(POLICIES).unwrap();
    let has_params = expression.contains("params");
    let policy = json!({"spec": {
        "failurePolicy": if rng.u8(..5) == 0 { "Ignore" } else { "Fail" },
        "paramKind": has_params.then(|| json!({"apiVersion": "v1", "kind": "ConfigMap"})),
        "matchConstraints": {"resourceRules": rules(rng, resources), "namespaceSelector": {"matchLabels": {"sync": sync}}},
        "validations": [{"expression": expression}],
    }});
    let binding = json!({"spec": {
        "policyName": name,
        "validationActions": [if rng.u8(..6) == 0 { "Warn" } else { "Deny" }],
        "paramRef": has_params.then(|| json!({"name": PARAMETERS, "parameterNotFoundAction": rng.choice(["Allow", "Deny"])})),
        "matchResources": {"namespaceSelector": namespaces(rng, sync)},
    }});
    [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)]
        .map(|(kind, fields)| object(VERSION, kind, "", name, fields))
}

/// A policy that matches nothing. When the last policy with ConfigMaps as parameters is deleted, the server stops
/// watching ConfigMaps and does not start again, so one must stay.
pub fn keep_parameters_watched() -> [Value; 2] {
    let mut pair = policy(&mut Rng::with_seed(0), "none", "keep-parameters-watched");
    pair[0]["spec"]["paramKind"] = json!({"apiVersion": "v1", "kind": "ConfigMap"});
    pair
}
