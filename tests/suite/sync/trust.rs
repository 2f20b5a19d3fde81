//! A caller gets no rights that it lacks.

use super::*;

#[test]
fn a_caller_without_the_right_causes_no_call_and_learns_nothing() {
    let plane = ControlPlane::shared();
    let (place, new, group, user) = (plane.namespace("closed"), unique("closed"), group(), plane.new_user());
    let hook = Webhook::start(|request| deny(&request["oldObject"].to_string()));
    install(&place, &[core("ConfigMap", "live", json!({"data": {"mode": "canary-value"}}))]);
    install(
        "",
        &[
            hook.validating(&hook_name(), &place),
            hook.mutating(&hook_name(), &place),
            hook.validating(&hook_name(), &new),
        ],
    );
    // Enough to stage a namespace and a kind, and to see every webhook.
    let rules = "[{apiGroups: [''], resources: [namespaces], verbs: ['*']},
                  {apiGroups: [apiextensions.k8s.io, admissionregistration.k8s.io], resources: ['*'], verbs: ['*']}]";
    plane.grant(&user, None, rules);

    let objects = [
        config_map("live"),
        config_map("absent"),
        namespace(&new, json!({})),
        with(&config_map("elsewhere"), json!({"metadata": {"namespace": new}})),
        crd(&group, json!({})),
        queue(&group, "custom", json!({})),
    ];
    for mode in ["server", "client"] {
        let run = Check::against(plane, &user).args(["-n", &place, "--apply", mode]).run(&manifest(&objects));
        for (kind, name) in
            [("ConfigMap", "live"), ("ConfigMap", "absent"), ("ConfigMap", "elsewhere"), ("Queue", "custom")]
        {
            run.object(kind, name).is(Verdict::Rejected).has_by(Code::Forbidden, "RBAC");
        }
        let said_of =
            |name: &str| format!("{:?}", run.object("ConfigMap", name).0.findings[0].message).replace(name, "");
        assert_eq!(said_of("live"), said_of("absent"));
        assert!(!run.stdout.contains("canary-value"));
    }
    assert_eq!(hook.calls(), Vec::<Value>::new());
}

#[test]
fn a_webhook_or_conversion_hook_of_the_sync_is_never_dialled() {
    let (place, group, name) = (ControlPlane::shared().namespace("staged"), group(), hook_name());
    let (staged, live) = (Webhook::start(|_| allow()), Webhook::start(|_| allow()));
    let conversion = json!({"strategy": "Webhook", "webhook": {"clientConfig": staged.client_config("convert"), "conversionReviewVersions": ["v1"]}});
    let converted = with(
        &crd_of(&group, json!([version("v0", true, json!({})), version("v1", false, json!({}))])),
        json!({"spec": {"conversion": conversion}}),
    );
    check(&place, &[converted, queue(&group, "q", json!({}))]).object("Queue", "q").is(Verdict::Unverified);

    let sync = |configuration: Value| check(&place, &[in_wave(-1, &configuration), config_map("a")]);
    for configuration in [staged.validating(&name, &place), staged.mutating(&name, &place)] {
        sync(configuration).object("ConfigMap", "a").is(Verdict::Unverified).has_by(Code::WebhookNotCalled, &name);
    }
    // Nor is a live one that the sync aims elsewhere. One that it leaves as it is stays checked.
    install("", &[live.validating(&name, &place)]);
    sync(staged.validating(&name, &place)).object("ConfigMap", "a").is(Verdict::Unverified);
    sync(live.validating(&name, &place)).is(Verdict::Accepted);
    assert_eq!(staged.calls(), Vec::<Value>::new());
}

#[test]
fn a_dry_run_stands_without_the_rights_for_further_checks() {
    let plane = ControlPlane::shared();
    let (place, user) = (plane.namespace("tenant"), plane.new_user());
    plane.grant(
        &user,
        Some(&place),
        "[{apiGroups: ['', apps], resources: [deployments, configmaps], verbs: [create, patch]}]",
    );
    let objects = manifest(&[deployment("web", json!({})), config_map("a"), config_map("b")]);
    for check in [Check::against(plane, &user), Check::against(plane, ADMIN).args(["--as", &user])] {
        let run = check.args(["-n", &place]).run(&objects);
        let findings: Vec<_> =
            run.is(Verdict::Accepted).report.all_findings().map(|(_, finding)| finding.code).collect();
        assert_eq!(findings, [Code::PartlyChecked]);
    }
}

#[test]
fn a_name_cannot_reach_a_subresource() {
    let plane = ControlPlane::shared();
    let (place, user) = (plane.namespace("path"), plane.new_user());
    plane.grant(&user, None, "[{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]");
    let objects = ["web/proxy", "web%2Fproxy", ".."]
        .map(|name| core("Service", name, json!({"spec": {"ports": [{"port": 80}]}})));
    let run = Check::against(plane, &user).args(["-n", &place]).run(&manifest(&objects));
    assert!(run.report.objects.iter().all(|object| object.verdict == Verdict::Rejected));
    assert!(plane.audited_writes(&user).iter().all(|entry| entry["objectRef"]["resource"] != "services"));
}
