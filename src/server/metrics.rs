//! Prometheus metrics. Every label value comes from a fixed list, never from a request.

use std::sync::atomic::Ordering;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};

use super::refusal::Refusal;
use crate::cluster::Stats;
use crate::finding::{Code, Finding, Verdict};

pub(super) const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// From a local review's tenth of a millisecond to a whole sync's minutes.
const BUCKETS: [f64; 17] =
    [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 5.0, 10.0, 30.0, 120.0, 600.0];

/// The way by which a check came.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Door {
    /// The sync API.
    Api,
    /// The API server's review of a write.
    Admission,
    /// A sync engine's review.
    Engine,
    /// The API server's review of an Argo CD Application that starts a sync.
    Argocd,
}

impl Door {
    pub fn name(self) -> &'static str {
        match self {
            Self::Api => "api",
            Self::Admission => "admission",
            Self::Engine => "engine",
            Self::Argocd => "argocd",
        }
    }
}

type Labels<const N: usize> = [(&'static str, &'static str); N];

pub(super) struct Metrics {
    registry: Registry,
    checks: Family<Labels<2>, Counter>,
    findings: Family<Labels<1>, Counter>,
    durations: Family<Labels<1>, Histogram>,
    refusals: Family<Labels<1>, Counter>,
    panics: Counter,
    pub checks_running: Gauge,
    pub connections: Gauge,
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("syncgate");
        let r = &mut registry;
        let durations: Family<_, _> = Family::new_with_constructor(|| Histogram::new(BUCKETS));
        let metrics = Self {
            checks: add(r, "checks", "Checks and reviews, by door and verdict", Family::default()),
            findings: add(r, "findings", "Findings, by code", Family::default()),
            durations: add(r, "check_duration_seconds", "Time from a whole request to its verdict", durations),
            refusals: add(r, "refusals", "Requests that got no verdict, by reason", Family::default()),
            panics: add(r, "panics", "Panics, each of which cost a request or restarted a job", Counter::default()),
            checks_running: add(r, "checks_running", "Checks in progress", Gauge::default()),
            connections: add(r, "connections", "Open connections", Gauge::default()),
            registry,
        };
        // `rate()` misses the first event of a series that did not start at zero.
        for door in [Door::Api, Door::Admission, Door::Engine, Door::Argocd] {
            drop(metrics.durations.get_or_create(&[("door", door.name())]));
            for verdict in [Verdict::Accepted, Verdict::Unverified, Verdict::Unsafe, Verdict::Rejected] {
                drop(metrics.checks.get_or_create(&[("door", door.name()), ("verdict", verdict.name())]));
            }
        }
        Code::ALL.iter().for_each(|code| drop(metrics.findings.get_or_create(&[("code", code.name())])));
        Refusal::REASONS.iter().for_each(|reason| drop(metrics.refusals.get_or_create(&[("reason", reason)])));
        metrics
    }

    /// Counts a check that came to a verdict.
    pub fn checked<'a>(
        &self,
        door: Door,
        verdict: Verdict,
        findings: impl IntoIterator<Item = &'a Finding>,
        took: Duration,
    ) {
        self.checks.get_or_create(&[("door", door.name()), ("verdict", verdict.name())]).inc();
        self.durations.get_or_create(&[("door", door.name())]).observe(took.as_secs_f64());
        for finding in findings {
            self.findings.get_or_create(&[("code", finding.code.name())]).inc();
        }
    }

    pub fn refused(&self, reason: &'static str) {
        self.refusals.get_or_create(&[("reason", reason)]).inc();
    }

    pub fn panicked(&self) {
        self.panics.inc();
    }

    /// The text of a scrape: our own counts, and those that others keep.
    pub fn render(&self, stats: Stats, pending_syncs: usize, certificate_expiry: Option<i64>) -> String {
        let mut others = Registry::with_prefix("syncgate");
        let dry_runs = Family::<Labels<1>, Counter>::default();
        let results =
            [("passed", stats.dry_runs_passed), ("refused", stats.dry_runs_refused), ("failed", stats.dry_runs_failed)];
        for (result, count) in results {
            dry_runs.get_or_create(&[("result", result)]).inc_by(count);
        }
        others.register("dry_runs", "Dry-runs sent to the API server, by result", dry_runs);
        for (name, help, count) in [
            ("retries", "Requests sent again after a 429 or a lost connection", stats.retries),
            ("webhook_calls", "Direct calls to other webhooks", stats.webhook_calls),
            ("cache_hits", "Schemas found in the cache", stats.cache_hits),
            ("cache_misses", "Schemas fetched", stats.cache_misses),
        ] {
            add(&mut others, name, help, <Counter>::default()).inner().store(count, Ordering::Relaxed);
        }
        for (name, help, value) in [
            ("cache_bytes", "The size of the schema cache", i64::try_from(stats.cache_bytes).ok()),
            ("pending_syncs", "Syncs that are pending", i64::try_from(pending_syncs).ok()),
            ("certificate_expiry_timestamp_seconds", "When the serving certificate expires", certificate_expiry),
        ] {
            if let Some(value) = value {
                add(&mut others, name, help, <Gauge>::default()).set(value);
            }
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode_registry(&mut text, &self.registry)
            .and_then(|()| prometheus_client::encoding::text::encode(&mut text, &others))
            .expect("writing to a string cannot fail");
        text
    }
}

/// Counts one in a gauge for as long as it lives.
pub(super) struct Counted(Gauge);

impl Counted {
    pub fn new(gauge: &Gauge) -> Self {
        gauge.inc();
        Self(gauge.clone())
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.dec();
    }
}
