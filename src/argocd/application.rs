//! An Application, and the operation that it is asked to carry out.

use serde_json::Value;

use crate::finding::Code;
use crate::syntax::{Identity, Json};

/// The fields of a spec that decide what is applied, and where.
const DECISIVE: [&str; 6] =
    ["/source", "/sources", "/sourceHydrator", "/destination", "/project", "/syncPolicy/managedNamespaceMetadata"];

/// An Application.
#[derive(Clone, Default)]
pub struct Application(Value);

impl Application {
    /// Wraps the object. What it lacks reads as empty.
    pub fn new(object: Value) -> Self {
        Self(object)
    }

    /// The whole object.
    pub fn object(&self) -> &Value {
        &self.0
    }

    /// Its name.
    pub fn name(&self) -> &str {
        self.0["metadata"]["name"].text()
    }

    /// Its own namespace.
    pub fn namespace(&self) -> &str {
        self.0["metadata"]["namespace"].text()
    }

    /// Its UID.
    pub fn uid(&self) -> &str {
        self.0["metadata"]["uid"].text()
    }

    /// The codes that its `syncgate.io/waive` annotation waives for the whole sync.
    pub fn waived(&self) -> Vec<Code> {
        let names = self.0["metadata"]["annotations"]["syncgate.io/waive"].text().split(',');
        names.filter_map(|name| name.trim().parse().ok()).collect()
    }

    /// Whether another state of it has the same sources, destination and project.
    pub fn renders_like(&self, other: &Value) -> bool {
        let same = |field: &&str| {
            let [ours, theirs] = [&self.0, other].map(|object| object["spec"].pointer(field).unwrap_or(&Value::Null));
            is_same(ours, theirs)
        };
        self.0["metadata"]["uid"] == other["metadata"]["uid"] && DECISIVE.iter().all(same)
    }

    pub(super) fn spec(&self) -> &Value {
        &self.0["spec"]
    }

    pub(super) fn project(&self) -> &str {
        Some(self.spec()["project"].text()).filter(|name| !name.is_empty()).unwrap_or("default")
    }

    /// The destination, and its namespace.
    pub(super) fn destination(&self) -> (&Value, &str) {
        (&self.spec()["destination"], self.spec()["destination"]["namespace"].text())
    }

    /// Its sources, if it lists them. One that has a single `source` has none.
    pub fn sources(&self) -> &[Value] {
        self.spec()["sources"].items()
    }

    pub(super) fn sync_options(&self) -> Vec<String> {
        texts(&self.spec()["syncPolicy"]["syncOptions"])
    }

    /// The revisions that Argo CD last compared with the cluster.
    pub(super) fn compared(&self) -> Revisions {
        self.revisions_in(&self.0["status"]["sync"])
    }

    /// The objects that Argo CD last counted as this Application's, hooks aside.
    pub(super) fn resources(&self) -> impl Iterator<Item = Identity> {
        // One that merely copied a tracking annotation has no status.
        let is_managed = |entry: &&Value| !entry["hook"].is_true() && !entry["status"].text().is_empty();
        self.0["status"]["resources"].items().iter().filter(is_managed).map(identity)
    }

    /// Whether Argo CD leaves an object out, by its built-in list or as its last comparison noted.
    pub(super) fn excludes(&self, id: &Identity) -> bool {
        let is_noted = |condition: &Value| {
            condition["type"] == "ExcludedResourceWarning"
                && condition["message"].text().starts_with(&format!("Resource {}/{} ", id.group(), id.kind))
        };
        matches!(
            id.group_kind(),
            ("events.k8s.io" | "metrics.k8s.io", _) | ("", "Event") | ("coordination.k8s.io", "Lease")
        ) || self.0["status"]["conditions"].items().iter().any(is_noted)
    }

    fn revisions_in(&self, holder: &Value) -> Revisions {
        match self.sources() {
            [] => Revisions::One(holder["revision"].text().into()),
            _ => Revisions::BySource(texts(&holder["revisions"])),
        }
    }
}

/// What to render. An empty revision stands for the one that its source tracks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Revisions {
    /// For an Application with one `source`.
    One(String),
    /// For one with `sources`, in their order.
    BySource(Vec<String>),
}

/// One sync, as `operation.sync` describes it.
pub struct Operation {
    pub(super) revisions: Revisions,
    /// The objects of a local sync, Secrets in the clear.
    pub(super) local_manifests: Vec<String>,
    /// The objects of a selective sync. An empty namespace stands for any.
    pub(super) selected: Vec<Identity>,
    pub(super) sync_options: Vec<String>,
    pub(super) prunes: bool,
    pub(super) runs_hooks: bool,
    /// Whether a failed attempt is tried again at whatever revision is newest by then.
    pub(super) retries_at_newest: bool,
    /// Whether it has been asked for, and is not just imagined.
    pub(super) is_real: bool,
}

impl Operation {
    /// The operation that an Application holds.
    pub fn of(application: &Application) -> Self {
        let operation = &application.0["operation"];
        let (sync, retry) = (&operation["sync"], &operation["retry"]);
        let strategy = &sync["syncStrategy"];
        let selected: Vec<_> = sync["resources"].items().iter().map(identity).collect();
        let by_apply = !strategy["apply"].is_null();
        let forced = strategy[if by_apply { "apply" } else { "hook" }]["force"].is_true();
        Self {
            revisions: application.revisions_in(sync),
            local_manifests: texts(&sync["manifests"]),
            sync_options: with_force(texts(&sync["syncOptions"]), forced),
            prunes: sync["prune"].is_true(),
            runs_hooks: selected.is_empty() && !by_apply,
            retries_at_newest: retry["refresh"].is_true() && retry["limit"].as_i64().is_some_and(|limit| limit != 0),
            is_real: true,
            selected,
        }
    }

    /// The sync that an Application's own policy would make if it tracked these revisions.
    pub fn by_policy(application: &Application, revisions: Revisions) -> Self {
        Self {
            revisions,
            local_manifests: Vec::new(),
            selected: Vec::new(),
            sync_options: with_force(application.sync_options(), false),
            prunes: application.spec()["syncPolicy"]["automated"]["prune"].is_true(),
            runs_hooks: true,
            retries_at_newest: false,
            is_real: false,
        }
    }

    /// Whether its manifests come with it, and not from a repository.
    pub fn is_local(&self) -> bool {
        !self.local_manifests.is_empty()
    }
}

/// For a whole sync, Argo CD takes force from the strategy alone, and ignores `Force=true` among the options.
fn with_force(mut options: Vec<String>, forced: bool) -> Vec<String> {
    options.retain(|option| option != "Force=true");
    options.extend(forced.then(|| "Force=true".into()));
    options
}

fn texts(list: &Value) -> Vec<String> {
    list.items().iter().map(|item| item.text().into()).collect()
}

/// The object that an entry of `status.resources` or `operation.sync.resources` names.
fn identity(entry: &Value) -> Identity {
    let [group, version, kind, namespace, name] =
        ["group", "version", "kind", "namespace", "name"].map(|key| entry[key].text());
    let api_version = if group.is_empty() { version.into() } else { format!("{group}/{version}") };
    Identity { api_version, kind: kind.into(), namespace: namespace.into(), name: name.into() }
}

/// Whether two values are the same to Argo CD, whose Go types drop empty fields and add others.
pub(super) fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b)),
        (Value::Object(ours), Value::Object(theirs)) => {
            ours.iter().all(|(key, value)| is_same(value, &b[key]))
                && theirs.iter().all(|(key, value)| ours.contains_key(key) || is_empty(value))
        }
        _ => a == b || (is_empty(a) && is_empty(b)),
    }
}

pub(super) fn is_empty(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().all(is_empty),
        Value::Array(items) => items.is_empty(),
        scalar => scalar.is_null() || scalar == false || scalar == "" || scalar == 0,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_trip_through_go_changes_nothing() {
        let with = |source: Value| json!({"spec": {"source": source}});
        let written = Application::new(with(json!({"path": "a", "chart": "", "directory": {"recurse": false}})));
        assert!(written.renders_like(&with(json!({"path": "a", "directory": {"jsonnet": {}}}))));
        assert!(!written.renders_like(&with(json!({"path": "a", "directory": {"recurse": true}}))));
        assert!(!written.renders_like(&with(json!({"path": "b"}))));
    }

    #[test]
    fn force_and_hooks_follow_the_strategy() {
        let of = |sync: Value| Operation::of(&Application::new(json!({"operation": {"sync": sync}})));
        let by_option = of(json!({"syncOptions": ["Force=true"]}));
        assert!(by_option.sync_options.is_empty() && by_option.runs_hooks);
        let by_apply = of(json!({"syncStrategy": {"apply": {"force": true}}}));
        assert!(by_apply.sync_options == ["Force=true"] && !by_apply.runs_hooks);
        assert!(!of(json!({"resources": [{"kind": "Secret", "name": "a"}]})).runs_hooks);
    }
}
