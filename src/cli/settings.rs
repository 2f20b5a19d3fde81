//! The settings that both flags and `syncgate.toml` can give.
//!
//! That file arrives with pull requests, so nothing here says where to connect or with which credentials.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use serde::{Deserialize, Deserializer, de::Error as _};

use crate::finding::Code;
use crate::plan::{ApplyMode, Engine, Options};
use crate::syntax::Version;

const FILE_NAME: &str = "syncgate.toml";

/// Flags that a file must not set.
const FLAGS_ONLY: [&str; 8] = ["server", "server-ca", "token-file", "sync", "kubeconfig", "context", "as", "as-group"];

const APPLYING: &str = "How the sync is applied";
const JUDGING: &str = "What is checked";
const OFFLINE: &str = "With no cluster";

#[derive(Debug, Default, clap::Args, Deserialize)]
#[serde(rename_all = "kebab-case", default, deny_unknown_fields)]
pub(super) struct Settings {
    /// The namespace of objects that name none [default: the context's, or `default`].
    #[arg(short, long, help_heading = APPLYING)]
    namespace: Option<String>,
    /// The sync engine whose order, apply mode, field manager and annotations count.
    #[arg(long, help_heading = APPLYING)]
    engine: Option<Engine>,
    /// The apply mode of objects that do not choose their own [default: the engine's, or server].
    #[arg(long, value_name = "MODE", help_heading = APPLYING)]
    apply: Option<ApplyMode>,
    /// The field manager [default: the engine's, or kubectl].
    #[arg(long, value_name = "NAME", help_heading = APPLYING)]
    field_manager: Option<String>,
    /// A sync option in Argo CD's words, such as CreateNamespace=true.
    #[arg(long, value_name = "OPTION", value_delimiter = ',', help_heading = APPLYING)]
    #[serde(alias = "sync-options")]
    sync_option: Vec<String>,
    /// The Helm release or Flux Kustomization that the objects belong to.
    #[arg(long, value_name = "NAME", help_heading = APPLYING)]
    release: Option<String>,
    /// The cluster's range of node ports [default: 30000-32767].
    #[arg(long, value_name = "FROM-TO", help_heading = APPLYING)]
    node_port_range: Option<String>,

    /// Leave out files and folders whose path ends in this pattern.
    #[arg(long, value_name = "GLOB", help_heading = JUDGING)]
    pub exclude: Vec<String>,
    /// Leave a kind out of the report: Kind or group/version/Kind.
    #[arg(long, value_name = "KIND", value_delimiter = ',', help_heading = JUDGING)]
    skip: Vec<String>,
    /// Reject every object of a kind.
    #[arg(long, value_name = "KIND", value_delimiter = ',', help_heading = JUDGING)]
    forbid: Vec<String>,
    /// Drop the findings that have this code.
    #[arg(long, value_name = "CODE", value_delimiter = ',', help_heading = JUDGING)]
    waive: Vec<Code>,
    /// Only warn of a kind that has no known schema.
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(hide_possible_values = true, help_heading = JUDGING)]
    allow_missing_schemas: Option<bool>,
    /// Treat every warning as an error.
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(hide_possible_values = true, help_heading = JUDGING)]
    fail_on_warnings: Option<bool>,

    /// Ask no cluster: use the embedded schemas and the CRDs and policies of the sync.
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(hide_possible_values = true, help_heading = OFFLINE)]
    pub offline: Option<bool>,
    /// The Kubernetes release to check against, such as 1.34.
    #[arg(long, value_name = "VERSION", help_heading = OFFLINE)]
    #[serde(deserialize_with = "version")]
    pub kubernetes_version: Option<Version>,
    /// Manifests of what the cluster holds already: CRDs, policies, the previous revision.
    #[arg(long, value_name = "PATH", help_heading = OFFLINE)]
    pub live: Vec<PathBuf>,
    /// A catalogue of JSON Schemas, as a folder or URL in kubeconform's template syntax.
    #[arg(long, value_name = "TEMPLATE", help_heading = OFFLINE)]
    pub schema_location: Vec<String>,
}

fn version<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Version>, D::Error> {
    let text = String::deserialize(deserializer).map_err(|_| D::Error::custom("put the version in quotes"))?;
    text.parse().map(Some).map_err(D::Error::custom)
}

impl Settings {
    /// Reads the file that `--config` names, or else `syncgate.toml` in the working folder if there is one.
    pub fn load(named: Option<&Path>) -> anyhow::Result<Self> {
        let path = named.unwrap_or(Path::new(FILE_NAME));
        let bytes = match std::fs::read(path) {
            Err(error) if named.is_none() && error.kind() == ErrorKind::NotFound => return Ok(Self::default()),
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let settings = Self::parse(&encoding_rs::UTF_8.decode(&bytes).0).with_context(|| path.display().to_string())?;
        if named.is_none() && settings.schema_location.iter().any(|location| is_remote(location)) {
            bail!("{FILE_NAME} names a URL in `schema-location`; to fetch from it, pass --config {FILE_NAME}");
        }
        Ok(settings.relative_to(path.parent().unwrap_or(Path::new(""))))
    }

    /// An error gives the line and does not quote it: the file could be a link to one that holds credentials.
    fn parse(text: &str) -> anyhow::Result<Self> {
        let located = |error: toml::de::Error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            anyhow::anyhow!("line {}: {}", before.matches('\n').count() + 1, error.message())
        };
        let table: toml::Table = toml::from_str(text).map_err(located)?;
        if let Some(name) = FLAGS_ONLY.iter().find(|name| table.contains_key(**name)) {
            bail!("`{name}` can be given only as the flag --{name}, so that a pull request cannot redirect a check");
        }
        toml::from_str(text).map_err(located)
    }

    fn relative_to(mut self, folder: &Path) -> Self {
        self.live.iter_mut().for_each(|path| *path = folder.join(&path));
        for location in self.schema_location.iter_mut().filter(|location| !is_remote(location)) {
            *location = folder.join(&location).to_string_lossy().into();
        }
        self
    }

    /// These settings, with the file's wherever these give none. A list replaces the file's list.
    pub fn over(self, file: Self) -> Self {
        fn list<T>(flags: Vec<T>, file: Vec<T>) -> Vec<T> {
            if flags.is_empty() { file } else { flags }
        }
        Self {
            namespace: self.namespace.or(file.namespace),
            engine: self.engine.or(file.engine),
            apply: self.apply.or(file.apply),
            field_manager: self.field_manager.or(file.field_manager),
            sync_option: list(self.sync_option, file.sync_option),
            release: self.release.or(file.release),
            node_port_range: self.node_port_range.or(file.node_port_range),
            exclude: list(self.exclude, file.exclude),
            skip: list(self.skip, file.skip),
            forbid: list(self.forbid, file.forbid),
            waive: list(self.waive, file.waive),
            allow_missing_schemas: self.allow_missing_schemas.or(file.allow_missing_schemas),
            fail_on_warnings: self.fail_on_warnings.or(file.fail_on_warnings),
            offline: self.offline.or(file.offline),
            kubernetes_version: self.kubernetes_version.or(file.kubernetes_version),
            live: list(self.live, file.live),
            schema_location: list(self.schema_location, file.schema_location),
        }
    }

    /// The first of these settings that means something only offline, by its flag.
    pub fn offline_only(&self) -> Option<&'static str> {
        let given = [
            (self.kubernetes_version.is_some(), "--kubernetes-version"),
            (!self.live.is_empty(), "--live"),
            (!self.schema_location.is_empty(), "--schema-location"),
        ];
        given.into_iter().find_map(|(is_given, flag)| is_given.then_some(flag))
    }

    /// The part that the engine takes.
    pub fn options(&self) -> Options {
        Options {
            engine: self.engine,
            apply: self.apply,
            field_manager: self.field_manager.clone(),
            namespace: self.namespace.clone(),
            sync_options: self.sync_option.clone(),
            release: self.release.clone(),
            skip: self.skip.clone(),
            forbid: self.forbid.clone(),
            allow_missing_schemas: self.allow_missing_schemas.unwrap_or_default(),
            fail_on_warnings: self.fail_on_warnings.unwrap_or_default(),
            waive: self.waive.clone(),
            node_port_range: self.node_port_range.clone(),
        }
    }
}

/// Whether a schema location is not a plain path. `default` is kubeconform's word for its own catalogue.
fn is_remote(location: &str) -> bool {
    location.contains("://") || location == "default"
}
