//! Our offline verdicts on custom resources and CRDs against the real server's, on generated schemas and values.
//!
//! A round installs a loosened schema, stores objects under it, and then applies the schema proper. It compares that
//! update, creates and updates of objects in both apply modes, and creates of mutated CRDs.

mod definitions;
mod schemas;
mod values;

use fastrand::Rng;
use serde_json::{Value, json};
use syncgate::engine::{self, Offline, Sync};
use syncgate::finding::{Finding, ObjectReport};
use syncgate::manifest::Source;
use syncgate::plan::{ApplyMode, Options};
use syncgate::schema::crd::Crd;
use syncgate::schema::patch;
use syncgate::syntax::{FieldPath, Identity, Json};

use crate::support::*;

/// Stands for the status of a request that makes the server panic, and so hang up.
const HUNG_UP: u16 = 599;
/// Rounds that run at once.
const LANES: u64 = 4;
const STORED: usize = 15;
/// In each apply mode.
const OBJECTS: usize = 40;
const MUTATED_CRDS: usize = 5;

#[derive(Default)]
struct Tally {
    accepted: u64,
    refused: u64,
    false_rejections: u64,
    missed: u64,
    /// Refused by both, but not for the same fields.
    misplaced: u64,
}

impl Tally {
    fn record(&mut self, ours: &ObjectReport, real: &Reply, context: impl Fn() -> String) {
        *(if real.is_ok() { &mut self.accepted } else { &mut self.refused }) += 1;
        let (count, what) = match (ours.verdict, real.is_ok()) {
            (Verdict::Accepted | Verdict::Unsafe, true) => return,
            (_, true) => (&mut self.false_rejections, "false rejection"),
            (Verdict::Rejected, false) if blames_the_same_fields(ours, real) => return,
            (Verdict::Rejected, false) => (&mut self.misplaced, "other fields"),
            (_, false) => (&mut self.missed, "missed refusal"),
        };
        *count += 1;
        println!("== {what}: {}\n  server: {}\n{}", Outcome(ours), real.message(), context());
    }

    fn add(&mut self, other: &Self) {
        self.accepted += other.accepted;
        self.refused += other.refused;
        self.false_rejections += other.false_rejections;
        self.missed += other.missed;
        self.misplaced += other.misplaced;
    }

    fn summary(&self) -> String {
        let Self { accepted, refused, false_rejections, missed, misplaced } = self;
        format!(
            "{accepted} accepted and {refused} refused by the server; {false_rejections} false rejections, \
             {missed} missed refusals, {misplaced} refused for other fields"
        )
    }
}

/// Whether each side's faults are at or near the other's. This can be asked only where validation refused a custom
/// resource and named a field for every fault. It keeps a right fault from hiding a wrong one.
fn blames_the_same_fields(ours: &ObjectReport, real: &Reply) -> bool {
    let status = real.json();
    let causes =
        status["details"]["causes"].items().iter().filter(|cause| !cause["message"].text().contains("not checked"));
    let theirs: Vec<_> = causes.map(|cause| FieldPath::parse(cause["field"].text())).collect();
    let is_vague = |path: &FieldPath| matches!(&*path.to_string(), "" | "<nil>" | "patch");
    if real.status != 422 || ours.id.kind != "Widget" || theirs.iter().any(is_vague) {
        return true;
    }
    // The server names only the first repeat of an item.
    let is_repeat =
        |finding: &Finding| finding.code == Code::DuplicateValue && real.message().contains("Duplicate value");
    let errors = ours.findings.iter().filter(|finding| finding.is_error());
    let field = |finding: &Finding| {
        let mut path = finding.field.clone().unwrap_or_default();
        path.0.truncate(path.0.len() - usize::from(is_repeat(finding)));
        path
    };
    let ours: Vec<_> = errors.map(field).collect();
    let covers = |these: &[FieldPath], those: &[FieldPath]| {
        those.iter().all(|that| these.iter().any(|this| this.is_under(that) || that.is_under(this)))
    };
    covers(&ours, &theirs) && covers(&theirs, &ours)
}

/// A CRD that round after round rewrites, since the server holds back writes to a new one.
struct Bench {
    plane: &'static ControlPlane,
    server: Client,
    group: String,
    objects: Tally,
    crds: Tally,
}

impl Bench {
    fn widget(&self, name: &str, mut body: Value) -> Value {
        let identity = json!({"apiVersion": format!("{}/v1", self.group), "kind": "Widget",
                              "metadata": {"name": name, "namespace": "default"}});
        json_patch::merge(&mut body, &identity);
        body
    }

    /// What kubectl would send; `patched` is the CRD of an object that exists. Another test holds our patches to kubectl's.
    fn apply(&self, mode: ApplyMode, manifest: &Value, patched: Option<&Crd>, query: &str) -> Reply {
        let collection = self.plane.collection_of(manifest).expect("a served kind");
        let path = format!("{collection}/{}", manifest["metadata"]["name"].text());
        let send = |method, path: &str, content_type: &str, more: &str, body: &Value| {
            let url = format!("{path}?fieldManager=kubectl&fieldValidation=Strict{more}{query}");
            let hung_up = |error| Reply { status: HUNG_UP, headers: Default::default(), text: format!("{error:?}") };
            self.server
                .try_send(method, &url, &[("content-type", content_type)], body.to_string())
                .unwrap_or_else(hung_up)
        };
        if mode == ApplyMode::Server {
            return send("PATCH", &path, "application/apply-patch+yaml", "&force=true", manifest);
        }
        let mut annotated = manifest.clone();
        patch::annotate(&mut annotated);
        let Some(crd) = patched else {
            patch::drop_nulls(&mut annotated);
            return send("POST", &collection, "application/json", "", &annotated);
        };
        let current = self.server.get(&path);
        match patch::three_way(&crd.served[0], &annotated, &current.ok()).expect("a patch") {
            Some(patch) => send("PATCH", &path, "application/merge-patch+json", "", &patch),
            None => current,
        }
    }

    /// Really applies the CRD, and waits until its schema, known by a field of this name, is the one in force.
    fn install(&self, crd: &mut Value, marker: String) -> Reply {
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"][&marker] = json!({"type": "string"});
        let reply = self.plane.try_apply(ADMIN, crd);
        let probe = self.widget("probe", json!({&marker: 1}));
        wait_until("the schema to be in force", || {
            !reply.is_ok()
                || self.plane.dry_run(ADMIN, &probe).message().contains(&format!("{marker}: expected string"))
        });
        reply
    }

    fn round(&mut self, seed: u64) {
        let rng = &mut Rng::with_seed(seed);
        let root = schemas::root(rng);
        let mut crd = definitions::widgets(rng, &self.group, &root);

        let loose_root = schemas::loosened(rng, &root);
        let mut loose = definitions::widgets(rng, &self.group, &loose_root);
        let mut live = vec![self.install(&mut loose, format!("loose{seed}")).ok()];
        let mut manifests = Vec::new();
        for index in 0..STORED {
            let manifest = self.widget(&format!("stored-{seed}-{index}"), values::object(rng, &loose_root, &root));
            let reply = self.apply(if rng.bool() { ApplyMode::Server } else { ApplyMode::Client }, &manifest, None, "");
            if reply.is_ok() {
                live.push(self.plane.get(&manifest).expect("it was stored"));
                manifests.push(manifest);
            }
        }

        let reply = self.install(&mut crd, format!("tight{seed}"));
        let ours = offline(ApplyMode::Server, &[crd.clone()], &live);
        self.crds.record(&ours[0], &reply, || format!("  seed {seed}\n  crd: {crd}"));
        if reply.is_ok() {
            self.mutated_crds(rng, seed, &crd);
            live[0] = reply.json();
            for mode in [ApplyMode::Server, ApplyMode::Client] {
                self.objects(rng, mode, &root, &manifests, &live, seed);
            }
        }
        for manifest in &manifests {
            self.server.delete(&self.plane.path_of(manifest).expect("a served kind"));
        }
    }

    /// `live` is the CRD, and then what was stored of each of `earlier`.
    fn objects(&mut self, rng: &mut Rng, mode: ApplyMode, root: &Value, earlier: &[Value], live: &[Value], seed: u64) {
        let compiled = Crd::compile(&live[0]);
        let draw = |index: usize| match earlier.get(index) {
            Some(manifest) => self.widget(manifest["metadata"]["name"].text(), values::revised(rng, root, manifest)),
            None => self.widget(&format!("new-{index}"), values::object(rng, root, root)),
        };
        let manifests: Vec<_> = (0..OBJECTS).map(draw).collect();
        for (index, (manifest, ours)) in manifests.iter().zip(offline(mode, &manifests, live)).enumerate() {
            let stored = live.get(index + 1);
            let real = self.apply(mode, manifest, stored.and(Some(&compiled)), "&dryRun=All");
            self.objects.record(&ours, &real, || {
                let stored = stored.unwrap_or(&Value::Null);
                format!(
                    "  seed {seed}, {mode:?}\n  manifest: {manifest}\n  stored: {stored}\n  version: {}",
                    live[0]["spec"]["versions"][0]
                )
            });
        }
    }

    fn mutated_crds(&mut self, rng: &mut Rng, seed: u64, crd: &Value) {
        for mode in [ApplyMode::Server, ApplyMode::Client] {
            let crds: Vec<_> = (0..MUTATED_CRDS).map(|index| definitions::mutated(rng, crd, index)).collect();
            for (crd, ours) in crds.iter().zip(offline(mode, &crds, &[])) {
                let real = self.apply(mode, crd, None, "&dryRun=All");
                if real.status == HUNG_UP {
                    println!("seed {seed}: the server gives no verdict, and ours is {:?}: {crd}", ours.verdict);
                    continue;
                }
                self.crds.record(&ours, &real, || format!("  seed {seed}, {mode:?}\n  crd: {crd}"));
            }
        }
    }
}

/// Our reports, in the order of `objects`.
fn offline(mode: ApplyMode, objects: &[Value], live: &[Value]) -> Vec<ObjectReport> {
    let source = |name: &str, objects: &[Value]| vec![Source::new(name, manifest(objects).into_bytes())];
    let options = Options { apply: Some(mode), ..Options::default() };
    let sync = Sync { sources: source("sync.yaml", objects), options, ..Sync::default() };
    let version = kubernetes_release().parse().unwrap();
    let cluster = Offline { version, live: source("live.yaml", live), schema_locations: Vec::new() };
    let report = engine::check_offline(sync, cluster, &|_, _| {}).unwrap().report;
    let of = |id: Identity| Outcome::of(&report, &id.kind, &id.name).0.clone();
    objects.iter().map(Identity::of).map(of).collect()
}

/// Plays every `LANES`th seed from `first` on a CRD of its own, until it has compared `count` objects.
fn lane(first: u64, count: u64) -> [Tally; 2] {
    let plane = ControlPlane::shared();
    let group = format!("{}.example.com", unique("differential"));
    let mut bench = Bench { plane, server: plane.admin(), group, objects: Tally::default(), crds: Tally::default() };
    let mut seed = first;
    while bench.objects.accepted + bench.objects.refused < count {
        bench.round(seed);
        seed += LANES;
    }
    [bench.objects, bench.crds]
}

#[test]
fn verdicts_on_custom_resources_and_crds_are_the_servers() {
    let share = test_count(600).div_ceil(LANES);
    let lanes: Vec<_> = (0..LANES).map(|index| std::thread::spawn(move || lane(test_seed() + index, share))).collect();
    let [mut objects, mut crds] = [Tally::default(), Tally::default()];
    for lane in lanes {
        let [more_objects, more_crds] = lane.join().unwrap();
        objects.add(&more_objects);
        crds.add(&more_crds);
    }
    println!("custom resources: {}\nCRDs: {}", objects.summary(), crds.summary());
    for tally in [objects, crds] {
        assert_eq!((tally.false_rejections, tally.missed, tally.misplaced), (0, 0, 0));
        assert!(tally.accepted > 0 && tally.refused > 0, "the generator must make both kinds");
    }
}

/// One of some YAML values, written as the inside of a flow sequence.
fn pick(rng: &mut Rng, choices: &'static str) -> Value {
    thread_local!(static PARSED: std::cell::RefCell<std::collections::HashMap<&'static str, Value>> = Default::default());
    PARSED.with_borrow_mut(|parsed| {
        let choices = parsed.entry(choices).or_insert_with(|| document(&format!("[{choices}]")));
        rng.choice(choices.items()).expect("some choices").clone()
    })
}

/// True once in so many times.
fn one_in(rng: &mut Rng, times: u32) -> bool {
    rng.u32(..times) == 0
}
