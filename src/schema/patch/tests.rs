use serde_json::json;

use super::*;
use crate::schema::builtin::{Builtins, DEFAULT};

fn pod() -> &'static Kind {
    Builtins::nearest(DEFAULT).kind("v1", "Pod").unwrap()
}

fn annotated(spec: Value) -> Value {
    let mut manifest = json!({"metadata": {"name": "p"}, "spec": spec});
    annotate(&mut manifest);
    manifest
}

fn with_env(names: &[(&str, &str)]) -> Value {
    let env: Vec<_> = names.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
    annotated(json!({"containers": [{"name": "c", "env": env}]}))
}

#[test]
fn an_unchanged_manifest_sends_nothing() {
    let manifest = with_env(&[("A", "1")]);
    let mut stored = manifest.clone();
    stored["spec"]["nodeName"] = "node".into();
    assert_eq!(three_way(pod(), &manifest, &stored), Ok(None));
}

#[test]
fn a_volume_that_changes_its_source_loses_the_old_one() {
    let stored = annotated(json!({"volumes": [{"name": "a", "emptyDir": {}}, {"name": "b", "emptyDir": {}}]}));
    let manifest = annotated(json!({"volumes": [{"name": "a", "secret": {"secretName": "s"}}]}));
    let patch = three_way(pod(), &manifest, &stored).unwrap().unwrap();
    let expected = json!({
        "$setElementOrder/volumes": [{"name": "a"}],
        "volumes": [
            {"$retainKeys": ["name", "secret"], "name": "a", "emptyDir": null, "secret": {"secretName": "s"}},
            {"$patch": "delete", "name": "b"},
        ],
    });
    assert_eq!(patch["spec"], expected);
    assert_eq!(apply(pod(), &patch, &stored), manifest);
}

#[test]
fn a_patch_that_cannot_be_made_names_the_list_and_no_value() {
    let stored = with_env(&[("A", "1")]);
    let repeated = with_env(&[("A", "hunter2"), ("B", "hunter2"), ("A", "hunter2")]);
    let keyless = annotated(json!({"containers": [{"name": "c", "env": [{"value": "hunter2"}]}]}));
    for manifest in [repeated, keyless] {
        let error = three_way(pod(), &manifest, &stored).unwrap_err();
        assert!(error.contains("spec.containers[0].env") && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn a_damaged_annotation_is_an_error() {
    let stored = json!({"metadata": {"annotations": {LAST_APPLIED: "{"}}});
    assert!(three_way(pod(), &with_env(&[]), &stored).unwrap_err().contains(LAST_APPLIED));
}
