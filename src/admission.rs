//! The API server's admission chain as pure functions. Nothing here does I/O.
#![allow(unused)]

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::schema::Kind;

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

/// One real write, as admission sees it.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// What it does.
    pub operation: Operation,
    /// The kind written.
    pub kind: &'a Kind,
    /// The other versions in which the same resource is served, for `matchPolicy: Equivalent`.
    pub other_versions: &'a [String],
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
}

/// An access review: may this user do this?
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Question {
    /// The user, if not the one who writes.
    pub user: Option<User>,
    /// Such as `create`.
    pub verb: String,
    /// The API group.
    pub group: String,
    /// The plural resource.
    pub resource: String,
    /// The subresource.
    pub subresource: String,
    /// The namespace.
    pub namespace: String,
    /// The object's name.
    pub name: String,
    /// A non-resource URL, instead of all the above but the verb.
    pub path: String,
}

/// The answers that CEL's `authorizer` has so far. Evaluation notes each question that it lacks an answer to; the
/// engine asks the cluster and evaluates again.
#[derive(Debug, Default)]
pub struct Authorizer {}

impl Authorizer {
    /// Takes the questions that are open.
    pub fn take_open(&self) -> Vec<Question> {
        todo!()
    }
    /// Records an answer. `None` means that it cannot be had, which makes what depends on it unverified.
    pub fn answer(&self, question: Question, allowed: Option<bool>) {
        todo!()
    }
}

/// ValidatingAdmissionPolicies.
pub mod policy {
    use super::*;
    use crate::finding::Finding;

    /// A compiled policy, from a stored object or an undefaulted manifest.
    #[derive(Debug)]
    pub struct Policy {
        /// Its name.
        pub name: String,
        /// The `apiVersion` and `kind` of its parameters.
        pub param_kind: Option<(String, String)>,
    }

    /// A binding, likewise.
    #[derive(Debug)]
    pub struct Binding {
        /// Its name.
        pub name: String,
        /// Its policy's name.
        pub policy: String,
    }

    /// Where a binding's parameters are.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct ParamRef {
        /// Empty for a cluster-scoped kind.
        pub namespace: String,
        /// One object's name, or empty.
        pub name: String,
        /// Or a label selector.
        pub selector: Value,
    }

    impl Policy {
        /// Compiles a policy.
        pub fn compile(policy: &Value) -> Self {
            todo!()
        }
        /// Whether any expression reads who writes (`request.userInfo`, `authorizer`) or `request.dryRun`.
        pub fn reads(&self) -> Reads {
            todo!()
        }
    }

    impl Binding {
        /// Reads a binding.
        pub fn compile(binding: &Value) -> Self {
            todo!()
        }
        /// Where its parameters are for this request. `None` if it names none, or names them wrongly for their scope.
        pub fn param_ref(&self, request: &Request<'_>, param_is_namespaced: bool) -> Option<ParamRef> {
            todo!()
        }
    }

    /// Whether the resource rules of the policy could match this kind at all: a cheap test that needs no object.
    pub fn could_match(policy: &Policy, kind: &Kind) -> bool {
        todo!()
    }

    /// Whether the rules and selectors of both match the request.
    pub fn matches(policy: &Policy, binding: &Binding, request: &Request<'_>) -> bool {
        todo!()
    }

    /// The parameters that the engine found.
    #[derive(Clone, Copy, Debug)]
    pub enum Params<'a> {
        /// The policy takes none.
        NotUsed,
        /// The cluster does not serve the `paramKind`.
        UnknownKind,
        /// The objects that [`Binding::param_ref`] selects, and whether their kind is namespaced.
        Found(&'a [Value], bool),
    }

    /// Appends every denial and warning of a matching policy and binding, each `by` the policy's name.
    pub fn evaluate(
        policy: &Policy,
        binding: &Binding,
        params: Params<'_>,
        request: &Request<'_>,
        authorizer: &Authorizer,
        out: &mut Vec<Finding>,
    ) {
        todo!()
    }

    /// Appends the faults for which the server would refuse a policy, a binding or a webhook configuration.
    pub fn validate(kind: &Kind, object: &Value, out: &mut Vec<Finding>) {
        todo!()
    }
}

/// What expressions read that makes a dry-run differ from the real write.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reads {
    /// `request.userInfo` or `authorizer`.
    pub user: bool,
    /// `request.dryRun`.
    pub dry_run: bool,
}

/// Admission webhooks: choosing them, what to send and what a reply means.
pub mod webhook {
    use super::*;
    use crate::finding::Finding;

    /// Where a webhook listens.
    #[derive(Clone, Debug, PartialEq, Eq, Hash)]
    pub enum Address {
        /// `clientConfig.url`.
        Url(String),
        /// `clientConfig.service`.
        Service {
            /// Its namespace.
            namespace: String,
            /// Its name.
            name: String,
            /// Its port.
            port: u16,
            /// The path, or empty.
            path: String,
        },
    }

    /// One webhook of a configuration, stored or undefaulted.
    #[derive(Debug)]
    pub struct Webhook {
        /// Its name.
        pub name: String,
        /// Where it listens.
        pub address: Address,
        /// The PEM roots to trust. Empty means the system's.
        pub ca_bundle: Vec<u8>,
        /// How long the server waits.
        pub timeout: std::time::Duration,
        /// `failurePolicy: Ignore`.
        pub ignore_failure: bool,
        /// `reinvocationPolicy: IfNeeded`.
        pub reinvoke: bool,
        /// Whether it is a mutating webhook.
        pub mutating: bool,
    }

    /// Whether the server would call a webhook for a write.
    #[derive(Debug)]
    pub enum Choice {
        /// No.
        Skip,
        /// Yes, and a dry-run reaches it too.
        Call,
        /// Yes, but a dry-run does not: its match conditions or side effects keep dry-runs out.
        RealWritesOnly,
        /// Yes, with the object converted to another version, which only the server can do.
        Converted,
        /// Its match conditions fail to evaluate, with this result.
        Failed(Finding),
    }

    impl Webhook {
        /// The webhooks of a Mutating- or ValidatingWebhookConfiguration, in order.
        pub fn all_of(configuration: &Value) -> Vec<Self> {
            todo!()
        }
        /// Whether both are the same apart from where they listen and whom they trust.
        pub fn same_rules(&self, other: &Self) -> bool {
            todo!()
        }
        /// Whether its rules could match this kind at all: a cheap test that needs no object.
        pub fn could_match(&self, kind: &Kind) -> bool {
            todo!()
        }
        /// What its match conditions read.
        pub fn reads(&self) -> Reads {
            todo!()
        }
        /// Chooses as the server does.
        pub fn choose(&self, request: &Request<'_>, authorizer: &Authorizer) -> Choice {
            todo!()
        }
        /// The dry-run AdmissionReview to send.
        pub fn review(&self, request: &Request<'_>, uid: &str) -> Value {
            todo!()
        }
        /// Appends the reply's denial and warnings, and returns `object` patched if the reply patches it.
        /// `Err` says why the server would count the call as failed.
        pub fn read_reply(
            &self,
            reply: &[u8],
            uid: &str,
            object: &Value,
            out: &mut Vec<Finding>,
        ) -> Result<Option<Value>, String> {
            todo!()
        }
    }
}

/// Pod Security admission.
pub mod pod_security {
    use super::*;
    use crate::{finding::Finding, syntax::Version};

    /// Appends what the labels of the request's namespace make of a Pod: one error for each check that `enforce`
    /// fails, at the field at fault, and warnings for `warn`.
    pub fn check(request: &Request<'_>, version: Version, out: &mut Vec<Finding>) {
        todo!()
    }
    /// Appends the faults of a Namespace's own `pod-security.kubernetes.io` labels.
    pub fn check_labels(namespace: &Value, out: &mut Vec<Finding>) {
        todo!()
    }
}

/// The LimitRanger plugin. Ranges must be defaulted.
pub mod limit_range {
    use super::*;
    use crate::finding::Finding;

    /// Gives a new Pod's containers the default requests and limits.
    pub fn apply_defaults(ranges: &[&Value], pod: &mut Value) {
        todo!()
    }
    /// Appends what a Pod or a PersistentVolumeClaim breaks, each `by` the LimitRange's name.
    pub fn check(ranges: &[&Value], request: &Request<'_>, out: &mut Vec<Finding>) {
        todo!()
    }
}

/// The ResourceQuota plugin.
pub mod quota {
    use super::*;
    use crate::finding::Finding;

    /// One quota, with what is used of it so far.
    #[derive(Clone, Debug)]
    pub struct Quota {
        /// Its name.
        pub name: String,
    }

    impl Quota {
        /// A stored quota: `status.hard` and `status.used`, or `spec.hard` and nothing used where it has no status.
        pub fn stored(quota: &Value) -> Self {
            todo!()
        }
        /// A quota as its controller will fill it in: `spec.hard`, with nothing used until objects are counted.
        pub fn staged(quota: &Value) -> Self {
            todo!()
        }
        /// The group and plural of each resource that it counts.
        pub fn resources(&self) -> Vec<(String, String)> {
            todo!()
        }
        /// Whether it counts objects of this kind.
        pub fn counts(&self, kind: &Kind) -> bool {
            todo!()
        }
        /// Appends why a defaulted object does not fit, `by` the quota's name. `old` is null for a new object.
        /// A Pod that lacks a request or limit that the quota tracks gets `missing-field`.
        pub fn check(&self, kind: &Kind, object: &Value, old: &Value, out: &mut Vec<Finding>) {
            todo!()
        }
        /// Adds what `object` uses beyond `old`. A null `object` is a deletion.
        pub fn count(&mut self, group: &str, plural: &str, object: &Value, old: &Value) {
            todo!()
        }
    }
}

/// The Pods that workloads make, and what the built-in plugins add to a Pod.
pub mod pods {
    use super::*;
    use crate::syntax::FieldPath;

    /// A Pod as a workload's controller would submit it.
    #[derive(Debug)]
    pub struct Child {
        /// The Pod, with its controller's labels, owner reference, volumes and a name that no real Pod has.
        pub pod: Value,
        /// Where its template is in the workload.
        pub template: FieldPath,
        /// The controller's service account.
        pub controller: User,
        /// Whether the workload makes none for now: it has no replicas, or is suspended.
        pub idle: bool,
    }

    /// Whether objects of this kind make Pods.
    pub fn is_workload(group: &str, kind: &str) -> bool {
        todo!()
    }
    /// The Pod of a workload, defaulted or not.
    pub fn child_of(workload: &Value) -> Option<Child> {
        todo!()
    }
    /// What the ServiceAccount, Priority, RuntimeClass and DefaultTolerationSeconds plugins add to a new, defaulted Pod.
    /// A class that the Pod does not use is null. Appends their refusals.
    pub fn admit(
        pod: &mut Value,
        account: &Value,
        priority_class: &Value,
        runtime_class: &Value,
        out: &mut Vec<crate::finding::Finding>,
    ) {
        todo!()
    }
}

/// RBAC's rule against granting rights that one lacks.
pub mod rbac {
    use super::*;

    /// The distinct access reviews that must all pass for a caller to hold a role's rules in a namespace.
    pub fn questions(role: &Value, namespace: &str) -> Vec<Question> {
        todo!()
    }
    /// Whether a role's rules allow what is asked.
    pub fn allows(role: &Value, question: &Question) -> bool {
        todo!()
    }
    /// Whether a RoleBinding or ClusterRoleBinding names this user.
    pub fn binds(binding: &Value, user: &User) -> bool {
        todo!()
    }
}
