//! Charts and kustomizations, rendered by the user's own `helm` and `kustomize`.
//!
//! No setting names a program, no shell is involved, and a user's text is always the value of a flag or follows `--`.

pub(super) mod helm;
pub(super) mod kustomize;
mod original;
mod rendering;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, bail, ensure};
use regex::Regex;
pub(super) use rendering::Rendering;

use super::input::{Exclusions, plain};
use crate::finding::{Code, Finding};
use crate::plan::{Engine, Options};

#[derive(clap::Args)]
#[group(id = "renderer")]
#[command(next_help_heading = "Charts and kustomizations")]
pub(super) struct Args {
    /// A values file for a chart.
    #[arg(long, value_name = "FILE")]
    values: Vec<PathBuf>,
    /// A value for a chart, as Helm's own --set takes it.
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Check a chart as `helm upgrade` would apply it, which leaves crds/ alone.
    #[arg(long)]
    is_upgrade: bool,
    /// Read the folder of a chart or a kustomization as plain files.
    #[arg(long)]
    no_render: bool,
}

/// A folder that a program turns into manifests, by the file that marks it.
pub(super) enum Folder {
    Chart(PathBuf),
    Kustomization(PathBuf),
}

/// What a renderer printed, or the finding that it refused the folder.
pub(super) type Outcome = Result<Rendering, Box<Finding>>;

impl Folder {
    fn at(path: &Path) -> Option<Self> {
        let marker = |name: &&str| Some(plain(&path.join(name))).filter(|file| file.is_file());
        let kustomization = || kustomize::FILE_NAMES.iter().find_map(marker).map(Self::Kustomization);
        marker(&"Chart.yaml").map(Self::Chart).or_else(kustomization)
    }

    fn is_chart(&self) -> bool {
        matches!(self, Self::Chart(_))
    }
}

impl Args {
    /// Takes the charts and kustomizations out of `paths`. Those inside a named folder do not count: bases and overlays
    /// are alternatives, not parts of one sync.
    pub fn take_folders(&self, paths: &mut Vec<PathBuf>, exclusions: &Exclusions) -> anyhow::Result<Vec<Folder>> {
        let mut folders = Vec::new();
        paths.retain(|path| {
            let is_candidate = !self.no_render && path != "-" && !exclusions.covers_named(path);
            is_candidate.then(|| Folder::at(path)).flatten().map(|folder| folders.push(folder)).is_none()
        });
        let is_for_chart = !self.values.is_empty() || !self.set.is_empty() || self.is_upgrade;
        ensure!(
            !is_for_chart || folders.iter().any(Folder::is_chart),
            "--values, --set and --is-upgrade need a chart: name the folder that holds its Chart.yaml"
        );
        Ok(folders)
    }

    /// Renders the folders. A chart makes Helm the default engine, and only a chart needs `target`.
    pub fn render(
        &self,
        folders: &[Folder],
        options: &mut Options,
        target: impl FnOnce() -> anyhow::Result<helm::Target>,
    ) -> anyhow::Result<Vec<Outcome>> {
        let has_chart = folders.iter().any(Folder::is_chart);
        let target = if has_chart { target()? } else { helm::Target::default() };
        options.engine = options.engine.or(has_chart.then_some(Engine::Helm));
        let render = |folder: &Folder| match folder {
            Folder::Chart(file) => helm::template(file, self, options, &target),
            Folder::Kustomization(file) => kustomize::build(file),
        };
        folders.iter().map(render).collect()
    }
}

/// The folder of a marking file, in a form that a program can open.
fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// What a renderer prints if it succeeds, and otherwise what it complains of.
fn run(command: &mut Command) -> anyhow::Result<Result<Vec<u8>, String>> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = match command.stdin(Stdio::null()).output() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("`{program}` is needed to render this folder, and is not on PATH (--no-render reads plain files)")
        }
        output => output.with_context(|| format!("cannot run `{program}`"))?,
    };
    if output.status.success() {
        return Ok(Ok(output.stdout));
    }
    // Warnings come before the error.
    let stderr = String::from_utf8_lossy(&output.stderr);
    let complaint = stderr.split_once("Error: ").map_or(&*stderr, |(_, error)| error).trim();
    Ok(Err(if complaint.is_empty() { output.status.to_string() } else { complaint.into() }))
}

/// The finding for a renderer's complaint. Both renderers dump objects, patches and literals between brackets or
/// backticks, and any of those may be a Secret's.
fn failure(command: &str, complaint: &str, file: &Path) -> Finding {
    let unset_parts = [".[noNs]", ".[noGrp]", ".[noVer]"];
    let complaint = unset_parts.iter().fold(complaint.to_owned(), |text, part| text.replace(part, ""));
    let complaint = complaint.replace("interface {}", "value");
    let dump = Regex::new(r"(?s)[\[{`].*[\]}`]|invalid literal source .*").expect("a valid pattern");
    let words = dump.replace_all(&complaint, "<hidden>").split_whitespace().collect::<Vec<_>>().join(" ");
    let finding = Finding::new(Code::RenderFailed, format!("`{command}` fails: {words}"));
    Finding { file: Some(file.to_string_lossy().into()), ..finding }
}
