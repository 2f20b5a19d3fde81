//! LimitRanger and the other plugins that change a Pod.

use fastrand::Rng;
use syncgate::admission::{limit_range, pods};

use super::*;

/// Requests and limits of CPU and memory, any of which may be absent. No request is above its limit.
pub(super) fn random_resources(rng: &mut Rng) -> Value {
    let mut resources = json!({});
    for (name, amounts) in [("cpu", ["100m", "200m", "300m", "1"]), ("memory", ["64Mi", "128Mi", "256Mi", "1Gi"])] {
        let request = rng.usize(..4);
        for (side, index) in [("requests", request), ("limits", rng.usize(request..4))] {
            if rng.u8(..5) > 0 {
                resources[side][name] = amounts[index].into();
            }
        }
    }
    resources
}

/// A Pod with such resources on a container, and perhaps on a sidecar and an init container.
pub(super) fn random_pod(rng: &mut Rng, namespace: &str) -> Value {
    let mut init_containers = Vec::new();
    for (name, restart) in [("sidecar", Some("Always")), ("init", None)] {
        if rng.u8(..3) == 0 {
            let container = json!({"name": name, "image": "i", "resources": random_resources(rng)});
            init_containers.push(merged(container, &json!({"restartPolicy": restart})));
        }
    }
    rng.shuffle(&mut init_containers);
    pod(namespace, &json!({"spec": {"initContainers": init_containers}}), &json!({"resources": random_resources(rng)}))
}

#[test]
fn limit_ranges_default_and_refuse_as_the_server_does() {
    let plane = ControlPlane::shared();
    let mut rng = Rng::with_seed(test_seed());
    for limits in rows(
        "
- [{type: Container, min: {cpu: 200m}, default: {cpu: 1}, defaultRequest: {memory: 64Mi}}]
- [{type: Container, max: {memory: 256Mi}}]
- [{type: Container, maxLimitRequestRatio: {cpu: 1500m}}]
- [{type: Pod, min: {memory: 200Mi}}]
- [{type: Pod, max: {cpu: 1200m}, maxLimitRequestRatio: {memory: 4}}]",
    ) {
        let namespace = plane.namespace("ranged");
        let range =
            plane.apply_all(&[object("v1", "LimitRange", &namespace, "range", json!({"spec": {"limits": limits}}))]);
        let mut refusals = 0;
        for _ in 0..test_count(30) {
            let pod = random_pod(&mut rng, &namespace);
            let mut write = Write::of(plane, &pod);
            limit_range::apply_defaults(&[&range[0]], &mut write.object);
            let ours = findings(|out| limit_range::check(&[&range[0]], &write.request(), out));
            let theirs = plane.dry_run(ENGINE, &pod);
            let context = format!("{limits} {pod}: {ours:?}\n{}", theirs.message());
            // A default limit below a stated request fails validation first.
            if theirs.status != 422 {
                assert_eq!(ours.is_empty(), theirs.is_ok(), "{context}");
            }
            assert!(ours.iter().all(|finding| (finding.code, &*finding.by) == (Code::LimitRange, "range")));
            refusals += ours.len();
            if theirs.is_ok() {
                let theirs = theirs.json();
                for path in
                    ["/metadata/annotations", "/spec/containers/0/resources", "/spec/initContainers/0/resources"]
                {
                    let stated = |pod: &Value| pod.pointer(path).cloned().unwrap_or(json!({}));
                    assert_eq!(stated(&write.object), stated(&theirs), "{context}");
                }
            }
        }
        assert!(refusals > 0, "{limits} refuses nothing");
    }
}

#[test]
fn limit_ranges_bound_claims() {
    let plane = ControlPlane::shared();
    let namespace = plane.namespace("ranged");
    let limits = json!([{"type": "PersistentVolumeClaim", "min": {"storage": "1Gi"}, "max": {"storage": "2Gi"}}]);
    let range =
        plane.apply_all(&[object("v1", "LimitRange", &namespace, "range", json!({"spec": {"limits": limits}}))]);
    for (size, fits) in [("1G", false), ("1Gi", true), ("2048Mi", true), ("3Gi", false)] {
        let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}});
        let claim = object("v1", "PersistentVolumeClaim", &namespace, "data", json!({"spec": spec}));
        assert_eq!(plane.dry_run(ENGINE, &claim).is_ok(), fits);
        let ours = findings(|out| limit_range::check(&[&range[0]], &Write::of(plane, &claim).request(), out));
        assert_eq!(fields(&ours), Vec::from_iter((!fits).then_some("spec.resources.requests[storage]")));
    }
}

#[test]
fn a_pod_gets_what_the_servers_plugins_add() {
    let plane = ControlPlane::shared();
    let name = plane.namespace("plugins");
    let stored = plane.apply(&format!(
        "
{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: default, namespace: {name}}}}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{name: strict, namespace: {name}, annotations: {{kubernetes.io/enforce-mountable-secrets: 'true'}}}}
automountServiceAccountToken: false
secrets: [{{name: listed}}]
imagePullSecrets: [{{name: registry}}]
---
{{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {{name: {name}}}, value: 7, preemptionPolicy: Never}}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {{name: {name}}}
handler: sandbox
overhead: {{podFixed: {{cpu: 10m}}}}
scheduling: {{nodeSelector: {{sandbox: 'yes'}}, tolerations: [{{key: sandbox, operator: Exists}}]}}"
    ));
    let uses_all =
        json!({"spec": {"serviceAccountName": "strict", "priorityClassName": name, "runtimeClassName": name}});
    wait_until("the classes", || plane.dry_run(ENGINE, &pod(&name, &uses_all, &json!({}))).is_ok());

    let cases = r#"
- spec: {}
- spec: {automountServiceAccountToken: false, tolerations: [{operator: Exists}]}
- spec: {initContainers: [{name: i, image: i}], tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists}]}
- spec: {serviceAccountName: strict, volumes: [{name: v, secret: {secretName: listed}}]}
- spec: {serviceAccountName: strict, automountServiceAccountToken: true}
- {spec: {serviceAccountName: strict, volumes: [{name: v, secret: {secretName: other}}]}, field: "spec.volumes[0].secret.secretName"}
- {spec: {serviceAccountName: strict, imagePullSecrets: [{name: other}]}, field: "spec.imagePullSecrets[0].name"}
- spec: {priorityClassName: NAME, priority: 7}
- {spec: {priorityClassName: NAME, preemptionPolicy: PreemptLowerPriority}, field: spec.preemptionPolicy}
- {spec: {priority: 1}, field: spec.priority}
- spec: {runtimeClassName: NAME, nodeSelector: {zone: a}}
- {spec: {runtimeClassName: NAME, nodeSelector: {sandbox: "no"}}, field: "spec.nodeSelector[sandbox]"}
- {spec: {runtimeClassName: NAME, overhead: {cpu: 20m}}, field: spec.overhead}
- {spec: {overhead: {cpu: 10m}}, field: spec.overhead}"#;
    let token_name = regex::Regex::new("kube-api-access-[a-z0-9]{5}").unwrap();
    for case in rows(&cases.replace("NAME", &name)) {
        let pod = pod(&name, &json!({"spec": case["spec"]}), &json!({}));
        let used = |field: &str, index: usize| case["spec"].get(field).map(|_| &stored[index]);
        let account = used("serviceAccountName", 1).unwrap_or(&stored[0]);
        let [priority, runtime] =
            [used("priorityClassName", 2), used("runtimeClassName", 3)].map(|c| c.unwrap_or(&Value::Null));
        let mut ours = Write::of(plane, &pod).object;
        let refusals = findings(|out| pods::admit(&mut ours, account, priority, runtime, out));
        assert_eq!(fields(&refusals), Vec::from_iter(case["field"].as_str()), "{case}");
        let theirs = plane.dry_run(ENGINE, &pod);
        assert_eq!(theirs.is_ok(), refusals.is_empty(), "{case}: {}", theirs.message());
        if theirs.is_ok() {
            let [ours, theirs] =
                [ours, theirs.json()].map(|pod| token_name.replace_all(&pod["spec"].to_string(), "").into_owned());
            assert_eq!(ours, theirs, "{case}");
        }
    }
}
