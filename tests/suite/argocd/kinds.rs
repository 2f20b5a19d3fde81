//! Each kind of sync: a bad one applies nothing and names every fault, and the mended one applies.

use serde_json::{Value, json};
use syncgate::finding::Report;
use syncgate::syntax::Json;

use super::world::{App, World, config_map};
use crate::support::*;

const HOOK: &str = "annotations: {argocd.argoproj.io/hook: PreSync}";

fn service(port: &str) -> String {
    format!("---\napiVersion: v1\nkind: Service\nmetadata: {{name: web}}\nspec: {{ports: [{{port: {port}}}]}}\n")
}

fn account(field: &str) -> String {
    let metadata = "{name: runner, annotations: {argocd.argoproj.io/sync-wave: '5'}}";
    format!("---\napiVersion: v1\nkind: ServiceAccount\nmetadata: {metadata}\n{field}: false\n")
}

/// A good object, and three faults of three kinds in two waves.
fn bad() -> String {
    config_map("first", "")
        + &config_map("second", "labels: {webhook: deny}")
        + &service("eighty")
        + &account("automount")
}

fn mended() -> String {
    config_map("first", "") + &config_map("second", "") + &service("80") + &account("automountServiceAccountToken")
}

#[track_caller]
fn has_every_fault(report: &Report) {
    Outcome::of(report, "ConfigMap", "first").is(Verdict::Accepted);
    Outcome::of(report, "ConfigMap", "second").is(Verdict::Rejected).has_by(Code::WebhookDenied, "labels.example.com");
    Outcome::of(report, "Service", "web").is(Verdict::Rejected).has(Code::WrongType, "spec.ports[0].port");
    Outcome::of(report, "ServiceAccount", "runner").is(Verdict::Unsafe).has(Code::UnknownField, "automount");
}

#[track_caller]
fn was_stopped(app: &App, shown: &str) {
    let pointer = format!("syncgate report {}", app.name);
    for part in ["2 of 4 objects rejected, 1 unsafe", "not on my watch", "spec.ports[0].port", "automount", &pointer] {
        assert!(shown.contains(part), "{part:?} is not in: {shown}");
    }
    has_every_fault(&app.report(Verdict::Rejected));
    app.has_event("SyncRefused", "2 of 4 objects rejected");
    assert_eq!(app.config_maps(), [""; 0]);
}

#[track_caller]
fn was_applied(app: &App) {
    assert_eq!(app.config_maps(), ["first", "second"]);
    assert_eq!(app.report(Verdict::Accepted).objects.len(), 4);
}

/// `argocd app sync`, which must fail. Returns what it prints.
fn fails_in_a_terminal(app: &App, flags: &[&str]) -> String {
    let output = app.world.argocd.run(&[&["app", "sync", &app.name], flags].concat());
    assert_eq!(output.status.code(), Some(20), "{output:?}");
    String::from_utf8_lossy(&output.stderr).into()
}

pub fn manual(world: &World) {
    let app = world.app("manual");
    app.create(&app.commit(&bad()), json!({}));
    was_stopped(&app, &fails_in_a_terminal(&app, &[]));

    let printed =
        |user| syncgate().args(["report", &app.name, "-o", "json"]).args(world.gate.flags(user)).output().unwrap();
    has_every_fault(&serde_json::from_slice(&printed(ADMIN).stdout).unwrap());
    let stranger = world.plane.new_user();
    world.plane.grant(&stranger, None, "[{apiGroups: [syncgate.io], resources: [syncs], verbs: [get]}]");
    assert_eq!(printed(&stranger).status.code(), Some(2), "the report is for those who may read the Application");

    app.syncs(json!({"revision": app.commit(&mended())}));
    was_applied(&app);
}

pub fn automated(world: &World) {
    let app = world.app("automated");
    app.create(&app.commit(&bad()), json!({"spec": {"syncPolicy": {"automated": {"selfHeal": true}}}}));
    let error = |live: &Value| {
        let conditions = live["status"]["conditions"].items();
        conditions
            .iter()
            .find(|condition| condition["type"] == "SyncError")
            .map(|found| found["message"].text().to_owned())
    };
    was_stopped(&app, &error(&app.reaches("in error", |live| error(live).is_some())).unwrap());

    app.track(&app.commit(&mended()));
    app.succeeds();
    was_applied(&app);
    app.reaches("synced", |live| live["status"]["sync"]["status"] == "Synced" && error(live).is_none());

    // Self-healing selects what has drifted, and names no namespace.
    world.plane.admin().delete(&format!("/api/v1/namespaces/{}/configmaps/second", app.name)).ok();
    wait_until("the healing", || app.config_maps().len() == 2);
    wait_until("its report", || app.report(Verdict::Accepted).objects.len() == 1);
}

pub fn dry_run(world: &World) {
    let app = world.app("dry-run");
    app.create(&app.commit(&bad()), json!({}));
    was_stopped(&app, &fails_in_a_terminal(&app, &["--dry-run"]));

    let revision = app.commit(&mended());
    app.syncs(json!({"revision": revision, "dryRun": true}));
    assert!(app.config_maps().is_empty());
    app.syncs(json!({"revision": revision}));
    was_applied(&app);
}

pub fn selective(world: &World) {
    let app = world.app("selective");
    let others = config_map("unselected", "labels: {webhook: deny}")
        + &config_map("hook", &format!("labels: {{webhook: deny}}, {HOOK}"));
    app.create(&app.commit(&(bad() + &others)), json!({}));
    let selected = [("ConfigMap", "first"), ("ConfigMap", "second"), ("Service", "web"), ("ServiceAccount", "runner")];
    let resources = selected.map(|(kind, name)| json!({"kind": kind, "name": name, "namespace": app.name}));
    was_stopped(&app, &app.is_denied(json!({"resources": resources})));

    let revision = app.commit(&(mended() + &others));
    app.syncs(json!({"revision": revision, "resources": resources}));
    was_applied(&app);

    // A whole sync runs the hook, unless its strategy is `apply`.
    assert!(app.is_denied(json!({"revision": revision})).contains("2 of 6 objects rejected"));
    assert!(
        app.is_denied(json!({"revision": revision, "strategy": {"apply": {}}})).contains("1 of 5 objects rejected")
    );
}

pub fn local(world: &World) {
    let app = world.app("local");
    app.create(&app.commit(&config_map("in-git", "")), json!({}));
    let request = |yaml: &str| json!({"manifests": Vec::from_iter(documents(yaml).iter().map(Value::to_string))});
    was_stopped(&app, &app.is_denied(request(&bad())));
    app.syncs(request(&mended()));
    was_applied(&app);

    // These values are not hidden, so they are checked, and must show nowhere.
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: pull}, type: kubernetes.io/dockerconfigjson,
                   stringData: {.dockerconfigjson: hunter2-canary}}";
    let denial = app.is_denied(request(secret));
    let report = app.report(Verdict::Rejected);
    Outcome::of(&report, "Secret", "pull").says(Code::InvalidValue, "JSON").lacks(Code::HiddenValues);
    assert!(!format!("{denial}{report:?}{}", world.gate.process.log()).contains("hunter2"));
}

pub fn multi_source(world: &World) {
    let app = world.app("multi-source");
    let second = argocd::Repository::create();
    // The second source overrides an object of the first, which is no fault.
    let first_revision = app.commit(&config_map("first", "labels: {webhook: deny}"));
    let source = |url: String, revision: &str| json!({"repoURL": url, "path": "app", "targetRevision": revision});
    let sources = [
        source(app.repository.url(), &first_revision),
        source(second.url(), &second.commit(&[("app/all.yaml", &bad())])),
    ];
    app.create("", json!({"spec": {"source": null, "sources": sources}}));
    was_stopped(&app, &app.is_denied(json!({})));

    let revision = second.commit(&[("app/all.yaml", &mended())]);
    app.check(&format!("2={revision}")).is(Verdict::Accepted);
    app.syncs(json!({"sourcePositions": [2], "revisions": [revision]}));
    was_applied(&app);
}

pub fn from_the_command_line(world: &World) {
    let app = world.app("branch");
    app.commit(&mended());
    app.repository.git(&["switch", "--create", "topic"]);
    app.commit(&bad());
    app.create("main", json!({}));
    wait_until("Argo CD to know it", || world.argocd.admin.get(&format!("/api/v1/applications/{}", app.name)).is_ok());

    has_every_fault(&app.check("topic").is(Verdict::Rejected).report);
    app.check("main").is(Verdict::Accepted);
    assert!(app.config_maps().is_empty());

    let offline = |more: &[&str]| {
        let mut command = syncgate();
        let output = command.args(["check", "--offline"]).args(world.argocd.flags()).args(more).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
    };
    let (code, text) = offline(&["--argocd-app", &format!("argocd/{}", app.name), "--revision=topic"]);
    assert!(code == 1 && text.contains(r#""port": "eighty""#), "{text}");
    let (code, text) = offline(&["--argocd-app", &app.name, "--revision=no-such-branch"]);
    assert!(code == 2 && text.contains("could not render") && text.contains("no such revision"), "{text}");
    let (code, text) = offline(&["--argocd-app=no-such-app"]);
    assert!(code == 2 && text.contains("cannot read the Application no-such-app"), "{text}");
}
