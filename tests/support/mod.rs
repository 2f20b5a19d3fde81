//! The harness of the integration tests, the demo and the benchmarks: real etcd and kube-apiserver on loopback, test
//! webhooks, and the `syncgate` binary. Every call blocks, and a failure of the harness is a panic.
//!
//! ```ignore
//! #[path = "../support/mod.rs"]
//! mod support;
//! use support::*;
//!
//! let plane = ControlPlane::shared();
//! let namespace = plane.namespace("shop");
//! let webhook = Webhook::start(|request| match request["name"].as_str() {
//!     Some("bad") => deny("not that name"),
//!     _ => allow(),
//! });
//! plane.apply(&webhook.validating("names.example.com", &namespace).to_string());
//!
//! let run = Check::against(plane, ENGINE)
//!     .args(["-n", &namespace])
//!     .run("{apiVersion: v1, kind: ConfigMap, metadata: {name: bad}}");
//! run.object("ConfigMap", "bad").is(Verdict::Rejected).has_by(Code::WebhookDenied, "names.example.com");
//! ```
//!
//! Tests run in parallel. On the shared plane, keep to names from [`unique`], and confine webhooks and policies to your
//! own namespace or API group. A test that changes anything else starts a plane of its own.
#![allow(dead_code, unused_imports, reason = "each program that includes the harness uses a part of it")]

mod api;
pub mod argocd;
mod certificates;
mod check;
mod client;
pub mod objects;
mod plane;
mod process;
mod programs;
mod served;
mod webhook;

use std::{
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering},
    },
    time::{Duration, Instant},
};

pub use certificates::{Authority, Issued};
pub use check::{Check, Outcome, Run, binary, syncgate};
pub use client::{Client, Reply};
pub use plane::{ADMIN, ControlPlane, ENGINE, PlaneOptions, USERS};
pub use process::{Process, Scratch, free_port};
pub use programs::{kubectl, kubernetes_program, kubernetes_release, program};
use serde_json::Value;
pub use served::{Served, report_in, review_of};
pub use syncgate::finding::{Code, Severity, Stage, Verdict};
pub use webhook::{Webhook, allow, deny, patch, warn};

/// How long a wait may last. Only a failing test waits it out, so it is set for the slowest of machines.
const PATIENCE: Duration = Duration::from_secs(180);

/// Polls until `condition` holds.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Polls until `attempt` gives a value.
#[track_caller]
pub fn wait_for<T>(what: &str, attempt: impl FnMut() -> Option<T>) -> T {
    poll(PATIENCE, attempt).unwrap_or_else(|| panic!("gave up waiting for {what}"))
}

/// Polls until `attempt` gives a value or `limit` has passed.
pub fn poll<T>(limit: Duration, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        let value = attempt();
        if value.is_some() || start.elapsed() > limit {
            return value;
        }
        std::thread::sleep((start.elapsed() / 4).clamp(Duration::from_millis(5), Duration::from_millis(200)));
    }
}

/// `prefix-N`: a name that no other test of this process has.
pub fn unique(prefix: &str) -> String {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    format!("{prefix}-{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// The documents of a YAML or JSON text, read by a library that shares nothing with the reader under test.
#[track_caller]
pub fn documents(yaml: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(yaml).unwrap_or_else(|error| panic!("{error}"))
}

/// The one document of a YAML or JSON text.
#[track_caller]
pub fn document(yaml: &str) -> Value {
    let [document] = documents(yaml).try_into().expect("exactly one document");
    document
}

/// Objects as a manifest, one on a line.
pub fn manifest<'a>(objects: impl IntoIterator<Item = &'a Value>) -> String {
    objects.into_iter().map(|object| format!("---\n{object}\n")).collect()
}

/// The size of a randomised test: `SYNCGATE_TEST_COUNT`, or `quick`.
pub fn test_count(quick: u64) -> u64 {
    number_from("SYNCGATE_TEST_COUNT").unwrap_or(quick)
}

/// The first seed of a randomised test: `SYNCGATE_TEST_SEED`, or 1.
pub fn test_seed() -> u64 {
    number_from("SYNCGATE_TEST_SEED").unwrap_or(1)
}

fn number_from(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{variable} must be a number")))
}

/// Runs a future to its end, from any thread that may block.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    runtime().block_on(future)
}

fn runtime() -> &'static tokio::runtime::Runtime {
    static RUNTIME: LazyLock<tokio::runtime::Runtime> =
        LazyLock::new(|| tokio::runtime::Runtime::new().expect("an async runtime"));
    &RUNTIME
}
