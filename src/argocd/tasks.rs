//! Which objects an operation applies and which it prunes, as Argo CD's `getSyncTasks` decides.

use std::sync::Arc;

use foldhash::HashSet;
use rayon::prelude::*;
use serde_json::{Value, json};

use super::scopes::{Defined, Scopes};
use super::{Application, Operation, Survey};
use crate::finding::{Code, Finding, Location, ObjectReport, Severity, Verdict};
use crate::manifest::Source;
use crate::plan::{Engine, Intent, Options, Profile, Sending};
use crate::syntax::{Identity, Json};
use crate::{cluster, engine};

const CREATE_NAMESPACE: &str = "CreateNamespace=true";
const SYNC_OPTIONS: &str = "argocd.argoproj.io/sync-options";

/// One manifest.
pub(super) struct Task {
    /// With the destination's namespace if it names none, whatever its scope.
    pub id: Identity,
    pub source: Arc<Source>,
    /// Whether its annotation says that its kind may be missing when the sync starts.
    pub expects_missing_kind: bool,
    intent: Intent,
    /// The group and kind that it defines as a CRD, and whether that kind is namespaced.
    defines: Option<((String, String), bool)>,
}

pub(super) struct Tasks {
    pub applies: Vec<Task>,
    prunes: Vec<Identity>,
    findings: Vec<Finding>,
    options: Options,
}

impl Tasks {
    pub fn select(application: &Application, operation: &Operation, manifests: Vec<String>, options: Options) -> Self {
        let namespace = application.destination().1;
        let options = Options {
            engine: Some(Engine::Argocd),
            apply: None,
            field_manager: None,
            namespace: Some(namespace.into()),
            sync_options: operation.sync_options.clone(),
            waive: [options.waive, application.waived()].concat(),
            ..options
        };
        let profile = Profile::new(&options);
        let read = |(index, text): (usize, String)| {
            let name = format!("{}#{}", application.name(), index + 1);
            Task::new(name, &serde_json::from_str(&text).unwrap_or_default(), &profile)
        };
        let mut tasks = Self { applies: Vec::new(), prunes: Vec::new(), findings: Vec::new(), options };
        for read in manifests.into_par_iter().enumerate().map(read).collect::<Vec<_>>() {
            match read {
                Ok(task) => tasks.applies.push(task),
                Err(finding) => tasks.findings.push(*finding),
            }
        }
        if !application.sources().is_empty() {
            tasks.drop_overridden();
        }
        let has_own_namespace = tasks.applies.iter().any(|task| is_namespace(&task.id, namespace));
        if operation.prunes {
            tasks.find_prunes(application);
        }

        let selected: HashSet<_> = operation.selected.iter().map(|id| key(id, &id.namespace)).collect();
        let is_selected = |id: &Identity| {
            selected.is_empty() || selected.contains(&key(id, "")) || selected.contains(&key(id, &id.namespace))
        };
        tasks.prunes.retain(is_selected);
        tasks.applies.retain(|task| {
            let is_run = task.intent.sending != Sending::Never && (operation.runs_hooks || !task.intent.hook);
            is_run && is_selected(&task.id) && !application.excludes(&task.id)
        });

        let metadata = &application.spec()["syncPolicy"]["managedNamespaceMetadata"];
        if has_own_namespace || namespace.is_empty() {
            tasks.options.sync_options.retain(|option| option != CREATE_NAMESPACE);
        } else if profile.has(CREATE_NAMESPACE) && metadata.is_object() {
            let managed =
                Task::new("managedNamespaceMetadata".into(), &managed_namespace(namespace, metadata), &profile);
            tasks.applies.splice(0..0, managed);
        }
        tasks
    }

    /// A later source may replace an object of an earlier one. That is how a chart's object is overridden.
    fn drop_overridden(&mut self) {
        let mut later = HashSet::default();
        let is_last: Vec<bool> = (self.applies.iter().rev())
            .map(|task| task.id.name.is_empty() || later.insert(key(&task.id, &task.id.namespace)))
            .collect();
        let mut is_last = is_last.into_iter().rev();
        for overridden in self.applies.extract_if(.., |_| is_last.next() == Some(false)) {
            let message = format!("{} is rendered more than once, and only the last copy is applied", overridden.id);
            self.findings.push(Finding::new(Code::DuplicateObject, message).severity(Severity::Warning));
        }
    }

    /// The Application's objects that no manifest names any more.
    fn find_prunes(&mut self, application: &Application) {
        // A cluster-scoped object has no namespace in the status, whatever its manifest says.
        let ids = self.applies.iter().map(|task| &task.id);
        let kept: HashSet<_> = ids.flat_map(|id| [key(id, &id.namespace), key(id, "")]).collect();
        let is_managed = !application.spec()["syncPolicy"]["managedNamespaceMetadata"].is_null();
        let is_spared = |id: &Identity| is_managed && is_namespace(id, application.destination().1);
        self.prunes =
            application.resources().filter(|id| !kept.contains(&key(id, &id.namespace)) && !is_spared(id)).collect();
    }

    pub fn defined_scopes(&self) -> Defined {
        self.applies.iter().filter_map(|task| task.defines.clone()).collect()
    }

    /// Takes out what the project forbids, and returns the reports of the objects that would fail the sync.
    pub async fn remove_forbidden(
        &mut self,
        survey: &Survey,
        scopes: &mut Scopes<'_>,
    ) -> Result<Vec<ObjectReport>, cluster::Error> {
        let refusal = |id: &Identity, namespaced| survey.project.refusal_of(id, namespaced, &survey.destination);
        // Argo CD does not count such objects as the Application's.
        self.prunes.retain(|id| refusal(id, !id.namespace.is_empty()).is_none());
        // Creating the namespace is then no task at all if it exists. If it does not, its objects are refused.
        if refusal(&namespace_id(self.options.namespace.as_deref().unwrap_or_default()), false).is_some() {
            self.options.sync_options.retain(|option| option != CREATE_NAMESPACE);
        }
        let mut forbidden = Vec::new();
        for task in std::mem::take(&mut self.applies) {
            let namespaced = scopes.is_namespaced(&task.id).await?;
            let refusal = match namespaced {
                Some(namespaced) => refusal(&task.id, namespaced),
                None => refusal(&task.id, false).and(refusal(&task.id, true)),
            };
            let Some(finding) = refusal else {
                self.applies.push(task);
                continue;
            };
            let namespace = if namespaced == Some(false) { String::new() } else { task.id.namespace.clone() };
            forbidden.push(ObjectReport {
                id: Identity { namespace, ..task.id },
                source: Location { file: task.source.name().into(), line: 1 },
                verdict: Verdict::Rejected,
                checked: Vec::new(),
                findings: vec![finding],
            });
        }
        Ok(forbidden)
    }

    pub fn into_sync(self) -> engine::Sync {
        let Self { applies, prunes, findings, options } = self;
        let sources = applies.into_iter().map(|task| task.source).collect();
        engine::Sync { sources, findings, options, prunes, ..engine::Sync::default() }
    }
}

impl Task {
    /// The engine gets the text of this very value, so it can find no object in it that the project was not asked about.
    fn new(name: String, manifest: &Value, profile: &Profile) -> Result<Self, Box<Finding>> {
        let mut id = Identity::of(manifest);
        if id.api_version.is_empty() || id.kind.is_empty() || !manifest["items"].is_null() {
            let finding = Finding::new(Code::NotAManifest, "expected one object in JSON, with `apiVersion` and `kind`");
            return Err(Box::new(Finding { file: Some(name), ..finding }));
        }
        if id.namespace.is_empty() {
            id.namespace.clone_from(&profile.namespace);
        }
        let spec = &manifest["spec"];
        let defines = (id.group_kind() == ("apiextensions.k8s.io", "CustomResourceDefinition"))
            .then(|| ((spec["group"].text().into(), spec["names"]["kind"].text().into()), spec["scope"] != "Cluster"));
        let mut own_options = manifest["metadata"]["annotations"][SYNC_OPTIONS].text().split(',');
        const SKIP_DRY_RUN: &str = "SkipDryRunOnMissingResource=true";
        Ok(Self {
            expects_missing_kind: profile.has(SKIP_DRY_RUN) || own_options.any(|option| option.trim() == SKIP_DRY_RUN),
            intent: Intent::of(&id, manifest, profile, &mut Vec::new()),
            // Indented, so that a finding's excerpt is one field and not the whole object.
            source: Source::new(name, serde_json::to_vec_pretty(manifest).expect("a value is plain data")),
            defines,
            id,
        })
    }
}

/// What tells objects apart in Argo CD: not the version.
fn key<'a>(id: &'a Identity, namespace: &'a str) -> [&'a str; 4] {
    [id.group(), &id.kind, namespace, &id.name]
}

fn is_namespace(id: &Identity, name: &str) -> bool {
    id.group_kind() == ("", "Namespace") && id.name == name
}

fn namespace_id(name: &str) -> Identity {
    Identity { api_version: "v1".into(), kind: "Namespace".into(), namespace: String::new(), name: name.into() }
}

/// The Namespace that Argo CD makes of `managedNamespaceMetadata`, which it always applies server-side.
fn managed_namespace(name: &str, metadata: &Value) -> Value {
    let [labels, mut annotations] =
        ["labels", "annotations"].map(|key| metadata[key].as_object().cloned().unwrap_or_default());
    annotations.insert(SYNC_OPTIONS.into(), "ServerSideApply=true".into());
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels, "annotations": annotations}})
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The names of what is applied and of what is pruned.
    fn select(sync: Value) -> (Vec<String>, Vec<String>) {
        let object = |kind: &str, name: &str, hook: Option<&str>| {
            let metadata = json!({"name": name, "annotations": {"argocd.argoproj.io/hook": hook}});
            json!({"apiVersion": "v1", "kind": kind, "metadata": metadata}).to_string()
        };
        let manifests = vec![
            object("Namespace", "shop", None),
            object("ConfigMap", "kept", None),
            object("Pod", "migrate", Some("PreSync")),
            object("Pod", "skipped", Some("Skip")),
            object("Event", "excluded", None),
        ];
        let live = |kind: &str, namespace: &str, name: &str| json!({"version": "v1", "kind": kind, "namespace": namespace, "name": name, "status": "Synced"});
        let resources =
            [live("Namespace", "", "shop"), live("ConfigMap", "shop", "kept"), live("ConfigMap", "shop", "gone")];
        let application = Application::new(json!({
            "spec": {"destination": {"namespace": "shop"}}, "status": {"resources": resources}, "operation": {"sync": sync},
        }));
        let tasks = Tasks::select(&application, &Operation::of(&application), manifests, Options::default());
        (
            tasks.applies.into_iter().map(|task| task.id.name).collect(),
            tasks.prunes.into_iter().map(|id| id.name).collect(),
        )
    }

    #[test]
    fn a_whole_sync_runs_hooks_and_prunes_only_if_asked() {
        assert_eq!(select(json!({})), (vec!["shop".into(), "kept".into(), "migrate".into()], vec![]));
        assert_eq!(select(json!({"prune": true})).1, ["gone"]);
    }

    #[test]
    fn a_selective_sync_prunes_nothing_that_it_merely_leaves_out() {
        let only = |name: &str| select(json!({"prune": true, "resources": [{"kind": "ConfigMap", "name": name}]}));
        assert_eq!(only("kept"), (vec!["kept".into()], vec![]));
        assert_eq!(only("gone"), (vec![], vec!["gone".into()]));
    }

    #[test]
    fn a_list_cannot_carry_objects_past_the_project() {
        let list = json!({"apiVersion": "v1", "kind": "ConfigMap", "items": [{"apiVersion": "v1", "kind": "Secret"}]});
        let refusal = Task::new("a".into(), &list, &Profile::new(&Options::default())).err().unwrap();
        assert_eq!(refusal.code, Code::NotAManifest);
    }
}
