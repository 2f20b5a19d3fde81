//! What the sync engine would do with one object, from its annotations.

use serde_json::Value;

use super::{ApplyMode, Engine, HELM_FILE_NAME, Profile};
use crate::finding::{Code, Finding, Severity};
use crate::schema::Method;
use crate::syntax::{FieldPath, Identity, Json, Step};

const SYNC_OPTIONS: &str = "argocd.argoproj.io/sync-options";
const SYNC_WAVE: &str = "argocd.argoproj.io/sync-wave";
const WAIVE: &str = "syncgate.io/waive";
const HELM_EVENTS: &str = "pre-install post-install pre-upgrade post-upgrade pre-delete post-delete pre-rollback \
    post-rollback test test-success";

/// The part of a sync that an object belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum SyncPhase {
    /// A hook before the main objects.
    Before,
    /// The main objects.
    Main,
    /// A hook after them.
    After,
}

/// When the engine sends an object at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sending {
    /// In every sync.
    Always,
    /// Only if it differs from the stored one.
    IfChanged,
    /// Only if it does not exist.
    IfAbsent,
    /// Not in a sync that succeeds: it is skipped, or is a hook for tests, failure or deletion.
    Never,
    /// It is deleted instead.
    Prune,
}

/// When the engine deletes an object and creates it again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recreate {
    /// It does not.
    Never,
    /// After the server finds the update invalid.
    IfInvalid,
    /// Whenever it exists.
    Always,
}

/// How one object is applied.
#[derive(Clone, Debug)]
pub struct Intent {
    /// Its phase, and its wave within that.
    pub turn: (SyncPhase, i64),
    /// How it reaches the server.
    pub method: Method,
    /// When it is sent.
    pub sending: Sending,
    /// When it is recreated.
    pub recreate: Recreate,
    /// Whether it is a hook, which the engine names itself if it has only a `generateName`.
    pub hook: bool,
    /// Whether it is a CRD from a chart's `crds/`, which Helm installs before it renders anything.
    pub is_prerequisite: bool,
    /// The codes that its annotation waives.
    pub waived: Vec<Code>,
}

impl Intent {
    /// Reads an object's annotations, and appends what is wrong with them.
    pub fn of(id: &Identity, manifest: &Value, profile: &Profile, out: &mut Vec<Finding>) -> Self {
        let annotations = &manifest["metadata"]["annotations"];
        let method = if profile.apply == ApplyMode::Server { Method::ServerApply } else { Method::ClientApply };
        let mut intent = Self::plain((SyncPhase::Main, 0), method, Sending::Always);
        for name in list(&annotations[WAIVE]) {
            match name.parse() {
                Ok(code) => intent.waived.push(code),
                Err(message) => out.push(misread(WAIVE, message).severity(Severity::Warning)),
            }
        }
        match profile.engine {
            Engine::Argocd => intent.read_argocd(id, annotations, profile, out),
            Engine::Helm => intent.read_helm(id, annotations),
            Engine::Flux => intent.read_flux(id, &manifest["metadata"]),
            Engine::Kubectl => {}
        }
        intent
    }

    /// Under Helm, takes a CRD to be from `crds/` unless its document's first line or its annotations name a template.
    pub fn place_crd(&mut self, first_line: &str, manifest: &Value, profile: &Profile) {
        let is_template = (first_line.starts_with("# Source: ") && first_line.contains("/templates/"))
            || manifest["metadata"]["annotations"][HELM_FILE_NAME].is_string();
        if profile.engine == Engine::Helm && !is_template {
            let waived = std::mem::take(&mut self.waived);
            let first = Self::plain((SyncPhase::Before, i64::MIN + 1), self.method, Sending::Always);
            *self = Self { is_prerequisite: true, waived, ..first };
        }
    }

    /// Whether Helm counts it as part of the release, and so labels it.
    pub fn is_in_release(&self) -> bool {
        !self.hook && !self.is_prerequisite
    }

    /// The deletion of a live object that the sync no longer holds.
    pub fn prune(profile: &Profile) -> Self {
        let last = profile.engine != Engine::Argocd || profile.has("PruneLast=true");
        Self::plain((SyncPhase::Main, if last { i64::MAX } else { 0 }), Method::Replace, Sending::Prune)
    }

    /// Whether Argo CD keeps a stored object that it would prune. The object's own `Prune` option beats the sync's.
    pub fn spares(stored: &Value, profile: &Profile) -> bool {
        let own = list(&stored["metadata"]["annotations"][SYNC_OPTIONS]).find(|option| option.starts_with("Prune="));
        // Without `--engine`, a deletion is asked for outright.
        !profile.strict && own.map_or_else(|| profile.has("Prune=false"), |option| option == "Prune=false")
    }

    /// The creation of the destination namespace, ahead of everything else.
    pub fn create_namespace() -> Self {
        Self::plain((SyncPhase::Before, i64::MIN), Method::ServerApply, Sending::IfAbsent)
    }

    fn plain(turn: (SyncPhase, i64), method: Method, sending: Sending) -> Self {
        Self {
            turn,
            method,
            sending,
            recreate: Recreate::Never,
            hook: false,
            is_prerequisite: false,
            waived: Vec::new(),
        }
    }

    /// This intent given the stored object: Argo CD reads `Replace` and `Force` from that too, and Flux `force`.
    pub fn given(&self, id: &Identity, manifest: &Value, stored: &Value, profile: &Profile) -> Self {
        let mut intent = self.clone();
        if profile.engine == Engine::Argocd {
            let written = [manifest, stored].map(|object| &object["metadata"]["annotations"][SYNC_OPTIONS]);
            intent.read_replace_and_force(id, |option| {
                profile.has(option) || written.iter().any(|w| list(w).any(|o| o == option))
            });
        } else if profile.engine == Engine::Flux && flux_says(&stored["metadata"], "force", "enabled") {
            intent.recreate = Recreate::IfInvalid;
        }
        intent
    }

    fn read_argocd(&mut self, id: &Identity, annotations: &Value, profile: &Profile, out: &mut Vec<Finding>) {
        let own = |option: &str| list(&annotations[SYNC_OPTIONS]).any(|written| written == option);
        let has = |option: &str| own(option) || profile.has(option);
        if own("ServerSideApply=false") {
            self.method = Method::ClientApply;
        } else if own("ServerSideApply=true") {
            self.method = Method::ServerApply;
        }
        self.read_replace_and_force(id, has);
        if has("Force=true") && self.method == Method::ServerApply {
            let finding = misread(SYNC_OPTIONS, "Argo CD refuses `Force=true` with server-side apply");
            out.push(finding.help("add `Replace=true` to recreate the object, or `ServerSideApply=false`"));
        }
        if profile.has("ApplyOutOfSyncOnly=true") {
            self.sending = Sending::IfChanged;
        }

        let hooks = &annotations["argocd.argoproj.io/hook"];
        if hooks.is_null() {
            self.read_helm_hook(annotations);
        } else {
            let phases = list(hooks).filter_map(|hook| match hook {
                "PreSync" => Some(SyncPhase::Before),
                "Sync" => Some(SyncPhase::Main),
                "PostSync" => Some(SyncPhase::After),
                _ => None,
            });
            self.make_hook(phases.min(), annotations);
        }
        match annotations[SYNC_WAVE].as_str().map(|wave| (wave, wave.parse())) {
            Some((_, Ok(wave))) => self.turn.1 = wave,
            Some((wave, Err(_))) => {
                let message = format!("{wave:?} is not a whole number, so Argo CD ignores this wave");
                out.push(misread(SYNC_WAVE, message).severity(Severity::Warning));
            }
            None => self.turn.1 = helm_weight(annotations),
        }
    }

    fn read_replace_and_force(&mut self, id: &Identity, has: impl Fn(&str) -> bool) {
        if has("Replace=true") {
            self.method = Method::Replace;
        }
        if has("Force=true") && self.recreate != Recreate::Always {
            // Deleting a CRD or a Namespace would delete what is in it, so Argo CD only ever updates those.
            let holds_objects = matches!(id.kind.as_str(), "CustomResourceDefinition" | "Namespace");
            self.recreate = match self.method {
                Method::Replace if !holds_objects => Recreate::Always,
                Method::ClientApply => Recreate::IfInvalid,
                _ => Recreate::Never,
            };
        }
    }

    /// As Helm's `manifestFile.sort` and `execHook`. Argo CD reads the same annotations in its own way.
    fn read_helm(&mut self, id: &Identity, annotations: &Value) {
        let Some(hooks) = annotations["helm.sh/hook"].as_str().map(str::to_lowercase) else { return };
        let hooks: Vec<_> = hooks.split(',').map(str::trim).collect();
        // One unknown event drops the whole object.
        let is_known = hooks.iter().all(|hook| HELM_EVENTS.split(' ').any(|event| event == *hook));
        let phases = hooks.into_iter().filter_map(helm_phase);
        self.make_hook(phases.min().filter(|_| is_known), annotations);
        self.turn.1 = helm_weight(annotations);
        if id.kind == "CustomResourceDefinition" {
            self.recreate = Recreate::Never;
        }
    }

    fn read_helm_hook(&mut self, annotations: &Value) {
        let hooks = &annotations["helm.sh/hook"];
        if hooks.is_null() || hooks == "crd-install" {
            return;
        }
        self.make_hook(list(hooks).filter_map(helm_phase).min(), annotations);
        self.turn.1 = helm_weight(annotations);
    }

    fn make_hook(&mut self, phase: Option<SyncPhase>, annotations: &Value) {
        self.hook = true;
        self.turn.0 = phase.unwrap_or(SyncPhase::After);
        self.sending = if phase.is_some() { Sending::Always } else { Sending::Never };
        // Deleting the last run's hook first is the default only where no other policy is given.
        let policies = ["argocd.argoproj.io/hook-delete-policy", "helm.sh/hook-delete-policy"];
        let policies: Vec<_> = policies.iter().flat_map(|key| list(&annotations[key])).collect();
        if policies.is_empty()
            || policies.iter().any(|policy| matches!(*policy, "BeforeHookCreation" | "before-hook-creation"))
        {
            self.recreate = Recreate::Always;
        }
    }

    fn read_flux(&mut self, id: &Identity, metadata: &Value) {
        // The stages of `ApplyAllStaged`.
        self.turn.1 = match id.group_kind() {
            ("apiextensions.k8s.io", "CustomResourceDefinition")
            | ("", "Namespace")
            | ("rbac.authorization.k8s.io", "ClusterRole") => -2,
            (_, kind) if kind.ends_with("Class") => -1,
            _ => 0,
        };
        let says = |key, value| flux_says(metadata, key, value);
        // Flux applies only what its own dry-run shows to differ, but that dry-run must pass, so it is always sent.
        if says("ssa", "Ignore") || says("reconcile", "disabled") {
            self.sending = Sending::Never;
        } else if says("ssa", "IfNotPresent") {
            self.sending = Sending::IfAbsent;
        }
        if says("force", "enabled") {
            self.recreate = Recreate::IfInvalid;
        }
    }
}

fn list(annotation: &Value) -> impl Iterator<Item = &str> {
    annotation.text().split(',').map(str::trim).filter(|item| !item.is_empty())
}

fn flux_says(metadata: &Value, key: &str, value: &str) -> bool {
    let key = format!("kustomize.toolkit.fluxcd.io/{key}");
    ["annotations", "labels"].iter().any(|section| metadata[section][&key].text().eq_ignore_ascii_case(value))
}

fn helm_phase(hook: &str) -> Option<SyncPhase> {
    match hook {
        "pre-install" | "pre-upgrade" => Some(SyncPhase::Before),
        "post-install" | "post-upgrade" => Some(SyncPhase::After),
        _ => None,
    }
}

fn helm_weight(annotations: &Value) -> i64 {
    annotations["helm.sh/hook-weight"].text().parse().unwrap_or(0)
}

fn misread(annotation: &str, message: impl Into<String>) -> Finding {
    let field = FieldPath::parse("metadata.annotations").then(Step::Key(annotation.into()));
    Finding::new(Code::InvalidSyncOption, message).at(field)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::Options;

    fn intent(apply: ApplyMode, annotations: Value) -> (Intent, Vec<Finding>) {
        let manifest = json!({"kind": "Job", "metadata": {"annotations": annotations}});
        let profile = Profile::new(&Options { apply: Some(apply), ..Options::default() });
        let mut findings = Vec::new();
        (Intent::of(&Identity::of(&manifest), &manifest, &profile, &mut findings), findings)
    }

    #[test]
    fn an_object_overrides_the_apply_mode_in_both_directions() {
        let method = |apply, options| intent(apply, json!({SYNC_OPTIONS: options})).0.method;
        assert_eq!(method(ApplyMode::Server, "Prune=false, ServerSideApply=false"), Method::ClientApply);
        assert_eq!(method(ApplyMode::Client, "ServerSideApply=true"), Method::ServerApply);
        assert_eq!(method(ApplyMode::Server, "Replace=true"), Method::Replace);
    }

    #[test]
    fn force_recreates_except_under_server_side_apply() {
        let forced = |apply, options| intent(apply, json!({SYNC_OPTIONS: options}));
        assert_eq!(forced(ApplyMode::Client, "Force=true").0.recreate, Recreate::IfInvalid);
        assert_eq!(forced(ApplyMode::Server, "Force=true,Replace=true").0.recreate, Recreate::Always);
        assert_eq!(forced(ApplyMode::Server, "Force=true").1[0].code, Code::InvalidSyncOption);
    }

    #[test]
    fn helm_hooks_map_to_phases_and_tests_are_not_sent() {
        let (hook, _) = intent(ApplyMode::Server, json!({"helm.sh/hook": "pre-upgrade", "helm.sh/hook-weight": "-3"}));
        assert_eq!((hook.turn, hook.recreate), ((SyncPhase::Before, -3), Recreate::Always));
        assert_eq!(intent(ApplyMode::Server, json!({"helm.sh/hook": "test"})).0.sending, Sending::Never);
    }
}
