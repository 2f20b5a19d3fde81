//! The fuzz targets, on their seeds with a few random edits. `.fuzz/run` searches further, guided by coverage.

mod targets;

use std::fs;

use fastrand::Rng;

fn seeds(file: &str) -> String {
    fs::read_to_string(format!("{}/tests/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// Runs a target on each seed, and on copies in which a few bytes are replaced by others of that seed.
fn exercise<'a>(target: fn(&[u8]), seeds: impl Iterator<Item = &'a str>, copies: usize) {
    let mut rng = Rng::with_seed(1);
    for seed in seeds.map(str::as_bytes).filter(|seed| !seed.is_empty()) {
        target(seed);
        for _ in 0..copies {
            let mut edited = seed.to_vec();
            (0..rng.usize(1..4)).for_each(|_| edited[rng.usize(..seed.len())] = seed[rng.usize(..seed.len())]);
            target(&edited);
        }
    }
}

#[test]
fn edited_manifests_are_read_and_checked() {
    let manifests = ["workloads", "network", "settings"].map(|name| seeds(&format!("seeds/{name}.yaml"))).join("---\n");
    exercise(targets::reader, manifests.split("---\n"), 20);
    exercise(targets::sync, manifests.split("---\n"), 2);
}

#[test]
fn edited_expressions_and_small_grammars_are_judged() {
    exercise(targets::cel, seeds("suite/differential_cel/rules.txt").lines(), 3);
    exercise(targets::grammars, seeds("seeds/grammars.txt").lines(), 50);
}
