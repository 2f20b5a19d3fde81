//! The Dockerfile's final stage, built and run by buildah. The binary under test stands in for the first stage's.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use serde_json::json;
use syncgate::syntax::Json;

use crate::deploy::{output_of, replica::token_of, shipped};
use crate::support::*;

/// buildah with a store of its own. It needs no daemon, registry or overlay file system.
fn buildah(folder: &Scratch) -> Command {
    // A container outlives a killed buildah, but not its process namespace.
    let mut command = Command::new("unshare");
    command.args(["--pid", "--kill-child", "--mount-proc", "buildah"]);
    command.args(["--storage-driver=vfs", "--root=store", "--runroot=run"]).current_dir(folder.path());
    command.env("BUILDAH_ISOLATION", "chroot");
    command
}

#[test]
#[ignore = "needs buildah and root"]
fn the_image_serves_as_a_pod_would_run_it() {
    let folder = Scratch::create();
    let stage = folder.path().join("stage");
    output_of(Command::new(shipped("deploy/image/root.sh")).arg(binary()).arg(stage.join("image")));
    let context = format!("--build-context=build={}", stage.display());
    output_of(buildah(&folder).args(["build", "--pull=never", "--tag=syncgate", &context]).arg(shipped("")));
    let image = document(&output_of(buildah(&folder).args(["inspect", "--type=image", "syncgate"])));
    let config = &image["OCIv1"]["config"];
    output_of(buildah(&folder).args(["from", "--pull=never", "--name=pod", "syncgate"]));
    let run = |options: &[String]| {
        let mut command = buildah(&folder);
        command.arg("run").args(options).args(["pod", "--"]).args(config["Entrypoint"].items().iter().map(Json::text));
        command
    };
    assert_eq!(config["User"], "65532:65532");
    assert_eq!(output_of(run(&[]).arg("--version")), format!("syncgate {}\n", env!("CARGO_PKG_VERSION")));

    // What the kubelet gives a Pod. The host's name is looked up by the image's own libraries.
    let plane = ControlPlane::shared();
    let namespace = plane.namespace("image");
    let issued = plane.authority().issue(&["127.0.0.1"]);
    for (name, content) in [
        ("token", token_of(plane, &namespace, "default")),
        ("namespace", namespace.clone()),
        ("ca.crt", plane.authority().pem()),
        ("tls.crt", issued.certificate),
        ("tls.key", issued.key),
    ] {
        fs::set_permissions(folder.write(&format!("account/{name}"), content), PermissionsExt::from_mode(0o644))
            .unwrap();
    }
    let account = "/var/run/secrets/kubernetes.io/serviceaccount";
    let [api, metrics] = [free_port(), free_port()].map(|port| format!("127.0.0.1:{port}"));
    let mut serve = run(&[
        format!("--volume={}/account:{account}:ro", folder.path().display()),
        "--env=KUBERNETES_SERVICE_HOST=localhost".into(),
        format!("--env=KUBERNETES_SERVICE_PORT={}", plane.url().rsplit(':').next().unwrap()),
    ]);
    serve.args(["serve", "--listen", &api, "--metrics-listen", &metrics]);
    serve.args([format!("--tls-cert={account}/tls.crt"), format!("--tls-key={account}/tls.key")]);
    let mut process = Process::start(&serve, &folder.path().join("serve.log"));
    let probes = Client::new(&format!("http://{metrics}"), "", None);
    wait_until("the container to be ready", || {
        process.assert_running();
        probes.try_send("GET", "/readyz", &[], "").is_ok_and(|reply| reply.is_ok())
    });

    let client =
        Client::new(&format!("https://{api}"), &plane.authority().pem(), None).with_token(&plane.token(ENGINE));
    let map = |name, value| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": namespace}, "data": {"a": value}});
    let report =
        report_in(&client.send("POST", "/v1/check", &[], manifest([&map("good", json!("7")), &map("bad", json!(7))])));
    assert!(Outcome::of(&report, "ConfigMap", "good").is(Verdict::Accepted).0.checked.contains(&Stage::DryRun));
    Outcome::of(&report, "ConfigMap", "bad").is(Verdict::Rejected).has(Code::WrongType, "data[a]");

    let root = output_of(buildah(&folder).args(["mount", "pod"]));
    let root = std::path::Path::new(root.trim());
    assert!(fs::read_to_string(root.join("etc/ssl/certs/ca-certificates.crt")).unwrap().contains("BEGIN CERTIFICATE"));
    assert!(!root.join("bin/sh").exists());
}
