//! Real Helm, Kustomize and kubectl: rendering, the plugins, and what each engine refuses.

mod ci;
mod helm;
mod kustomize;

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use syncgate::finding::Report;

use crate::support::*;

/// A project's folder, with `syncgate`, `helm`, `kustomize` and `kubectl` on its PATH.
struct Project {
    folder: Scratch,
    kubeconfig: PathBuf,
}

/// A finished program.
struct Done {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Project {
    fn of(files: &[(&str, &str)]) -> Self {
        let folder = Scratch::create();
        files.iter().for_each(|(name, content)| _ = folder.write(name, content));
        let bin = folder.path().join(".bin");
        std::fs::create_dir(&bin).unwrap();
        for (name, path) in [
            ("syncgate", binary().into()),
            ("kubectl-syncgate", binary().into()),
            ("kubectl", kubectl()),
            ("helm", program("kubernetes-helm=4.2.0", "helm")),
            ("kustomize", program("kustomize=5.8.1", "kustomize")),
        ] {
            symlink(path, bin.join(name)).unwrap();
        }
        Self { folder, kubeconfig: "/nonexistent/kubeconfig".into() }
    }

    fn on(self, plane: &ControlPlane) -> Self {
        Self { kubeconfig: plane.kubeconfig(ADMIN), ..self }
    }

    fn command(&self, program: impl AsRef<Path>) -> Command {
        let home = self.folder.path();
        let mut command = Command::new(home.join(".bin").join(program));
        command.current_dir(home).env_clear().env("HOME", home).env("KUBECONFIG", &self.kubeconfig);
        command.env("PATH", format!("{}/.bin:/usr/bin:/bin", home.display()));
        command
    }

    /// Runs a command whose arguments hold no spaces.
    fn run(&self, line: &str) -> Done {
        let mut words = line.split(' ');
        Done::of(self.command(words.next().unwrap()).args(words))
    }

    /// Replaces text in a file.
    fn edit(&self, name: &str, from: &str, to: &str) {
        let text = std::fs::read_to_string(self.folder.path().join(name)).unwrap();
        assert!(text.contains(from));
        self.folder.write(name, text.replace(from, to));
    }
}

impl Done {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code().unwrap(), stdout, stderr }
    }

    /// Asserts the exit status, and that each text was printed.
    #[track_caller]
    fn ends(&self, code: i32, texts: &[&str]) -> &Self {
        let output = format!("{}{}", self.stdout, self.stderr);
        assert_eq!(self.code, code, "{output}");
        texts.iter().for_each(|text| assert!(output.contains(text), "no {text:?} in {output}"));
        self
    }

    #[track_caller]
    fn report(&self) -> Report {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no report: {}{}", self.stdout, self.stderr))
    }

    /// Each finding's file, line and code. Line 0 stands for none.
    #[track_caller]
    fn places(&self) -> Vec<String> {
        let report = self.report();
        let places = report.all_findings().map(|(object, finding)| {
            let file = finding.file.as_ref().or(object.map(|object| &object.source.file)).unwrap();
            format!("{file}:{} {}", finding.line.unwrap_or(0), finding.code)
        });
        places.collect()
    }
}

fn config_map(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n")
}

fn stored_config_map(namespace: &str, name: &str) -> Option<Value> {
    ControlPlane::shared().get(&objects::object("v1", "ConfigMap", namespace, name, json!({})))
}

/// A CRD in a group of its own, and an object of its kind.
fn new_kind() -> (String, String) {
    let group = format!("{}.example.com", unique("engines"));
    let crd = format!(
        "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {{name: queues.{group}}}\n\
         spec:\n  group: {group}\n  scope: Namespaced\n  names: {{kind: Queue, plural: queues}}\n  \
         versions: [{{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object}}}}}}]\n"
    );
    (crd, format!("apiVersion: {group}/v1\nkind: Queue\nmetadata:\n  name: jobs\n"))
}

#[test]
fn as_kubectls_plugin_it_predicts_kubectl_apply() {
    let (plane, (crd, queue)) = (ControlPlane::shared(), new_kind());
    let namespace = plane.namespace("kubectl");
    let data = config_map("a") + "data: {mode: fast}\n";
    let project = Project::of(&[("kinds.yaml", &format!("{crd}---\n{queue}")), ("a.yaml", &data)]).on(plane);
    let check =
        |rest: &str| project.run(&format!("kubectl syncgate check --engine kubectl -o json -n {namespace} {rest}"));
    let apply = |rest: &str| project.run(&format!("kubectl apply -n {namespace} {rest}"));

    assert_eq!(check("kinds.yaml").ends(1, &[]).places(), ["kinds.yaml:11 unknown-kind"]);
    apply("-f kinds.yaml").ends(1, &["no matches for kind"]);
    plane.await_crd(&document(&crd));
    check("kinds.yaml").ends(0, &[]);

    apply("--server-side --field-manager other -f a.yaml").ends(0, &[]);
    project.edit("a.yaml", "fast", "slow");
    assert_eq!(check("--apply server a.yaml").ends(1, &[]).places(), ["a.yaml:5 field-conflict"]);
    apply("--server-side -f a.yaml").ends(1, &["conflict"]);
    check("--apply server --sync-option ForceConflicts=true a.yaml").ends(0, &[]);
    check("a.yaml").ends(0, &[]);
    apply("-f a.yaml").ends(0, &[]);
}

#[test]
fn a_missing_renderer_is_named() {
    let project = Project::of(&[("chart/Chart.yaml", ""), ("base/kustomization.yaml", "")]);
    for (folder, program) in [("chart", "`helm` is needed"), ("base", "`kustomize` is needed")] {
        Done::of(project.command("syncgate").args(["check", "--offline", folder]).env("PATH", "/nonexistent"))
            .ends(2, &[program]);
    }
    project.run("syncgate check --offline --set a=b base").ends(2, &["need a chart"]);
    for setting in ["helm = \"sh\"", "values = [\"a\"]", "plugin = \"helm\""] {
        project.folder.write("syncgate.toml", setting);
        project.run("syncgate check --offline chart").ends(2, &["unknown field"]);
    }
}
