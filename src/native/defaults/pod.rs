//! The defaults of Pods and Pod templates.

use serde_json::{Map, Value};

use super::{add_entries, drop_disabled, fill, inherit, remove, storage_spec, visit};
use crate::native::{gates, pod, resources};
use crate::syntax::{Json, Version};

const CONTAINER_LISTS: [&str; 2] = ["containers", "initContainers"];

const GATED_IN_POD: [(Version, &str); 7] = [
    (gates::APP_ARMOR_FIELDS, "securityContext.appArmorProfile"),
    (gates::DYNAMIC_RESOURCE_ALLOCATION, "resourceClaims"),
    (gates::HOSTNAME_OVERRIDE, "hostnameOverride"),
    (gates::POD_LEVEL_RESOURCES, "resources"),
    (gates::SELINUX_CHANGE_POLICY, "securityContext.seLinuxChangePolicy"),
    (gates::SUPPLEMENTAL_GROUPS_POLICY, "securityContext.supplementalGroupsPolicy"),
    (gates::USER_NAMESPACES_SUPPORT, "hostUsers"),
];

const GATED_IN_CONTAINER: [(Version, &str); 4] = [
    (gates::CONTAINER_RESTART_RULES, "restartPolicyRules"),
    (gates::DYNAMIC_RESOURCE_ALLOCATION, "resources.claims"),
    (gates::IN_PLACE_POD_VERTICAL_SCALING, "resizePolicy"),
    (gates::RECURSIVE_READ_ONLY_MOUNTS, "volumeMounts.recursiveReadOnly"),
];

/// `SetDefaults_Pod`: a Pod gets more than a template does.
pub fn pod_spec(spec: &mut Value, version: Version) {
    template_spec(spec, version);
    fill(spec, "enableServiceLinks", true);
    if spec["terminationGracePeriodSeconds"].as_i64().is_some_and(i64::is_negative) {
        spec["terminationGracePeriodSeconds"] = 1.into();
    }
    let on_host_network = spec["hostNetwork"].is_true();
    for list in CONTAINER_LISTS {
        visit(spec, list, |container| {
            visit(container, "resources", |resources| inherit(resources, "limits", "requests"));
            if on_host_network {
                visit(container, "ports", |port| fill(port, "hostPort", port["containerPort"].clone()));
            }
        });
    }
    if spec["resources"]["limits"].is_object() {
        let total = |name: &str| resources::total(spec, |it| resources::amount_of(&it["requests"], name));
        let totals = ["cpu", "memory"].map(|name| total(name).map(|amount| (name.into(), amount.to_string().into())));
        add_entries(&mut spec["resources"], "requests", totals.into_iter().flatten());
        inherit(&mut spec["resources"], "limits", "requests");
    }
}

/// `SetDefaults_PodSpec`, and the defaults of all that it holds.
pub fn template_spec(spec: &mut Value, version: Version) {
    fill(spec, "dnsPolicy", "ClusterFirst");
    fill(spec, "restartPolicy", "Always");
    fill(spec, "schedulerName", "default-scheduler");
    fill(spec, "securityContext", Map::new());
    fill(spec, "terminationGracePeriodSeconds", 30);
    if let Some(account) = spec.get("serviceAccountName").or(spec.get("serviceAccount")).cloned() {
        spec["serviceAccountName"] = account.clone();
        spec["serviceAccount"] = account;
    }
    drop_disabled(spec, &GATED_IN_POD, version);
    for list in CONTAINER_LISTS {
        visit(spec, list, |each| container(each, version));
    }
    if (gates::CONTAINER_RESTART_POLICY_DROPPED..gates::CONTAINER_RESTART_RULES).contains(&version) {
        remove(spec, "containers.restartPolicy");
        visit(spec, "initContainers", |each| {
            if each["restartPolicy"] != "Always" {
                remove(each, "restartPolicy");
            }
        });
    }
    visit(spec, "volumes", |each| volume(each, version));
}

fn container(container: &mut Value, version: Version) {
    fill(container, "imagePullPolicy", pull_policy(container["image"].text()));
    fill(container, "terminationMessagePath", "/dev/termination-log");
    fill(container, "terminationMessagePolicy", "File");
    visit(container, "env.valueFrom", downward);
    for name in ["livenessProbe", "readinessProbe", "startupProbe"] {
        visit(container, name, |probe| {
            fill(probe, "timeoutSeconds", 1);
            fill(probe, "periodSeconds", 10);
            fill(probe, "successThreshold", 1);
            fill(probe, "failureThreshold", 3);
            action(probe);
        });
    }
    visit(container, "lifecycle.postStart", action);
    visit(container, "lifecycle.preStop", action);
    drop_disabled(container, &GATED_IN_CONTAINER, version);
    if pod::is_only_stop_signal(&container["lifecycle"]) {
        remove(container, "lifecycle");
    }
    remove(container, "lifecycle.stopSignal");
    if version < gates::PROC_MOUNT_TYPE && container["securityContext"].get("procMount").is_some() {
        container["securityContext"]["procMount"] = "Default".into();
    }
}

fn action(action: &mut Value) {
    fill(action, "httpGet.path", "/");
    fill(action, "httpGet.scheme", "HTTP");
    fill(action, "grpc.service", "");
}

fn downward(source: &mut Value) {
    fill(source, "fieldRef.apiVersion", "v1");
    fill(source, "resourceFieldRef.divisor", "0");
}

/// An image is always pulled if its tag is `latest`, or if it has neither tag nor digest. A reference that does not
/// parse has no tag.
fn pull_policy(image: &str) -> &'static str {
    let (name, digest) = image.split_once('@').map_or((image, None), |(name, digest)| (name, Some(digest)));
    let (repository, tag) = match name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')) {
        Some((repository, tag)) => (repository, Some(tag)),
        None => (name, None),
    };
    let path = repository.split_once('/').filter(|(host, _)| host.contains(['.', ':'])).map_or(repository, |it| it.1);
    let is_letter = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_part = |part: &str| {
        part.starts_with(is_letter)
            && part.ends_with(is_letter)
            && part.chars().all(|c| is_letter(c) || "-_.".contains(c))
    };
    let is_latest = tag.map_or(digest.is_none(), |tag| tag == "latest");
    if is_latest && path.split('/').all(is_part) { "Always" } else { "IfNotPresent" }
}

fn volume(volume: &mut Value, version: Version) {
    if volume.entries().all(|(name, _)| name == "name") {
        volume["emptyDir"] = Map::new().into();
    }
    for path in ["configMap.defaultMode", "downwardAPI.defaultMode", "projected.defaultMode", "secret.defaultMode"] {
        fill(volume, path, 0o644);
    }
    fill(volume, "hostPath.type", "");
    fill(volume, "azureDisk.readOnly", false);
    fill(volume, "projected.sources.serviceAccountToken.expirationSeconds", 3600);
    visit(volume, "downwardAPI.items", downward);
    visit(volume, "projected.sources.downwardAPI.items", downward);
    visit(volume, "ephemeral.volumeClaimTemplate.spec", |spec| storage_spec(spec, version));
    visit(volume, "image", |image| fill(image, "pullPolicy", pull_policy(image["reference"].text())));
}
