//! Whole processes, timed from outside.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::support::{ControlPlane, syncgate};

/// Runs are repeated until they have taken this long together.
const SHORTEST: Duration = Duration::from_millis(700);
/// There are at least three, unless fewer take this long.
const LONGEST: Duration = Duration::from_secs(9);

/// A command, and the exit status that shows that it did the work.
pub struct Job {
    command: Command,
    stdin: Option<PathBuf>,
    status: i32,
}

/// What one run used.
pub struct Usage {
    pub megabytes: f64,
    /// CPU time over wall time.
    pub cores: f64,
}

impl Job {
    pub fn new(command: Command) -> Self {
        Self { command, stdin: None, status: 0 }
    }

    /// `syncgate check` of a path.
    pub fn check(path: &Path) -> Self {
        Self::new(syncgate()).arg("check").arg("--no-config").arg(path)
    }

    pub fn offline(path: &Path) -> Self {
        Self::check(path).arg("--offline")
    }

    pub fn against(plane: &ControlPlane, user: &str, path: &Path) -> Self {
        Self::check(path).arg("--kubeconfig").arg(plane.kubeconfig(user))
    }

    pub fn arg(mut self, argument: impl AsRef<std::ffi::OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    pub fn reading(self, stdin: PathBuf) -> Self {
        Self { stdin: Some(stdin), ..self }
    }

    /// The same job, expected to reject its input.
    pub fn rejecting(self) -> Self {
        Self { status: 1, ..self }
    }

    /// The wall time of one run, in seconds.
    pub fn once(&self) -> f64 {
        let command = self.copy_into(Command::new(self.command.get_program()));
        let start = Instant::now();
        self.finish(command);
        start.elapsed().as_secs_f64()
    }

    /// The median wall time, in seconds.
    pub fn seconds(&self) -> f64 {
        race([self])[0]
    }

    /// Runs it once under GNU time.
    pub fn usage(&self) -> Usage {
        let mut time = Command::new("time");
        time.args(["--format", "\n%M %P"]).arg(self.command.get_program());
        let printed = self.finish(self.copy_into(time));
        let figures = printed.lines().last().unwrap_or_default().trim_end_matches('%').split(' ');
        let figures: Vec<f64> = figures.map(|figure| figure.parse().unwrap_or(f64::NAN)).collect();
        Usage { megabytes: figures[0] * 1024.0 / 1e6, cores: figures[1] / 100.0 }
    }

    fn copy_into(&self, mut command: Command) -> Command {
        command.args(self.command.get_args());
        for (name, value) in self.command.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command.stdin(self.stdin.as_ref().map_or(Stdio::null(), |path| File::open(path).expect("the input").into()));
        command
    }

    /// Runs a command to its end, and returns its standard error.
    fn finish(&self, mut command: Command) -> String {
        let output = command.stdout(Stdio::null()).output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let errors = String::from_utf8_lossy(&output.stderr).into_owned();
        if output.status.code() != Some(self.status) {
            let again = command.stdout(Stdio::piped()).output().expect("it ran before");
            let report: String = String::from_utf8_lossy(&again.stdout).chars().take(2000).collect();
            panic!("{command:?} ends with {}:\n{errors}{report}", output.status);
        }
        errors
    }
}

/// The median wall times of jobs that take turns, so that a change in the machine's load falls on all alike.
pub fn race<const N: usize>(jobs: [&Job; N]) -> [f64; N] {
    let mut times = [const { Vec::new() }; N];
    let start = Instant::now();
    while start.elapsed() < if times[0].len() < 3 { LONGEST } else { SHORTEST } {
        jobs.iter().zip(&mut times).for_each(|(job, times)| times.push(job.once()));
    }
    times.map(|times| quantile(times, 0.5))
}

/// How long some work takes, in seconds.
pub fn timed(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

pub fn quantile(mut samples: Vec<f64>, share: f64) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() as f64 * share) as usize]
}
