//! `helm template`, and what Helm hands to a post-renderer.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Component, Path};
use std::process::Command;
use std::sync::Arc;

use regex::Regex;

use super::rendering::{Rendering, Written};
use super::{Args, Outcome, failure, folder_of, run};
use crate::cluster::Cluster;
use crate::finding::Finding;
use crate::manifest::{self, Source};
use crate::plan::{HELM_FILE_NAME, Options};
use crate::syntax::Version;

/// The name that `helm template` itself gives a release.
const DEFAULT_RELEASE: &str = "release-name";

/// What a chart is told of the cluster.
#[derive(Default)]
pub struct Target {
    version: Option<Version>,
    api_versions: BTreeSet<String>,
    namespace: Option<String>,
}

impl Target {
    pub fn offline(version: Version) -> Self {
        Self { version: Some(version), ..Self::default() }
    }

    pub async fn of(cluster: &Cluster) -> anyhow::Result<Self> {
        let discovery = cluster.discover().await?;
        let api_versions = discovery
            .resources()
            .flat_map(|served| [served.api_version.clone(), format!("{}/{}", served.api_version, served.kind)])
            .collect();
        Ok(Self { version: Some(discovery.version), api_versions, namespace: Some(cluster.default_namespace().into()) })
    }
}

/// Renders the chart of a `Chart.yaml`. Helm asks no cluster, so a template's `lookup` can read nothing.
pub(super) fn template(chart: &Path, args: &Args, options: &Options, target: &Target) -> anyhow::Result<Outcome> {
    // Helm tells its plugins where it is.
    let mut helm = Command::new(std::env::var_os("HELM_BIN").unwrap_or_else(|| OsString::from("helm")));
    helm.args(["template", if args.is_upgrade { "--is-upgrade" } else { "--include-crds" }]);
    let namespace = options.namespace.as_deref().or(target.namespace.as_deref()).unwrap_or("default");
    helm.arg(format!("--namespace={namespace}"));
    helm.args(target.version.map(|version| format!("--kube-version={version}")));
    helm.args(target.api_versions.iter().map(|served| format!("--api-versions={served}")));
    // Helm reads this flag's value as a line of CSV.
    helm.args(args.values.iter().map(|file| format!("--values=\"{}\"", file.to_string_lossy().replace('"', "\"\""))));
    helm.args(args.set.iter().map(|value| format!("--set={value}")));
    helm.args(["--", options.release.as_deref().unwrap_or(DEFAULT_RELEASE)]).arg(folder_of(chart));

    let output = match run(&mut helm)? {
        Ok(output) => output,
        Err(complaint) => return Ok(Err(refusal(chart, complaint, args).into())),
    };
    let source = Source::new(Rendering::name_of(folder_of(chart)), output);
    let lines = || source.text().lines();
    let headers = (2..).zip(lines().zip(lines().skip(1))).filter_map(|(number, (before, line))| {
        Some((number, on_disk(chart, line.strip_prefix("# Source: ").filter(|_| before == "---")?)?))
    });
    let starts = headers.collect();
    Ok(Ok(Rendering::new(source, starts, &chart.to_string_lossy(), Written::AsTemplates)))
}

/// A post-renderer's input. It names the templates, but not where the chart is.
pub fn post_rendered(source: Arc<Source>) -> Rendering {
    let reading = manifest::read(std::slice::from_ref(&source), |object, value| {
        Some((object.location().line, value["metadata"]["annotations"][HELM_FILE_NAME].as_str()?.to_owned()))
    });
    let starts = reading.objects.into_iter().filter_map(|(_, start)| start).collect();
    let name = source.name().to_owned();
    Rendering::new(source, starts, &name, Written::Elsewhere)
}

/// Where a file is that Helm calls `CHART-NAME/templates/web.yaml`.
fn on_disk(chart: &Path, name: &str) -> Option<String> {
    let inside = Path::new(name.split_once('/')?.1);
    let stays_inside = inside.components().all(|part| matches!(part, Component::Normal(_)));
    stays_inside.then(|| chart.with_file_name(inside).to_string_lossy().into())
}

fn refusal(chart: &Path, complaint: String, args: &Args) -> Finding {
    // Shorter values are no secrets, and would blank out parts of words.
    let given = args.set.iter().flat_map(|pairs| pairs.split(',')).filter_map(|pair| Some(pair.split_once('=')?.1));
    let secrets = given.filter(|value| value.len() >= 6);
    let complaint = secrets.fold(complaint, |text, value| text.replace(value, "<hidden>"));
    let complaint = complaint.trim_end_matches("Use --debug flag to render out invalid YAML");
    let finding = failure("helm template", complaint, chart);
    // A line that follows the name directly is the template's. That of a YAML error is in its output.
    let named = Regex::new(r#"([^\s("]+/templates/[^\s:)"]+)(?::(\d+))?"#).expect("a valid pattern");
    let Some(named) = named.captures(complaint) else { return finding };
    let Some(file) = on_disk(chart, &named[1]) else { return finding };
    Finding { file: Some(file), line: named.get(2).and_then(|line| line.as_str().parse().ok()), ..finding }
}
