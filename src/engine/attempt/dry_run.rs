//! Asking the API server, where it can answer.

use serde_json::Value;

use super::Attempt;
use crate::cluster::{Action, Answer, DryRun, Error, Phase, Place};
use crate::engine::live::{CLAIM, LIMIT_RANGE, POD};
use crate::engine::view::NamespaceState;
use crate::finding::{Code, Finding};
use crate::schema::{Method, Origin, patch};
use crate::syntax::Json;

/// What a dry-run showed. By default, nothing: none was sent.
#[derive(Default)]
pub struct Tried {
    /// The stage that refused it, or `Storage`.
    pub reached: Option<Phase>,
    pub object: Option<Value>,
    pub created: Option<bool>,
    pub refusals: Vec<Finding>,
    pub warnings: Vec<Finding>,
}

impl Attempt<'_> {
    pub(super) async fn dry_run(&self, state: NamespaceState) -> Result<Tried, Error> {
        let (Some(cluster), Some(installed)) = (self.view.live.cluster(), &self.served.installed) else {
            return Ok(Tried::default());
        };
        if state == NamespaceState::New || self.is_doomed().await? {
            return Ok(Tried::default());
        }
        let profile = &self.view.profile;
        let mut sent;
        let action = match self.method {
            _ if self.body.is_null() => Action::Delete,
            Method::ServerApply => Action::Apply(self.body, profile.force_conflicts),
            Method::ClientApply if self.old().await?.is_null() => {
                sent = self.body.clone();
                patch::drop_nulls(&mut sent);
                Action::Create(&sent)
            }
            Method::Replace if self.old().await?.is_null() => Action::Create(self.body),
            Method::ClientApply => {
                // The judge has ruled out a patch that is empty or cannot be made.
                sent = patch::three_way(self.kind(), self.body, self.old().await?).ok().flatten().unwrap_or_default();
                if installed.kind.origin == Origin::Builtin {
                    Action::StrategicPatch(&sent)
                } else {
                    Action::MergePatch(&sent)
                }
            }
            Method::Replace => {
                sent = at_version_of(self.body, self.old().await?);
                Action::Update(&sent)
            }
        };
        let api_version = self.api_version();
        let place = Place {
            api_version: &api_version,
            plural: &installed.kind.plural,
            namespace: self.namespace,
            name: self.name,
        };
        let mut tried = Tried { reached: Some(Phase::Storage), ..Tried::default() };
        let dry_run = DryRun { place, action, manager: &profile.manager, strict: profile.strict };
        match cluster.dry_run(dry_run, &mut tried.warnings).await? {
            Answer::Passed { .. } if self.body.is_null() => tried.object = Some(Value::Null),
            Answer::Passed { object, created } => {
                tried.object = serde_json::from_slice(&object).ok().filter(Value::is_object);
                tried.created = Some(created);
            }
            // The name is held by an object that would be deleted first, by the sync engine or a StatefulSet.
            Answer::Exists => {}
            Answer::Refused(refusal) => {
                let by_mutator = refusal.phase == Phase::Webhooks && self.is_mutator(&refusal.findings[0].by);
                tried.reached = Some(if by_mutator { Phase::Mutation } else { refusal.phase });
                tried.refusals = refusal.findings;
            }
        }
        let of_version = format!("{api_version} {} is deprecated", self.kind().kind);
        for warning in &mut tried.warnings {
            if warning.message.starts_with(&of_version) || self.kind().deprecation.as_ref() == Some(&warning.message) {
                *warning = Finding::new(Code::DeprecatedApi, &warning.message).at("apiVersion");
            }
        }
        Ok(tried)
    }

    pub(super) fn is_mutator(&self, webhook: &str) -> bool {
        self.view.gates.mutating(self.kind()).any(|hook| hook.name() == webhook)
    }

    pub(super) fn api_version(&self) -> String {
        let kind = self.kind();
        if kind.group.is_empty() { kind.version.clone() } else { format!("{}/{}", kind.group, kind.version) }
    }

    /// Whether a dry-run could only stop at, or be misled by, something that the sync changes.
    async fn is_doomed(&self) -> Result<bool, Error> {
        if self.is(POD) && !self.body.is_null() {
            for (of, namespace, name) in self.references(self.body) {
                if self.view.has_created(of, namespace, name).await? {
                    return Ok(true);
                }
            }
        }
        Ok((self.is(POD) || self.is(CLAIM)) && self.view.has_changed_any(LIMIT_RANGE, self.namespace).await?)
    }
}

/// The body of a PUT: `kubectl replace` names the stored resource version unless the manifest names one.
fn at_version_of(body: &Value, stored: &Value) -> Value {
    let mut body = body.clone();
    if body["metadata"].is_object() && body["metadata"]["resourceVersion"].text().is_empty() {
        body["metadata"]["resourceVersion"] = stored["metadata"]["resourceVersion"].clone();
    }
    body
}

/// Our faults of an invalid object, and those of the server's that they do not cover. Ours are all of them, at exact
/// fields; a decoding error of the server's is one of them, in words that vary between identical requests.
pub fn merge(mut ours: Vec<Finding>, mut servers: Vec<Finding>, decoding: bool) -> Vec<Finding> {
    let covers = |our: &Finding, server: &Finding| match (&our.field, &server.field) {
        (Some(our_field), Some(field)) => {
            our_field.is_under(field) || (our.code == server.code && field.is_under(our_field))
        }
        (_, None) => decoding || our.code == Code::RuleFailed,
        (None, _) => false,
    };
    servers.retain(|server| !ours.iter().any(|our| our.is_error() && covers(our, server)));
    ours.append(&mut servers);
    ours
}
