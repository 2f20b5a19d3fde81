//! Jobs and CronJobs.

use serde_json::{Value, json};

use super::cursor::{At, Seen};
use super::{cron, gates, pod, workload};
use crate::finding::Code;
use crate::syntax::names::{self, Outcome, ensure};
use crate::syntax::{Json, selector};

/// The labels that the server gives a Job's Pods, holding the Job's name.
pub const NAME_LABELS: [&str; 2] = ["job-name", "batch.kubernetes.io/job-name"];
/// The same, holding the Job's UID.
const UID_LABELS: [&str; 2] = ["controller-uid", "batch.kubernetes.io/controller-uid"];

/// `ValidateJob`.
pub fn job(job: At) {
    let (metadata, spec) = (job.get("metadata"), job.get("spec"));
    let name = metadata.get("name");
    job_spec(spec, true);
    if spec["manualSelector"].is_true() {
        spec.get("selector").required();
        workload::selects_template(spec);
    } else if !job.is_update() {
        name.ensure(
            name.text().len() <= 63,
            "must be at most 63 characters, since it becomes a label of the Job's Pods",
        );
        generated_selector(spec, name.text());
    }
    if let Some(count @ 1..) = spec["completions"].as_i64().filter(|_| is_indexed(spec) && !name.is_empty()) {
        let hostname = format!("{}-{}", name.text(), count - 1);
        name.judge("the last Pod's hostname", &hostname, names::dns_label);
    }
    if job.is_update() {
        update(spec, &job.old()["status"]);
    }
}

fn is_indexed(spec: At) -> bool {
    spec["completionMode"] == "Indexed"
}

/// `validateGeneratedSelector`: what is written must not contradict the labels and selector that the server adds.
fn generated_selector(spec: At, name: &str) {
    const REASON: &str = "unless `manualSelector` is true: the server generates it";
    for (key, label) in spec.get("template").get("metadata").get("labels").entries() {
        label.forbid_if(UID_LABELS.contains(&key), REASON);
        label.ensure(!NAME_LABELS.contains(&key) || name.is_empty() || label.text() == name, "must be the Job's name");
    }
    spec.get("selector").then(|selector| {
        let generated = json!({NAME_LABELS[0]: name, NAME_LABELS[1]: name, UID_LABELS[0]: "?", UID_LABELS[1]: "?"});
        super::metadata::label_selector(selector.forbid_if(!selector::matches(selector.value, &generated), REASON));
    });
}

/// `validateJobSpec`. A Job loses the fields whose gates are off, and a CronJob keeps them.
fn job_spec(spec: At, is_job: bool) {
    let gated = |name, gate| spec.get(name).when(!is_job || spec.has(gate));
    for name in ["parallelism", "completions", "activeDeadlineSeconds", "backoffLimit", "ttlSecondsAfterFinished"] {
        spec.get(name).at_least(0);
    }
    spec.get("completionMode").filled();
    gated("managedBy", gates::JOB_MANAGED_BY).filled().is(names::domain_prefixed_path).at_most_bytes(63);
    indexes(spec, gated("successPolicy", gates::JOB_SUCCESS_POLICY));
    let template = spec.get("template");
    pod::template(template, None);
    let pod_spec = template.get("spec");
    let restart = pod_spec.get("restartPolicy").required_if(true, "in a Job: use OnFailure or Never");
    let has_failure_policy = !spec["podFailurePolicy"].is_null();
    restart
        .one_of(&["OnFailure", "Never"])
        .ensure(!has_failure_policy || restart.text() == "Never", "must be Never with a `podFailurePolicy`");
    let replacement = spec.get("podReplacementPolicy").filled();
    replacement.ensure(
        !has_failure_policy || replacement.text_or("Failed") == "Failed",
        "must be Failed with a `podFailurePolicy`",
    );
    if has_failure_policy {
        let containers = ["containers", "initContainers"].iter().flat_map(|list| pod_spec[*list].items());
        let containers = containers.map(|container| container["name"].text()).collect();
        spec.get("podFailurePolicy")
            .get("rules")
            .at_most_items(20)
            .each(|rule| failure_rule(rule, spec, &containers, is_job));
    }
}

/// The fields of an Indexed Job.
fn indexes(spec: At, success: At) {
    const REASON: &str = "unless `completionMode` is Indexed";
    let per_index = spec.get("backoffLimitPerIndex").at_least(0).forbid_if(!is_indexed(spec), REASON);
    let most_failed = spec.get("maxFailedIndexes").at_least(0).forbid_if(!is_indexed(spec), REASON);
    per_index.required_if(most_failed.is_set(), "with `maxFailedIndexes`");
    let success = success.forbid_if(!is_indexed(spec), REASON);
    if !is_indexed(spec) {
        return;
    }
    // Completions default to 1 only when parallelism is absent too.
    let parallelism = spec.get("parallelism").within(i64::MIN..=100_000);
    let completions = spec.get("completions").required_if(parallelism.is_set(), "in an Indexed Job").int().unwrap_or(1);
    most_failed.ensure(most_failed.int() <= Some(completions), "must be at most `completions`");
    if completions > 100_000 && per_index.is_set() {
        most_failed.required_if(true, "with more than 100000 completions").within(0..=10_000);
        parallelism.within(0..=10_000);
    }
    success.then(|policy| {
        policy.get("rules").required().at_most_items(20).each(|rule| {
            let (listed, count) = (rule.get("succeededIndexes").at_most_bytes(64 << 10), rule.get("succeededCount"));
            count.required_if(!listed.is_set(), "without `succeededIndexes`");
            let total = count_indexes(listed.text(), completions);
            listed.is(|_| {
                ensure(total.is_some(), "must be rising indexes and ranges below `completions`, such as 0,2-4")
            });
            count.within(0..=total.filter(|_| listed.is_set()).unwrap_or(completions));
        });
    });
}

/// How many indexes a list such as `1,3-5` holds (`validateIndexesFormat`).
fn count_indexes(list: &str, completions: i64) -> Option<i64> {
    let (mut total, mut next) = (0, 0);
    for range in list.split(',').filter(|_| !list.is_empty()) {
        let (first, last): (i64, i64) = match range.split_once('-') {
            Some((first, last)) => {
                Some((first.parse().ok()?, last.parse().ok()?)).filter(|(first, last)| first < last)?
            }
            None => (range.parse().ok()?, range.parse().ok()?),
        };
        if first < next || last >= completions {
            return None;
        }
        total += last - first + 1;
        next = last + 1;
    }
    Some(total)
}

/// `validatePodFailurePolicyRule`.
fn failure_rule(rule: At, spec: At, containers: &Seen<&str>, is_job: bool) {
    let is_defaulted = is_job || rule.has(gates::CRON_JOB_CONDITIONS_DEFAULTED);
    let action = rule.get("action").required();
    let is_allowed = action.text() != "FailIndex" || !spec["backoffLimitPerIndex"].is_null();
    action.ensure(is_allowed, "can be FailIndex only with `backoffLimitPerIndex`");
    let conditions = rule.get("onPodConditions").at_most_items(20);
    conditions.each(|pattern| {
        pattern.get("type").required().is(names::qualified_name);
        pattern.get("status").required_if(!is_defaulted, "").one_of(&["True", "False", "Unknown"]);
    });
    let codes = rule.get("onExitCodes").required_if(conditions.is_empty(), "without `onPodConditions`");
    codes.forbid_if(!conditions.is_empty(), "together with `onPodConditions`").then(|codes| {
        codes.get("operator").required();
        codes
            .get("containerName")
            .filled()
            .is(|name| ensure(containers.contains(name), "is not one of the Pod's containers"));
        let mut previous = None;
        codes.get("values").required().at_most_items(255).each(|value| {
            let code = if value.is_set() { value.int() } else { Some(0) };
            let value =
                value.ensure(code != Some(0) || codes["operator"] != "In", "must not be 0 with the operator In");
            value.ensure(code.is_none() || code > previous, "must be greater than the one before it");
            previous = code;
        });
    });
}

/// `ValidateJobSpecUpdate`.
fn update(spec: At, status: &Value) {
    const REASON: &str = "once the Job exists";
    for name in ["selector", "completionMode", "podFailurePolicy", "backoffLimitPerIndex", "managedBy", "successPolicy"]
    {
        spec.get(name).immutable_if(true, REASON);
    }
    let manual = spec.get("manualSelector");
    let is_generated = UID_LABELS.iter().all(|key| !spec["template"]["metadata"]["labels"][key].is_null());
    manual.immutable_if(manual.old().is_true() && !is_generated, REASON);
    let is_elastic = is_indexed(spec) && spec["completions"] == spec["parallelism"];
    spec.get("completions").immutable_if(!is_elastic, "except in an Indexed Job, in step with `parallelism`");

    let template = spec.get("template");
    let is_relaxed = spec.has(gates::MUTABLE_SUSPENDED_JOBS);
    let is_waiting = spec.old()["suspend"].is_true()
        && (status["startTime"].is_null() || (is_relaxed && status["active"].is_null()));
    if !is_waiting {
        return template.immutable_if(true, REASON);
    }
    // A suspended Job that has not started may still be steered to other nodes.
    template.get("metadata").immutable_except(&["labels", "annotations"], REASON);
    let pod_spec = template.get("spec");
    let lists = ["containers", "initContainers"];
    pod_spec
        .immutable_except(&["affinity", "nodeSelector", "tolerations", "schedulingGates", lists[0], lists[1]], REASON);
    pod_spec.get("affinity").immutable_except(&["nodeAffinity"], REASON);
    for list in lists.map(|list| pod_spec.get(list)) {
        match is_relaxed && list.len() == list.old().items().len() {
            true => list.each(|container| container.immutable_except(&["resources"], REASON)),
            false => list.immutable_if(true, REASON),
        }
    }
}

/// `ValidateCronJobCreate` and `ValidateCronJobUpdate`.
pub fn cron_job(object: At) {
    let (metadata, spec) = (object.get("metadata"), object.get("spec"));
    let name = metadata.get("name");
    let fits = object.is_update() || name.text().len() <= 52;
    name.ensure(fits, "must be at most 52 characters, to leave room for the suffix that each Job gets");
    let schedule = spec.get("schedule").required();
    if !schedule.text().contains("TZ") {
        schedule.is(cron::schedule);
    } else if !schedule.old().text().contains("TZ") || !spec["timeZone"].is_null() {
        schedule.report(Code::InvalidValue, "a schedule must not hold TZ or CRON_TZ; use the `timeZone` field");
    }
    spec.get("timeZone").filled().is(time_zone);
    for name in ["startingDeadlineSeconds", "successfulJobsHistoryLimit", "failedJobsHistoryLimit"] {
        spec.get(name).at_least(0);
    }
    let template = spec.get("jobTemplate");
    let job = template.get("spec");
    job_spec(job, false);
    // A Job's template gets none of a Job's defaults.
    job.get("completions").required_if(is_indexed(job) && job["parallelism"].is_null(), "in an Indexed Job");
    job.get("selector").forbid_if(true, "in a CronJob: the server generates it");
    job.get("manualSelector").nonzero().forbid_if(true, "in a CronJob");
}

fn time_zone(name: &str) -> Outcome {
    ensure(
        crate::syntax::formats::time_zone(name).is_some(),
        "must be a name from the time zone database, such as Europe/Paris",
    )
}
