//! One write, judged as the API server would judge it at this step of the sync.
//!
//! The dry-run's answer stands for every stage that it reached, unless something staged makes it out of date. The
//! stages after a denial, and those that are out of date, are worked out here.

mod admit;
mod dry_run;
mod hooks;
mod mutate;
mod policies;
mod rights;
mod stale;
mod stand_in;
mod stored;

use std::sync::Arc;

use serde_json::Value;
pub use stored::Stored;

use self::dry_run::Tried;
use super::local;
use super::served::Served;
use super::view::{NamespaceState, View, gap};
use crate::admission::{Operation, Request, User};
use crate::cluster::{Error, Phase};
use crate::finding::{Code, Finding, Severity, Stage};
use crate::native;
use crate::schema::{Kind, Method, Origin};
use crate::syntax::Json;

/// A write to judge.
pub struct Attempt<'a> {
    pub view: &'a View,
    pub served: &'a Served,
    /// Empty for a cluster-scoped object.
    pub namespace: &'a str,
    /// Its name, or the one that stands for a generated one.
    pub name: &'a str,
    /// What is sent. Null deletes.
    pub body: &'a Value,
    pub method: Method,
    pub stored: &'a Stored,
    /// The controller that makes this write, if it is a workload's Pod.
    pub controller: Option<&'a User>,
}

/// What came of a write.
#[derive(Default)]
pub struct Outcome {
    pub findings: Vec<Finding>,
    pub checked: Vec<Stage>,
    /// The object as it would be stored, if it is valid.
    pub object: Value,
    /// Whether it would be new, where that is known.
    pub created: Option<bool>,
    /// Whether the stored object would be deleted first.
    pub recreated: bool,
}

impl Outcome {
    pub fn is_refused(&self) -> bool {
        self.findings.iter().any(Finding::is_error)
    }

    fn is_refused_by(&self, name: &str) -> bool {
        self.findings.iter().any(|finding| finding.is_error() && finding.by == name)
    }
}

/// What admission is told besides the object.
struct Scene<'a> {
    old: &'a Value,
    user: Arc<User>,
    namespace: Arc<Value>,
    /// The writer and the Namespace that a dry-run has instead.
    caller: Arc<User>,
    live_namespace: Arc<Value>,
}

impl<'a> Attempt<'a> {
    pub async fn run(&self) -> Outcome {
        let mut outcome = Outcome::default();
        if let Err(error) = self.judge(&mut outcome).await {
            if outcome.is_refused() || self.controller.is_some() {
                outcome.findings.extend(self.view.excuse(&error, "read all that admission depends on"));
            } else {
                outcome.findings.push(gap(&error));
                // These faults refuse an object whatever the cluster holds.
                let (_, mut faults) = self.check_locally(self.kind(), &Value::Null);
                faults.retain(is_decoding_fault);
                outcome.findings.append(&mut faults);
            }
        }
        outcome
    }

    fn kind(&self) -> &'a Kind {
        &self.served.kind
    }

    fn is(&self, of: (&str, &str)) -> bool {
        (self.kind().group.as_str(), self.kind().kind.as_str()) == of
    }

    async fn old(&self) -> Result<&'a Value, Error> {
        self.stored.read(self.view, self.served, self.namespace, self.name).await
    }

    async fn judge(&self, outcome: &mut Outcome) -> Result<(), Error> {
        let state = self.view.namespace_state(self.namespace).await?;
        let Tried { mut reached, object, created, mut refusals, warnings } = self.dry_run(state).await?;
        outcome.created = created;
        if reached.is_some() {
            outcome.checked.push(Stage::DryRun);
        }
        // Nothing more is asked of the cluster for a write that is not allowed, or has nowhere to go.
        let hidden = refusals.iter().any(|refusal| {
            refusal.code == Code::MissingNamespace
                || (refusal.code == Code::Forbidden && !self.view.has_staged_rights())
        });
        let passed = reached == Some(Phase::Storage);
        outcome.findings = warnings;
        outcome.findings.extend(refusals.iter().filter(|_| hidden).cloned());

        let needs_old = !hidden && (!passed || self.served.staged || self.body.is_null());
        let old = match if needs_old { self.old().await } else { Ok(self.stored.known()) } {
            Ok(old) => old,
            // A caller may be able to patch what it cannot read.
            Err(error) => {
                outcome.findings.extend(refusals.into_iter().filter(|_| !self.served.staged));
                return Err(error);
            }
        };
        if needs_old {
            outcome.created = Some(old.is_null());
        }
        let (mut local, mut faults) = self.check_locally(self.kind(), old);
        outcome.checked.extend((!self.body.is_null()).then_some(Stage::Schema));
        if hidden {
            outcome.findings.extend(faults.into_iter().filter(|fault| fault.code != Code::RuleFailed));
            return Ok(());
        }

        if reached.is_some() && !self.is_same_object(state, &local, &faults, old).await? {
            reached = None;
            refusals.clear();
            outcome.findings.clear();
            if !needs_old && created != Some(true) {
                (local, faults) = self.check_locally(self.kind(), self.old().await?);
            }
        }
        self.drop_stale(&mut refusals, state, &local).await?;
        let validated = reached.is_some_and(|phase| phase > Phase::Validation);
        if !refusals.is_empty() && matches!(reached, Some(Phase::Decoding | Phase::Validation)) {
            outcome.findings.append(&mut dry_run::merge(faults, refusals, reached == Some(Phase::Decoding)));
            return Ok(());
        }
        if validated {
            faults.retain(|fault| matches!(fault.severity, Severity::Warning | Severity::Unsafe));
            outcome.findings.append(&mut faults);
        }
        outcome.findings.append(&mut refusals);

        let reached = reached.unwrap_or(Phase::Authorization);
        let open = self.open_questions(reached, state, outcome).await?;
        outcome.object = match object.filter(|_| reached == Phase::Storage) {
            Some(object) => object,
            None => {
                // With nothing left to ask, mutating webhooks need not be troubled.
                let call_webhooks = !validated || !open.is_empty();
                let Some(object) = self.build(local, faults, validated, call_webhooks, outcome).await? else {
                    return Ok(());
                };
                object
            }
        };
        if !open.is_empty() {
            outcome.checked.push(Stage::Admission);
            self.admit(&open, reached, outcome).await?;
        }
        if reached > Phase::Webhooks {
            self.warn_of_dead_webhooks(outcome).await?;
        }
        Ok(())
    }

    /// Works out the object that validating admission would get, where no dry-run returned it.
    /// `None` means that the write would not get that far.
    async fn build(
        &self,
        mut object: Value,
        mut faults: Vec<Finding>,
        validated: bool,
        call_webhooks: bool,
        outcome: &mut Outcome,
    ) -> Result<Option<Value>, Error> {
        let barred = if validated { None } else { self.authorize(rights::Rights::Staged).await? };
        if barred.is_some() || faults.iter().any(is_decoding_fault) {
            outcome.findings.extend(barred.into_iter().chain(faults));
            return Ok(None);
        }
        if self.body.is_null() {
            return Ok(Some(object));
        }
        let mut mendable = Vec::new();
        let may_be_mutated = self.is(super::live::POD) || self.view.gates.concern(self.kind());
        if may_be_mutated && faults.iter().any(Finding::is_error) {
            self.recheck(object.clone(), &mut mendable).await?;
        }
        if self.kind().origin == Origin::Builtin {
            native::apply_defaults(self.kind(), &mut object, self.view.live.version);
        }
        let patched = self.mutate(&mut object, call_webhooks, outcome).await?;
        if object["metadata"].is_object() && object["metadata"]["name"].is_null() {
            object["metadata"]["name"] = self.name.into();
        }
        if patched || self.is(super::live::POD) {
            // The server validates what mutation leaves, which may have mended a fault or made one. A fault of the
            // request and not of its object, such as a key that server-side apply finds twice, stays.
            let place = |fault: &Finding| (fault.code, fault.field.clone());
            let mendable: foldhash::HashSet<_> = mendable.iter().map(place).collect();
            faults.retain(|fault| !fault.is_error() || !mendable.contains(&place(fault)));
            object = self.recheck(object, &mut faults).await?;
        }
        if !validated {
            if !patched {
                self.validate_in_stand_in(&mut faults, outcome).await?;
            }
            self.check_escalation(&object, &mut faults).await?;
            let valid = !faults.iter().any(Finding::is_error);
            outcome.findings.append(&mut faults);
            if !valid {
                return Ok(None);
            }
        }
        Ok(Some(object))
    }

    fn check_locally(&self, kind: &Kind, old: &Value) -> (Value, Vec<Finding>) {
        let mut faults = Vec::new();
        if self.body.is_null() {
            return (Value::Null, faults);
        }
        let live = &self.view.live;
        let embedded =
            self.served.installed.as_ref().is_some_and(|installed| installed.embedded).then_some(live.builtins);
        let write = local::write(&self.view.profile, self.method, old, live.version);
        (local::check(kind, self.body.clone(), &write, embedded, &mut faults), faults)
    }

    /// Validates a mutated object. What a mutation adds and the schema lacks is dropped without complaint.
    async fn recheck(&self, object: Value, faults: &mut Vec<Finding>) -> Result<Value, Error> {
        let write = local::write(&self.view.profile, Method::Replace, self.old().await?, self.view.live.version);
        let mut found = Vec::new();
        let mut object = local::check(self.kind(), object, &write, None, &mut found);
        native::apply_defaults(self.kind(), &mut object, write.version);
        faults.extend(found.into_iter().filter(|fault| fault.is_error() && fault.code != Code::UnknownField));
        Ok(object)
    }

    async fn scene(&self) -> Result<Scene<'a>, Error> {
        let caller = self.view.live.user().await?;
        let (mut namespace, mut live_namespace) = (None, None);
        if !self.namespace.is_empty() {
            namespace = self.view.namespace(self.namespace).await?;
            live_namespace = match self.view.namespace_state(self.namespace).await? {
                NamespaceState::Relabelled => self.view.live.get(super::live::NAMESPACE, "", self.namespace).await?,
                _ => namespace.clone(),
            };
        }
        Ok(Scene {
            old: self.old().await?,
            user: self.controller.map_or_else(|| caller.clone(), |user| Arc::new(user.clone())),
            namespace: namespace.unwrap_or_default(),
            caller,
            live_namespace: live_namespace.unwrap_or_default(),
        })
    }

    /// The real write, as admission would see it.
    fn request<'r>(&'r self, scene: &'r Scene<'_>, object: &'r Value) -> Request<'r> {
        let operation = match (self.body.is_null(), scene.old.is_null()) {
            (true, _) => Operation::Delete,
            (false, true) => Operation::Create,
            (false, false) => Operation::Update,
        };
        Request {
            operation,
            kind: self.kind(),
            other_versions: &self.served.other_versions,
            namespace: self.namespace,
            // A name is generated only after mutation.
            name: if object.is_null() { self.name } else { object["metadata"]["name"].text() },
            object,
            old: scene.old,
            namespace_object: &scene.namespace,
            user: &scene.user,
            manager: &self.view.profile.manager,
            version: self.view.live.version,
            plain_conversion: self.served.crd.as_ref().is_some_and(|crd| crd.conversion_hook.is_none()),
        }
    }
}

/// Whether a fault stops a request before any admission.
fn is_decoding_fault(fault: &Finding) -> bool {
    fault.is_error() && matches!(fault.code, Code::UnknownField | Code::WrongType | Code::FieldConflict)
}
