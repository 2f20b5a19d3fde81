//! Real Argo CD as plain processes, with its login and TLS on. Import it by name: `use support::argocd::ArgoCd`.
//!
//! Its controller always listens on every interface, so it runs only inside [`in_own_network`].

use std::{
    env, fs,
    path::PathBuf,
    process::{Command, Output},
    time::Duration,
};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::objects::object;
use super::{Client, ControlPlane, ENGINE, Process, Scratch, free_port, kubernetes_program, poll, program, wait_for};

/// The namespace of Argo CD and its Applications.
pub const NAMESPACE: &str = "argocd";
/// The rights that `docs/argocd.md` asks for.
const POLICY: &str = "p, syncgate, applications, get, */*, allow\n\
                      p, syncgate, projects, get, *, allow\n\
                      p, syncgate, clusters, get, *, allow\n";
const INSIDE: &str = "SYNCGATE_TEST_OWN_NETWORK";

fn argocd() -> PathBuf {
    program("argocd-cli=3.4.3", "argocd")
}

fn redis() -> PathBuf {
    program("redis-server=8.8.0", "redis-server")
}

/// Runs the body of the calling test in a network namespace that has only loopback, by running that test again there.
/// It needs `unshare` and `ip`, and either root or user namespaces.
pub fn in_own_network(body: impl FnOnce()) {
    if env::var_os(INSIDE).is_some() {
        return body();
    }
    // Nothing can be installed from in there.
    _ = (argocd(), redis(), super::programs::etcd(), kubernetes_program(None, "kube-apiserver"));
    let may_unshare = Command::new("unshare").args(["--net", "true"]).output().expect("unshare").status.success();
    let test = std::thread::current().name().expect("a test's thread has its name").to_owned();
    let mut command = Command::new("unshare");
    command.arg("--net").args((!may_unshare).then_some("--map-root-user"));
    command.args(["sh", "-c", r#"PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@""#, "sh"]);
    command.arg(env::current_exe().expect("our own path")).args(["--exact", &test, "--nocapture"]).env(INSIDE, "1");
    let folder = Scratch::create();
    let mut process = Process::start(&command, &folder.path().join("test.log"));
    let code = poll(Duration::from_secs(900), || process.exit_code());
    println!("{}", process.log());
    assert_eq!(code, Some(0), "the test failed in its network namespace");
    assert!(process.log().contains("1 passed"), "the test did not run in its network namespace");
}

/// Argo CD's controller, repository server and API server, and Redis. It applies as [`ENGINE`], and ends on drop.
pub struct ArgoCd {
    /// A client of its API, as its administrator.
    pub admin: Client,
    address: String,
    admin_token: String,
    _processes: Vec<Process>,
    folder: Scratch,
}

impl ArgoCd {
    /// Starts it. Its CRDs have no schema, and its project `default` permits everything.
    pub fn start(plane: &ControlPlane) -> Self {
        let devices = fs::read_to_string("/proc/self/net/dev").expect("Linux");
        let interfaces: Vec<_> = devices.lines().filter_map(|line| Some(line.split_once(':')?.0.trim())).collect();
        assert_eq!(interfaces, ["lo"], "Argo CD must run inside `in_own_network`");
        plane.apply_all(&installation());

        let folder = Scratch::create();
        let port = free_port().to_string();
        let mut processes = start_processes(plane, &folder, &port);
        let mut secret = |name: &str, key: &str| {
            wait_for(name, || {
                processes.iter_mut().for_each(Process::assert_running);
                let stored = plane.get(&object("v1", "Secret", NAMESPACE, name, json!({})))?;
                String::from_utf8(BASE64_STANDARD.decode(stored["data"][key].as_str()?).ok()?).ok()
            })
        };
        let (certificate, password) =
            (secret("argocd-secret", "tls.crt"), secret("argocd-initial-admin-secret", "password"));
        folder.write("tls.crt", &certificate);
        let address = format!("localhost:{port}");
        let anonymous = Client::new(&format!("https://{address}"), &certificate, None);
        let token_from = |client: &Client, path: &str, request: Value| {
            wait_for("a token from Argo CD", || {
                let reply = client.try_send("POST", path, &[("content-type", "application/json")], request.to_string());
                reply.ok()?.json()["token"].as_str().map(String::from)
            })
        };
        let admin_token = token_from(&anonymous, "/api/v1/session", json!({"username": "admin", "password": password}));
        let admin = anonymous.with_token(&admin_token);
        let token = token_from(&admin, "/api/v1/account/syncgate/token", json!({}));
        wait_for("the token to work", || {
            anonymous.with_token(&token).get("/api/v1/projects/default").is_ok().then_some(())
        });
        folder.write("token", token + "\n");
        Self { admin, address, admin_token, _processes: processes, folder }
    }

    /// The flags by which syncgate reaches it, with a token that has only the documented rights.
    pub fn flags(&self) -> [String; 3] {
        let folder = self.folder.path().display();
        [
            format!("--argocd-server=https://{}", self.address),
            format!("--argocd-ca={folder}/tls.crt"),
            format!("--argocd-token-file={folder}/token"),
        ]
    }

    /// Runs the `argocd` command as the administrator.
    pub fn run(&self, arguments: &[&str]) -> Output {
        let mut command = Command::new(argocd());
        command.env_clear().env("HOME", self.folder.path()).env("ARGOCD_AUTH_TOKEN", &self.admin_token);
        command.args(["--server", &self.address, "--insecure", "--grpc-web"]).args(arguments).output().expect("argocd")
    }
}

fn installation() -> Vec<Value> {
    let crd = |kind: &str| {
        let plural = kind.to_lowercase() + "s";
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let spec = json!({"group": "argoproj.io", "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
                          "versions": [{"name": "v1alpha1", "served": true, "storage": true, "schema": schema}]});
        object(
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            "",
            &format!("{plural}.argoproj.io"),
            json!({"spec": spec}),
        )
    };
    let setting = |kind, name, data: Value| {
        object(
            "v1",
            kind,
            NAMESPACE,
            name,
            json!({"metadata": {"labels": {"app.kubernetes.io/part-of": "argocd"}}, "data": data}),
        )
    };
    let everything = json!({"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}],
                            "clusterResourceWhitelist": [{"group": "*", "kind": "*"}]});
    vec![
        crd("Application"),
        crd("ApplicationSet"),
        crd("AppProject"),
        object("v1", "Namespace", "", NAMESPACE, json!({})),
        setting("ConfigMap", "argocd-cm", json!({"accounts.syncgate": "apiKey"})),
        setting("ConfigMap", "argocd-rbac-cm", json!({"policy.csv": POLICY})),
        setting("Secret", "argocd-secret", json!({})),
        object("argoproj.io/v1alpha1", "AppProject", NAMESPACE, "default", json!({"spec": everything})),
    ]
}

fn start_processes(plane: &ControlPlane, folder: &Scratch, port: &str) -> Vec<Process> {
    let (home, repositories) = (folder.path(), free_port().to_string());
    let socket = home.join("redis.sock");
    // The repository server takes every socket in this folder for a plugin's.
    let plugins = home.join("plugins");
    fs::create_dir(&plugins).expect("a writable folder");
    let mut cache = Command::new(redis());
    cache.current_dir(home).args(["--port", "0", "--save", "", "--unixsocket"]).arg(&socket);

    let component = |name: &str, flags: &str| {
        let mut command = Command::new(argocd());
        command.current_dir(home).env("ARGOCD_BINARY_NAME", format!("argocd-{name}"));
        command.env("KUBECONFIG", plane.kubeconfig(ENGINE)).envs([("HOME", home), ("TMPDIR", home)]);
        command.envs([
            ("ARGOCD_ASK_PASS_SOCK", home.join("askpass.sock")),
            ("ARGOCD_PLUGINSOCKFILEPATH", plugins.clone()),
        ]);
        command.envs([("ARGOCD_FAKE_IN_CLUSTER", "true"), ("ARGOCD_GPG_ENABLED", "false"), ("GOGC", "200")]);
        // The pause between waves is for controllers, and none runs here.
        command.env("ARGOCD_SYNC_WAVE_DELAY", "0");
        command.arg("--redis").arg(&socket).args(["--metrics-port", "0", "--loglevel", "warn"]).args(flags.split(' '));
        Process::start(&command, &home.join(format!("{name}.log")))
    };
    let client = format!("--namespace {NAMESPACE} --repo-server 127.0.0.1:{repositories} --repo-server-plaintext");
    vec![
        Process::start(&cache, &home.join("redis.log")),
        component("repo-server", &format!("--port {repositories} --disable-tls")),
        component("server", &format!("{client} --port {port}")),
        component("application-controller", &client),
    ]
}

/// A Git repository in a temporary folder.
pub struct Repository(Scratch);

impl Repository {
    /// Makes an empty one, whose branch is `main`.
    pub fn create() -> Self {
        let repository = Self(Scratch::create());
        repository.git(&["init", "--initial-branch=main"]);
        repository
    }

    /// Its `file://` URL.
    pub fn url(&self) -> String {
        format!("file://{}", self.0.path().display())
    }

    /// Writes files, commits them, and returns the commit's hash.
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        for (name, content) in files {
            self.0.write(name, content);
        }
        self.git(&["add", "--all"]);
        self.git(&[
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.com",
            "commit",
            "--allow-empty",
            "-m",
            "test",
        ]);
        self.git(&["rev-parse", "HEAD"])
    }

    /// Runs git in it, and returns what it prints.
    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = Command::new("git");
        git.current_dir(self.0.path()).envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")]);
        // Set when the tests run from a Git hook.
        git.env_remove("GIT_DIR").env_remove("GIT_INDEX_FILE").env_remove("GIT_WORK_TREE");
        let output = git.args(arguments).output().expect("git");
        assert!(output.status.success(), "git {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim().into()
    }
}
