//! What one check has learnt of the API server's health.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

use super::Error;

/// After this many unanswered requests in a row, the rest of a check fails at once instead of each waiting in turn.
const FAILURES_TO_GIVE_UP: u32 = 8;
/// How long a server that was ready is taken to stay so. A restarted one can answer again within 750 ms.
const READY_FOR: Duration = Duration::from_millis(250);

#[derive(Default)]
struct State {
    failures: u32,
    last_error: Option<Error>,
    answered: bool,
    /// From when to when it is known to be ready.
    ready: Option<(Instant, Instant)>,
}

#[derive(Default)]
pub(super) struct Health(Mutex<State>);

impl Health {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The last error, once there have been too many in a row.
    pub fn tripped(&self) -> Option<Error> {
        let state = self.state();
        state.last_error.clone().filter(|_| state.failures >= FAILURES_TO_GIVE_UP)
    }

    /// Notes a request's end: whether it succeeded, or why it went unanswered.
    pub fn record(&self, result: Result<bool, &Error>) {
        let mut state = self.state();
        state.failures = if result.is_ok() { 0 } else { state.failures + 1 };
        state.answered |= matches!(result, Ok(true));
        state.last_error = result.err().cloned();
    }

    /// Whether any request of this check has succeeded.
    pub fn has_been_answered(&self) -> bool {
        self.state().answered
    }

    pub fn note_ready(&self) {
        let (mut state, now) = (self.state(), Instant::now());
        let since = state.ready.filter(|(_, until)| now <= *until).map_or(now, |(since, _)| since);
        state.ready = Some((since, now + READY_FOR));
    }

    /// After a lost connection, the next answer may be another server's.
    pub fn forget_ready(&self) {
        self.state().ready = None;
    }

    /// Whether it has been ready from then until now. A starting server takes connections long before it answers.
    pub fn was_ready_since(&self, moment: Instant) -> bool {
        self.state().ready.is_some_and(|(since, until)| since <= moment && Instant::now() <= until)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn readiness_covers_neither_what_came_before_it_nor_a_lost_connection() {
        let (health, before) = (Health::default(), Instant::now() - Duration::from_millis(1));
        health.note_ready();
        let sent = Instant::now();
        assert!(!health.was_ready_since(before));
        health.forget_ready();
        std::thread::sleep(Duration::from_millis(1));
        health.note_ready();
        assert!(!health.was_ready_since(sent));
    }
}
