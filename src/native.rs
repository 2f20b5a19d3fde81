//! What built-in kinds enforce and default beyond their OpenAPI schemas.
//!
//! A rule is a call on a [`cursor::At`], which knows its value, its path and where findings go. Rules read the object
//! as it was written, so each takes an absent, null or zero field as the server's decoding and defaulting would.
//! Types, unknown fields and the enums that OpenAPI lists are left to [`crate::schema::check`].

mod autoscaling;
mod config;
mod cron;
pub(crate) mod cursor;
mod defaults;
mod endpoints;
mod gates;
mod job;
mod limits;
pub(crate) mod metadata;
mod network;
mod pod;
mod rbac;
mod resources;
mod scheduling;
mod service;
mod storage;
mod volume;
mod workload;

use cursor::{At, Run};
pub use defaults::{apply_defaults, apply_update_defaults};
use foldhash::HashSet;
use serde_json::Value;

use crate::finding::{Code, Finding};
use crate::schema::{self, Kind, Origin, builtin};
use crate::syntax::{FieldPath, Json, Trail, Version};

/// Appends the faults that no schema states: the metadata of any kind, custom ones too, and a built-in kind's own
/// rules. `object` need not be defaulted or well typed. With `old`, the rules for updates apply as well, and both
/// objects must have been through [`apply_defaults`]. A field that `out` already faults gets no second finding.
pub fn check(kind: &Kind, object: &Value, old: Option<&Value>, version: Version, out: &mut Vec<Finding>) {
    let mut found = faults(kind, object, old, version);
    if found.is_empty() {
        return;
    }
    let reported: HashSet<_> = out.iter().filter(|finding| finding.is_error()).map(field_name).collect();
    found.retain(|finding| !reported.contains(&field_name(finding)));

    // What a cluster has really stored was valid there: under an older release's rules, which updates keep to, or
    // under a feature gate that is off by default.
    if let Some(stored) = old.filter(|old| !old["metadata"]["uid"].text().is_empty()) {
        let tolerated: HashSet<_> = faults(kind, stored, old, version).into_iter().collect();
        found.retain(|finding| !tolerated.contains(finding));
    }
    note_newer(&mut found, version, |newer| faults(kind, object, old, newer));
    out.append(&mut found);
}

fn faults(kind: &Kind, object: &Value, old: Option<&Value>, version: Version) -> Vec<Finding> {
    let run = Run::new(version, old);
    metadata::check(kind, run.at(object, Trail::Root));
    if kind.origin == Origin::Custom {
        let mut embedded =
            |resource: &Value, trail: &Trail<'_>| metadata::check_embedded(kind, run.at(resource, *trail));
        schema::each_embedded(&kind.schema, object, &Trail::Root, &mut embedded);
    } else if let Some(rules) = rules_of(kind) {
        rules(run.at(object, Trail::Root));
    }
    run.finish()
}

fn rules_of(kind: &Kind) -> Option<fn(At<'_>)> {
    Some(match (kind.group.as_str(), kind.kind.as_str()) {
        ("", "ConfigMap") => config::config_map,
        ("", "Endpoints") => endpoints::endpoints,
        ("", "LimitRange") => limits::limit_range,
        ("", "Namespace") => config::namespace,
        ("", "PersistentVolume") => storage::persistent_volume,
        ("", "PersistentVolumeClaim") => storage::claim,
        ("", "Pod") => pod::pod,
        ("", "PodTemplate") => workload::pod_template,
        ("", "ReplicationController") => workload::replication_controller,
        ("", "ResourceQuota") => limits::resource_quota,
        ("", "Secret") => config::secret,
        ("", "Service") => service::service,
        ("apiregistration.k8s.io", "APIService") => service::api_service,
        ("apps", "DaemonSet") => workload::daemon_set,
        ("apps", "Deployment") => workload::deployment,
        ("apps", "ReplicaSet") => workload::replica_set,
        ("apps", "StatefulSet") => workload::stateful_set,
        ("autoscaling", "HorizontalPodAutoscaler") => autoscaling::autoscaler,
        ("batch", "CronJob") => job::cron_job,
        ("batch", "Job") => job::job,
        ("discovery.k8s.io", "EndpointSlice") => endpoints::endpoint_slice,
        ("networking.k8s.io", "Ingress") => network::ingress,
        ("networking.k8s.io", "IngressClass") => network::ingress_class,
        ("networking.k8s.io", "NetworkPolicy") => network::network_policy,
        ("node.k8s.io", "RuntimeClass") => scheduling::runtime_class,
        ("policy", "PodDisruptionBudget") => workload::disruption_budget,
        ("rbac.authorization.k8s.io", "ClusterRole") => rbac::cluster_role,
        ("rbac.authorization.k8s.io", "ClusterRoleBinding") => rbac::cluster_role_binding,
        ("rbac.authorization.k8s.io", "Role") => rbac::role,
        ("rbac.authorization.k8s.io", "RoleBinding") => rbac::role_binding,
        ("scheduling.k8s.io", "PriorityClass") => scheduling::priority_class,
        ("storage.k8s.io", "StorageClass") => storage::storage_class,
        _ => return None,
    })
}

/// A finding's field as text, in which a map key and a field of one name are alike.
fn field_name(finding: &Finding) -> Vec<String> {
    finding.field.iter().flat_map(|path| &path.0).map(|step| step.name().into_owned()).collect()
}

/// Tells each finding that newer releases no longer make which release is the first to lift it.
fn note_newer(found: &mut [Finding], version: Version, faults_in: impl Fn(Version) -> Vec<Finding>) {
    let mut lifted: Vec<_> = found.iter_mut().collect();
    for newer in (version.0.saturating_add(1)..=builtin::NEWEST.0).rev().map(Version) {
        if lifted.is_empty() {
            return;
        }
        let remaining: HashSet<(Code, Option<FieldPath>)> =
            faults_in(newer).into_iter().map(|finding| (finding.code, finding.field)).collect();
        lifted.retain(|finding| !remaining.contains(&(finding.code, finding.field.clone())));
        for finding in &mut lifted {
            finding.help = Some(format!("Kubernetes {newer} and later accept this; the check is for {version}"));
        }
    }
}

#[cfg(test)]
mod tests;
