//! What the comparison with a real server does not show: codes, fields, wording and other releases.

use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::schema::builtin::Builtins;

const CURRENT: Version = Version(34);

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap_or_else(|error| panic!("{error}"))
}

fn kind_of(object: &Value) -> &'static Kind {
    Builtins::nearest(CURRENT).kind(object["apiVersion"].text(), object["kind"].text()).expect("a built-in kind")
}

fn object(api_version: &str, kind: &str, body: &str) -> Value {
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "web"}});
    json_patch::merge(&mut object, &yaml(body));
    object
}

/// A valid Deployment, with these fields merged into its Pod spec and its container.
fn deployment(pod: &str, container: &str) -> Value {
    let mut object = object(
        "apps/v1",
        "Deployment",
        "spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}}",
    );
    json_patch::merge(&mut object["spec"]["template"]["spec"]["containers"][0], &yaml(container));
    json_patch::merge(&mut object["spec"]["template"]["spec"], &yaml(pod));
    object
}

fn findings(object: &Value, version: Version) -> Vec<Finding> {
    let mut found = Vec::new();
    check(kind_of(object), object, None, version, &mut found);
    found
}

fn update(old: &Value, new: &Value) -> Vec<String> {
    let (kind, mut old, mut new, mut found) = (kind_of(old), old.clone(), new.clone(), Vec::new());
    apply_defaults(kind, &mut old, CURRENT);
    apply_defaults(kind, &mut new, CURRENT);
    check(kind, &new, Some(&old), CURRENT, &mut found);
    summary(&found)
}

fn summary(found: &[Finding]) -> Vec<String> {
    let line = |finding: &Finding| format!("{} {}", finding.code, finding.field.clone().unwrap_or_default());
    found.iter().map(|finding| line(finding).replace("spec.template.spec.", "")).collect()
}

#[test]
fn a_fault_in_a_pod_template_is_reported_where_it_is_written() {
    let faults = [
        ("{}", "{image: null}", "missing-field containers[0].image"),
        ("{}", "{name: Web}", "invalid-value containers[0].name"),
        ("{}", "{volumeMounts: [{name: data, mountPath: /a}]}", "invalid-value containers[0].volumeMounts[0].name"),
        ("{}", "{livenessProbe: {periodSeconds: 5}}", "missing-field containers[0].livenessProbe"),
        ("{}", "{readinessProbe: {httpGet: {port: '80'}}}", "invalid-value containers[0].readinessProbe.httpGet.port"),
        (
            "{}",
            "{resources: {requests: {cpu: 2}, limits: {cpu: 1}}}",
            "invalid-value containers[0].resources.requests[cpu]",
        ),
        ("{}", "{resources: {requests: {a.io/gpu: 1}}}", "missing-field containers[0].resources.limits[a.io/gpu]"),
        ("{initContainers: [{name: web, image: a}]}", "{}", "duplicate-value initContainers[0].name"),
        ("{volumes: [{name: a, emptyDir: {}, hostPath: {path: /a}}]}", "{}", "invalid-value volumes[0].hostPath"),
        ("{restartPolicy: Never}", "{}", "invalid-value restartPolicy"),
    ];
    assert_eq!(findings(&deployment("{}", "{}"), CURRENT), []);
    for (pod, container, expected) in faults {
        assert_eq!(summary(&findings(&deployment(pod, container), CURRENT)), [expected]);
    }
}

#[test]
fn a_fault_in_another_kind_is_reported_where_it_is_written() {
    let faults = [
        ("v1", "ConfigMap", "metadata: {labels: {version: 1.0+build}}", "invalid-value metadata.labels[version]"),
        ("v1", "ConfigMap", "{data: {a: b}, binaryData: {a: ''}}", "duplicate-value data[a]"),
        ("v1", "Secret", "{type: kubernetes.io/tls, stringData: {tls.crt: a}}", "missing-field data[tls.key]"),
        ("v1", "Service", "spec: {ports: [{port: 80, name: a}, {port: 81}]}", "missing-field spec.ports[1].name"),
        ("v1", "Service", "spec: {ports: [{port: 80, nodePort: 30080}]}", "invalid-value spec.ports[0].nodePort"),
        ("policy/v1", "PodDisruptionBudget", "spec: {minAvailable: 101%}", "invalid-value spec.minAvailable"),
        (
            "rbac.authorization.k8s.io/v1",
            "Role",
            "rules: [{resources: [a], verbs: [get]}]",
            "missing-field rules[0].apiGroups",
        ),
    ];
    for (api_version, kind, body, expected) in faults {
        assert_eq!(summary(&findings(&object(api_version, kind, body), CURRENT)), [expected]);
    }
}

#[test]
fn what_the_schema_faults_gets_no_second_finding() {
    for container in
        ["{image: 1}", "{env: {A: b}}", "{livenessProbe: slow}", "{ports: [80]}", "{resources: {limits: {cpu: 1GB}}}"]
    {
        assert_eq!(findings(&deployment("{}", container), CURRENT), [], "{container}");
    }
    let object = deployment("{restartPolicy: never}", "{}");
    let mut found = vec![Finding::new(Code::InvalidValue, "not a choice").at("spec.template.spec.restartPolicy")];
    check(kind_of(&object), &object, None, CURRENT, &mut found);
    assert_eq!(found.len(), 1);
}

#[test]
fn a_finding_names_the_release_that_lifts_it() {
    let object = deployment("{}", "{env: [{name: '1st:name'}, {name: a=b}]}");
    let advice: Vec<_> = findings(&object, Version(30)).into_iter().map(|finding| finding.help).collect();
    assert_eq!(advice, [Some("Kubernetes 1.32 and later accept this; the check is for 1.30".into()), None]);
    assert_eq!(summary(&findings(&object, Version(32))), ["invalid-value containers[0].env[1].name"]);
}

#[test]
fn a_secrets_value_is_never_quoted() {
    let old = object(
        "v1",
        "Secret",
        "{type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: hunter2, a/b: hunter2}}",
    );
    let found = findings(&old, CURRENT);
    assert_eq!(summary(&found), ["invalid-value stringData[a/b]", "invalid-value stringData[.dockerconfigjson]"]);
    assert!(!format!("{found:?}").contains("hunter2"));
}

#[test]
fn an_update_is_faulted_at_the_value_that_changed() {
    let job = |container: &str| {
        object(
            "batch/v1",
            "Job",
            &format!("spec: {{template: {{spec: {{restartPolicy: Never, containers: [{container}]}}}}}}"),
        )
    };
    let old = job("{name: a, image: a:1, resources: {limits: {memory: 1Ki}}}");
    let respelt = job("{name: a, image: a:1, tty: false, env: [], resources: {limits: {memory: 1024}}}");
    assert_eq!(update(&old, &respelt), [""; 0]);
    let changed = job("{name: a, image: a:2, resources: {limits: {memory: 1Ki}}}");
    assert_eq!(update(&old, &changed), ["immutable-field containers[0].image"]);
}

#[test]
fn a_claim_can_grow_but_not_shrink() {
    let claim = |size| {
        let spec = format!("spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: {size}}}}}}}");
        object("v1", "PersistentVolumeClaim", &spec)
    };
    assert_eq!(update(&claim("2Gi"), &claim("3Gi")), [""; 0]);
    assert_eq!(update(&claim("2Gi"), &claim("1Gi")), ["immutable-field spec.resources.requests[storage]"]);
}

#[test]
fn only_a_fault_that_a_cluster_has_stored_is_tolerated() {
    let mut object = deployment("{hostname: a.b}", "{}");
    assert_eq!(update(&object, &object), ["invalid-value hostname"]);
    object["metadata"]["uid"] = "1".into();
    assert_eq!(update(&object, &object), [""; 0]);
}

#[test]
fn a_volume_that_the_server_would_drop_is_warned_of() {
    let object =
        deployment("{volumes: [{name: a, image: {reference: a}}]}", "{volumeMounts: [{name: a, mountPath: /a}]}");
    let found = findings(&object, CURRENT);
    assert_eq!(summary(&found), ["pruned-field volumes[0].image"]);
    assert!(!found[0].is_error() && findings(&object, Version(35)).is_empty());
}

/// Any JSON, mostly with the names that rules look for.
fn any_json() -> impl Strategy<Value = Value> {
    let key = "spec|template|metadata|containers|ports|volumes|resources|limits|selector|labels|name|type|rules|data|\
               strategy|updateStrategy|jobTemplate|behavior|scaleUp|securityContext|subjects|volumeClaimTemplates";
    let leaf = prop_oneof![Just(Value::Null), any::<i64>().prop_map(Value::from), ".{0,4}".prop_map(Value::from)];
    leaf.prop_recursive(7, 120, 8, move |inner| {
        prop_oneof![
            1 => prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            4 => prop::collection::vec((key, inner), 0..12).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_value_can_be_defaulted_and_checked(new in any_json(), old in any_json()) {
        let builtins = Builtins::nearest(CURRENT);
        for kind in builtins.names().filter_map(|(api_version, kind)| builtins.kind(api_version, kind)) {
            let (mut defaulted, mut found) = (new.clone(), Vec::new());
            apply_defaults(kind, &mut defaulted, CURRENT);
            check(kind, &new, None, CURRENT, &mut found);
            check(kind, &defaulted, Some(&old), CURRENT, &mut found);
            prop_assert!(found.iter().all(|finding| !finding.message.is_empty()));
        }
    }
}
