//! Running the `syncgate` binary, and asserting on its report.

use std::{
    ffi::OsStr,
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::LazyLock,
};

use syncgate::finding::{Code, Finding, ObjectReport, Report, Verdict};

use super::ControlPlane;

/// The path of the `syncgate` binary. Cargo builds none for an example, so there it is the example itself, whose `main`
/// must hand any arguments to `syncgate::cli::run`. `SYNCGATE_TEST_BINARY` names another build to run instead.
pub fn binary() -> &'static Path {
    static BINARY: LazyLock<PathBuf> = LazyLock::new(|| {
        let named = std::env::var_os("SYNCGATE_TEST_BINARY").or(option_env!("CARGO_BIN_EXE_syncgate").map(Into::into));
        named.map_or_else(|| std::env::current_exe().expect("our own path"), PathBuf::from)
    });
    &BINARY
}

/// The `syncgate` binary, cut off from the user's own clusters, proxies and settings.
pub fn syncgate() -> Command {
    let mut command = Command::new(binary());
    for (name, _) in std::env::vars_os() {
        let upper = name.to_string_lossy().to_uppercase();
        let is_setting = ["SYNCGATE_", "KUBERNETES_", "GITHUB_"].iter().any(|prefix| upper.starts_with(prefix));
        if is_setting || upper.ends_with("_PROXY") {
            command.env_remove(name);
        }
    }
    command.env("KUBECONFIG", "/nonexistent/kubeconfig");
    command
}

/// One `syncgate check --output json`.
pub struct Check(Command);

impl Check {
    /// A check with no target yet, for `--server`.
    pub fn command() -> Self {
        let mut command = syncgate();
        command.args(["check", "--output", "json"]);
        Self(command)
    }

    /// An offline check.
    pub fn offline() -> Self {
        Self::command().args(["--offline"])
    }

    /// A check against a control plane, as a user.
    pub fn against(plane: &ControlPlane, user: &str) -> Self {
        Self::command().args([OsStr::new("--kubeconfig"), plane.kubeconfig(user).as_os_str()])
    }

    /// Adds arguments.
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.0.args(arguments);
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.0.env(name, value);
        self
    }

    /// Checks manifests, given on standard input.
    #[track_caller]
    pub fn run(self, manifests: &str) -> Run {
        Run::of(&mut self.args(["-"]).0, manifests)
    }

    /// Checks a file or folder.
    #[track_caller]
    pub fn run_path(self, path: impl AsRef<Path>) -> Run {
        Run::of(&mut self.args([path.as_ref()]).0, "")
    }
}

/// A finished check.
#[derive(Debug)]
pub struct Run {
    /// The exit code.
    pub code: i32,
    /// Standard output.
    pub stdout: String,
    /// Standard error.
    pub stderr: String,
    /// The report.
    pub report: Report,
}

impl Run {
    #[track_caller]
    fn of(command: &mut Command, input: &str) -> Self {
        let command = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().expect("syncgate starts");
        let mut stdin = child.stdin.take().expect("it was piped");
        let output = std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input.as_bytes()));
            child.wait_with_output().expect("our own child")
        });
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        match serde_json::from_str(&stdout) {
            Ok(report) => Self { code: output.status.code().unwrap_or(-1), stdout, stderr, report },
            Err(error) => panic!("syncgate gave no report ({}; {error}):\n{stdout}{stderr}", output.status),
        }
    }

    /// Asserts the verdict of the whole sync, and the exit code that goes with it.
    #[track_caller]
    pub fn is(&self, verdict: Verdict) -> &Self {
        let code = match verdict {
            Verdict::Accepted => 0,
            Verdict::Rejected | Verdict::Unsafe => 1,
            Verdict::Unverified => 3,
        };
        assert_eq!((self.report.verdict, self.code), (verdict, code), "{}{}", self.stdout, self.stderr);
        self
    }

    /// The first object of this kind and name.
    #[track_caller]
    pub fn object(&self, kind: &str, name: &str) -> Outcome<'_> {
        Outcome::of(&self.report, kind, name)
    }
}

/// One object's outcome. Its assertions chain.
#[derive(Clone, Copy, Debug)]
pub struct Outcome<'a>(pub &'a ObjectReport);

impl<'a> Outcome<'a> {
    /// The first object of this kind and name in any report.
    #[track_caller]
    pub fn of(report: &'a Report, kind: &str, name: &str) -> Self {
        match report.objects.iter().find(|object| object.id.kind == kind && object.id.name == name) {
            Some(object) => Self(object),
            None => panic!("no {kind} {name} in {report:#?}"),
        }
    }

    /// Asserts its verdict.
    #[track_caller]
    pub fn is(self, verdict: Verdict) -> Self {
        assert_eq!(self.0.verdict, verdict, "{self}");
        self
    }

    /// Asserts a finding with this code at this field. An empty field means that the finding names none.
    #[track_caller]
    pub fn has(self, code: Code, field: &str) -> Self {
        let found = self.with_code(code).any(|finding| finding.field.clone().unwrap_or_default().to_string() == field);
        assert!(found, "expected {code} at {field:?}: {self}");
        self
    }

    /// Asserts a finding with this code from this webhook, policy, quota or stage.
    #[track_caller]
    pub fn has_by(self, code: Code, by: &str) -> Self {
        assert!(self.with_code(code).any(|finding| finding.by == by), "expected {code} by {by}: {self}");
        self
    }

    /// Asserts a finding with this code whose message holds this text.
    #[track_caller]
    pub fn says(self, code: Code, text: &str) -> Self {
        let found = self.with_code(code).any(|finding| finding.message.contains(text));
        assert!(found, "expected {code} saying {text:?}: {self}");
        self
    }

    /// Asserts that no finding has this code.
    #[track_caller]
    pub fn lacks(self, code: Code) -> Self {
        assert!(self.with_code(code).next().is_none(), "expected no {code}: {self}");
        self
    }

    fn with_code(self, code: Code) -> impl Iterator<Item = &'a Finding> {
        self.0.findings.iter().filter(move |finding| finding.code == code)
    }
}

impl std::fmt::Display for Outcome<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} is {}", self.0.id, self.0.verdict.name())?;
        self.0.findings.iter().try_for_each(|Finding { severity, code, by, field, message, .. }| {
            write!(f, "\n  {severity:?} {code} by {by} at [{}]: {message}", field.clone().unwrap_or_default())
        })
    }
}
