//! Built-in kinds: offline verdicts and defaults, compared with a real API server's dry-runs of mutated objects.
//!
//! `SYNCGATE_TEST_COUNT` and `SYNCGATE_TEST_SEED` choose the objects, and `SYNCGATE_TEST_KUBERNETES` the server.

mod mutate;
mod server;

use fastrand::Rng;
use mutate::Mutator;
use serde_json::Value;
use server::Server;
use syncgate::engine::{self, Offline, Sync};
use syncgate::finding::Report;
use syncgate::manifest::Source;
use syncgate::native::apply_defaults;
use syncgate::plan::{ApplyMode, Options};
use syncgate::syntax::Json;

use crate::support::{Reply, Verdict, test_count, test_seed};

const MODES: [ApplyMode; 2] = [ApplyMode::Server, ApplyMode::Client];

/// Refusals that follow from how this cluster is set up or what it holds, which an offline check is not told.
const CLUSTER_DEPENDENT: [&str; 7] = [
    "not configured on this cluster",
    "this cluster is not configured for dual-stack",
    "failed to allocate IP",
    "computed from the given PriorityClass name",
    "computed 0 from the given PriorityClass name",
    "Pod Overhead",
    "only dynamically provisioned pvc can be resized",
];

/// One object, and both opinions of it.
struct Trial {
    description: String,
    reply: Reply,
    report: Report,
}

impl Trial {
    fn is_rejected(&self) -> bool {
        self.report.verdict == Verdict::Rejected
    }

    fn depends_on_cluster(&self) -> bool {
        CLUSTER_DEPENDENT.iter().any(|phrase| self.reply.message().contains(phrase))
    }

    fn print(&self, heading: &str) {
        let errors = self.report.all_findings().map(|(_, finding)| finding).filter(|finding| finding.is_error());
        let ours = errors.map(|it| format!("{} {}: {}", it.code, it.field.clone().unwrap_or_default(), it.message));
        let theirs = if self.reply.is_ok() { String::new() } else { self.reply.message() };
        println!("{heading} {}\n    {theirs}{}", self.description, ours.collect::<Vec<_>>().join("; "));
    }
}

fn check_offline(server: &Server, manifest: &Value, stored: Option<&Value>, mode: ApplyMode) -> Report {
    let source = |object: &Value| Source::new("object.json", object.to_string().into_bytes());
    let options = Options { apply: Some(mode), ..Options::default() };
    let sync = Sync { sources: vec![source(manifest)], options, ..Sync::default() };
    let offline = Offline { version: server.version, live: Vec::from_iter(stored.map(source)), schema_locations: Vec::new() };
    engine::check_offline(sync, offline, &|_, _| {}).expect("the input holds an object").report
}

/// Runs a job for each number below `count`, on threads that may wait for the server.
fn in_parallel<T: Send>(count: u64, job: impl Fn(u64) -> T + std::marker::Sync) -> Vec<T> {
    const THREADS: usize = 4;
    let job = &job;
    let share = move |first: usize| (first as u64..count).step_by(THREADS).map(job).collect::<Vec<_>>();
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS).map(|first| scope.spawn(move || share(first))).collect();
        threads.into_iter().flat_map(|thread| thread.join().expect("no job panics")).collect()
    })
}

/// Picks a seed, the larger ones more often.
fn choose(seeds: &[Value], rng: &mut Rng) -> usize {
    let [first, second] = [(); 2].map(|()| rng.usize(..seeds.len()));
    std::cmp::max_by_key(first, second, |index| seeds[*index].to_string().len())
}

#[test]
fn offline_verdicts_are_the_servers() {
    let server = Server::shared();
    let mutator = Mutator::new(&server.seeds);
    // A stored APIService would be called.
    let store = |seed: &Value| (seed["kind"] != "APIService").then(|| MODES.map(|mode| server.store(seed, mode)));
    let stored: Vec<_> = server.seeds.iter().map(store).collect();

    let trial = |number: u64| {
        let mut rng = Rng::with_seed(number);
        let (index, mode) = (choose(&server.seeds, &mut rng), rng.usize(..MODES.len()));
        let update = stored[index].as_ref().filter(|_| rng.u8(..4) == 0).map(|stored| &stored[mode]);
        let (seed, old) = update.map_or((&server.seeds[index], None), |(manifest, old)| (manifest, Some(old)));
        let (manifest, changes) = loop {
            let mut manifest = seed.clone();
            let count = [1, 1, 1, 2, 3][rng.usize(..5)];
            let changes: Vec<_> = (0..count).map(|_| mutator.mutate(&mut manifest, &server.kind(seed).schema, &mut rng)).collect();
            let name = &manifest["metadata"]["name"];
            if !name.text().is_empty() && (old.is_none() || *name == seed["metadata"]["name"]) {
                break (manifest, changes.join(", "));
            }
        };
        let (mode, verb) = (MODES[mode], if old.is_some() { "update" } else { "create" });
        Trial {
            description: format!("seed {number}, {mode:?} {verb} of {} {}: {changes}", seed["kind"].text(), server.seeds[index]["metadata"]["name"].text()),
            reply: server.dry_run(&manifest, old, mode),
            report: check_offline(server, &manifest, old, mode),
        }
    };
    let trials = in_parallel(test_count(1500), |number| trial(test_seed() + number));

    let (accepted, refused): (Vec<_>, Vec<_>) = trials.iter().partition(|trial| trial.reply.is_ok());
    let false_rejections: Vec<_> = accepted.iter().filter(|trial| trial.is_rejected()).collect();
    let missed: Vec<_> = refused.iter().filter(|trial| !trial.is_rejected()).collect();
    let (unknowable, overlooked): (Vec<&Trial>, Vec<&Trial>) = missed.iter().map(|trial| **trial).partition(|trial| trial.depends_on_cluster());
    false_rejections.iter().for_each(|trial| trial.print("FALSE REJECTION"));
    overlooked.iter().for_each(|trial| trial.print("MISSED"));
    let caught = 100.0 * (refused.len() - missed.len()) as f64 / refused.len().max(1) as f64;
    println!(
        "Kubernetes {}: {} accepted, {} falsely rejected; {} refused, {caught:.2}% caught, {} missed, of which {} depend on the cluster",
        server.version, accepted.len(), false_rejections.len(), refused.len(), missed.len(), unknowable.len(),
    );
    assert!(false_rejections.is_empty(), "objects that the server accepts are rejected");
    assert!(caught >= 97.0 && overlooked.len() * 200 <= refused.len(), "too many refusals are missed");
}

/// What the server adds from its own state, or in admission.
const ADDED_BY_CLUSTER: [&str; 22] = [
    "deprecated.daemonset.template.generation",
    "/metadata/creationTimestamp",
    "/metadata/finalizers",
    "/metadata/generation",
    "/metadata/managedFields",
    "/metadata/uid",
    "/status",
    "/spec/clusterIP",
    "/spec/healthCheckNodePort",
    "/spec/ipFamilies",
    "/nodePort",
    "controller-uid",
    "/spec/selector",
    "/creationTimestamp",
    "/spec/preemptionPolicy",
    "/spec/priority",
    "/spec/serviceAccount",
    "/spec/tolerations",
    "/spec/topologySpreadConstraints",
    "kube-api-access",
    "kubernetes.io/serviceaccount",
    "container.apparmor",
];

/// Appends each place where two values differ.
fn differences(path: &str, ours: &Value, theirs: &Value, out: &mut Vec<String>) {
    let is_container = |value: &Value| value.is_object() || value.is_array();
    if ours == theirs {
    } else if ours.is_array() && theirs.is_array() {
        for index in 0..ours.items().len().max(theirs.items().len()) {
            differences(&format!("{path}/{index}"), &ours[index], &theirs[index], out);
        }
    } else if is_container(ours) && is_container(theirs) {
        let names: std::collections::BTreeSet<_> = ours.entries().chain(theirs.entries()).map(|(name, _)| name).collect();
        names.into_iter().for_each(|name| differences(&format!("{path}/{name}"), &ours[name], &theirs[name], out));
    } else {
        let difference = format!("{path}: we have {ours}, the server {theirs}");
        if !ADDED_BY_CLUSTER.iter().any(|added| difference.contains(added)) {
            out.push(difference);
        }
    }
}

#[test]
fn defaults_are_the_servers() {
    let server = Server::shared();
    let compare = |number: u64| {
        let mut rng = Rng::with_seed(test_seed() + number);
        let mut manifest = server.seeds[number as usize % server.seeds.len()].clone();
        // Each seed goes once as it is, and then with more and more left out.
        for _ in 0..(number as usize / server.seeds.len()) % 4 {
            mutate::thin(&mut manifest, &mut rng);
        }
        let reply = (!manifest["metadata"]["name"].text().is_empty()).then(|| server.dry_run(&manifest, None, ApplyMode::Server));
        let theirs = reply.filter(Reply::is_ok)?.json();
        let kind = server.kind(&manifest);
        apply_defaults(kind, &mut manifest, server.version);
        let mut again = manifest.clone();
        apply_defaults(kind, &mut again, server.version);
        assert_eq!(again, manifest, "defaulting twice changes the object");
        let mut found = Vec::new();
        differences(&format!("{} {}", kind.kind, manifest["metadata"]["name"]), &manifest, &theirs, &mut found);
        Some(found)
    };
    let count = test_count(400).max(server.seeds.len() as u64);
    let compared: Vec<_> = in_parallel(count, compare).into_iter().flatten().collect();
    let found: std::collections::BTreeSet<_> = compared.iter().flatten().collect();
    println!("Kubernetes {}: the defaults of {} objects compared", server.version, compared.len());
    assert!(compared.len() >= server.seeds.len() && found.is_empty(), "{found:#?}");
}
