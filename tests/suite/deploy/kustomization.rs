//! The default install from start to end, with the real API server calling the real binary.

use serde_json::{Value, json};
use syncgate::syntax::Json;

use super::replica::{Place, Replica, managed_ca, token_of};
use super::{assert_restricted, configuration, output_of, shipped, widget, widgets};
use crate::support::*;

/// `kubectl VERB -k deploy`, as an ordinary user.
#[track_caller]
pub fn kubectl_k(plane: &ControlPlane, verb: &[&str]) {
    output_of(plane.kubectl(ENGINE).args(verb).args(["--warnings-as-errors", "-k"]).arg(shipped("deploy")));
}

/// The stored Deployment.
pub fn deployment(plane: &ControlPlane) -> Value {
    plane.admin().get("/apis/apps/v1/namespaces/syncgate/deployments/syncgate").ok()
}

#[test]
fn the_default_install_guards_pending_syncs_with_least_rights_and_no_drift() {
    let plane = ControlPlane::start();
    let manifests = output_of(plane.kubectl(ENGINE).arg("kustomize").arg(shipped("deploy")));
    Check::against(&plane, ENGINE).args(["--fail-on-warnings"]).run(&manifests).is(Verdict::Accepted);
    kubectl_k(&plane, &["apply"]);
    let tenant = tenant(&plane);
    plane.await_admission(&[configuration(&plane)]);
    // Nothing serves yet, and the webhook fails open.
    plane.try_apply(&tenant, &widget(9)).ok();

    let deployment = deployment(&plane);
    let replicas = [Place::Service, Place::Forwarded].map(|place| Replica::start(&plane, &deployment, place));
    let api = replicas[1].client(&managed_ca(&plane, "syncgate", "syncgate-credentials"), &plane.token(&tenant));
    a_sync_staged_on_one_replica_binds_writes_at_the_other(&plane, &api, &tenant);
    the_install_leaves_no_check_unverified(&plane);
    a_change_that_retypes_a_field_gets_a_warning(&plane);
    replicas.iter().for_each(Replica::assert_untroubled);
    applying_again_changes_nothing(&plane);
    the_server_has_no_other_rights(&plane);
    assert_restricted(&plane, &deployment);

    kubectl_k(&plane, &["delete", "--wait=false"]);
    let left = documents(&manifests).into_iter().filter_map(|object| plane.get(&object));
    assert_eq!(Vec::from_iter(left.map(|object| object["kind"].clone())), ["Namespace"], "it awaits its controller");
}

/// An ordinary user who may write Widgets and their CRD, and who is bound to the shipped role for staging.
fn tenant(plane: &ControlPlane) -> String {
    let user = plane.new_user();
    plane.apply_all(&[widgets(json!({"type": "integer"}))]);
    let binding = ["create", "clusterrolebinding", "tenant", "--clusterrole=syncgate-stager", "--user", &user];
    output_of(plane.kubectl(ENGINE).args(binding));
    let rules = "[{apiGroups: [example.com, apiextensions.k8s.io], resources: ['*'], verbs: ['*']}]";
    plane.grant(&user, None, rules);
    user
}

fn a_sync_staged_on_one_replica_binds_writes_at_the_other(plane: &ControlPlane, api: &Client, tenant: &str) {
    // The second time replaces the stored record.
    for maximum in [3, 5] {
        let sync = manifest([&widgets(json!({"type": "integer", "maximum": maximum}))]);
        assert_eq!(report_in(&api.send("PUT", "/v1/syncs/shop", &[], sync)).verdict, Verdict::Accepted);
    }
    let denial = wait_for("a denial by the staged maximum", || {
        let [valid, invalid] = [widget(5), widget(9)].map(|object| plane.try_apply(tenant, &object));
        (valid.is_ok() && !invalid.is_ok()).then_some(invalid)
    });
    assert!(denial.message().starts_with("admission webhook \"resources.syncgate.io\" denied"), "{}", denial.text);
    assert_eq!(denial.json()["details"]["causes"][0]["field"], "spec.size");
    plane.try_apply(tenant, &widget(5)).ok();
    // Another writer is not bound by this tenant's sync.
    plane.try_apply(ENGINE, &widget(9)).ok();

    api.get("/v1/syncs/shop").ok();
    api.delete("/v1/syncs/shop").ok();
    wait_until("the sync to end", || plane.try_apply(tenant, &widget(9)).is_ok());
}

fn a_change_that_retypes_a_field_gets_a_warning(plane: &ControlPlane) {
    let reply = plane.try_apply(ENGINE, &widgets(json!({"type": "string"})));
    assert!(reply.is_ok() && reply.warnings().concat().contains("spec.size"), "{reply:?}");
}

/// With its namespace in the same sync, an object's webhooks are called directly. Ours cannot be from here.
fn the_install_leaves_no_check_unverified(plane: &ControlPlane) {
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "new"}});
    let mut object = widget(1);
    object["metadata"]["namespace"] = "new".into();
    Check::against(plane, ENGINE).run(&manifest([&namespace, &object])).is(Verdict::Accepted);
}

fn applying_again_changes_nothing(plane: &ControlPlane) {
    let filled = configuration(plane)["webhooks"].take();
    for webhook in filled.items() {
        let config = &webhook["clientConfig"];
        assert!(config["caBundle"].is_string() && config["service"]["path"].text().starts_with("/validate/"));
    }
    // A write that dropped them would raise the generation, even if the server mended it at once.
    let generation = configuration(plane)["metadata"]["generation"].take();
    for verb in [&["diff"][..], &["apply"], &["apply", "--server-side"], &["diff", "--server-side"]] {
        kubectl_k(plane, verb);
        assert_eq!(configuration(plane)["metadata"]["generation"], generation, "{verb:?}");
    }
}

fn the_server_has_no_other_rights(plane: &ControlPlane) {
    let rules_of = |account: &str, namespace: &str| {
        let client = plane.admin().with_token(&token_of(plane, "syncgate", account));
        let review = json!({"spec": {"namespace": namespace}});
        client.post("/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", &review).ok()["status"]["resourceRules"]
            .take()
    };
    plane.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: unbound, namespace: syncgate}}");
    let everyones = rules_of("unbound", "default");
    let beyond_everyones = |namespace| {
        let rules = rules_of("syncgate", namespace);
        let own = rules.items().iter().filter(|rule| !everyones.items().contains(rule));
        let mut lines =
            Vec::from_iter(own.map(|rule| {
                format!("{} {} {}", rule["resources"], rule["resourceNames"], rule["verbs"]).replace('"', "")
            }));
        lines.sort();
        lines
    };
    let (crds, webhooks) =
        ("[customresourcedefinitions] null [list,watch]", "[validatingwebhookconfigurations] [syncgate] [get,patch]");
    let state = "[configmaps] null [get,list,watch,create,update,delete]";
    assert_eq!(beyond_everyones("default"), [crds, webhooks]);
    assert_eq!(
        beyond_everyones("syncgate"),
        [state, crds, "[secrets] [syncgate-credentials] [get,create,patch]", webhooks]
    );
}
