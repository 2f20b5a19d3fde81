//! The other tools, and the schemas that kubeconform needs.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use syncgate::syntax::Json;

use crate::measure::Job;
use crate::support::{ControlPlane, ENGINE, Scratch};

/// The program that a variable names, or else the one of this name on PATH.
fn find(variable: &str, name: &str) -> Option<PathBuf> {
    let on_path =
        || env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(name)).find(|path| path.is_file());
    env::var_os(variable).map(PathBuf::from).or_else(on_path)
}

pub fn kubeconform(schemas: &Scratch, manifests: &Path) -> Option<Job> {
    let location = schemas.path().join("{{.ResourceKind}}-{{.ResourceAPIVersion}}.json");
    let job = Job::new(Command::new(find("KUBECONFORM", "kubeconform")?));
    Some(job.arg("-strict").arg("-schema-location").arg(location).arg(manifests))
}

/// It asks a cluster for the built-in schemas before it tries its own, so it is given the control plane.
pub fn kubectl_validate(plane: &ControlPlane, crds: &Path, manifests: &Path) -> Option<Job> {
    let mut command = Command::new(find("KUBECTL_VALIDATE", "kubectl-validate")?);
    command.env("KUBECONFIG", plane.kubeconfig(ENGINE));
    Some(Job::new(command).arg("--local-crds").arg(crds).arg(manifests))
}

/// `kubectl apply --server-side`. With none installed, it is the one that comes with the control plane.
pub fn kubectl_apply(plane: &ControlPlane, manifests: &Path) -> Job {
    let usual = plane.kubectl(ENGINE);
    let mut command = Command::new(find("KUBECTL", "kubectl").unwrap_or_else(|| usual.get_program().into()));
    command.envs(usual.get_envs().filter_map(|(name, value)| Some((name, value?))));
    Job::new(command).arg("apply").arg("--server-side").arg("--filename").arg(manifests)
}

/// Standalone strict schemas of these kinds, each by its `apiVersion`, from the server's own OpenAPI.
pub fn kubeconform_schemas<'a>(plane: &ControlPlane, kinds: impl Iterator<Item = (&'a str, &'a str)>) -> Scratch {
    let folder = Scratch::create();
    for (api_version, kind) in kinds {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let path = format!("/openapi/v3/{}/{api_version}", if group.is_empty() { "api" } else { "apis" });
        let wanted = json!({"group": group, "version": version, "kind": kind});
        let schema = crate::support::wait_for(&path, || {
            let document = plane.admin().get(&path).json();
            let all = &document["components"]["schemas"];
            let found = all.entries().find(|(_, schema)| schema["x-kubernetes-group-version-kind"][0] == wanted)?;
            Some(strict(found.1, all))
        });
        folder.write(&format!("{}-{version}.json", kind.to_lowercase()), schema.to_string());
    }
    folder
}

/// A schema with its references written out and unknown fields forbidden.
fn strict(schema: &Value, all: &Value) -> Value {
    if let Some(reference) = schema["$ref"].as_str().or(schema["allOf"][0]["$ref"].as_str()) {
        return strict(&all[reference.trim_start_matches("#/components/schemas/")], all);
    }
    let entry = |(keyword, value): (&String, &Value)| {
        let value = match keyword.as_str() {
            "properties" => value.entries().map(|(name, field)| (name.clone(), strict(field, all))).collect(),
            "items" | "additionalProperties" if value.is_object() => strict(value, all),
            _ => value.clone(),
        };
        (keyword.clone(), value)
    };
    let mut result: Value = schema.entries().map(entry).collect();
    if schema["properties"].is_object() {
        result["additionalProperties"] = false.into();
    }
    result
}
