//! Syncs that are not checked, or not in time, and the modes.

use serde_json::{Value, json};
use syncgate::syntax::Json;

use super::world::{App, World, config_map};
use crate::support::*;

fn gated_by(gate: &str) -> Value {
    json!({"metadata": {"labels": {"test/gate": gate}}})
}

pub fn each_hole_is_unverified(world: &World) {
    // The stored spec has a fault, so a check of the wrong manifests would deny these syncs.
    let with_bad_source = || {
        let app = world.app("hole");
        let files = [
            ("app/all.yaml", config_map("bad", "labels: {webhook: deny}")),
            ("other/all.yaml", config_map("good", "")),
        ];
        let revision = app.repository.commit(&files.each_ref().map(|(name, text)| (*name, text.as_str())));
        (app, revision)
    };
    let goes_ahead = |app: &App, reply: Reply, reason: &str| {
        reply.ok();
        assert!(reply.warnings().concat().contains(reason), "{:?}", reply.warnings());
        app.has_event("SyncUnverified", reason);
    };

    let (app, revision) = with_bad_source();
    app.create(&revision, json!({}));
    let other = json!({"repoURL": app.repository.url(), "path": "other"});
    goes_ahead(
        &app,
        app.patch(json!({"operation": {"sync": {"revision": revision, "source": other}}})),
        "as a rollback may",
    );
    app.succeeds();
    assert_eq!(app.report(Verdict::Unverified).findings[0].code, Code::NotChecked);

    let both = json!({"spec": {"source": other}, "operation": {"sync": {"revision": revision}}, "status": {"operationState": null}});
    goes_ahead(&app, app.patch(both), "changes the spec");
    app.succeeds();
    goes_ahead(
        &app,
        app.patch(json!({"operation": {"sync": {}}, "status": {"operationState": null}})),
        "no fixed revision",
    );
    app.succeeds();
    app.syncs(json!({"retryStrategy": {"limit": 2, "refresh": true}}));
    app.has_event("SyncUnverified", "retry.refresh");
    Outcome::of(&app.report(Verdict::Unverified), "ConfigMap", "good").is(Verdict::Accepted);
    assert_eq!(app.webhook_calls(), 0);

    let (app, revision) = with_bad_source();
    let sync = json!({"operation": {"sync": {"revision": revision, "dryRun": true}}});
    let collection = world.plane.collection_of(&app.manifest("", json!({}))).unwrap();
    goes_ahead(&app, world.plane.admin().post(&collection, &app.manifest(&revision, sync.clone())), "created with");

    let (app, revision) = with_bad_source();
    let hydrator = json!({"drySource": {"repoURL": app.repository.url(), "path": "app", "targetRevision": revision},
                          "syncSource": {"path": "other", "targetBranch": "main"}});
    app.create("", json!({"spec": {"source": null, "sourceHydrator": hydrator}}));
    goes_ahead(&app, app.patch(json!({"operation": {"sync": {"revision": revision}}})), "dry source");

    let app = world.app("broken");
    // Argo CD's own message quotes the whole of an object that has no kind.
    let revision = app.commit(&(config_map("a", "") + "---\napiVersion: v1\nstringData: {password: canary}"));
    app.create(&revision, json!({}));
    let reply = app.patch(json!({"operation": {"sync": {"revision": revision}}}));
    assert!(!reply.warnings().concat().contains("canary"), "{:?}", reply.warnings());
    goes_ahead(&app, reply, "could not render");
}

pub fn the_label_selects_the_mode(world: &World) {
    let app = world.app("mode");
    app.create(&app.commit(&(config_map("typo", "") + "imutable: true\n")), json!({}));
    let set = |metadata: Value| app.patch(json!({"metadata": metadata})).ok();
    let checks = |gate: &Served| gate.process.log().matches(&format!("\"{}\"", app.name)).count();

    set(json!({"labels": {"syncgate.io/gate": "of"}}));
    app.is_denied(json!({}));
    set(json!({"labels": {"syncgate.io/gate": "warn"}}));
    app.syncs(json!({}));
    app.has_event("SyncWarning", "imutable");

    set(json!({"labels": {"syncgate.io/gate": "off"}}));
    let before = checks(&world.gate);
    app.syncs(json!({}));
    assert!(before >= 2 && checks(&world.gate) == before);

    set(json!({"labels": {"syncgate.io/gate": "enforce"}, "annotations": {"syncgate.io/waive": "unknown-field"}}));
    app.syncs(json!({}));
    app.report(Verdict::Accepted);
}

/// An Application whose check hangs until the returned function is called.
fn held<'a>(world: &'a World, gate: &str) -> (App<'a>, impl Fn() + 'a) {
    let app = world.app("slow");
    app.create(&app.commit(&config_map("slow", "labels: {webhook: slow}")), gated_by(gate));
    world.held.lock().unwrap().insert(app.name.clone());
    let namespace = app.name.clone();
    (app, move || _ = world.held.lock().unwrap().remove(&namespace))
}

pub fn a_slow_check_lets_the_sync_go_ahead(world: &World) {
    let gate = world.gate_with("hasty", &["--argocd-deadline=1s"]);
    let (app, release) = held(world, "hasty");
    app.syncs(json!({}));
    app.has_event("SyncUnverified", "deadline");
    assert_eq!(app.report_at(&gate, Verdict::Unverified).findings[0].code, Code::NotChecked);
    wait_until("the check to be abandoned", || gate.metric("syncgate_checks_running") == 0.0);
    release();
}

pub fn a_waiting_sync_is_answered_once_by_its_background_check(world: &World) {
    let flags = ["--argocd-unverified=wait", "--argocd-deadline=1s"];
    let answers = |gate: &Served| gate.process.log().matches("an answer awaits").count();
    let hold = |app: &App| world.held.lock().unwrap().insert(app.name.clone());
    let must_wait = |app: &App, request: Value| assert!(app.is_denied(request).contains("goes on in the background"));

    let gate = world.gate_with("patient", &flags);
    let (app, release) = held(world, "patient");
    // A write that conflicts with the controller's would use the answer up.
    app.reaches("compared", |live| live["status"]["sync"]["status"] == "OutOfSync");
    must_wait(&app, json!({}));
    must_wait(&app, json!({}));
    app.has_event("SyncWaiting", "next attempt");
    release();
    wait_until("the answer", || answers(&gate) == 1);
    assert_eq!((app.webhook_calls(), app.config_maps().len()), (1, 0), "both attempts shared one check");

    hold(&app);
    app.syncs(json!({}));
    // An object that is unchanged would need no dry-run.
    world.plane.admin().delete(&format!("/api/v1/namespaces/{}/configmaps/slow", app.name)).ok();
    must_wait(&app, json!({}));
    release();
    wait_until("the second answer", || answers(&gate) == 2);
    hold(&app);
    must_wait(&app, json!({"revision": app.commit(&config_map("other", "labels: {webhook: slow}"))}));
    release();

    let hole = app.patch(json!({"operation": {"sync": {}}}));
    assert!(hole.status == 400 && hole.message().contains("waits until it is verified"), "{hole:?}");
    assert!(!hole.json()["message"].text().contains('\n'));

    let gate = world.gate_with("forgetful", &[flags[0], flags[1], "--argocd-answer-ttl=0s"]);
    let (app, release) = held(world, "forgetful");
    must_wait(&app, json!({}));
    release();
    wait_until("the answer", || answers(&gate) == 1);
    hold(&app);
    must_wait(&app, json!({}));
    release();
}
