//! When what a sync stages makes a dry-run's answer out of date.

use serde_json::Value;

use super::Attempt;
use super::hooks::CallPlan;
use crate::admission::Reads;
use crate::cluster::Error;
use crate::engine::gates::Hook;
use crate::engine::live::{QUOTA, RBAC, SERVICE_ACCOUNT};
use crate::engine::view::NamespaceState;
use crate::finding::{Code, Finding};
use crate::syntax::Json;

impl Attempt<'_> {
    /// Whether the dry-run had the object that the real write will have: under the same schema and the same mutators.
    pub(super) async fn is_same_object(
        &self,
        state: NamespaceState,
        local: &Value,
        faults: &[Finding],
        old: &Value,
    ) -> Result<bool, Error> {
        if let Some(installed) = self.served.installed.as_ref().filter(|_| self.served.staged) {
            let (before, faults_before) = self.check_locally(&installed.kind, old);
            if before != *local || faults.iter().chain(&faults_before).any(Finding::is_error) {
                return Ok(false);
            }
        }
        let mutators: Vec<_> = self.view.gates.mutating(self.kind()).collect();
        for hook in mutators.iter().filter(|hook| self.may_differ(hook, state)) {
            let plan = self.plan_unmutated(hook, local).await?;
            if plan.is_called() != plan.dry_run_called || (plan.is_called() && hook.dialable().is_none()) {
                return Ok(false);
            }
            // The plan is for the object as it is sent, and says nothing of what the other mutators make of it.
            let [real, dry] = plan.hangs_on_patches;
            if mutators.len() > 1 && (real != dry || (real && self.may_differ(hook, NamespaceState::Untouched))) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn plan_unmutated(&self, hook: &Hook, local: &Value) -> Result<CallPlan, Error> {
        let mut object = local.clone();
        crate::native::apply_defaults(self.kind(), &mut object, self.view.live.version);
        self.plan_call(hook, &self.scene().await?, &object).await
    }

    /// Whether expressions that read this could give a dry-run another answer than the real write.
    pub(super) fn misleads(&self, reads: Reads) -> bool {
        reads.dry_run || (reads.user && (self.controller.is_some() || self.view.has_staged_rights()))
    }

    /// Whether the real write might call a webhook that the dry-run did not, or the reverse.
    pub(super) fn may_differ(&self, hook: &Hook, state: NamespaceState) -> bool {
        hook.is_staged()
            || state != NamespaceState::Untouched
            || hook.now.as_ref().is_some_and(|now| self.misleads(now.reads()))
    }

    /// Drops the refusals that the sync may lift. The stage that gave each is then worked out afresh.
    pub(super) async fn drop_stale(
        &self,
        refusals: &mut Vec<Finding>,
        state: NamespaceState,
        local: &Value,
    ) -> Result<(), Error> {
        for refusal in std::mem::take(refusals) {
            if !self.is_stale(&refusal, state, local).await? {
                refusals.push(refusal);
            }
        }
        Ok(())
    }

    async fn is_stale(&self, refusal: &Finding, state: NamespaceState, local: &Value) -> Result<bool, Error> {
        let (view, gates) = (self.view, &self.view.gates);
        Ok(match (refusal.code, refusal.by.as_str()) {
            (Code::PodSecurity, _) => state == NamespaceState::Relabelled,
            // Only its controller's delay can keep a namespace without one.
            (Code::MissingReference, "ServiceAccount") => {
                self.references(self.body).any(|(of, _, name)| of == SERVICE_ACCOUNT && name == "default")
            }
            (Code::MissingReference, "RBAC") => {
                let role = &self.body["roleRef"];
                let namespace = if role["kind"] == "Role" { self.namespace } else { "" };
                view.staged.get((RBAC, role["kind"].text()), namespace, role["name"].text()).is_some()
            }
            // A binding of the sync may have given the caller the right.
            (Code::Forbidden, _) => view.has_staged_rights(),
            (Code::PolicyDenied, name) if gates.unknown.is_none() && !gates.mutating_policies.contains_key(name) => {
                self.is_policy_stale(name, state).await?
            }
            (Code::WebhookDenied | Code::WebhookFailed, name) => {
                let differing = |hook: &&Hook| hook.name() == name && self.may_differ(hook, state);
                let Some(hook) = gates.validating(self.kind()).find(differing) else { return Ok(false) };
                let plan = self.plan_unmutated(hook, local).await?;
                hook.dialable().is_none() || !plan.is_called()
            }
            // The ledger judges again, with what the sync has changed or freed.
            (Code::QuotaExceeded | Code::MissingField | Code::NotChecked, name) if refusal.field.is_none() => {
                let quotas = view.list(QUOTA, self.namespace).await.unwrap_or_default();
                let is_known = quotas.iter().any(|quota| quota["metadata"]["name"] == name);
                let unfilled = refusal.code == Code::NotChecked;
                view.has_changed(QUOTA, self.namespace, name).await? || (is_known && (unfilled || view.staged.pruned))
            }
            (Code::AddressTaken, _) => view.services_known,
            _ => false,
        })
    }
}
