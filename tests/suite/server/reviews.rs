//! `/validate`, for the API server and for sync engines.

use super::*;

#[test]
fn the_api_server_is_denied_what_the_writers_own_pending_sync_forbids() {
    let plane = ControlPlane::shared();
    let (shop, own) = (Shop::with_widgets(plane), plane.new_user());
    let (tenant, served) = (shop.tenant(plane), Served::start_as(plane, plane.kubeconfig(&own), &[]));
    let mut changes = shop.webhook("changes", served.client_config());
    changes["webhooks"][0]["rules"] = json!([{"apiGroups": ["apiextensions.k8s.io"], "apiVersions": ["v1"],
        "resources": ["customresourcedefinitions"], "operations": ["UPDATE"]}]);
    changes["webhooks"][0]["objectSelector"] = json!({"matchLabels": {"shop": shop.namespace}});
    plane.apply_all(&[shop.webhook("syncgate", served.client_config()), changes]);
    let mut crd = shop.crd(10);
    let fields = "/spec/versions/0/schema/openAPIV3Schema/properties/spec";
    crd.pointer_mut(fields).unwrap()["properties"]["colour"] = json!({"type": "string"});
    crd.pointer_mut(fields).unwrap()["required"] = json!(["colour"]);
    assert_eq!(served.stage(&tenant, "shop", &manifest([&crd])).verdict, Verdict::Accepted);
    let before = plane.audited_writes(&tenant).len();

    let denied = plane.try_apply(&tenant, &shop.widget("large", 50));
    assert_refused(&denied, 400, "spec.size");
    assert_eq!(denied.json()["details"]["causes"].as_array().unwrap().len(), 1, "the pruned field is no reason");
    plane.try_apply(&tenant, &shop.widget("small", 5)).ok();
    plane.dry_run(&tenant, &shop.widget("large", 50)).ok();
    plane.try_apply(ENGINE, &shop.widget("another-writers", 50)).ok();
    let mut untracked = shop.widget("untracked", 50);
    untracked["metadata"]["annotations"].take();
    plane.try_apply(&tenant, &untracked).ok();
    let mut bulky = shop.widget("bulky", 50);
    bulky["spec"]["note"] = "x".repeat(100_000).into();
    assert_refused(&plane.try_apply(&tenant, &bulky), 400, "spec.size");

    assert_eq!(plane.audited_writes(&tenant).len() - before, 5, "nothing is replayed");
    assert_eq!(plane.audited_writes(&own), [] as [Value; 0]);
    assert_eq!(served.metric(r#"syncgate_checks_total{door="admission",verdict="rejected"}"#), 2.0);

    let mut narrower = shop.crd(100);
    narrower["metadata"]["labels"] = json!({"shop": shop.namespace});
    narrower.pointer_mut(fields).unwrap()["properties"].as_object_mut().unwrap().remove("note");
    let changed = plane.try_apply(&tenant, &narrower);
    assert!(changed.is_ok() && changed.warnings().concat().contains("spec.note"), "{changed:?}");
}

#[test]
fn only_proof_makes_a_review_the_api_servers() {
    let plane = ControlPlane::shared();
    let (shop, clients, files) = (Shop::new(plane), Authority::generate(), Scratch::create());
    let ca = format!("--client-ca={}", files.write("clients.crt", clients.pem()).display());
    let served = Served::start(plane, &[&ca, "--client-name=kube-apiserver"]);
    served.stage(ENGINE, "named", &manifest([&shop.crd(10)]));
    let review = review_of(ENGINE, &shop.widget("large", 50), &Value::Null);
    let holder = |authority: &Authority, name| {
        Client::new(&served.url(), &plane.authority().pem(), Some(&authority.issue(&[name])))
    };

    let api_server = holder(&clients, "kube-apiserver");
    let response = api_server.post("/validate?sync=named", &review).ok()["response"].take();
    assert_eq!((&response["uid"], &response["allowed"]), (&review["request"]["uid"], &json!(false)));
    assert_eq!(api_server.post("/validate", &review).ok()["response"]["allowed"], true, "its metadata names no sync");
    assert_eq!(api_server.get("/v1/syncs/named").status, 401, "the proof opens nothing else");

    assert_eq!(holder(&clients, "a-node").post("/validate", &review).status, 401);
    assert!(holder(&Authority::generate(), "kube-apiserver").try_send("POST", "/validate", &[], "").is_err());
    let (short, long) = (&Served::SECRET[..Served::SECRET.len() - 1], format!("{}x", Served::SECRET));
    for path in ["/validate".into(), format!("/validate/{short}"), format!("/validate/{long}")] {
        assert_eq!(served.anonymous().post(&path, &review).status, 401, "{path}");
    }
}

fn reasons(response: &Value) -> Vec<&str> {
    assert_eq!((&response["allowed"], &response["status"]["code"]), (&json!(false), &json!(400)), "{response}");
    response["status"]["details"]["causes"].as_array().unwrap().iter().map(|c| c["reason"].as_str().unwrap()).collect()
}

#[test]
fn a_sync_engine_gets_every_denial_as_itself() {
    let plane = ControlPlane::shared();
    let (shop, served) = (Shop::new(plane), Served::start(plane, &[]));
    let kept = plane.apply_all(&[shop.config_map("bad-to-delete")]).remove(0);
    let webhook = Webhook::start(|request| match request["name"].as_str() {
        Some(name) if name.starts_with("bad") => {
            json!({"allowed": false, "status": {"code": 409, "message": format!("no from {}", request["httpPath"])}})
        }
        _ => warn("mind the gap"),
    });
    plane.apply_all(&["first", "second"].map(|name| shop.webhook(name, webhook.client_config(name))));
    let ask = |user: &str, object: &Value, old: &Value| {
        served.client(user).post("/validate", &review_of(ADMIN, object, old)).ok()["response"].take()
    };

    let denied = ask(ENGINE, &shop.config_map("bad"), &Value::Null);
    assert_eq!(reasons(&denied), ["webhook-denied"; 2]);
    let message = denied["status"]["message"].as_str().unwrap();
    assert!(message.contains("/first") && message.contains("/second"), "{message}");
    let allowed = ask(ENGINE, &shop.config_map("good"), &Value::Null);
    assert!(allowed["allowed"] == true && allowed["warnings"].to_string().contains("mind the gap"), "{allowed}");
    assert_eq!(reasons(&ask(ENGINE, &Value::Null, &kept))[0], "webhook-denied");
    assert!(plane.get(&kept).is_some() && plane.get(&shop.config_map("good")).is_none());

    webhook.take_calls();
    assert_eq!(reasons(&ask(&plane.new_user(), &shop.config_map("good"), &Value::Null)), ["forbidden"]);
    assert_eq!(webhook.calls(), [] as [Value; 0]);
}

#[test]
fn a_sync_engine_is_judged_by_the_crd_that_it_staged() {
    let plane = ControlPlane::shared();
    let (shop, served) = (Shop::new(plane), Served::start(plane, &[]));
    let tenant = shop.tenant(plane);
    served.stage(ENGINE, "shop", &manifest([&shop.crd(10)]));
    let ask = |user: &str, size| {
        let review = review_of(ENGINE, &shop.widget("a", size), &Value::Null);
        served.client(user).post("/validate", &review).ok()["response"].take()
    };
    assert_eq!(ask(ENGINE, 5)["allowed"], true, "{}", ask(ENGINE, 5));
    assert_eq!(reasons(&ask(ENGINE, 50)), ["invalid-value"]);
    assert_eq!(reasons(&ask(&tenant, 5)), ["unknown-kind"], "claiming to be the owner gains nothing");
}
