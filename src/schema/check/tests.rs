//! Codes, fields and advice. `tests/suite/differential_custom.rs` holds the verdicts to the real server's.

use serde_json::json;

use super::*;
use crate::schema::builtin::Builtins;
use crate::schema::crd::Crd;

const APPLY: Write<'static> = Write {
    method: Method::ServerApply,
    manager: "kubectl",
    force_conflicts: true,
    strict: true,
    old: None,
    version: Version(34),
};
const CREATE: Write<'static> = Write { method: Method::Replace, ..APPLY };

pub(in crate::schema) fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

/// Each finding as `severity code field`.
pub(in crate::schema) fn brief(findings: &[Finding]) -> Vec<String> {
    let line =
        |found: &Finding| format!("{:?} {} {}", found.severity, found.code, found.field.clone().unwrap_or_default());
    findings.iter().map(line).collect()
}

fn checked(kind: &Kind, manifest: Value, write: &Write<'_>) -> (Value, Vec<Finding>) {
    let mut out = Vec::new();
    (check(kind, manifest, write, &mut out), out)
}

fn builtin_faults(api_version: &str, kind: &str, body: &str, write: &Write<'_>) -> Vec<Finding> {
    checked(Builtins::nearest(write.version).kind(api_version, kind).unwrap(), yaml(body), write).1
}

fn pod_faults(spec: &str, write: &Write<'_>) -> Vec<String> {
    brief(&builtin_faults("v1", "Pod", &format!("spec: {spec}"), write))
}

fn widget(spec: &str) -> std::sync::Arc<Kind> {
    let schema = json!({"type": "object", "properties": {"spec": yaml(spec), "status": {"type": "object"}}});
    let version =
        json!({"name": "v1", "served": true, "subresources": {"status": {}}, "schema": {"openAPIV3Schema": schema}});
    Crd::compile(&json!({"spec": {"names": {"kind": "Widget"}, "versions": [version]}})).served.remove(0)
}

fn widget_faults(schema: &str, spec: &str, write: &Write<'_>) -> Vec<String> {
    brief(&checked(&widget(schema), json!({"spec": yaml(spec)}), write).1)
}

#[test]
fn every_fault_of_a_built_in_object_is_reported_at_its_field() {
    let spec =
        "{hostPID: 'true', containers: [{name: a, env: [{name: A}, {name: A, value: 1}], imagePullPolicy: always,
        resources: {limits: {memory: 1GB}}, ports: [{name: b}], pears: 1}]}";
    let expected = [
        "Error duplicate-value spec.containers[0].env[1]",
        "Error wrong-type spec.containers[0].env[1].value",
        "Error invalid-value spec.containers[0].imagePullPolicy",
        "Error unknown-field spec.containers[0].pears",
        "Error invalid-value spec.containers[0].resources.limits[memory]",
        "Error wrong-type spec.hostPID",
    ];
    assert_eq!(pod_faults(spec, &APPLY), expected);
    assert_eq!(pod_faults(spec, &CREATE), expected[1..]);
}

#[test]
fn an_unknown_field_comes_with_the_one_that_was_meant() {
    for (body, advice) in [
        ("spec: {Replicas: 1}", "did you mean \"replicas\"?"),
        (
            "spec: {template: {spec: {ports: []}}}",
            "ports belongs under spec.template.spec.containers[*]; check its indentation",
        ),
        ("spec: {template: {replicas: 1}}", "replicas belongs under spec; check its indentation"),
        ("metadata: {spec: {}}", "spec belongs at the top level; check its indentation"),
        ("labels: {}", "labels belongs under metadata; check its indentation"),
    ] {
        assert_eq!(builtin_faults("apps/v1", "Deployment", body, &APPLY)[0].help.as_deref(), Some(advice));
    }
}

#[test]
fn a_lax_request_drops_an_unknown_field_unless_it_is_server_side() {
    assert_eq!(pod_faults("{pears: 1}", &Write { strict: false, ..CREATE }), ["Unsafe unknown-field spec.pears"]);
    assert_eq!(pod_faults("{pears: 1}", &Write { strict: false, ..APPLY }), ["Error unknown-field spec.pears"]);
}

#[test]
fn server_side_apply_wraps_an_integer_that_a_decoder_refuses() {
    assert_eq!(pod_faults("{priority: 4294967297}", &CREATE), ["Error invalid-value spec.priority"]);
    assert_eq!(pod_faults("{priority: 4294967297}", &APPLY), ["Unsafe invalid-value spec.priority"]);
}

#[test]
fn an_enum_binds_only_where_the_server_reads_it() {
    assert_eq!(
        pod_faults("{dnsPolicy: '', preemptionPolicy: ''}", &APPLY),
        ["Error invalid-value spec.preemptionPolicy"]
    );
    let gated = "{securityContext: {supplementalGroupsPolicy: Other}}";
    assert_eq!(pod_faults(gated, &APPLY), ["Error invalid-value spec.securityContext.supplementalGroupsPolicy"]);
    assert_eq!(pod_faults(gated, &Write { version: Version(31), ..APPLY }), [""; 0]);
    assert_eq!(brief(&builtin_faults("v1", "Pod", "status: {phase: Other}", &APPLY)), ["Warning ignored-field status"]);
    assert_eq!(builtin_faults("v1", "Service", "status: {loadBalancer: {}}", &APPLY), []);
}

#[test]
fn no_message_shows_a_secrets_value() {
    let body = "{data: {a: hunter2!, b: 31337}, stringData: {c: 31337, d: [hunter2]}, immutable: hunter2}";
    let faults = builtin_faults("v1", "Secret", body, &APPLY);
    assert_eq!(faults.len(), 5);
    assert!(!["hunter2", "31337"].iter().any(|value| format!("{faults:?}").contains(value)), "{faults:?}");
}

#[test]
fn the_last_applied_copy_is_named_when_it_overflows_the_annotations() {
    let kind = Builtins::nearest(Version(34)).kind("v1", "ConfigMap").unwrap();
    let mut manifest = json!({"metadata": {"name": "a"}, "data": {"a": "x".repeat(256 << 10)}});
    patch::annotate(&mut manifest);
    let (_, faults) = checked(kind, manifest, &Write { method: Method::ClientApply, ..APPLY });
    assert_eq!(brief(&faults), ["Error too-large metadata.annotations"]);
    assert!(faults[0].message.contains("last-applied"));
}

#[test]
fn a_custom_resource_comes_back_pruned_and_defaulted() {
    let kind = widget(
        "{type: object, required: [size], properties: {size: {type: integer, default: 1}, bare: {type: object}}}",
    );
    let (object, faults) = checked(&kind, yaml("{spec: {size: null, bare: {a: 1}}, status: {}}"), &APPLY);
    assert_eq!(object, yaml("spec: {size: 1, bare: {}}"));
    assert_eq!(brief(&faults), ["Unsafe pruned-field spec.bare.a"]);
}

#[test]
fn only_server_side_apply_refuses_a_null() {
    let schema = "{type: object, properties: {a: {type: string}}}";
    assert_eq!(widget_faults(schema, "a: null", &APPLY), ["Error wrong-type spec.a"]);
    assert_eq!(widget_faults(schema, "a: null", &CREATE), [""; 0]);
}

#[test]
fn a_mapping_left_with_only_unowned_lists_is_removed() {
    let kind = widget(
        "{type: object, properties: {a: {type: string}, b: {type: array, x-kubernetes-list-type: set, items: {type: string}}}}",
    );
    let applied = |stored: &str| checked(&kind, yaml("spec: {}"), &Write { old: Some(&yaml(stored)), ..APPLY }).0;
    assert_eq!(applied("spec: {a: x, b: []}").get("spec"), None);
    assert_eq!(applied("spec: {b: []}")["spec"], yaml("b: []"));
}

#[test]
fn a_field_that_a_closed_mapping_refuses_is_still_pruned_inside() {
    let faults = widget_faults("{type: object, additionalProperties: false}", "a: {b: 1}", &CREATE);
    assert_eq!(faults, ["Error unknown-field spec.a.b", "Error unknown-field spec.a"]);
}

#[test]
fn a_rule_reads_base64_whose_last_bits_are_not_zero() {
    let schema = "{type: string, format: byte, x-kubernetes-validations: [{rule: \"self == b'c'\"}]}";
    assert_eq!(widget_faults(schema, "Y6==", &CREATE), [""; 0]);
}

#[test]
fn a_misspelt_only_field_is_one_fault() {
    let schema = "{type: object, properties: {a: {type: string}}}";
    let faults = widget_faults(schema, "b: x", &Write { old: Some(&yaml("spec: {a: x}")), ..APPLY });
    assert_eq!(faults, ["Error unknown-field spec.b"]);
}

#[test]
fn behaviour_follows_the_release() {
    let faults =
        |schema, spec, minor, old| widget_faults(schema, spec, &Write { version: Version(minor), old, ..CREATE });
    let stored = json!({"spec": 11});
    for (schema, spec, old, refusing, accepting) in [
        ("{type: integer, maximum: 10}", "11", Some(&stored), 29, 30),
        ("{type: string, format: k8s-short-name}", "A", None, 35, 34),
        ("{type: string, format: uri}", "'http://[:1]:80/'", None, 34, 33),
        ("{type: integer, format: int32}", "2147483648", None, 36, 35),
    ] {
        assert_eq!(faults(schema, spec, refusing, old), ["Error invalid-value spec"], "{schema}");
        assert_eq!(faults(schema, spec, accepting, old), [""; 0], "{schema}");
    }
}

#[test]
fn defaults_that_multiply_are_cut_short() {
    let level = |inner: Value| {
        let items = json!({"type": "object", "properties": {"a": inner}});
        json!({"type": "array", "default": vec![json!({}); 100], "items": items})
    };
    let schema = (0..8).fold(json!({"type": "string"}), |inner, _| level(inner));
    assert_eq!(brief(&checked(&widget(&schema.to_string()), json!({}), &APPLY).1), ["Error too-large "]);
}

#[test]
fn nested_alternatives_are_each_tried_once() {
    let nested = (0..25).fold(json!({"minimum": 2}), |inner, _| json!({"anyOf": [inner]}));
    let schema = json!({"type": "integer", "oneOf": [nested]});
    let schema = crate::schema::node::Compiler::default().node(&schema);
    let mut faults = Vec::new();
    Validator::new(Version(34)).run(&schema, false, &json!(1), None, &Trail::Root, &mut faults);
    assert!(faults[0].message.ends_with("must be at least 2, found 1"), "{faults:?}");
}
