//! The chain runs on manifests that are already known to be invalid, so no shape of input may make it panic.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::policy::{Binding, Params, Policy};
use super::*;
use crate::schema::builtin::{Builtins, DEFAULT};
use crate::syntax::Json;

/// One object with the fields of all the kinds that the chain reads, so that it can play any part.
fn everything() -> Value {
    let amounts = json!({"cpu": "1", "storage": "1Gi", "pods": 1});
    let container =
        json!({"name": "c", "resources": {"requests": amounts}, "env": [{"name": "e"}], "volumeMounts": [{}]});
    let pod = json!({"containers": [container], "volumes": [{"name": "v"}], "tolerations": [{}], "affinity": {}});
    let rules =
        json!([{"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "operations": ["*"], "verbs": ["*"]}]);
    let metadata =
        json!({"name": "n", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}, "annotations": {}});
    let mut spec = json!({
        "template": {"metadata": metadata, "spec": pod}, "completionMode": "Indexed", "volumeClaimTemplates": [{}],
        "hard": amounts, "limits": [{"type": "Container", "default": amounts, "maxLimitRequestRatio": amounts}],
        "matchConstraints": {"resourceRules": rules}, "validations": [{"expression": "object.spec.hard.pods > 1"}],
        "validationActions": ["Deny"],
    });
    json_patch::merge(&mut spec, &pod);
    json!({"metadata": metadata, "spec": spec, "rules": rules, "webhooks": [{"rules": rules}], "value": 1,
           "scheduling": {"nodeSelector": {"a": "b"}}, "overhead": {"podFixed": amounts}})
}

fn pointers(value: &Value, at: String, all: &mut Vec<String>) {
    for (key, child) in value.entries() {
        pointers(child, format!("{at}/{}", key.replace('/', "~1")), all);
    }
    for (index, child) in value.items().iter().enumerate() {
        pointers(child, format!("{at}/{index}"), all);
    }
    all.push(at);
}

fn damaged() -> impl Strategy<Value = Value> {
    let mut places = Vec::new();
    pointers(&everything(), String::new(), &mut places);
    let junk = json!([null, true, 0, -1, 1e300, "", "9e999", "é".repeat(200), [], [null], ["x"], {}, {"x": null}]);
    prop::collection::vec((select(places), select(junk.items().to_vec())), 1..4).prop_map(|changes| {
        let mut object = everything();
        for (place, junk) in changes {
            if let Some(value) = object.pointer_mut(&place) {
                *value = junk;
            }
        }
        object
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn damaged_objects_cause_no_panic(object in damaged()) {
        let (builtins, out, authorizer) = (Builtins::nearest(DEFAULT), &mut Vec::new(), Authorizer::default());
        let kind = builtins.kind("v1", "Pod").unwrap();
        let request = Request {
            operation: Operation::Create, kind, other_versions: &[], plain_conversion: false, namespace: "n", name: "n",
            object: &object, old: &Value::Null, namespace_object: &object, user: &User::default(), manager: "",
            version: DEFAULT,
        };
        let mut pod = object.clone();
        limit_range::apply_defaults(&[&object], &mut pod);
        pods::admit(&mut pod, &object, &object, &object, out);
        limit_range::check(&[&object], &request, out);
        pod_security::check(&request, DEFAULT, out);
        quota::Quota::stored(&object).check(kind, &object, &Value::Null, out);
        rbac::questions(&object, "n");
        policy::evaluate(&Policy::compile(&object), &Binding::compile(&object), Params::NotUsed, &request, &authorizer, out);
        for webhook in webhook::Webhook::all_of(&object) {
            webhook.choose(&request, &authorizer);
            prop_assert_eq!(&webhook.review(&request, "uid")["request"]["object"], &object);
        }
        for name in ["ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "MutatingWebhookConfiguration"] {
            policy::validate(builtins.kind("admissionregistration.k8s.io/v1", name).unwrap(), &object, DEFAULT, out);
        }
        for (api_version, name) in [("apps/v1", "StatefulSet"), ("apps/v1", "DaemonSet"), ("batch/v1", "Job")] {
            let mut workload = object.clone();
            json_patch::merge(&mut workload, &json!({"apiVersion": api_version, "kind": name}));
            prop_assert_eq!(pods::child_of(&workload).is_some(), object["spec"]["template"]["spec"].is_object());
        }
    }
}
