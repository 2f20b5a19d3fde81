//! `syncgate check`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail};

use super::input::{Exclusions, Input};
use super::plugin::Plugin;
use super::renderer::{self, Rendering, helm};
use super::settings::Settings;
use super::{Output, Remote, argocd, block_on, progress};
use crate::cluster::{Access, Cluster};
use crate::engine::{self, Offline, Sync};
use crate::finding::{Report, Verdict};
use crate::plan::Options;
use crate::render::Format;
use crate::schema::builtin;

const CLUSTER: &str = "Against a cluster";

#[derive(clap::Args)]
pub(super) struct Args {
    /// Files, folders (read recursively), charts, kustomizations, or - for standard input.
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
    /// A file of settings, which flags override [default: syncgate.toml, if it is there].
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Do not read syncgate.toml.
    #[arg(long, conflicts_with = "config")]
    no_config: bool,
    /// Run as a step of this program: read what it hands over, and report on standard error.
    #[arg(long, value_name = "PROGRAM", conflicts_with_all = ["paths", "renderer", "argocd_app"])]
    plugin: Option<Plugin>,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    renderer: renderer::Args,

    /// The kubeconfig [default: KUBECONFIG, then ~/.kube/config, then the Pod's ServiceAccount].
    #[arg(long, value_name = "FILE", conflicts_with = "server", help_heading = CLUSTER)]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: its current one].
    #[arg(long, value_name = "NAME", conflicts_with = "server", help_heading = CLUSTER)]
    context: Option<String>,
    /// Check as this user, such as the sync engine's ServiceAccount.
    #[arg(long = "as", value_name = "USER", conflicts_with = "server", help_heading = CLUSTER)]
    user: Option<String>,
    /// A group of the user that --as names.
    #[arg(long = "as-group", value_name = "GROUP", requires = "user", help_heading = CLUSTER)]
    groups: Vec<String>,

    #[command(flatten)]
    remote: Remote,
    /// Keep the sync pending on the server under this name.
    #[arg(long, value_name = "NAME", requires = "server")]
    sync: Option<String>,

    #[command(flatten)]
    argocd: argocd::Args,
}

pub(super) fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    let settings = args.take_settings()?;
    if args.argocd.argocd_app.is_some() {
        let options = settings.options();
        let offline = (settings.offline == Some(true)).then(|| stand_in(settings)).transpose()?;
        let checked = args.argocd.check(args.access(), offline, options)?;
        return args.output.finish(&checked.report, &checked.sources);
    }
    let mut options = settings.options();
    let (mut input, renderings, reply) = match args.plugin {
        Some(plugin) => {
            let (rendering, reply) = plugin.receive(&mut options)?;
            (Input::default(), vec![rendering], Some(reply))
        }
        None => {
            let (input, renderings) = args.read(&settings, &mut options)?;
            (input, renderings, None)
        }
    };
    input.sources.extend(renderings.iter().map(|rendering| rendering.source.clone()));
    let Input { mut sources, findings } = input;
    if sources.is_empty() && findings.is_empty() {
        bail!("there is no .yaml, .yml or .json file to check");
    }
    let sync = Sync { sources: sources.clone(), findings, options, ..Sync::default() };
    let mut report = if settings.offline == Some(true) {
        offline(sync, settings)?
    } else if sync.sources.is_empty() {
        with_findings(Report::default(), sync)
    } else if args.remote.server.is_some() {
        let check = async { args.remote.client()?.check(args.sync.as_deref(), &sync.sources, &sync.options).await };
        with_findings(block_on(check)?, sync)
    } else {
        against_cluster(sync, &args)?
    };
    for rendering in &renderings {
        sources.extend(rendering.relocate(&mut report, args.output.format == Format::Text));
    }
    if let Some(reply) = reply {
        if report.verdict == Verdict::Accepted {
            reply.send()?;
        }
        return Ok(args.output.finish_aside(&report, &sources));
    }
    let status = args.output.finish(&report, &sources);
    // The process ends here, and freeing a large report piece by piece would only delay that.
    std::mem::forget((report, sources));
    status
}

impl Args {
    fn access(&self) -> Access {
        Access {
            kubeconfig: self.kubeconfig.clone(),
            context: self.context.clone(),
            impersonate: self.user.clone(),
            impersonate_groups: self.groups.clone(),
        }
    }

    /// Reads the paths, and renders those that are charts or kustomizations.
    fn read(&mut self, settings: &Settings, options: &mut Options) -> anyhow::Result<(Input, Vec<Rendering>)> {
        if self.paths.is_empty() {
            if io::stdin().is_terminal() {
                bail!("name the files or folders to check, or pipe manifests in");
            }
            self.paths.push("-".into());
        }
        let exclusions = Exclusions::new(&settings.exclude)?;
        let folders = self.renderer.take_folders(&mut self.paths, &exclusions)?;
        let target = || match (settings.offline, &self.remote.server) {
            (Some(true), _) => Ok(helm::Target::offline(settings.kubernetes_version.unwrap_or(builtin::DEFAULT))),
            (_, Some(_)) => Ok(helm::Target::default()),
            _ => block_on(async { helm::Target::of(&connect(&self.access()).await?).await }),
        };
        let (mut input, mut renderings) = (Input::read(&self.paths, &exclusions), Vec::new());
        for outcome in self.renderer.render(&folders, options, target)? {
            match outcome {
                Ok(rendering) => renderings.push(rendering),
                Err(finding) => input.findings.push(*finding),
            }
        }
        Ok((input, renderings))
    }

    /// The flags over the file, with `offline` settled: a flag that names a cluster overrides the file's.
    fn take_settings(&mut self) -> anyhow::Result<Settings> {
        let mut flags = std::mem::take(&mut self.settings);
        if self.kubeconfig.is_some() || self.context.is_some() || self.user.is_some() || self.remote.server.is_some() {
            if flags.offline == Some(true) {
                bail!("--offline asks no cluster, so it cannot go with --kubeconfig, --context, --as or --server");
            }
            flags.offline = Some(false);
        }
        let offline_only = flags.offline_only();
        let settings = if self.no_config { flags } else { flags.over(Settings::load(self.config.as_deref())?) };
        match offline_only {
            Some(flag) if settings.offline != Some(true) => {
                bail!("{flag} needs --offline: a cluster has its own version, objects and schemas")
            }
            _ => Ok(settings),
        }
    }
}

/// What the settings put in the place of a cluster.
fn stand_in(settings: Settings) -> anyhow::Result<Offline> {
    let live = Input::read(&settings.live, &Exclusions::default());
    if let Some(finding) = live.findings.first() {
        bail!("--live {}: {}", finding.file.as_deref().unwrap_or_default(), finding.message);
    }
    let version = settings.kubernetes_version.unwrap_or(builtin::DEFAULT);
    Ok(Offline { version, live: live.sources, schema_locations: settings.schema_location })
}

fn offline(sync: Sync, settings: Settings) -> anyhow::Result<Report> {
    let offline = stand_in(settings)?;
    Ok(progress::shown(|progress| engine::check_offline(sync, offline, progress))?.report)
}

async fn connect(access: &Access) -> anyhow::Result<Cluster> {
    Cluster::connect(access).await.context("no cluster to ask (--offline checks without one)")
}

fn against_cluster(mut sync: Sync, args: &Args) -> anyhow::Result<Report> {
    let access = args.access();
    progress::shown(|progress| {
        block_on(async {
            let cluster = connect(&access).await?;
            sync.options.namespace.get_or_insert_with(|| cluster.default_namespace().into());
            Ok(engine::check(sync, &cluster, progress).await?.report)
        })
    })
}

/// Adds the files that would not open to a report that was made without knowing of them.
fn with_findings(mut report: Report, Sync { mut findings, options, .. }: Sync) -> Report {
    findings.retain(|finding| !options.waive.contains(&finding.code));
    report.verdict = report.verdict.max(Verdict::of(&findings));
    report.findings.splice(0..0, findings);
    report
}
