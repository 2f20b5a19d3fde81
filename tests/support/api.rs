//! Reading and writing objects on a control plane, and waiting until the API server acts on what was written.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use serde_json::{Value, json};
use syncgate::syntax::{Identity, Json};

use super::{ADMIN, ControlPlane, Reply, documents, poll, unique, wait_until};

/// The plural and whether it is namespaced, by `apiVersion` and kind.
pub(super) type Resources = Mutex<HashMap<(String, String), (String, bool)>>;

const ADMISSION: &str = "admissionregistration.k8s.io/v1";

impl ControlPlane {
    /// Creates a uniquely named namespace, with its `default` ServiceAccount, and returns its name.
    pub fn namespace(&self, prefix: &str) -> String {
        let name = unique(prefix);
        self.apply_all(&[json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})]);
        name
    }

    /// Really applies YAML documents in order, as [`ADMIN`], and returns the stored objects. By then Namespaces have
    /// their `default` ServiceAccount, and CRDs, policies and webhooks are in effect. Panics if any is refused.
    #[track_caller]
    pub fn apply(&self, yaml: &str) -> Vec<Value> {
        self.apply_all(&documents(yaml))
    }

    /// [`Self::apply`], for objects.
    #[track_caller]
    pub fn apply_all(&self, objects: &[Value]) -> Vec<Value> {
        let mut stored = Vec::new();
        for object in objects {
            let id = Identity::of(object);
            let published = (id.kind == "CustomResourceDefinition").then(|| (self.get(object), self.openapi(object)));
            let reply = self.try_apply(ADMIN, object);
            assert!(reply.is_ok(), "{id} is refused with {}: {}", reply.status, reply.message());
            let object = reply.json();
            if let Some((old, openapi)) = published {
                self.await_crd(&object);
                if old.is_some_and(|old| old["spec"] != object["spec"]) {
                    // A changed schema has no condition to wait for, and a few changes do not show in OpenAPI.
                    poll(Duration::from_secs(5), || (self.openapi(&object) != openapi).then_some(()));
                }
            } else if id.kind == "Namespace" {
                self.add_default_account(&id.name);
            }
            stored.push(object);
        }
        self.await_admission(objects);
        stored
    }

    /// Sends one real server-side apply as a user, as kubectl does with conflicts forced. Waits for nothing.
    pub fn try_apply(&self, user: &str, object: &Value) -> Reply {
        self.server_side_apply(user, object, "")
    }

    /// The same as a dry-run.
    pub fn dry_run(&self, user: &str, object: &Value) -> Reply {
        self.server_side_apply(user, object, "&dryRun=All")
    }

    fn server_side_apply(&self, user: &str, object: &Value, more: &str) -> Reply {
        let Some(path) = self.path_of(object) else {
            return Reply { status: 404, headers: Default::default(), text: "the kind is not served".into() };
        };
        let path = format!("{path}?fieldManager=kubectl&force=true&fieldValidation=Strict{more}");
        self.client(user).send("PATCH", &path, &[("content-type", "application/apply-patch+yaml")], object.to_string())
    }

    /// The stored object that has this one's type and name.
    pub fn get(&self, object: &Value) -> Option<Value> {
        Some(self.admin().get(&self.path_of(object)?)).filter(Reply::is_ok).map(|reply| reply.json())
    }

    /// Deletes the stored objects that these name. By its return, deleted policies and webhooks have ceased to act.
    #[track_caller]
    pub fn delete_all(&self, objects: &[Value]) {
        for path in objects.iter().filter_map(|object| self.path_of(object)) {
            let reply = self.admin().delete(&path);
            assert!(reply.is_ok() || reply.status == 404, "could not delete {path}: {}", reply.message());
        }
        self.await_admission(objects);
    }

    /// An object's URL path, if its kind is served. An absent namespace is `default`.
    pub fn path_of(&self, object: &Value) -> Option<String> {
        Some(format!("{}/{}", self.collection_of(object)?, object["metadata"]["name"].text()))
    }

    /// The URL path to which an object is POSTed, if its kind is served.
    pub fn collection_of(&self, object: &Value) -> Option<String> {
        let Identity { api_version, kind, namespace, .. } = Identity::of(object);
        let root = format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" });
        let key = (api_version, kind);
        let known = self.resources.lock().unwrap().get(&key).cloned();
        let (plural, namespaced) = known.or_else(|| {
            let list = self.admin().get(&root).json();
            let is_it = |resource: &&Value| resource["kind"] == key.1 && !resource["name"].text().contains('/');
            let resource = list["resources"].items().iter().find(is_it)?;
            let found = (resource["name"].text().to_owned(), resource["namespaced"].is_true());
            self.resources.lock().unwrap().insert(key, found.clone());
            Some(found)
        })?;
        Some(match (namespaced, namespace.as_str()) {
            (false, _) => format!("{root}/{plural}"),
            (true, "") => format!("{root}/namespaces/default/{plural}"),
            (true, namespace) => format!("{root}/namespaces/{namespace}/{plural}"),
        })
    }

    /// Binds a user to RBAC rules, given as a YAML list, in a namespace or else everywhere, and waits until they hold.
    #[track_caller]
    pub fn grant(&self, user: &str, namespace: Option<&str>, rules: &str) {
        let name = unique("grant");
        let role = if namespace.is_some() { "Role" } else { "ClusterRole" };
        let (version, metadata) = ("rbac.authorization.k8s.io/v1", json!({"name": name, "namespace": namespace}));
        let mut rules = documents(rules).remove(0);
        // A right that only this role gives shows when the authorizer has seen it.
        let marker = json!({"apiGroups": ["marker.test"], "resources": [name], "verbs": ["get"]});
        rules.as_array_mut().expect("a list of rules").push(marker);
        self.apply_all(&[
            json!({"apiVersion": version, "kind": role, "metadata": metadata, "rules": rules}),
            json!({"apiVersion": version, "kind": format!("{role}Binding"), "metadata": metadata,
                   "subjects": [{"kind": "User", "name": user}], "roleRef": {"kind": role, "name": name}}),
        ]);
        let asked = json!({"group": "marker.test", "resource": name, "verb": "get", "namespace": namespace});
        let review = json!({"spec": {"user": user, "resourceAttributes": asked}});
        wait_until("a grant to hold", || {
            let reply = self.admin().post("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review);
            reply.ok()["status"]["allowed"].is_true()
        });
    }

    /// Makes a stored CronJob of every minute start its Job now. Does nothing to other workloads.
    pub fn hasten(&self, workload: &Value) {
        if workload["kind"] == "CronJob" {
            let earlier = (chrono::Utc::now() - Duration::from_secs(90)).to_rfc3339();
            let path = format!("{}/status", self.path_of(workload).expect("CronJobs are served"));
            self.admin().merge_patch(&path, &json!({"status": {"lastScheduleTime": earlier}})).ok();
        }
    }

    /// Waits for a stored workload's first Pod, which must have its name as the label `app`. After a failure to create
    /// one, its controller gets `patience` to retry, and then the latest failure is the error.
    pub fn await_pods(&self, workload: &Value, patience: Duration) -> Result<(), String> {
        let Identity { namespace, name, .. } = Identity::of(workload);
        let list = |query: &str| self.admin().get(&format!("/api/v1/namespaces/{namespace}/{query}")).ok();
        let has_pod = || !list(&format!("pods?labelSelector=app={name}"))["items"].items().is_empty();
        let latest_failure = || {
            let events = list("events?fieldSelector=reason=FailedCreate");
            let is_its = |event: &&Value| event["involvedObject"]["name"].text().starts_with(&name);
            events["items"].items().iter().rfind(is_its).map(|event| event["message"].text().to_owned())
        };
        wait_until(&format!("the controller of {namespace}/{name}"), || has_pod() || latest_failure().is_some());
        poll(patience, || has_pod().then_some(())).ok_or_else(|| latest_failure().unwrap_or_default())
    }

    pub(super) fn add_default_account(&self, namespace: &str) {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts");
        let reply = self.admin().post(&path, &json!({"metadata": {"name": "default"}}));
        assert!(reply.is_ok() || reply.status == 409, "no default ServiceAccount in {namespace}: {}", reply.message());
    }

    /// Waits until every served version of a stored CRD answers, and is in discovery and OpenAPI.
    pub fn await_crd(&self, crd: &Value) {
        let (group, names) = (crd["spec"]["group"].text(), &crd["spec"]["names"]);
        let (kind, plural) = (names["kind"].text(), names["plural"].text());
        let aggregated = [("accept", "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,*/*")];
        for version in served_versions(crd) {
            let is_listed = || {
                let discovery = self.admin().send("GET", "/apis", &aggregated, "").json();
                let groups = discovery["items"].items().iter().filter(|item| item["metadata"]["name"] == group);
                let versions = groups.flat_map(|item| item["versions"].items()).filter(|v| v["version"] == version);
                let listed = versions.flat_map(|v| v["resources"].items()).any(|found| found["resource"] == plural);
                // Before 1.30 the reply is the plain list of groups.
                listed || discovery["kind"] == "APIGroupList"
            };
            wait_until(&format!("{kind} in {group}/{version}"), || {
                self.collection_of(&json!({"apiVersion": format!("{group}/{version}"), "kind": kind})).is_some()
                    && self.admin().get(&format!("/apis/{group}/{version}/{plural}?limit=1")).status != 404
                    && self.admin().get(&format!("/openapi/v3/apis/{group}/{version}")).text.contains(kind)
                    && is_listed()
            });
        }
    }

    fn openapi(&self, crd: &Value) -> Vec<String> {
        let group = crd["spec"]["group"].text();
        served_versions(crd).map(|v| self.admin().get(&format!("/openapi/v3/apis/{group}/{v}")).text).collect()
    }

    /// Waits until the policies and webhook configurations among these written objects are in effect.
    ///
    /// The server learns of each kind in the order of writing. So this writes one more of the kind, which refuses only
    /// a Lease of its own name and calls nothing, waits for that refusal, and deletes it.
    pub fn await_admission(&self, written: &[Value]) {
        for kind in ["ValidatingAdmissionPolicy", "ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"] {
            if written.iter().any(|object| object["kind"].text().starts_with(kind)) {
                self.await_marker(kind);
            }
        }
    }

    fn await_marker(&self, kind: &str) {
        let name = unique("marker");
        let metadata = json!({"name": name});
        let rules = json!([{"apiGroups": ["coordination.k8s.io"], "apiVersions": ["v1"], "resources": ["leases"],
                            "operations": ["CREATE"]}]);
        let selector = json!({"matchLabels": {"marker": name}});
        let failing = json!([{"name": "fails", "expression": "object.spec.absent == 1"}]);
        let markers = match kind {
            "ValidatingAdmissionPolicy" => vec![
                json!({"apiVersion": ADMISSION, "kind": kind, "metadata": metadata,
                       "spec": {"matchConstraints": {"resourceRules": rules, "objectSelector": selector},
                                "matchConditions": failing, "validations": [{"expression": "true"}]}}),
                json!({"apiVersion": ADMISSION, "kind": "ValidatingAdmissionPolicyBinding", "metadata": metadata,
                       "spec": {"policyName": name, "validationActions": ["Deny"]}}),
            ],
            _ => vec![json!({"apiVersion": ADMISSION, "kind": kind, "metadata": metadata, "webhooks": [{
                "name": format!("{name}.example.com"), "clientConfig": {"url": self.url()}, "sideEffects": "None",
                "admissionReviewVersions": ["v1"], "rules": rules, "objectSelector": selector,
                "matchConditions": failing,
            }]})],
        };
        for marker in &markers {
            self.try_apply(ADMIN, marker).ok();
        }
        let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "spec": {},
                           "metadata": {"name": name, "namespace": "kube-node-lease", "labels": {"marker": name}}});
        wait_until(&format!("a {kind} to take effect"), || self.dry_run(ADMIN, &lease).text.contains("spec.absent"));
        for path in markers.iter().filter_map(|marker| self.path_of(marker)) {
            self.admin().delete(&path).ok();
        }
    }
}

fn served_versions(crd: &Value) -> impl Iterator<Item = &str> {
    crd["spec"]["versions"].items().iter().filter(|v| v["served"].is_true()).map(|version| version["name"].text())
}
