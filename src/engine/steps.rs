//! Sources to ordered steps.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::ledger::claims_address;
use super::live::{ADMISSION, CRD, NAMESPACE, SERVICE, Store};
use super::{Error, PendingCrd, Sync, hidden_values, local};
use crate::admission::pods;
use crate::finding::{Code, Finding};
use crate::manifest::{self, Object, Source};
use crate::plan::{self, Intent, Options, Profile, Sending, SyncPhase};
use crate::syntax::{Identity, Json};

/// Twelve times the largest syncs in use, which have some 20,000 objects.
const MAX_OBJECTS: usize = 250_000;

/// One object of the sync.
pub struct Step {
    /// Its identity has the default namespace filled in, until its kind turns out to be cluster-scoped.
    pub object: Object,
    pub intent: Intent,
    /// What its annotations turned up.
    pub findings: Vec<Finding>,
    pub head_start: HeadStart,
    /// The kind that it defines as a CRD, or takes parameters from as a policy.
    pub about: Option<Box<str>>,
    /// Whether it is a Service that asks for a node port or a cluster IP.
    pub claims_address: bool,
    /// Whether it is a workload whose Pod is worth trying even where nothing guards Pods.
    pub has_doubtful_pod: bool,
}

/// What reading did with an object's value while it was at hand, since parsing is most of the cost of a check.
pub enum HeadStart {
    None,
    /// What the local check found, as it can offline for a new object of a kind that is installed.
    Checked(Box<[Finding]>),
    /// The value of a CRD, which is large, and is held whole until it is staged in any case.
    Kept(Box<Mutex<Option<Value>>>),
}

impl Step {
    pub fn id(&self) -> &Identity {
        &self.object.id
    }

    /// The JSON that kubectl would send.
    pub fn manifest(&self) -> Value {
        let kept = if let HeadStart::Kept(kept) = &self.head_start { kept.lock().ok() } else { None };
        kept.and_then(|mut kept| kept.take()).unwrap_or_else(|| self.object.value())
    }
}

/// A sync, read and ordered.
pub struct Steps {
    /// In the order of reading.
    pub steps: Vec<Step>,
    /// The positions of those that are sent, in the order of the apply, each with its phase and wave.
    pub order: Vec<(usize, (SyncPhase, i64))>,
    pub findings: Vec<Finding>,
    pub options: Options,
    pub staged_crds: Vec<Arc<PendingCrd>>,
}

/// Reads a sync. With an offline store, what can be checked at once is, so that it is parsed only once.
pub fn read(sync: Sync, offline: Option<&Store>) -> Result<Steps, Error> {
    let Sync { sources, mut findings, options, prunes, staged_crds } = sync;
    let profile = Profile::new(&options);
    let mut steps = read_sources(&sources, &profile, offline, &mut findings);
    if steps.is_empty() && findings.is_empty() && prunes.is_empty() {
        return Err(Error::Empty);
    }
    if steps.len() + prunes.len() > MAX_OBJECTS {
        let message = format!("the sync has {} objects, and the limit is {MAX_OBJECTS}", steps.len() + prunes.len());
        findings.push(Finding::new(Code::LimitExceeded, message));
        return Ok(Steps { steps: Vec::new(), order: Vec::new(), findings, options, staged_crds });
    }

    let mut add = |steps: &mut Vec<Step>, name: &str, id: &Identity, intent: Intent| {
        let metadata = json!({"name": id.name, "namespace": id.namespace});
        let text = json!({"apiVersion": id.api_version, "kind": id.kind, "metadata": metadata}).to_string();
        let added = read_sources(&[Source::new(name, text.into_bytes())], &profile, None, &mut findings);
        steps.extend(added.into_iter().map(|step| Step { intent: intent.clone(), ..step }));
    };
    let has_namespace = |step: &Step| step.id().group_kind() == NAMESPACE && step.id().name == profile.namespace;
    if profile.has("CreateNamespace=true") && !steps.iter().any(has_namespace) {
        let id = Identity {
            api_version: "v1".into(),
            kind: NAMESPACE.1.into(),
            name: profile.namespace.clone(),
            ..Identity::default()
        };
        add(&mut steps, "CreateNamespace=true", &id, Intent::create_namespace());
        steps.rotate_right(1);
    }
    for id in &prunes {
        add(&mut steps, "(pruned)", id, Intent::prune(&profile));
    }

    let objects: Vec<_> = steps.iter().map(|step| (step.id(), &step.intent)).collect();
    let mut order = plan::order(profile.engine, &objects, |position| steps[position].about.as_deref().unwrap_or(""));
    order.retain(|&(position, _)| steps[position].intent.sending != Sending::Never);
    Ok(Steps { steps, order, findings, options, staged_crds })
}

fn read_sources(
    sources: &[Arc<Source>],
    profile: &Profile,
    offline: Option<&Store>,
    out: &mut Vec<Finding>,
) -> Vec<Step> {
    let reading = manifest::read(sources, |object, manifest| {
        let mut findings = Vec::new();
        let mut intent = Intent::of(&object.id, &manifest, profile, &mut findings);
        if object.id.group_kind() == CRD {
            intent.place_crd(object.first_line(), &manifest, profile);
        }
        let about = match object.id.group_kind() {
            CRD => manifest["spec"]["names"]["kind"].as_str(),
            (ADMISSION, _) => manifest["spec"]["paramKind"]["kind"].as_str(),
            _ => None,
        };
        let about = about.map(Box::from);
        let claims = object.id.group_kind() == SERVICE && claims_address(&manifest);
        let doubtful = pods::is_workload(object.id.group(), &object.id.kind)
            && pods::may_make_invalid_pods(&manifest, &object.id.kind);
        let head_start = match offline.filter(|_| !doubtful) {
            _ if object.id.group_kind() == CRD => HeadStart::Kept(Box::new(Some(manifest).into())),
            Some(store) => {
                check_new(object, manifest, &intent, profile, store).map_or(HeadStart::None, HeadStart::Checked)
            }
            None => HeadStart::None,
        };
        (intent, findings, head_start, about, claims, doubtful)
    });
    out.extend(reading.findings);
    let steps = reading.objects.into_iter().map(|(mut object, read)| {
        let (intent, findings, head_start, about, claims_address, has_doubtful_pod) = read;
        if object.id.namespace.is_empty() {
            object.id.namespace.clone_from(&profile.namespace);
        }
        Step { object, intent, findings, head_start, about, claims_address, has_doubtful_pod }
    });
    steps.collect()
}

/// Runs the local check if nothing in `--live` can change its result, and nothing in the sync but a CRD.
fn check_new(
    object: &Object,
    mut manifest: Value,
    intent: &Intent,
    profile: &Profile,
    store: &Store,
) -> Option<Box<[Finding]>> {
    let id = &object.id;
    if store.has_any(id.group_kind()) || intent.sending == Sending::Never || hidden_values::has(id, &manifest) {
        return None;
    }
    let crd;
    let (kind, embedded) = match store.builtins.kind(&id.api_version, &id.kind) {
        Some(kind) => (kind, Some(store.builtins)),
        None => {
            crd = store.crd(id.group(), &id.kind)?;
            // Any other version has its conversion to be judged too.
            crd.storage.as_ref().filter(|storage| storage.version == id.version())?;
            (crd.version(id.version())?, None)
        }
    };
    let mut faults = Vec::new();
    local::prepare(&mut manifest, kind, intent, profile, &mut faults);
    if !manifest["metadata"]["name"].text().is_empty() {
        let write = local::write(profile, intent.method, &Value::Null, store.builtins.version());
        let body = local::body(Cow::Owned(manifest), intent.method).into_owned();
        let stored = local::check(kind, body, &write, embedded, &mut faults);
        faults.extend(local::check_size(kind, &stored));
    }
    object.locate(&mut faults);
    Some(faults.into())
}
