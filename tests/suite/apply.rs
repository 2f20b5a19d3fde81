//! Our two kinds of apply against the real server and the real kubectl, on random histories of shared objects.
//!
//! The server also defaults and validates, so what we predict goes through a dry-run PUT before it is compared.

mod revisions;

use std::collections::BTreeSet;
use std::sync::Arc;

use revisions::{Revisions, widgets};
use serde_json::{Value, json};
use syncgate::schema::builtin::Builtins;
use syncgate::schema::{Kind, Method, Origin, Write, merge, patch};
use syncgate::syntax::{FieldPath, Json, Version};

use crate::schemas::published;
use crate::support::*;

const REVISIONS: usize = 5;

/// One object whose history is played out.
struct Subject {
    kind: Arc<Kind>,
    identity: Value,
    path: String,
    revisions: Revisions,
    server: Client,
}

fn release() -> Version {
    kubernetes_release().parse().unwrap()
}

/// For each seed a Deployment, a PodDisruptionBudget and a custom resource. The seed is in their names.
fn subjects(plane: &ControlPlane, quick_count: u64) -> Vec<Subject> {
    let namespace = plane.namespace("apply");
    let group = format!("{namespace}.example.com");
    plane.apply_all(&[widgets(&group)]);
    let builtin = |api_version, kind| Builtins::nearest(release()).kind(api_version, kind).unwrap().clone();
    let widget = published(plane, ADMIN, &format!("{group}/v1")).kind("Widget").unwrap();
    let kinds = [builtin("apps/v1", "Deployment"), builtin("policy/v1", "PodDisruptionBudget"), widget];
    let seeds = test_seed()..test_seed() + test_count(quick_count);
    let subjects = seeds.flat_map(|seed| kinds.clone().map(|kind| (seed, kind))).map(|(seed, kind)| {
        let api_version = format!("{}/{}", kind.group, kind.version);
        let metadata = json!({"name": format!("seed-{seed}"), "namespace": namespace});
        Subject {
            path: format!("/apis/{api_version}/namespaces/{namespace}/{}/seed-{seed}", kind.plural),
            identity: json!({"apiVersion": api_version, "kind": kind.kind, "metadata": metadata}),
            kind,
            revisions: Revisions(fastrand::Rng::with_seed(seed)),
            server: plane.admin(),
        }
    });
    subjects.collect()
}

impl Subject {
    fn draw(&mut self) -> Value {
        self.revisions.of(&self.identity)
    }

    fn stored(&self) -> Option<Value> {
        Some(self.server.get(&self.path)).filter(Reply::is_ok).map(|reply| reply.json())
    }

    fn send(&self, method: &str, content_type: &str, query: &str, body: &Value) -> Reply {
        let headers = [("content-type", &*format!("application/{content_type}"))];
        self.server.send(method, &format!("{}?fieldValidation=Strict&{query}", self.path), &headers, body.to_string())
    }

    fn server_apply(&self, manifest: &Value, manager: &str, force: bool) -> Reply {
        self.send("PATCH", "apply-patch+yaml", &format!("fieldManager={manager}&force={force}"), manifest)
    }

    /// What the server would store for an object, or `None` if it refuses it.
    fn settled(&self, object: &Value) -> Option<Value> {
        content(&self.send("PUT", "json", "dryRun=All", object))
    }

    /// Now and then, a write by somebody else. It does not matter whether it succeeds.
    fn drift(&mut self) {
        let other = self.draw();
        match self.revisions.0.u8(..5) {
            0 => drop(self.server_apply(&other, "operator", true)),
            1 => drop(self.send("PATCH", "merge-patch+json", "fieldManager=editor", &other)),
            _ => {}
        }
    }
}

fn content(reply: &Reply) -> Option<Value> {
    reply.is_ok().then(|| without_bookkeeping(reply.json()))
}

fn without_bookkeeping(mut object: Value) -> Value {
    for name in ["managedFields", "resourceVersion", "generation", "uid", "creationTimestamp"] {
        object["metadata"].as_object_mut().unwrap().remove(name);
    }
    object
}

#[track_caller]
fn assert_same(ours: &Option<Value>, real: &Option<Value>, manifest: &Value, stored: &Value) {
    let [ours, real] = [ours, real].map(|object| object.clone().unwrap_or_default());
    let difference = json_patch::diff(&ours, &real);
    assert!(ours == real, "from ours to the real one: {difference}\nmanifest: {manifest}\nstored: {stored}");
}

/// The server writes `.spec.ports[name="a"].note` where we write an index, so conflicts compare by their last step.
fn last_steps(paths: impl Iterator<Item = String>) -> BTreeSet<String> {
    paths.map(|path| path.trim_end_matches(']').rsplit(['.', '[']).next().unwrap().to_owned()).collect()
}

#[test]
fn server_side_apply_stores_and_conflicts_as_predicted() {
    let (mut stores, mut conflicts) = (0, 0);
    for mut subject in subjects(ControlPlane::shared(), 12) {
        if subject.revisions.0.bool() {
            // An object that client-side apply created.
            let mut first = subject.draw();
            patch::annotate(&mut first);
            let collection = subject.path.rsplit_once('/').unwrap().0;
            subject.server.post(&format!("{collection}?fieldManager=kubectl-client-side-apply"), &first);
        }
        for _ in 0..REVISIONS {
            subject.drift();
            let manifest = subject.draw();
            let is_tracked = |stored: &Value| !stored["metadata"]["managedFields"].items().is_empty();
            let Some(stored) = subject.stored().filter(is_tracked) else {
                subject.server_apply(&manifest, "kubectl", true);
                continue;
            };
            let write = Write {
                method: Method::ServerApply,
                manager: "kubectl",
                force_conflicts: false,
                strict: true,
                old: Some(&stored),
                version: release(),
            };
            let mut findings = Vec::new();
            let merged = merge::apply(&subject.kind, manifest.clone(), &stored, &write, &mut findings);
            let ours = subject.settled(&merged);

            let mut reply = subject.server_apply(&manifest, "kubectl", false);
            let causes = if reply.status == 409 { reply.json()["details"]["causes"].take() } else { Value::Null };
            assert_eq!(
                last_steps(findings.iter().flat_map(|finding| &finding.field).map(FieldPath::to_string)),
                last_steps(causes.items().iter().map(|cause| cause["field"].text().into())),
                "{findings:?}\n{causes}\nmanifest: {manifest}\nstored: {stored}"
            );
            if reply.status == 409 {
                conflicts += 1;
                reply = subject.server_apply(&manifest, "kubectl", true);
            }
            // A PUT prunes the nulls for which an apply is refused.
            if reply.status == 422 && reply.message().contains("\"null\"") {
                let causes = reply.json()["details"]["causes"].take();
                let field = FieldPath::parse(causes[0]["field"].text());
                assert!(field.get(&merged).is_none_or(Value::is_null), "{causes}\nmerged: {merged}");
                continue;
            }
            assert_same(&ours, &content(&reply), &manifest, &stored);
            stores += usize::from(reply.is_ok());
        }
    }
    eprintln!("{stores} applies stored, {conflicts} after a conflict");
    assert!(stores > 0 && conflicts > 0);
}

#[test]
fn client_side_apply_stores_what_kubectl_does() {
    let plane = ControlPlane::shared();
    let mut subjects = subjects(plane, 12);
    let folder = tempfile::tempdir().unwrap();
    let mut patches = 0;
    for _ in 0..REVISIONS {
        let mut predictions = Vec::new();
        for subject in &mut subjects {
            let (manifest, stored) = (subject.draw(), subject.stored());
            let ours = predict_client_side(subject, &manifest, stored.as_ref());
            patches += usize::from(ours.is_some() && stored.is_some());
            predictions.push((manifest, ours.or(stored.clone().map(without_bookkeeping)), stored));
        }
        let file = folder.path().join("revision.json");
        std::fs::write(&file, manifest(predictions.iter().map(|(manifest, ..)| manifest))).unwrap();
        // kubectl carries on past the objects that are refused, and leaves them as they were.
        plane.kubectl(ADMIN).args(["apply", "--filename"]).arg(&file).output().unwrap();
        for (subject, (manifest, ours, stored)) in subjects.iter_mut().zip(predictions) {
            assert_same(&ours, &subject.stored().map(without_bookkeeping), &manifest, &stored.unwrap_or_default());
            subject.drift();
        }
    }
    eprintln!("{patches} patches stored");
    assert!(patches > 0);
}

/// What our request stores, or `None` if it changes nothing or is refused. Patching locally must give the same.
fn predict_client_side(subject: &Subject, manifest: &Value, stored: Option<&Value>) -> Option<Value> {
    let mut annotated = manifest.clone();
    patch::annotate(&mut annotated);
    let Some(stored) = stored else {
        patch::drop_nulls(&mut annotated);
        let collection = subject.path.rsplit_once('/').unwrap().0;
        return content(&subject.server.post(&format!("{collection}?dryRun=All"), &annotated));
    };
    let patch = patch::three_way(&subject.kind, &annotated, stored).ok()??;
    let content_type = match subject.kind.origin {
        Origin::Builtin => "strategic-merge-patch+json",
        Origin::Custom => "merge-patch+json",
    };
    let patched = content(&subject.send("PATCH", content_type, "dryRun=All", &patch));
    assert_same(&subject.settled(&patch::apply(&subject.kind, &patch, stored)), &patched, &patch, stored);
    patched
}
