//! The results, as the tables of `docs/performance.md`.

use std::fs;
use std::path::Path;

use crate::chart::Bar;
use crate::measure::Job;

/// The lines of the page between which the results stand.
const MARKERS: [&str; 2] = ["<!-- results -->\n", "<!-- end of results -->\n"];

/// One table: its heading and its columns.
pub type Section = (&'static str, &'static [&'static str]);

pub const PEERS: Section = ("Beside the peers", &["Work", "syncgate", "Peer", "Faster by", "Target"]);
pub const BUDGETS: Section = ("Latency and memory", &["Work", "syncgate", "Compared with", "Target"]);
pub const DOORS: Section = ("Each door", &["Door", "Small input", "Large input"]);
pub const CORES: Section = ("Use of the cores, offline", &["Input", "Time", "Cores busy"]);
pub const FAILING: Section =
    ("20,000 objects that all fail, offline", &["Format", "Clean", "Failing", "Slower by", "Target"]);
pub const GROWTH: Section = ("Ten times the input", &["Input", "Time", "Memory", "Growth", "Target"]);
pub const REQUESTS: Section = ("Requests to the API server", &["Work", "Requests", "Target"]);

#[derive(Default)]
pub struct Table {
    rows: Vec<(Section, Vec<String>)>,
    pub bars: Vec<Bar>,
}

impl Table {
    pub fn row(&mut self, section: Section, cells: &[&str]) {
        eprintln!("{}", cells.join(" | "));
        self.rows.push((section, cells.iter().map(|&cell| cell.into()).collect()));
    }

    /// A time beside a peer's, which is absent if that peer is not installed.
    pub fn beside(&mut self, work: &str, ours: f64, (peer, theirs): (&'static str, Option<f64>), times: f64) {
        let Some(theirs) = theirs else {
            return self.row(PEERS, &[work, &time(ours), &format!("{peer}: not installed"), "", &format!("{times}x")]);
        };
        let (ratio, peers_time) = (theirs / ours, format!("{peer}: {}", time(theirs)));
        let goal = target(&format!("{times}x"), ratio >= times);
        self.row(PEERS, &[work, &time(ours), &peers_time, &format!("{ratio:.1}x"), &goal]);
        self.bars.push(Bar { work: work.into(), peer, ours, theirs });
    }

    /// Measures the jobs for a size and for ten times that size.
    pub fn growth(&mut self, what: &str, size: usize, mut job_of: impl FnMut(usize) -> Job) {
        let [small, large] = [size, size * 10].map(|size| {
            let job = job_of(size);
            (job.seconds(), job.usage().megabytes)
        });
        let (slower, larger) = (large.0 / small.0, large.1 / small.1);
        let cells = [
            &format!("{} to {} {what}", count(size), count(size * 10)),
            &format!("{} to {}", time(small.0), time(large.0)),
            &format!("{:.0} to {:.0} MB", small.1, large.1),
            &format!("{slower:.1}x and {larger:.1}x"),
            &target("10x at most", slower.max(larger) <= 10.0),
        ];
        self.row(GROWTH, &cells.map(String::as_str));
    }

    pub fn markdown(&self) -> String {
        let mut page = String::new();
        for section @ (heading, columns) in [PEERS, BUDGETS, DOORS, CORES, FAILING, GROWTH, REQUESTS] {
            let rows = self.rows.iter().filter(|(of, _)| *of == section);
            let rows: String = rows.map(|(_, cells)| format!("| {} |\n", cells.join(" | "))).collect();
            if !rows.is_empty() {
                page += &format!(
                    "\n## {heading}\n\n| {} |\n|{}\n{rows}",
                    columns.join(" | "),
                    "---|".repeat(columns.len())
                );
            }
        }
        page
    }
}

/// Writes the results and the chart into the docs.
pub fn publish(results: &str, chart: &str) {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs");
    let page = fs::read_to_string(docs.join("performance.md")).expect("the page");
    let [start, end] = MARKERS;
    let (before, after) = (page.split_once(start).expect("a marker").0, page.split_once(end).expect("a marker").1);
    fs::write(docs.join("performance.md"), format!("{before}{start}{results}\n{end}{after}")).expect("a writable page");
    fs::write(docs.join("performance.svg"), chart).expect("a writable chart");
}

pub fn target(goal: &str, met: bool) -> String {
    format!("{goal}: {}", if met { "met" } else { "**missed**" })
}

pub fn time(seconds: f64) -> String {
    match seconds * 1000.0 {
        milliseconds @ ..1.0 => format!("{milliseconds:.2} ms"),
        milliseconds @ ..10.0 => format!("{milliseconds:.1} ms"),
        milliseconds @ ..1000.0 => format!("{milliseconds:.0} ms"),
        _ => format!("{seconds:.2} s"),
    }
}

/// A number with its thousands set off.
pub fn count(number: usize) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", count(number / 1000), number % 1000) }
}
