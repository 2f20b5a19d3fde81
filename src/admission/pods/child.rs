//! The Pod that each workload controller makes of its template.

use serde_json::{Value, json};

use crate::{
    admission::{
        User,
        fields::{CONTAINER_LISTS, items_mut, list_at, map_at},
    },
    syntax::{FieldPath, Json, split_api_version},
};

/// Stands for a template's hash, which has ten characters three times in four. Generated names never hold a vowel.
const HASH: &str = "syncgate00";
/// Stands for the five random characters that end a generated name.
const SUFFIX: &str = "probe";
/// The most of a `generateName` that a generated name keeps.
const MAX_PREFIX: usize = 58;
/// Stands for the uid of an owner that does not exist yet.
const UID: &str = "00000000-0000-4000-8000-000000000000";
/// Stands for the minutes since 1970 that end the name of a CronJob's Job.
const MINUTES: &str = "30000000";

/// A Pod as a workload's controller would submit it.
#[derive(Debug)]
pub struct Child {
    /// The Pod, with its controller's labels, owner reference and volumes. A generated name is one that no real Pod has.
    pub pod: Value,
    /// Whether the controller names it. If not, it sends only `generateName`, and mutating admission sees no name.
    pub is_named: bool,
    /// Where its template is in the workload.
    pub template: FieldPath,
    /// The controller's service account.
    pub controller: User,
    /// Whether the workload makes none for now: it has no replicas, or is suspended.
    pub idle: bool,
}

/// Whether objects of this kind make Pods.
pub fn is_workload(group: &str, kind: &str) -> bool {
    controller_of(group, kind).is_some()
}

fn controller_of(group: &str, kind: &str) -> Option<&'static str> {
    Some(match (group, kind) {
        ("apps", "Deployment" | "ReplicaSet") => "replicaset-controller",
        ("apps", "StatefulSet") => "statefulset-controller",
        ("apps", "DaemonSet") => "daemon-set-controller",
        ("batch", "Job" | "CronJob") => "job-controller",
        ("", "ReplicationController") => "replication-controller",
        _ => return None,
    })
}

/// The spec that holds a workload's template, and that template's path.
fn around_template<'a>(workload: &'a Value, kind: &str) -> (&'a Value, &'static str) {
    match kind {
        "CronJob" => (&workload["spec"]["jobTemplate"]["spec"], "spec.jobTemplate.spec.template"),
        _ => (&workload["spec"], "spec.template"),
    }
}

/// Whether a valid workload's Pod could still be invalid: its controller derives names from the workload's, or its
/// template uses something that is validated more strictly in a Pod.
pub fn may_make_invalid_pods(workload: &Value, kind: &str) -> bool {
    let (spec, _) = around_template(workload, kind);
    let pod = &spec["template"]["spec"];
    let is_padded = |container: &Value| container["image"].text().trim() != container["image"].text();
    kind == "StatefulSet"
        || spec["completionMode"] == "Indexed"
        || pod["hostNetwork"].is_true()
        || pod["resources"].is_object()
        || CONTAINER_LISTS.iter().flat_map(|list| pod[list].items()).any(is_padded)
}

/// The Pod of a workload, defaulted or not (`GetPodFromTemplate`). What a controller adds to a list comes last, so the
/// Pod's fields have the paths that they have in the template.
pub fn child_of(workload: &Value) -> Option<Child> {
    let (api_version, kind) = (workload["apiVersion"].text(), workload["kind"].text());
    let controller = controller_of(split_api_version(api_version).0, kind)?;
    let (spec, template_path) = around_template(workload, kind);
    let template = &spec["template"];
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {}, "spec": template["spec"].as_object()?});
    let metadata = &workload["metadata"];
    let inherited = ["labels", "annotations", "finalizers"].map(|field| (field, &template["metadata"][field]));
    for (field, value) in inherited.into_iter().chain([("namespace", &metadata["namespace"])]) {
        if !value.is_null() {
            pod["metadata"][field] = value.clone();
        }
    }

    let name = match metadata["name"].text() {
        "" => generated_name(metadata["generateName"].text()),
        name => name.into(),
    };
    let (owner_kind, owner, uid) = match kind {
        "Deployment" => ("ReplicaSet", format!("{}-{HASH}", cut(&name, 252 - HASH.len())), UID),
        "CronJob" => ("Job", format!("{name}-{MINUTES}"), UID),
        _ => (kind, name, metadata["uid"].as_str().unwrap_or(UID)),
    };
    pod["metadata"]["generateName"] = format!("{owner}-").into();
    pod["metadata"]["name"] = generated_name(&format!("{owner}-")).into();
    // Without `blockOwnerDeletion`, which on some clusters takes a right over the owner's finalizers.
    pod["metadata"]["ownerReferences"] =
        json!([{"apiVersion": api_version, "kind": owner_kind, "name": owner, "uid": uid, "controller": true}]);
    match kind {
        "Deployment" => label(&mut pod, "pod-template-hash", HASH),
        "StatefulSet" => stateful_pod(&mut pod, &owner, spec),
        "DaemonSet" => daemon_pod(&mut pod),
        "Job" | "CronJob" => job_pod(&mut pod, &owner, uid, spec),
        _ => {}
    }

    let idle = ["replicas", "parallelism", "completions"].iter().any(|count| spec[count] == 0)
        || [&spec["paused"], &spec["suspend"], &workload["spec"]["suspend"]].into_iter().any(Json::is_true);
    let controller = User::service_account("kube-system", controller);
    Some(Child { pod, is_named: kind == "StatefulSet", template: template_path.into(), controller, idle })
}

fn cut(text: &str, length: usize) -> &str {
    &text[..text.floor_char_boundary(length)]
}

fn generated_name(prefix: &str) -> String {
    format!("{}{SUFFIX}", cut(prefix, MAX_PREFIX))
}

fn label(pod: &mut Value, key: &str, value: &str) {
    map_at(pod, &["metadata", "labels"]).insert(key.into(), value.into());
}

/// `newStatefulSetPod`
fn stateful_pod(pod: &mut Value, set: &str, spec: &Value) {
    let ordinal = spec["ordinals"]["start"].as_i64().unwrap_or(0);
    let real_name = format!("{set}-{ordinal}");
    pod["metadata"]["name"] = real_name.as_str().into();
    label(pod, "controller-revision-hash", &format!("{set}-{HASH}"));
    label(pod, "statefulset.kubernetes.io/pod-name", &real_name);
    label(pod, "apps.kubernetes.io/pod-index", &ordinal.to_string());
    pod["spec"]["hostname"] = real_name.as_str().into();
    match spec["serviceName"].text() {
        "" => drop(map_at(pod, &["spec"]).remove("subdomain")),
        service => pod["spec"]["subdomain"] = service.into(),
    }

    let claims = spec["volumeClaimTemplates"].items();
    if claims.is_empty() {
        return;
    }
    let volumes = list_at(&mut pod["spec"], "volumes");
    let positions: foldhash::HashMap<String, usize> =
        volumes.iter().enumerate().map(|(position, volume)| (volume["name"].text().into(), position)).collect();
    for name in claims.iter().map(|claim| claim["metadata"]["name"].text()) {
        let volume = json!({"name": name, "persistentVolumeClaim": {"claimName": format!("{name}-{real_name}")}});
        match positions.get(name) {
            Some(&position) => volumes[position] = volume,
            None => volumes.push(volume),
        }
    }
}

/// `CreatePodTemplate` and `ReplaceDaemonSetPodNodeNameNodeAffinity`
fn daemon_pod(pod: &mut Value) {
    label(pod, "controller-revision-hash", HASH);
    label(pod, "pod-template-generation", "1");

    let spec = &mut pod["spec"];
    let on_host_network = spec["hostNetwork"].is_true().then_some(("network-unavailable", "NoSchedule"));
    let evicting = ["not-ready", "unreachable"].map(|taint| (taint, "NoExecute"));
    let barring = ["disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"].map(|t| (t, "NoSchedule"));
    let tolerations = list_at(spec, "tolerations");
    for (taint, effect) in evicting.into_iter().chain(barring).chain(on_host_network) {
        let wanted = json!({"key": format!("node.kubernetes.io/{taint}"), "operator": "Exists", "effect": effect});
        let is_same = |other: &&mut Value| ["key", "operator", "effect"].iter().all(|part| other[part] == wanted[part]);
        match tolerations.iter_mut().find(is_same) {
            Some(toleration) => *toleration = wanted,
            None => tolerations.push(wanted),
        }
    }

    let on_node = json!([{"key": "metadata.name", "operator": "In", "values": ["node"]}]);
    let required = json!({"nodeSelectorTerms": [{"matchFields": on_node}]});
    map_at(spec, &["affinity", "nodeAffinity"])
        .insert("requiredDuringSchedulingIgnoredDuringExecution".into(), required);
}

/// `generateSelector` in the API server, and `manageJob` in the controller.
fn job_pod(pod: &mut Value, job: &str, uid: &str, spec: &Value) {
    const INDEX: &str = "batch.kubernetes.io/job-completion-index";
    if !spec["manualSelector"].is_true() {
        for prefix in ["", "batch.kubernetes.io/"] {
            label(pod, &format!("{prefix}job-name"), job);
            label(pod, &format!("{prefix}controller-uid"), uid);
        }
    }
    list_at(&mut pod["metadata"], "finalizers").push("batch.kubernetes.io/job-tracking".into());
    if spec["completionMode"] != "Indexed" {
        return;
    }
    let prefix = format!("{}-0-", cut(job, MAX_PREFIX - "-0-".len()));
    pod["metadata"]["name"] = generated_name(&prefix).into();
    pod["metadata"]["generateName"] = prefix.into();
    pod["spec"]["hostname"] = format!("{job}-0").into();
    label(pod, INDEX, "0");
    map_at(pod, &["metadata", "annotations"]).insert(INDEX.into(), "0".into());
    let source = json!({"fieldRef": {"apiVersion": "v1", "fieldPath": format!("metadata.labels['{INDEX}']")}});
    for list in CONTAINER_LISTS {
        for container in items_mut(&mut pod["spec"], list) {
            let variables = list_at(container, "env");
            if !variables.iter().any(|variable| variable["name"] == "JOB_COMPLETION_INDEX") {
                variables.push(json!({"name": "JOB_COMPLETION_INDEX", "valueFrom": source}));
            }
        }
    }
}
