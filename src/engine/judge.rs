//! One step of the sync: what its engine would send, and what would come of it.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::Value;

use super::attempt::{Attempt, Outcome, Stored};
use super::live::*;
use super::served::{Lookup, Served};
use super::steps::{HeadStart, Step};
use super::view::{View, gap};
use super::{client_rules, diff_stall, hidden_values, local, mask, pods};
use crate::cluster::Error;
use crate::finding::{Code, Finding, Severity, Stage};
use crate::plan::{Intent, Recreate, Sending};
use crate::schema::crd::{self, Effect};
use crate::schema::{Kind, Method, patch};
use crate::syntax::Json;

/// What a step would write, kept only where later steps or the ledger depend on it.
#[derive(Clone)]
pub struct Written {
    pub kind: Arc<Kind>,
    /// As it would be stored. Null for a deletion, and empty once nothing more depends on its content.
    pub object: Value,
    /// As it is stored. Null if it is new, or if nothing needed it.
    pub old: Value,
    pub created: Option<bool>,
    /// Whether the stored object would be deleted first.
    pub recreated: bool,
    /// Whether it passes validation. If not, `object` is just its manifest.
    pub valid: bool,
    /// The object compiled, if it is a CRD.
    pub crd: Option<Arc<crd::Crd>>,
}

/// A step's own verdict, before the ledger.
#[derive(Default)]
pub struct Judged {
    pub findings: Vec<Finding>,
    pub checked: Vec<Stage>,
    pub cluster_scoped: bool,
    pub written: Option<Box<Written>>,
    /// The Pod that it makes, if it applies.
    pub pod: Option<Box<pods::Waiting>>,
}

/// What the rest of the sync needs to know of a step.
#[derive(Clone, Copy, Default)]
pub struct Interest {
    /// Later steps may depend on the object.
    pub stages: bool,
    /// It may take or free a node port or a cluster IP.
    pub addresses: bool,
    /// A quota may count it.
    pub counted: bool,
    /// It is left out of the report, and only staged.
    pub skipped: bool,
}

pub async fn judge(view: &View, step: &Step, lookup: &Lookup, interest: Interest) -> Judged {
    let id = step.id();
    let mut judged = Judged::default();
    match lookup {
        // What is not served any more cannot be in the way.
        Lookup::Unknown(finding) if step.intent.sending == Sending::Prune && finding.is_error() => {}
        Lookup::Unknown(finding) => judged.findings.push(finding.clone()),
        Lookup::Catalogued(entry) => {
            entry.check(&step.object.value(), &mut judged.findings);
            judged.checked.push(Stage::Schema);
        }
        Lookup::Served(served) => {
            let kind = &served.kind;
            judged.cluster_scoped = !kind.namespaced;
            let namespace = if kind.namespaced { id.namespace.as_str() } else { "" };
            let wanted = interest.stages
                || interest.addresses
                || interest.counted
                || step.has_doubtful_pod
                || pods::could_be_refused(view, kind, namespace).await;
            let admitted = view.gates.concern(kind) || matches!(id.group_kind(), POD | CLAIM);
            if let HeadStart::Checked(faults) = &step.head_start
                && !served.staged
                && !wanted
                && !admitted
            {
                judged.checked.push(Stage::Schema);
                judged.findings = faults.to_vec();
            } else if !interest.skipped || wanted {
                Box::pin(Write { view, served, step, namespace }.judge(interest, wanted, &mut judged)).await;
            }
            if let Some(message) = &kind.deprecation {
                judged.findings.retain(|finding| finding.code != Code::DeprecatedApi);
                judged.findings.push(Finding::new(Code::DeprecatedApi, message).at("apiVersion"));
            }
        }
    }
    judged
}

/// A step whose kind is served.
struct Write<'a> {
    view: &'a View,
    served: &'a Served,
    step: &'a Step,
    namespace: &'a str,
}

impl Write<'_> {
    async fn judge(&self, interest: Interest, wanted: bool, judged: &mut Judged) {
        let (kind, intent) = (&self.served.kind, &self.step.intent);
        let mut manifest = self.step.manifest();
        local::prepare(&mut manifest, kind, intent, &self.view.profile, &mut judged.findings);
        let stored = Stored::default();
        let has_hidden_values = hidden_values::has(self.step.id(), &manifest);
        if has_hidden_values {
            let old = stored.read(self.view, self.served, self.namespace, manifest["metadata"]["name"].text()).await;
            judged.findings.extend(old.as_ref().err().map(gap));
            let Ok(old) = old else { return };
            hidden_values::fill(&mut manifest, old);
        }
        let name = manifest["metadata"]["name"].text();
        let mut outcome = match intent.sending {
            _ if name.is_empty() => return,
            _ if interest.skipped => Outcome::default(),
            _ => self
                .send(&manifest, &stored)
                .await
                .unwrap_or_else(|error| Outcome { findings: vec![gap(&error)], ..Outcome::default() }),
        };
        if !outcome.is_refused() && !outcome.object.is_null() {
            outcome.findings.extend(local::check_size(kind, &outcome.object));
            self.check_storage_version(&manifest, &mut outcome.findings);
        }
        if outcome.created != Some(true) && self.view.profile.checks_owner(intent) {
            match stored.read(self.view, self.served, self.namespace, name).await {
                Ok(old) => outcome.findings.extend(client_rules::check_owner(old, &self.view.profile)),
                Err(error) => outcome.findings.push(gap(&error)),
            }
        }
        let is_secret = self.step.id().is_secret() && mask::is_needed(&outcome.findings);
        if outcome.created != Some(true) && (is_secret || interest.counted || interest.addresses) {
            match stored.read(self.view, self.served, self.namespace, name).await {
                Err(_) if is_secret => mask::withhold(&mut outcome.findings),
                Err(error) => outcome.findings.extend(self.view.excuse(&error, "read the objects that it updates")),
                Ok(_) => {}
            }
        }
        if is_secret {
            mask::mask(&mut outcome.findings, &[&manifest, stored.known(), &outcome.object]);
        }
        if has_hidden_values {
            hidden_values::excuse(&mut outcome.findings);
        }
        judged.findings.extend(diff_stall::check(self.served, intent, &self.view.profile, &manifest, stored.known()));

        let refused = outcome.is_refused();
        judged.findings.append(&mut outcome.findings);
        judged.checked = outcome.checked;
        let deletes = intent.sending == Sending::Prune;
        let mut object = outcome.object;
        let valid = !refused || !object.is_null();
        if wanted && object.is_null() && !deletes {
            // It was not checked, or its faults may yet be waived.
            object = manifest;
            crate::native::apply_defaults(kind, &mut object, self.view.live.version);
        }
        if wanted {
            let crd = (self.step.id().group_kind() == CRD && !deletes).then(|| Arc::new(crd::Crd::compile(&object)));
            let written = Written {
                kind: kind.clone(),
                object,
                old: stored.known().clone(),
                created: outcome.created,
                recreated: outcome.recreated,
                valid,
                crd,
            };
            judged.written = Some(Box::new(written));
        }
    }

    /// Makes the requests that the sync engine would make for a prepared manifest.
    async fn send(&self, manifest: &Value, stored: &Stored) -> Result<Outcome, Error> {
        let (view, step, kind) = (self.view, self.step, &*self.served.kind);
        let name = manifest["metadata"]["name"].text();
        let attempt = |body, method, stored| Attempt {
            view,
            served: self.served,
            namespace: self.namespace,
            name,
            body,
            method,
            stored,
            controller: None,
        };
        let read = async || stored.read(view, self.served, self.namespace, name).await;

        let mut intent = step.intent.clone();
        let body = local::body(Cow::Borrowed(manifest), intent.method);
        let blind = intent.method == Method::ServerApply
            && intent.sending == Sending::Always
            && intent.recreate != Recreate::Always;
        let mut outcome = None;
        if blind {
            // Server-side apply needs no read, so a clean object costs one request.
            let mut first = attempt(&body, intent.method, stored).run().await;
            self.check_retyped(stored.known(), &mut first.findings);
            if !first.is_refused() {
                return Ok(first);
            }
            outcome = Some(first);
        }
        let old = match (read().await, outcome.take()) {
            (Ok(old), first) => {
                outcome = first;
                old
            }
            (Err(_), Some(first)) => return Ok(first),
            // The sync engine has to read it too.
            (Err(Error::Forbidden(message)), None) => {
                return Ok(Outcome { findings: vec![Finding::new(Code::Forbidden, message)], ..Outcome::default() });
            }
            (Err(error), None) => return Err(error),
        };
        let untouched = || Outcome { object: old.clone(), created: Some(false), ..Outcome::default() };
        match intent.sending {
            Sending::Prune if old.is_null() => return Ok(Outcome::default()),
            Sending::Prune if Intent::spares(old, &view.profile) => return Ok(untouched()),
            Sending::Prune => return Ok(attempt(&Value::Null, intent.method, stored).run().await),
            _ if old.is_null() => {}
            Sending::IfAbsent => return Ok(untouched()),
            Sending::IfChanged if self.changes_nothing(&body, &intent, old) => return Ok(untouched()),
            _ => intent = intent.given(step.id(), manifest, old, &view.profile),
        }

        let body = if intent.method == step.intent.method { &*body } else { manifest };
        if intent.method == Method::ClientApply && intent.recreate != Recreate::Always && !old.is_null() {
            match patch::three_way(kind, body, old) {
                Ok(Some(_)) => {}
                Ok(None) => return Ok(untouched()),
                Err(message) => {
                    return Ok(Outcome { findings: vec![Finding::new(Code::InvalidValue, message)], ..untouched() });
                }
            }
        }
        if old.is_null() || intent.recreate != Recreate::Always {
            let outcome = match outcome.filter(|_| intent.method == step.intent.method) {
                Some(first) => first,
                None => attempt(body, intent.method, stored).run().await,
            };
            let invalid = outcome.is_refused() && outcome.object.is_null();
            if old.is_null() || intent.recreate == Recreate::Never || !invalid {
                return Ok(outcome);
            }
        }

        let none = Stored::none();
        let deletion = attempt(&Value::Null, intent.method, stored).run().await;
        let mut creation = attempt(body, Method::Replace, &none).run().await;
        // That dry-run still counted the deleted object against its quota. The ledger does not.
        creation.findings.retain(|finding| finding.code != Code::QuotaExceeded);
        creation.findings.extend(deletion.findings.into_iter().filter(|finding| finding.severity > Severity::Warning));
        Ok(Outcome { created: None, recreated: true, ..creation })
    }

    /// Whether the sync engine's diff would show nothing.
    fn changes_nothing(&self, body: &Value, intent: &Intent, old: &Value) -> bool {
        let write = local::write(&self.view.profile, intent.method, old, self.view.live.version);
        super::staged::is_same(&local::check(&self.served.kind, body.clone(), &write, None, &mut Vec::new()), old)
    }

    /// Server-side apply types the stored object first, so it fails on one that a staged CRD retypes.
    fn check_retyped(&self, old: &Value, out: &mut Vec<Finding>) {
        if self.served.staged && !old.is_null() {
            for (field, _) in
                crd::effects_on(&self.served.kind, old).into_iter().filter(|(_, effect)| *effect == Effect::Retyped)
            {
                let message =
                    "the stored object has the old type here, so server-side apply cannot read it under the new CRD";
                out.push(
                    Finding::new(Code::WrongType, message)
                        .at(field)
                        .help("apply it with `ServerSideApply=false` or `Replace=true`"),
                );
            }
        }
    }

    /// What happens to a custom resource on its way into the storage version. A dry-run's object has lost it already.
    fn check_storage_version(&self, manifest: &Value, out: &mut Vec<Finding>) {
        let Some(crd) = &self.served.crd else { return };
        let Some(storage) = crd.storage.as_ref().filter(|storage| storage.version != self.served.kind.version) else {
            return;
        };
        if crd.conversion_hook.is_none() {
            for (field, _) in
                crd::effects_on(storage, manifest).into_iter().filter(|(_, effect)| *effect == Effect::Dropped)
            {
                let message = format!(
                    "the storage version {} lacks this field and nothing converts it, so it is never stored",
                    storage.version
                );
                if !out.iter().any(|known| known.severity == Severity::Unsafe && known.field.as_ref() == Some(&field)) {
                    out.push(Finding::new(Code::PrunedField, message).at(field));
                }
            }
        } else if self.served.staged {
            let installed = self.served.installed.as_ref().and_then(|installed| installed.crd.as_ref());
            let address =
                |hook: &Option<Value>| hook.as_ref().map(|hook| (hook["url"].clone(), hook["service"]["name"].clone()));
            if installed.is_none_or(|installed| address(&installed.conversion_hook) != address(&crd.conversion_hook)) {
                let message = format!(
                    "a conversion webhook would turn it into {}, and no dry-run can reach that webhook",
                    storage.version
                );
                out.push(Finding::new(Code::WebhookNotCalled, message).by(&crd.name));
            }
        }
    }
}
