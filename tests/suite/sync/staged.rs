//! What earlier steps stage causes refusals that a dry-run misses, and lifts refusals that it gives.

use super::*;

const ENFORCE: &str = "pod-security.kubernetes.io/enforce";

#[test]
fn a_new_namespace_has_built_in_validation_defaults_and_selectors() {
    let (place, name) = (unique("new"), hook_name());
    let hook = Webhook::start(|request| match &request["object"] {
        object if object["kind"] == "Deployment" && object["spec"]["strategy"].is_null() => deny("not defaulted"),
        object if object["metadata"]["name"] == "banned" => deny("banned"),
        _ => allow(),
    });
    install("", &[hook.validating(&name, &place)]);
    let mismatched =
        with(&deployment("mismatched", json!({})), json!({"spec": {"selector": {"matchLabels": {"app": "other"}}}}));
    let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "l"}, "spec": {"leaseDurationSeconds": -1}});
    let homeless = with(&config_map("homeless"), json!({"metadata": {"namespace": unique("nowhere")}}));
    let run = check(
        &place,
        &[
            deployment("web", json!({})),
            mismatched,
            lease,
            config_map("banned"),
            homeless,
            namespace(&place, json!({})),
        ],
    );
    run.object("Deployment", "web").is(Verdict::Accepted);
    run.object("Deployment", "mismatched").is(Verdict::Rejected);
    run.object("Lease", "l").has(Code::InvalidValue, "spec.leaseDurationSeconds");
    run.object("ConfigMap", "banned").has_by(Code::WebhookDenied, &name);
    run.object("ConfigMap", "homeless").has(Code::MissingNamespace, "metadata.namespace");
    assert!(hook.calls().iter().all(|call| call["namespace"] == *place));
}

#[test]
fn nothing_of_the_stand_in_namespace_leaks() {
    let plane = ControlPlane::start();
    let (denier, mutator) = (Webhook::start(|_| deny("not in default")), Webhook::start(|_| deny("nor here")));
    let in_default = |object: Value| with(&object, json!({"metadata": {"namespace": "default"}}));
    let limits = json!({"spec": {"limits": [{"type": "Container", "default": {"cpu": "1m"}}]}});
    plane.apply_all(&[
        namespace("default", json!({ENFORCE: "restricted"})),
        in_default(core("LimitRange", "tiny", limits)),
        in_default(deployment("web", json!({}))),
        denier.validating("denier.example.com", "default"),
    ]);
    let hungry = pod(
        "hungry",
        json!({"containers": [{"name": "app", "image": "app:1", "resources": {"requests": {"cpu": "2"}}}]}),
    );
    let selector =
        json!({"spec": {"selector": {"matchLabels": {"v": "2"}}, "template": {"metadata": {"labels": {"v": "2"}}}}});
    let objects = [namespace("shop", json!({})), hungry, with(&deployment("web", json!({})), selector)];
    for _ in 0..2 {
        let run = Check::against(&plane, ENGINE).args(["-n", "shop"]).run(&manifest(&objects));
        assert_eq!(run.is(Verdict::Accepted).report.all_findings().count(), 0, "{}", run.stdout);
        plane.apply_all(&[mutator.mutating("mutator.example.com", "default")]);
    }
}

#[test]
fn relabelling_a_namespace_causes_and_lifts_refusals() {
    let (place, guarded, hook, name) = (unique("label"), unique("guarded"), needs_team(), hook_name());
    let strict = namespace(&place, json!({ENFORCE: "baseline", &guarded: "yes"}));
    let lax = namespace(&place, json!({ENFORCE: "privileged", &guarded: "no"}));
    let mut configuration = hook.validating(&name, &place);
    configuration["webhooks"][0]["namespaceSelector"] = json!({"matchLabels": {&guarded: "yes"}});
    install(&place, &[lax.clone(), core("ServiceAccount", "default", json!({})), configuration]);
    install("", &policy(&guarded, "configmaps", &["false"], json!({&guarded: "yes"})));
    let sync =
        |namespace: &Value| check(&place, &[namespace.clone(), pod("host", json!({"hostPID": true})), config_map("a")]);

    let run = sync(&strict);
    run.object("Pod", "host").is(Verdict::Rejected).has_by(Code::PodSecurity, "PodSecurity");
    run.object("ConfigMap", "a").has_by(Code::WebhookDenied, &name).has_by(Code::PolicyDenied, &guarded);
    assert_eq!(ControlPlane::shared().try_apply(ADMIN, &strict).status, 200);
    wait_until("the labels to hold", || check(&place, &[config_map("a")]).code == 1);
    sync(&lax).is(Verdict::Accepted);
}

#[test]
fn relabelling_changes_a_chain_of_mutators_and_an_update_keeps_what_is_stored() {
    let (place, guarded) = (unique("chain"), unique("guarded"));
    let adds = |label: &'static str| {
        Webhook::start(move |_| {
            patch(json!([{"op": "add", "path": format!("/metadata/labels/{label}"), "value": "x"}]))
        })
    };
    let (first, second) = (adds("owner"), adds("risk"));
    let refuses = Webhook::start(|request| match request["object"]["metadata"]["labels"].get("risk") {
        Some(_) => deny("too risky"),
        None => allow(),
    });
    let [strict, lax] = ["yes", "no"].map(|value| namespace(&place, json!({&guarded: value})));
    let objects = [pod("old", json!({})), config_map("new")].map(|object| labelled(&object, json!({"app": "a"})));
    install(&place, &[strict, core("ServiceAccount", "default", json!({})), objects[0].clone()]);
    let mut chained = second.mutating(&format!("b-{}", hook_name()), &place);
    chained["webhooks"][0]["namespaceSelector"] = json!({"matchLabels": {&guarded: "yes"}});
    chained["webhooks"][0]["objectSelector"] = json!({"matchLabels": {"owner": "x"}});
    install("", &[first.mutating(&format!("a-{}", hook_name()), &place), chained]);
    check(&place, &[&[lax.clone()][..], &objects].concat()).is(Verdict::Accepted);

    install("", &[refuses.validating(&hook_name(), &place)]);
    check(&place, &objects).object("ConfigMap", "new").is(Verdict::Rejected);
    check(&place, &[&[lax][..], &objects].concat()).is(Verdict::Accepted);
}

#[test]
fn live_webhooks_and_policies_judge_objects_of_a_staged_crd() {
    let (place, group, hook, name, deep) =
        (ControlPlane::shared().namespace("say"), group(), needs_team(), hook_name(), unique("deep"));
    install("", &[hook.validating(&name, &place)]);
    install("", &policy(&deep, "queues", &["object.spec.depth > 2"], named(&place)));
    let good = labelled(&queue(&group, "good", json!({})), json!({"team": "x"}));
    let run = check(
        &place,
        &[
            crd(&group, json!({"depth": {"type": "integer", "default": 3}})),
            good,
            queue(&group, "bad", json!({"depth": 1})),
        ],
    );
    run.object("Queue", "good").is(Verdict::Accepted);
    run.object("Queue", "bad").has_by(Code::WebhookDenied, &name).has_by(Code::PolicyDenied, &deep);
}

#[test]
fn an_object_of_a_rejected_crd_is_rejected() {
    let (place, group) = (ControlPlane::shared().namespace("broken"), group());
    let run = check(&place, &[crd(&group, json!({"depth": {}})), queue(&group, "orphan", json!({}))]);
    run.object("Queue", "orphan").is(Verdict::Rejected).has(Code::CrdRejected, "kind");
}

#[test]
fn a_staged_policy_or_parameter_counts_from_its_wave_on() {
    let (place, name) = (ControlPlane::shared().namespace("params"), unique("cap"));
    let [policy, binding] =
        policy(&name, "deployments", &["object.spec.replicas <= int(params.data.most)"], named(&place));
    let policy = with(&policy, json!({"spec": {"paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}}}));
    let binding = with(&binding, json!({"spec": {"paramRef": {"name": "cap", "parameterNotFoundAction": "Deny"}}}));
    let cap = |most: &str| core("ConfigMap", "cap", json!({"data": {"most": most}}));
    let web = with(&deployment("web", json!({})), json!({"spec": {"replicas": 5}}));

    let staged = |wave| [in_wave(wave, &policy), in_wave(wave, &binding), cap("2"), web.clone()];
    check(&place, &staged(-1)).object("Deployment", "web").is(Verdict::Rejected).has_by(Code::PolicyDenied, &name);
    check(&place, &staged(1)).is(Verdict::Accepted);

    install(&place, &[cap("2"), policy, binding]);
    check(&place, &[cap("9"), web.clone()]).is(Verdict::Accepted);
    check(&place, &[in_wave(1, &cap("9")), web]).object("Deployment", "web").has_by(Code::PolicyDenied, &name);
}

#[test]
fn a_pod_has_the_staged_account_class_and_limits() {
    let (place, class) = (ControlPlane::shared().namespace("refs"), unique("urgent"));
    let priority =
        json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": class}, "value": 9});
    let containers = json!([{"name": "app", "image": "app:1", "resources": {"limits": {"cpu": "2"}}}]);
    let worker =
        pod("worker", json!({"serviceAccountName": "runner", "priorityClassName": class, "containers": containers}));
    let range = |most: &str| {
        core("LimitRange", "cpu", json!({"spec": {"limits": [{"type": "Container", "max": {"cpu": most}}]}}))
    };
    let sync = |range: Value| {
        check(&place, &[core("ServiceAccount", "runner", json!({})), in_wave(-1, &priority), range, worker.clone()])
    };

    let run = check(&place, std::slice::from_ref(&worker));
    run.object("Pod", "worker")
        .has(Code::MissingReference, "spec.serviceAccountName")
        .has(Code::MissingReference, "spec.priorityClassName");
    sync(range("1")).object("Pod", "worker").is(Verdict::Rejected).has_by(Code::LimitRange, "cpu");
    install(&place, &[range("1")]);
    sync(range("4")).is(Verdict::Accepted);
}

#[test]
fn an_injected_container_gets_the_staged_default_limits() {
    let place = unique("sidecar");
    let sidecar = json!([{"op": "add", "path": "/spec/containers/-", "value": {"name": "proxy", "image": "proxy:1"}}]);
    let injector =
        Webhook::start(move |request| if request["kind"]["kind"] == "Pod" { patch(sidecar.clone()) } else { allow() });
    install("", &[injector.mutating(&hook_name(), &place)]);
    let range = core("LimitRange", "cpu", json!({"spec": {"limits": [{"type": "Container", "max": {"cpu": "1"}}]}}));
    check(&place, &[namespace(&place, json!({})), range, pod("web", json!({}))]).is(Verdict::Accepted);
    assert!(injector.calls().iter().any(|call| call["kind"]["kind"] == "Pod"));
}

#[test]
fn an_ordinary_caller_may_bind_a_staged_role_but_not_escalate() {
    let plane = ControlPlane::shared();
    let (place, user) = (plane.namespace("roles"), plane.new_user());
    plane.grant(&user, None, "[{apiGroups: ['*'], resources: ['*'], verbs: [get, list, create, patch]}]");
    let role = |name: &str, verb: &str| json!({"apiVersion": RBAC, "kind": "Role", "metadata": {"name": name}, "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": [verb]}]});
    let binding = |name: &str| {
        json!({"apiVersion": RBAC, "kind": "RoleBinding", "metadata": {"name": name},
               "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name}, "subjects": [{"kind": "User", "name": "someone"}]})
    };
    let objects = [role("reader", "get"), binding("reader"), role("deleter", "delete"), binding("deleter")];
    let new = unique("roles");
    for (place, extra) in [(&place, None), (&new, Some(namespace(&new, json!({}))))] {
        let run = Check::against(plane, &user).args(["-n", place]).run(&manifest(objects.iter().chain(&extra)));
        run.object("RoleBinding", "reader").is(Verdict::Accepted);
        run.object("Role", "deleter").is(Verdict::Rejected).has_by(Code::Forbidden, "RBAC");
        run.object("RoleBinding", "deleter").is(Verdict::Rejected).has(Code::MissingReference, "roleRef.name");
    }
}
