//! Managed and supplied certificates.

use std::collections::BTreeSet;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::relay::Relay;
use super::*;

fn decoded(value: &Value) -> String {
    String::from_utf8(BASE64_STANDARD.decode(value.as_str().unwrap_or_default()).unwrap()).unwrap()
}

/// A webhook configuration with no CA and no path, and a user with just the rights to manage it.
struct Managed {
    configuration: Value,
    secret: Value,
    flags: Vec<String>,
    user: String,
}

impl Managed {
    fn new(plane: &ControlPlane, shop: &Shop, client_config: Value) -> Self {
        let (configuration, namespace, user) =
            (shop.webhook("syncgate", client_config), plane.namespace("own"), plane.new_user());
        let name = configuration["metadata"]["name"].as_str().unwrap();
        let secret = "[{apiGroups: [''], resources: [secrets], resourceNames: [keys], verbs: [get, create, patch]}]";
        plane.grant(&user, Some(&namespace), secret);
        let rule = json!([{"apiGroups": ["admissionregistration.k8s.io"], "resources": ["validatingwebhookconfigurations"],
                           "resourceNames": [name], "verbs": ["get", "patch"]}]);
        plane.grant(&user, None, &rule.to_string());
        Self {
            flags: vec![format!("--managed-secret={namespace}/keys"), format!("--webhook-configuration={name}")],
            secret: json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys", "namespace": namespace}}),
            configuration,
            user,
        }
    }

    fn spawn<'a>(&self, plane: &'a ControlPlane, flags: &[&str]) -> Served<'a> {
        let flags = Vec::from_iter(self.flags.iter().map(String::as_str).chain(flags.iter().copied()));
        Served::spawn(plane, plane.kubeconfig(&self.user), &flags)
    }

    fn client_config(&self, plane: &ControlPlane) -> Value {
        plane.get(&self.configuration).unwrap()["webhooks"][0]["clientConfig"].take()
    }
}

#[test]
fn replicas_that_start_at_once_share_one_keyring_and_rotate_it_without_a_gap() {
    let plane = ControlPlane::shared();
    let (shop, service) = (Shop::new(plane), Relay::to(&[]));
    let managed = Managed::new(plane, &shop, json!({"url": format!("https://{}/", service.address)}));
    let flags = ["--tls-name=127.0.0.1", "--tls-lifetime=15s", "--ca-lifetime=18s", "--log-level=debug"];
    plane.apply_all(std::slice::from_ref(&managed.configuration));
    let mut replicas = [(); 2].map(|()| managed.spawn(plane, &flags));
    replicas.iter_mut().for_each(Served::await_ready);
    service.aim_at(&[&replicas[0].address, &replicas[1].address]);
    let write = || plane.try_apply(ENGINE, &shop.config_map(&unique("write")));
    wait_until("the API server to reach the webhook", || write().is_ok());

    let first = managed.client_config(plane);
    let (mut paths, mut expiries) = (BTreeSet::new(), BTreeSet::new());
    wait_until("the first CA to be dropped", || {
        write().ok();
        // A new client for each replica, so that every certificate is verified and every path is tried on both.
        let config = managed.client_config(plane);
        let path = config["url"].as_str().unwrap().split_once(&service.address).unwrap().1.to_owned();
        for replica in &replicas {
            let client = Client::new(&replica.url(), &decoded(&config["caBundle"]), None);
            client.post(&path, &review_of(ENGINE, &shop.config_map("a"), &Value::Null)).ok();
            expiries.insert(replica.metric("syncgate_certificate_expiry_timestamp_seconds") as u64);
        }
        paths.insert(path);
        !decoded(&config["caBundle"]).contains(decoded(&first["caBundle"]).as_str())
    });
    assert!(paths.len() >= 2 && expiries.len() >= 2, "{} paths, expiries {expiries:?}", paths.len());
    for log in replicas.iter().map(|replica| replica.process.log()) {
        assert!(!log.contains("PRIVATE KEY") && paths.iter().all(|path| !log.contains(&path["/validate/".len()..])));
    }
}

#[test]
fn a_lost_secret_and_a_reapplied_configuration_are_mended() {
    let plane = ControlPlane::shared();
    let shop = Shop::new(plane);
    let managed = Managed::new(plane, &shop, json!({"service": {"namespace": "default", "name": "absent"}}));
    let mut served = managed.spawn(plane, &["--tls-name=localhost", "--tls-lifetime=1m"]);
    served.await_ready();
    let published = || {
        wait_for("the configuration to be filled in", || {
            let (config, secret) = (managed.client_config(plane), plane.get(&managed.secret)?);
            (config["caBundle"].is_string() && config["caBundle"] == secret["data"]["ca.crt"]).then_some(config)
        })
    };
    plane.try_apply(ADMIN, &managed.configuration).ok();
    let first = published();
    assert!(first["service"]["path"].as_str().unwrap().starts_with("/validate/"));

    plane.admin().delete(&plane.path_of(&managed.configuration).unwrap()).ok();
    plane.try_apply(ADMIN, &managed.configuration).ok();
    assert_eq!(published(), first);

    plane.delete_all(std::slice::from_ref(&managed.secret));
    let second = published();
    let url = served.url().replace("127.0.0.1", "localhost");
    let client = Client::new(&url, &decoded(&second["caBundle"]), None);
    let review = review_of(ENGINE, &shop.config_map("a"), &Value::Null);
    let status = |config: &Value| client.post(config["service"]["path"].as_str().unwrap(), &review).status;
    assert_eq!((status(&first), status(&second)), (401, 200));
}

#[test]
fn beside_a_supplied_certificate_only_the_path_is_managed() {
    let plane = ControlPlane::shared();
    let (shop, service) = (Shop::new(plane), Relay::to(&[]));
    let bundle = plane.authority().bundle();
    let managed =
        Managed::new(plane, &shop, json!({"url": format!("https://{}", service.address), "caBundle": bundle}));
    plane.apply_all(std::slice::from_ref(&managed.configuration));
    let served = managed.spawn(plane, &["--tls-cert=tls.crt", "--tls-key=tls.key"]);
    service.aim_at(&[&served.address]);
    wait_until("a write to pass the webhook", || plane.try_apply(ENGINE, &shop.config_map("a")).is_ok());
    assert_eq!(managed.client_config(plane)["caBundle"], bundle);
}

#[test]
fn supplied_files_are_reloaded_under_open_connections() {
    let plane = ControlPlane::shared();
    let (served, made) = (Served::start(plane, &[]), Scratch::create());
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/certs/make.sh");
    let output = Command::new(script).arg(made.path()).args(["localhost", "127.0.0.1", "::1"]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let file = |name| std::fs::read_to_string(made.path().join(name)).unwrap();
    let review = review_of(ENGINE, &json!({"apiVersion": "v1", "kind": "ConfigMap"}), &Value::Null);
    served.admit(&review);

    served.folder.write("tls.crt", file("tls.crt"));
    wait_until("a key that does not fit to be noticed", || served.process.log().contains("cannot be used with"));
    let old_path = format!("/validate/{}", Served::SECRET);
    Client::new(&served.url(), &plane.authority().pem(), None).post(&old_path, &review).ok();

    served.folder.write("tls.key", file("tls.key"));
    served.folder.write("next", format!("\u{feff}{}\r\n{}", Served::SECRET, file("webhook-secret")));
    std::fs::rename(served.folder.path().join("next"), served.folder.path().join("webhook-secret")).unwrap();
    let (renewed, new_path) =
        (Client::new(&served.url(), &file("ca.crt"), None), format!("/validate/{}", file("webhook-secret").trim()));
    wait_until("the new files to be in use", || {
        renewed.try_send("POST", &new_path, &[], review.to_string()).is_ok_and(|reply| reply.is_ok())
    });
    // This client does not trust the new CA, so only its old connection can get an answer.
    assert_eq!(served.admit(&review)["allowed"], true);
}

#[test]
fn a_bad_file_stops_the_start_and_is_named() {
    let plane = ControlPlane::shared();
    let mut served = Served::spawn(plane, plane.kubeconfig(ENGINE), &["--tls-cert=tls.key", "--tls-key=tls.crt"]);
    assert_eq!(wait_for("syncgate to end", || served.process.exit_code()), 2);
    assert!(served.process.log().contains("--tls-cert: expected certificates in PEM form"));
}
