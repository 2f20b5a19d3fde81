//! CustomResourceDefinitions: compiling one, judging one, and what a change to one does.

mod definition;
mod evolution;
mod structure;
#[cfg(test)]
mod tests;

use std::hash::BuildHasher;
use std::sync::Arc;

pub use definition::validate;
pub use evolution::{Effect, changes, effects_on};
use foldhash::quality::FixedState;
use serde_json::{Value, json};

use super::check::normalize;
use super::node::Compiler;
use super::{Kind, Origin};
use crate::syntax::{Json, Trail};

/// A compiled CRD.
#[derive(Debug)]
pub struct Crd {
    /// `metadata.name`.
    pub name: String,
    /// `spec.group`.
    pub group: String,
    /// `spec.names.kind`.
    pub kind: String,
    /// The served versions.
    pub served: Vec<Arc<Kind>>,
    /// The storage version, served or not.
    pub storage: Option<Arc<Kind>>,
    /// `spec.conversion.webhook.clientConfig`, where the strategy is `Webhook`.
    pub conversion_hook: Option<Value>,
    /// A hash of everything in `spec` that bears on its objects, equal for a manifest and its defaulted, stored form.
    pub fingerprint: u64,
}

impl Crd {
    /// Compiles a CRD, as far as it makes sense. [`validate`] says whether the server would take it.
    pub fn compile(crd: &Value) -> Self {
        let spec = &crd["spec"];
        let mut compiler = Compiler::default();
        let versions: Vec<_> = spec["versions"]
            .items()
            .iter()
            .map(|version| {
                let kind = Arc::new(compile_version(spec, version, &mut compiler));
                (kind, version["served"].is_true(), version["storage"].is_true())
            })
            .collect();
        let conversion = &spec["conversion"];
        let conversion_hook =
            (conversion["strategy"] == "Webhook").then(|| conversion["webhook"]["clientConfig"].clone());
        let essence: Vec<_> = versions
            .iter()
            .map(|(kind, served, storage)| {
                let Kind { group, version, kind, plural, namespaced, status_subresource, deprecation, schema, .. } =
                    &**kind;
                (group, version, kind, plural, namespaced, status_subresource, deprecation, schema, served, storage)
            })
            .collect();
        Self {
            name: crd["metadata"]["name"].text().into(),
            group: spec["group"].text().into(),
            kind: spec["names"]["kind"].text().into(),
            served: versions.iter().filter(|(_, served, _)| *served).map(|(kind, ..)| kind.clone()).collect(),
            storage: versions.iter().find(|(.., storage)| *storage).map(|(kind, ..)| kind.clone()),
            fingerprint: FixedState::default().hash_one((essence, conversion_hook.as_ref().map(hook_address))),
            conversion_hook,
        }
    }

    /// The served version of this name.
    pub fn version(&self, name: &str) -> Option<&Arc<Kind>> {
        self.served.iter().find(|kind| kind.version == name)
    }
}

/// Where a hook is. Its CA bundle is left out, since a controller usually injects that after the apply.
fn hook_address(client: &Value) -> ([&str; 4], i64) {
    let service = &client["service"];
    let texts = [&client["url"], &service["namespace"], &service["name"], &service["path"]];
    (texts.map(Json::text), service["port"].as_i64().unwrap_or(443))
}

fn compile_version(spec: &Value, version: &Value, compiler: &mut Compiler<'_>) -> Kind {
    let (group, name, kind) = (spec["group"].text(), version["name"].text(), spec["names"]["kind"].text());
    let mut schema = match &version["schema"]["openAPIV3Schema"] {
        Value::Null => compiler.node(&json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})),
        written => compiler.node(written),
    };
    let scale = &version["subresources"]["scale"];
    if scale.is_object() {
        let paths =
            ["specReplicasPath", "statusReplicasPath", "labelSelectorPath"].map(|path| scale[path].text().into());
        schema = schema.amended(|checks| checks.scale = Some(Box::new(paths)));
    }
    if spec["preserveUnknownFields"].is_true() {
        schema = schema.amended(|checks| checks.never_pruned = true);
    }
    let warning = || match version["deprecationWarning"].as_str() {
        Some(written) => written.into(),
        None => format!("{group}/{name} {kind} is deprecated"),
    };
    Kind {
        group: group.into(),
        version: name.into(),
        kind: kind.into(),
        plural: spec["names"]["plural"].text().into(),
        namespaced: spec["scope"] != "Cluster",
        status_subresource: version["subresources"]["status"].is_object(),
        origin: Origin::Custom,
        deprecation: version["deprecated"].is_true().then(warning),
        schema,
    }
}

/// Prunes and defaults a stored object, as the server does when it reads one.
pub fn as_read(kind: &Kind, stored: &mut Value) {
    normalize::prune(&kind.schema, true, stored, &Trail::Root, &mut |_, _| {});
    normalize::drop_nulls(&kind.schema, stored);
    normalize::fill_defaults(&kind.schema, stored);
}
