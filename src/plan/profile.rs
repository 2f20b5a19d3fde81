//! What a sync's options come to, once the engine's defaults are filled in.

use serde_json::Value;

use super::{ApplyMode, Engine, Intent, Options};

/// The annotation that names an object's template to a post-renderer. Helm removes it afterwards.
pub const HELM_FILE_NAME: &str = "postrenderer.helm.sh/postrender-filename";

/// How every object of a sync is applied, unless its annotations say otherwise.
#[derive(Debug)]
pub struct Profile {
    /// Whose order and annotations apply.
    pub engine: Engine,
    /// The apply mode.
    pub apply: ApplyMode,
    /// The field manager.
    pub manager: String,
    /// The namespace of objects that name none.
    pub namespace: String,
    /// Whether server-side apply takes fields from other managers.
    pub force_conflicts: bool,
    /// Whether the engine has the server refuse unknown fields. Argo CD does not.
    pub strict: bool,
    sync_options: Vec<String>,
    release: Option<String>,
}

impl Profile {
    /// Fills in the defaults.
    pub fn new(options: &Options) -> Self {
        let server_side = options.sync_options.iter().any(|option| option == "ServerSideApply=true");
        let (manager, apply) = match options.engine {
            Some(Engine::Kubectl) if options.apply != Some(ApplyMode::Server) => {
                ("kubectl-client-side-apply", ApplyMode::Client)
            }
            None | Some(Engine::Kubectl) => ("kubectl", ApplyMode::Server),
            Some(Engine::Argocd) => {
                ("argocd-controller", if server_side { ApplyMode::Server } else { ApplyMode::Client })
            }
            Some(Engine::Flux) => ("kustomize-controller", ApplyMode::Server),
            Some(Engine::Helm) => ("helm", ApplyMode::Server),
        };
        Self {
            engine: options.engine.unwrap_or(Engine::Argocd),
            apply: options.apply.unwrap_or(apply),
            manager: options.field_manager.clone().unwrap_or_else(|| manager.into()),
            namespace: options.namespace.clone().filter(|name| !name.is_empty()).unwrap_or_else(|| "default".into()),
            force_conflicts: !matches!(options.engine, Some(Engine::Helm | Engine::Kubectl))
                || options.sync_options.iter().any(|option| option == "ForceConflicts=true"),
            strict: options.engine != Some(Engine::Argocd),
            sync_options: options.sync_options.clone(),
            release: options.release.clone(),
        }
    }

    /// Whether the whole sync has an option such as `CreateNamespace=true`.
    pub fn has(&self, sync_option: &str) -> bool {
        self.sync_options.iter().any(|option| option == sync_option)
    }

    /// Whether the engine refuses to write this object over a stored one that lacks its tracking metadata.
    pub fn checks_owner(&self, intent: &Intent) -> bool {
        self.engine == Engine::Helm && self.release.is_some() && intent.is_in_release()
    }

    /// Changes a manifest's metadata as the engine does before it sends it.
    pub fn prepare(&self, manifest: &mut Value, intent: &Intent) {
        if self.engine == Engine::Helm
            && let Some(annotations) = manifest.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut)
        {
            annotations.remove(HELM_FILE_NAME);
        }
        if self.engine != Engine::Helm || intent.is_in_release() {
            self.add_tracking(manifest);
        }
    }

    /// Adds the labels and annotations that the engine writes into every object, since policies may read them.
    pub fn add_tracking(&self, manifest: &mut Value) {
        let mut set = |section: &str, key: &str, value: &str| {
            if let Some(metadata) = manifest.get_mut("metadata").and_then(Value::as_object_mut) {
                let section = metadata.entry(section).or_insert(Value::Null);
                if section.is_null() || section.is_object() {
                    section[key] = value.into();
                }
            }
        };
        match (self.engine, &self.release) {
            (Engine::Helm, release) => {
                set("labels", "app.kubernetes.io/managed-by", "Helm");
                if let Some(release) = release {
                    set("annotations", "meta.helm.sh/release-name", release);
                    set("annotations", "meta.helm.sh/release-namespace", &self.namespace);
                }
            }
            (Engine::Flux, Some(release)) => {
                let (namespace, name) = release.split_once('/').unwrap_or(("flux-system", release));
                set("labels", "kustomize.toolkit.fluxcd.io/name", name);
                set("labels", "kustomize.toolkit.fluxcd.io/namespace", namespace);
            }
            _ => {}
        }
    }
}
