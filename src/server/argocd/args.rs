//! The gate's flags.

use std::path::PathBuf;
use std::time::Duration;

use crate::argocd::{Destination, Endpoint};
use crate::server::args::duration;

#[derive(Clone, Debug, clap::Args)]
#[group(id = "gate")]
#[command(next_help_heading = "The Argo CD gate, which --argocd-server turns on")]
pub(in crate::server) struct Args {
    #[command(flatten)]
    pub(super) endpoint: Endpoint,
    /// Check syncs to Argo CD's own cluster as this user, usually its application controller [default: as the server]
    #[arg(long, value_name = "USER", requires = "argocd_server")]
    pub(super) argocd_as: Option<String>,
    /// Argo CD's namespace. The report of an Application in any other is called NAMESPACE_NAME
    #[arg(long, value_name = "NAMESPACE", default_value = "argocd")]
    pub(super) argocd_namespace: String,
    /// Check syncs to the cluster that has this URL or name in Argo CD through a kubeconfig context; may be repeated
    #[arg(long, value_name = "CLUSTER=CONTEXT", value_parser = mapping, requires = "argocd_server")]
    pub(super) argocd_cluster: Vec<(String, String)>,
    /// The kubeconfig that has those contexts [default: the server's own]
    #[arg(long, value_name = "FILE", requires = "argocd_cluster")]
    pub(super) argocd_kubeconfig: Option<PathBuf>,
    /// What becomes of a sync that could not be checked
    #[arg(long, value_name = "POLICY", default_value = "allow")]
    pub(super) argocd_unverified: Unverified,
    /// How long a sync may be held for its check. It is never more than five sixths of the webhook's timeout
    #[arg(long, value_name = "TIME", default_value = "25s", value_parser = duration)]
    pub(super) argocd_deadline: Duration,
    /// How long the answer of a check that finished in the background stays fresh
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = duration)]
    pub(super) argocd_answer_ttl: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Unverified {
    /// It goes ahead, with an Event
    Allow,
    /// It is denied, and a long check goes on in the background to answer the next attempt
    Wait,
}

fn mapping(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((cluster, context)) if !cluster.is_empty() && !context.is_empty() => Ok((cluster.into(), context.into())),
        _ => Err("expected CLUSTER=CONTEXT".into()),
    }
}

/// Whether the first half of an `--argocd-cluster` names a destination.
pub(super) fn is_named(destination: &Destination, cluster: &str) -> bool {
    cluster == destination.name || cluster.trim_end_matches('/') == destination.server
}
