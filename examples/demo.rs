//! `cargo run --example demo`: one sync, judged by kubectl's server dry-run and by syncgate, and then really applied.
//!
//! It starts a throwaway control plane on loopback, installing the Kubernetes programs on first use, and fails unless
//! syncgate foresees what happens to every object.

#[path = "../tests/support/mod.rs"]
mod support;

use std::process::{Command, ExitCode};
use std::time::Duration;

use serde_json::{Value, json};
use support::*;
use syncgate::syntax::{Identity, Json};

const SYNC: &str = "examples/demo/sync.yaml";

fn main() -> ExitCode {
    // With arguments, this program is the `syncgate` that the demo runs.
    if std::env::args_os().len() > 1 {
        return syncgate::cli::run();
    }
    std::env::set_current_dir(env!("CARGO_MANIFEST_DIR")).expect("the checkout");
    println!("Starting etcd, kube-apiserver and kube-controller-manager, with three policy webhooks.");
    let plane = ControlPlane::start_with_controllers();
    let policies = Webhook::start(judge);
    plane.apply_all(&[("owners", "deployments"), ("replicas", "deployments"), ("images", "pods")].map(
        |(name, resource)| {
            let mut configuration = policies.validating(&format!("{name}.policy.example.com"), "default");
            configuration["webhooks"][0]["rules"][0]["resources"] = json!([resource]);
            configuration
        },
    ));

    let dry_run =
        show("kubectl", plane.kubectl(ENGINE).args(["apply", "--server-side", "--dry-run=server", "-f", SYNC]));
    show("syncgate", syncgate().env("KUBECONFIG", plane.kubeconfig(ENGINE)).args(["check", SYNC]));
    let report = Check::against(&plane, ENGINE).run_path(SYNC).report;

    println!("\nNow the sync is really applied.\n");
    println!("{:<46}{:<20}{:<20}real apply", "object", "kubectl dry-run", "syncgate");
    let objects = documents(&std::fs::read_to_string(SYNC).expect("the demo's manifests"));
    let mut right = [0, 0];
    for object in &objects {
        let id = Identity::of(object);
        let passes_dry_run = dry_run.contains(&format!("/{} serverside-applied", id.name));
        let kubectl = if passes_dry_run { Verdict::Accepted } else { Verdict::Rejected };
        let answers = [kubectl, Outcome::of(&report, &id.kind, &id.name).0.verdict];
        let (truth, what_happens) = apply(&plane, object);
        print!("{:<46}", id.to_string());
        for (answer, right) in answers.into_iter().zip(&mut right) {
            *right += usize::from(answer == truth);
            print!("{:<20}", format!("{}{}", answer.name(), if answer == truth { "" } else { " (WRONG)" }));
        }
        println!("{what_happens}");
    }
    println!(
        "\nOf {} objects, kubectl's dry-run is right about {} and syncgate about {}.",
        objects.len(),
        right[0],
        right[1]
    );
    if right[1] == objects.len() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// The cluster's policies.
fn judge(request: &Value) -> Value {
    let object = &request["object"];
    let mut images = object["spec"]["containers"].items().iter().map(|container| container["image"].text());
    match request["httpPath"].text().trim_end_matches(".policy.example.com") {
        "/owners" if object["metadata"]["labels"]["owner"].is_null() => deny("every Deployment needs an `owner` label"),
        "/replicas" if object["spec"]["replicas"].as_i64() > Some(10) => deny("at most 10 replicas are allowed"),
        "/images" if images.any(|image| image.ends_with(":latest")) => deny("images must have a fixed tag"),
        _ => allow(),
    }
}

/// Runs a command as a user would see it, and returns its standard output.
fn show(name: &str, command: &mut Command) -> String {
    let arguments: Vec<_> = command.get_args().map(|argument| argument.to_string_lossy()).collect();
    println!("\n$ {name} {}", arguments.join(" "));
    let output = command.output().expect("the program starts");
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    print!("{stdout}{stderr}");
    stdout
}

/// Really applies an object, and gives the verdict that would have been right.
fn apply(plane: &ControlPlane, object: &Value) -> (Verdict, &'static str) {
    if !plane.try_apply(ENGINE, object).is_ok() {
        return (Verdict::Rejected, "refused");
    }
    match object["kind"].text() {
        "CustomResourceDefinition" => plane.await_crd(object),
        "Deployment" if plane.await_pods(object, Duration::ZERO).is_err() => {
            return (Verdict::Unsafe, "applied, Pods refused");
        }
        _ => {}
    }
    (Verdict::Accepted, "applied")
}
