//! What really happens to a sync. Nothing here uses the code under test.

use std::time::Duration;

use serde_json::Value;
use syncgate::finding::ObjectReport;
use syncgate::syntax::{Identity, Json};

use super::scenario::{OPTIONS, RECREATE, REPLACE, Scenario, WAVE, WORKLOADS};
use crate::support::*;

const CRD: &str = "CustomResourceDefinition";
/// Argo CD's order, for the kinds in use. All others follow, by name.
const KINDS: &str = "Namespace ResourceQuota LimitRange ServiceAccount Secret ConfigMap PersistentVolumeClaim \
                     CustomResourceDefinition Role RoleBinding Service DaemonSet Pod ReplicaSet Deployment \
                     StatefulSet Job CronJob";
/// How long the server's caches get to catch up with an earlier step before a surprising answer is believed.
const CATCH_UP: Duration = Duration::from_secs(5);
/// How long a controller gets to make a Pod that it was at first refused.
const RETRIES: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub enum Fate {
    Applied,
    Refused(String),
    /// It applies, and its controller reports this failure to make a Pod.
    PodsRefused(String),
    /// A CRD applies, and drops a field of a stored object that the sync does not touch.
    DataLost,
    /// The same, but the sync tries to rewrite every such object. Whether that is harm depends on how that goes.
    DataMended,
}

impl Fate {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Applied | Self::DataMended => "applied",
            Self::Refused(_) => "refused",
            Self::PodsRefused(_) => "Pods refused",
            Self::DataLost => "data lost",
        }
    }
}

pub struct Reality<'a> {
    pub plane: &'a ControlPlane,
    pub scenario: &'a Scenario,
}

fn annotation<'a>(object: &'a Value, key: &str) -> &'a str {
    object["metadata"]["annotations"][key].text()
}

fn is_policy(object: &Value) -> bool {
    object["kind"].text().starts_with("ValidatingAdmissionPolicy")
}

impl Reality<'_> {
    /// Makes the live state.
    pub fn set_up(&self) {
        for object in self.scenario.live.iter().chain(&self.scenario.live_gates) {
            if self.write(object).is_ok() {
                self.settle(object);
            }
        }
        self.plane.await_admission(&self.scenario.live_gates);
    }

    /// Applies the sync, going on after refusals, and gives each object's fate. What was foreseen only decides how
    /// long to wait before an answer is believed.
    pub fn apply(&self, foreseen: &[ObjectReport]) -> Vec<Fate> {
        let sync = &self.scenario.sync;
        let mut fates = vec![Fate::Applied; sync.len()];
        let coloured: Vec<_> = self.scenario.live.iter().filter(|object| self.has_colour(object)).collect();
        let mut unsettled = Vec::new();
        for wave in self.order().chunk_by(|a, b| a.0 == b.0) {
            for &(_, index) in wave {
                let object = &sync[index];
                if !is_policy(object) {
                    self.plane.await_admission(&std::mem::take(&mut unsettled));
                }
                if annotation(object, OPTIONS) == RECREATE {
                    self.delete(object);
                }
                let passes = foreseen[index].verdict != Verdict::Rejected;
                poll(CATCH_UP, || (self.plane.dry_run(ENGINE, object).is_ok() == passes).then_some(()));
                match self.write(object) {
                    Ok(()) => {
                        self.settle(object);
                        unsettled.push(object.clone());
                    }
                    Err(message) => fates[index] = Fate::Refused(message),
                }
                if object["kind"] == CRD
                    && !object.to_string().contains("colour")
                    && matches!(fates[index], Fate::Applied)
                {
                    fates[index] = self.fate_of_data(&coloured);
                }
            }
            let has_new_class = wave.iter().any(|&(_, index)| sync[index]["kind"] == "PriorityClass");
            for &(_, index) in wave {
                if WORKLOADS.contains(&sync[index]["kind"].text()) && matches!(fates[index], Fate::Applied) {
                    let patience = match foreseen[index].verdict {
                        Verdict::Accepted => RETRIES,
                        _ if has_new_class => CATCH_UP,
                        _ => Duration::ZERO,
                    };
                    fates[index] = self
                        .plane
                        .await_pods(&sync[index], patience)
                        .map_or_else(Fate::PodsRefused, |()| Fate::Applied);
                }
            }
        }
        fates
    }

    /// Deletes what would go on costing time, or hold a node port.
    pub fn tear_down(&self) {
        let Scenario { live, live_gates, sync, .. } = self.scenario;
        for object in live.iter().chain(live_gates).chain(sync) {
            let kind = object["kind"].text();
            if WORKLOADS.contains(&kind) || kind == "Service" || object["apiVersion"].text().starts_with("admission") {
                self.delete(object);
            }
        }
    }

    fn delete(&self, object: &Value) {
        let path = self.plane.path_of(object).expect("it is built in");
        self.plane.admin().delete(&format!("{path}?propagationPolicy=Background"));
    }

    /// Each object's wave and position, in the order of their applies.
    fn order(&self) -> Vec<(i32, usize)> {
        let sync = &self.scenario.sync;
        let wave_of = |object: &Value| annotation(object, WAVE).parse().unwrap_or(0);
        let needs = |user: &Value, object: &Value| match object["kind"].text() {
            "Namespace" => user["metadata"]["namespace"] == object["metadata"]["name"],
            CRD => user["kind"] == "Widget",
            _ => false,
        };
        let earliest = |object| sync.iter().filter(|user| needs(user, object)).chain([object]).map(wave_of).min();
        let mut order: Vec<_> = sync.iter().filter_map(earliest).zip(0..).collect();
        order.sort_by_key(|&(wave, index): &(i32, usize)| {
            let rank = KINDS.split_whitespace().position(|kind| sync[index]["kind"] == kind);
            (wave, rank.unwrap_or(usize::MAX), sync[index]["metadata"]["name"].text())
        });
        order
    }

    /// One real apply, in the object's mode.
    fn write(&self, object: &Value) -> Result<(), String> {
        let options = annotation(object, OPTIONS);
        let is_client_side = self.scenario.client_side != options.starts_with("ServerSideApply");
        let reply = match self.plane.collection_of(object) {
            Some(collection) if options.contains(REPLACE) => {
                let (method, path) = match self.plane.get(object) {
                    Some(_) => ("PUT", format!("{collection}/{}", object["metadata"]["name"].text())),
                    None => ("POST", collection),
                };
                let headers = [("content-type", "application/json")];
                self.plane.client(ENGINE).send(
                    method,
                    &format!("{path}?fieldValidation=Strict"),
                    &headers,
                    object.to_string(),
                )
            }
            Some(_) if is_client_side && self.plane.get(object).is_some() => return self.kubectl_apply(object),
            // What kubectl sends for a new object, at a hundredth of its cost.
            Some(collection) if is_client_side => {
                let mut body = object.clone();
                body["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"] = {
                    let mut copy = object.clone();
                    copy["metadata"].as_object_mut().unwrap().entry("annotations").or_insert(serde_json::json!({}));
                    format!("{copy}\n").into()
                };
                let path = format!("{collection}?fieldManager=kubectl-client-side-apply&fieldValidation=Strict");
                self.plane.client(ENGINE).post(&path, &body)
            }
            _ => self.plane.try_apply(ENGINE, object),
        };
        if reply.is_ok() { Ok(()) } else { Err(reply.message()) }
    }

    fn kubectl_apply(&self, object: &Value) -> Result<(), String> {
        let file = self.plane.folder().write(&unique("manifest"), object.to_string());
        let output = self.plane.kubectl(ENGINE).args(["apply", "-f"]).arg(file).output().expect("kubectl");
        if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
    }

    /// Waits for the controllers to finish with a written object.
    fn settle(&self, object: &Value) {
        let stored = || self.plane.get(object).expect("it was just written");
        match object["kind"].text() {
            "Namespace" => {
                let path = format!("{}/serviceaccounts/default", self.plane.path_of(object).expect("it is built in"));
                wait_until("a default ServiceAccount", || self.plane.admin().get(&path).is_ok());
            }
            "ResourceQuota" => wait_until("a quota's status", || {
                let quota = stored();
                let status = &quota["status"];
                status["hard"] == quota["spec"]["hard"]
                    && status["hard"].entries().all(|(name, _)| status["used"][name].is_string())
            }),
            CRD => self.plane.await_crd(object),
            _ => self.plane.hasten(object),
        }
    }

    fn has_colour(&self, object: &Value) -> bool {
        object["kind"] == "Widget" && self.plane.get(object).is_some_and(|stored| stored["spec"]["colour"].is_string())
    }

    fn fate_of_data(&self, coloured: &[&Value]) -> Fate {
        let place = |object: &Value| Identity { api_version: String::new(), ..Identity::of(object) };
        let is_rewritten = |stored: &&Value| self.scenario.sync.iter().any(|object| place(object) == place(stored));
        wait_until("the server to drop the field", || !coloured.iter().any(|object| self.has_colour(object)));
        match coloured {
            [] => Fate::Applied,
            _ if coloured.iter().all(is_rewritten) => Fate::DataMended,
            _ => Fate::DataLost,
        }
    }
}
