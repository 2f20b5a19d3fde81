//! The defaults of the kinds that make Pods.

use serde_json::{Map, Value};

use super::{add_entries, drop_disabled, fill, pod, storage_spec, visit};
use crate::native::{gates, job};
use crate::syntax::{Json, Version};

pub fn fill_in(kind: &str, object: &mut Value, version: Version) {
    fill(object, "spec", Map::new());
    let name = object["metadata"].get("name").cloned();
    visit(object, "spec", |spec| {
        visit(spec, "template.spec", |pod| pod::template_spec(pod, version));
        match kind {
            "CronJob" => cron_job(spec, version),
            "DaemonSet" => rolling_update(spec, "updateStrategy", [1.into(), 0.into()]),
            "Deployment" => {
                fill(spec, "progressDeadlineSeconds", 600);
                rolling_update(spec, "strategy", ["25%".into(), "25%".into()]);
            }
            "Job" => job(spec, name.as_ref(), version),
            "ReplicationController" => {
                let labels = spec["template"]["metadata"].get("labels").cloned();
                labels.into_iter().for_each(|labels| fill(spec, "selector", labels));
            }
            "StatefulSet" => stateful_set(spec, version),
            _ => {}
        }
        if matches!(kind, "DaemonSet" | "Deployment" | "StatefulSet") {
            fill(spec, "revisionHistoryLimit", 10);
        }
        if matches!(kind, "Deployment" | "ReplicaSet" | "ReplicationController" | "StatefulSet") {
            fill(spec, "replicas", 1);
        }
    });
    if matches!(kind, "Job" | "ReplicationController") {
        let labels = object["spec"]["template"]["metadata"].get("labels").cloned();
        labels.into_iter().for_each(|labels| fill(object, "metadata.labels", labels));
    }
}

fn rolling_update(spec: &mut Value, field: &str, [unavailable, surge]: [Value; 2]) {
    visit(spec, field, |strategy| {
        fill(strategy, "type", "RollingUpdate");
        if strategy["type"] == "RollingUpdate" {
            fill(strategy, "rollingUpdate", Map::new());
            fill(strategy, "rollingUpdate.maxUnavailable", unavailable.clone());
            fill(strategy, "rollingUpdate.maxSurge", surge.clone());
        }
    });
}

fn stateful_set(spec: &mut Value, version: Version) {
    fill(spec, "podManagementPolicy", "OrderedReady");
    fill(spec, "serviceName", "");
    fill(spec, "persistentVolumeClaimRetentionPolicy", Map::new());
    fill(spec, "persistentVolumeClaimRetentionPolicy.whenDeleted", "Retain");
    fill(spec, "persistentVolumeClaimRetentionPolicy.whenScaled", "Retain");
    visit(spec, "updateStrategy", |strategy| {
        if strategy.get("type").is_none() {
            strategy["type"] = "RollingUpdate".into();
            fill(strategy, "rollingUpdate", Map::new());
        }
        if strategy["type"] == "RollingUpdate" {
            fill(strategy, "rollingUpdate.partition", 0);
            fill(strategy, "rollingUpdate.maxUnavailable", 1);
        }
        drop_disabled(strategy, &[(gates::MAX_UNAVAILABLE_STATEFUL_SET, "rollingUpdate.maxUnavailable")], version);
    });
    visit(spec, "volumeClaimTemplates", |claim| {
        claim["apiVersion"] = "v1".into();
        claim["kind"] = "PersistentVolumeClaim".into();
        fill(claim, "status.phase", "Pending");
        visit(claim, "spec", |spec| storage_spec(spec, version));
    });
}

/// `SetDefaults_Job`, and the labels of `generateSelector` that do not depend on the UID.
fn job(spec: &mut Value, name: Option<&Value>, version: Version) {
    if spec.get("parallelism").is_none() {
        fill(spec, "completions", 1);
    }
    fill(spec, "parallelism", 1);
    fill(spec, "backoffLimit", if spec.get("backoffLimitPerIndex").is_some() { i32::MAX } else { 6 });
    fill(spec, "completionMode", "NonIndexed");
    fill(spec, "manualSelector", false);
    fill(spec, "suspend", false);
    failure_conditions(spec);
    fill(
        spec,
        "podReplacementPolicy",
        if spec.get("podFailurePolicy").is_some() { "Failed" } else { "TerminatingOrFailed" },
    );
    drop_disabled(spec, &[(gates::JOB_SUCCESS_POLICY, "successPolicy")], version);
    if let Some(name) = name.filter(|_| !spec["manualSelector"].is_true()) {
        let labels = || job::NAME_LABELS.map(|key| (key.into(), name.clone()));
        visit(spec, "template.metadata", |metadata| add_entries(metadata, "labels", labels()));
    }
}

fn failure_conditions(job: &mut Value) {
    visit(job, "podFailurePolicy.rules.onPodConditions", |condition| {
        if condition.get("status").is_none_or(|status| status == "") {
            condition["status"] = "True".into();
        }
    });
}

fn cron_job(spec: &mut Value, version: Version) {
    fill(spec, "concurrencyPolicy", "Allow");
    fill(spec, "suspend", false);
    fill(spec, "successfulJobsHistoryLimit", 3);
    fill(spec, "failedJobsHistoryLimit", 1);
    if version >= gates::CRON_JOB_CONDITIONS_DEFAULTED {
        visit(spec, "jobTemplate.spec", failure_conditions);
    }
    visit(spec, "jobTemplate.spec.template.spec", |pod| pod::template_spec(pod, version));
}
