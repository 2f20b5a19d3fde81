//! Times every door beside its peers, in one run. `docs/performance.md` gives the method and the variables.
//!
//! `cargo bench -- [--publish] [GROUP...]`

mod chart;
mod cluster;
mod definitions;
mod measure;
mod offline;
mod peers;
mod server;
#[path = "../../tests/support/mod.rs"]
mod support;
mod table;
mod workload;

use std::process::ExitCode;
use std::time::Instant;

use table::Table;
use workload::Inputs;

type Group = fn(&Inputs, &mut Table);

/// A name on the command line picks the groups that contain it.
const GROUPS: [(&str, Group); 11] = [
    ("offline-peers", offline::beside_peers),
    ("offline-cores", offline::cores),
    ("offline-failing", offline::failing),
    ("offline-growth", offline::growth),
    ("cluster-peers", cluster::beside_kubectl),
    ("cluster-growth", cluster::growth),
    ("server-doors", server::doors),
    ("server-reviews", server::reviews),
    ("server-writes", server::writes),
    // These two leave 200 CRDs installed, which would slow kubectl down.
    ("cluster-requests", cluster::requests),
    ("server-memory", server::memory),
];

fn main() -> ExitCode {
    let (flags, filters): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|word| word.starts_with("--"));
    let publishes = flags.iter().any(|flag| flag == "--publish");
    let is_picked = |name: &str| filters.is_empty() || filters.iter().any(|filter| name.contains(filter));
    let picked: Vec<_> = GROUPS.iter().filter(|(name, _)| is_picked(name)).collect();
    if picked.is_empty() || (publishes && picked.len() < GROUPS.len()) {
        eprintln!("The groups are {}. --publish needs them all.", GROUPS.map(|(name, _)| name).join(", "));
        return ExitCode::FAILURE;
    }

    let inputs = Inputs::from_environment();
    let mut table = Table::default();
    for (name, group) in picked {
        let start = Instant::now();
        group(&inputs, &mut table);
        eprintln!("({name} took {:.0?})", start.elapsed());
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let page = format!("Measured on {cores} cores, with {}.\n{}", inputs.origin(), table.markdown());
    println!("{page}");
    if publishes {
        table::publish(&page, &chart::svg(&table.bars));
    }
    ExitCode::SUCCESS
}
