//! Having the server validate a built-in object that it cannot take where it belongs.
//!
//! Only the validation stage of such a dry-run counts. Its admission and its object are the stand-in's, and are dropped.

use serde_json::{Value, json};

use super::dry_run::merge;
use super::{Attempt, Outcome};
use crate::cluster::{Action, Answer, DryRun, Error, Phase, Place, Refusal};
use crate::engine::ledger::without_node_ports;
use crate::engine::live::{NAMESPACE, POD, RBAC, SERVICE};
use crate::engine::local::set_namespace;
use crate::finding::{Code, Finding, Stage};
use crate::schema::Origin;
use crate::syntax::Step;

/// Every cluster has these. The next is tried when one's mutating admission stops the object before validation.
const STAND_INS: [&str; 3] = ["default", "kube-public", "kube-node-lease"];

impl Attempt<'_> {
    /// Corrects our own `faults` by the server's validation.
    pub(super) async fn validate_in_stand_in(
        &self,
        faults: &mut Vec<Finding>,
        outcome: &mut Outcome,
    ) -> Result<(), Error> {
        let kind = self.kind();
        // A workload's dry-run has validated its Pod's template, and a CRD's schema is all that there is to check.
        let settled = self.controller.is_some() || (kind.origin == Origin::Custom && self.served.crd.is_some());
        let Some(cluster) = self.view.live.cluster().filter(|_| kind.namespaced && !settled) else { return Ok(()) };

        let wrapped = self.is(POD);
        let mut body = self.stand_in_body();
        let api_version = self.api_version();
        let plural = if wrapped { "podtemplates" } else { &kind.plural };
        for namespace in [self.namespace].into_iter().chain(STAND_INS) {
            if self.view.has_created(NAMESPACE, "", namespace).await? {
                continue;
            }
            set_namespace(&mut body, namespace);
            let place = Place { api_version: &api_version, plural, namespace, name: self.name };
            // A POST, since an apply would merge into an object of the same name there.
            let dry_run =
                DryRun { place, action: Action::Create(&body), manager: &self.view.profile.manager, strict: false };
            match cluster.dry_run(dry_run, &mut Vec::new()).await? {
                Answer::Refused(refusal) if self.stopped_short(&refusal) => continue,
                Answer::Refused(mut refusal) if refusal.phase <= Phase::Validation => {
                    for path in refusal.findings.iter_mut().filter_map(|finding| finding.field.as_mut()) {
                        if wrapped && path.0.first() == Some(&Step::Field("template".into())) {
                            path.0.remove(0);
                        }
                    }
                    *faults = merge(std::mem::take(faults), refusal.findings, refusal.phase == Phase::Decoding);
                }
                // What only an update or a real Pod is refused for did not show there, nor what a mutator mended.
                _ if wrapped || outcome.created == Some(false) || self.view.gates.mutating(kind).next().is_some() => {}
                _ => faults.retain(|fault| fault.code != Code::InvalidValue),
            }
            outcome.checked.push(Stage::DryRun);
            return Ok(());
        }
        // Our own rules cover Pods and RBAC in full, and for those a stand-in asks other rights than the real write.
        if kind.group != RBAC && !wrapped && !outcome.is_refused() {
            let message = format!(
                "the API server could not validate it: no stand-in namespace ({}) takes it",
                STAND_INS.join(", ")
            );
            faults.push(Finding::new(Code::NotChecked, message));
        }
        Ok(())
    }

    fn stand_in_body(&self) -> Value {
        // A Pod would be stopped, before validation, by the stand-in's lack of its ServiceAccount.
        if self.is(POD) {
            let metadata = &self.body["metadata"];
            let metadata = json!({"labels": metadata["labels"], "annotations": metadata["annotations"]});
            let template = json!({"metadata": metadata, "spec": self.body["spec"]});
            return json!({"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": self.name}, "template": template});
        }
        let mut body = self.body.clone();
        if self.is(SERVICE) && self.view.services_known {
            without_node_ports(&mut body);
        }
        if let Some(metadata) = body.get_mut("metadata").and_then(Value::as_object_mut) {
            // A POST refuses these, where an apply of an exported object ignores them.
            metadata.retain(|key, _| !matches!(key.as_str(), "resourceVersion" | "uid"));
        }
        body
    }

    /// Whether a stand-in refused before its validation, for a reason of its own.
    fn stopped_short(&self, refusal: &Refusal) -> bool {
        let first = &refusal.findings[0];
        matches!(refusal.phase, Phase::Authorization | Phase::Mutation)
            || first.code == Code::Forbidden
            || self.is_mutator(&first.by)
    }
}
