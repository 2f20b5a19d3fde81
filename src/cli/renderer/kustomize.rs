//! `kustomize build`, and what Kustomize hands to a validator.

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{bail, ensure};
use foldhash::HashMap;
use serde_json::{Value, json};

use super::rendering::{Rendering, Written};
use super::{Outcome, failure, folder_of, run};
use crate::manifest::{self, Source};
use crate::syntax::{Identity, Json};

pub(super) const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

const ORIGIN: &str = "config.kubernetes.io/origin";
const LOCAL_CONFIG: &str = "config.kubernetes.io/local-config";

/// How the annotations start that a function sees and a build does not print.
const INTERNAL: [&str; 7] = [
    "internal.config.kubernetes.io/",
    "alpha.config.kubernetes.io/transformations",
    "config.kubernetes.io/index",
    "config.kubernetes.io/path",
    "config.k8s.io/id",
    "kustomize.config.k8s.io/id",
    ORIGIN,
];

/// Builds the folder of a kustomization file. What is checked is that plain build. A second one, beside it, only says
/// where each object comes from.
pub(super) fn build(file: &Path) -> anyhow::Result<Outcome> {
    let folder = folder_of(file);
    // An absolute path reads neither as a flag nor as the address of a repository.
    let absolute = fs::canonicalize(folder)?;
    let (output, origins) = std::thread::scope(|scope| {
        let origins = scope.spawn(|| origins(&absolute));
        (run(Command::new("kustomize").arg("build").arg(&absolute)), origins.join().ok().flatten().unwrap_or_default())
    });
    let source = match output? {
        Ok(output) => Source::new(Rendering::name_of(folder), output),
        Err(complaint) => return Ok(Err(failure("kustomize build", &complaint, file).into())),
    };
    let name = file.to_string_lossy();
    let reading = manifest::read(std::slice::from_ref(&source), |object, _| {
        let origin = origins.get(&object.id).map(|origin| as_named(origin));
        (object.location().line, origin.unwrap_or_else(|| name.to_string()))
    });
    let starts = reading.objects.into_iter().map(|(_, start)| start).collect();
    Ok(Ok(Rendering::new(source, starts, &name, Written::AsManifests)))
}

/// The local file of each object, from a temporary kustomization that includes the folder and asks for origins.
fn origins(folder: &Path) -> Option<HashMap<Identity, PathBuf>> {
    let wrapper = fs::canonicalize(std::env::temp_dir()).ok()?.join(format!("syncgate-{}", uuid::Uuid::new_v4()));
    // Kustomize takes only relative paths to folders.
    let root: PathBuf = wrapper.components().skip(1).map(|_| Component::ParentDir).collect();
    let resource = root.join(folder.strip_prefix("/").ok()?);
    let kustomization = json!({"resources": [resource.to_str()?], "buildMetadata": ["originAnnotations"]});
    fs::create_dir(&wrapper).ok()?;
    let written = fs::write(wrapper.join(FILE_NAMES[0]), kustomization.to_string());
    let output = written.ok().and_then(|()| run(Command::new("kustomize").arg("build").arg(&wrapper)).ok()?.ok());
    let origins = output.map(|output| {
        let reading = manifest::read(&[Source::new("", output)], |_, value| {
            fs::canonicalize(wrapper.join(local_origin(&value)?)).ok()
        });
        reading.objects.into_iter().filter_map(|(object, file)| Some((object.id, file?))).collect()
    });
    fs::remove_dir_all(&wrapper).ok();
    origins
}

/// The file that holds an object or its generator, unless that is in another repository.
fn local_origin(object: &Value) -> Option<&str> {
    let origin = object["metadata"]["annotations"][ORIGIN].text();
    let field = |key: &str| origin.lines().find_map(|line| line.strip_prefix(key));
    field("path: ").or(field("configuredIn: ")).filter(|_| field("repo: ").is_none())
}

/// An absolute path as a user would name it: from the working folder, if it lies under that.
fn as_named(path: &Path) -> String {
    let relative = std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok());
    relative.unwrap_or(path).to_string_lossy().into()
}

/// The objects of a function's `ResourceList` that the build will print, as it will print them.
pub fn validated(list: Arc<Source>) -> anyhow::Result<Rendering> {
    let is_list = list.text().lines().any(|line| line == "kind: ResourceList");
    ensure!(is_list, "--plugin kustomize reads the ResourceList that Kustomize gives a function");
    let reading = manifest::read(std::slice::from_ref(&list), |_, value| value);
    if let Some(finding) = reading.findings.first() {
        bail!("cannot read the ResourceList: {}", finding.message);
    }
    let name = FILE_NAMES.into_iter().find(|name| Path::new(name).is_file()).unwrap_or(FILE_NAMES[0]);
    let (mut text, mut line, mut starts) = (String::new(), 1, Vec::new());
    for (_, mut object) in reading.objects {
        if object["metadata"]["annotations"][LOCAL_CONFIG].as_str().is_some_and(|local| local != "false") {
            continue;
        }
        starts.push((line, local_origin(&object).unwrap_or(name).to_owned()));
        if let Some(annotations) = object.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) {
            annotations.retain(|key, _| !INTERNAL.iter().any(|internal| key.starts_with(internal)));
        }
        let printed = format!("{object:#}\n");
        line += printed.lines().count() as u32;
        text.push_str(&printed);
    }
    Ok(Rendering::new(Source::new(list.name(), text.into_bytes()), starts, name, Written::AsManifests))
}
