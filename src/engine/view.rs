//! The cluster as one step sees it: what earlier steps staged, over what is live.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::{Value, json};

use super::gates::Gates;
use super::live::{GroupKind, Live, NAMESPACE, RBAC};
use super::memo::Memo;
use super::served::Lookup;
use super::staged::{Staged, is_same};
use crate::admission::{Question, rbac};
use crate::cluster::Error;
use crate::finding::{Code, Finding};
use crate::plan::Profile;
use crate::syntax::Json;

/// What the sync has done to a namespace so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NamespaceState {
    /// Nothing that admission would notice.
    Untouched,
    /// It has other labels or annotations than a dry-run would find.
    Relabelled,
    /// It does not exist yet.
    New,
}

pub struct View {
    pub live: Live,
    pub staged: Staged,
    pub gates: Gates,
    pub profile: Profile,
    /// By API version and kind. Emptied when a CRD is staged.
    pub kinds: Memo<(String, String), Arc<Lookup>>,
    /// Whether the ledger knows the live Services, and so judges node ports and cluster IPs.
    pub services_known: bool,
    /// Whether a later step of the current wave may stage something that refuses Pods.
    pub guards_pods_later: bool,
    /// The kinds of which the sync has changed an object. Emptied when anything is staged.
    pub changed_kinds: Memo<(String, String), Result<bool, Error>>,
    left_out: Mutex<BTreeSet<&'static str>>,
}

/// A failed read or dry-run as the finding of the object that needed it.
pub fn gap(error: &Error) -> Finding {
    match error {
        Error::Forbidden(message) => {
            Finding::new(Code::NotChecked, format!("the check needs a further right: {message}"))
        }
        other => Finding::new(Code::ClusterUnavailable, other.to_string()),
    }
}

impl View {
    pub async fn new(live: Live, profile: Profile) -> Self {
        let gates = Gates::load(&live).await;
        Self {
            live,
            staged: Staged::default(),
            gates,
            profile,
            kinds: Memo::default(),
            services_known: false,
            guards_pods_later: false,
            changed_kinds: Memo::default(),
            left_out: Mutex::default(),
        }
    }

    pub fn is_offline(&self) -> bool {
        self.live.cluster().is_none()
    }

    /// Notes a further check that the caller lacks the right for, and gives any other failure as a finding.
    pub fn excuse(&self, error: &Error, lacking: &'static str) -> Option<Finding> {
        if !matches!(error, Error::Forbidden(_)) {
            return Some(gap(error));
        }
        self.left_out.lock().unwrap_or_else(PoisonError::into_inner).insert(lacking);
        None
    }

    /// The one warning of the run for all that was excused.
    pub fn warning(&self) -> Option<Finding> {
        let lacking = self.left_out.lock().unwrap_or_else(PoisonError::into_inner).iter().copied().collect::<Vec<_>>();
        let message =
            format!("some further checks were left out, since this identity may not {}", lacking.join(", or "));
        (!lacking.is_empty()).then(|| Finding::new(Code::PartlyChecked, message))
    }

    pub async fn get(&self, of: GroupKind<'_>, namespace: &str, name: &str) -> Result<Option<Arc<Value>>, Error> {
        match self.staged.get(of, namespace, name) {
            Some(entry) => Ok(entry.value.clone()),
            None if self.is_in_new_namespace(namespace) => Ok(None),
            None => self.live.get(of, namespace, name).await,
        }
    }

    /// The objects of a kind in one namespace, or the cluster-scoped ones.
    pub async fn list(&self, of: GroupKind<'_>, namespace: &str) -> Result<Vec<Arc<Value>>, Error> {
        let live =
            if self.is_in_new_namespace(namespace) { Arc::default() } else { self.live.list(of, namespace).await? };
        let kept =
            live.iter().filter(|object| self.staged.get(of, namespace, object["metadata"]["name"].text()).is_none());
        Ok(kept
            .cloned()
            .chain(self.staged.within(of, namespace).filter_map(|(_, entry)| entry.value.clone()))
            .collect())
    }

    /// Offline, `--live` may hold objects without their Namespace.
    fn is_in_new_namespace(&self, namespace: &str) -> bool {
        !self.is_offline() && self.staged.get(NAMESPACE, "", namespace).is_some_and(|entry| entry.created == Some(true))
    }

    /// Whether the sync has created an object.
    pub async fn has_created(&self, of: GroupKind<'_>, namespace: &str, name: &str) -> Result<bool, Error> {
        match self.staged.get(of, namespace, name).map(|entry| entry.created) {
            None => Ok(false),
            Some(Some(created)) => Ok(created),
            Some(None) => Ok(self.live.get(of, namespace, name).await?.is_none()),
        }
    }

    /// Whether the sync has created, changed or pruned an object.
    pub async fn has_changed(&self, of: GroupKind<'_>, namespace: &str, name: &str) -> Result<bool, Error> {
        let Some(entry) = self.staged.get(of, namespace, name) else { return Ok(false) };
        let Some(value) = entry.value.as_ref().filter(|_| entry.created != Some(true)) else { return Ok(true) };
        Ok(self.live.get(of, namespace, name).await?.is_none_or(|live| !is_same(&live, value)))
    }

    /// Whether it has done so to any object of a kind in one namespace.
    pub async fn has_changed_any(&self, of: GroupKind<'_>, namespace: &str) -> Result<bool, Error> {
        for name in self.staged.within(of, namespace).map(|(name, _)| name).collect::<Vec<_>>() {
            if self.has_changed(of, namespace, name).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether it has done so to any object of a kind.
    pub async fn has_changed_kind(&self, of: GroupKind<'_>) -> Result<bool, Error> {
        let find = async || {
            for (namespace, name) in self.staged.names(of).collect::<Vec<_>>() {
                if self.has_changed(of, namespace, name).await? {
                    return Ok(true);
                }
            }
            Ok(false)
        };
        self.changed_kinds.get((of.0.into(), of.1.into()), find).await
    }

    pub async fn namespace_state(&self, name: &str) -> Result<NamespaceState, Error> {
        Ok(if name.is_empty() || self.is_offline() {
            NamespaceState::Untouched
        } else if self.has_created(NAMESPACE, "", name).await? {
            NamespaceState::New
        } else if self.has_changed(NAMESPACE, "", name).await? {
            NamespaceState::Relabelled
        } else {
            NamespaceState::Untouched
        })
    }

    /// A Namespace. Offline, any that an object names is taken to exist.
    pub async fn namespace(&self, name: &str) -> Result<Option<Arc<Value>>, Error> {
        let assumed = || {
            let metadata = json!({"name": name, "labels": {"kubernetes.io/metadata.name": name}});
            Arc::new(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}))
        };
        Ok(self.get(NAMESPACE, "", name).await?.or_else(|| self.is_offline().then(assumed)))
    }

    /// The Role or ClusterRole that a binding in `namespace` refers to.
    pub async fn role(&self, role_ref: &Value, namespace: &str) -> Result<Option<Arc<Value>>, Error> {
        let kind = role_ref["kind"].text();
        self.get((RBAC, kind), if kind == "Role" { namespace } else { "" }, role_ref["name"].text()).await
    }

    /// Whether the sync has staged any binding, which could change the answer of an access review.
    pub fn has_staged_rights(&self) -> bool {
        ["RoleBinding", "ClusterRoleBinding"].iter().any(|kind| self.staged.has_any((RBAC, kind)))
    }

    /// Whether a user would have a right at this step: by the cluster's answer, or by a staged binding.
    /// `None` means that it cannot be known, offline.
    pub async fn may(&self, question: &Question) -> Result<Option<bool>, Error> {
        let answer = self.live.may(question).await?;
        if answer == Some(true) || !self.has_staged_rights() {
            return Ok(answer);
        }
        let user = match &question.user {
            Some(user) => Arc::new(user.clone()),
            None => self.live.user().await?,
        };
        let local = self.staged.within((RBAC, "RoleBinding"), &question.namespace);
        let bindings = local.chain(self.staged.within((RBAC, "ClusterRoleBinding"), ""));
        let bindings = bindings.filter_map(|(_, entry)| entry.value.as_deref());
        for binding in bindings.filter(|binding| rbac::binds(binding, &user)).collect::<Vec<_>>() {
            if self
                .role(&binding["roleRef"], &question.namespace)
                .await?
                .is_some_and(|role| rbac::allows(&role, question))
            {
                return Ok(Some(true));
            }
        }
        Ok(answer)
    }
}
