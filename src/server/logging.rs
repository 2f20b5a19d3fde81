//! Logs: one JSON object a line, on standard error.

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

/// Starts logging. Libraries are kept silent at every level, since they quote paths, headers and bodies.
pub(super) fn init(level: Level) {
    let lines = tracing_subscriber::fmt::layer().json().flatten_event(true).with_target(false);
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    // A program that embeds the server keeps the subscriber and the panic hook that it has set.
    if tracing_subscriber::registry().with(lines.with_writer(std::io::stderr)).with(ours).try_init().is_ok() {
        // A panic's message can quote the text that caused it, so only its place is logged.
        std::panic::set_hook(Box::new(|panic| {
            tracing::error!(location = panic.location().map(tracing::field::display), "panic");
        }));
    }
}

/// Logs the failures of a job that repeats: once when it starts to fail or fails differently, and once when it recovers.
pub(super) struct Trouble {
    what: &'static str,
    last: Option<String>,
}

impl Trouble {
    pub fn new(what: &'static str) -> Self {
        Self { what, last: None }
    }

    /// Returns whether the job succeeded.
    pub fn note(&mut self, outcome: anyhow::Result<()>) -> bool {
        let error = outcome.err().map(|error| format!("{error:#}"));
        match &error {
            _ if error == self.last => {}
            Some(error) => tracing::warn!(error, "{}", self.what),
            None => tracing::info!(trouble = self.what, "recovered"),
        }
        self.last = error;
        self.last.is_none()
    }
}
