//! The progress bar.

use std::io::{self, IsTerminal};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

/// A check that ends sooner than this shows no bar, which would only flicker.
const DELAY: Duration = Duration::from_millis(200);

/// Runs `work`, drawing what it reports on standard error if that is a terminal. The bar is cleared at the end.
pub(super) fn shown<T>(work: impl FnOnce(crate::engine::Progress) -> T) -> T {
    if !io::stderr().is_terminal() {
        return work(&|_, _| {});
    }
    let (started, bar) = (Instant::now(), OnceLock::new());
    let outcome = work(&|done, total| {
        if started.elapsed() > DELAY {
            let bar = bar.get_or_init(|| {
                let style = ProgressStyle::with_template("checking {bar:40} {pos}/{len}").expect("a valid template");
                ProgressBar::no_length().with_style(style)
            });
            bar.set_length(total as u64);
            bar.set_position(done as u64);
        }
    });
    bar.get().map(ProgressBar::finish_and_clear);
    outcome
}
