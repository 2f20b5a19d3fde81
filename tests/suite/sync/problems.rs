//! The five problems that syncgate exists for.

use super::*;

#[test]
fn a_webhook_denies_new_and_existing_objects_and_nothing_is_written() {
    let plane = ControlPlane::shared();
    let (place, hook, name) = (plane.namespace("deny"), needs_team(), hook_name());
    install(&place, &[deployment("veteran", json!({})), config_map("doomed")]);
    install("", &[hook.validating(&name, &place)]);
    let user = plane.new_user();
    plane.grant(&user, None, "[{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]");

    let team = json!({"team": "shop"});
    let objects = [
        deployment("fresh", json!({})),
        deployment("veteran", json!({"hostname": "new"})),
        labelled(&config_map("fine"), team.clone()),
        with_options("Force=true,Replace=true", &labelled(&config_map("doomed"), team)),
    ];
    for (user, mode) in [(ADMIN, "server"), (&user, "server"), (&user, "client")] {
        let run = Check::against(plane, user).args(["-n", &place, "--apply", mode]).run(&manifest(&objects));
        for denied in ["fresh", "veteran"] {
            run.object("Deployment", denied).is(Verdict::Rejected).has_by(Code::WebhookDenied, &name);
        }
        run.object("ConfigMap", "fine").is(Verdict::Accepted);
        run.object("ConfigMap", "doomed").is(Verdict::Accepted);
    }
    assert!(plane.audited_writes(&user).iter().any(|entry| entry["verb"] == "delete"));
    assert_eq!(plane.real_writes(&user), Vec::<String>::new());
    assert!(plane.get(&with(&config_map("doomed"), json!({"metadata": {"namespace": place}}))).is_some());
}

#[test]
fn every_schema_fault_is_reported_with_its_line() {
    let place = ControlPlane::shared().namespace("faults");
    let text =
        "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: web\nspec:\n  replicas: false\n  pasued: true\n";
    let run = Check::against(ControlPlane::shared(), ENGINE).args(["-n", &place]).run(text);
    let web =
        run.object("Deployment", "web").has(Code::WrongType, "spec.replicas").has(Code::UnknownField, "spec.pasued");
    let place_of =
        |code| web.0.findings.iter().find(|finding| finding.code == code).map(|finding| (finding.line, finding.column));
    assert_eq!(place_of(Code::WrongType), Some((Some(6), Some(13))));
    assert_eq!(place_of(Code::UnknownField), Some((Some(7), Some(3))));
    web.lacks(Code::ServerRefused);
}

#[test]
fn each_object_chooses_its_apply_mode_and_client_side_has_a_size_limit() {
    let place = ControlPlane::shared().namespace("modes");
    let large = |name| core("ConfigMap", name, json!({"data": {"text": "x".repeat(270_000)}}));
    let objects = [
        large("plain"),
        with_options("ServerSideApply=false", &large("out")),
        with_options("ServerSideApply=true", &large("in")),
    ];
    for (mode, plain) in [("server", Verdict::Accepted), ("client", Verdict::Rejected)] {
        let run = check_with(&place, &["--apply", mode], &objects);
        run.object("ConfigMap", "plain").is(plain);
        run.object("ConfigMap", "out").is(Verdict::Rejected).has(Code::TooLarge, "metadata.annotations");
        run.object("ConfigMap", "in").is(Verdict::Accepted);
    }
}

#[test]
fn validators_see_the_mutated_object_in_live_and_new_namespaces() {
    let adds_team =
        Webhook::start(|_| patch(json!([{"op": "add", "path": "/metadata/labels", "value": {"team": "x"}}])));
    let validator = needs_team();
    for (place, is_new) in [(ControlPlane::shared().namespace("mutated"), false), (unique("mutated"), true)] {
        install("", &[adds_team.mutating(&hook_name(), &place), validator.validating(&hook_name(), &place)]);
        let mut objects = vec![config_map("plain")];
        objects.extend(is_new.then(|| namespace(&place, json!({}))));
        check(&place, &objects).is(Verdict::Accepted);
        assert_eq!(validator.take_calls().len(), 1);
    }
}

#[test]
fn a_staged_crd_wins_with_a_new_kind_field_or_version() {
    let (place, group) = (ControlPlane::shared().namespace("crds"), group());
    let depth = json!({"depth": {"type": "integer", "minimum": 1}});
    let run = check(
        &place,
        &[
            queue(&group, "good", json!({"depth": 1})),
            queue(&group, "bad", json!({"depth": 0})),
            crd(&group, depth.clone()),
        ],
    );
    run.object("Queue", "good").is(Verdict::Accepted);
    run.object("Queue", "bad").is(Verdict::Rejected).has(Code::InvalidValue, "spec.depth");

    install(&place, &[crd(&group, depth.clone()), queue(&group, "old", json!({"depth": 1}))]);
    let wider = with(&depth, json!({"sink": {"type": "string"}}));
    let both = crd_of(&group, json!([version("v1", true, wider.clone()), version("v2", false, wider)]));
    let second = with(&queue(&group, "second", json!({"sink": "a"})), json!({"apiVersion": format!("{group}/v2")}));
    let objects =
        [both, queue(&group, "old", json!({"sink": "a"})), queue(&group, "typo", json!({"snik": "a"})), second];
    let run = check(&place, &objects);
    run.object("Queue", "old").is(Verdict::Accepted);
    run.object("Queue", "second").is(Verdict::Accepted);
    run.object("Queue", "typo").is(Verdict::Rejected).has(Code::UnknownField, "spec.snik");

    let run = check(&place, &objects[1..]);
    run.object("Queue", "old").is(Verdict::Rejected).has(Code::UnknownField, "spec.sink");
    run.object("Queue", "second").is(Verdict::Rejected).has(Code::UnknownKind, "apiVersion");
}
