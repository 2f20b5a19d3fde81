use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::schema::builtin::{Builtins, DEFAULT};
use crate::schema::{Method, Node, Origin, patch};

const WRITE: Write<'static> = Write {
    method: Method::ServerApply,
    manager: KUBECTL,
    force_conflicts: false,
    strict: true,
    old: None,
    version: DEFAULT,
};

fn builtin(name: &str) -> &'static Kind {
    Builtins::nearest(DEFAULT).kind("v1", name).unwrap()
}

fn widget() -> Kind {
    let policy = json!({"type": "object", "properties": {"prune": {"type": "boolean", "default": true}}});
    let schema = json!({"type": "object", "properties": {"policy": policy}});
    Kind {
        group: "example.com".into(),
        version: "v1".into(),
        kind: "Widget".into(),
        plural: "widgets".into(),
        namespaced: true,
        status_subresource: false,
        origin: Origin::Custom,
        deprecation: None,
        schema: Node::compile(&schema, &mut |_| unreachable!()),
    }
}

fn merged(kind: &Kind, manifest: Value, stored: Value) -> Value {
    let mut findings = Vec::new();
    let merged = apply(kind, manifest, &stored, &WRITE, &mut findings);
    assert_eq!(findings, []);
    merged
}

#[test]
fn a_previous_revision_counts_as_the_last_apply() {
    let stored = json!({"metadata": {"name": "c", "labels": {"a": "1"}}, "spec": {"volumeName": "v"}, "status": {"phase": "Bound"}});
    let manifest = json!({"metadata": {"name": "c"}, "spec": {"volumeMode": "Block"}});
    let expected = json!({"metadata": {"name": "c"}, "spec": {"volumeMode": "Block"}, "status": {"phase": "Bound"}});
    assert_eq!(merged(builtin("PersistentVolumeClaim"), manifest, stored), expected);
}

#[test]
fn defaults_filled_into_a_recorded_revision_have_no_owner() {
    let service = |spec| json!({"metadata": {"name": "s"}, "spec": spec});
    let mut stored = service(json!({"type": "NodePort", "ports": [{"port": 80, "name": "a"}, {"port": 81}]}));
    record_apply(builtin("Service"), &mut stored, KUBECTL, DEFAULT);
    stored["spec"]["externalTrafficPolicy"] = "Cluster".into();
    stored["spec"]["ports"][0]["protocol"] = "TCP".into();
    let spec = merged(builtin("Service"), service(json!({"ports": [{"port": 80}]})), stored)["spec"].take();
    assert_eq!(spec, json!({"externalTrafficPolicy": "Cluster", "ports": [{"port": 80, "protocol": "TCP"}]}));
}

#[test]
fn what_a_cluster_set_is_kept() {
    let metadata = json!({"name": "c", "uid": "u", "creationTimestamp": "2026-01-01T00:00:00Z"});
    let stored = json!({"metadata": metadata, "spec": {"volumeName": "v", "volumeMode": "Block"}});
    let manifest = json!({"metadata": {"name": "c", "creationTimestamp": null}, "spec": {}});
    let expected = json!({"metadata": metadata, "spec": {"volumeName": "v"}});
    assert_eq!(merged(builtin("PersistentVolumeClaim"), manifest, stored), expected);
}

#[test]
fn an_emptied_mapping_is_null_unless_it_held_only_defaults() {
    let after = |prune| merged(&widget(), json!({"policy": {}}), json!({"policy": {"prune": prune}}));
    assert_eq!(after(false), json!({"policy": null}));
    assert_eq!(after(true), json!({"policy": {"prune": true}}));
    assert_eq!(
        merged(&widget(), json!({"kind": "Widget"}), json!({"policy": {"prune": true}})),
        json!({"kind": "Widget"})
    );
}

#[test]
fn a_conflict_names_the_field_and_its_manager() {
    let entry = json!({"manager": "vault", "operation": "Update", "fieldsV1": {"f:data": {"f:a": {}, "f:b": {}}}});
    let stored = json!({"metadata": {"managedFields": [entry]}, "data": {"a": "b2xk", "b": "b2xk"}});
    let mut findings = Vec::new();
    apply(builtin("Secret"), json!({"data": {"a": "bmV3", "b": "b2xk"}}), &stored, &WRITE, &mut findings);
    let [finding] = &findings[..] else { panic!("{findings:?}") };
    assert_eq!((finding.code, finding.field.as_ref().unwrap().to_string()), (Code::FieldConflict, "data[a]".into()));
    assert!(finding.message.contains("vault") && !finding.message.contains("bmV3"));
}

/// Values of any shape, made of the names that both kinds of apply treat specially.
fn misshapen() -> impl Strategy<Value = Value> {
    let names =
        "metadata|annotations|managedFields|fieldsV1|finalizers|spec|containers|name|uid|selector|f:spec|\\$patch";
    let leaf = prop_oneof![Just(Value::Null), Just(json!(1)), Just(json!("delete"))];
    leaf.prop_recursive(5, 60, 5, move |inner| {
        prop_oneof![
            1 => prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            3 => prop::collection::btree_map(names, inner, 0..6).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn misshapen_objects_are_merged_and_patched_to_mappings(mut manifest in misshapen(), stored in misshapen()) {
        prop_assume!(manifest.is_object() && stored.is_object());
        let budget = Builtins::nearest(DEFAULT).kind("policy/v1", "PodDisruptionBudget").unwrap();
        patch::annotate(&mut manifest);
        for kind in [builtin("Pod"), budget, &widget()] {
            prop_assert!(apply(kind, manifest.clone(), &stored, &WRITE, &mut Vec::new()).is_object());
            if let Ok(Some(patch)) = patch::three_way(kind, &manifest, &stored) {
                prop_assert!(patch::apply(kind, &patch, &stored).is_object());
            }
        }
    }
}
