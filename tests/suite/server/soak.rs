//! Mixed checks and reviews on two replicas while faults are injected. `SYNCGATE_TEST_COUNT` is its length in seconds.

use std::collections::BTreeMap;
use std::time::Instant;

use super::relay::{Relay, address_of};
use super::*;

/// Objects and what would really happen to each.
fn random_sync(shop: &Shop, random: &mut fastrand::Rng) -> Vec<(Value, Verdict)> {
    let object = |index| {
        let name = |prefix| format!("{prefix}-{index}");
        match random.u8(..8) {
            0 => (shop.config_map(&name("denied")), Verdict::Rejected),
            1 => (shop.config_map(&name("garbled")), Verdict::Rejected),
            2 => (shop.widget(&name("large"), 500), Verdict::Rejected),
            3..6 => (shop.widget(&name("small"), 5), Verdict::Accepted),
            _ => (shop.config_map(&name("plain")), Verdict::Accepted),
        }
    };
    (0..12).map(object).collect()
}

#[test]
fn a_soak_with_faults_shows_no_wrong_verdict_and_flat_memory() {
    let (length, plane) = (Duration::from_secs(test_count(6)), &*fragile_plane());
    let (shop, state, link) = (Shop::with_widgets(plane), State::new(plane), Relay::to(&[address_of(plane)]));
    plane.grant(&state.user, None, WATCH_RIGHTS);
    let flags = ["--state-namespace", &state.namespace, "--shutdown-delay=200ms", "--max-checks=2", "--sync-ttl=1000h"];
    // One replica lives through it all, so that its memory tells something.
    let [steady, mut restarted] =
        [(); 2].map(|()| Served::start_as(plane, link.kubeconfig(plane, &state.user), &flags));
    let webhook = Webhook::start(|request| match request["name"].as_str().unwrap_or_default().split('-').next() {
        Some("denied") => deny("not that name"),
        Some("garbled") => json!({"allowed": "perhaps"}),
        _ => allow(),
    });
    plane.apply_all(&[shop.webhook("policy", webhook.client_config("policy"))]);
    let tenant = shop.tenant(plane);
    steady.stage(ENGINE, "shop", &manifest([&shop.crd(10)]));
    wait_until("both to see the sync", || shop.is_staged(&restarted, ENGINE));

    let (clients, seeds) = (
        [steady.anonymous().clone(), restarted.anonymous().clone()],
        Mutex::new(fastrand::Rng::with_seed(test_seed())),
    );
    let tally = Mutex::new(BTreeMap::<&str, u64>::new());
    let count = |what| *tally.lock().unwrap().entry(what).or_default() += 1;
    let fork = || seeds.lock().unwrap().fork();
    // The reply of either replica, unless a fault took it away.
    let send = |user: &str, method, path: &str, body: String| {
        let client = clients[fork().usize(..2)].with_token(&plane.token(user));
        let reply =
            client.try_send(method, path, &[], body).ok().filter(|reply| ![403, 429, 503].contains(&reply.status));
        if reply.is_none() {
            count("requests without a verdict");
            std::thread::sleep(Duration::from_millis(20));
        }
        reply
    };
    let checks = || {
        let (random, sync) = (&mut fork(), random_sync(&shop, &mut fork()));
        let (method, path) = if random.bool() {
            ("POST", "/v1/check".into())
        } else {
            ("PUT", format!("/v1/syncs/s{}", random.u8(..20)))
        };
        let Some(reply) = send(&tenant, method, &path, manifest(sync.iter().map(|(object, _)| object))) else { return };
        let report = report_in(&reply);
        assert_eq!(report.objects.len(), sync.len());
        for (object, (_, truth)) in report.objects.iter().zip(sync) {
            if object.verdict == Verdict::Unverified {
                count("objects unverified");
            } else {
                Outcome(object).is(truth);
                count("objects judged");
            }
        }
        webhook.take_calls();
    };
    let engine_reviews = || {
        let (object, truth) = random_sync(&shop, &mut fork()).remove(0);
        let Some(reply) = send(&tenant, "POST", "/validate", review_of(&tenant, &object, &Value::Null).to_string())
        else {
            return;
        };
        let response = reply.ok()["response"].take();
        let causes = response["status"]["details"]["causes"].as_array().into_iter().flatten();
        let is_gap = |cause: &Value| {
            cause["reason"].as_str().unwrap().parse::<Code>().unwrap().severity() == Severity::Unverified
        };
        let is_right = match truth {
            Verdict::Accepted => causes.into_iter().all(is_gap),
            _ => response["allowed"] == false,
        };
        assert!(is_right, "{object} got {response}");
        count("engines' reviews");
    };
    let write_reviews = || {
        let size = fork().u32(..20);
        let review = review_of(ENGINE, &shop.widget("a", size), &Value::Null).to_string();
        let Some(reply) = send(ENGINE, "POST", &format!("/validate/{}", Served::SECRET), review) else { return };
        assert_eq!(reply.ok()["response"]["allowed"], size <= 10, "size {size}");
        count("the API server's reviews");
        std::thread::sleep(Duration::from_millis(2));
    };

    let (started, mut memory) = (Instant::now(), Vec::new());
    during(&[&checks, &checks, &engine_reviews, &write_reviews], || {
        // Each kind of fault comes at least once, however short the run, and work is done between any two.
        for turn in (0..).take_while(|turn| *turn < 4 || started.elapsed() < length) {
            let judged = || tally.lock().unwrap().get("objects judged").copied();
            let before = judged();
            std::thread::sleep((length / 8).min(Duration::from_secs(2)));
            wait_until("checks to get verdicts again", || judged() > before);
            memory.push(steady.memory_mib("VmRSS"));
            match turn % 4 {
                0 => assert_eq!(restarted.restart("TERM"), 0),
                1 => {
                    link.aim_at(&[]);
                    std::thread::sleep(Duration::from_millis(fork().u64(100..2000)));
                    link.aim_at(&[address_of(plane)]);
                }
                2 => plane.restart_api_server(),
                _ => _ = restarted.restart("KILL"),
            }
        }
    });

    println!("{:?} in {:.0?}; MiB resident: {memory:?}", tally.lock().unwrap(), started.elapsed());
    assert_eq!(steady.metric("syncgate_panics_total"), 0.0);
    let (early, late) = memory.split_at(memory.len() / 2);
    let [early, late] = [early, late].map(|samples| samples.iter().max().copied().unwrap());
    assert!(late <= early + early / 4 + 8, "memory grows: {memory:?}");
}
