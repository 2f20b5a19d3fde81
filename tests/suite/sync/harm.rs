//! Syncs that apply and then do harm.

use super::*;

#[test]
fn a_workload_whose_pods_are_refused_is_unsafe() {
    let (place, name, rule) = (unique("pods"), hook_name(), unique("rule"));
    let hook =
        Webhook::start(|request| if request["object"]["spec"]["hostname"] == "hook" { deny("no") } else { allow() });
    let range = core("LimitRange", "cpu", json!({"spec": {"limits": [{"type": "Container", "max": {"cpu": "1"}}]}}));
    let setting = [namespace(&place, json!({"pod-security.kubernetes.io/enforce": "baseline"})), range];
    install("", &[hook.validating(&name, &place)]);
    install("", &policy(&rule, "pods", &["object.spec.?hostname.orValue('') != 'policy'"], named(&place)));
    let hungry = json!({"containers": [{"name": "app", "image": "app:1", "resources": {"limits": {"cpu": "2"}}}]});
    let workloads = [
        deployment("host", json!({"hostPID": true})),
        deployment("hook", json!({"hostname": "hook"})),
        deployment("policy", json!({"hostname": "policy"})),
        deployment("hungry", hungry),
        deployment("nobody", json!({"serviceAccountName": "late"})),
        in_wave(1, &core("ServiceAccount", "late", json!({}))),
        with(&deployment("idle", json!({"hostPID": true})), json!({"spec": {"replicas": 0}})),
        deployment("fine", json!({"serviceAccountName": "own"})),
        core("ServiceAccount", "own", json!({})),
    ];
    let staged = check(&place, &[&setting[..], &workloads[..]].concat());
    install(&place, &setting);
    for run in [staged, check(&place, &workloads)] {
        for (workload, by) in [
            ("host", "PodSecurity"),
            ("hook", &name),
            ("policy", &rule),
            ("hungry", "cpu"),
            ("nobody", "ServiceAccount"),
        ] {
            run.object("Deployment", workload).is(Verdict::Unsafe).has_by(Code::PodsRefused, by);
        }
        run.object("Deployment", "host").has(Code::PodsRefused, "spec.template.spec.hostPID");
        run.object("Deployment", "idle").is(Verdict::Accepted).has_by(Code::PodsRefused, "PodSecurity");
        run.object("Deployment", "fine").is(Verdict::Accepted);
    }
}

#[test]
fn a_stateful_sets_pod_is_tried_under_its_real_name_even_if_that_is_taken() {
    let place = ControlPlane::shared().namespace("ordinal");
    let hook = Webhook::start(|request| if request["name"] == "bad-0" { deny("not that one") } else { allow() });
    install(&place, &[pod("good-0", json!({})), pod("bad-0", json!({}))]);
    install("", &[hook.validating(&hook_name(), &place)]);
    let set = |name| with(&deployment(name, json!({})), json!({"kind": "StatefulSet", "spec": {"serviceName": name}}));
    let run = check(&place, &[set("good"), set("bad")]);
    run.object("StatefulSet", "good").is(Verdict::Accepted);
    run.object("StatefulSet", "bad").is(Verdict::Unsafe).has(Code::PodsRefused, "spec.template");
}

#[test]
fn a_policy_against_bare_pods_does_not_refuse_a_controllers() {
    let place = ControlPlane::shared().namespace("bare");
    install(
        "",
        &policy(
            &unique("bare"),
            "pods",
            &["request.userInfo.username.startsWith('system:serviceaccount:kube-system:')"],
            named(&place),
        ),
    );
    let run = check(&place, &[deployment("web", json!({})), pod("bare", json!({}))]);
    run.object("Deployment", "web").is(Verdict::Accepted);
    run.object("Pod", "bare").is(Verdict::Rejected);
}

#[test]
fn a_value_that_the_storage_version_lacks_is_unsafe() {
    let (place, group) = (ControlPlane::shared().namespace("storage"), group());
    let both = crd_of(
        &group,
        json!([version("v0", true, json!({})), version("v1", false, json!({"sink": {"type": "string"}}))]),
    );
    let object = queue(&group, "modern", json!({"sink": "a"}));
    let staged = check(&place, &[both.clone(), object.clone()]);
    install("", &[both]);
    for run in [staged, check(&place, &[object])] {
        run.object("Queue", "modern").is(Verdict::Unsafe).has(Code::PrunedField, "spec.sink");
    }
}

#[test]
fn a_crd_change_names_the_stored_objects_that_it_harms() {
    let (place, group) = (ControlPlane::shared().namespace("stored"), group());
    let fields = json!({"depth": {"type": "integer"}, "sink": {"type": "string"}, "unused": {"type": "string"}});
    // More than a page, with the one user of `sink` on the last.
    let mut stored: Vec<_> =
        (0..510).map(|index| queue(&group, &format!("q{index:03}"), json!({"depth": 1}))).collect();
    stored.push(queue(&group, "user", json!({"sink": "a"})));
    install("", &[crd(&group, fields.clone())]);
    install(&place, &stored);
    let name = format!("queues.{group}");
    let change = |patch: Value, more: &[Value]| check(&place, &[&[crd(&group, with(&fields, patch))], more].concat());

    change(json!({"unused": null}), &[]).is(Verdict::Accepted);
    let run = change(json!({"sink": null}), &[]);
    run.object("CustomResourceDefinition", &name)
        .is(Verdict::Unsafe)
        .says(Code::StoredDataLost, &format!("1 stored object: {place}/user"));
    change(json!({"sink": null}), &[queue(&group, "user", json!({"depth": 2}))]).is(Verdict::Accepted);
    let run = change(json!({"depth": {"type": "string"}}), &[]);
    run.object("CustomResourceDefinition", &name).is(Verdict::Unsafe).says(Code::StoredDataLost, "510 stored objects");
    let run = change(json!({"depth": {"minimum": 5}}), &[]);
    run.object("CustomResourceDefinition", &name)
        .is(Verdict::Accepted)
        .says(Code::StoredObjectsInvalid, "and 505 more");

    let retyped = json!({"sink": {"type": "integer"}});
    let mended = queue(&group, "user", json!({"sink": 1}));
    change(retyped.clone(), std::slice::from_ref(&mended)).object("Queue", "user").has(Code::WrongType, "spec.sink");
    change(retyped, &[with_options("Replace=true", &mended)]).is(Verdict::Accepted);
}
