use super::*;
use crate::schema::check::tests::{brief, yaml};
use crate::syntax::Version;

fn crd(spec_schema: &str) -> Value {
    let schema = json!({"type": "object", "properties": {"spec": yaml(spec_schema)}});
    json!({"metadata": {"name": "widgets.example.com"}, "spec": {
        "group": "example.com", "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
    }})
}

fn faults(crd: &Value, old: Option<&Value>) -> Vec<String> {
    let mut out = Vec::new();
    validate(crd, old, Version(34), &mut out);
    brief(&out)
}

fn listed(effects: Vec<(crate::syntax::FieldPath, Effect)>) -> Vec<String> {
    effects.iter().map(|(path, effect)| format!("{path} {effect:?}")).collect()
}

#[test]
fn faults_are_where_the_manifest_has_them() {
    for (schema, field) in [
        ("{type: array}", "items"),
        ("{type: string, pattern: '(?=a)'}", "pattern"),
        ("{type: object, oneOf: [{type: object}]}", "oneOf[0].type"),
        ("{type: object, default: {b: 1}, properties: {a: {type: string}}}", "default.b"),
        ("{type: integer, default: 1, x-kubernetes-validations: [{rule: self > 1}]}", "default"),
    ] {
        let expected = format!("Error invalid-crd spec.versions[0].schema.openAPIV3Schema.properties[spec].{field}");
        assert_eq!(faults(&crd(schema), None), [expected]);
    }
}

#[test]
fn an_update_keeps_its_scope_and_its_stored_versions() {
    let old = crd("{type: object}");
    let mut new = old.clone();
    new["spec"]["scope"] = "Cluster".into();
    new["spec"]["versions"][0]["name"] = "v2".into();
    assert_eq!(faults(&new, None), [""; 0]);
    assert_eq!(faults(&new, Some(&old)), ["Error immutable-field spec.scope", "Error invalid-crd spec.versions"]);
}

#[test]
fn a_placeholder_bundle_is_refused_only_once_established() {
    let old = crd("{type: object}");
    let mut new = old.clone();
    new["spec"]["conversion"] = yaml(
        "{strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: 'https://localhost', caBundle: Cg==}}}",
    );
    assert_eq!(faults(&new, None), [""; 0]);
    assert_eq!(faults(&new, Some(&new)), [""; 0]);
    assert_eq!(faults(&new, Some(&old)), ["Error invalid-crd spec.conversion.webhook.clientConfig.caBundle"]);
}

#[test]
fn the_fingerprint_sees_only_what_bears_on_objects() {
    let fingerprint = |crd: &Value| Crd::compile(crd).fingerprint;
    let mut stored = crd("{type: integer, maximum: 5}");
    json_patch::merge(&mut stored, &yaml("spec: {conversion: {strategy: None}, names: {singular: widget}}"));
    assert_eq!(
        fingerprint(&stored),
        fingerprint(&crd("{type: integer, maximum: 5.0, nullable: false, description: a}"))
    );
    assert_ne!(fingerprint(&stored), fingerprint(&crd("{type: integer, maximum: 6}")));
}

#[test]
fn a_change_names_the_fields_and_the_stored_values_that_it_affects() {
    let kind = |schema| Crd::compile(&crd(schema)).served.remove(0);
    let old = kind(
        "{type: object, properties: {gone: {type: string}, size: {type: string}, wider: {type: integer, maximum: 1},
          tags: {type: array, items: {type: string}}}}",
    );
    let new = kind(
        "{type: object, required: [owner], properties: {owner: {type: string}, size: {type: integer},
          wider: {type: number, maximum: 2}, tags: {type: array, items: {type: string, maxLength: 1}}}}",
    );
    let expected = ["spec.gone Dropped", "spec.owner Tightened", "spec.size Retyped", "spec.tags[*] Tightened"];
    assert_eq!(listed(changes(&old, &new)), expected);
    let stored = yaml("spec: {gone: a, owner: b, size: c, tags: [d, ef]}");
    assert_eq!(listed(effects_on(&new, &stored)), ["spec.gone Dropped", "spec.size Retyped", "spec.tags[1] Tightened"]);
}
