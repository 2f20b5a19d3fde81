//! Each pure function of the admission chain, set against the real API server's answer to the same write.

mod children;
mod configurations;
mod plugins;
mod pod_security;
mod policies;
mod quotas;
mod rbac;
mod webhooks;

use std::sync::Arc;

use serde_json::{Value, json};
use syncgate::admission::{Operation, Request, User};
use syncgate::finding::Finding;
use syncgate::schema::{Kind, builtin::Builtins};
use syncgate::syntax::{Json, Version};

use crate::support::objects::{merged, object};
use crate::support::*;

fn release() -> Version {
    kubernetes_release().parse().unwrap()
}

/// What a [`Request`] borrows: one write of a built-in kind by [`ENGINE`].
struct Write {
    kind: Arc<Kind>,
    other_versions: Vec<String>,
    object: Value,
    old: Value,
    namespace: Value,
    user: User,
}

impl Write {
    /// A write of this object, defaulted, to the plane as it is now.
    fn of(plane: &ControlPlane, object: &Value) -> Self {
        let builtins = Builtins::nearest(release());
        let kind = builtins.kind(object["apiVersion"].text(), object["kind"].text()).unwrap().clone();
        let siblings = builtins.names().filter(|(_, name)| *name == kind.kind);
        let versions = siblings.filter_map(|(api_version, _)| api_version.strip_prefix(&format!("{}/", kind.group)));
        let mut object = object.clone();
        syncgate::native::apply_defaults(&kind, &mut object, release());
        let namespace = object["metadata"]["namespace"].as_str();
        let groups = vec!["engines".into(), "system:authenticated".into()];
        Self {
            other_versions: versions.filter(|version| *version != kind.version).map(String::from).collect(),
            old: plane.get(&object).unwrap_or_default(),
            namespace: namespace
                .map_or(Value::Null, |name| plane.admin().get(&format!("/api/v1/namespaces/{name}")).ok()),
            user: User { username: ENGINE.into(), uid: ENGINE.into(), groups, ..User::default() },
            kind,
            object,
        }
    }

    fn request(&self) -> Request<'_> {
        Request {
            operation: if self.old.is_null() { Operation::Create } else { Operation::Update },
            kind: &self.kind,
            other_versions: &self.other_versions,
            plain_conversion: false,
            namespace: self.object["metadata"]["namespace"].text(),
            name: self.object["metadata"]["name"].text(),
            object: &self.object,
            old: &self.old,
            namespace_object: &self.namespace,
            user: &self.user,
            manager: "kubectl",
            version: release(),
        }
    }
}

/// A Pod of one container, with a merge patch for the Pod and one for the container.
fn pod(namespace: &str, pod: &Value, container: &Value) -> Value {
    let container = merged(json!({"name": "app", "image": "app"}), container);
    merged(object("v1", "Pod", namespace, "app", json!({"spec": {"containers": [container]}})), pod)
}

/// What a check appends.
fn findings(check: impl FnOnce(&mut Vec<Finding>)) -> Vec<Finding> {
    let mut out = Vec::new();
    check(&mut out);
    out
}

fn fields(findings: &[Finding]) -> Vec<String> {
    findings.iter().map(|finding| finding.field.clone().unwrap_or_default().to_string()).collect()
}

/// The rows of a table that is written as a YAML list.
fn rows(yaml: &str) -> Vec<Value> {
    document(yaml).items().to_vec()
}
