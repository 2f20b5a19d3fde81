//! The enums of built-in kinds. The server publishes them, but enforces only what its own code checks.

use serde_json::Value;

use super::wording::{self, Quoting};
use crate::finding::Finding;
use crate::schema::Node;
use crate::syntax::{FieldPath, Trail, Version};

/// Fields behind a feature gate, with the release from which it is on by default. Until then they are dropped unread.
const GATED: &[(&str, Option<Version>)] = &[
    ("procMount", Some(Version(33))),
    ("pullPolicy", Some(Version(35))),
    ("stopSignal", None),
    ("supplementalGroupsPolicy", Some(Version(33))),
];

/// Before this release a StatefulSet's Pod and claim templates are not validated, apart from `restartPolicy`.
const STATEFUL_TEMPLATES: Version = Version(34);

/// The fields in which an empty string is neither replaced by a default nor taken for absence.
const NEVER_EMPTY: &[&str] = &[
    "cachingMode",
    "completionMode",
    "failurePolicy",
    "fsGroupChangePolicy",
    "internalTrafficPolicy",
    "ipFamilyPolicy",
    "matchPolicy",
    "mountPropagation",
    "nodeAffinityPolicy",
    "nodeTaintsPolicy",
    "pathType",
    "podReplacementPolicy",
    "preemptionPolicy",
    "procMount",
    "sideEffects",
    "supplementalGroupsPolicy",
    "unhealthyPodEvictionPolicy",
    "volumeBindingMode",
    "volumeMode",
];

/// The fault in a value that is not among its field's choices, if the server would see one in an object of `kind`.
pub(super) fn check(kind: &str, node: &Node, value: &Value, at: &Trail<'_>, version: Version) -> Option<Finding> {
    if node.choices.is_empty() || node.choices.contains(value) {
        return None;
    }
    let text = value.as_str()?;
    let path = FieldPath::from(at);
    let is_under = |field: &str| path.0.iter().any(|step| step.name() == field);
    let in_template = is_under("volumeClaimTemplates") || is_under("template") && !is_under("restartPolicy");
    let unread = is_under("status")
        || is_under("inlineVolumeSpec")
        || kind == "StatefulSet" && version < STATEFUL_TEMPLATES && in_template
        || is_under("devices") && (is_under("taints") || is_under("tolerations"))
        || GATED.iter().any(|(field, since)| is_under(field) && since.is_none_or(|since| version < since));
    let refuses_empty = match *at {
        Trail::Field(_, "protocol") => matches!(kind, "NetworkPolicy" | "EndpointSlice"),
        Trail::Field(_, field) => NEVER_EMPTY.contains(&field),
        _ => true,
    };
    (!unread && (refuses_empty || !text.is_empty())).then(|| wording::not_a_choice(node, value, at, Quoting::Short))
}
