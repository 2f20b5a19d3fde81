//! The checks that need only an object, its schema and its stored state.

use std::borrow::Cow;

use serde_json::Value;

use super::live::{ADMISSION, CRD, NAMESPACE};
use crate::admission::{pod_security, policy};
use crate::finding::{Code, Finding};
use crate::native;
use crate::plan::{Intent, Profile};
use crate::schema::builtin::Builtins;
use crate::schema::{self, Kind, Method, Origin, Write, crd, patch};
use crate::syntax::{Json, Version};

/// etcd's default `--max-request-bytes`. A dry-run never reaches etcd, so it misses this limit.
const ETCD_LIMIT: usize = 3 << 19;

/// Sets an object's namespace, or with an empty one removes it.
pub fn set_namespace(object: &mut Value, namespace: &str) {
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        if namespace.is_empty() {
            metadata.remove("namespace");
        } else if metadata.get("namespace").is_none_or(|written| written != namespace) {
            metadata.insert("namespace".into(), namespace.into());
        }
    }
}

/// Makes a manifest what the sync engine would send, apart from client-side apply's annotation.
pub fn prepare(manifest: &mut Value, kind: &Kind, intent: &Intent, profile: &Profile, out: &mut Vec<Finding>) {
    let written = manifest["metadata"]["namespace"].text();
    if kind.namespaced && written.is_empty() {
        set_namespace(manifest, &profile.namespace);
    } else if !kind.namespaced && !written.is_empty() {
        let message = format!("a {} has no namespace, so this is ignored", kind.kind);
        out.push(Finding::new(Code::IgnoredField, message).at("metadata.namespace"));
        set_namespace(manifest, "");
    }
    profile.prepare(manifest, intent);
    if manifest["metadata"]["name"].text().is_empty() {
        match manifest["metadata"]["generateName"].text() {
            "" => out.push(Finding::new(Code::MissingField, "an object needs a name").at("metadata.name")),
            // As long as Argo CD's suffix: a short revision, the phase and the time.
            prefix if intent.hook => manifest["metadata"]["name"] = format!("{prefix}0000000-sync-0000000000").into(),
            _ => {
                let message = "an apply needs `name`; only a hook may have just `generateName`";
                out.push(Finding::new(Code::MissingField, message).at("metadata.name"));
            }
        }
    }
}

/// The body that a method sends for a prepared manifest.
pub fn body(mut manifest: Cow<'_, Value>, method: Method) -> Cow<'_, Value> {
    if method == Method::ClientApply {
        patch::annotate(manifest.to_mut());
    }
    manifest
}

/// The circumstances of a write by this sync.
pub fn write<'a>(profile: &'a Profile, method: Method, old: &'a Value, version: Version) -> Write<'a> {
    Write {
        method,
        manager: &profile.manager,
        force_conflicts: profile.force_conflicts,
        strict: profile.strict,
        old: Some(old).filter(|old| !old.is_null()),
        version,
    }
}

/// Appends every fault of a body, and returns the object that admission would get. A new object of a built-in kind is
/// not defaulted yet. `embedded` is where the schema came from, if not from a cluster or a CRD.
pub fn check(
    kind: &Kind,
    body: Value,
    write: &Write<'_>,
    embedded: Option<&Builtins>,
    out: &mut Vec<Finding>,
) -> Value {
    let mut found = Vec::new();
    let mut object = schema::check(kind, body, write, &mut found);
    if let Some(old) = write.old {
        native::apply_update_defaults(kind, &mut object, old, write.version);
    }
    native::check(kind, &object, write.old, write.version, &mut found);
    match (kind.group.as_str(), kind.kind.as_str()) {
        CRD => crd::validate(&object, write.old, write.version, &mut found),
        NAMESPACE => pod_security::check_labels(&object, &mut found),
        (ADMISSION, _) => policy::validate(kind, &object, write.version, &mut found),
        _ => {}
    }
    if let Some(builtins) = embedded.filter(|_| !found.is_empty()) {
        builtins.note_newer(kind, &object, &mut found);
    }
    out.append(&mut found);
    object
}

/// The refusal of an object that etcd would not take.
pub fn check_size(kind: &Kind, object: &Value) -> Option<Finding> {
    let is_json = kind.origin == Origin::Custom || (kind.group.as_str(), kind.kind.as_str()) == CRD;
    // Protobuf has no keys and no base64, so for other kinds only what must be stored is counted.
    let size = if is_json { json_size(object) } else { text_size(object) / 4 * 3 };
    (size > ETCD_LIMIT).then(|| {
        let message = format!("it takes about {size} bytes, and etcd stores at most {ETCD_LIMIT}");
        Finding::new(Code::TooLarge, message).by("storage").help("split it, or keep the data outside the cluster")
    })
}

fn json_size(value: &Value) -> usize {
    struct Counter(usize);
    impl std::io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let mut counter = Counter(0);
    serde_json::to_writer(&mut counter, value).map_or(0, |()| counter.0)
}

fn text_size(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(text_size).sum(),
        Value::Object(fields) => fields.values().map(text_size).sum(),
        _ => 0,
    }
}
