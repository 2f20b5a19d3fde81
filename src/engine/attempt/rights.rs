//! What the server would ask of the writer, where no dry-run has shown it.

use serde_json::Value;

use super::Attempt;
use crate::admission::{Authorizer, Question, rbac};
use crate::cluster::Error;
use crate::engine::live::RBAC;
use crate::finding::{Code, Finding};
use crate::schema::Method;
use crate::syntax::Json;

/// Each round answers every access review that an expression reached. Real ones need two or three.
const MAX_ROUNDS: usize = 16;

/// Whose word on a right is taken.
#[derive(Clone, Copy)]
pub enum Rights {
    /// The cluster's and that of the sync's own bindings: what the writer will have by then.
    Staged,
    /// The cluster's alone: what the caller has now.
    Live,
}

impl Attempt<'_> {
    /// The refusal of a caller who may not make this write, or of a write into a namespace that would not exist.
    pub(super) async fn authorize(&self, rights: Rights) -> Result<Option<Finding>, Error> {
        let (kind, creates) = (self.kind(), self.old().await?.is_null());
        let verbs: &[&str] = match self.method {
            _ if self.body.is_null() => &["delete"],
            Method::ServerApply if creates => &["patch", "create"],
            _ if creates => &["create"],
            Method::Replace => &["update"],
            _ => &["patch"],
        };
        // A POST has no name that a rule's `resourceNames` could match.
        let name = if creates && self.method != Method::ServerApply { "" } else { self.name };
        for verb in verbs {
            if !self.may(rights, [verb, &kind.group, &kind.plural, name]).await? {
                let place = if self.namespace.is_empty() { String::new() } else { format!(" in {}", self.namespace) };
                return Ok(Some(Finding::new(
                    Code::Forbidden,
                    format!("this identity may not {verb} {}{place}", kind.plural),
                )));
            }
        }
        if self.namespace.is_empty() {
            return Ok(None);
        }
        let fault = match self.view.namespace(self.namespace).await? {
            None => "does not exist, and no earlier step creates it",
            Some(namespace) if creates && namespace["status"]["phase"] == "Terminating" => "is being deleted",
            Some(_) => return Ok(None),
        };
        Ok(Some(
            Finding::new(Code::MissingNamespace, format!("the namespace {:?} {fault}", self.namespace))
                .at("metadata.namespace"),
        ))
    }

    /// Whether the caller has a right in this namespace. The widest question comes first, since objects share its answer.
    async fn may(&self, rights: Rights, [verb, group, resource, name]: [&str; 4]) -> Result<bool, Error> {
        for (namespace, name) in [("", ""), (self.namespace, ""), (self.namespace, name)] {
            let [verb, group, resource, namespace, name] = [verb, group, resource, namespace, name].map(String::from);
            let question = Question { verb, group, resource, namespace, name, ..Question::default() };
            let answer = match rights {
                Rights::Staged => self.view.may(&question).await?,
                Rights::Live => self.view.live.may(&question).await?,
            };
            if answer != Some(false) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// RBAC's own rule: a caller may grant only what it holds, unless it may `escalate` or `bind`.
    pub(super) async fn check_escalation(&self, object: &Value, out: &mut Vec<Finding>) -> Result<(), Error> {
        if self.kind().group != RBAC || out.iter().any(Finding::is_error) {
            return Ok(());
        }
        let (bound, role_ref) = (self.kind().kind.ends_with("Binding"), &object["roleRef"]);
        let exemption = match role_ref["kind"].text() {
            _ if !bound => ["escalate", RBAC, &self.kind().plural, self.name],
            "Role" => ["bind", RBAC, "roles", role_ref["name"].text()],
            _ => ["bind", RBAC, "clusterroles", role_ref["name"].text()],
        };
        if self.may(Rights::Staged, exemption).await? {
            return Ok(());
        }
        let role = if bound { self.view.role(role_ref, self.namespace).await? } else { Some(object.clone().into()) };
        let Some(role) = role else {
            let message =
                format!("the role {} does not exist, so only a caller with `bind` may refer to it", role_ref["name"]);
            out.push(Finding::new(Code::MissingReference, message).by("RBAC").at("roleRef.name"));
            return Ok(());
        };
        for question in rbac::questions(&role, self.namespace) {
            if self.view.may(&question).await? == Some(false) {
                let Question { verb, resource, path, .. } = question;
                let message = format!(
                    "this identity may not grant `{verb}` on {resource}{path}, since it lacks that right itself"
                );
                out.push(Finding::new(Code::Forbidden, message).at(if bound { "roleRef" } else { "rules" }));
                break;
            }
        }
        Ok(())
    }

    /// Evaluates expressions until they have the answer to each access review that they ask.
    /// `of_controller` says that they are asked of the controller, if there is one, rather than of the caller.
    pub(super) async fn with_authorizer<T>(
        &self,
        of_controller: bool,
        evaluate: impl Fn(&Authorizer) -> T,
    ) -> Result<T, Error> {
        let authorizer = Authorizer::default();
        for _ in 0..MAX_ROUNDS {
            let result = evaluate(&authorizer);
            let open = authorizer.take_open();
            if open.is_empty() {
                return Ok(result);
            }
            for question in open {
                let user = question.user.clone().or_else(|| self.controller.filter(|_| of_controller).cloned());
                match self.view.may(&Question { user, ..question.clone() }).await {
                    Ok(allowed) => authorizer.answer(question, allowed),
                    Err(Error::Forbidden(_)) => authorizer.answer(question, None),
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(evaluate(&authorizer))
    }
}
