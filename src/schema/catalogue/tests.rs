use serde_json::json;

use super::*;
use crate::finding::Code;
use crate::syntax::Version;

fn located(template: &str, api_version: &str, kind: &str) -> Result<String, String> {
    locate(template, api_version, kind, Version(34))
}

#[test]
fn templates_expand_as_in_kubeconform() {
    let by_group = "https://example.com/{{.Group}}/{{ .ResourceKind }}_{{.ResourceAPIVersion}}.json";
    for (template, api_version, expected) in [
        (by_group, "cert-manager.io/v1", "https://example.com/cert-manager.io/issuer_v1.json"),
        (by_group, "v1", "https://example.com/v1/issuer_v1.json"),
        ("schemas", "cert-manager.io/v1", "schemas/v1.34.0-standalone-strict/issuer-cert-manager-v1.json"),
        ("https://example.com", "v1", "https://example.com/v1.34.0-standalone-strict/issuer-v1.json"),
        ("one.json", "v1", "one.json"),
    ] {
        assert_eq!(located(template, api_version, "Issuer").as_deref(), Ok(expected));
    }
}

#[test]
fn a_bad_template_is_explained() {
    for (template, reason) in [
        ("{{.Kind}}.json", "it may use .Group"),
        ("{{.Group.json", "unclosed"),
        ("https://{{.Group}}/a.json", "host"),
        ("https://example.com{{.KindSuffix}}/a.json", "host"),
        ("https:///{{.Group}}/a.json", "host"),
    ] {
        assert!(located(template, "v1", "Pod").unwrap_err().contains(reason), "{template}");
    }
}

#[test]
fn a_manifest_cannot_leave_the_folder() {
    for name in ["..", ".", "", "../x", "/etc", "a/../b", "a\\b", "%2e%2e", "a?b", "a#b", "@example.com", "c:", "a\n"] {
        for (api_version, kind) in [(&*format!("{name}/v1"), "A"), (&format!("a.io/{name}"), "A"), ("a.io/v1", name)] {
            assert!(
                located("schemas/{{.Group}}/{{.ResourceKind}}.json", api_version, kind).is_err(),
                "{api_version} {kind}"
            );
        }
    }
}

fn findings(schema: &Value, manifest: &Value) -> Vec<Finding> {
    let mut found = Vec::new();
    Entry::parse(schema.to_string().as_bytes()).unwrap().check(manifest, &mut found);
    found
}

fn converted_crd() -> Value {
    json!({"type": "object", "additionalProperties": false, "properties": {"spec": {
        "type": "object", "additionalProperties": false, "required": ["name", "mode"],
        "properties": {
            "name": {"type": "string", "pattern": "(?i)^[\\w-.]+$"},
            "mode": {"type": "string", "enum": ["Fast", "Safe"], "default": "Safe"},
            "size": {"type": "integer", "minimum": 0, "exclusiveMinimum": true},
            "note": {"type": "string", "nullable": true},
            "since": {"type": "string", "format": "date-time"},
            "ports": {"type": "array", "items": {"oneOf": [{"type": "string"}, {"type": "integer"}]}},
            "weights": {"type": "object", "additionalProperties": {"type": "integer"}},
        },
    }}})
}

#[test]
fn a_converted_crd_means_what_the_crd_meant() {
    let manifest = json!({"kind": "Widget", "metadata": {}, "spec": {"name": "A-b", "size": 1, "note": null}});
    for draft in [None, Some("http://json-schema.org/schema#"), Some("http://json-schema.org/draft-04/schema#")] {
        let mut schema = converted_crd();
        schema.as_object_mut().unwrap().extend(draft.map(|draft| ("$schema".into(), draft.into())));
        assert_eq!(findings(&schema, &manifest), [], "{draft:?}");
    }
}

#[test]
fn every_fault_is_at_its_field() {
    let spec =
        json!({"mode": "fast", "size": 0, "nmae": "a", "since": "now", "ports": [80, true], "weights": {"0": "1"}});
    let found = findings(&converted_crd(), &json!({"spec": spec}));
    let lines = found.iter().map(|finding| {
        let (field, help) = (finding.field.as_ref().unwrap(), finding.help.as_deref().unwrap_or("-"));
        format!("{} {field}: {} ({help})", finding.code, finding.message)
    });
    let expected = [
        r#"invalid-value spec.mode: must be one of "Fast", "Safe", found "fast" (did you mean "Fast"?)"#,
        "missing-field spec.name: name is required",
        r#"unknown-field spec.nmae: unknown field "nmae" (did you mean "name"?)"#,
        "wrong-type spec.ports[1]: expected an integer or a string, found true",
        "invalid-value spec.since: must be ",
        "invalid-value spec.size: must be greater than 0, found 0",
        r#"wrong-type spec.weights[0]: expected an integer, found "1" (remove the quotes)"#,
    ];
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    lines.zip(expected).for_each(|(line, expected)| assert!(line.starts_with(expected), "{line}"));
}

#[test]
fn a_secrets_values_are_never_quoted() {
    let checks =
        [json!({"type": "integer"}), json!({"enum": ["a"]}), json!({"anyOf": [{"pattern": "^a"}, {"maxLength": 1}]})];
    let schema = json!({"properties": {"data": {"additionalProperties": {"allOf": checks}}}});
    let found = findings(&schema, &json!({"kind": "Secret", "data": {"key": "hunter2"}}));
    let codes: Vec<_> = found.iter().map(|finding| finding.code).collect();
    assert_eq!(codes, [Code::WrongType, Code::InvalidValue, Code::InvalidValue]);
    assert!(!format!("{found:?}").contains("hunter2"), "{found:?}");
}

#[test]
fn references_stay_inside_the_file() {
    let schema = json!({"definitions": {"n": {"type": "integer"}}, "properties": {"a": {"$ref": "#/definitions/n"}}});
    assert_eq!(findings(&schema, &json!({"a": "x"}))[0].code, Code::WrongType);
    assert_eq!(findings(&json!({"allOf": [{"$ref": "#"}, {"$ref": "#"}]}), &json!({})), []);

    let neighbour = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&neighbour, "{}").unwrap();
    let outward = json!({"$ref": format!("file://{}", neighbour.path().display())});
    assert!(Entry::parse(outward.to_string().as_bytes()).unwrap_err().contains("self-contained"));
}

#[test]
fn a_byte_order_mark_is_skipped_and_a_web_page_is_refused() {
    assert!(Entry::parse(b"\xEF\xBB\xBF{}").is_ok());
    assert!(Entry::parse(b"<html>").unwrap_err().contains("not JSON"));
}
