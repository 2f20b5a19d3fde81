//! Whether the Pods of a workload would be taken. Its controller retries, so they are judged at the end of its wave.

use serde_json::Value;

use super::attempt::{Attempt, Outcome, Stored};
use super::judge::Written;
use super::live::{LIMIT_RANGE, POD, QUOTA};
use super::local::set_namespace;
use super::served::Lookup;
use super::view::View;
use crate::admission::pods::{self, Child};
use crate::finding::{Code, Finding, Severity};
use crate::schema::{Kind, Method};
use crate::syntax::{FieldPath, Json};

/// A workload's Pod, waiting for the end of the wave.
pub struct Waiting {
    pub position: usize,
    pub namespace: String,
    /// Its `pod` is taken out, and kept as `pod_json`, which is a tenth of the size.
    child: Child,
    pod_json: Box<str>,
    /// Whether the workload is new, so that no Pods of its own fill a quota.
    is_new: bool,
}

/// Whether anything could refuse the Pods of a workload of this kind by the end of the sync.
pub async fn could_be_refused(view: &View, kind: &Kind, namespace: &str) -> bool {
    if !pods::is_workload(&kind.group, &kind.kind) {
        return false;
    }
    if !view.is_offline() || view.guards_pods_later {
        return true;
    }
    let Some(pod) = view.live.builtins.kind("v1", POD.1) else { return false };
    let enforced = |namespace: &Value| {
        !matches!(namespace["metadata"]["labels"]["pod-security.kubernetes.io/enforce"].text(), "" | "privileged")
    };
    view.gates.concern(pod)
        || view
            .get(super::live::NAMESPACE, "", namespace)
            .await
            .is_ok_and(|found| found.is_some_and(|found| enforced(&found)))
        || view.list(LIMIT_RANGE, namespace).await.is_ok_and(|ranges| !ranges.is_empty())
        || view.list(QUOTA, namespace).await.is_ok_and(|quotas| !quotas.is_empty())
}

impl Waiting {
    /// The Pod of a workload that would apply, if applying it makes any.
    pub fn of(position: usize, namespace: &str, written: &Written) -> Option<Self> {
        // A Job that exists has made its Pods, and its template cannot change.
        if written.kind.kind == "Job" && written.created == Some(false) {
            return None;
        }
        let mut child = pods::child_of(&written.object)?;
        set_namespace(&mut child.pod, namespace);
        let pod_json = child.pod.take().to_string().into();
        Some(Self { position, namespace: namespace.into(), child, pod_json, is_new: written.created == Some(true) })
    }

    /// Tries to create the Pod. `None` means that the caller may not, so that it went unchecked.
    pub async fn judge(&self, view: &View) -> Option<Outcome> {
        let lookup = view.lookup("v1", POD.1).await;
        let Lookup::Served(served) = &*lookup else { return None };
        let mut body: Value = serde_json::from_str(&self.pod_json).ok()?;
        let name = body["metadata"]["name"].text().to_owned();
        if !self.child.is_named {
            body["metadata"].as_object_mut().map(|metadata| metadata.remove("name"));
        }
        let attempt = Attempt {
            view,
            served,
            namespace: &self.namespace,
            name: &name,
            body: &body,
            method: Method::Replace,
            stored: &Stored::none(),
            controller: Some(&self.child.controller),
        };
        let outcome = attempt.run().await;
        if let Some(refusal) = outcome.findings.iter().find(|finding| finding.code == Code::Forbidden) {
            view.excuse(
                &crate::cluster::Error::Forbidden(refusal.message.clone()),
                "create Pods, to try those of workloads",
            );
            return None;
        }
        Some(outcome)
    }

    /// A finding about the Pod as one about its workload. Warnings would only repeat the workload's own.
    pub fn blame(&self, mut finding: Finding) -> Option<Finding> {
        let in_template = finding.field.take().unwrap_or_default().0;
        finding.field = Some(FieldPath(self.child.template.0.iter().cloned().chain(in_template).collect()));
        // A full quota may be full of this workload's own Pods, which make room as they are replaced.
        let harmless = self.child.idle || (finding.code == Code::QuotaExceeded && !self.is_new);
        match finding.severity {
            Severity::Error => {
                finding.message = format!("its Pods would be refused: {}", finding.message);
                (finding.code, finding.severity) = (Code::PodsRefused, Severity::Unsafe);
            }
            Severity::Unverified => finding.message = format!("its Pods could not be checked: {}", finding.message),
            Severity::Warning | Severity::Unsafe => return None,
        }
        Some(if harmless { finding.severity(Severity::Warning) } else { finding })
    }
}
