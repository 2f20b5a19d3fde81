//! The gate applies as Argo CD does. Where it lets a sync through, Argo CD's own success is the proof.

use serde_json::{Value, json};
use syncgate::syntax::Json;

use super::world::{App, World, config_map};
use crate::support::*;

fn with_options(options: &[&str]) -> Value {
    json!({"spec": {"syncPolicy": {"syncOptions": options}}})
}

fn await_comparison(app: &App, revision: &str, status: &str) -> Value {
    app.reaches(status, |live| {
        live["status"]["sync"]["revision"] == revision && live["status"]["sync"]["status"] == status
    })
}

pub fn options_follow_the_operation_and_then_the_object(world: &World) {
    let app = world.app("options");
    let large = |metadata: &str| config_map("large", metadata).replace("a: b", &format!("a: {}", "b".repeat(300_000)));
    let is_too_large = |request: Value| {
        app.is_denied(request);
        Outcome::of(&app.report(Verdict::Rejected), "ConfigMap", "large").has(Code::TooLarge, "metadata.annotations");
    };
    app.create(&app.commit(&large("")), with_options(&["ServerSideApply=true"]));
    // The request's options replace the Application's.
    is_too_large(json!({"syncOptions": {"items": ["Validate=true"]}}));
    app.syncs(json!({}));
    app.report(Verdict::Accepted);
    is_too_large(
        json!({"revision": app.commit(&large("annotations: {argocd.argoproj.io/sync-options: ServerSideApply=false}"))}),
    );

    let frozen = |value: &str| config_map("frozen", "").replace("a: b", value) + "immutable: true\n";
    let client_side = json!({"items": ["Validate=true"]});
    app.syncs(json!({"revision": app.commit(&frozen("a: old")), "syncOptions": client_side}));
    let revision = app.commit(&frozen("a: new"));
    assert!(app.is_denied(json!({"revision": revision, "syncOptions": client_side})).contains("cannot change"));
    app.syncs(json!({"revision": revision, "syncOptions": client_side, "strategy": {"hook": {"force": true}}}));
}

pub fn the_namespace_is_created_with_its_metadata(world: &World) {
    let app = world.app("namespace");
    let namespace = format!("{}-new", app.name);
    let pod = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec:
      selector: {matchLabels: {app: web}}
      template: {metadata: {labels: {app: web}}, spec: {hostNetwork: true, containers: [{name: web, image: web}]}}\n";
    app.create(&app.commit(pod), json!({"spec": {"destination": {"namespace": namespace}}}));
    app.is_denied(json!({}));
    Outcome::of(&app.report(Verdict::Rejected), "Deployment", "web").says(Code::MissingNamespace, &namespace);

    let enforce = |level: &str| {
        let metadata = json!({"labels": {"pod-security.kubernetes.io/enforce": level}});
        let policy = json!({"syncOptions": ["CreateNamespace=true"], "managedNamespaceMetadata": metadata});
        app.patch(json!({"spec": {"syncPolicy": policy}})).ok();
    };
    enforce("baseline");
    assert!(app.is_denied(json!({})).contains("hostNetwork"));
    Outcome::of(&app.report(Verdict::Unsafe), "Deployment", "web").has_by(Code::PodsRefused, "PodSecurity");
    assert_eq!(world.plane.admin().get(&format!("/api/v1/namespaces/{namespace}")).status, 404);
    enforce("privileged");
    app.syncs(json!({}));
}

pub fn a_prune_can_be_denied(world: &World) {
    let app = world.app("prune");
    let stays = config_map("stays", "");
    let spared =
        config_map("spared", "labels: {webhook: keep}, annotations: {argocd.argoproj.io/sync-options: Prune=false}");
    let guarded = config_map("guarded", "labels: {webhook: keep}");
    let first = app.commit(&[&*stays, &spared, &guarded, &config_map("goes", "")].concat());
    app.create(&first, with_options(&["PrunePropagationPolicy=background"]));
    app.syncs(json!({}));
    await_comparison(&app, &first, "Synced");

    let revision = app.commit(&stays);
    assert!(app.is_denied(json!({"revision": revision, "prune": true})).contains("1 of 4 objects rejected"));
    Outcome::of(&app.report(Verdict::Rejected), "ConfigMap", "guarded").says(Code::WebhookDenied, "this one stays");
    assert_eq!(app.config_maps().len(), 4);

    app.syncs(json!({"revision": revision}));
    app.syncs(json!({"revision": app.commit(&(stays + &guarded)), "prune": true}));
    assert_eq!(app.config_maps(), ["guarded", "spared", "stays"]);
}

pub fn hidden_values_never_refuse_a_secret(world: &World) {
    let secret =
        |name: &str, rest: &str| format!("---\napiVersion: v1\nkind: Secret\nmetadata: {{name: {name}}}\n{rest}\n");
    let good =
        secret("pull", "type: kubernetes.io/dockerconfigjson\nstringData: {.dockerconfigjson: '{\"auths\": {}}'}")
            + &secret("frozen", "immutable: true\ndata: {password: aHVudGVyMg==}");
    for options in ["ServerSideApply=true", "ServerSideApply=false"] {
        let app = world.app("secrets");
        app.create(&app.commit(&good), with_options(&[options]));
        // The second time, they exist.
        for _ in 0..2 {
            app.syncs(json!({}));
            let report = app.report(Verdict::Accepted);
            for name in ["pull", "frozen"] {
                Outcome::of(&report, "Secret", name).has(Code::HiddenValues, "data");
            }
        }

        // What is wrong whatever the values are is still refused. A webhook's denial may be of the stand-in.
        let bad = good.replace("password:", "renamed:")
            + &secret("half", "type: kubernetes.io/tls\nstringData: {tls.crt: a}")
            + &secret("judged, labels: {webhook: deny}", "stringData: {a: b}");
        app.is_denied(json!({"revision": app.commit(&bad)}));
        let report = app.report(Verdict::Rejected);
        Outcome::of(&report, "Secret", "frozen").has(Code::ImmutableField, "data.renamed");
        Outcome::of(&report, "Secret", "half").says(Code::MissingField, "tls.key");
        Outcome::of(&report, "Secret", "judged").is(Verdict::Unverified);
    }
}

pub fn a_kind_that_may_come_later_is_unverified(world: &World) {
    let app = world.app("later");
    app.create(&app.commit("apiVersion: later.example.com/v1\nkind: Later\nmetadata: {name: one}\n"), json!({}));
    app.is_denied(json!({}));
    app.sync(json!({"dryRun": true, "syncOptions": {"items": ["SkipDryRunOnMissingResource=true"]}})).ok();
    Outcome::of(&app.report(Verdict::Unverified), "Later", "one").has(Code::UnknownKind, "kind");
}

pub fn a_stalled_diff_is_predicted(world: &World) {
    let app = world.app("stall");
    let objects_with = |fields: Value| {
        let properties: Value = fields.entries().map(|(name, _)| (name, json!({"type": "integer"}))).collect();
        let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": properties}}});
        let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
        let spec = json!({"group": "stall.example.com", "scope": "Namespaced", "versions": [version],
                          "names": {"kind": "Queue", "plural": "queues"}});
        let kind = "CustomResourceDefinition";
        [
            objects::object("apiextensions.k8s.io/v1", kind, "", "queues.stall.example.com", json!({"spec": spec})),
            objects::object("stall.example.com/v1", "Queue", "", "orders", json!({"spec": fields})),
        ]
    };
    let before = objects_with(json!({"size": 1}));
    // On a busy machine, Argo CD does not wait long enough for a new CRD to be served.
    world.plane.apply_all(&before[..1]);
    let first = app.commit(&manifest(&before));
    app.create(&first, with_options(&["ServerSideApply=true"]));
    app.syncs(json!({}));
    await_comparison(&app, &first, "Synced");

    let second = app.commit(&manifest(&objects_with(json!({"size": 1, "shards": 2}))));
    app.check(&second).is(Verdict::Rejected).object("Queue", "orders").has(Code::DiffStalls, "spec.shards");
    assert!(app.is_denied(json!({"revision": second})).contains("commit the CRD first"));

    // The prediction comes true, once Argo CD has learnt the first schema. The way round is not barred.
    world.argocd.admin.post("/api/v1/clusters/in-cluster/invalidate-cache?id.type=name", &json!({})).ok();
    app.track(&second);
    wait_until("the diff to fail", || {
        let refreshed = world.argocd.admin.get(&format!("/api/v1/applications/{}?refresh=hard", app.name)).json();
        refreshed["status"]["conditions"].to_string().contains("shards")
    });
    await_comparison(&app, &second, "Unknown");
    app.syncs(json!({}));
    app.has_event("SyncWarning", "spec.shards");
}
