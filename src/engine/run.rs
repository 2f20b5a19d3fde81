//! The walk through a sync, batch by batch.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use foldhash::HashSet;
use futures::StreamExt;
use rayon::prelude::*;
use serde_json::Value;

use super::attempt::Outcome;
use super::client_rules::LateKinds;
use super::judge::{Interest, Judged, Written, judge};
use super::ledger::{Addresses, CrdNames, Quotas, check_default_class, duplicates};
use super::live::*;
use super::memo::Memo;
use super::pods::Waiting;
use super::report::{self, PARALLEL_FROM, is_listed};
use super::served::Lookup;
use super::staged::Entry;
use super::steps::{Step, Steps};
use super::stored::Change;
use super::view::View;
use super::{Checked, Error, PendingCrd, Progress, local};
use crate::cluster::{self, MAX_IN_FLIGHT};
use crate::finding::{Code, Finding, Report, Stage};
use crate::plan::{Options, Profile};
use crate::schema::crd::Crd;
use crate::syntax::{Identity, Json};

/// The most objects judged before their results are settled and dropped, which bounds memory.
const MAX_BATCH: usize = 1024;

const LIST_QUOTAS: &str = "list quotas and what they count";

struct Run {
    view: View,
    options: Options,
    steps: Vec<Step>,
    checked: Vec<Vec<Stage>>,
    /// The kinds from which some policy takes parameters.
    param_kinds: HashSet<String>,
    /// Whether any Service of the sync asks for a particular address.
    claims_addresses: bool,
    late_kinds: LateKinds,
    addresses: Addresses,
    quotas: Quotas,
    crd_names: CrdNames,
    waiting: Vec<Waiting>,
    changes: Vec<Change>,
    /// The CRDs whose installed state could not be read.
    stored_gaps: Vec<(usize, cluster::Error)>,
    pending: Vec<Value>,
}

pub async fn run(steps: Steps, live: Live, progress: Progress<'_>) -> Result<Checked, Error> {
    let Steps { steps, order, mut findings, options, staged_crds } = steps;
    let mut run = Run::new(steps, options, live).await?;
    for pending in staged_crds {
        run.stage_crd(pending.crd().clone()).await;
    }

    let done = AtomicUsize::new(0);
    let tick = || progress(done.fetch_add(1, Relaxed) + 1, order.len());
    for wave in order.chunk_by(|a, b| a.1 == b.1) {
        let wave: Vec<usize> = wave.iter().map(|(position, _)| *position).collect();
        let last_guard = wave.iter().rposition(|&position| guards_pods(run.steps[position].id()));
        let mut start = 0;
        while start < wave.len() {
            let batch = run.next_batch(&wave[start..]);
            run.view.guards_pods_later = last_guard.is_some_and(|last| last >= start);
            // A few CRDs are as much work as many other objects.
            let has_crds = batch.iter().any(|&position| run.steps[position].id().group_kind() == CRD);
            let judged = concurrently(&run.view, batch.len(), if has_crds { 2 } else { PARALLEL_FROM }, |index| {
                run.judge(batch[index], &tick)
            })
            .await;
            for (&position, (judged, interest)) in batch.iter().zip(judged) {
                run.settle(position, judged, interest).await;
            }
            start += batch.len();
        }
        run.judge_pods().await;
    }
    run.judge_stored_objects().await;
    for (position, finding) in duplicates(&run.steps) {
        run.steps[position].findings.push(finding);
    }

    findings.extend(run.view.warning());
    let report = report::report(run.steps, run.checked, findings, &run.options);
    let report =
        Report { kubernetes_version: run.view.live.version.to_string(), offline: run.view.is_offline(), ..report };
    Ok(Checked { report, crds: run.pending })
}

/// Runs `count` jobs, on all cores offline and with many requests in flight otherwise, and keeps their order.
async fn concurrently<F>(
    view: &View,
    count: usize,
    parallel_from: usize,
    job: impl Fn(usize) -> F + Sync,
) -> Vec<F::Output>
where
    F: Future<Output: Send>,
{
    if !view.is_offline() {
        let numbered = |index| futures::FutureExt::map(job(index), move |result| (index, result));
        let mut results: Vec<_> =
            futures::stream::iter(0..count).map(numbered).buffer_unordered(MAX_IN_FLIGHT).collect().await;
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    } else if count < parallel_from {
        (0..count).map(|index| pollster::block_on(job(index))).collect()
    } else {
        (0..count).into_par_iter().map(|index| pollster::block_on(job(index))).collect()
    }
}

/// Whether an object of this kind can make a cluster refuse Pods.
fn guards_pods(id: &Identity) -> bool {
    matches!(id.group_kind(), NAMESPACE | LIMIT_RANGE | QUOTA | (ADMISSION, _))
}

impl Run {
    async fn new(steps: Vec<Step>, options: Options, live: Live) -> Result<Self, Error> {
        let mut view = View::new(live, Profile::new(&options)).await;
        let mut addresses = Addresses::new(options.node_port_range.as_deref()).map_err(Error::Settings)?;
        let claims_addresses = steps.iter().any(|step| step.claims_address);
        if claims_addresses {
            match addresses.load(&view.live).await {
                Ok(()) => view.services_known = true,
                Err(error) if view.excuse(&error, "list the Services of all namespaces").is_none() => {}
                Err(error) => return Err(error.into()),
            }
        }
        let live_params =
            view.gates.policies.values().filter_map(|policy| Some(policy.param_kind.as_ref()?.1.as_str()));
        let own_params =
            steps.iter().filter(|step| step.id().group() == ADMISSION).filter_map(|step| step.about.as_deref());
        let quotas = steps.iter().map(Step::id).filter(|id| id.group_kind() == QUOTA).map(|id| id.namespace.clone());
        Ok(Self {
            param_kinds: live_params.chain(own_params).map(Into::into).collect(),
            quotas: Quotas::expecting(quotas),
            late_kinds: LateKinds::of(&steps, &view.profile),
            checked: vec![Vec::new(); steps.len()],
            view,
            options,
            steps,
            claims_addresses,
            addresses,
            crd_names: CrdNames::default(),
            waiting: Vec::new(),
            changes: Vec::new(),
            stored_gaps: Vec::new(),
            pending: Vec::new(),
        })
    }

    /// Whether later steps may depend on an object.
    fn stages(&self, id: &Identity) -> bool {
        match id.group_kind() {
            CRD | NAMESPACE | LIMIT_RANGE | QUOTA | (ADMISSION, _) => true,
            PRIORITY_CLASS | RUNTIME_CLASS | STORAGE_CLASS | INGRESS_CLASS => true,
            // Offline, accounts are taken to exist and no rights are known.
            SERVICE_ACCOUNT | (RBAC, _) if !self.view.is_offline() => true,
            _ => self.param_kinds.contains(&id.kind),
        }
    }

    /// The steps from here that cannot depend on each other: up to the end of the first run of one kind that stages.
    /// A sync engine applies such a run in parallel.
    fn next_batch<'a>(&self, wave: &'a [usize]) -> &'a [usize] {
        let wave = &wave[..wave.len().min(MAX_BATCH)];
        let id = |position: &usize| self.steps[*position].id();
        let Some(first) = wave.iter().position(|position| self.stages(id(position))) else { return wave };
        let same_kind = wave[first..].iter().take_while(|position| id(position).kind == id(&wave[first]).kind);
        &wave[..first + same_kind.count()]
    }

    async fn judge(&self, position: usize, tick: &(impl Fn() + Sync)) -> (Judged, Interest) {
        let (view, step) = (&self.view, &self.steps[position]);
        let id = step.id();
        let mut interest = Interest {
            stages: self.stages(id),
            addresses: self.claims_addresses && id.group_kind() == SERVICE,
            counted: false,
            skipped: is_listed(&self.options.skip, id),
        };
        let lookup = view.lookup(&id.api_version, &id.kind).await;
        let mut gap = None;
        if let Lookup::Served(served) = &*lookup {
            match self.quotas.may_count(view, &served.kind, &id.namespace).await {
                Ok(counted) => interest.counted = counted,
                Err(error) => gap = view.excuse(&error, LIST_QUOTAS),
            }
        }
        let mut judged = judge(view, step, &lookup, interest).await;
        judged.findings.extend(gap);
        if let Lookup::Served(served) = &*lookup {
            judged.findings.extend(self.late_kinds.check(view, step, served));
        }
        if let Some(written) = &mut judged.written {
            judged.pod = Waiting::of(position, &id.namespace, written).filter(|_| !interest.skipped).map(Box::new);
            // A batch of workloads, as the server returns them, would take tens of megabytes.
            if judged.pod.is_some() && !interest.stages && !interest.counted {
                (written.object, written.old) = (Value::Object(Default::default()), Value::Null);
            }
        }
        tick();
        (judged, interest)
    }

    /// Settles a step's claims against those before it, and stages it if it would apply.
    async fn settle(&mut self, position: usize, judged: Judged, interest: Interest) {
        let Judged { mut findings, checked, cluster_scoped, written, pod } = judged;
        let step = &mut self.steps[position];
        findings.append(&mut step.findings);
        if cluster_scoped {
            step.object.id.namespace.clear();
        }
        if is_listed(&self.options.forbid, step.id()) {
            findings
                .push(Finding::new(Code::ForbiddenKind, format!("the settings forbid {}", step.id().kind)).at("kind"));
        }
        if let Some(written) = written
            && let Err(error) = Box::pin(self.claim_and_stage(position, *written, pod, interest, &mut findings)).await
        {
            findings.extend(self.view.excuse(&error, LIST_QUOTAS));
        }
        self.steps[position].findings = findings;
        self.checked[position] = checked;
    }

    async fn claim_and_stage(
        &mut self,
        position: usize,
        mut written: Written,
        pod: Option<Box<Waiting>>,
        interest: Interest,
        findings: &mut Vec<Finding>,
    ) -> Result<(), cluster::Error> {
        let step = &self.steps[position];
        let id = step.id().clone();
        let deletes = written.object.is_null();
        if written.recreated {
            let deletion = Written { object: Value::Null, old: written.old.take(), ..written.clone() };
            if interest.addresses {
                self.addresses.enter(&Value::Null, &deletion.old);
            }
            if interest.counted {
                self.quotas.enter(&self.view, &id.namespace, &id.name, &deletion).await?;
            }
        }
        let mut service = Value::Null;
        if interest.addresses && !deletes {
            service = step.object.value();
            local::set_namespace(&mut service, &id.namespace);
            self.addresses.check(&service, findings);
        }
        if id.group_kind() == PRIORITY_CLASS
            && written.object["globalDefault"].is_true()
            && let Err(error) = check_default_class(&self.view, &id.name, findings).await
        {
            findings.extend(self.view.excuse(&error, "list PriorityClasses"));
        }
        let mut result = Ok(());
        if interest.counted && !deletes && written.valid {
            result = self
                .quotas
                .check(&self.view, &id.namespace, (&written.kind, &written.object, &written.old), findings)
                .await;
        }
        report::waive(findings, Some(step), &self.options);
        let mut applies = !findings.iter().any(Finding::is_error);

        if id.group_kind() == CRD && !deletes {
            let conflict = if applies { self.crd_names.claim(&self.view.live, &written.object) } else { None };
            applies &= conflict.is_none();
            findings.extend(conflict);
            self.settle_crd(position, written.crd, &written.object, applies).await;
            return result;
        }
        if !applies {
            return result;
        }
        if interest.addresses {
            self.addresses.enter(&service, &written.old);
        }
        if interest.counted {
            result = result.and(self.quotas.enter(&self.view, &id.namespace, &id.name, &written).await);
        }
        self.view.staged.pruned |= deletes;
        self.waiting.extend(pod.map(|pod| *pod));
        if interest.stages {
            let value = Some(written.object).filter(|_| !deletes).map(Arc::new);
            if id.group() == ADMISSION {
                self.view.gates.stage(&id.kind, &id.name, value.as_deref());
            }
            self.view.staged.insert(&id, Entry { value, created: written.created });
            self.view.changed_kinds = Memo::default();
        }
        result
    }

    async fn settle_crd(&mut self, position: usize, crd: Option<Arc<Crd>>, manifest: &Value, applies: bool) {
        let Some(crd) = crd.filter(|_| applies) else {
            let spec = &manifest["spec"];
            self.view.staged.failed_crds.insert((spec["group"].text().into(), spec["names"]["kind"].text().into()));
            self.view.kinds = Memo::default();
            return;
        };
        let Some(installed) = self.stage_crd(crd.clone()).await else { return };
        if !self.view.is_offline() {
            self.pending.push(PendingCrd::store(manifest, &crd, installed.as_ref().ok().and_then(Option::as_deref)));
        }
        match installed {
            Ok(Some(before)) => self.changes.push(Change { position, before, after: crd }),
            Ok(None) => {}
            Err(error) => self.stored_gaps.push((position, error)),
        }
    }

    /// Stages a CRD unless it is installed as it is. If it does, it returns the installed one.
    async fn stage_crd(&mut self, crd: Arc<Crd>) -> Option<Result<Option<Arc<Crd>>, cluster::Error>> {
        let installed = self.view.live.crd((&crd.group, &crd.kind)).await;
        if matches!(&installed, Ok(Some(installed)) if installed.fingerprint == crd.fingerprint) {
            return None;
        }
        self.view.staged.crds.insert((crd.group.clone(), crd.kind.clone()), crd);
        self.view.kinds = Memo::default();
        Some(installed)
    }

    /// The outcome keeps its Pod only if a quota may count it.
    async fn judge_pod(&self, waiting: &Waiting) -> Option<Outcome> {
        let mut outcome = waiting.judge(&self.view).await?;
        if let Some(pod) = self.view.live.builtins.kind("v1", POD.1)
            && matches!(self.quotas.may_count(&self.view, pod, &waiting.namespace).await, Ok(false))
        {
            outcome.object = Value::Null;
        }
        Some(outcome)
    }

    async fn judge_pods(&mut self) {
        for waiting in std::mem::take(&mut self.waiting).chunks(MAX_BATCH) {
            let outcomes =
                concurrently(&self.view, waiting.len(), PARALLEL_FROM, |index| self.judge_pod(&waiting[index])).await;
            for (waiting, outcome) in waiting.iter().zip(outcomes) {
                let Some(mut outcome) = outcome else { continue };
                if let Some(pod) = self.view.live.builtins.kind("v1", POD.1).filter(|_| !outcome.object.is_null()) {
                    let write = (&**pod, &outcome.object, &Value::Null);
                    if let Err(error) =
                        self.quotas.check(&self.view, &waiting.namespace, write, &mut outcome.findings).await
                    {
                        outcome.findings.extend(self.view.excuse(&error, LIST_QUOTAS));
                    }
                }
                self.checked[waiting.position].push(Stage::Pods);
                self.steps[waiting.position]
                    .findings
                    .extend(outcome.findings.into_iter().filter_map(|finding| waiting.blame(finding)));
            }
        }
    }

    async fn judge_stored_objects(&mut self) {
        let mut mended: foldhash::HashMap<_, HashSet<_>> = self
            .changes
            .iter()
            .map(|change| ((change.after.group.as_str(), change.after.kind.as_str()), HashSet::default()))
            .collect();
        if !mended.is_empty() {
            let applies = |step: &&Step| {
                step.intent.sending != crate::plan::Sending::Never && !step.findings.iter().any(Finding::is_error)
            };
            for id in self.steps.iter().filter(applies).map(Step::id) {
                mended.get_mut(&id.group_kind()).map(|names| names.insert((id.namespace.as_str(), id.name.as_str())));
            }
        }
        let judge = |index: usize| {
            let change = &self.changes[index];
            change.judge(&self.view, &mended[&(change.after.group.as_str(), change.after.kind.as_str())])
        };
        let results = concurrently(&self.view, self.changes.len(), 2, judge).await;
        let results = self.changes.iter().map(|change| change.position).zip(results);
        for (position, result) in
            results.chain(self.stored_gaps.drain(..).map(|(position, error)| (position, Err(error))))
        {
            match result {
                Ok(mut findings) => {
                    self.checked[position].push(Stage::StoredObjects);
                    self.steps[position].findings.append(&mut findings);
                }
                Err(error) => self.steps[position]
                    .findings
                    .extend(self.view.excuse(&error, "read the objects stored under a CRD that it changes")),
            }
        }
    }
}
