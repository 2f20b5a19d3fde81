//! Faults around the server. Each gives the right verdict, `unverified` or no verdict, and never a false pass.

use syncgate::cluster::MAX_IN_FLIGHT;

use super::relay::{Relay, address_of};
use super::*;

#[test]
fn an_api_server_restart_and_a_lost_watch_are_survived() {
    let plane = &*fragile_plane();
    let (shop, state, link) = (Shop::with_widgets(plane), State::new(plane), Relay::to(&[address_of(plane)]));
    plane.grant(&state.user, None, WATCH_RIGHTS);
    let direct = state.replica(plane, &[]);
    let cut_off =
        Served::start_as(plane, link.kubeconfig(plane, &state.user), &["--state-namespace", &state.namespace]);
    let (tenant, latch) = (shop.tenant(plane), Latch::new(plane, &shop));
    cut_off.stage(ENGINE, "shop", &manifest([&shop.crd(10)]));
    let widget = manifest([&shop.widget("a", 150)]);
    assert_eq!(check(&cut_off.client(ENGINE), &widget).status, 422);

    std::thread::scope(|scope| {
        let interrupted = scope.spawn(|| check(&direct.client(ENGINE), &shop.config_maps("held", 1)));
        latch.await_arrivals(1);
        link.aim_at(&[]);
        plane.stop_api_server();
        Outcome::of(&report_in(&interrupted.join().unwrap()), "ConfigMap", "held-0").is(Verdict::Unverified);
    });
    assert_eq!(check(&direct.client(ENGINE), &shop.config_maps("a", 1)).status, 503);
    assert!(cut_off.is_ready() && shop.is_staged(&cut_off, ENGINE), "reviews need no API server");

    // The replica that is cut off misses all of this, and its place in the watch is gone with the restart.
    plane.start_api_server();
    wait_until("a delete", || [204, 404].contains(&direct.client(ENGINE).delete("/v1/syncs/shop").status));
    direct.stage(&tenant, "shop", &manifest([&shop.crd(10)]));
    plane.apply_all(&[shop.crd(200)]);
    link.aim_at(&[address_of(plane)]);
    assert_eq!(report_in(&check(&cut_off.client(ENGINE), &widget)).verdict, Verdict::Accepted);
    wait_until("the watch to catch up", || !shop.is_staged(&cut_off, ENGINE) && shop.is_staged(&cut_off, &tenant));
}

#[test]
fn throttling_delays_a_check_and_changes_no_verdict() {
    let plane = &*fragile_plane();
    let (shop, served) = (Shop::new(plane), Served::start(plane, &[]));
    let (tenant, latch) = (shop.tenant(plane), Latch::new(plane, &shop));
    let stored = plane.apply(&format!(
        "{{apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: PriorityLevelConfiguration, metadata: {{name: narrow}},
          spec: {{type: Limited, limited: {{nominalConcurrencyShares: 1, borrowingLimitPercent: 0, limitResponse: {{type: Reject}}}}}}}}
---
{{apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: FlowSchema, metadata: {{name: narrow}},
          spec: {{priorityLevelConfiguration: {{name: narrow}}, matchingPrecedence: 500, rules: [{{
            subjects: [{{kind: User, user: {{name: {tenant}}}}}],
            resourceRules: [{{verbs: [patch], apiGroups: [''], resources: [configmaps], namespaces: ['*']}}]}}]}}}}"
    ));
    wait_until("the flow schema to apply", || {
        let reply = plane.dry_run(&tenant, &shop.config_map("probe"));
        reply.headers["x-kubernetes-pf-prioritylevel-uid"] == stored[0]["metadata"]["uid"].as_str().unwrap()
    });

    let sync = shop.config_maps("held", 6) + &manifest([&shop.config_map("Not_A_Name")]);
    let report = std::thread::scope(|scope| {
        let throttled = scope.spawn(|| report_in(&check(&served.client(&tenant), &sync)));
        wait_until("a 429 to be retried", || served.metric("syncgate_retries_total") > 0.0);
        latch.open();
        throttled.join().unwrap()
    });
    let verdicts = Vec::from_iter(report.objects.iter().map(|object| object.verdict));
    assert_eq!(verdicts, [[Verdict::Accepted; 6].as_slice(), &[Verdict::Rejected]].concat(), "{report:#?}");
    plane.delete_all(&stored);
}

#[test]
fn dry_runs_leave_room_for_real_writes_and_other_callers() {
    let plane = &*fragile_plane();
    let (shop, served) = (Shop::new(plane), Served::start(plane, &[]));
    let (tenant, latch) = (shop.tenant(plane), Latch::new(plane, &shop));
    std::thread::scope(|scope| {
        let checks = [(); 3].map(|()| scope.spawn(|| check(&served.client(ENGINE), &shop.config_maps("held", 40))));
        latch.await_arrivals(MAX_IN_FLIGHT);
        // These share the priority level of the dry-runs, which keep their seats while the webhook holds them.
        (0..20).for_each(|_| drop(plane.try_apply(&tenant, &shop.config_map(&unique("real"))).ok()));
        let other = served.client(&tenant).get("/v1/syncs/shop");
        let held = latch.arrived();
        latch.open();
        assert!(held < 49, "{held} dry-runs at once would take all the seats that ordinary users share");
        assert_refused(&other, 404, "no pending sync");
        assert_eq!(checks.map(|check| check.join().unwrap().status), [200; 3]);
    });
}

#[test]
fn an_unavailable_aggregated_api_leaves_only_its_own_objects_unverified() {
    let plane = &*fragile_plane();
    let (shop, served) = (Shop::new(plane), Served::start(plane, &[]));
    let service = plane.apply_all(&[json!({
        "apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": format!("v1.{}", shop.group)},
        "spec": {"group": shop.group, "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100,
                 "insecureSkipTLSVerify": true, "service": {"namespace": shop.namespace, "name": "absent"}},
    })]);
    wait_until("the API to be listed and down", || {
        let accept = [("accept", "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,*/*")];
        plane.admin().send("GET", "/apis", &accept, "").text.contains(&shop.group)
            && plane.admin().get(&format!("/apis/{}/v1", shop.group)).status == 503
    });
    let report = report_in(&check(&served.client(ENGINE), &manifest([&shop.widget("a", 1), &shop.config_map("a")])));
    plane.delete_all(&service);
    Outcome::of(&report, "Widget", "a").is(Verdict::Unverified);
    Outcome::of(&report, "ConfigMap", "a").is(Verdict::Accepted);
}

#[test]
fn a_hanging_or_malformed_webhook_is_judged_by_its_failure_policy() {
    let plane = ControlPlane::shared();
    let served = Served::start(plane, &[]);
    let webhook = Webhook::start(|request| match request["name"].as_str() {
        Some("hangs") => {
            std::thread::sleep(Duration::from_secs(20));
            allow()
        }
        Some("wrong-uid") => json!({"allowed": true, "uid": "another"}),
        _ => json!({"allowed": "perhaps"}),
    });
    for (policy, verdict) in [("Fail", Verdict::Rejected), ("Ignore", Verdict::Accepted)] {
        let shop = Shop::new(plane);
        let mut configuration = shop.webhook("faulty", webhook.client_config("faulty"));
        configuration["webhooks"][0]["failurePolicy"] = policy.into();
        configuration["webhooks"][0]["timeoutSeconds"] = 1.into();
        plane.apply_all(&[configuration]);
        let sync = ["hangs", "wrong-uid", "wrong-type"].map(|name| shop.config_map(name));
        let report = report_in(&check(&served.client(ENGINE), &manifest(&sync)));
        for object in &report.objects {
            Outcome(object).is(verdict);
            if verdict == Verdict::Rejected {
                Outcome(object).has_by(Code::WebhookFailed, &format!("faulty.{}", shop.group));
            }
        }
        assert_eq!(report.objects.len(), 3);
    }
}

#[test]
fn a_token_that_ends_in_mid_check_gives_no_pass() {
    let plane = ControlPlane::shared();
    let (shop, served) = (Shop::new(plane), Served::start(plane, &[]));
    let account = format!("/api/v1/namespaces/{}/serviceaccounts/default", shop.namespace);
    let user = format!("system:serviceaccount:{}:default", shop.namespace);
    plane.grant(&user, Some(&shop.namespace), "[{apiGroups: [''], resources: [configmaps], verbs: ['*']}]");
    let token = plane.admin().post(&format!("{account}/token"), &json!({"spec": {}})).ok()["status"]["token"].take();
    let (token, latch) = (token.as_str().unwrap(), Latch::new(plane, &shop));
    let client = served.anonymous().with_token(token);

    let reply = std::thread::scope(|scope| {
        let outlived = scope.spawn(|| check(&client, &shop.config_maps("held", 2 * MAX_IN_FLIGHT)));
        latch.await_arrivals(1);
        // A token lives for ten minutes at least, but ends with its account.
        plane.admin().delete(&account).ok();
        wait_until("the token to end", || plane.admin().with_token(token).get("/api").status == 401);
        latch.open();
        outlived.join().unwrap()
    });
    if reply.status != 401 {
        let report = report_in(&reply);
        let accepted = report.objects.iter().filter(|object| object.verdict == Verdict::Accepted).count();
        assert!(report.verdict == Verdict::Unverified && accepted <= latch.webhook.calls().len(), "{report:#?}");
    }
    assert_refused(&check(&client, &shop.config_maps("a", 1)), 401, "does not accept");
}
