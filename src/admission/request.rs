//! One write, as the admission chain sees it.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::fields::map_at;
use crate::schema::Kind;
use crate::syntax::Version;

/// What a request does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// A new object.
    Create,
    /// A change to a stored one.
    Update,
    /// A deletion.
    Delete,
}

impl Operation {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Create => "CREATE",
            Self::Update => "UPDATE",
            Self::Delete => "DELETE",
        }
    }
}

/// Who makes a request: Kubernetes' `UserInfo`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct User {
    /// The name.
    pub username: String,
    /// The unique id.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub uid: String,
    /// The groups.
    pub groups: Vec<String>,
    /// What else the authenticator knows.
    #[serde(skip_serializing_if = "std::collections::BTreeMap::is_empty")]
    pub extra: std::collections::BTreeMap<String, Vec<String>>,
}

impl User {
    /// A ServiceAccount's identity.
    pub fn service_account(namespace: &str, name: &str) -> Self {
        let groups = ["system:serviceaccounts", &format!("system:serviceaccounts:{namespace}"), "system:authenticated"];
        let username = format!("system:serviceaccount:{namespace}:{name}");
        Self { username, groups: groups.map(String::from).into(), ..Self::default() }
    }
}

/// One real write, as admission sees it.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// What it does.
    pub operation: Operation,
    /// The kind written.
    pub kind: &'a Kind,
    /// The other versions in which the same resource is served, for `matchPolicy: Equivalent`.
    pub other_versions: &'a [String],
    /// Whether converting to those changes only `apiVersion`, as for a CRD with the conversion strategy `None`.
    pub plain_conversion: bool,
    /// Empty for a cluster-scoped object, a Namespace included.
    pub namespace: &'a str,
    /// The object's name.
    pub name: &'a str,
    /// Null for a deletion.
    pub object: &'a Value,
    /// Null for a new object.
    pub old: &'a Value,
    /// The Namespace that it goes into, with its automatic name label. Null for a cluster-scoped object.
    pub namespace_object: &'a Value,
    /// Who writes.
    pub user: &'a User,
    /// The field manager, for the request's `options`.
    pub manager: &'a str,
    /// The server's release.
    pub version: Version,
}

impl<'a> Request<'a> {
    pub(super) fn is_namespace(&self) -> bool {
        self.kind.group.is_empty() && self.kind.plural == "namespaces"
    }

    /// The namespace that the server states for the request. A Namespace is in itself.
    pub(super) fn stated_namespace(&self) -> &'a str {
        if self.is_namespace() { self.name } else { self.namespace }
    }

    /// The new and the old object, relabelled as a version of their kind.
    pub(super) fn objects_as(&self, version: &str) -> [Cow<'a, Value>; 2] {
        [self.object, self.old].map(|object| {
            let mut object = Cow::Borrowed(object);
            if version != self.kind.version && !object.is_null() {
                let api_version = format!("{}/{version}", self.kind.group);
                map_at(object.to_mut(), &[]).insert("apiVersion".into(), api_version.into());
            }
            object
        })
    }

    /// The `AdmissionRequest` for a rule that matched `version`, without its objects (`CreateAdmissionRequest`).
    pub(super) fn attributes(&self, version: &str, dry_run: bool) -> Value {
        let Kind { group, kind, plural, .. } = self.kind;
        let options = match self.operation {
            Operation::Create => "CreateOptions",
            Operation::Update => "UpdateOptions",
            Operation::Delete => "DeleteOptions",
        };
        let mut attributes = json!({
            "uid": "",
            "kind": {"group": group, "version": version, "kind": kind},
            "resource": {"group": group, "version": version, "resource": plural},
            "requestKind": {"group": group, "version": self.kind.version, "kind": kind},
            "requestResource": {"group": group, "version": self.kind.version, "resource": plural},
            "operation": self.operation.name(),
            "userInfo": self.user,
            "object": null,
            "oldObject": null,
            "dryRun": dry_run,
            "options": {"apiVersion": "meta.k8s.io/v1", "kind": options},
        });
        for (field, text) in [("name", self.name), ("namespace", self.stated_namespace())] {
            if !text.is_empty() {
                attributes[field] = text.into();
            }
        }
        if self.operation != Operation::Delete && !self.manager.is_empty() {
            attributes["options"]["fieldManager"] = self.manager.into();
        }
        if dry_run {
            attributes["options"]["dryRun"] = json!(["All"]);
        }
        attributes
    }
}
