//! `syncgate serve`: the real binary against a real API server, with only the rights that the docs ask for.

mod api;
mod canary;
mod certificates;
mod faults;
mod limits;
mod relay;
mod replicas;
mod reviews;
mod soak;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

const SYNC_RIGHTS: &str = "{apiGroups: [syncgate.io], resources: [syncs], verbs: [update, get, delete]}";
const STATE_RIGHTS: &str =
    "{apiGroups: [''], resources: [configmaps], verbs: [get, list, watch, create, update, delete]}";
const WATCH_RIGHTS: &str =
    "[{apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list, watch]}]";

/// A plane that one test at a time may break.
fn fragile_plane() -> MutexGuard<'static, ControlPlane> {
    static PLANE: LazyLock<Mutex<ControlPlane>> = LazyLock::new(|| Mutex::new(ControlPlane::start()));
    PLANE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A namespace, and an API group that has Widgets once their CRD is applied.
struct Shop {
    namespace: String,
    group: String,
}

impl Shop {
    fn new(plane: &ControlPlane) -> Self {
        let namespace = plane.namespace("served");
        Self { group: format!("{namespace}.example.com"), namespace }
    }

    /// With a CRD that allows sizes up to 100.
    fn with_widgets(plane: &ControlPlane) -> Self {
        let shop = Self::new(plane);
        plane.apply_all(&[shop.crd(100)]);
        shop
    }

    /// A user who may write here, and stage syncs.
    fn tenant(&self, plane: &ControlPlane) -> String {
        let user = plane.new_user();
        plane.grant(&user, Some(&self.namespace), "[{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]");
        let crds = "{apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: ['*']}";
        let widgets = format!("{{apiGroups: [{}], resources: [widgets], verbs: [list]}}", self.group);
        plane.grant(&user, None, &format!("[{SYNC_RIGHTS}, {crds}, {widgets}]"));
        user
    }

    fn crd(&self, max_size: u32) -> Value {
        let fields = json!({"size": {"type": "integer", "maximum": max_size}, "note": {"type": "string"}});
        let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}});
        json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("widgets.{}", self.group)},
            "spec": {"group": self.group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
                     "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}]},
        })
    }

    /// A Widget that Argo CD tracks as part of the sync named `shop`.
    fn widget(&self, name: &str, size: u32) -> Value {
        let tracking =
            json!({"argocd.argoproj.io/tracking-id": format!("shop:{}/Widget:{}/{name}", self.group, self.namespace)});
        json!({"apiVersion": format!("{}/v1", self.group), "kind": "Widget", "spec": {"size": size},
               "metadata": {"name": name, "namespace": self.namespace, "annotations": tracking}})
    }

    fn config_map(&self, name: &str) -> Value {
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": self.namespace}})
    }

    /// A manifest of ConfigMaps named `PREFIX-0` and so on.
    fn config_maps(&self, prefix: &str, count: usize) -> String {
        manifest(&Vec::from_iter((0..count).map(|index| self.config_map(&format!("{prefix}-{index}")))))
    }

    /// A configuration that sends the writes in this namespace to a webhook, and fails them if the call fails.
    fn webhook(&self, name: &str, client_config: Value) -> Value {
        json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": format!("{name}.{}", self.group)},
            "webhooks": [{
                "name": format!("{name}.{}", self.group), "clientConfig": client_config, "failurePolicy": "Fail",
                "timeoutSeconds": 30, "sideEffects": "None", "admissionReviewVersions": ["v1"],
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self.namespace}},
                "rules": [{"apiGroups": ["", self.group], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE", "DELETE"],
                           "resources": ["configmaps", "secrets", "widgets"]}],
            }],
        })
    }

    /// Whether a server denies this writer a Widget of size 50, as it does if a staged CRD allows only 10.
    fn is_staged(&self, served: &Served, writer: &str) -> bool {
        served.admit(&review_of(writer, &self.widget("large", 50), &Value::Null))["allowed"] == false
    }
}

/// A namespace for shared state, and a user with just the rights on it that the server needs.
struct State {
    namespace: String,
    user: String,
}

impl State {
    fn new(plane: &ControlPlane) -> Self {
        let (namespace, user) = (plane.namespace("state"), plane.new_user());
        plane.grant(&user, Some(&namespace), &format!("[{STATE_RIGHTS}]"));
        Self { namespace, user }
    }

    fn replica<'a>(&self, plane: &'a ControlPlane, flags: &[&str]) -> Served<'a> {
        Served::start_as(
            plane,
            plane.kubeconfig(&self.user),
            &[&["--state-namespace", &self.namespace], flags].concat(),
        )
    }

    fn records(&self, plane: &ControlPlane) -> Vec<Value> {
        let list = plane.admin().get(&format!("/api/v1/namespaces/{}/configmaps", self.namespace)).ok();
        list["items"].as_array().unwrap().clone()
    }
}

/// A webhook that holds the writes of objects named `held...` until it is opened or dropped.
struct Latch {
    webhook: Webhook,
    open: Arc<AtomicBool>,
    arrived: Arc<AtomicUsize>,
}

impl Latch {
    fn new(plane: &ControlPlane, shop: &Shop) -> Self {
        let (open, arrived) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicUsize::new(0)));
        let shared = (open.clone(), arrived.clone());
        let webhook = Webhook::start(move |request| {
            if request["name"].as_str().is_some_and(|name| name.starts_with("held")) {
                shared.1.fetch_add(1, SeqCst);
                poll(Duration::from_secs(60), || shared.0.load(SeqCst).then_some(()));
            }
            allow()
        });
        plane.apply_all(&[shop.webhook("latch", webhook.client_config("latch"))]);
        Self { webhook, open, arrived }
    }

    fn arrived(&self) -> usize {
        self.arrived.load(SeqCst)
    }

    fn await_arrivals(&self, count: usize) {
        wait_until("writes to reach the webhook", || self.arrived() >= count);
    }

    fn open(&self) {
        self.open.store(true, SeqCst);
    }
}

impl Drop for Latch {
    fn drop(&mut self) {
        self.open();
    }
}

/// Runs `action` while each of `loops` repeats on a thread of its own. Every loop runs at least once more after it.
fn during<T>(loops: &[&(dyn Fn() + Sync)], action: impl FnOnce() -> T) -> T {
    struct Finish<'a>(&'a AtomicBool);
    impl Drop for Finish<'_> {
        fn drop(&mut self) {
            self.0.store(true, SeqCst);
        }
    }
    let finished = &AtomicBool::new(false);
    std::thread::scope(|scope| {
        for step in loops {
            scope.spawn(move || {
                while !finished.load(SeqCst) {
                    step();
                }
                step();
            });
        }
        let _finish = Finish(finished);
        action()
    })
}

fn check(client: &Client, manifests: &str) -> Reply {
    client.send("POST", "/v1/check", &[], manifests)
}

/// Asserts a refusal's status, and that its message holds these words.
#[track_caller]
fn assert_refused(reply: &Reply, status: u16, words: &str) {
    assert!(reply.status == status && reply.message().contains(words), "{}: {}", reply.status, reply.text);
}
