//! Random syncs, each checked by syncgate and then really applied, in order, to a control plane with controllers.
//!
//! `SYNCGATE_TEST_SEED=1000 SYNCGATE_TEST_COUNT=500 cargo test --test suite differential_sync -- --nocapture`
//!
//! A sync follows from its seed alone. One that disagrees is written to `target/tmp/differential/`.

mod gates;
mod reality;
mod scenario;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

use reality::{Fate, Reality};
use scenario::Scenario;
use syncgate::finding::ObjectReport;

use crate::support::*;

/// Syncs spend most of their time waiting for the server to notice a policy or a CRD.
const SYNCS_AT_ONCE: usize = 12;
/// CRDs are never deleted, since that stalls the controllers. A fresh plane after this many syncs bounds their number.
const SYNCS_PER_PLANE: u64 = 100;

#[derive(Default)]
struct Tally {
    objects: usize,
    unverified: usize,
    /// How often each thing really happened.
    fates: BTreeMap<&'static str, usize>,
    /// The codes of the findings that refused an object, rightly.
    reasons: BTreeMap<&'static str, usize>,
    disagreements: Vec<String>,
}

#[test]
fn syncgate_foresees_what_really_happens() {
    let (first, count) = (test_seed(), test_count(12));
    let tally = Mutex::new(Tally::default());
    for start in (first..first + count).step_by(SYNCS_PER_PLANE as usize) {
        let fresh = (count > SYNCS_PER_PLANE).then(ControlPlane::start_with_controllers);
        let plane = fresh.as_ref().unwrap_or_else(|| ControlPlane::shared_with_controllers());
        run_all(plane, start..(start + SYNCS_PER_PLANE).min(first + count), &tally);
    }
    let Tally { objects, unverified, fates, reasons, disagreements } = tally.into_inner().unwrap();
    println!("{count} syncs from seed {first}: {objects} objects, {unverified} unverified");
    println!("fates: {fates:?}\nreasons: {reasons:?}\ndisagreements: {}", disagreements.len());
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
    assert!(unverified * 50 < objects, "{unverified} of {objects} objects are unverified");
}

fn run_all(plane: &ControlPlane, seeds: Range<u64>, tally: &Mutex<Tally>) {
    let webhooks = Webhook::start(gates::respond);
    plane.apply_all(&gates::keep_parameters_watched());
    let seeds = Mutex::new(seeds);
    let next = || seeds.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..SYNCS_AT_ONCE {
            scope.spawn(|| std::iter::from_fn(next).for_each(|seed| run_one(plane, &webhooks, seed, tally)));
        }
    });
}

fn run_one(plane: &ControlPlane, webhooks: &Webhook, seed: u64, tally: &Mutex<Tally>) {
    let scenario = Scenario::generate(seed, webhooks);
    let reality = Reality { plane, scenario: &scenario };
    reality.set_up();
    let mode = if scenario.client_side { "client" } else { "server" };
    let run = Check::against(plane, ENGINE).args(["--apply", mode]).run(&manifest(&scenario.sync));
    assert_eq!(run.report.objects.len(), scenario.sync.len(), "seed {seed}: {}", run.stdout);
    let fates = reality.apply(&run.report.objects);
    reality.tear_down();

    let mut tally = tally.lock().unwrap();
    let known = tally.disagreements.len();
    for (foreseen, fate) in run.report.objects.iter().zip(&fates) {
        tally.objects += 1;
        *tally.fates.entry(fate.name()).or_default() += 1;
        if foreseen.verdict == Verdict::Unverified {
            tally.unverified += 1;
            println!("seed {seed}: {}", Outcome(foreseen));
        } else if let Err(fault) = compare(foreseen, fate) {
            let disagreement = format!("seed {seed} ({mode}-side): {fault}: {}\n  really {fate:?}", Outcome(foreseen));
            println!("{disagreement}");
            tally.disagreements.push(disagreement);
        } else if let Some(finding) = foreseen.findings.iter().find(|finding| finding.severity >= Severity::Unsafe) {
            *tally.reasons.entry(finding.code.name()).or_default() += 1;
        }
    }
    if tally.disagreements.len() > known {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("differential/{seed}"));
        std::fs::create_dir_all(&folder).unwrap();
        let live = manifest(scenario.live.iter().chain(&scenario.live_gates));
        for (name, text) in [("live.yaml", live), ("sync.yaml", manifest(&scenario.sync)), ("report.json", run.stdout)]
        {
            std::fs::write(folder.join(name), text).unwrap();
        }
    }
}

fn compare(foreseen: &ObjectReport, fate: &Fate) -> Result<(), &'static str> {
    let has = |code| foreseen.findings.iter().any(|finding| finding.code == code);
    let names_denier = |message| match denier_in(message) {
        Some(denier) if foreseen.findings.iter().all(|finding| finding.by != denier) => Err("a denial is missed"),
        _ => Ok(()),
    };
    match (foreseen.verdict, fate) {
        (Verdict::Rejected, Fate::Refused(message)) => names_denier(message),
        (Verdict::Rejected, _) => Err("false rejection"),
        (Verdict::Accepted, Fate::Applied | Fate::DataMended) => Ok(()),
        (Verdict::Unsafe, Fate::PodsRefused(message)) if has(Code::PodsRefused) => names_denier(message),
        (Verdict::Unsafe, Fate::DataLost | Fate::DataMended) if has(Code::StoredDataLost) => Ok(()),
        (Verdict::Unsafe, Fate::Applied | Fate::DataMended) => Err("false alarm"),
        _ => Err("false pass"),
    }
}

/// The webhook, policy or quota that a server's message names.
fn denier_in(message: &str) -> Option<&str> {
    let markers = ["admission webhook \"", "ValidatingAdmissionPolicy '", "exceeded quota: "];
    markers.iter().find_map(|marker| message.split_once(marker)?.1.split(['"', '\'', ',']).next())
}
