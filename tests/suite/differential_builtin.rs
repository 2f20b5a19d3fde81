//! Built-in kinds: offline verdicts and defaults, compared with a real API server's dry-runs of changed objects.
//!
//! `SYNCGATE_TEST_COUNT` and `SYNCGATE_TEST_SEED` choose the objects, and `SYNCGATE_TEST_KUBERNETES` the server.

mod defaults;
mod mutate;
mod server;

use fastrand::Rng;
use mutate::Mutator;
use serde_json::Value;
use server::{Seed, Server};
use syncgate::engine::{self, Offline, Sync};
use syncgate::finding::Report;
use syncgate::manifest::Source;
use syncgate::plan::{ApplyMode, Options};
use syncgate::syntax::{FieldPath, Json};

use crate::support::{Reply, Verdict, document, test_count, test_seed};

const MODES: [ApplyMode; 2] = [ApplyMode::Server, ApplyMode::Client];

/// Refusals that follow from how this cluster is set up or what it holds, which an offline check is not told.
const CLUSTER_DEPENDENT: [&str; 9] = [
    "uid mismatch",
    "the object has been modified",
    "not configured on this cluster",
    "this cluster is not configured for dual-stack",
    "failed to allocate IP",
    "computed from the given PriorityClass name",
    "computed 0 from the given PriorityClass name",
    "Pod Overhead",
    "only dynamically provisioned pvc can be resized",
];

/// How our verdict on one request stands to the server's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Outcome {
    Accepted,
    Caught,
    FalseRejection,
    Missed,
    /// Missed, for one of the [`CLUSTER_DEPENDENT`] reasons.
    Unknowable,
}

/// Asks both sides about a manifest, and prints any disagreement under `description`.
fn compare(server: &Server, manifest: &Value, stored: Option<&Value>, mode: ApplyMode, description: &str) -> Outcome {
    let report = check_offline(server, manifest, stored, mode);
    let is_rejected = report.verdict == Verdict::Rejected;
    let mut reply = server.dry_run(manifest, stored, mode);
    if is_rejected && reply.is_ok() && manifest["kind"] == "Service" {
        // Only a real write checks the range of node ports.
        reply = server.write(manifest, stored, mode);
        assert!(!reply.is_ok(), "a false rejection has changed what later cases meet: {description}");
    }
    let outcome = match (is_valid(&reply), is_rejected) {
        (true, false) => return Outcome::Accepted,
        (false, true) => return Outcome::Caught,
        (true, true) => Outcome::FalseRejection,
        _ if CLUSTER_DEPENDENT.iter().any(|phrase| reply.message().contains(phrase)) => return Outcome::Unknowable,
        _ => Outcome::Missed,
    };
    let errors = report.all_findings().map(|(_, finding)| finding).filter(|finding| finding.is_error());
    let ours: Vec<_> = errors.map(|it| format!("{}: {}", it.field.clone().unwrap_or_default(), it.message)).collect();
    let reason = if is_rejected { ours.join("; ") } else { reply.message() };
    let verb = if stored.is_some() { "update" } else { "create" };
    println!("{outcome:?}: {mode:?} {verb} of {description}\n    {reason}");
    outcome
}

/// A create that finds its name taken has passed every check.
fn is_valid(reply: &Reply) -> bool {
    reply.is_ok() || reply.json()["reason"] == "AlreadyExists"
}

fn check_offline(server: &Server, manifest: &Value, stored: Option<&Value>, mode: ApplyMode) -> Report {
    let source = |object: &Value| Source::new("object.json", object.to_string().into_bytes());
    let options = Options { apply: Some(mode), ..Options::default() };
    let sync = Sync { sources: vec![source(manifest)], options, ..Sync::default() };
    let offline =
        Offline { version: server.version, live: Vec::from_iter(stored.map(source)), schema_locations: Vec::new() };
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

#[test]
fn mutated_objects_get_the_servers_verdict() {
    let server = Server::shared();
    let mutator = Mutator::new(server.seeds.iter().map(|seed| &seed.manifest));
    let outcomes = in_parallel(test_count(1500), |number| {
        let number = test_seed() + number;
        let mut rng = Rng::with_seed(number);
        // The larger seeds are picked more often.
        let [first, second] = [(); 2].map(|()| &server.seeds[rng.usize(..server.seeds.len())]);
        let seed = std::cmp::max_by_key(first, second, |seed| seed.manifest.to_string().len());
        let mode = MODES[rng.usize(..MODES.len())];
        let (original, stored) = seed.start(mode, rng.u8(..4) == 0);
        // A class under another name could be one that was made for a Pod.
        let keeps_name = stored.is_some() || matches!(original["kind"].text(), "PriorityClass" | "RuntimeClass");
        loop {
            let (mut manifest, schema) = (original.clone(), &server.kind(original).schema);
            let count = [1, 1, 1, 2, 3][rng.usize(..5)];
            let changes: Vec<_> = (0..count).map(|_| mutator.mutate(&mut manifest, schema, &mut rng)).collect();
            let name = &manifest["metadata"]["name"];
            if *name == original["metadata"]["name"] || !(keeps_name || name.text().is_empty()) {
                let description = format!("{} (seed {number}): {}", seed.title(), changes.join(", "));
                return compare(server, &manifest, stored, mode, &description);
            }
        }
    });
    let count = |wanted| outcomes.iter().filter(|outcome| **outcome == wanted).count();
    let [accepted, caught, false_rejections, missed, unknowable] =
        [Outcome::Accepted, Outcome::Caught, Outcome::FalseRejection, Outcome::Missed, Outcome::Unknowable].map(count);
    let refused = caught + missed + unknowable;
    println!(
        "Kubernetes {}: {} valid, {false_rejections} falsely rejected; {refused} refused, {caught} caught, \
         {missed} missed, {unknowable} depend on the cluster",
        server.version,
        accepted + false_rejections,
    );
    assert_eq!(false_rejections, 0, "objects that the server accepts are rejected");
    assert!(caught * 100 >= refused * 97 && missed * 200 <= refused, "too many refusals are missed");
}

#[test]
fn edge_cases_get_the_servers_verdict() {
    let server = Server::shared();
    let edges = document(include_str!("../seeds/edges.yaml"));
    let cases: Vec<(&Seed, &Value)> =
        server.seeds.iter().flat_map(|seed| edges[seed.title()].items().iter().map(move |edge| (seed, edge))).collect();
    let outcomes = in_parallel(cases.len() as u64 * 4, |number| {
        let ((seed, edge), mode) = (cases[number as usize / 4], MODES[number as usize % 2]);
        let (original, stored) = seed.start(mode, number % 4 >= 2 && edge.get("metadata.name").is_none());
        let mut manifest = original.clone();
        for (path, value) in edge.entries() {
            let path = FieldPath::parse(&path.replace('~', "spec.template.spec"));
            match value {
                Value::Null => mutate::remove(&mut manifest, &path),
                _ => mutate::set(&mut manifest, &path, value.clone()),
            };
        }
        compare(server, &manifest, stored, mode, &format!("{}: {edge}", seed.title()))
    });
    assert!(outcomes.contains(&Outcome::Accepted) && outcomes.contains(&Outcome::Caught));
    assert!(!outcomes.contains(&Outcome::FalseRejection) && !outcomes.contains(&Outcome::Missed));
}
