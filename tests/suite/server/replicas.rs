//! Replicas that share their state.

use super::relay::Relay;
use super::*;

#[test]
fn replicas_are_interchangeable() {
    let plane = ControlPlane::shared();
    let (shop, state) = (Shop::new(plane), State::new(plane));
    let (rival, first, mut second) = (shop.tenant(plane), state.replica(plane, &[]), state.replica(plane, &[]));

    let report = first.stage(ENGINE, "shop", &manifest([&shop.crd(10), &shop.widget("large", 50)]));
    assert!(report.verdict == Verdict::Rejected && shop.is_staged(&first, ENGINE));
    assert_eq!(report_in(&second.client(ENGINE).get("/v1/syncs/shop")), report);
    wait_until("the other replica to see it", || shop.is_staged(&second, ENGINE));

    assert_eq!(second.client(&rival).get("/v1/syncs/shop").status, 404);
    second.stage(&rival, "shop", &manifest([&shop.crd(99)]));
    second.restart("KILL");
    assert!(shop.is_staged(&second, ENGINE), "a replica is ready only once it has the state");

    second.stage(ENGINE, "shop", &manifest([&shop.crd(60)]));
    assert!(!shop.is_staged(&second, ENGINE));
    wait_until("the first replica to see the change", || !shop.is_staged(&first, ENGINE));
    assert_eq!(first.client(ENGINE).delete("/v1/syncs/shop").status, 204);
    assert_eq!(second.client(ENGINE).get("/v1/syncs/shop").status, 404);
    wait_until("only the rival's sync to be left", || second.metric("syncgate_pending_syncs") == 1.0);
    assert_eq!(state.records(plane).len(), 1);
}

#[test]
fn expired_records_of_any_version_are_deleted_and_nothing_else_is() {
    let plane = ControlPlane::shared();
    let (shop, state) = (Shop::new(plane), State::new(plane));
    let foreign = |name: &str, labels: Value, expires: u64| {
        json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"sync.json": r#"{"version": 99}"#}, "metadata": {
            "name": name, "namespace": state.namespace, "labels": labels,
            "annotations": {"syncgate.io/expires": expires.to_string()}}})
    };
    let ours = json!({"syncgate.io/pending-sync": "true"});
    plane.apply_all(&[
        foreign("expired", ours.clone(), 1),
        foreign("live", ours, u64::MAX),
        foreign("other", json!({}), 1),
    ]);
    let served = state.replica(plane, &["--sync-ttl=1s"]);
    served.stage(ENGINE, "shop", &shop.config_maps("a", 1));

    wait_until("the sweep", || state.records(plane).len() == 2);
    assert_eq!(Vec::from_iter(state.records(plane).iter().map(|r| r["metadata"]["name"].clone())), ["live", "other"]);
    assert_eq!(served.client(ENGINE).get("/v1/syncs/shop").status, 404);
}

#[test]
fn a_replica_without_its_rights_is_unready_and_passes_nothing() {
    let plane = ControlPlane::shared();
    let flags = [
        "--tls-cert=tls.crt",
        "--tls-key=tls.key",
        "--webhook-secret-file=webhook-secret",
        "--state-namespace=default",
    ];
    let served = Served::spawn(plane, plane.kubeconfig(&plane.new_user()), &flags);
    wait_until("a complaint", || served.process.log().contains("403 Forbidden"));
    assert_refused(&served.probes().get("/readyz"), 503, "pending syncs");
    assert_eq!(served.probes().get("/healthz").status, 200);
    let review = review_of(ENGINE, &json!({"apiVersion": "example.com/v1", "kind": "Widget"}), &Value::Null);
    assert_refused(&served.anonymous().post(&format!("/validate/{}", Served::SECRET), &review), 503, "not loaded");
}

#[test]
fn a_rolling_restart_fails_no_review() {
    let plane = ControlPlane::shared();
    let (shop, state) = (Shop::with_widgets(plane), State::new(plane));
    let mut replicas = [(); 2].map(|()| state.replica(plane, &["--shutdown-delay=2s"]));
    let addresses = [0, 1].map(|index| replicas[index].address.clone());
    let service = Relay::to(&[&addresses[0], &addresses[1]]);
    let mut config = replicas[0].client_config();
    config["url"] = format!("https://{}/validate/{}", service.address, Served::SECRET).into();
    plane.apply_all(&[shop.webhook("syncgate", config)]);
    replicas[0].stage(ENGINE, "shop", &manifest([&shop.crd(10)]));
    wait_until("both to see the sync", || shop.is_staged(&replicas[1], ENGINE));

    let good = || drop(plane.try_apply(ENGINE, &shop.widget(&unique("small"), 5)).ok());
    let bad = || assert_refused(&plane.try_apply(ENGINE, &shop.widget("large", 50)), 400, "spec.size");
    good();
    during(&[&good, &bad], || {
        for (index, replica) in replicas.iter_mut().enumerate() {
            // As in a cluster, the signal comes first, and the endpoint goes a little later.
            replica.process.signal("TERM");
            wait_until("it to turn unready", || !replica.is_ready());
            service.aim_at(&[&addresses[1 - index]]);
            assert_eq!(replica.start_again(), 0);
            service.aim_at(&[&addresses[0], &addresses[1]]);
        }
    });
}

#[test]
fn sigterm_lets_a_check_finish() {
    let plane = ControlPlane::shared();
    let (shop, mut served) =
        (Shop::new(plane), Served::start(plane, &["--shutdown-delay=0s", "--shutdown-timeout=3m"]));
    let latch = Latch::new(plane, &shop);
    std::thread::scope(|scope| {
        let run = scope.spawn(|| served.check(ENGINE).run(&shop.config_maps("held", 1)));
        latch.await_arrivals(1);
        served.process.signal("TERM");
        wait_until("the port to close", || std::net::TcpStream::connect(&served.address).is_err());
        latch.open();
        run.join().unwrap().is(Verdict::Accepted);
    });
    assert_eq!(wait_for("syncgate to end", || served.process.exit_code()), 0);
}

#[test]
fn a_replica_killed_in_mid_check_gives_no_verdict_and_leaves_nothing() {
    let plane = ControlPlane::shared();
    let (shop, state) = (Shop::new(plane), State::new(plane));
    let (doomed, survivor, latch) = (state.replica(plane, &[]), state.replica(plane, &[]), Latch::new(plane, &shop));
    let sync = manifest([&shop.crd(10), &shop.config_map("held")]);
    let file = doomed.folder.write("sync.yaml", &sync);
    std::thread::scope(|scope| {
        let put = scope.spawn(|| doomed.client(ENGINE).try_send("PUT", "/v1/syncs/shop", &[], &*sync).is_err());
        let run = scope.spawn(|| syncgate().arg("check").args(doomed.flags(ENGINE)).arg(&file).output().unwrap());
        latch.await_arrivals(2);
        doomed.process.signal("KILL");
        assert!(put.join().unwrap());
        assert_eq!(run.join().unwrap().status.code(), Some(2));
    });
    assert_eq!(survivor.client(ENGINE).get("/v1/syncs/shop").status, 404);
    latch.open();
    assert_eq!(survivor.stage(ENGINE, "shop", &sync).verdict, Verdict::Accepted);
}
