//! Running checks: apart from the reviews, bounded in number and time, and only while someone waits for them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::args::Limits;
use super::metrics::{Counted, Door, Metrics};
use super::refusal::Refusal;
use crate::cluster::Cluster;
use crate::engine::{self, Checked};

/// A sync engine applies many objects at once, and the review of one is a small check.
const ENGINE_PLACES_PER_CHECK: usize = 4;

pub(super) struct Checks {
    runtime: Option<Runtime>,
    handle: Handle,
    whole_syncs: Arc<Semaphore>,
    single_objects: Arc<Semaphore>,
    timeout: Duration,
    metrics: Arc<Metrics>,
}

/// The right to run one check.
pub(super) struct Place(#[expect(dead_code, reason = "held until dropped")] OwnedSemaphorePermit);

impl Checks {
    pub fn new(limits: &Limits, metrics: Arc<Metrics>) -> std::io::Result<Self> {
        let places = usize::from(limits.max_checks);
        // Each check has a thread of its own, and may want one more for work that blocks.
        let threads = 2 * places * (1 + ENGINE_PLACES_PER_CHECK);
        let runtime = Builder::new_multi_thread()
            .thread_name("check")
            .max_blocking_threads(threads.max(512))
            .enable_all()
            .build()?;
        Ok(Self {
            handle: runtime.handle().clone(),
            runtime: Some(runtime),
            whole_syncs: Arc::new(Semaphore::new(places)),
            single_objects: Arc::new(Semaphore::new(places * ENGINE_PLACES_PER_CHECK)),
            timeout: limits.check_timeout,
            metrics,
        })
    }

    /// Takes a place at once, or refuses. Take it before reading the body.
    pub fn place(&self, door: Door) -> Result<Place, Refusal> {
        let places = if door == Door::Engine { &self.single_objects } else { &self.whole_syncs };
        let full = |_| Refusal::Overloaded("as many checks as are allowed are running already (--max-checks)".into());
        places.clone().try_acquire_owned().map(Place).map_err(full)
    }

    /// Runs a job on a thread of its own, where it may compute for as long as it likes. Dropping the future ends the
    /// job at its next wait, and the place is free only then.
    pub async fn run<T: Send + 'static>(
        &self,
        place: Place,
        job: impl AsyncFnOnce() -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let (mut sender, outcome) = oneshot::channel();
        let (handle, limit, counted) = (self.handle.clone(), self.timeout, Counted::new(&self.metrics.checks_running));
        self.handle.spawn_blocking(move || {
            let outcome = handle.block_on(async {
                tokio::select! {
                    outcome = tokio::time::timeout(limit, job()) => Some(outcome),
                    () = sender.closed() => None,
                }
            });
            drop((place, counted));
            match outcome {
                Some(outcome) => _ = sender.send(outcome),
                None => tracing::info!("a check ended because its client left"),
            }
        });
        match outcome.await {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(_)) => Err(Refusal::Unavailable(format!("the check ran for more than {limit:?} (--check-timeout)"))),
            Err(_) => {
                self.metrics.panicked();
                Err(Refusal::Panic)
            }
        }
    }

    /// Checks a sync as the identity of `cluster`, and counts and logs the outcome. Call it from a job.
    pub async fn check(
        &self,
        door: Door,
        user: &str,
        sync: engine::Sync,
        cluster: &Cluster,
    ) -> Result<Checked, Refusal> {
        let started = Instant::now();
        let checked = engine::check(sync, cluster, &|_, _| {}).await?;
        let (report, took) = (&checked.report, started.elapsed());
        self.metrics.checked(door, report.verdict, report.all_findings().map(|(_, finding)| finding), took);
        tracing::info!(
            door = door.name(),
            user,
            verdict = report.verdict.name(),
            objects = report.objects.len(),
            findings = report.all_findings().count(),
            seconds = took.as_secs_f64(),
            "checked"
        );
        Ok(checked)
    }
}

impl Drop for Checks {
    fn drop(&mut self) {
        // A runtime that is simply dropped waits for its threads, which async code may not do.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::args::tests::parse;

    #[tokio::test]
    async fn a_check_that_panics_gives_up_its_place() {
        let limits = parse("--tls-cert c --tls-key k --max-checks 1").unwrap().limits;
        let checks = Checks::new(&limits, Arc::new(Metrics::new())).unwrap();
        let place = checks.place(Door::Api).unwrap();
        assert!(matches!(checks.place(Door::Api), Err(Refusal::Overloaded(_))));

        let outcome = checks.run::<()>(place, async || panic!("a fault in the engine")).await;
        assert!(matches!(outcome, Err(Refusal::Panic)));
        let place = Place(checks.whole_syncs.clone().acquire_owned().await.unwrap());
        assert_eq!(checks.run(place, async || Ok(7)).await.unwrap(), 7);
    }
}
