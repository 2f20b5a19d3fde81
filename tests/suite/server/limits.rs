//! Limits on size, connections, slow clients and concurrent checks.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use super::*;

const MIB: usize = 1 << 20;

/// Sends the head of a check, and none of its body.
fn announce(served: &Served, token: &str, framing: &str) -> BufReader<impl Read + Write + use<>> {
    let mut stream = served.connect();
    let head = format!("Host: localhost\r\nAuthorization: Bearer {token}\r\nExpect: 100-continue\r\n{framing}");
    write!(stream, "POST /v1/check HTTP/1.1\r\n{head}\r\n\r\n").unwrap();
    BufReader::new(stream)
}

fn length(bytes: usize) -> String {
    format!("Content-Length: {bytes}")
}

/// The next reply, which may be `100 Continue`.
fn reply(stream: &mut impl BufRead) -> Reply {
    let mut lines = stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
    let status = lines.next().expect("a reply")[9..12].parse().unwrap();
    let header =
        |line: String| line.split_once(": ").map(|(name, text)| (name.parse().unwrap(), text.parse().unwrap()));
    let headers: http::HeaderMap =
        lines.filter_map(header).collect::<Vec<(http::HeaderName, _)>>().into_iter().collect();
    let length = headers.get("content-length").map_or(0, |value| value.to_str().unwrap().parse().unwrap());
    Reply { status, headers, text: std::io::read_to_string(stream.take(length)).unwrap() }
}

#[test]
fn a_body_is_refused_before_it_is_read() {
    let plane = ControlPlane::shared();
    let (served, token) = (Served::start(plane, &["--read-timeout=3m"]), plane.token(ENGINE));
    assert_refused(&reply(&mut announce(&served, "made-up", &length(100 * MIB))), 401, "does not accept");
    assert_refused(&reply(&mut announce(&served, &token, &length(129 * MIB))), 413, "128 MiB (--max-request-mib)");
    assert_refused(&reply(&mut announce(&served, &token, &length(1 << 60))), 413, "128 MiB");

    let mut large = announce(&served, &token, &length(120 * MIB));
    assert_eq!(reply(&mut large).status, 100);
    let second = reply(&mut announce(&served, &token, &length(120 * MIB)));
    assert_refused(&second, 429, "memory set aside for bodies");
    assert_eq!(second.headers["retry-after"], "1");
    assert_eq!(reply(&mut announce(&served, &token, &length(MIB))).status, 100, "a small one still fits");

    // A client that sends without asking first still gets to read the refusal.
    let review = served.anonymous().send("POST", &format!("/validate/{}", Served::SECRET), &[], vec![b' '; 8 * MIB]);
    assert_refused(&review, 413, "7 MiB");
}

#[test]
fn a_flood_of_endless_bodies_is_refused_within_a_cap_on_memory() {
    let plane = ControlPlane::shared();
    let (shop, served) = (Shop::new(plane), Served::start(plane, &["--max-request-mib=4", "--max-checks=32"]));
    let at_rest = served.memory_mib("VmHWM");
    let chunk = format!("{MIB:x}\r\n{}\r\n", "#".repeat(MIB));
    let flood = || {
        let mut stream = announce(&served, &plane.token(ENGINE), "Transfer-Encoding: chunked");
        assert_eq!(reply(&mut stream).status, 100);
        (0..6).try_for_each(|_| stream.get_mut().write_all(chunk.as_bytes())).ok();
        let refusal = reply(&mut stream);
        assert!([413, 429].contains(&refusal.status) && refusal.text.contains("--max-request-mib"), "{refusal:?}");
    };
    std::thread::scope(|scope| (0..32).for_each(|_| drop(scope.spawn(flood))));
    let growth = served.memory_mib("VmHWM") - at_rest;
    assert!(growth < 64, "192 MiB of bodies took {growth} MiB");
    assert_eq!(check(&served.client(ENGINE), &shop.config_maps("a", 1)).status, 200);
}

#[test]
fn slow_clients_are_cut_off() {
    let plane = ControlPlane::shared();
    let served = Served::start(plane, &["--read-timeout=2s"]);
    let silent = TcpStream::connect(&served.address).unwrap();
    let mut half_a_head = served.connect();
    half_a_head.write_all(b"POST /v1/check HTTP/1.1\r\nHost: local").unwrap();
    let mut no_body = announce(&served, &plane.token(ENGINE), &length(1000));
    assert_eq!(reply(&mut no_body).status, 100);
    assert_refused(&reply(&mut no_body), 408, "--read-timeout");
    // Only the scrape's own connection is left.
    wait_until("the server to close them all", || served.metric("syncgate_connections") == 1.0);
    drop((silent, half_a_head, no_body));
}

#[test]
fn idle_strangers_give_way_and_callers_past_the_limit_are_told() {
    let plane = ControlPlane::shared();
    let served = Served::start(plane, &["--max-connections=3", "--read-timeout=1h"]);
    let _strangers = [(); 3].map(|()| TcpStream::connect(&served.address).unwrap());
    let review = review_of(ENGINE, &json!({"apiVersion": "v1", "kind": "ConfigMap"}), &Value::Null).to_string();
    let connect = || {
        let client = Client::new(&served.url(), &plane.authority().pem(), None);
        let reply = client.try_send("POST", &format!("/validate/{}", Served::SECRET), &[], &*review).ok()?;
        Some((client, reply))
    };
    let _callers =
        [(); 3].map(|()| wait_for("a stranger to give way", || connect().filter(|(_, reply)| reply.is_ok())));
    assert_refused(&wait_for("an answer", connect).1, 429, "--max-connections");
}

#[test]
fn overload_gets_429_and_holds_up_no_review() {
    let plane = ControlPlane::shared();
    let (shop, served) = (Shop::new(plane), Served::start(plane, &["--max-checks=1"]));
    served.stage(ENGINE, "shop", &manifest([&shop.crd(10)]));
    let latch = Latch::new(plane, &shop);
    let overloads = || served.metric(r#"syncgate_refusals_total{reason="overloaded"}"#);
    std::thread::scope(|scope| {
        let held = scope.spawn(|| check(&served.client(ENGINE), &shop.config_maps("held", 1)));
        latch.await_arrivals(1);
        let refused = check(&served.client(ENGINE), &shop.config_maps("a", 1));
        assert_refused(&refused, 429, "--max-checks");
        assert_eq!(refused.headers["retry-after"], "1");

        assert!(shop.is_staged(&served, ENGINE));
        let review = review_of(ENGINE, &shop.config_map("a"), &Value::Null);
        assert_eq!(served.client(ENGINE).post("/validate", &review).ok()["response"]["allowed"], true);

        let patient = scope.spawn(|| served.check(ENGINE).run(&shop.config_maps("a", 1)));
        wait_until("the command line to be turned away", || overloads() >= 2.0);
        latch.open();
        assert_eq!(held.join().unwrap().status, 200);
        patient.join().unwrap().is(Verdict::Accepted);
    });
}

#[test]
fn reviews_are_answered_while_large_checks_fill_every_core() {
    let plane = ControlPlane::shared();
    let (shop, served) = (Shop::new(plane), Served::start(plane, &[]));
    served.stage(ENGINE, "shop", &manifest([&shop.crd(10)]));
    // The server is killed long before it could finish reading these, so they are all computation.
    let large =
        format!("kind: ConfigMap\napiVersion: v1\nmetadata: {{name: a}}\ndata: [{}]\n---\n", "1,".repeat(200_000));
    let checks = std::thread::available_parallelism().unwrap().get().min(4) + 1;
    std::thread::scope(|scope| {
        for _ in 0..checks {
            scope.spawn(|| served.client(ENGINE).try_send("POST", "/v1/check", &[], large.repeat(20)).is_ok());
        }
        wait_until("the checks to start", || served.metric("syncgate_checks_running") == checks as f64);
        let denied = (0..20).filter(|_| shop.is_staged(&served, ENGINE)).count();
        let still_running = served.metric("syncgate_checks_running");
        served.process.signal("KILL");
        assert_eq!((denied, still_running), (20, checks as f64));
    });
}

#[test]
fn a_check_ends_when_its_client_leaves_or_its_time_is_up() {
    let plane = ControlPlane::shared();
    let (shop, served) = (Shop::new(plane), Served::start(plane, &[]));
    let (latch, sync) = (Latch::new(plane, &shop), shop.config_maps("held", 1));

    let mut http1 = announce(&served, &plane.token(ENGINE), &length(sync.len()));
    assert_eq!(reply(&mut http1).status, 100);
    http1.get_mut().write_all(sync.as_bytes()).unwrap();
    let mut command = syncgate();
    command.arg("check").args(served.flags(ENGINE)).arg(served.folder.write("sync.yaml", &sync));
    let http2 = Process::start(&command, &served.folder.path().join("check.log"));
    latch.await_arrivals(2);
    drop((http1, http2));
    wait_until("both checks to end", || served.process.log().matches("its client left").count() == 2);
    assert_eq!(served.metric("syncgate_checks_running"), 0.0);

    let hasty = Served::start(plane, &["--check-timeout=1s"]);
    assert_refused(&check(&hasty.client(ENGINE), &sync), 503, "--check-timeout");
}
