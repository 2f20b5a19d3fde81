//! The built-in admission plugins that change a new Pod.

use foldhash::HashSet;
use serde_json::{Value, json};

use crate::{
    admission::{
        fields::{CONTAINER_LISTS, Container, items_mut, key_path, list_at, map_at},
        resources::amounts,
    },
    finding::{Code, Finding},
    syntax::{FieldPath, Json},
};

const TOKEN_VOLUME_PREFIX: &str = "kube-api-access-";
const TOKEN_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// What the ServiceAccount, Priority, RuntimeClass and DefaultTolerationSeconds plugins add to a new, defaulted Pod.
/// A class that the Pod does not use is null, and so is anything whose content is not known. The priority class of a
/// Pod that names none is the cluster's default. Appends their refusals, apart from that of a missing object.
pub fn admit(pod: &mut Value, account: &Value, priority_class: &Value, runtime_class: &Value, out: &mut Vec<Finding>) {
    let is_mirror = pod["metadata"]["annotations"].get("kubernetes.io/config.mirror").is_some();
    let Some(spec) = pod.get_mut("spec").filter(|spec| spec.is_object()) else { return };
    if !is_mirror {
        use_account(spec, account);
        check_mountable_secrets(spec, account, out);
    }
    use_priority(spec, priority_class, out);
    tolerate_lost_nodes(spec);
    use_runtime(spec, runtime_class, out);
}

fn refusal(plugin: &str, field: impl Into<FieldPath>, message: String) -> Finding {
    Finding::new(Code::InvalidValue, message).by(plugin).at(field)
}

fn use_account(spec: &mut Value, account: &Value) {
    let names = [spec["serviceAccountName"].text(), spec["serviceAccount"].text()];
    let name = Value::from(names.into_iter().find(|name| !name.is_empty()).unwrap_or("default"));
    spec["serviceAccount"] = name.clone();
    spec["serviceAccountName"] = name;
    if spec["imagePullSecrets"].items().is_empty() && !account["imagePullSecrets"].items().is_empty() {
        spec["imagePullSecrets"] = account["imagePullSecrets"].clone();
    }
    let choices = [&*spec, account].map(|holder| holder["automountServiceAccountToken"].as_bool());
    if choices.into_iter().flatten().next().unwrap_or(true) {
        mount_token(spec);
    }
}

/// `mountServiceAccountToken`
fn mount_token(spec: &mut Value) {
    let mut names = spec["volumes"].items().iter().map(|volume| volume["name"].text());
    let existing = names.find(|name| name.starts_with(TOKEN_VOLUME_PREFIX)).map(String::from);
    let name = existing.clone().unwrap_or_else(|| format!("{TOKEN_VOLUME_PREFIX}token"));
    let mut is_needed = false;
    for list in CONTAINER_LISTS {
        for container in items_mut(spec, list) {
            let mounts = list_at(container, "volumeMounts");
            if !mounts.iter().any(|mount| mount["mountPath"] == TOKEN_PATH) {
                mounts.push(json!({"name": name, "readOnly": true, "mountPath": TOKEN_PATH}));
                is_needed = true;
            }
        }
    }
    if is_needed && existing.is_none() {
        let namespace =
            json!({"path": "namespace", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}});
        let sources = json!([
            {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
            {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
            {"downwardAPI": {"items": [namespace]}},
        ]);
        list_at(spec, "volumes").push(json!({"name": name, "projected": {"defaultMode": 0o644, "sources": sources}}));
    }
}

/// `limitSecretReferences`
fn check_mountable_secrets(spec: &Value, account: &Value, out: &mut Vec<Finding>) {
    let setting = account["metadata"]["annotations"]["kubernetes.io/enforce-mountable-secrets"].text();
    if !matches!(setting, "1" | "t" | "T" | "true" | "True" | "TRUE") {
        return;
    }
    let listed = |list: &str| account[list].items().iter().map(|item| item["name"].text()).collect::<HashSet<_>>();
    let (secrets, pull_secrets) = (listed("secrets"), listed("imagePullSecrets"));
    let mut check = |allowed: &HashSet<&str>, secret: &Value, field: FieldPath| {
        if secret.as_str().is_some_and(|secret| !allowed.contains(secret)) {
            let account = &account["metadata"]["name"];
            let message = format!("ServiceAccount {account} allows only the Secrets that it lists, and not {secret}");
            out.push(refusal("ServiceAccount", field, message));
        }
    };
    for (index, volume) in spec["volumes"].items().iter().enumerate() {
        let field = format!("spec.volumes[{index}].secret.secretName");
        check(&secrets, &volume["secret"]["secretName"], FieldPath::parse(&field));
    }
    for container in Container::all(spec, &CONTAINER_LISTS) {
        for (index, variable) in container.value["env"].items().iter().enumerate() {
            let field = container.path(&format!("env[{index}].valueFrom.secretKeyRef.name"));
            check(&secrets, &variable["valueFrom"]["secretKeyRef"]["name"], field);
        }
        for (index, source) in container.value["envFrom"].items().iter().enumerate() {
            check(&secrets, &source["secretRef"]["name"], container.path(&format!("envFrom[{index}].secretRef.name")));
        }
    }
    for (index, secret) in spec["imagePullSecrets"].items().iter().enumerate() {
        check(&pull_secrets, &secret["name"], FieldPath::parse(&format!("spec.imagePullSecrets[{index}].name")));
    }
}

fn use_priority(spec: &mut Value, class: &Value, out: &mut Vec<Finding>) {
    if !class.is_null() {
        spec["priorityClassName"] = class["metadata"]["name"].clone();
    } else if !spec["priorityClassName"].text().is_empty() {
        return;
    }
    let priority = class["value"].as_i64().unwrap_or(0);
    let preemption = class["preemptionPolicy"].as_str().unwrap_or("PreemptLowerPriority");
    for (field, value) in [("priority", Value::from(priority)), ("preemptionPolicy", preemption.into())] {
        if !spec[field].is_null() && spec[field] != value {
            let message = format!("{field} follows from the priority class, which gives {value}: leave it out");
            out.push(refusal("Priority", &*format!("spec.{field}"), message));
        }
        spec[field] = value;
    }
}

fn tolerate_lost_nodes(spec: &mut Value) {
    let tolerations = list_at(spec, "tolerations");
    for key in ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"] {
        let covers_it =
            |own: &Value| [key, ""].contains(&own["key"].text()) && matches!(own["effect"].text(), "NoExecute" | "");
        if !tolerations.iter().any(covers_it) {
            tolerations
                .push(json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}));
        }
    }
}

fn use_runtime(spec: &mut Value, class: &Value, out: &mut Vec<Finding>) {
    if class.is_null() && !spec["runtimeClassName"].is_null() {
        return;
    }
    let (stated, fixed) = (amounts(&spec["overhead"]), &class["overhead"]["podFixed"]);
    if !stated.is_empty() && stated != amounts(fixed) {
        let message = "overhead follows from the runtime class, which does not give this: leave it out".into();
        out.push(refusal("RuntimeClass", "spec.overhead", message));
    } else if !fixed.is_null() {
        spec["overhead"] = fixed.clone();
    }

    for (key, value) in class["scheduling"]["nodeSelector"].entries() {
        if map_at(spec, &["nodeSelector"]).insert(key.clone(), value.clone()).is_some_and(|own| own != *value) {
            let message = format!("RuntimeClass {} needs this node label to be {value}", class["metadata"]["name"]);
            out.push(refusal("RuntimeClass", key_path("spec.nodeSelector", key), message));
        }
    }
    let tolerations = list_at(spec, "tolerations");
    let own: HashSet<Value> = tolerations.iter().cloned().collect();
    tolerations.extend(class["scheduling"]["tolerations"].items().iter().filter(|t| !own.contains(t)).cloned());
}
