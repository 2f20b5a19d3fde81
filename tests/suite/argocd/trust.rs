//! The gate stays inside the Application's project, cluster and identity, and tells nothing of live objects.

use serde_json::{Value, json};
use syncgate::finding::Stage;

use super::world::{World, config_map, labelled_objects};
use crate::support::argocd::NAMESPACE;
use crate::support::objects::{merged, object};
use crate::support::*;

/// Creates or changes a project that permits one namespace and no cluster-scoped kind, and waits for Argo CD to see it.
fn set_project(world: &World, name: &str, more: Value) {
    let mark = unique("state");
    let spec = json!({"description": mark, "sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": name}]});
    world.plane.apply_all(&[object(
        "argoproj.io/v1alpha1",
        "AppProject",
        NAMESPACE,
        name,
        json!({"spec": merged(spec, &more)}),
    )]);
    let seen = || world.argocd.admin.get(&format!("/api/v1/projects/{name}/detailed")).json();
    wait_until("the project", || seen()["project"]["spec"]["description"] == mark);
}

pub fn the_project_comes_first(world: &World) {
    let (app, elsewhere) = (world.app("project"), world.app("elsewhere"));
    set_project(world, &app.name, json!({"namespaceResourceBlacklist": [{"group": "", "kind": "Secret"}]}));
    let inside = config_map("inside", "labels: {webhook: allow}");
    let manifests = [
        &*inside,
        &config_map("outside", &format!("namespace: {}, labels: {{webhook: allow}}", elsewhere.name)),
        "---\n{apiVersion: v1, kind: Secret, metadata: {name: banned, labels: {webhook: allow}}}\n",
        "---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: unlisted}}\n",
        &config_map("Misnamed", ""),
    ];
    let spec = json!({"project": app.name, "syncPolicy": {"syncOptions": ["CreateNamespace=true"]}});
    app.create(&app.commit(&manifests.concat()), json!({"spec": spec}));
    assert!(app.is_denied(json!({})).contains("4 of 5 objects rejected"));
    let report = app.report(Verdict::Rejected);
    Outcome::of(&report, "ConfigMap", "outside").has(Code::ProjectForbids, "metadata.namespace");
    Outcome::of(&report, "Secret", "banned").has(Code::ProjectForbids, "kind");
    Outcome::of(&report, "ClusterRole", "unlisted").has(Code::ProjectForbids, "kind");
    Outcome::of(&report, "ConfigMap", "Misnamed").has(Code::InvalidValue, "metadata.name");
    assert_eq!((app.webhook_calls(), elsewhere.webhook_calls()), (0, 0));

    // The namespace exists, so `CreateNamespace=true` needs no right to it.
    let revision = app.commit(&inside);
    app.syncs(json!({"revision": revision}));

    app.patch(json!({"spec": {"destination": {"namespace": elsewhere.name}}})).ok();
    let denial = app.patch(json!({"operation": {"sync": {"revision": revision}}})).message();
    assert!(denial.contains(&format!("does not permit the namespace \"{}\"", elsewhere.name)), "{denial}");
    assert_eq!(elsewhere.webhook_calls(), 0);
}

pub fn a_reply_holds_no_live_value(world: &World) {
    let app = world.app("discreet");
    let echoed = config_map("echoed", &format!("namespace: {}, labels: {{webhook: echo}}", app.name));
    world.plane.apply(&echoed.replace("a: b", "a: live-canary"));
    let revision = app.commit(&echoed);
    app.create(&revision, json!({}));
    let denial = app.is_denied(json!({}));
    assert!(denial.contains(r#"it holds "***" now, not "b""#), "{denial}");
    Outcome::of(&app.report(Verdict::Rejected), "ConfigMap", "echoed").says(Code::WebhookDenied, "live-canary");

    // A review whose old object is not the live one, as when the spec has changed since, is not checked.
    let calls = app.webhook_calls();
    let stale = merged(app.live(), &json!({"spec": {"project": "former"}}));
    let started = merged(stale.clone(), &json!({"operation": {"sync": {"revision": revision}}}));
    let response = world.gate.admit(&review_of(ENGINE, &started, &stale));
    assert!(response["warnings"].to_string().contains("not the live Application"), "{response}");
    assert_eq!(app.webhook_calls(), calls);
    app.report(Verdict::Rejected);
}

pub fn other_clusters_are_mapped_or_checked_offline(world: &World) {
    let remote = ControlPlane::start();
    let webhook =
        Webhook::start(|request| if request["name"] == "unwelcome" { deny("not over here") } else { allow() });
    remote.apply_all(&[labelled_objects(&webhook)]);
    let kubeconfig = format!("--argocd-kubeconfig={}", remote.kubeconfig(ENGINE).display());
    let gate = world.gate_with("mapping", &["--argocd-cluster=mapped=test", &kubeconfig]);
    // The local cluster would deny this one, and the remote one the other.
    let (welcome, unwelcome) =
        (config_map("welcome", "labels: {webhook: deny}"), config_map("unwelcome", "labels: {webhook: any}"));

    for (cluster, host) in [("mapped", "127.0.0.1"), ("unmapped", "localhost")] {
        let config =
            json!({"bearerToken": remote.token(ENGINE), "tlsClientConfig": {"caData": remote.authority().bundle()}});
        let app = world.app(cluster);
        // Argo CD then watches one namespace only, which is quicker.
        let data = json!({"name": cluster, "server": remote.url().replace("127.0.0.1", host), "config": config.to_string(), "namespaces": app.name});
        let fields = json!({"metadata": {"labels": {"argocd.argoproj.io/secret-type": "cluster"}}, "stringData": data});
        remote.apply_all(&[object("v1", "Namespace", "", &app.name, json!({}))]);
        world.plane.apply_all(&[object("v1", "Secret", NAMESPACE, cluster, fields)]);
        wait_until("the cluster", || {
            world.argocd.admin.get("/api/v1/clusters").text.contains(&format!("\"{cluster}\""))
        });

        let patch = json!({"metadata": {"labels": {"test/gate": "mapping"}}, "spec": {"destination": {"server": null, "name": cluster}}});
        let revision = app.commit(&[&*welcome, &unwelcome, &config_map("Misnamed", "")].concat());
        app.create(&revision, patch);
        app.is_denied(json!({}));
        let report = app.report_at(&gate, Verdict::Rejected);
        let is_mapped = cluster == "mapped";
        assert_eq!(report.offline, !is_mapped);
        assert_eq!(
            Outcome::of(&report, "ConfigMap", "welcome").is(Verdict::Accepted).0.checked.contains(&Stage::DryRun),
            is_mapped
        );
        Outcome::of(&report, "ConfigMap", "unwelcome").is(if is_mapped {
            Verdict::Rejected
        } else {
            Verdict::Accepted
        });
        assert_eq!(report.findings.iter().any(|finding| finding.code == Code::PartlyChecked), !is_mapped);
        // Without --context, the command line does not take the current cluster for it either.
        assert!(app.check(&revision).report.offline);

        app.syncs(json!({"revision": app.commit(&welcome)}));
        assert!(remote.get(&object("v1", "ConfigMap", &app.name, "welcome", json!({}))).is_some());
        assert_eq!(app.webhook_calls(), 0);
    }
}

pub fn the_projects_account_is_impersonated(world: &World) {
    let app = world.app("impersonated");
    let accounts = json!([{"server": "*", "namespace": "*", "defaultServiceAccount": "deployer"}]);
    set_project(world, &app.name, json!({"destinationServiceAccounts": accounts}));
    let setting = json!({"data": {"application.sync.impersonation.enabled": "true"}});
    world.plane.admin().merge_patch("/api/v1/namespaces/argocd/configmaps/argocd-cm", &setting).ok();
    wait_until("the setting", || world.argocd.admin.get("/api/v1/settings").json()["impersonationEnabled"] == true);
    let grant = |user: &str, resource: &str, verbs: &str| {
        world.plane.grant(
            user,
            Some(&app.name),
            &format!("[{{apiGroups: [''], resources: [{resource}], verbs: [{verbs}]}}]"),
        );
    };
    let deployer = format!("system:serviceaccount:{}:deployer", app.name);
    grant(&world.gate_user, "serviceaccounts", "impersonate");
    grant(&deployer, "configmaps", "get");

    app.create(&app.commit(&config_map("one", "")), json!({"spec": {"project": app.name}}));
    app.is_denied(json!({}));
    Outcome::of(&app.report(Verdict::Rejected), "ConfigMap", "one").says(Code::Forbidden, &deployer);
    grant(&deployer, "configmaps", "create");
    app.syncs(json!({}));
}
