//! The CRDs of a sync that is being applied, and the API server's reviews of its writes.

use std::sync::Arc;

use serde_json::{Value, json};

use super::live::CRD;
use crate::finding::{Code, Finding, Severity};
use crate::schema::builtin::DEFAULT;
use crate::schema::crd::{self, Crd, Effect};
use crate::schema::{self, Kind, Method, Node, Write};
use crate::syntax::{FieldPath, Identity, Json, Step};

/// A staged CRD, with what it takes to allow for the one that was installed when it was staged.
#[derive(Debug)]
pub struct PendingCrd {
    crd: Arc<Crd>,
    /// For each version, the fields that the installed CRD lacks, and so prunes before any webhook sees them.
    new_fields: Vec<(String, FieldPath)>,
}

impl PendingCrd {
    /// The form in which a staged CRD is kept: its name and `spec`, and its new fields.
    pub(super) fn store(manifest: &Value, staged: &Crd, installed: Option<&Crd>) -> Value {
        let versions = staged.served.iter().filter_map(|kind| Some((kind, installed?.version(&kind.version)?)));
        let new_fields = versions.flat_map(|(staged, installed)| {
            let lacking = crd::changes(staged, installed).into_iter().filter(|(_, effect)| *effect == Effect::Dropped);
            lacking.map(|(field, _)| json!([staged.version, field]))
        });
        json!({"metadata": {"name": staged.name}, "spec": manifest["spec"], "newFields": new_fields.collect::<Vec<_>>()})
    }

    /// Compiles one of [`super::Checked::crds`].
    pub fn compile(stored: &Value) -> Self {
        let new_fields =
            stored["newFields"].items().iter().map(|entry| (entry[0].text().into(), entry[1].text().into()));
        Self { crd: Arc::new(Crd::compile(stored)), new_fields: new_fields.collect() }
    }

    /// The staged CRD.
    pub fn crd(&self) -> &Arc<Crd> {
        &self.crd
    }

    /// Whether the pruning of a new field could be what caused a fault.
    fn may_be_pruned(&self, kind: &Kind, object: &Value, fault: &Finding) -> bool {
        let at = fault.field.clone().unwrap_or_default();
        let mut new_fields =
            self.new_fields.iter().filter(|(version, _)| *version == kind.version).map(|(_, field)| field);
        new_fields.any(|field| {
            let same = |(step, new): (&Step, &Step)| step.name() == new.name() || new.name() == "*";
            let related = at.0.iter().zip(&field.0).all(same);
            match fault.code {
                _ if field.get(object).is_some() => false,
                Code::RuleFailed => has_rule_on(&kind.schema, &field.0, fault),
                Code::MissingField => related && at.0.len() >= field.0.len(),
                _ => related,
            }
        })
    }
}

/// Whether the rule behind a fault may be one, on the way down to a field, that reads that field.
fn has_rule_on(node: &Node, path: &[Step], fault: &Finding) -> bool {
    let (Some((next, rest)), Some(last)) = (path.split_first(), path.last()) else { return false };
    let name = last.name();
    let word = name.split(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default();
    let here = node.rules.written().iter().any(|rule| {
        let said = if rule.message.is_empty() { &rule.rule } else { &rule.message };
        rule.rule.contains(word) && (!rule.message_expression.is_empty() || fault.message.contains(said.trim()))
    });
    let child = node.properties.get(&*next.name()).or(node.items.as_ref()).or(node.additional.as_ref());
    here || child.is_some_and(|child| has_rule_on(child, rest, fault))
}

/// Judges a write that the API server is reviewing, locally and at once: a custom resource against the CRDs that its
/// writer has staged, or a change to a CRD. `old` is null for a new object.
pub fn review(object: &Value, old: &Value, staged_crds: &[Arc<PendingCrd>]) -> Vec<Finding> {
    let id = Identity::of(object);
    if id.group_kind() == CRD {
        return if old["spec"].is_object() && old["spec"] != object["spec"] {
            warn_of_change(object, old)
        } else {
            Vec::new()
        };
    }
    let mut defining =
        staged_crds.iter().filter(|pending| (pending.crd.group.as_str(), pending.crd.kind.as_str()) == id.group_kind());
    let Some(pending) = defining.next() else { return Vec::new() };
    // Taking the finalizers off an object that is being deleted must always work.
    if !object["metadata"]["deletionTimestamp"].is_null() {
        return Vec::new();
    }
    let Some(kind) = pending.crd.version(id.version()) else {
        let message = format!("the CRD of this pending sync does not serve {}", id.api_version);
        return vec![Finding::new(Code::UnknownKind, message).at("apiVersion")];
    };
    let old = Some(old).filter(|old| !old.is_null());
    // An unknown field may be one that the installed CRD defaulted or that was stored before, and is not the writer's.
    let is_writers =
        |field: &FieldPath| old.is_none_or(|old| field.get(old) != field.get(object)) && is_owned(object, field);
    let write =
        Write { method: Method::Replace, manager: "", force_conflicts: true, strict: true, old, version: DEFAULT };
    let mut faults = Vec::new();
    schema::check(kind, object.clone(), &write, &mut faults);
    faults.retain(|fault| match (fault.code, &fault.field) {
        _ if !fault.is_error() => false,
        (Code::UnknownField, Some(field)) => is_writers(field),
        _ => !pending.may_be_pruned(kind, object, fault),
    });
    faults
}

/// Whether some manager may have set a field. Server-side apply gives a defaulted one no owner.
fn is_owned(object: &Value, field: &FieldPath) -> bool {
    let managers = object["metadata"]["managedFields"].items();
    let owns = |manager: &Value| {
        let named = field.0.iter().take_while(|step| !matches!(step, Step::Index(_)));
        let mut owned = &manager["fieldsV1"];
        for step in named {
            match owned.get(format!("f:{}", step.name())) {
                Some(child) => owned = child,
                // An empty set owns an atomic value as a whole.
                None => return owned.as_object().is_some_and(|set| set.is_empty()),
            }
        }
        true
    };
    managers.is_empty() || managers.iter().any(owns)
}

fn warn_of_change(new: &Value, old: &Value) -> Vec<Finding> {
    let (new, old) = (Crd::compile(new), Crd::compile(old));
    let versions = old.served.iter().filter_map(|old| Some((old, new.version(&old.version)?)));
    let changes =
        versions.flat_map(|(old, new)| crd::changes(old, new).into_iter().map(|change| (&old.version, change)));
    let warnings = changes.filter_map(|(version, (field, effect))| match effect {
        Effect::Dropped => Some(format!("{version} drops {field}, which is then pruned from stored objects")),
        Effect::Retyped => Some(format!("{version} changes the type of {field} under stored objects")),
        Effect::Tightened => None,
    });
    warnings.map(|message| Finding::new(Code::StoredDataLost, message).severity(Severity::Warning)).collect()
}
