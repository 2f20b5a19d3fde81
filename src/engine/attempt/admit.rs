//! Validating admission: every check that the dry-run did not reach, or got out of date.

use std::sync::Arc;

use serde_json::Value;

use super::policies::Bound;
use super::{Attempt, Outcome};
use crate::admission::{limit_range, pod_security};
use crate::cluster::{Error, Phase};
use crate::engine::gates::Hook;
use crate::engine::live::{CLAIM, LIMIT_RANGE, POD};
use crate::engine::view::NamespaceState;
use crate::finding::{Code, Finding};

/// The checks that no dry-run has settled.
#[derive(Default)]
pub struct Open<'a> {
    limits: bool,
    pod_security: bool,
    policies: Vec<Bound<'a>>,
    hooks: Vec<&'a Hook>,
}

impl Open<'_> {
    pub fn is_empty(&self) -> bool {
        !self.limits && !self.pod_security && self.policies.is_empty() && self.hooks.is_empty()
    }
}

impl<'a> Attempt<'a> {
    /// What is left to ask after a dry-run that got as far as `reached`. It costs no request for a clean object.
    pub(super) async fn open_questions(
        &self,
        reached: Phase,
        state: NamespaceState,
        outcome: &Outcome,
    ) -> Result<Open<'a>, Error> {
        let gates = &self.view.gates;
        if let Some(error) = &gates.unknown {
            // Without the lists, a dry-run that settles the object stands.
            let settled = reached > Phase::Webhooks && state == NamespaceState::Untouched;
            let stands = settled || outcome.is_refused() || self.controller.is_some();
            if !stands || self.view.excuse(error, "list admission policies and webhooks").is_some() {
                return Err(error.clone());
            }
        }
        let writes = !self.body.is_null();
        let mut open = Open {
            limits: writes && (self.is(POD) || self.is(CLAIM)) && reached <= Phase::Limits,
            pod_security: writes
                && self.is(POD)
                && (reached <= Phase::PodSecurity || state == NamespaceState::Relabelled),
            ..Open::default()
        };
        for (policy, binding) in gates.bound(self.kind()).collect::<Vec<_>>() {
            if reached <= Phase::Policies || self.is_out_of_date(policy, state).await? {
                open.policies.push((policy, binding));
            }
        }
        let hooks =
            gates.validating(self.kind()).filter(|hook| hook.now.is_some() && !outcome.is_refused_by(hook.name()));
        open.hooks = hooks.filter(|hook| reached <= Phase::Webhooks || self.may_differ(hook, state)).collect();
        Ok(open)
    }

    /// Runs them all, where the server would stop at the first denial.
    pub(super) async fn admit(&self, open: &Open<'a>, reached: Phase, outcome: &mut Outcome) -> Result<(), Error> {
        let scene = self.scene().await?;
        if scene.old.is_null() {
            fill_system_fields(&mut outcome.object);
        }
        let request = self.request(&scene, &outcome.object);
        let out = &mut outcome.findings;
        if open.limits {
            let ranges = self.view.list(LIMIT_RANGE, self.namespace).await?;
            let mut found = Vec::new();
            limit_range::check(&ranges.iter().map(Arc::as_ref).collect::<Vec<_>>(), &request, &mut found);
            supersede(out, found, |known| known.code == Code::LimitRange);
        }
        if open.pod_security {
            let mut found = Vec::new();
            pod_security::check(&request, self.view.live.version, &mut found);
            supersede(out, found, |known| known.by == "PodSecurity");
        }
        let mut found = Vec::new();
        for &bound in &open.policies {
            self.evaluate(bound, &request, &mut found).await?;
        }
        let mut names: Vec<_> = open.policies.iter().map(|(policy, _)| &policy.name).collect();
        names.sort_unstable();
        names.dedup();
        for name in names {
            supersede(out, found.extract_if(.., |finding| finding.by == *name).collect(), |known| known.by == *name);
        }
        out.append(&mut found);

        let (scene, object) = (&scene, &outcome.object);
        let mut calls = Vec::new();
        for &hook in &open.hooks {
            calls.push(async move {
                let (plan, mut found) = (self.plan_call(hook, scene, object).await?, Vec::new());
                let answered = reached > Phase::Webhooks && plan.dry_run_called && hook.dialable().is_some();
                if !answered {
                    self.call(hook, plan, scene, object, &mut found).await?;
                }
                Ok::<_, Error>(found)
            });
        }
        for found in futures::future::join_all(calls).await {
            // The server passes on the warnings of every webhook that it called, without saying whose they are.
            let mut found = found?;
            found.retain(|new| {
                !out.iter().any(|known| known.code == Code::ServerWarning && known.message == new.message)
            });
            out.append(&mut found);
        }
        Ok(())
    }
}

/// Puts our findings of one check in place of the server's, which names only the first. A refusal of the server's that
/// we do not find stays.
fn supersede(out: &mut Vec<Finding>, mut found: Vec<Finding>, is_of_check: impl Fn(&Finding) -> bool) {
    let refuses = found.iter().any(Finding::is_error);
    out.retain(|known| !is_of_check(known) || (known.is_error() && !refuses));
    out.append(&mut found);
}

/// What the server gives a new object before validating admission sees it.
fn fill_system_fields(object: &mut Value) {
    let has_spec = object.get("spec").is_some();
    let metadata = object.get_mut("metadata").and_then(Value::as_object_mut);
    if let Some(metadata) = metadata.filter(|metadata| !metadata.contains_key("uid")) {
        metadata.insert("uid".into(), "00000000-0000-4000-8000-000000000000".into());
        metadata.insert("creationTimestamp".into(), chrono::Utc::now().format("%FT%TZ").to_string().into());
        if has_spec {
            metadata.entry("generation").or_insert(1.into());
        }
    }
}
