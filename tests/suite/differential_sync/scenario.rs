//! A random cluster state and a sync onto it, with names, selectors and node ports that no other seed's has.

use fastrand::Rng;
use serde_json::{Value, json};
use syncgate::syntax::Json;

use super::gates;
use crate::support::Webhook;
use crate::support::objects::{merged, object};

pub const WAVE: &str = "argocd.argoproj.io/sync-wave";
pub const OPTIONS: &str = "argocd.argoproj.io/sync-options";
pub const REPLACE: &str = "Replace=true";
pub const RECREATE: &str = "Force=true,Replace=true";
pub const WORKLOADS: [&str; 6] = ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job", "CronJob"];
const RBAC: &str = "rbac.authorization.k8s.io/v1";

#[derive(Default)]
pub struct Scenario {
    /// What was applied before, as far as the server takes it.
    pub live: Vec<Value>,
    /// The webhooks, policies, quotas and ranges that came after that.
    pub live_gates: Vec<Value>,
    /// The manifests, in no order.
    pub sync: Vec<Value>,
    pub client_side: bool,
}

/// Which state an object is made for.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Live,
    Sync,
}

struct Generator {
    rng: Rng,
    /// The start of every cluster-wide name.
    prefix: String,
    first_node_port: u64,
    cluster_ip: String,
    /// Whether it has workloads. If so no quota counts Pods, since when a controller makes them is a race.
    has_workloads: bool,
    scenario: Scenario,
}

impl Scenario {
    pub fn generate(seed: u64, webhooks: &Webhook) -> Self {
        let mut rng = Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let scenario = Self { client_side: rng.u8(..4) == 0, ..Self::default() };
        let (prefix, first_node_port) = (format!("s{seed}"), 30_000 + seed % 600 * 4);
        let (cluster_ip, has_workloads) = (format!("127.77.0.{}", 20 + seed % 200), rng.u8(..3) > 0);
        let mut generator = Generator { rng, prefix, first_node_port, cluster_ip, has_workloads, scenario };
        generator.fill(webhooks);
        generator.rng.shuffle(&mut generator.scenario.sync);
        generator.scenario
    }
}

impl Generator {
    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    fn pick<T, const N: usize>(&mut self, choices: [T; N]) -> T {
        self.rng.choice(choices).expect("there are choices")
    }

    fn maybe(&mut self, percent: u8, value: impl Into<Value>) -> Value {
        if self.chance(percent) { value.into() } else { Value::Null }
    }

    fn fill(&mut self, webhooks: &Webhook) {
        let has_widgets = self.chance(55);
        let crd_is_live = has_widgets && self.chance(55);
        if has_widgets {
            let in_sync = if crd_is_live { 70 } else { 97 };
            self.add(if crd_is_live { 100 } else { 0 }, in_sync, Self::crd);
        }
        self.add(20, 35, |this, _| {
            let value = this.pick([10, 10, 1000]);
            object("scheduling.k8s.io/v1", "PriorityClass", "", &this.prefix, json!({"value": value}))
        });
        for letter in ["a", "b"].into_iter().take(self.rng.usize(1..3)) {
            let namespace = format!("{}-{letter}", self.prefix);
            let is_live = self.chance(55);
            self.add(if is_live { 100 } else { 0 }, if is_live { 50 } else { 97 }, |this, _| {
                this.namespace(&namespace)
            });
            self.fill_namespace(&namespace, is_live);
            for name in ["widget0", "widget1", "widget2"].into_iter().filter(|_| has_widgets) {
                let live = if is_live && crd_is_live { 40 } else { 0 };
                self.add(live, 55, |this, side| this.widget(&namespace, name, side));
            }
        }

        self.scenario.live_gates.extend(gates::webhooks(&mut self.rng, &self.prefix, webhooks));
        for name in ["first", "second"].map(|name| format!("{}-{name}", self.prefix)) {
            if self.chance(50) {
                self.scenario.live_gates.extend(gates::policy(&mut self.rng, &self.prefix, &name));
            }
            if self.chance(40) {
                gates::policy(&mut self.rng, &self.prefix, &name).into_iter().for_each(|part| self.stage(part));
            }
        }
    }

    fn fill_namespace(&mut self, namespace: &str, is_live: bool) {
        let live = |percent| if is_live { percent } else { 0 };
        self.add(live(25), 25, |this, _| this.quota(namespace));
        self.add(live(20), 25, |this, _| this.limit_range(namespace));
        self.add(live(20), 40, |_, _| object("v1", "ServiceAccount", namespace, "runner", json!({})));
        self.add(live(45), 45, |this, _| {
            let data = json!({"data": {"most": this.pick(["1", "2", "3"])}});
            this.labelled(object("v1", "ConfigMap", namespace, gates::PARAMETERS, data))
        });
        self.add(live(10), 20, |this, _| {
            let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": [this.pick(["get", "list"])]}]);
            object(RBAC, "Role", namespace, "reader", json!({"rules": rules}))
        });
        self.add(live(10), 20, |this, _| {
            let (kind, name) = this.pick([("Role", "reader"), ("Role", "reader"), ("ClusterRole", "view")]);
            let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": name});
            let subjects = json!([{"kind": "ServiceAccount", "name": "runner", "namespace": namespace}]);
            object(RBAC, "RoleBinding", namespace, "reader", json!({"roleRef": role, "subjects": subjects}))
        });
        self.add(live(15), 25, |this, _| {
            let resources = json!({"requests": {"storage": this.pick(["1Gi", "1Gi", "3Gi"])}});
            let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": resources});
            this.labelled(object("v1", "PersistentVolumeClaim", namespace, "data", json!({"spec": spec})))
        });
        self.add(live(15), 25, |this, _| {
            let kind = this.pick(["Opaque", "Opaque", "example.com/token"]);
            let fields = json!({"type": kind, "stringData": {"token": this.pick(["first-value", "second-value"])}});
            this.labelled(object("v1", "Secret", namespace, "token", fields))
        });
        for number in 0..2 {
            self.add(live(30), 45, |this, side| this.config(namespace, &format!("config{number}"), side));
            self.add(live(20), 35, |this, side| this.service(namespace, &format!("service{number}"), side));
            // The server takes a change to a Pod's labels and image, and to little else.
            let spec = self.pod_spec();
            self.add(live(20), 40, |this, _| {
                let mut spec = if this.chance(15) { this.pod_spec() } else { spec.clone() };
                spec["containers"][0]["image"] = this.pick(["app:1", "app:1", "app:latest"]).into();
                this.labelled(object("v1", "Pod", namespace, &format!("pod{number}"), json!({"spec": spec})))
            });
            if self.has_workloads {
                let kind = if self.chance(40) { "Deployment" } else { self.pick(WORKLOADS) };
                let live = live(if kind == "Deployment" { 40 } else { 0 });
                self.add(live, 65, |this, side| this.workload(kind, namespace, &format!("work{number}"), side));
            }
        }
    }

    /// Makes one object for the live state, the sync, both or neither, by these chances. In both it may be the same.
    fn add(&mut self, live: u8, in_sync: u8, mut make: impl FnMut(&mut Self, Side) -> Value) {
        let before = self.chance(live).then(|| make(self, Side::Live));
        if self.chance(in_sync) {
            let unchanged = before.clone().filter(|before| before["kind"] != "Deployment" && self.chance(15));
            let object = unchanged.unwrap_or_else(|| make(self, Side::Sync));
            self.stage(object);
        }
        match before {
            Some(gate) if gate["kind"] == "ResourceQuota" || gate["kind"] == "LimitRange" => {
                self.scenario.live_gates.push(gate)
            }
            object => self.scenario.live.extend(object),
        }
    }

    /// Puts an object into the sync, in some wave and perhaps with an apply mode of its own.
    fn stage(&mut self, mut object: Value) {
        // A policy comes after the workloads of its wave, and would race their controllers. So they share no wave.
        let wave = match object["kind"].text() {
            kind if kind.starts_with("ValidatingAdmissionPolicy") => self.pick([-1, -1, -1, 1]),
            kind if WORKLOADS.contains(&kind) => self.pick([0, 0, 0, 2]),
            _ => self.pick([-1, 0, 0, 0, 0, 0, 1, 2]),
        };
        if wave != 0 {
            object["metadata"]["annotations"][WAVE] = wave.to_string().into();
        }
        let is_replaceable = ["ConfigMap", "Service", "Deployment", "RoleBinding"].contains(&object["kind"].text());
        let options = match self.rng.u8(..100) {
            0..5 => format!("ServerSideApply={}", self.scenario.client_side),
            5..10 if is_replaceable => REPLACE.into(),
            10..15 if is_replaceable => RECREATE.into(),
            _ => String::new(),
        };
        if !options.is_empty() {
            object["metadata"]["annotations"][OPTIONS] = options.into();
        }
        self.scenario.sync.push(object);
    }

    fn labels(&mut self) -> Value {
        json!({"part": "shop", "owner": self.maybe(75, "team"), "risk": self.maybe(15, "high")})
    }

    fn labelled(&mut self, object: Value) -> Value {
        merged(object, &json!({"metadata": {"labels": self.labels()}}))
    }

    fn namespace(&mut self, name: &str) -> Value {
        let level = self.pick([None, None, Some("privileged"), Some("baseline"), Some("baseline"), Some("restricted")]);
        let tier = self.pick([Some("gold"), Some("plain"), None]);
        let labels = json!({"sync": self.prefix, "tier": tier, "pod-security.kubernetes.io/enforce": level});
        let labels = merged(labels, &json!({"owner": self.maybe(90, "team")}));
        object("v1", "Namespace", "", name, json!({"metadata": {"labels": labels}}))
    }

    fn quota(&mut self, namespace: &str) -> Value {
        let mut hard = json!({"count/configmaps": self.rng.u8(1..4).to_string()});
        for (name, amounts, counts_pods) in [
            ("services", ["1", "2"], false),
            ("services.nodeports", ["0", "1"], false),
            ("count/deployments.apps", ["1", "2"], false),
            ("requests.storage", ["2Gi", "4Gi"], false),
            ("limits.cpu", ["100", "200"], false),
            ("pods", ["1", "2"], true),
            ("requests.cpu", ["250m", "600m"], true),
        ] {
            if self.chance(35) && !(counts_pods && self.has_workloads) {
                hard[name] = self.pick(amounts).into();
            }
        }
        object("v1", "ResourceQuota", namespace, "budget", json!({"spec": {"hard": hard}}))
    }

    fn limit_range(&mut self, namespace: &str) -> Value {
        let limit = self.pick([
            json!({"type": "Container", "max": {"cpu": "300m"}}),
            json!({"type": "Container", "default": {"cpu": "200m"}}),
            json!({"type": "Container", "min": {"cpu": "150m"}}),
            json!({"type": "PersistentVolumeClaim", "max": {"storage": "2Gi"}}),
            json!({"type": "Pod", "max": {"cpu": "500m"}}),
        ]);
        object("v1", "LimitRange", namespace, "range", json!({"spec": {"limits": [limit]}}))
    }

    fn config(&mut self, namespace: &str, name: &str, side: Side) -> Value {
        let key = if side == Side::Sync && self.chance(4) { "not a key" } else { "key" };
        let fields = json!({"data": {key: self.pick(["one", "two"])}, "immutable": self.maybe(15, true)});
        self.labelled(object("v1", "ConfigMap", namespace, name, fields))
    }

    fn service(&mut self, namespace: &str, name: &str, side: Side) -> Value {
        let port = match self.rng.u64(..8) {
            offset @ 0..3 => Some(self.first_node_port + offset),
            3 if side == Side::Sync && self.chance(30) => Some(29_999),
            _ => None,
        };
        let kind = if port.is_some() { "NodePort" } else { "ClusterIP" };
        let ports = [merged(json!({"port": 80}), &json!({"nodePort": port}))];
        let spec = json!({"type": kind, "ports": ports, "clusterIP": self.maybe(15, self.cluster_ip.clone())});
        self.labelled(object("v1", "Service", namespace, name, json!({"spec": spec})))
    }

    fn pod_spec(&mut self) -> Value {
        let (request, limit) =
            self.pick([(None, None), (Some("100m"), Some("200m")), (Some("250m"), None), (None, Some("400m"))]);
        let cpu = |amount: Option<&str>| amount.map(|amount| json!({"cpu": amount}));
        let is_tight = self.chance(55);
        let container = json!({
            "name": "app",
            "image": if self.chance(25) { "app:latest" } else { "app:1" },
            "resources": {"requests": cpu(request), "limits": cpu(limit)},
            "securityContext": is_tight.then(|| json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}})),
        });
        json!({
            "containers": [merged(json!({}), &container)],
            "securityContext": is_tight.then(|| json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}})),
            "hostPID": self.maybe(12, true),
            "serviceAccountName": self.maybe(25, "runner"),
            "priorityClassName": self.maybe(20, self.prefix.clone()),
        })
    }

    fn workload(&mut self, kind: &str, namespace: &str, name: &str, side: Side) -> Value {
        let selector = json!({"app": name, "track": self.maybe(8, "canary")});
        let labels = merged(self.labels(), &selector);
        let mut template = json!({"metadata": {"labels": labels}, "spec": self.pod_spec()});
        // A live Deployment has no Pods, so any that appear are the sync's.
        let replicas = if side == Side::Live {
            0.into()
        } else {
            self.pick([None, Some(1), Some(3)]).map_or(Value::Null, Value::from)
        };
        let (api_version, spec) = if kind.ends_with("Job") {
            template["spec"]["restartPolicy"] = "Never".into();
            let job = json!({"template": template});
            (
                "batch/v1",
                if kind == "Job" { job } else { json!({"schedule": "* * * * *", "jobTemplate": {"spec": job}}) },
            )
        } else {
            let replicas = match kind {
                "DaemonSet" => Value::Null,
                // An apply that leaves the count out may keep the live one of zero.
                "Deployment" if replicas.is_null() => 2.into(),
                _ => replicas,
            };
            let service = (kind == "StatefulSet").then_some("peers");
            (
                "apps/v1",
                json!({"selector": {"matchLabels": selector}, "template": template, "replicas": replicas, "serviceName": service}),
            )
        };
        self.labelled(object(api_version, kind, namespace, name, json!({"spec": spec})))
    }

    fn crd(&mut self, side: Side) -> Value {
        // A default above the maximum makes the CRD invalid.
        let default =
            if side == Side::Sync && self.chance(8) { Some(99) } else { self.pick([None, None, Some(1), Some(6)]) };
        let rule = json!([{"rule": "self.?size.orValue(0) != 4"}]);
        let spec = json!({
            "type": "object",
            "properties": {
                "size": {"type": "integer", "maximum": self.pick([6, 10]), "default": default},
                "colour": self.maybe(70, json!({"type": "string"})),
            },
            "required": self.maybe(25, json!(["size"])),
            "x-kubernetes-validations": self.maybe(30, rule),
        });
        let schema = merged(json!({}), &json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}));
        let version = |name: &str| json!({"name": name, "served": true, "storage": name == "v1", "schema": schema});
        let count = if self.chance(if side == Side::Sync { 55 } else { 20 }) { 2 } else { 1 };
        let group = format!("{}.example.com", self.prefix);
        let spec = json!({
            "group": group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
            "versions": (["v1", "v2"].map(version)[..count]),
        });
        object(
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            "",
            &format!("widgets.{group}"),
            json!({"spec": spec}),
        )
    }

    fn widget(&mut self, namespace: &str, name: &str, side: Side) -> Value {
        let version = if side == Side::Sync && self.chance(20) { "v2" } else { "v1" };
        let size = self.pick([None, None, Some(1), Some(2), Some(3), Some(4), Some(6), Some(8)]);
        let fields = json!({"spec": {"size": size, "colour": self.maybe(30, "red")}});
        self.labelled(object(&format!("{}.example.com/{version}", self.prefix), "Widget", namespace, name, fields))
    }
}
