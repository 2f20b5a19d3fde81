//! The chart from install to removal, failing closed, with the Argo CD gate on and a supplied certificate.

use serde_json::{Value, json};
use syncgate::syntax::{Identity, Json};

use super::replica::{Place, Replica, token_of};
use super::{assert_restricted, configuration, definition, helm, output_of, shipped, widget};
use crate::support::*;

const CONTROLLER: &str = "system:serviceaccount:argocd:argocd-application-controller";
/// A writer that the chart's values name, and one that they do not. Neither may stage every sync.
const LISTED: &str = USERS[0];
const OPERATOR: &str = USERS[1];

#[test]
fn the_chart_holds_up_only_what_it_reviews_and_upgrades_without_drift() {
    let (plane, home) = (ControlPlane::start(), Scratch::create());
    prepare(&plane);
    home.write("ca.crt", plane.authority().pem());
    // No Argo CD runs here. What answers in its place refuses the token.
    let values = json!({
        "argocd": {"enabled": true, "server": plane.url()}, "certificate": {"source": "supplied"},
        "webhook": {"failurePolicy": "Fail", "writers": [LISTED], "exemptNamespaces": ["exempt"]},
    });
    home.write("values.yaml", values.to_string());
    let release = |verb: &str| {
        let mut command = helm(&home);
        command.args([verb, "syncgate", "-n", "gate", "--kubeconfig"]).arg(plane.kubeconfig(ENGINE));
        if verb != "uninstall" {
            command.arg(shipped("deploy/chart")).args(["-f", "values.yaml", "--set-file", "certificate.ca=ca.crt"]);
        }
        output_of(&mut command);
    };
    release("install");
    plane.await_admission(&[configuration(&plane)]);

    // Nothing serves yet, so each write that a webhook matches fails, naming it.
    only_custom_resources_of_syncs_are_held_up(&plane);
    no_built_in_group_is_held_up(&plane);
    only_applications_that_start_a_sync_are_held_up(&plane);
    the_gate_may_act_as_the_controller_alone(&plane);

    let deployment = plane.admin().get("/apis/apps/v1/namespaces/gate/deployments/syncgate").ok();
    let replica = Replica::start(&plane, &deployment, Place::Service);
    wait_until("the API server to reach syncgate", || plane.try_apply(ENGINE, &widget(1)).is_ok());
    replica.assert_untroubled();
    a_sync_that_the_gate_cannot_fetch_goes_ahead_with_an_event(&plane);
    assert_restricted(&plane, &deployment);

    let before = configuration(&plane);
    release("upgrade");
    assert_eq!(configuration(&plane)["metadata"]["generation"], before["metadata"]["generation"]);
    release("uninstall");
    assert_eq!(plane.get(&before), None);
}

/// Makes what the chart expects to find: namespaces, Argo CD's account, two Secrets, and some custom kinds.
fn prepare(plane: &ControlPlane) {
    let (issued, ca) = (plane.authority().issue(&["syncgate.gate.svc"]), plane.authority().pem());
    let secret = |name, data| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": "gate"}, "stringData": data});
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    for name in ["gate", "argocd", "exempt"] {
        plane.apply_all(&[json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})]);
    }
    plane.apply(
        "{apiVersion: v1, kind: ServiceAccount, metadata: {name: argocd-application-controller, namespace: argocd}}",
    );
    plane.apply_all(&[
        secret("syncgate-tls", json!({"tls.crt": issued.certificate, "tls.key": issued.key})),
        secret("syncgate-argocd", json!({"token": "unused", "ca.crt": ca})),
        definition("example.com", "v1", "Widget", anything.clone()),
        definition("gateway.networking.k8s.io", "v1", "Gateway", anything.clone()),
        definition("argoproj.io", "v1alpha1", "Application", anything),
    ]);
    for user in [LISTED, OPERATOR] {
        plane.grant(user, None, "[{apiGroups: [example.com], resources: ['*'], verbs: ['*']}]");
    }
}

/// The webhook that a write failed to call. Panics if it failed for another reason.
#[track_caller]
fn held_by(reply: Reply) -> Option<String> {
    let name = reply
        .message()
        .split_once("failed calling webhook \"")
        .and_then(|(_, rest)| rest.split_once(".syncgate.io\"").map(|(name, _)| name.to_owned()));
    assert!(reply.is_ok() || name.is_some(), "{}", reply.text);
    name
}

/// A new Widget, with a JSON merge patch.
fn changed(patch: Value) -> Value {
    let mut object = widget(1);
    json_patch::merge(&mut object, &patch);
    object
}

fn only_custom_resources_of_syncs_are_held_up(plane: &ControlPlane) {
    let labelled = |key: &str| changed(json!({"metadata": {"annotations": null, "labels": {key: "shop"}}}));
    let within = |namespace: &str| changed(json!({"metadata": {"namespace": namespace}}));
    let by_helm = json!({"argocd.argoproj.io/tracking-id": null, "meta.helm.sh/release-name": "shop"});
    for (user, object) in [
        (ENGINE, widget(1)),
        (LISTED, widget(1)),
        (ENGINE, changed(json!({"apiVersion": "gateway.networking.k8s.io/v1", "kind": "Gateway"}))),
        (ENGINE, changed(json!({"metadata": {"annotations": by_helm}}))),
        (ENGINE, labelled("kustomize.toolkit.fluxcd.io/name")),
        (ENGINE, labelled("helm.toolkit.fluxcd.io/name")),
        (ENGINE, labelled("argocd.argoproj.io/instance")),
        (ENGINE, labelled("app.kubernetes.io/instance")),
    ] {
        assert_eq!(held_by(plane.try_apply(user, &object)).as_deref(), Some("resources"), "{user}: {object}");
    }
    let stored = widget(1);
    for (user, object) in [
        (OPERATOR, stored.clone()),
        (ENGINE, labelled("team")),
        (ENGINE, changed(json!({"metadata": {"annotations": null}}))),
        (ENGINE, within("kube-system")),
        (ENGINE, within("kube-node-lease")),
        (ENGINE, within("gate")),
        (ENGINE, within("exempt")),
    ] {
        assert_eq!(held_by(plane.try_apply(user, &object)), None, "{user}: {object}");
    }
    let (engine, path) = (plane.client(ENGINE), plane.path_of(&stored).unwrap());
    assert_eq!(held_by(engine.merge_patch(&path, &json!({"spec": {"size": 2}}))).as_deref(), Some("resources"));
    assert_eq!(held_by(engine.merge_patch(&format!("{path}/status"), &json!({"status": {"ready": true}}))), None);
    assert_eq!(held_by(engine.delete(&path)), None);
}

fn no_built_in_group_is_held_up(plane: &ControlPlane) {
    let tracked = |yaml: &str| {
        let mut object = document(yaml);
        object["metadata"] = widget(1)["metadata"].take();
        object
    };
    for object in [
        tracked("{apiVersion: v1, kind: ConfigMap}"),
        tracked("{apiVersion: policy/v1, kind: PodDisruptionBudget, spec: {maxUnavailable: 1}}"),
        tracked("{apiVersion: coordination.k8s.io/v1, kind: Lease, spec: {}}"),
        tracked("{apiVersion: rbac.authorization.k8s.io/v1, kind: Role}"),
    ] {
        assert_eq!(held_by(plane.try_apply(ENGINE, &object)), None, "{}", Identity::of(&object));
    }
    let review = json!({"spec": {"token": plane.token(OPERATOR)}});
    assert_eq!(held_by(plane.client(ENGINE).post("/apis/authentication.k8s.io/v1/tokenreviews", &review)), None);

    let condition = configuration(plane)["webhooks"][1]["matchConditions"][0]["expression"].take();
    let kinds = std::fs::read_to_string(shipped("src/schema/builtin/kinds.tsv")).unwrap();
    let groups = kinds.lines().filter_map(|line| Some(line.split_once('/')?.0));
    let groups = Vec::from_iter(groups.filter(|group| group.ends_with(".k8s.io")));
    assert!(groups.contains(&"storage.k8s.io"));
    for group in groups {
        assert!(condition.text().contains(&format!("'{group}'")), "the webhook's condition lacks {group}");
    }
}

fn only_applications_that_start_a_sync_are_held_up(plane: &ControlPlane) {
    let application =
        document("{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: a, namespace: argocd}}");
    assert_eq!(held_by(plane.try_apply(ENGINE, &application)), None);
    let label = |value: &str| json!({"metadata": {"labels": {"syncgate.io/gate": value}}});
    let sync = |revision: &str| json!({"operation": {"sync": {"revision": revision}}});
    for (patch, held) in [
        (json!({"spec": {"project": "default"}}), false),
        (sync("a"), true),
        (label("off"), false),
        (sync("a"), false),
        (label("warn"), false),
        (json!({"spec": {"project": "during-the-sync"}}), false),
        (sync("b"), true),
        (json!({"operation": null}), false),
    ] {
        let reply = plane.client(ENGINE).merge_patch(&plane.path_of(&application).unwrap(), &patch);
        assert_eq!(held_by(reply).as_deref(), held.then_some("applications"), "{patch}");
    }
}

fn the_gate_may_act_as_the_controller_alone(plane: &ControlPlane) {
    let server = plane.admin().with_token(&token_of(plane, "gate", "syncgate"));
    server.get("/apis/argoproj.io/v1alpha1/namespaces/argocd/applications/a").ok();
    for (user, status) in [(CONTROLLER, 200), ("system:serviceaccount:argocd:default", 403), (ADMIN, 403)] {
        assert_eq!(server.send("GET", "/apis", &[("impersonate-user", user)], "").status, status, "{user}");
    }
}

fn a_sync_that_the_gate_cannot_fetch_goes_ahead_with_an_event(plane: &ControlPlane) {
    let (engine, path) = (plane.client(ENGINE), "/apis/argoproj.io/v1alpha1/namespaces/argocd/applications/a");
    let spec = json!({"source": {"repoURL": "file:///shop"}, "destination": {"name": "in-cluster"}});
    engine.merge_patch(path, &json!({"metadata": {"labels": null}, "spec": spec})).ok();
    engine.merge_patch(path, &json!({"operation": {"sync": {"revision": "a".repeat(40)}}})).ok();
    let events = || engine.get("/api/v1/namespaces/argocd/events").ok();
    assert_eq!(wait_for("an Event", || events()["items"].items().first().cloned())["reason"], "SyncUnverified");
}
