//! `syncgate check --argocd-app`: an Application's own settings, at any revision.

use anyhow::{Context, bail, ensure};

use super::{block_on, progress};
use crate::argocd::{self, Application, Checked, Endpoint, Operation, Revisions, Survey, Target};
use crate::cluster::{Access, Cluster};
use crate::engine::Offline;
use crate::plan::Options;

#[derive(clap::Args)]
#[group(id = "application")]
#[command(next_help_heading = "An Argo CD Application, instead of files")]
#[command(mut_arg("argocd_server", |server| server.requires("argocd_app")))]
pub(super) struct Args {
    /// Check what this Application would sync, with its own project, destination and sync options.
    #[arg(long, value_name = "[NAMESPACE/]NAME", requires = "argocd_server")]
    #[arg(conflicts_with_all = ["paths", "server", "engine", "apply", "field_manager", "namespace", "sync_option"])]
    pub argocd_app: Option<String>,
    /// A branch, tag or commit, or N=REVISION for the Nth of several sources [default: what the Application tracks].
    #[arg(long, value_name = "REVISION", requires = "argocd_app")]
    revision: Vec<String>,
    #[command(flatten)]
    endpoint: Endpoint,
}

impl Args {
    /// Checks the Application against the cluster of `access`, or `offline`.
    pub fn check(&self, mut access: Access, offline: Option<Offline>, options: Options) -> anyhow::Result<Checked> {
        let api = self.endpoint.api()?.context("--argocd-server is needed")?;
        let named = self.argocd_app.as_deref().unwrap_or_default();
        let (namespace, name) =
            named.split_once('/').map_or((None, named), |(namespace, name)| (Some(namespace), name));
        progress::shown(|progress| {
            block_on(async {
                let application = api
                    .application(namespace, name)
                    .await
                    .with_context(|| format!("cannot read the Application {named}"))?;
                let operation = Operation::by_policy(&application, revisions(&application, &self.revision)?);
                let survey = Survey::of(&api, &application).await?;
                let sync =
                    argocd::Sync { api: &api, application: &application, operation: &operation, survey: &survey };
                if let Some(offline) = offline {
                    return Ok(sync.check(Target::Offline(offline), options, progress).await?);
                }
                // The current context is taken for Argo CD's own cluster, and for no other.
                if !survey.destination.is_local() && access.context.is_none() {
                    let mut checked =
                        sync.check(Target::Offline(survey.destination.offline()), options, progress).await?;
                    checked.report.findings.push(survey.destination.out_of_reach("name its context with --context"));
                    return Ok(checked);
                }
                access.impersonate = access.impersonate.or(survey.user.clone());
                let cluster =
                    Cluster::connect(&access).await.context("no cluster to ask (--offline checks without one)")?;
                Ok(sync
                    .check(Target::Cluster { cluster: &cluster, has_argocds_rights: true }, options, progress)
                    .await?)
            })
        })
    }
}

/// The revisions that the flags give. A bare one is for every Git source, if they share a repository.
fn revisions(application: &Application, given: &[String]) -> anyhow::Result<Revisions> {
    let sources = application.sources();
    if sources.is_empty() {
        ensure!(given.len() <= 1, "the Application has one source, so give --revision once");
        return Ok(Revisions::One(given.concat()));
    }
    let mut revisions = vec![String::new(); sources.len()];
    for text in given {
        if let Some((Ok(position), revision)) =
            text.split_once('=').map(|(number, rest)| (number.parse::<usize>(), rest))
        {
            let slot = position.checked_sub(1).and_then(|index| revisions.get_mut(index));
            *slot.with_context(|| format!("the Application's sources are 1 to {}, not {position}", sources.len()))? =
                revision.into();
            continue;
        }
        let in_git: Vec<_> = (0..sources.len()).filter(|&index| sources[index]["chart"].is_null()).collect();
        if in_git.is_empty() || in_git.iter().any(|&index| sources[index]["repoURL"] != sources[in_git[0]]["repoURL"]) {
            bail!(
                "the Application's sources are not in one Git repository; say which is meant, as in --revision 1={text}"
            );
        }
        in_git.into_iter().for_each(|index| revisions[index].clone_from(text));
    }
    Ok(Revisions::BySource(revisions))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn by_source(second_repository: &str, given: &str) -> anyhow::Result<Revisions> {
        let sources = json!([{"repoURL": "charts", "chart": "db"}, {"repoURL": "a"}, {"repoURL": second_repository}]);
        revisions(&Application::new(json!({"spec": {"sources": sources}})), &[given.into()])
    }

    #[test]
    fn a_bare_revision_is_for_the_one_git_repository() {
        let expected = |revisions: [&str; 3]| Revisions::BySource(revisions.map(String::from).into());
        assert_eq!(by_source("a", "topic").unwrap(), expected(["", "topic", "topic"]));
        assert_eq!(by_source("b", "3=topic").unwrap(), expected(["", "", "topic"]));
        assert!(by_source("b", "topic").unwrap_err().to_string().contains("--revision 1=topic"));
        assert!(by_source("b", "0=topic").unwrap_err().to_string().contains("1 to 3"));
    }
}
