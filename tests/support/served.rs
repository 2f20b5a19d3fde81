//! A running `syncgate serve`.

use std::{net::TcpStream, path::PathBuf, process::Command};

use rustls::{ClientConnection, StreamOwned};
use serde_json::{Value, json};
use syncgate::{finding::Report, syntax::Identity};

use super::{
    Check, Client, ControlPlane, PATIENCE, Process, Reply, Scratch, certificates::client_config, free_port, syncgate,
    unique, wait_for, wait_until,
};

/// The real binary on two free loopback ports. It is killed on drop, and shows its log if a test is failing.
pub struct Served<'a> {
    /// The process, for its log, signals and exit code.
    pub process: Process,
    /// Holds `ca.crt`, `tls.crt`, `tls.key` and `webhook-secret`.
    pub folder: Scratch,
    /// The TLS listener, as `127.0.0.1:PORT`.
    pub address: String,
    plane: &'a ControlPlane,
    command: Command,
    client: Client,
    probes: Client,
}

impl<'a> Served<'a> {
    /// The path secret of a server from [`Self::start`].
    pub const SECRET: &'static str = "5ec2e7-of-the-webhooks-path";

    /// Starts one that has no rights of its own, with a certificate from the plane's authority, and waits until it is
    /// ready.
    #[track_caller]
    pub fn start(plane: &'a ControlPlane, flags: &[&str]) -> Self {
        Self::start_as(plane, plane.kubeconfig(&plane.new_user()), flags)
    }

    /// The same, with the credentials of a kubeconfig.
    #[track_caller]
    pub fn start_as(plane: &'a ControlPlane, kubeconfig: PathBuf, flags: &[&str]) -> Self {
        let files = ["--tls-cert=tls.crt", "--tls-key=tls.key", "--webhook-secret-file=webhook-secret"];
        let mut served = Self::spawn(plane, kubeconfig, &[&files, flags].concat());
        served.await_ready();
        served
    }

    /// Starts one with no flags about certificates but yours, and does not wait.
    pub fn spawn(plane: &'a ControlPlane, kubeconfig: PathBuf, flags: &[&str]) -> Self {
        let folder = Scratch::create();
        let issued = plane.authority().issue(&["127.0.0.1", "localhost"]);
        folder.write("ca.crt", plane.authority().pem());
        folder.write("tls.crt", issued.certificate);
        folder.write("tls.key", issued.key);
        folder.write("webhook-secret", format!("{}\n", Self::SECRET));
        let [address, metrics] = [free_port(), free_port()].map(|port| format!("127.0.0.1:{port}"));
        let mut command = syncgate();
        command.current_dir(folder.path()).args(["serve", "--listen", &address, "--metrics-listen", &metrics]);
        command.arg("--kubeconfig").arg(kubeconfig).args(flags);
        Self {
            process: Process::start(&command, &folder.path().join("serve.log")),
            client: Client::new(&format!("https://{address}"), &plane.authority().pem(), None),
            probes: Client::new(&format!("http://{metrics}"), "", None),
            folder,
            address,
            plane,
            command,
        }
    }

    /// Waits until `/readyz` answers 200.
    #[track_caller]
    pub fn await_ready(&mut self) {
        wait_until("syncgate to be ready", || {
            self.process.assert_running();
            self.is_ready()
        });
    }

    /// Whether `/readyz` answers 200.
    pub fn is_ready(&self) -> bool {
        self.probes.try_send("GET", "/readyz", &[], "").is_ok_and(|reply| reply.is_ok())
    }

    /// Sends it a signal such as `TERM`, waits for it to end, and starts it again on the same ports. Returns the exit
    /// code of the old process.
    #[track_caller]
    pub fn restart(&mut self, signal: &str) -> i32 {
        self.process.signal(signal);
        self.start_again()
    }

    /// The same, for a server that is ending already.
    #[track_caller]
    pub fn start_again(&mut self) -> i32 {
        let code = wait_for("syncgate to end", || self.process.exit_code());
        self.process = Process::start(&self.command, &self.folder.path().join("serve.log"));
        self.await_ready();
        code
    }

    /// The URL of the TLS listener.
    pub fn url(&self) -> String {
        format!("https://{}", self.address)
    }

    /// A client of the TLS listener, with no token.
    pub fn anonymous(&self) -> &Client {
        &self.client
    }

    /// A client of the TLS listener, with a user's token.
    pub fn client(&self, user: &str) -> Client {
        self.client.with_token(&self.plane.token(user))
    }

    /// A bare TLS connection, for requests that no well-behaved client would send.
    pub fn connect(&self) -> StreamOwned<ClientConnection, TcpStream> {
        let config = client_config(&self.plane.authority().pem(), None);
        let session = ClientConnection::new(config.into(), "localhost".try_into().expect("a name")).expect("a session");
        let socket = TcpStream::connect(&self.address).expect("a connection");
        socket.set_read_timeout(Some(PATIENCE)).expect("a timeout");
        StreamOwned::new(session, socket)
    }

    /// A client of the metrics listener.
    pub fn probes(&self) -> &Client {
        &self.probes
    }

    /// The flags that send a command to this server as a user.
    pub fn flags(&self, user: &str) -> [String; 3] {
        let token = self.folder.write(&unique("token"), self.plane.token(user) + "\n");
        let ca = self.folder.path().join("ca.crt");
        [
            format!("--server={}", self.url()),
            format!("--server-ca={}", ca.display()),
            format!("--token-file={}", token.display()),
        ]
    }

    /// A `syncgate check --server` as a user.
    pub fn check(&self, user: &str) -> Check {
        Check::command().args(self.flags(user))
    }

    /// `PUT /v1/syncs/NAME` as a user. Panics unless a report comes back.
    #[track_caller]
    pub fn stage(&self, user: &str, name: &str, manifests: &str) -> Report {
        report_in(&self.client(user).send("PUT", &format!("/v1/syncs/{name}"), &[], manifests))
    }

    /// The `response` to a review that comes with the path secret, as the API server's do.
    #[track_caller]
    pub fn admit(&self, review: &Value) -> Value {
        self.client.post(&format!("/validate/{}", Self::SECRET), review).ok()["response"].take()
    }

    /// The `clientConfig` by which the API server reaches it.
    pub fn client_config(&self) -> Value {
        json!({"url": format!("{}/validate/{}", self.url(), Self::SECRET), "caBundle": self.plane.authority().bundle()})
    }

    /// The value of one series, named as a scrape writes it: `syncgate_refusals_total{reason="overloaded"}`.
    #[track_caller]
    pub fn metric(&self, series: &str) -> f64 {
        let scrape = self.probes.get("/metrics").text;
        let value = scrape.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok());
        value.unwrap_or_else(|| panic!("no {series} in:\n{scrape}"))
    }

    /// A line of `/proc/PID/status` in MiB: `VmRSS` for its memory now, `VmHWM` for its peak.
    pub fn memory_mib(&self, line: &str) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id())).expect("Linux");
        let kib =
            status.lines().find_map(|text| text.strip_prefix(line)?.split_whitespace().nth(1)?.parse::<u64>().ok());
        kib.expect("a size in kB") / 1024
    }
}

impl Drop for Served<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.process.log();
            eprintln!(
                "syncgate at {}:\n{}",
                self.address,
                &log[log.floor_char_boundary(log.len().saturating_sub(3000))..]
            );
        }
    }
}

/// The report in a reply of the sync API.
#[track_caller]
pub fn report_in(reply: &Reply) -> Report {
    serde_json::from_str(&reply.text).unwrap_or_else(|_| panic!("no report, but {}: {}", reply.status, reply.text))
}

/// The AdmissionReview of a user's write: `old` is null for a create, and `object` for a delete.
pub fn review_of(user: &str, object: &Value, old: &Value) -> Value {
    let id = Identity::of(if object.is_null() { old } else { object });
    let operation = match (object, old) {
        (Value::Null, _) => "DELETE",
        (_, Value::Null) => "CREATE",
        _ => "UPDATE",
    };
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": unique("review"), "operation": operation, "userInfo": {"username": user}, "dryRun": false,
        "kind": {"group": id.group(), "version": id.version(), "kind": id.kind},
        "namespace": id.namespace, "name": id.name, "object": object, "oldObject": old,
    }})
}
