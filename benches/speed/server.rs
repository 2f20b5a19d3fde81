//! `syncgate serve`: the sync API and `/validate`, over TLS.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use rustls::{ClientConnection, StreamOwned};
use serde_json::{Value, json};

use crate::cluster::{INSTALLED_CRDS, install_crds, plane};
use crate::definitions::{operand, route, route_crd};
use crate::measure::{Job, quantile, timed};
use crate::support::objects::{merged, object};
use crate::support::{ENGINE, Served, Verdict, Webhook, allow, manifest, review_of, unique, wait_until};
use crate::table::{BUDGETS, DOORS, Table, count, target, time};
use crate::workload::{Inputs, Mix, stream};

const CONNECTIONS: usize = 8;
const LOAD_TIME: Duration = Duration::from_secs(2);

/// A server with a pending sync that tightens an installed CRD, so that it judges each write of a route.
struct Gate {
    served: Served<'static>,
    route: Value,
}

impl Gate {
    fn start() -> Self {
        let (served, group) = (Served::start(plane(), &[]), unique("gated") + ".example.com");
        plane().apply_all(&[route_crd(&group, 16)]);
        assert_eq!(served.stage(ENGINE, "shop", &route_crd(&group, 1).to_string()).verdict, Verdict::Accepted);
        let tracking = json!({"metadata": {"labels": {"app.kubernetes.io/instance": "shop"}}});
        let gate = Self { served, route: merged(route(&group, "default", "shop"), &tracking) };
        assert_eq!(gate.served.admit(&review_of(ENGINE, &gate.forbidden(), &Value::Null))["allowed"], false);
        gate
    }

    /// A route that only the pending CRD refuses.
    fn forbidden(&self) -> Value {
        merged(self.route.clone(), &json!({"spec": {"hosts": ["a.example.org", "b.example.org"]}}))
    }

    /// The bytes of the API server's review of an object. A dry-run is allowed at once, unjudged.
    fn request(&self, object: &Value, dry_run: bool) -> Vec<u8> {
        let body =
            merged(review_of(ENGINE, object, &Value::Null), &json!({"request": {"dryRun": dry_run}})).to_string();
        let (secret, length) = (Served::SECRET, body.len());
        format!("POST /validate/{secret} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {length}\r\n\r\n{body}").into()
    }

    fn connect(&self) -> Connection {
        let stream = self.served.connect();
        stream.sock.set_nodelay(true).expect("a socket");
        Connection(BufReader::new(stream))
    }

    /// Reviews a second under full load: by the clock, and by the server's own CPU time.
    fn rates(&self, request: &[u8]) -> (f64, f64) {
        let (cpu, start) = (self.cpu_seconds(), Instant::now());
        let load = |mut connection: Connection| {
            std::iter::from_fn(|| (start.elapsed() < LOAD_TIME).then(|| connection.review(request))).count()
        };
        let reviews: usize = std::thread::scope(|scope| {
            let threads = [(); CONNECTIONS].map(|()| self.connect()).map(|connection| scope.spawn(|| load(connection)));
            threads.into_iter().map(|thread| thread.join().expect("a finished load")).sum()
        });
        (reviews as f64 / start.elapsed().as_secs_f64(), reviews as f64 / (self.cpu_seconds() - cpu))
    }

    /// The round trips of reviews sent at this interval.
    fn latencies(&self, request: &[u8], reviews: u32, interval: Duration) -> Vec<f64> {
        let mut connection = self.connect();
        connection.review(request);
        let start = Instant::now();
        let send = |number| {
            std::thread::sleep((interval * number).saturating_sub(start.elapsed()));
            timed(|| connection.review(request))
        };
        (0..reviews).map(send).collect()
    }

    fn cpu_seconds(&self) -> f64 {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.served.process.id())).expect("Linux");
        // `utime` and `stime`, in hundredths of a second.
        stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().expect("a number") / 100.0).sum()
    }
}

/// A client that does next to nothing, since it shares the cores with the server.
struct Connection(BufReader<StreamOwned<ClientConnection, TcpStream>>);

impl Connection {
    fn review(&mut self, request: &[u8]) {
        self.0.get_mut().write_all(request).expect("an open connection");
        let (mut line, mut length) = (String::new(), 0);
        while line != "\r\n" {
            line.clear();
            assert!(self.0.read_line(&mut line).expect("a reply") > 0, "the server hung up");
            length =
                line.strip_prefix("content-length: ").map_or(length, |text| text.trim().parse().expect("a length"));
        }
        let body = std::io::read_to_string(self.0.by_ref().take(length)).expect("a body");
        assert!(body.contains(r#""allowed":true"#), "{body}");
    }
}

pub fn doors(inputs: &Inputs, table: &mut Table) {
    let gate = Gate::start();
    let client = gate.served.client(ENGINE);
    let median = |runs: usize, work: &dyn Fn()| quantile((0..runs).map(|_| timed(work)).collect(), 0.5);
    let mut door = |name: &str, unit: &str, sizes: [usize; 2], seconds: &dyn Fn(usize) -> f64| {
        let [small, large] = sizes.map(|size| format!("{} {unit}: {}", count(size), time(seconds(size))));
        table.row(DOORS, &[name, &small, &large]);
    };
    let folder = |objects| inputs.applications(objects, Mix::Builtin);
    door("`check --offline`", "objects", [4, 1000], &|objects| Job::offline(&folder(objects)).seconds());
    door("`check`", "objects", [4, 1000], &|objects| Job::against(plane(), ENGINE, &folder(objects)).seconds());
    door("`POST /v1/check`", "objects", [4, 1000], &|objects| {
        let body = stream(&folder(objects));
        median(3, &|| assert!(client.send("POST", "/v1/check", &[], body.as_str()).is_ok()))
    });
    door("`/validate`, from a sync engine", "keys in a ConfigMap", [10, 1000], &|keys| {
        let data: Value = (0..keys).map(|key| (format!("key-{key}"), "value ".repeat(10))).collect();
        let config_map = object("v1", "ConfigMap", "default", "settings", json!({"data": data}));
        let body = review_of(ENGINE, &config_map, &Value::Null).to_string();
        median(21, &|| {
            assert_eq!(client.send("POST", "/validate", &[], body.as_str()).ok()["response"]["allowed"], true)
        })
    });
    door("`/validate`, from the API server", "rules in a route", [2, 16], &|rules| {
        let mut route = gate.route.clone();
        route["spec"]["rules"] = vec![route["spec"]["rules"][0].clone(); rules].into();
        quantile(gate.latencies(&gate.request(&route, false), 500, Duration::ZERO), 0.5)
    });
}

pub fn reviews(_: &Inputs, table: &mut Table) {
    let gate = Gate::start();
    let requests = [false, true].map(|dry_run| gate.request(&gate.route, dry_run));
    let [judged, constant] = requests.each_ref().map(|request| gate.rates(request));
    for (work, judged, constant) in [
        ("Local reviews a second", judged.0, constant.0),
        ("Local reviews a second of the server's CPU time", judged.1, constant.1),
    ] {
        let (peer, goal) = (count(constant as usize), target("half", judged >= constant / 2.0));
        table.row(BUDGETS, &[work, &count(judged as usize), &format!("a constant answer: {peer}"), &goal]);
    }
    let [judged, constant] =
        requests.map(|request| quantile(gate.latencies(&request, 3000, Duration::from_millis(1)), 0.99));
    let (peer, goal) = (format!("a constant answer: {}", time(constant)), target("under 1 ms", judged < 0.001));
    table.row(BUDGETS, &["A review's round trip at 1,000 a second, p99", &time(judged), &peer, &goal]);
}

pub fn writes(_: &Inputs, table: &mut Table) {
    let (plane, gate) = (plane(), Gate::start());
    let namespaces = ["gated", "open"].map(|prefix| plane.namespace(prefix));
    let mut configuration = Webhook::start(|_| allow()).validating("syncgate.example.com", &namespaces[0]);
    configuration["webhooks"][0]["clientConfig"] = gate.served.client_config();
    let configuration = [configuration];
    plane.apply_all(&configuration);
    let placed = |object: Value, namespace: &str| {
        merged(object, &json!({"metadata": {"namespace": namespace, "name": unique("route")}}))
    };
    wait_until("the gate", || {
        plane.try_apply(ENGINE, &placed(gate.forbidden(), &namespaces[0])).text.contains("hosts")
    });

    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..300 {
        for (namespace, times) in namespaces.iter().zip(&mut times) {
            let route = placed(gate.route.clone(), namespace);
            times.push(timed(|| assert!(plane.try_apply(ENGINE, &route).is_ok())));
        }
    }
    plane.delete_all(&configuration);
    let [gated, open] = times.map(|times| quantile(times, 0.5));
    let (peer, goal) = (format!("no webhook: {}", time(open)), target("under 2 ms more", gated - open < 0.002));
    table.row(BUDGETS, &["A real write through the API server, median", &time(gated), &peer, &goal]);
}

pub fn memory(inputs: &Inputs, table: &mut Table) {
    install_crds();
    let gate = Gate::start();
    let mut peak_after = |work: &str, manifests: String| {
        assert_eq!(gate.served.stage(ENGINE, &unique("sync"), &manifests).verdict, Verdict::Accepted);
        let peak = gate.served.memory_mib("VmHWM");
        table.row(BUDGETS, &[work, &format!("{peak} MiB"), "", &target("under 50 MiB", peak < 50)]);
    };
    gate.rates(&gate.request(&gate.route, false));
    peak_after(
        "The server's peak memory under load, 200 CRDs installed",
        stream(&inputs.applications(1000, Mix::Builtin)),
    );
    peak_after("The same after a sync that uses all 200", manifest(&Vec::from_iter((0..INSTALLED_CRDS).map(operand))));
}
