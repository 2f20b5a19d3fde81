//! When API versions were deprecated and removed.

use super::LISTINGS;
use crate::syntax::{Version, split_api_version};

const FLOW_CONTROL: &[&str] = &["FlowSchema", "PriorityLevelConfiguration"];

/// What was removed before the oldest embedded release, and by which release. Later removals show in the tables.
#[rustfmt::skip]
const REMOVED_EARLIER: &[(u16, &str, &[&str])] = &[
    (16, "apps/v1beta1", &["ControllerRevision", "Deployment", "StatefulSet"]),
    (16, "apps/v1beta2", &["ControllerRevision", "DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"]),
    (16, "extensions/v1beta1", &["DaemonSet", "Deployment", "NetworkPolicy", "PodSecurityPolicy", "ReplicaSet"]),
    (20, "settings.k8s.io/v1alpha1", &["PodPreset"]),
    (21, "batch/v2alpha1", &["CronJob"]),
    (22, "admissionregistration.k8s.io/v1beta1", &["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"]),
    (22, "apiextensions.k8s.io/v1beta1", &["CustomResourceDefinition"]),
    (22, "apiregistration.k8s.io/v1beta1", &["APIService"]),
    (22, "certificates.k8s.io/v1beta1", &["CertificateSigningRequest"]),
    (22, "coordination.k8s.io/v1beta1", &["Lease"]),
    (22, "extensions/v1beta1", &["Ingress"]),
    (22, "networking.k8s.io/v1beta1", &["Ingress", "IngressClass"]),
    (22, "rbac.authorization.k8s.io/v1beta1", &["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"]),
    (22, "scheduling.k8s.io/v1beta1", &["PriorityClass"]),
    (22, "storage.k8s.io/v1beta1", &["CSIDriver", "CSINode", "StorageClass", "VolumeAttachment"]),
    (25, "autoscaling/v2beta1", &["HorizontalPodAutoscaler"]),
    (25, "batch/v1beta1", &["CronJob"]),
    (25, "discovery.k8s.io/v1beta1", &["EndpointSlice"]),
    (25, "events.k8s.io/v1beta1", &["Event"]),
    (25, "node.k8s.io/v1beta1", &["RuntimeClass"]),
    (25, "policy/v1beta1", &["PodDisruptionBudget", "PodSecurityPolicy"]),
    (26, "autoscaling/v2beta2", &["HorizontalPodAutoscaler"]),
    (26, "flowcontrol.apiserver.k8s.io/v1beta1", FLOW_CONTROL),
    (27, "storage.k8s.io/v1beta1", &["CSIStorageCapacity"]),
    (29, "flowcontrol.apiserver.k8s.io/v1beta2", FLOW_CONTROL),
];

/// The warning for a kind that `version` still serves.
pub(super) fn deprecation(api_version: &str, kind: &str, version: Version) -> Option<String> {
    let advice = match (api_version, kind) {
        ("v1", "Endpoints") if version >= Version(33) => "since Kubernetes 1.33; use discovery.k8s.io/v1 EndpointSlice",
        ("flowcontrol.apiserver.k8s.io/v1beta3", _) => {
            "since Kubernetes 1.29 and removed in 1.32; use flowcontrol.apiserver.k8s.io/v1"
        }
        _ => return None,
    };
    Some(format!("{api_version} {kind} is deprecated {advice}"))
}

/// The release, `version` or an older one, that removed a kind which `version` does not have.
pub(super) fn removed_in(api_version: &str, kind: &str, version: Version) -> Option<Version> {
    let listed = LISTINGS.iter().filter(|listing| listing.api_version == api_version && listing.kind == kind);
    let last = listed.map(|listing| *listing.releases.end()).filter(|last| *last < version).max();
    last.map(|last| Version(last.0 + 1)).or_else(|| {
        let removal = REMOVED_EARLIER.iter().find(|(_, name, kinds)| *name == api_version && kinds.contains(&kind));
        removal.map(|(minor, ..)| Version(*minor))
    })
}

/// Whether `version`, or a release before it, has this group built in.
pub(super) fn is_builtin_group(group: &str, version: Version) -> bool {
    let listed = LISTINGS.iter().filter(|listing| *listing.releases.start() <= version);
    listed.map(|listing| split_api_version(listing.api_version).0).any(|builtin| builtin == group)
}
