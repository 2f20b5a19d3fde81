//! Roles and their bindings.

use super::cursor::At;
use super::metadata;
use crate::syntax::{Json, names};

pub const GROUP: &str = "rbac.authorization.k8s.io";

pub fn role(role: At) {
    role.get("rules").each(|rule| policy_rule(rule, true));
}

pub fn cluster_role(role: At) {
    role.get("rules").each(|rule| policy_rule(rule, false));
    role.get("aggregationRule").then(|rule| rule.get("clusterRoleSelectors").required().each(metadata::label_selector));
}

/// `ValidatePolicyRule`.
fn policy_rule(rule: At, is_namespaced: bool) {
    rule.requires(&["verbs"]);
    let urls = rule.get("nonResourceURLs").nonzero();
    if urls.is_set() {
        let has_resources = ["apiGroups", "resources", "resourceNames"].iter().any(|name| !rule.get(name).is_empty());
        urls.forbid_if(is_namespaced, "in a Role; use a ClusterRole")
            .forbid_if(has_resources, "in a rule for resources");
    } else {
        rule.get("apiGroups").required_if(true, "in a rule for resources; the core group is \"\"");
        rule.requires(&["resources"]);
    }
}

pub fn role_binding(object: At) {
    binding(object, &["Role", "ClusterRole"]);
}

pub fn cluster_role_binding(object: At) {
    binding(object, &["ClusterRole"]);
}

fn binding(binding: At, role_kinds: &[&str]) {
    let role = binding.get("roleRef");
    role.get("apiGroup").one_of(&[GROUP]);
    role.get("kind").required().one_of(role_kinds);
    role.get("name").required().is(names::path_segment);
    role.immutable();
    binding.get("subjects").each(|subject| {
        let (name, group) = (subject.get("name").required(), subject.get("apiGroup"));
        subject.get("kind").required().one_of(&["ServiceAccount", "User", "Group"]);
        if subject["kind"].text() == "ServiceAccount" {
            name.is(names::dns_subdomain);
            group.nonzero().forbid_if(true, "for a ServiceAccount");
            subject.get("namespace").required_if(!role_kinds.contains(&"Role"), "in a ClusterRoleBinding");
        } else {
            group.one_of(&[GROUP]);
        }
    });
}
