//! Whole syncs against a real API server, through the command line.

mod admission;
mod between;
mod harm;
mod offline;
mod problems;
mod replies;
mod staged;
mod trust;

use serde_json::{Value, json};

use crate::support::*;

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// Checks objects as the ordinary `engine` user, with `namespace` as the default.
fn check(namespace: &str, objects: &[Value]) -> Run {
    check_with(namespace, &[], objects)
}

fn check_with(namespace: &str, flags: &[&str], objects: &[Value]) -> Run {
    Check::against(ControlPlane::shared(), ENGINE).args(["-n", namespace]).args(flags).run(&manifest(objects))
}

/// Really applies objects to the shared plane, in `namespace` if they are namespaced.
fn install(namespace: &str, objects: &[Value]) {
    let cluster_scoped = |kind: &str| {
        ["Namespace", "Definition", "Configuration", "Policy", "PolicyBinding"].iter().any(|end| kind.ends_with(end))
    };
    let placed = objects.iter().map(|object| match cluster_scoped(object["kind"].as_str().unwrap()) {
        true => object.clone(),
        false => with(object, json!({"metadata": {"namespace": namespace}})),
    });
    ControlPlane::shared().apply_all(&placed.collect::<Vec<_>>());
}

/// An object with a JSON merge patch applied.
fn with(object: &Value, patch: Value) -> Value {
    let mut object = object.clone();
    json_patch::merge(&mut object, &patch);
    object
}

fn labelled(object: &Value, labels: Value) -> Value {
    with(object, json!({"metadata": {"labels": labels}}))
}

fn in_wave(wave: i32, object: &Value) -> Value {
    with(object, json!({"metadata": {"annotations": {"argocd.argoproj.io/sync-wave": wave.to_string()}}}))
}

fn with_options(options: &str, object: &Value) -> Value {
    with(object, json!({"metadata": {"annotations": {"argocd.argoproj.io/sync-options": options}}}))
}

fn core(kind: &str, name: &str, rest: Value) -> Value {
    with(&json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}}), rest)
}

fn namespace(name: &str, labels: Value) -> Value {
    labelled(&core("Namespace", name, json!({})), labels)
}

fn config_map(name: &str) -> Value {
    core("ConfigMap", name, json!({"data": {"mode": "fast"}}))
}

fn pod(name: &str, spec: Value) -> Value {
    core("Pod", name, json!({"spec": with(&json!({"containers": [{"name": "app", "image": "app:1"}]}), spec)}))
}

fn deployment(name: &str, pod_spec: Value) -> Value {
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod(name, pod_spec)["spec"]});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
           "spec": {"selector": {"matchLabels": {"app": name}}, "template": template}})
}

/// A version of a CRD whose `spec` has these properties.
fn version(name: &str, storage: bool, properties: Value) -> Value {
    let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": properties}}});
    json!({"name": name, "served": true, "storage": storage, "schema": {"openAPIV3Schema": schema}})
}

fn crd_of(group: &str, versions: Value) -> Value {
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
           "metadata": {"name": format!("queues.{group}")},
           "spec": {"group": group, "scope": "Namespaced", "names": {"kind": "Queue", "plural": "queues"}, "versions": versions}})
}

fn crd(group: &str, properties: Value) -> Value {
    crd_of(group, json!([version("v1", true, properties)]))
}

fn queue(group: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": format!("{group}/v1"), "kind": "Queue", "metadata": {"name": name}, "spec": spec})
}

fn group() -> String {
    format!("{}.example.com", unique("sync"))
}

/// A policy on one resource and its binding to namespaces that match `labels`.
fn policy(name: &str, resource: &str, expressions: &[&str], labels: Value) -> [Value; 2] {
    let head =
        |kind| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": name}});
    let rule =
        json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": [resource]});
    let validations: Vec<_> = expressions.iter().map(|expression| json!({"expression": expression})).collect();
    let selector = json!({"namespaceSelector": {"matchLabels": labels}});
    [
        with(
            &head("ValidatingAdmissionPolicy"),
            json!({"spec": {"matchConstraints": {"resourceRules": [rule]}, "validations": validations}}),
        ),
        with(
            &head("ValidatingAdmissionPolicyBinding"),
            json!({"spec": {"policyName": name, "validationActions": ["Deny"], "matchResources": selector}}),
        ),
    ]
}

fn named(namespace: &str) -> Value {
    json!({"kubernetes.io/metadata.name": namespace})
}

/// A webhook that wants a `team` label on everything but Pods and their templates.
fn needs_team() -> Webhook {
    Webhook::start(|request| match request["kind"]["kind"].as_str() {
        Some("Pod" | "PodTemplate") => allow(),
        _ if request["object"]["metadata"]["labels"]["team"].is_string() => allow(),
        _ => deny("it has no team"),
    })
}

fn hook_name() -> String {
    format!("{}.example.com", unique("hook"))
}
