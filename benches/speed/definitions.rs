//! The CRDs and policies of the benchmarks.

use serde_json::{Value, json};

use crate::support::{document, objects::object};
use crate::workload::route_spec;

const ADMISSION: &str = "admissionregistration.k8s.io/v1";

fn crd(group: &str, kind: &str, spec: Value) -> Value {
    let plural = kind.to_lowercase() + "s";
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
                 "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}]},
    })
}

fn record(properties: Value, rules: &[&str]) -> Value {
    ruled(json!({"type": "object", "properties": properties}), rules)
}

fn list(items: Value, most: usize, rules: &[&str]) -> Value {
    ruled(json!({"type": "array", "maxItems": most, "items": items}), rules)
}

fn ruled(mut schema: Value, rules: &[&str]) -> Value {
    if !rules.is_empty() {
        schema["x-kubernetes-validations"] = rules.iter().map(|rule| json!({"rule": rule})).collect();
    }
    schema
}

/// A CRD of HTTP routes, with defaults, patterns and CEL rules at every level.
pub fn route_crd(group: &str, most_hosts: usize) -> Value {
    let name = json!({"type": "string", "maxLength": 253, "pattern": "^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$"});
    let text = |default: &str| json!({"type": "string", "maxLength": 256, "default": default});
    let number = |most: u32| json!({"type": "integer", "minimum": 0, "maximum": most});
    let literal = |test: &str| format!("self.type in ['Exact', 'Prefix'] ? {test} : true");
    let mut path_rules =
        ["//", "/./", "/../", "%2e", "%2f", "?", "#"].map(|part| format!("!self.value.contains('{part}')")).to_vec();
    path_rules.extend(
        [
            "self.value.startsWith('/')",
            "!self.value.endsWith('.')",
            "self.value.matches('^([\\\\w/.~-]|%[0-9a-f]{2})+$')",
        ]
        .map(String::from),
    );
    let path_rules: Vec<_> = path_rules.iter().map(|test| literal(test)).collect();
    let path = record(
        json!({"type": {"type": "string", "enum": ["Exact", "Prefix", "Pattern"]}, "value": text("/")}),
        &Vec::from_iter(path_rules.iter().map(String::as_str)),
    );
    let backend = record(
        json!({"kind": text("Service"), "name": name, "port": number(65535), "weight": number(1000)}),
        &["self.kind != 'Service' || has(self.port)"],
    );
    let rule = record(
        json!({"matches": list(record(json!({"path": path}), &[]), 16, &[]), "backends": list(backend, 16, &[]),
               "redirect": name}),
        &[
            "has(self.redirect) != has(self.backends)",
            "!has(self.redirect) || self.matches.all(m, m.path.type == 'Prefix')",
            "!has(self.backends) || self.backends.exists(b, !has(b.weight) || b.weight > 0)",
            "!has(self.backends) || self.backends.filter(b, b.kind != 'Service').size() <= 1",
        ],
    );
    let gateway = record(json!({"kind": text("Gateway"), "name": name}), &[]);
    let spec = json!({
        "gateways": list(gateway, 16, &["self.all(a, self.exists_one(b, a.kind == b.kind && a.name == b.name))"]),
        "hosts": list(name, most_hosts, &[]),
        "rules": list(rule, 16, &["self.map(r, r.matches.size()).sum() <= 64"]),
    });
    crd(group, "Route", record(spec, &[]))
}

/// An object of [`route_crd`], with two rules.
pub fn route(group: &str, namespace: &str, name: &str) -> Value {
    object(&format!("{group}/v1"), "Route", namespace, name, document(&route_spec("shop", 2)))
}

/// A CRD of 100 kB with 330 fields, most of it descriptions, as an operator's are.
pub fn operator_crd(number: usize) -> Value {
    let field = |index: usize| {
        let mut schema = match index % 5 {
            0 => json!({"type": "integer", "format": "int32", "minimum": 0}),
            1 => json!({"type": "boolean"}),
            2 => json!({"type": "array", "items": {"type": "string"}}),
            3 => json!({"type": "string", "enum": ["Always", "Never"]}),
            _ => json!({"type": "string"}),
        };
        schema["description"] = format!("Setting {index} of operator {number}, and what it is for. ").repeat(6).into();
        (format!("setting{index}"), schema)
    };
    let part = record((0..10).map(field).collect(), &[]);
    let parts = (0..30).map(|index| (format!("part{index}"), part.clone())).collect();
    crd(&format!("operator{number}.example.com"), "Cluster", record(parts, &["has(self.part0)"]))
}

/// An object of [`operator_crd`].
pub fn operand(number: usize) -> Value {
    let spec = json!({"spec": {"part0": {"setting0": 3, "setting3": "Never"}}});
    object(&format!("operator{number}.example.com/v1"), "Cluster", "default", "main", spec)
}

/// A policy on Deployments, and its binding.
pub fn policy(number: usize) -> [Value; 2] {
    let name = format!("images-{number}");
    let rules =
        json!([{"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["deployments"], "operations": ["*"]}]);
    let test = format!("object.spec.template.spec.containers.all(c, !c.image.startsWith('banned-{number}.example/'))");
    let policy = json!({"matchConstraints": {"resourceRules": rules}, "validations": [{"expression": test}]});
    let binding = json!({"policyName": name, "validationActions": ["Deny"]});
    [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)]
        .map(|(kind, spec)| json!({"apiVersion": ADMISSION, "kind": kind, "metadata": {"name": name}, "spec": spec}))
}
