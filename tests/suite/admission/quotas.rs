use fastrand::Rng;
use syncgate::admission::quota::Quota;

use super::plugins::random_pod;
use super::*;

const QUOTAS: &str = "
- hard: {pods: 4, count/configmaps: 2, secrets: 0, count/deployments.apps: 1}
- hard: {cpu: 2, limits.memory: 3Gi}
- hard: {requests.memory: 1Gi, requests.example.com/gpu: 2}
- hard: {services: 4, services.nodeports: 3, services.loadbalancers: 1}
- hard: {requests.storage: 5Gi, persistentvolumeclaims: 4, fast.storageclass.storage.k8s.io/requests.storage: 2Gi}
- {hard: {pods: 1}, scopes: [BestEffort]}
- {hard: {pods: 2, limits.cpu: 3}, scopes: [Terminating, NotBestEffort]}
- {hard: {pods: 1}, scopes: [CrossNamespacePodAffinity]}
- hard: {pods: 1, count/configmaps: 0}
  scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [system-node-critical]}]}
";

fn random_object(rng: &mut Rng, namespace: &str, number: u64) -> Value {
    // Only Services repeat their names, which makes updates.
    let new = |api_version, kind, fields| object(api_version, kind, namespace, &format!("o{number}"), fields);
    match rng.u8(..10) {
        0 => new("v1", rng.choice(["ConfigMap", "Secret"]).unwrap(), json!({})),
        1 | 2 => {
            let ports =
                Value::from_iter((1..rng.u8(2..4)).map(|port| json!({"name": format!("p{port}"), "port": port})));
            let name = format!("s{}", rng.u8(..6));
            let kind = rng.choice(["ClusterIP", "NodePort", "LoadBalancer"]);
            object("v1", "Service", namespace, &name, json!({"spec": {"type": kind, "ports": ports}}))
        }
        3 | 4 => {
            let resources = json!({"requests": {"storage": rng.choice(["1Gi", "1500Mi"])}});
            let class = rng.choice(["fast", "slow"]);
            let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": resources, "storageClassName": class});
            new("v1", "PersistentVolumeClaim", json!({"spec": spec}))
        }
        _ => {
            let mut pod =
                if rng.u8(..4) == 0 { pod(namespace, &json!({}), &json!({})) } else { random_pod(rng, namespace) };
            pod["metadata"]["name"] = format!("o{number}").into();
            let term = json!({"topologyKey": "zone", "namespaces": ["other"]});
            let affinity = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
            let class = json!("system-node-critical");
            for (field, value) in
                [("activeDeadlineSeconds", json!(9)), ("priorityClassName", class), ("affinity", affinity)]
            {
                if rng.bool() {
                    pod["spec"][field] = value;
                }
            }
            if rng.u8(..3) == 0 {
                pod["spec"]["containers"][0]["resources"]["limits"]["example.com/gpu"] = 1.into();
            }
            pod
        }
    }
}

#[test]
fn a_run_of_real_writes_fills_a_quota_as_we_count() {
    let plane = ControlPlane::shared();
    let mut rng = Rng::with_seed(test_seed());
    for spec in rows(QUOTAS) {
        let namespace = plane.namespace("quota");
        let manifest = object("v1", "ResourceQuota", &namespace, "budget", json!({"spec": spec}));
        // No controller runs here, so the test fills in the status: first a full one, to see when the server has it.
        let used = Value::from_iter(spec["hard"].entries().map(|(name, _)| (name, 0)));
        plane.apply_all(std::slice::from_ref(&manifest));
        let path = format!("{}/status", plane.path_of(&manifest).unwrap());
        let full = json!({"status": {"hard": {"pods": 0}, "used": {"pods": 0}}});
        let probe = pod_in_scope(&namespace, &spec);
        plane.admin().merge_patch(&path, &full).ok();
        wait_until("the full quota", || !plane.dry_run(ADMIN, &probe).is_ok());
        let status = merged(json!({"hard": {"pods": null}}), &json!({"hard": spec["hard"], "used": used}));
        let mut quota = Quota::stored(&plane.admin().merge_patch(&path, &json!({"status": status})).ok());
        wait_until("the empty quota", || plane.dry_run(ADMIN, &probe).is_ok());

        let mut refusals = 0;
        for number in 0..test_count(30) {
            let object = random_object(&mut rng, &namespace, number);
            let Write { kind, object: defaulted, old, .. } = Write::of(plane, &object);
            let ours = findings(|out| quota.check(&kind, &defaulted, &old, out));
            let theirs = plane.try_apply(ENGINE, &object);
            let context = format!("{spec} {object}: {ours:?}\n{}", theirs.message());
            assert_eq!(ours.is_empty(), theirs.is_ok(), "{context}");
            if let Some(first) = ours.first() {
                let code = if theirs.text.contains("must specify") { Code::MissingField } else { Code::QuotaExceeded };
                assert_eq!((first.code, first.by.as_str()), (code, "budget"), "{context}");
                assert!(quota.counts(&kind) && quota.resources().contains(&(kind.group.clone(), kind.plural.clone())));
                refusals += 1;
            } else if old.is_null() {
                quota.count(&kind.group, &kind.plural, &defaulted, &old);
            } else {
                // Only the controller gives back what an update frees.
                quota = Quota::stored(&plane.get(&manifest).unwrap());
            }
        }
        assert!(refusals > 0, "{spec} refuses nothing");
    }
}

/// A small Pod that is in the quota's scope.
fn pod_in_scope(namespace: &str, quota: &Value) -> Value {
    let small = json!({"cpu": "1m", "memory": "1Mi"});
    let resources = if quota["scopes"][0] == "BestEffort" { json!({}) } else { json!({"limits": small}) };
    let term = json!({"topologyKey": "zone", "namespaces": ["other"]});
    let spec = json!({
        "activeDeadlineSeconds": 9, "priorityClassName": "system-node-critical",
        "affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}},
    });
    pod(namespace, &json!({"spec": spec}), &json!({"resources": resources}))
}
