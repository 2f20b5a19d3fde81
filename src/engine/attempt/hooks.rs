//! Calling webhooks ourselves: only live ones, only with dry-run reviews, and only for a caller who could have made
//! the API server call them.

use std::sync::atomic::Ordering::Relaxed;

use serde_json::Value;

use super::rights::Rights;
use super::{Attempt, Outcome, Scene};
use crate::admission::Request;
use crate::admission::webhook::{Address, Choice};
use crate::cluster::Error;
use crate::engine::gates::Hook;
use crate::engine::live::SERVICE;
use crate::finding::{Code, Finding, Severity};

/// A webhook that has failed this often in a row is not waited for again in this check.
const FAILURES_TO_GIVE_UP: u32 = 8;

/// Whether a webhook would be called.
pub struct CallPlan {
    /// For the real write.
    choice: Choice,
    /// Whether the webhook as it is live, in the namespace as it is live, gets a dry-run of this write.
    pub dry_run_called: bool,
    /// Whether another webhook's patch could bring it in: for the real write, and for the dry-run.
    pub hangs_on_patches: [bool; 2],
}

impl CallPlan {
    pub fn is_called(&self) -> bool {
        !matches!(self.choice, Choice::Skip)
    }
}

impl Attempt<'_> {
    pub(super) async fn plan_call(&self, hook: &Hook, scene: &Scene<'_>, object: &Value) -> Result<CallPlan, Error> {
        let request = self.request(scene, object);
        let mut plan = CallPlan { choice: Choice::Skip, dry_run_called: false, hangs_on_patches: [false; 2] };
        if let Some(now) = &hook.now {
            plan.choice = self.with_authorizer(true, |authorizer| now.choose(&request, authorizer)).await?;
            plan.hangs_on_patches[0] = now.hangs_on_patches(&request);
        }
        if let Some(live) = &hook.live {
            let request = Request { namespace_object: &scene.live_namespace, user: &scene.caller, ..request };
            let choice = self.with_authorizer(false, |authorizer| live.choose(&request, authorizer)).await?;
            plan.dry_run_called = matches!(choice, Choice::Call | Choice::Converted);
            plan.hangs_on_patches[1] = live.hangs_on_patches(&request);
        }
        Ok(plan)
    }

    /// Warns of each webhook whose failure `Ignore` has hidden from the dry-run, as far as that shows without a call.
    pub(super) async fn warn_of_dead_webhooks(&self, outcome: &mut Outcome) -> Result<(), Error> {
        let (gates, kind) = (&self.view.gates, self.kind());
        for hook in gates.mutating(kind).chain(gates.validating(kind)).collect::<Vec<_>>() {
            let ignored = hook.dialable().filter(|webhook| webhook.ignore_failure && self.controller.is_none());
            let Some(Address::Service { namespace, name, .. }) = ignored.map(|webhook| &webhook.address) else {
                continue;
            };
            if matches!(self.view.live.get(SERVICE, namespace, name).await, Ok(None))
                && let Ok(scene) = self.scene().await
                && self.plan_call(hook, &scene, &outcome.object).await?.dry_run_called
            {
                let message = format!(
                    "its Service {namespace}/{name} does not exist, so `failurePolicy: Ignore` lets this through unseen"
                );
                outcome
                    .findings
                    .push(Finding::new(Code::WebhookFailed, message).by(hook.name()).severity(Severity::Warning));
            }
        }
        Ok(())
    }

    /// Appends a webhook's answer, or why there is none, and returns the object if the webhook patches it.
    pub(super) async fn call(
        &self,
        hook: &Hook,
        plan: CallPlan,
        scene: &Scene<'_>,
        object: &Value,
        out: &mut Vec<Finding>,
    ) -> Result<Option<Value>, Error> {
        // A sync could widen a live webhook's rules to have us send it what it never gets.
        let webhook = hook.dialable().filter(|_| !hook.is_staged() || plan.dry_run_called);
        let reason = match (plan.choice, webhook, self.view.live.cluster()) {
            (Choice::Skip, ..) => return Ok(None),
            // An installed syncgate allows every dry-run, and judges real writes by no more than this check does.
            (_, Some(own), _) if own.name.ends_with(".syncgate.io") => return Ok(None),
            (Choice::Failed(finding), ..) => {
                out.push(finding);
                return Ok(None);
            }
            (_, None, _) => "only this sync declares it for this object, and such a webhook is never dialled".into(),
            (_, _, None) => "an offline check calls no webhooks".into(),
            (Choice::RealWritesOnly, ..) => "it takes no dry-runs".into(),
            (Choice::Converted, ..) => {
                "it wants the object in another API version, which only the API server can make".into()
            }
            _ if hook.failures.load(Relaxed) >= FAILURES_TO_GIVE_UP => "our earlier calls to it failed".into(),
            (Choice::Call, Some(webhook), Some(cluster)) => {
                if self.authorize(Rights::Live).await?.is_some() {
                    "this identity may not make the write yet".into()
                } else {
                    let uid = uuid::Uuid::new_v4().to_string();
                    let reply =
                        cluster.call_webhook(webhook, &webhook.review(&self.request(scene, object), &uid)).await;
                    match reply.and_then(|reply| webhook.read_reply(&reply, &uid, object, out)) {
                        Ok(patched) => {
                            hook.failures.store(0, Relaxed);
                            return Ok(patched);
                        }
                        Err(cause) => {
                            hook.failures.fetch_add(1, Relaxed);
                            format!("our call failed: {cause}")
                        }
                    }
                }
            }
        };
        out.push(
            Finding::new(Code::WebhookNotCalled, format!("this webhook would judge the object, but {reason}"))
                .by(hook.name()),
        );
        Ok(None)
    }
}
