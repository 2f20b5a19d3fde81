//! What the scenarios share, and one Application among them.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use syncgate::finding::Report;
use syncgate::syntax::Json;

use crate::support::argocd::{ArgoCd, NAMESPACE, Repository};
use crate::support::objects::{merged, object};
use crate::support::*;

/// The condition that `docs/argocd.md` gives.
const STARTS_A_SYNC: &str = "has(object.operation) && (oldObject == null || !has(oldObject.operation) || oldObject.operation != object.operation)";

pub struct World<'a> {
    pub plane: &'a ControlPlane,
    pub argocd: ArgoCd,
    /// The gate of every Application that has no label `test/gate`.
    pub gate: Served<'a>,
    /// The user of every gate, who has only the documented rights.
    pub gate_user: String,
    /// Judges objects by their label `webhook`: see [`judge`].
    pub webhook: Webhook,
    /// The namespaces in which the dry-runs of `slow` objects hang for now.
    pub held: Arc<Mutex<HashSet<String>>>,
}

impl<'a> World<'a> {
    pub fn start(plane: &'a ControlPlane) -> Self {
        let argocd = ArgoCd::start(plane);
        let gate_user = plane.new_user();
        let rights = "[{apiGroups: [argoproj.io], resources: [applications], verbs: [get]},
                       {apiGroups: [''], resources: [events], verbs: [create]}]";
        plane.grant(&gate_user, Some(NAMESPACE), rights);
        let rights =
            format!("[{{apiGroups: [''], resources: [users], resourceNames: [{ENGINE}], verbs: [impersonate]}}]");
        plane.grant(&gate_user, None, &rights);

        let held = Arc::new(Mutex::new(HashSet::new()));
        let webhook = Webhook::start({
            let held = held.clone();
            move |request| judge(request, &held)
        });
        plane.apply_all(&[labelled_objects(&webhook)]);
        let gate = start_gate(plane, &argocd, &gate_user, json!({"operator": "DoesNotExist"}), &[]);
        Self { plane, argocd, gate, gate_user, webhook, held }
    }

    /// A further gate, for the Applications that have `name` as their label `test/gate`.
    pub fn gate_with(&self, name: &str, flags: &[&str]) -> Served<'a> {
        start_gate(self.plane, &self.argocd, &self.gate_user, json!({"operator": "In", "values": [name]}), flags)
    }

    /// An Application that is yet to be created, with an empty repository and a namespace of its name.
    pub fn app(&self, prefix: &str) -> App<'_> {
        App { world: self, name: self.plane.namespace(prefix), repository: Repository::create() }
    }
}

fn start_gate<'a>(plane: &'a ControlPlane, argocd: &ArgoCd, user: &str, selects: Value, more: &[&str]) -> Served<'a> {
    let (reach, identity) = (argocd.flags(), format!("--argocd-as={ENGINE}"));
    let flags: Vec<&str> = reach.iter().chain([&identity]).map(String::as_str).chain(more.iter().copied()).collect();
    let gate = Served::start_as(plane, plane.kubeconfig(user), &flags);
    let webhook = json!({
        "name": "argocd.syncgate.io", "clientConfig": gate.client_config(), "timeoutSeconds": 30,
        "sideEffects": "NoneOnDryRun", "admissionReviewVersions": ["v1"], "failurePolicy": "Fail",
        "rules": [{"apiGroups": ["argoproj.io"], "apiVersions": ["v1alpha1"], "resources": ["applications"],
                   "operations": ["CREATE", "UPDATE"]}],
        "objectSelector": {"matchExpressions": [merged(selects, &json!({"key": "test/gate"}))]},
        "matchConditions": [{"name": "starts-a-sync", "expression": STARTS_A_SYNC}],
    });
    let kind = "ValidatingWebhookConfiguration";
    plane.apply_all(&[object(
        "admissionregistration.k8s.io/v1",
        kind,
        "",
        &unique("gate"),
        json!({"webhooks": [webhook]}),
    )]);
    gate
}

/// The configuration that sends a webhook every write of an object that has the label `webhook`.
pub fn labelled_objects(webhook: &Webhook) -> Value {
    let mut configuration = webhook.validating("labels.example.com", "");
    let hook = &mut configuration["webhooks"][0];
    hook["namespaceSelector"] = json!({});
    hook["objectSelector"] = json!({"matchExpressions": [{"key": "webhook", "operator": "Exists"}]});
    hook["rules"][0]["operations"] = json!(["*"]);
    configuration
}

fn judge(request: &Value, held: &Mutex<HashSet<String>>) -> Value {
    let (object, old) = (&request["object"], &request["oldObject"]);
    let label = if object.is_null() { old } else { object }["metadata"]["labels"]["webhook"].text();
    match (label, request["operation"].text()) {
        ("deny", "CREATE" | "UPDATE") => deny("not on my watch"),
        ("keep", "DELETE") => deny("this one stays"),
        ("echo", "UPDATE") => deny(&format!("it holds {} now, not {}", old["data"]["a"], object["data"]["a"])),
        ("slow", _) if request["dryRun"].is_true() => {
            wait_until("a release", || !held.lock().unwrap().contains(request["namespace"].text()));
            allow()
        }
        _ => allow(),
    }
}

/// A ConfigMap as a YAML document, with further metadata.
pub fn config_map(name: &str, metadata: &str) -> String {
    format!("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}, {metadata}}}\ndata: {{a: b}}\n")
}

pub struct App<'a> {
    pub world: &'a World<'a>,
    /// Also the name of its destination namespace.
    pub name: String,
    pub repository: Repository,
}

impl App<'_> {
    /// Commits the manifests of its source, and returns the commit.
    pub fn commit(&self, manifests: &str) -> String {
        self.repository.commit(&[("app/all.yaml", manifests)])
    }

    /// Its manifest, tracking a revision, with a merge patch applied.
    pub fn manifest(&self, revision: &str, patch: Value) -> Value {
        let spec = json!({
            "project": "default",
            "source": {"repoURL": self.repository.url(), "path": "app", "targetRevision": revision},
            "destination": {"server": "https://kubernetes.default.svc", "namespace": self.name},
        });
        merged(object("argoproj.io/v1alpha1", "Application", NAMESPACE, &self.name, json!({"spec": spec})), &patch)
    }

    pub fn create(&self, revision: &str, patch: Value) {
        self.world.plane.apply_all(&[self.manifest(revision, patch)]);
    }

    pub fn path(&self) -> String {
        format!("/apis/argoproj.io/v1alpha1/namespaces/{NAMESPACE}/applications/{}", self.name)
    }

    pub fn live(&self) -> Value {
        self.world.plane.admin().get(&self.path()).ok()
    }

    /// Writes to it, as `kubectl patch` does.
    pub fn patch(&self, patch: Value) -> Reply {
        self.world.plane.admin().merge_patch(&self.path(), &patch)
    }

    pub fn track(&self, revision: &str) {
        self.patch(json!({"spec": {"source": {"targetRevision": revision}}})).ok();
    }

    /// Waits until the Application is as wanted, and returns it.
    #[track_caller]
    pub fn reaches(&self, what: &str, is_so: impl Fn(&Value) -> bool) -> Value {
        let reached = poll(std::time::Duration::from_secs(120), || Some(self.live()).filter(&is_so));
        reached.unwrap_or_else(|| panic!("{} is never {what}: {}", self.name, self.live()))
    }

    /// Asks Argo CD's API for a sync.
    pub fn sync(&self, request: Value) -> Reply {
        self.world.argocd.admin.post(&format!("/api/v1/applications/{}/sync", self.name), &request)
    }

    /// Asks for a sync that the gate must deny, and returns the denial.
    #[track_caller]
    pub fn is_denied(&self, request: Value) -> String {
        let message = self.sync(request).message();
        assert!(message.contains(r#""argocd.syncgate.io" denied the request"#), "no denial: {message}");
        assert!(self.live()["operation"].is_null());
        message
    }

    /// Waits for the end of the operation that was started, and returns its state.
    #[track_caller]
    pub fn ended(&self) -> Value {
        let has_ended =
            |live: &Value| live["operation"].is_null() && !live["status"]["operationState"]["finishedAt"].is_null();
        self.reaches("done", has_ended)["status"]["operationState"].take()
    }

    #[track_caller]
    pub fn succeeds(&self) {
        let state = self.ended();
        assert_eq!(state["phase"], "Succeeded", "{state}");
    }

    /// Asks for a sync that must pass the gate and succeed.
    #[track_caller]
    pub fn syncs(&self, request: Value) {
        self.sync(request).ok();
        self.succeeds();
    }

    /// The main gate's report, once it has this verdict.
    #[track_caller]
    pub fn report(&self, verdict: Verdict) -> Report {
        self.report_at(&self.world.gate, verdict)
    }

    #[track_caller]
    pub fn report_at(&self, gate: &Served, verdict: Verdict) -> Report {
        let read = || gate.client(ADMIN).get(&format!("/v1/syncs/{}", self.name));
        let found = poll(std::time::Duration::from_secs(60), || {
            Some(read()).filter(|reply| reply.json()["verdict"] == verdict.name())
        });
        report_in(&found.unwrap_or_else(|| panic!("{} is never {verdict:?}: {}", self.name, read().text)))
    }

    /// Waits for an Event that Argo CD shows for it, with this reason and this text.
    #[track_caller]
    pub fn has_event(&self, reason: &str, text: &str) {
        wait_until(&format!("an Event {reason} of {} that says {text:?}", self.name), || {
            let events = self.world.argocd.admin.get(&format!("/api/v1/applications/{}/events", self.name)).json();
            events["items"]
                .items()
                .iter()
                .any(|event| event["reason"] == reason && event["message"].text().contains(text))
        });
    }

    /// The names of the ConfigMaps in its namespace.
    pub fn config_maps(&self) -> Vec<String> {
        let list = self.world.plane.admin().get(&format!("/api/v1/namespaces/{}/configmaps", self.name)).ok();
        list["items"].items().iter().map(|item| item["metadata"]["name"].text().into()).collect()
    }

    /// The reviews of its objects that the test webhook has had.
    pub fn webhook_calls(&self) -> usize {
        self.world.webhook.calls().iter().filter(|call| call["namespace"] == *self.name).count()
    }

    /// `syncgate check --argocd-app`, against the cluster.
    #[track_caller]
    pub fn check(&self, revision: &str) -> Run {
        let check = Check::against(self.world.plane, ENGINE).args(self.world.argocd.flags());
        check.args(["--argocd-app", &self.name, "--revision"]).run_path(revision)
    }
}
