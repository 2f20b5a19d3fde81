//! Mutating admission, where no dry-run has shown its result.

use std::sync::Arc;

use serde_json::Value;

use super::{Attempt, Outcome};
use crate::admission::{limit_range, pods, policy};
use crate::cluster::Error;
use crate::engine::live::*;
use crate::finding::{Code, Finding};
use crate::native;
use crate::syntax::Json;

/// The kinds that get a default class: the class's kind, the field that names it, and the annotation that marks it.
const DEFAULT_CLASSES: [(GroupKind, GroupKind, &str, &str); 2] = [
    (CLAIM, STORAGE_CLASS, "storageClassName", "storageclass.kubernetes.io/is-default-class"),
    (
        ("networking.k8s.io", "Ingress"),
        INGRESS_CLASS,
        "ingressClassName",
        "ingressclass.kubernetes.io/is-default-class",
    ),
];

/// What a Pod refers to: the kind, the plugin that looks it up, and the field that names it.
const REFERENCES: [(GroupKind, &str, &str); 3] = [
    (SERVICE_ACCOUNT, "ServiceAccount", "spec.serviceAccountName"),
    (PRIORITY_CLASS, "Priority", "spec.priorityClassName"),
    (RUNTIME_CLASS, "RuntimeClass", "spec.runtimeClassName"),
];

impl<'a> Attempt<'a> {
    /// Runs the mutating plugins and webhooks, and says whether a webhook changed the object.
    pub(super) async fn mutate(
        &self,
        object: &mut Value,
        call_webhooks: bool,
        outcome: &mut Outcome,
    ) -> Result<bool, Error> {
        let (gates, creates) = (&self.view.gates, self.old().await?.is_null());
        if creates && self.is(POD) {
            self.mutate_pod(object, &mut outcome.findings).await?;
        }
        if !gates.concern(self.kind()) {
            return Ok(false);
        }
        if creates {
            self.default_class(object).await?;
        }
        for policy in gates.mutating_policies.values().filter(|policy| policy::could_match(policy, self.kind())) {
            let message = "this MutatingAdmissionPolicy may change the object, and only a dry-run can apply it";
            outcome.findings.push(Finding::new(Code::NotChecked, message).by(&policy.name));
        }

        let mut patched = false;
        let mut hooks: Vec<_> = gates.mutating(self.kind()).filter(|_| call_webhooks).collect();
        hooks.retain(|hook| !outcome.is_refused_by(hook.name()));
        // A second round calls those that ask for it and were followed by a change.
        for round in 0..2 {
            let (mut called, mut again) = (Vec::new(), Vec::new());
            for hook in hooks {
                let scene = self.scene().await?;
                let plan = self.plan_call(hook, &scene, object).await?;
                let reinvoke = plan.is_called() && hook.now.as_ref().is_some_and(|now| now.reinvoke);
                if let Some(mut changed) = self.call(hook, plan, &scene, object, &mut outcome.findings).await? {
                    native::apply_defaults(self.kind(), &mut changed, self.view.live.version);
                    if changed != *object {
                        (*object, patched) = (changed, true);
                        again.append(&mut called);
                    }
                }
                called.extend(reinvoke.then_some(hook));
            }
            // The built-in plugins run again too, so an injected container gets its default limits.
            if round == 0 && patched && creates && self.is(POD) {
                let before = object.clone();
                self.mutate_pod(object, &mut Vec::new()).await?;
                if before != *object {
                    again.append(&mut called);
                }
            }
            hooks = again;
        }
        Ok(patched)
    }

    /// The ServiceAccount and the classes that a Pod names, each with its namespace.
    pub(super) fn references<'p>(
        &self,
        pod: &'p Value,
    ) -> impl Iterator<Item = (GroupKind<'static>, &'a str, &'p str)> + use<'a, 'p> {
        let spec = &pod["spec"];
        let account = [spec["serviceAccountName"].text(), spec["serviceAccount"].text(), "default"];
        let account = account.into_iter().find(|name| !name.is_empty()).unwrap_or_default();
        let mut all = vec![
            (SERVICE_ACCOUNT, self.namespace, account),
            (PRIORITY_CLASS, "", spec["priorityClassName"].text()),
            (RUNTIME_CLASS, "", spec["runtimeClassName"].text()),
        ];
        all.retain(|(_, _, name)| !name.is_empty());
        all.into_iter()
    }

    async fn mutate_pod(&self, pod: &mut Value, out: &mut Vec<Finding>) -> Result<(), Error> {
        let ranges = self.view.list(LIMIT_RANGE, self.namespace).await?;
        limit_range::apply_defaults(&ranges.iter().map(Arc::as_ref).collect::<Vec<_>>(), pod);

        let mut found: [Arc<Value>; 3] = Default::default();
        for (of, namespace, name) in self.references(pod) {
            let slot = REFERENCES.iter().position(|(known, ..)| *known == of).unwrap_or_default();
            let (_, plugin, field) = REFERENCES[slot];
            match self.view.get(of, namespace, name).await? {
                Some(object) => found[slot] = object,
                None if self.view.is_offline() || (of == SERVICE_ACCOUNT && name == "default") => {}
                None => {
                    out.retain(|known| known.by != plugin);
                    let message =
                        format!("the {} {name:?} does not exist, and the sync does not create it in time", of.1);
                    out.push(Finding::new(Code::MissingReference, message).by(plugin).at(field));
                }
            }
        }
        // The default class matters only to what reads a Pod's priority.
        if pod["spec"]["priorityClassName"].text().is_empty() && self.view.gates.concern(self.kind()) {
            let classes = self.view.list(PRIORITY_CLASS, "").await?;
            found[1] = classes.into_iter().find(|class| class["globalDefault"].is_true()).unwrap_or_default();
        }
        pods::admit(pod, &found[0], &found[1], &found[2], out);
        Ok(())
    }

    async fn default_class(&self, object: &mut Value) -> Result<(), Error> {
        let Some((_, class, field, mark)) = DEFAULT_CLASSES.into_iter().find(|(of, ..)| self.is(*of)) else {
            return Ok(());
        };
        let legacy = ["kubernetes.io/ingress.class", "volume.beta.kubernetes.io/storage-class"];
        let named = !object["spec"][field].is_null()
            || legacy.iter().any(|key| !object["metadata"]["annotations"][key].is_null());
        if !named && object["spec"].is_object() {
            let classes = self.view.list(class, "").await?;
            let defaults =
                classes.iter().map(|class| &class["metadata"]).filter(|class| class["annotations"][mark] == "true");
            if let Some(newest) = defaults.max_by_key(|class| class["creationTimestamp"].text()) {
                object["spec"][field] = newest["name"].clone();
            }
        }
        Ok(())
    }
}
