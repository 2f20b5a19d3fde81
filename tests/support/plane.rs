//! A real control plane without nodes.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::{LazyLock, Mutex},
};

use serde_json::{Value, json};

use super::{Authority, Client, Process, Scratch, api::Resources, free_port, programs, wait_until};

/// A member of `system:masters`: never throttled, and never checked for escalation.
pub const ADMIN: &str = "admin";
/// An ordinary user bound to `cluster-admin`, as a sync engine is.
pub const ENGINE: &str = "engine";
/// Users with no rights. On the shared plane grant them rights only in your own namespace, or use
/// [`ControlPlane::new_user`].
pub const USERS: [&str; 3] = ["alice", "bob", "carol"];
/// How many users [`ControlPlane::new_user`] can give out.
const SPARE_USERS: u32 = 200;

/// The controllers that make Pods, default ServiceAccounts and quota status, and those that finish deletions.
const CONTROLLERS: &str = "deployment,replicaset,replicationcontroller,statefulset,daemonset,job,cronjob,\
                           resourcequota,serviceaccount,namespace,garbagecollector,clusterrole-aggregation";

/// How a private control plane differs from the usual one.
#[derive(Clone, Debug, Default)]
pub struct PlaneOptions {
    /// Further kube-apiserver flags. They come last, so they win.
    pub flags: Vec<String>,
    /// Whether kube-controller-manager runs too.
    pub controllers: bool,
    /// A Kubernetes release such as `1.31.4`, instead of the one under test.
    pub release: Option<String>,
}

/// etcd and kube-apiserver on loopback, with RBAC. Services get addresses in 127.77.0.0/16, so nothing that a manifest
/// names is dialled off this machine. Everything ends on drop.
pub struct ControlPlane {
    controllers: Option<Process>,
    api_server: Mutex<Option<Process>>,
    _etcd: Process,
    folder: Scratch,
    api_server_command: Command,
    authority: Authority,
    url: String,
    client: Client,
    users_given: Mutex<u32>,
    pub(super) resources: Resources,
}

impl ControlPlane {
    /// The plane that all tests of this process share, started on first use. It has no controllers.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<ControlPlane> = LazyLock::new(ControlPlane::start);
        &SHARED
    }

    /// A second shared plane, from [`Self::start_with_controllers`].
    pub fn shared_with_controllers() -> &'static Self {
        static SHARED: LazyLock<ControlPlane> = LazyLock::new(ControlPlane::start_with_controllers);
        &SHARED
    }

    /// Starts a private plane with kube-controller-manager, and one Node object, named `node`, for DaemonSets.
    pub fn start_with_controllers() -> Self {
        let plane = Self::start_with(PlaneOptions { controllers: true, ..PlaneOptions::default() });
        plane.apply("{apiVersion: v1, kind: Node, metadata: {name: node}}");
        plane.admin().merge_patch("/api/v1/nodes/node", &json!({"spec": {"taints": null}})).ok();
        plane
    }

    /// Starts a private plane.
    pub fn start() -> Self {
        Self::start_with(PlaneOptions::default())
    }

    /// Starts a private plane with these options.
    pub fn start_with(options: PlaneOptions) -> Self {
        let folder = Scratch::create();
        let authority = Authority::generate();
        write_settings(&folder, &authority);
        let (etcd, etcd_url) = start_etcd(folder.path());

        let port = free_port();
        let url = format!("https://127.0.0.1:{port}");
        let mut command = Command::new(programs::kubernetes_program(options.release.as_deref(), "kube-apiserver"));
        command.current_dir(folder.path()).args([
            &format!("--etcd-servers={etcd_url}"),
            &format!("--secure-port={port}"),
            &format!("--service-account-issuer={url}"),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=127.77.0.0/16",
            "--cert-dir=.",
            "--tls-cert-file=serving.crt",
            "--tls-private-key-file=serving.key",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--allow-privileged",
            "--service-account-key-file=accounts.pub",
            "--service-account-signing-key-file=accounts.key",
            "--audit-policy-file=audit.json",
            "--audit-log-path=audit.log",
        ]);
        // Fewer garbage collections: tests are short of CPU, not of memory.
        command.args(&options.flags).env("GOGC", "200");

        let mut plane = Self {
            controllers: None,
            api_server: Mutex::default(),
            _etcd: etcd,
            client: Client::new(&url, &authority.pem(), None),
            folder,
            api_server_command: command,
            authority,
            url,
            users_given: Mutex::default(),
            resources: Resources::default(),
        };
        plane.start_api_server();
        plane.apply(&format!(
            "{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {{name: {ENGINE}}},
              subjects: [{{kind: User, name: {ENGINE}}}], roleRef: {{kind: ClusterRole, name: cluster-admin}}}}"
        ));
        wait_until("the engine's rights", || plane.client(ENGINE).get("/api/v1/namespaces/default").is_ok());
        if options.controllers {
            plane.start_controllers(options.release.as_deref());
        } else {
            plane.add_default_account("default");
        }
        plane
    }

    fn start_controllers(&mut self, release: Option<&str>) {
        let mut command = Command::new(programs::kubernetes_program(release, "kube-controller-manager"));
        command.current_dir(self.folder.path()).arg("--kubeconfig").arg(self.kubeconfig(ADMIN)).args([
            &format!("--controllers={CONTROLLERS}"),
            "--secure-port=0",
            "--leader-elect=false",
            "--use-service-account-credentials",
            "--kube-api-qps=500",
            "--kube-api-burst=500",
        ]);
        let mut process = Process::start(&command, &self.folder.path().join("controllers.log"));
        wait_until("kube-controller-manager", || {
            process.assert_running();
            self.admin().get("/api/v1/namespaces/default/serviceaccounts/default").is_ok()
        });
        self.controllers = Some(process);
    }

    /// Kills the API server. etcd keeps its data.
    pub fn stop_api_server(&self) {
        *self.api_server.lock().unwrap() = None;
    }

    /// Starts a stopped API server on its old port, and waits until it is ready.
    pub fn start_api_server(&self) {
        let mut process = Process::start(&self.api_server_command, &self.folder.path().join("api-server.log"));
        let answers = |path| self.admin().try_send("GET", path, &[], "").is_ok_and(|reply| reply.is_ok());
        wait_until("kube-apiserver", || {
            process.assert_running();
            answers("/readyz") && answers("/api/v1/namespaces/default")
        });
        *self.api_server.lock().unwrap() = Some(process);
    }

    /// Kills the API server and starts it again.
    pub fn restart_api_server(&self) {
        self.stop_api_server();
        self.start_api_server();
    }

    /// Whether kube-controller-manager runs.
    pub fn has_controllers(&self) -> bool {
        self.controllers.is_some()
    }

    /// The API server's address.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The authority that signed the API server's certificate.
    pub fn authority(&self) -> &Authority {
        &self.authority
    }

    /// The folder of its logs and settings, where a test may put files of its own.
    pub fn folder(&self) -> &Scratch {
        &self.folder
    }

    /// The name of a user with no rights, whom no other test has.
    pub fn new_user(&self) -> String {
        let mut given = self.users_given.lock().unwrap();
        *given += 1;
        assert!(*given <= SPARE_USERS, "all spare users are taken");
        format!("user-{given}")
    }

    /// A user's bearer token.
    pub fn token(&self, user: &str) -> String {
        token_of(user)
    }

    /// A client that acts as a user.
    pub fn client(&self, user: &str) -> Client {
        self.client.with_token(&token_of(user))
    }

    /// A client that acts as [`ADMIN`].
    pub fn admin(&self) -> Client {
        self.client(ADMIN)
    }

    /// The path of a kubeconfig that acts as a user.
    pub fn kubeconfig(&self, user: &str) -> PathBuf {
        self.kubeconfig_with_token(&token_of(user))
    }

    /// The path of a kubeconfig that sends any token, such as a ServiceAccount's.
    pub fn kubeconfig_with_token(&self, token: &str) -> PathBuf {
        let cluster = json!({"server": self.url, "certificate-authority-data": self.authority.bundle()});
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
        });
        self.folder.write(&super::unique("kubeconfig"), config.to_string())
    }

    /// kubectl, acting as a user and caching in the plane's folder.
    pub fn kubectl(&self, user: &str) -> Command {
        let mut command = Command::new(programs::kubectl());
        command.env("KUBECONFIG", self.kubeconfig(user)).env("KUBECACHEDIR", self.folder.path().join("kubectl"));
        command
    }

    /// The audit events of every write that a user has sent, dry-runs and reviews included. The server logs each before
    /// it acts on it.
    pub fn audited_writes(&self, user: &str) -> Vec<Value> {
        let log = fs::read_to_string(self.folder.path().join("audit.log")).expect("the audit log");
        let name = format!("\"username\":\"{user}\"");
        log.lines().filter(|line| line.contains(&name)).filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// The verb and URL of each write of a user that could have stored something: neither a dry-run nor a review.
    pub fn real_writes(&self, user: &str) -> Vec<String> {
        let describe = |event: Value| {
            let (verb, uri) = (event["verb"].as_str()?, event["requestURI"].as_str()?);
            let is_dry = uri.split(['?', '&']).any(|parameter| parameter == "dryRun=All");
            let is_review = event["objectRef"]["resource"].as_str().is_some_and(|name| name.ends_with("reviews"));
            (!is_dry && !is_review).then(|| format!("{verb} {uri}"))
        };
        self.audited_writes(user).into_iter().filter_map(describe).collect()
    }
}

/// Tokens differ from run to run, since any local user can reach the port.
fn token_of(user: &str) -> String {
    static SECRET: LazyLock<uuid::Uuid> = LazyLock::new(uuid::Uuid::new_v4);
    format!("{user}-{}", *SECRET)
}

fn write_settings(folder: &Scratch, authority: &Authority) {
    let serving = authority.issue(&["127.0.0.1", "localhost", "kubernetes.default.svc"]);
    folder.write("serving.crt", serving.certificate);
    folder.write("serving.key", serving.key);
    let accounts = rcgen::KeyPair::generate().expect("a key");
    folder.write("accounts.key", accounts.serialize_pem());
    folder.write("accounts.pub", accounts.public_key_pem());

    let line = |user: &str, group: &str| format!("{},{user},{user},{group}\n", token_of(user));
    let mut tokens = line(ADMIN, "system:masters") + &line(ENGINE, "engines");
    tokens.extend(USERS.map(|user| line(user, "developers")));
    tokens.extend((1..=SPARE_USERS).map(|number| line(&format!("user-{number}"), "developers")));
    folder.write("tokens.csv", tokens);

    let audit = json!({
        "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["ResponseStarted", "ResponseComplete"],
        "rules": [
            {"level": "None", "users": ["system:apiserver"]},
            {"level": "Metadata", "verbs": ["create", "update", "patch", "delete", "deletecollection"]},
        ],
    });
    folder.write("audit.json", audit.to_string());
}

fn start_etcd(folder: &Path) -> (Process, String) {
    let [clients, peers] = [free_port(), free_port()].map(|port| format!("http://127.0.0.1:{port}"));
    let mut command = Command::new(programs::etcd());
    command.current_dir(folder).args([
        "--data-dir=etcd",
        "--unsafe-no-fsync",
        "--logger=zap",
        "--log-level=error",
        // A lone member still waits out one election before it serves.
        "--heartbeat-interval=20",
        "--election-timeout=100",
        &format!("--listen-client-urls={clients}"),
        &format!("--advertise-client-urls={clients}"),
        &format!("--listen-peer-urls={peers}"),
        &format!("--initial-advertise-peer-urls={peers}"),
        &format!("--initial-cluster=default={peers}"),
    ]);
    let mut process = Process::start(&command, &folder.join("etcd.log"));
    let client = Client::new(&clients, "", None);
    wait_until("etcd", || {
        process.assert_running();
        client.try_send("GET", "/health", &[], "").is_ok_and(|reply| reply.is_ok())
    });
    (process, clients)
}
