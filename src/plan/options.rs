//! The settings of one check. Flags, `syncgate.toml` and the sync API's query all fill this one type.

use serde::{Deserialize, Serialize};

use crate::finding::Code;

/// The sync engine whose order, field manager and annotations apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[value(rename_all = "lowercase")]
pub enum Engine {
    /// Argo CD.
    Argocd,
    /// Flux's kustomize-controller.
    Flux,
    /// Helm 4.
    Helm,
    /// `kubectl apply`.
    Kubectl,
}

/// Server-side or client-side apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum ApplyMode {
    /// Server-side apply.
    Server,
    /// Client-side apply.
    Client,
}

/// How the sync is applied, and how its findings are judged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", default, deny_unknown_fields)]
pub struct Options {
    /// Without one: Argo CD's order and annotations, with kubectl's strict server-side apply.
    pub engine: Option<Engine>,
    /// The apply mode of objects that do not choose their own. The default is the engine's.
    pub apply: Option<ApplyMode>,
    /// The field manager. The default is the engine's.
    pub field_manager: Option<String>,
    /// The namespace of objects that name none. The default is `default`.
    pub namespace: Option<String>,
    /// Sync-wide options in Argo CD's words, such as `Replace=true` and `CreateNamespace=true`.
    pub sync_options: Vec<String>,
    /// The Helm release or Flux Kustomization, whose name the engine writes into each object's metadata.
    pub release: Option<String>,
    /// Kinds to leave out of the report, as `Kind` or `group/version/Kind`.
    pub skip: Vec<String>,
    /// Kinds to reject, in the same form.
    pub forbid: Vec<String>,
    /// Makes a kind with no known schema a warning.
    pub allow_missing_schemas: bool,
    /// Makes every warning an error.
    pub fail_on_warnings: bool,
    /// Codes whose findings are dropped.
    pub waive: Vec<Code>,
    /// The cluster's `--service-node-port-range`, which no API reveals. The default is `30000-32767`.
    pub node_port_range: Option<String>,
}
