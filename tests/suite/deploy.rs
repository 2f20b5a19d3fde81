//! What `deploy/` ships: rendered by the real Helm and Kustomize, and installed on a real control plane.

mod chart;
pub mod kustomization;
mod rendering;
pub mod replica;
mod sidecar;

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::{Value, json};

use crate::support::*;

/// A path in the checkout.
pub fn shipped(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// What a command prints. Panics if it fails.
#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.success(), "{command:?} ends with {}:\n{stdout}{stderr}", output.status);
    stdout
}

/// Helm, with no cluster and none of the user's settings.
fn helm(home: &Scratch) -> Command {
    let mut command = Command::new(program("kubernetes-helm=4.2.0", "helm"));
    command.env_clear().env("HOME", home.path()).current_dir(home.path());
    command
}

/// Builds a user's kustomization, which lies in `folder` and sees the checkout as `syncgate/`.
#[track_caller]
pub fn kustomize(folder: &Scratch, kustomization: &Value) -> String {
    let link = folder.path().join("syncgate");
    if !link.exists() {
        std::os::unix::fs::symlink(shipped(""), link).expect("a writable folder");
    }
    folder.write("kustomization.yaml", kustomization.to_string());
    output_of(Command::new(program("kustomize=5.8.1", "kustomize")).env_clear().arg("build").arg(folder.path()))
}

/// The first object of a kind.
#[track_caller]
pub fn first<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    objects.iter().find(|object| object["kind"] == kind).unwrap_or_else(|| panic!("no {kind}"))
}

/// The stored webhook configuration.
fn configuration(plane: &ControlPlane) -> Value {
    plane.admin().get("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/syncgate").ok()
}

/// Asserts that a workload's Pod may be created in a namespace that enforces the restricted profile.
#[track_caller]
fn assert_restricted(plane: &ControlPlane, workload: &Value) {
    let namespace = &workload["metadata"]["namespace"];
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    plane.apply_all(&[
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, "labels": labels}}),
    ]);
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod", "namespace": namespace},
                         "spec": workload["spec"]["template"]["spec"]});
    let mut unconfined = pod.clone();
    unconfined["spec"]["hostPID"] = true.into();
    wait_until("the profile to be enforced", || plane.dry_run(ADMIN, &unconfined).message().contains("restricted:"));
    pod["metadata"]["labels"] = workload["spec"]["template"]["metadata"]["labels"].clone();
    plane.dry_run(ADMIN, &pod).ok();
}

/// The CRD of a namespaced kind, whose objects have this schema.
pub fn definition(group: &str, version: &str, kind: &str, schema: Value) -> Value {
    let plural = kind.to_lowercase() + "s";
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}"), "annotations": {"api-approved.kubernetes.io": "unapproved"}},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [{
            "name": version, "served": true, "storage": true, "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": schema},
        }]},
    })
}

/// The CRD of `Widget`, whose `spec.size` has this schema.
pub fn widgets(size: Value) -> Value {
    let spec = json!({"type": "object", "properties": {"size": size}});
    definition("example.com", "v1", "Widget", json!({"type": "object", "properties": {"spec": spec}}))
}

/// A new `Widget` of the sync `shop`.
pub fn widget(size: u32) -> Value {
    let tracking = json!({"argocd.argoproj.io/tracking-id": "shop:example.com/Widget:default/widget"});
    json!({"apiVersion": "example.com/v1", "kind": "Widget", "spec": {"size": size},
           "metadata": {"name": unique("widget"), "namespace": "default", "annotations": tracking}})
}
