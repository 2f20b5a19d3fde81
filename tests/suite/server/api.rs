//! The sync API.

use std::collections::BTreeSet;

use syncgate::plan::Options;

use super::*;

#[test]
fn a_check_runs_as_its_caller_and_writes_nothing() {
    let plane = ControlPlane::shared();
    let (shop, own, stranger) = (Shop::new(plane), plane.new_user(), plane.new_user());
    let tenant = shop.tenant(plane);
    plane.grant(&own, Some(&shop.namespace), "[{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]");
    let served = Served::start_as(plane, plane.kubeconfig(&own), &[]);
    let sync = shop.config_maps("settings", 1);

    assert_eq!(check(&served.client(&tenant), &sync).status, 200);
    assert_eq!(served.stage(&tenant, "shop", &sync).verdict, Verdict::Accepted);
    let refused = check(&served.client(&stranger), &sync);
    assert_eq!(refused.status, 422);
    Outcome::of(&report_in(&refused), "ConfigMap", "settings-0").has_by(Code::Forbidden, "RBAC");
    assert_refused(&check(served.anonymous(), &sync), 401, "bearer token");
    assert_refused(&check(&served.anonymous().with_token("made-up"), &sync), 401, "does not accept");

    assert_eq!(plane.audited_writes(&own), [] as [Value; 0]);
    assert_eq!(plane.real_writes(&tenant), [] as [String; 0]);
    assert_eq!(served.metric(r#"syncgate_checks_total{door="api",verdict="accepted"}"#), 2.0);
    assert_eq!(served.metric(r#"syncgate_findings_total{code="forbidden"}"#), 1.0);
    assert_eq!(served.metric(r#"syncgate_check_duration_seconds_count{door="api"}"#), 3.0);
    assert_eq!(served.metric(r#"syncgate_refusals_total{reason="unauthenticated"}"#), 2.0);
    assert!(served.metric(r#"syncgate_dry_runs_total{result="passed"}"#) >= 2.0);
    let log: Vec<Value> = served.process.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(log.iter().any(|line| line["user"] == *stranger && line["verdict"] == "rejected"), "{log:#?}");
}

#[test]
fn the_command_line_prints_the_same_report_through_a_server() {
    let plane = ControlPlane::shared();
    let (shop, served, files) = (Shop::new(plane), Served::start(plane, &[]), Scratch::create());
    files.write("a \"b\" 100%/é.yaml", "apiVersion: v1\r\nkind: ConfigMap\r\nmetadata: {name: a}\r\ndatta: {}\r\n");
    files.write("broken.yaml", "kind: [");
    files.write("empty.yaml", "");
    files.write("widgets.json", manifest([&shop.crd(10), &shop.widget("large", 50)]));
    let flags = ["-n", &shop.namespace, "--apply", "client", "--waive", "ignored-field"];

    let remote = served.check(ENGINE).args(flags).run_path(files.path());
    remote.is(Verdict::Rejected).object("ConfigMap", "a").has(Code::UnknownField, "datta");
    remote.object("Widget", "large").has(Code::InvalidValue, "spec.size");
    assert_eq!(remote.stdout, Check::against(plane, ENGINE).args(flags).run_path(files.path()).stdout);
}

#[test]
fn cached_schemas_follow_a_crd_that_changes_or_goes() {
    let plane = ControlPlane::shared();
    let (shop, own) = (Shop::with_widgets(plane), plane.new_user());
    plane.grant(&own, None, WATCH_RIGHTS);
    let served = Served::start_as(plane, plane.kubeconfig(&own), &[]);
    let report = || report_in(&check(&served.client(ENGINE), &manifest([&shop.widget("a", 150)])));
    wait_until("a schema to come from the cache", || {
        Outcome::of(&report(), "Widget", "a").has(Code::InvalidValue, "spec.size");
        served.metric("syncgate_cache_hits_total") > 0.0
    });
    assert!(served.metric("syncgate_cache_bytes") > 0.0);

    plane.apply_all(&[shop.crd(200)]);
    Outcome::of(&report(), "Widget", "a").is(Verdict::Accepted);
    plane.delete_all(&[shop.crd(200)]);
    wait_until("the kind to be unknown", || report().all_findings().any(|(_, found)| found.code == Code::UnknownKind));
}

#[test]
fn a_pending_sync_belongs_to_whoever_staged_it() {
    let plane = ControlPlane::shared();
    let (shop, served) = (Shop::new(plane), Served::start(plane, &[]));
    let (owner, rival) = (shop.tenant(plane), shop.tenant(plane));
    let staged = served.stage(&owner, "shop", &manifest([&shop.crd(10)]));

    assert_refused(&served.client(&rival).get("/v1/syncs/shop"), 404, "no pending sync");
    assert_refused(&served.client(&rival).delete("/v1/syncs/shop"), 404, "no pending sync");
    served.stage(&rival, "shop", &manifest([&shop.crd(99), &shop.config_map("other")]));
    assert_eq!(report_in(&served.client(&owner).get("/v1/syncs/shop")), staged);
    assert!(shop.is_staged(&served, &owner) && !shop.is_staged(&served, &rival));
    assert_eq!(served.metric("syncgate_pending_syncs"), 2.0);

    assert_eq!(served.client(&owner).delete("/v1/syncs/shop").status, 204);
    assert_eq!(served.client(&owner).get("/v1/syncs/shop").status, 404);
    assert!(!shop.is_staged(&served, &owner));
    assert_eq!(served.client(&rival).get("/v1/syncs/shop").status, 200);
}

#[test]
fn staging_reading_and_deleting_each_need_their_right() {
    let plane = ControlPlane::shared();
    let (shop, served, user) = (Shop::new(plane), Served::start(plane, &[]), plane.new_user());
    let send =
        |method, name| served.client(&user).send(method, &format!("/v1/syncs/{name}"), &[], shop.config_maps("a", 1));
    for (method, verb, status) in [("PUT", "update", 422), ("GET", "get", 200), ("DELETE", "delete", 204)] {
        assert_refused(&send(method, "shop"), 403, &format!("{verb} syncs.syncgate.io"));
        let rule =
            format!("[{{apiGroups: [syncgate.io], resources: [syncs], resourceNames: [shop], verbs: [{verb}]}}]");
        plane.grant(&user, None, &rule);
        assert_eq!((send(method, "shop").status, send(method, "other").status), (status, 403));
    }
}

#[test]
fn pending_syncs_are_bounded_and_expire() {
    let plane = ControlPlane::shared();
    let shop = Shop::new(plane);
    let (tenant, sync) = (shop.tenant(plane), manifest([&shop.crd(10)]));
    let bounded = Served::start(plane, &["--max-syncs=2"]);
    bounded.stage(ENGINE, "first", &sync);
    assert_refused(&bounded.client(ENGINE).send("PUT", "/v1/syncs/second", &[], &*sync), 429, "--max-syncs");
    bounded.stage(&tenant, "second", &sync);

    let brief = Served::start(plane, &["--sync-ttl=1s"]);
    brief.stage(ENGINE, "shop", &sync);
    wait_until("the sync to expire", || brief.client(ENGINE).get("/v1/syncs/shop").status == 404);
    assert!(!shop.is_staged(&brief, ENGINE));
    assert_eq!(brief.metric("syncgate_pending_syncs"), 0.0);
}

#[test]
fn the_server_keeps_to_its_openapi_description() {
    let plane = ControlPlane::shared();
    let (shop, served) = (Shop::new(plane), Served::start(plane, &[]));
    let (engine, stranger) = (served.client(ENGINE), served.client(&plane.new_user()));
    let description = engine.get("/v1/openapi.json").ok();
    let resolve = |value: &Value| match value["$ref"].as_str() {
        Some(reference) => description.pointer(&reference[1..]).unwrap().clone(),
        None => value.clone(),
    };
    let keys = |value: &Value| BTreeSet::from_iter(value.as_object().unwrap().keys().cloned());
    assert_eq!(keys(&description["components"]["parameters"]), keys(&json!(Options::default())));

    let (good, bad) = (shop.config_maps("a", 1), manifest([&shop.crd(10), &shop.widget("a", 50)]) + "---\nkind: [");
    let review = |name| review_of(ENGINE, &shop.config_map(name), &Value::Null).to_string();
    let mut unused: BTreeSet<_> = (description["paths"].as_object().unwrap().iter())
        .flat_map(|(path, item)| keys(item).into_iter().map(move |method| (path.as_str(), method)))
        .filter(|(_, method)| method != "parameters")
        .collect();
    for (client, method, path, query, body, status) in [
        (&engine, "post", "/v1/check", "", &*good, 200),
        (&engine, "post", "/v1/check", "?apply=client", &bad, 422),
        (&engine, "post", "/v1/check", "?aply=client", &good, 400),
        (&engine, "post", "/v1/check", "", "", 400),
        (served.anonymous(), "post", "/v1/check", "", &good, 401),
        (&engine, "put", "/v1/syncs/{name}", "", &bad, 422),
        (&stranger, "get", "/v1/syncs/{name}", "", "", 403),
        (&engine, "get", "/v1/syncs/{name}", "", "", 200),
        (&engine, "delete", "/v1/syncs/{name}", "", "", 204),
        (&engine, "get", "/v1/syncs/{name}", "", "", 404),
        (&engine, "get", "/v1/openapi.json", "", "", 200),
        (&engine, "post", "/validate", "", &review("Not_A_Name"), 200),
        (&engine, "post", "/validate", "", "{}", 400),
        (served.anonymous(), "post", "/validate/{secret}", "", &review("a"), 200),
    ] {
        let url = path.replace("{name}", "shop").replace("{secret}", Served::SECRET) + query;
        let reply = client.send(&method.to_uppercase(), &url, &[], body);
        assert_eq!(reply.status, status, "{method} {url}: {}", reply.text);
        let response = resolve(&description["paths"][path][method]["responses"][status.to_string()]);
        assert!(response.is_object(), "{method} {path} has no {status}");
        if status != 204 {
            let schema = &response["content"][reply.headers["content-type"].to_str().unwrap()]["schema"];
            let schema = json!({"allOf": [schema], "components": description["components"]});
            jsonschema::validate(&schema, &reply.json()).unwrap_or_else(|error| panic!("{method} {url}: {error}"));
        }
        unused.remove(&(path, method.into()));
    }
    assert!(unused.is_empty(), "{unused:?}");
}
