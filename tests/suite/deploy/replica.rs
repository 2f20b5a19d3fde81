//! Stands in for the kubelet: runs the `syncgate` container of a workload as a process.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use syncgate::syntax::Json;

use crate::support::*;

/// Where a replica listens for TLS.
#[derive(Clone, Copy)]
pub enum Place {
    /// At the Service's own address, which is on loopback here, so that the API server reaches it.
    Service,
    /// At a free port of `localhost`, as behind `kubectl port-forward`.
    Forwarded,
}

/// The real binary with a container's arguments, its mounted Secrets and its ServiceAccount's token. Only the addresses
/// to listen on, the folder of the mounts and `--kubeconfig` differ from a Pod.
pub struct Replica {
    pub process: Process,
    /// The metrics listener, as `127.0.0.1:PORT`.
    pub metrics: String,
    port: u16,
    _root: Scratch,
}

impl Replica {
    /// Starts one for a stored workload, and waits until the container's probes pass.
    #[track_caller]
    pub fn start(plane: &ControlPlane, workload: &Value, place: Place) -> Self {
        let (namespace, pod) = (workload["metadata"]["namespace"].text(), &workload["spec"]["template"]["spec"]);
        let container = named(&pod["containers"], "syncgate");
        let (root, port, metrics) = (Scratch::create(), free_port(), format!("127.0.0.1:{}", free_port()));
        let probes = [&container["readinessProbe"]["httpGet"], &container["livenessProbe"]["httpGet"]];
        let probes = Vec::from_iter(probes.into_iter().filter(|probe| !probe.is_null()));

        let mut command = syncgate();
        for argument in container["args"].items() {
            let argument = container["env"].items().iter().fold(argument.text().to_owned(), |text, variable| {
                assert_eq!(variable["valueFrom"]["fieldRef"]["fieldPath"], "metadata.namespace");
                text.replace(&format!("$({})", variable["name"].text()), namespace)
            });
            command.arg(match (argument.split_once('='), place) {
                (Some(("--listen", address)), Place::Service) => {
                    format!("--listen={}", behind_service(plane, workload, container, address))
                }
                (Some(("--listen", _)), Place::Forwarded) => format!("--listen=127.0.0.1:{port}"),
                (Some(("--metrics-listen", address)), _) => {
                    probes.iter().for_each(|probe| assert_eq!(address, address_of(container, &probe["port"])));
                    format!("--metrics-listen={metrics}")
                }
                (Some((flag, path)), _) if path.starts_with('/') => format!("{flag}={}{path}", root.path().display()),
                _ => argument,
            });
        }
        for mount in container["volumeMounts"].items() {
            let name = named(&pod["volumes"], mount["name"].text())["secret"]["secretName"].text();
            for (key, value) in secret(plane, namespace, name) {
                root.write(&format!(".{}/{key}", mount["mountPath"].text()), value);
            }
        }
        let token = token_of(plane, namespace, pod["serviceAccountName"].text());
        command.arg("--kubeconfig").arg(plane.kubeconfig_with_token(&token));

        let mut process = Process::start(&command, &root.path().join("serve.log"));
        let client = Client::new(&format!("http://{metrics}"), "", None);
        for probe in probes {
            wait_until("a probe to pass", || {
                process.assert_running();
                client.try_send("GET", probe["path"].text(), &[], "").is_ok_and(|reply| reply.is_ok())
            });
        }
        Self { process, metrics, port, _root: root }
    }

    /// A client of a forwarded replica.
    pub fn client(&self, ca: &str, token: &str) -> Client {
        Client::new(&format!("https://localhost:{}", self.port), ca, None).with_token(token)
    }

    /// Asserts that nothing has gone wrong, as it would for lack of a right.
    #[track_caller]
    pub fn assert_untroubled(&self) {
        let log = self.process.log();
        assert!(log.lines().all(|line| document(line)["level"] == "INFO"), "{log}");
    }
}

/// The entry of a list that has this name.
#[track_caller]
pub fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    list.items().iter().find(|item| item["name"] == name).unwrap_or_else(|| panic!("no {name} in {list}"))
}

/// The address on which a container must listen to be reached at a named port.
pub fn address_of(container: &Value, port: &Value) -> String {
    format!("0.0.0.0:{}", named(&container["ports"], port.text())["containerPort"])
}

/// The address of the Service, having confirmed that it leads to where the container listens.
fn behind_service(plane: &ControlPlane, workload: &Value, container: &Value, listen: &str) -> String {
    let path = format!("/api/v1/namespaces/{}/services/syncgate", workload["metadata"]["namespace"].text());
    let service = plane.admin().get(&path).ok()["spec"].take();
    let port = named(&service["ports"], "https");
    assert_eq!(service["selector"], workload["spec"]["template"]["metadata"]["labels"]);
    assert_eq!(listen, address_of(container, &port["targetPort"]));
    format!("{}:{}", service["clusterIP"].text(), port["port"])
}

/// The keys and values of a Secret, or none if it does not exist.
fn secret(plane: &ControlPlane, namespace: &str, name: &str) -> Vec<(String, String)> {
    let secret = plane.admin().get(&format!("/api/v1/namespaces/{namespace}/secrets/{name}")).json();
    let decode = |value: &Value| String::from_utf8(BASE64_STANDARD.decode(value.text()).unwrap()).unwrap();
    secret["data"].entries().map(|(key, value)| (key.clone(), decode(value))).collect()
}

/// The CA that a server has put in its managed Secret.
pub fn managed_ca(plane: &ControlPlane, namespace: &str, name: &str) -> String {
    wait_for("the managed CA", || secret(plane, namespace, name).into_iter().find(|(key, _)| key == "ca.crt")).1
}

/// A token of a ServiceAccount.
pub fn token_of(plane: &ControlPlane, namespace: &str, account: &str) -> String {
    let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
    plane.admin().post(&path, &json!({"spec": {}})).ok()["status"]["token"].text().into()
}
