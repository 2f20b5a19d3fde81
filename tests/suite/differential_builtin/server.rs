//! The real API server's side of the comparison.

use std::collections::HashSet;
use std::sync::{LazyLock, Mutex};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use syncgate::plan::ApplyMode;
use syncgate::schema::builtin::Builtins;
use syncgate::schema::{Kind, patch};
use syncgate::syntax::{Json, Version};

use crate::support::{ADMIN, ControlPlane, Reply, documents, wait_for};

const SEEDS: [&str; 5] = [
    include_str!("../../seeds/network.yaml"),
    include_str!("../../seeds/pods.yaml"),
    include_str!("../../seeds/settings.yaml"),
    include_str!("../../seeds/storage.yaml"),
    include_str!("../../seeds/workloads.yaml"),
];

/// A valid object.
pub struct Seed {
    /// In the `default` namespace, if in any.
    pub manifest: Value,
    /// Copies that were really applied: the mode, the manifest and the stored object.
    applied: Vec<(ApplyMode, Value, Value)>,
}

impl Seed {
    pub fn title(&self) -> String {
        format!("{} {}", self.manifest["kind"].text(), self.manifest["metadata"]["name"].text())
    }

    /// The manifest to change for a create or an update, and the stored object of an update.
    pub fn start(&self, mode: ApplyMode, is_update: bool) -> (&Value, Option<&Value>) {
        let applied = self.applied.iter().find(|applied| is_update && applied.0 == mode);
        applied.map_or((&self.manifest, None), |(_, manifest, stored)| (manifest, Some(stored)))
    }
}

/// A control plane of its own, since the seeds have fixed names and some are cluster-wide.
pub struct Server {
    plane: ControlPlane,
    pub version: Version,
    /// The seeds that this release accepts.
    pub seeds: Vec<Seed>,
    /// The ServiceAccounts and classes that have been made for Pods.
    provided: Mutex<HashSet<String>>,
}

impl Server {
    pub fn shared() -> &'static Self {
        static SERVER: LazyLock<Server> = LazyLock::new(Server::start);
        &SERVER
    }

    fn start() -> Self {
        let plane = ControlPlane::start();
        let version = plane.admin().get("/version").ok()["gitVersion"].text().parse().expect("a release");
        let mut server = Self { plane, version, seeds: Vec::new(), provided: Mutex::default() };
        for mut seed in SEEDS.iter().flat_map(|yaml| documents(yaml)) {
            if server.kind(&seed).namespaced {
                seed["metadata"]["namespace"] = "default".into();
            }
            let reply = server.dry_run(&seed, None, ApplyMode::Server);
            let is_too_new = version < Version(34) && reply.message().contains("field not declared in schema");
            assert!(reply.is_ok() || is_too_new, "the seed {} is refused: {}", seed["metadata"], reply.message());
            if reply.is_ok() {
                // A stored APIService would be called.
                let modes = super::MODES.into_iter().filter(|_| seed["kind"] != "APIService");
                let applied = modes.map(|mode| server.store(&seed, mode)).collect();
                server.seeds.push(Seed { manifest: seed, applied });
            }
        }
        server
    }

    pub fn kind(&self, object: &Value) -> &'static Kind {
        Builtins::nearest(self.version)
            .kind(object["apiVersion"].text(), object["kind"].text())
            .expect("a built-in kind")
    }

    /// Really applies a seed where it touches no other.
    fn store(&self, seed: &Value, mode: ApplyMode) -> (ApplyMode, Value, Value) {
        let mut manifest = seed.clone();
        match self.kind(seed).namespaced {
            true => manifest["metadata"]["namespace"] = self.plane.namespace("stored").into(),
            false => manifest["metadata"]["name"] = crate::support::unique("stored").into(),
        }
        let stored = self.write(&manifest, None, mode).ok();
        (mode, manifest, stored)
    }

    /// Really sends the request that `kubectl apply` would make.
    pub fn write(&self, manifest: &Value, stored: Option<&Value>, mode: ApplyMode) -> Reply {
        self.send(manifest, stored, mode, "")
    }

    /// The same as a dry-run.
    pub fn dry_run(&self, manifest: &Value, stored: Option<&Value>, mode: ApplyMode) -> Reply {
        self.send(manifest, stored, mode, "&dryRun=All")
    }

    fn send(&self, manifest: &Value, stored: Option<&Value>, mode: ApplyMode, more: &str) -> Reply {
        let collection = self.plane.collection_of(manifest).expect("a served kind");
        let item =
            format!("{collection}/{}", utf8_percent_encode(manifest["metadata"]["name"].text(), NON_ALPHANUMERIC));
        let mut body = manifest.clone();
        if mode == ApplyMode::Client {
            patch::annotate(&mut body);
        }
        let (method, path, media) = match (mode, stored) {
            (ApplyMode::Server, _) => ("PATCH", format!("{item}?force=true&"), "apply-patch+yaml"),
            (ApplyMode::Client, None) => {
                patch::drop_nulls(&mut body);
                ("POST", format!("{collection}?"), "json")
            }
            (ApplyMode::Client, Some(stored)) => {
                body = match patch::three_way(self.kind(manifest), &body, stored) {
                    Ok(patch) => patch.unwrap_or_else(|| json!({})),
                    Err(text) => return Reply { status: 400, headers: Default::default(), text },
                };
                ("PATCH", format!("{item}?"), "strategic-merge-patch+json")
            }
        };
        let path = format!("{path}fieldManager=kubectl&fieldValidation=Strict{more}");
        let media = format!("application/{media}");
        let attempt = || self.plane.admin().try_send(method, &path, &[("content-type", &media)], body.to_string());
        // The server hangs up when an object makes it panic.
        let hung_up = |error| Reply { status: 500, headers: Default::default(), text: format!("no reply: {error:?}") };
        let send = || attempt().or_else(|_| attempt()).unwrap_or_else(hung_up);
        if manifest["kind"] != "Pod" || !self.provide_for(manifest) {
            return send();
        }
        // Admission learns of new classes through a cache.
        wait_for("a Pod's classes", || {
            Some(send()).filter(|reply| !reply.message().contains("no PriorityClass with name"))
        })
    }

    /// Makes the ServiceAccount and classes that a Pod names. Returns whether its PriorityClass exists.
    fn provide_for(&self, pod: &Value) -> bool {
        let named = |field: &str| json!({"name": pod["spec"][field], "namespace": pod["metadata"]["namespace"]});
        let account = |field| json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": named(field)});
        let provide = |object: Value| {
            let name = object["metadata"]["name"].text();
            let mut provided = self.provided.lock().unwrap();
            let is_made = || !name.contains([' ', '%', 'é']) && self.plane.try_apply(ADMIN, &object).is_ok();
            !name.is_empty()
                && (provided.contains(&object.to_string()) || is_made() && provided.insert(object.to_string()))
        };
        let class = |field: &str| json!({"name": pod["spec"][field]});
        provide(account("serviceAccountName"));
        provide(account("serviceAccount"));
        provide(
            json!({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": class("runtimeClassName"), "handler": "a"}),
        );
        provide(
            json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": class("priorityClassName")}),
        )
    }
}
