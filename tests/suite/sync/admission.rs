//! Every denial in one run.

use super::*;

#[test]
fn all_policies_and_webhooks_are_heard_and_the_report_is_the_same_each_time() {
    let place = ControlPlane::shared().namespace("all");
    let (hook, warner) = (needs_team(), Webhook::start(|_| warn("mind the gap")));
    let (first, second, few, prefix) = (hook_name(), hook_name(), unique("few"), unique("prefix"));
    install(
        "",
        &[hook.validating(&first, &place), hook.validating(&second, &place), warner.validating(&hook_name(), &place)],
    );
    install("", &policy(&few, "configmaps", &["size(object.data) > 1", "has(object.immutable)"], named(&place)));
    install("", &policy(&prefix, "configmaps", &["object.metadata.name.startsWith('web')"], named(&place)));

    let objects =
        [config_map("crowd"), core("ServiceAccount", "twice", json!({})), core("Secret", "broken", json!({"dat": 1}))];
    let run = check(&place, &objects);
    let crowd =
        run.object("ConfigMap", "crowd").has_by(Code::PolicyDenied, &prefix).says(Code::ServerWarning, "mind the gap");
    crowd.has_by(Code::WebhookDenied, &first).has_by(Code::WebhookDenied, &second);
    assert_eq!(crowd.0.findings.iter().filter(|finding| finding.by == few).count(), 2);
    run.object("ServiceAccount", "twice").has_by(Code::WebhookDenied, &first).has_by(Code::WebhookDenied, &second);
    for _ in 0..5 {
        assert_eq!(check(&place, &objects).stdout, run.stdout);
    }
}

#[test]
fn a_clean_sync_costs_one_call_an_object_and_one_more_for_a_pod() {
    let plane = ControlPlane::shared();
    let (place, hook, user) = (plane.namespace("clean"), Webhook::start(|_| allow()), plane.new_user());
    plane.grant(&user, None, "[{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]");
    install("", &[hook.validating(&hook_name(), &place)]);
    let objects = [config_map("a"), config_map("b"), deployment("web", json!({}))];
    Check::against(plane, &user).args(["-n", &place]).run(&manifest(&objects)).is(Verdict::Accepted);
    let mut kinds: Vec<_> = hook.calls().iter().map(|call| call["kind"]["kind"].as_str().unwrap().to_owned()).collect();
    kinds.sort();
    assert_eq!(kinds, ["ConfigMap", "ConfigMap", "Deployment", "Pod"]);
    assert!(hook.calls().iter().all(|call| call["dryRun"] == true));
    let dry_runs = plane.audited_writes(&user).into_iter().filter(|entry| entry["objectRef"]["namespace"] == *place);
    assert_eq!(dry_runs.count(), 4);
}

#[test]
fn a_webhook_that_skips_dry_runs_or_cannot_be_reached_is_unverified_by_name() {
    let (place, hook, shy) = (ControlPlane::shared().namespace("shy"), needs_team(), hook_name());
    let mut configuration = hook.validating(&shy, &place);
    configuration["webhooks"][0]["matchConditions"] = json!([{"name": "real", "expression": "!request.dryRun"}]);
    install("", &[configuration]);
    check(&place, &[config_map("a")])
        .object("ConfigMap", "a")
        .is(Verdict::Unverified)
        .has_by(Code::WebhookNotCalled, &shy);

    // From outside the cluster the route is the API server's proxy, which needs a Pod behind the Service.
    let (new, far) = (unique("far"), hook_name());
    let mut configuration = hook.validating(&far, &new);
    configuration["webhooks"][0]["clientConfig"] =
        json!({"service": {"namespace": place, "name": "far", "path": "/s3cret"}});
    install(
        &place,
        &[
            core("Service", "far", json!({"spec": {"ports": [{"port": 443}]}, "metadata": {"labels": {"team": "x"}}})),
            configuration,
        ],
    );
    let run = check(&new, &[namespace(&new, json!({})), config_map("a")]);
    run.object("ConfigMap", "a")
        .is(Verdict::Unverified)
        .has_by(Code::WebhookNotCalled, &far)
        .says(Code::WebhookNotCalled, "proxy");
    assert!(!run.stdout.contains("s3cret"));
}

#[test]
fn inside_the_cluster_a_webhooks_service_is_dialled() {
    let plane = ControlPlane::shared();
    let (home, new, name) = (plane.namespace("home"), unique("inside"), hook_name());
    let hook = Webhook::start_at("127.0.0.1:0", &[&format!("judge.{home}.svc")], |_| deny("no"));
    let mut configuration = hook.validating(&name, &new);
    let service = json!({"namespace": home, "name": "judge", "port": hook.address().port()});
    configuration["webhooks"][0]["clientConfig"] = json!({"service": service, "caBundle": hook.ca_bundle()});
    install(
        &home,
        &[
            core("Service", "judge", json!({"spec": {"type": "ExternalName", "externalName": "localhost"}})),
            configuration,
        ],
    );

    let check = Check::against(plane, ENGINE).args(["-n", &new]).env("KUBERNETES_SERVICE_HOST", "127.0.0.1");
    let run = check.run(&manifest(&[namespace(&new, json!({})), config_map("a")]));
    run.object("ConfigMap", "a").is(Verdict::Rejected).has_by(Code::WebhookDenied, &name);
}

#[test]
fn the_failure_policy_decides_when_the_servers_own_call_fails() {
    for (failure_policy, verdict) in [("Fail", Verdict::Rejected), ("Ignore", Verdict::Accepted)] {
        let (place, name) = (ControlPlane::shared().namespace("dead"), hook_name());
        let mut configuration = needs_team().validating(&name, &place);
        configuration["webhooks"][0]["clientConfig"] = json!({"service": {"namespace": place, "name": "gone"}});
        configuration["webhooks"][0]["failurePolicy"] = failure_policy.into();
        install("", &[configuration]);
        check(&place, &[config_map("a")]).object("ConfigMap", "a").is(verdict).has_by(Code::WebhookFailed, &name);
    }
}
