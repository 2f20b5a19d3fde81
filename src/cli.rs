//! The command line: arguments and files in, a rendered report and an exit status out.

mod argocd;
mod check;
mod explain;
mod input;
mod plugin;
mod progress;
mod renderer;
mod settings;

use std::io::{self, BufWriter, StdoutLock, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;
use clap::{CommandFactory, Parser};

use crate::finding::{Code, Report, Verdict};
use crate::manifest::Source;
use crate::render::{self, Format};
use crate::server::{self, client::Client};

/// The exit status when syncgate could not work at all. clap uses the same for bad flags.
const CANNOT_WORK: u8 = 2;

/// Tells you before the apply everything a Kubernetes cluster would refuse in a sync.
#[derive(Parser)]
#[command(name = "syncgate", version)]
enum Command {
    /// Check manifests as one sync, against a cluster or offline. Nothing is written to the cluster.
    #[command(after_help = "Exit status: 0 accepted, 1 rejected or unsafe, 2 could not work, 3 unverified.")]
    Check(Box<check::Args>),
    /// Serve the sync API and the admission webhook.
    Serve(Box<server::Args>),
    /// Print the last report of a sync that a server holds.
    #[command(mut_arg("server", |server| server.required(true)))]
    Report {
        /// The name of the sync.
        name: String,
        #[command(flatten)]
        output: Output,
        #[command(flatten)]
        remote: Remote,
    },
    /// Say what a finding's code means, or list all codes.
    Explain {
        /// A code, such as unknown-field.
        code: Option<Code>,
    },
    /// Print a completion script for a shell.
    Completions {
        /// The shell.
        shell: clap_complete::Shell,
    },
}

#[derive(clap::Args)]
struct Output {
    /// The form of the report.
    #[arg(short = 'o', long = "output", value_name = "FORMAT", default_value = "text")]
    format: Format,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Through a syncgate server")]
struct Remote {
    /// The URL of a running `syncgate serve`.
    #[arg(long, value_name = "URL", requires = "token_file")]
    server: Option<String>,
    /// The CA of the server's certificate [default: the system's].
    #[arg(long, value_name = "FILE", requires = "server")]
    server_ca: Option<PathBuf>,
    /// A file that holds your bearer token for the cluster.
    #[arg(long, value_name = "FILE", requires = "server")]
    token_file: Option<PathBuf>,
}

/// Runs the command that the arguments name.
pub fn run() -> ExitCode {
    Command::parse().run().unwrap_or_else(|error| {
        let message = format!("{error:#}");
        let lines: Vec<_> = message.lines().map(render::harmless).collect();
        let _ = writeln!(io::stderr(), "error: {}", lines.join("\n  "));
        CANNOT_WORK.into()
    })
}

impl Command {
    fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Check(args) => return check::run(*args),
            Self::Report { name, output, remote } => {
                let report = block_on(async { remote.client()?.report(&name).await })?;
                return output.finish(&report, &[]);
            }
            Self::Serve(args) => block_on(server::serve(*args))?,
            Self::Explain { code } => print(|out| explain::write(code, out))?,
            Self::Completions { shell } => {
                // The generator panics if it cannot write, so it does not get the pipe.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "syncgate", &mut script);
                print(|out| out.write_all(&script))?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Output {
    /// Prints the report, and gives the exit status of its verdict.
    fn finish(&self, report: &Report, sources: &[Arc<Source>]) -> anyhow::Result<ExitCode> {
        let colour = anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
        print(|out| render::write(self.format, report, sources, colour, out))?;
        Ok(status_of(report.verdict))
    }

    /// The same for a plugin, which reports on standard error, and only if it has found something.
    fn finish_aside(&self, report: &Report, sources: &[Arc<Source>]) -> ExitCode {
        if report.all_findings().next().is_some() {
            // With standard error closed there is nobody to tell, and the status still stands.
            let _ = render::write(self.format, report, sources, false, &mut BufWriter::new(io::stderr().lock()));
        }
        status_of(report.verdict)
    }
}

fn status_of(verdict: Verdict) -> ExitCode {
    ExitCode::from(match verdict {
        Verdict::Accepted => 0,
        Verdict::Rejected | Verdict::Unsafe => 1,
        Verdict::Unverified => 3,
    })
}

impl Remote {
    fn client(&self) -> anyhow::Result<Client> {
        let (url, token_file) =
            self.server.as_ref().zip(self.token_file.as_ref()).context("--server and --token-file are needed")?;
        Client::new(url, self.server_ca.as_deref(), token_file)
    }
}

/// Writes to standard output through a buffer. A reader that has seen enough, such as `head`, is no error.
fn print(write: impl FnOnce(&mut BufWriter<StdoutLock>) -> io::Result<()>) -> anyhow::Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Runtime::new().context("cannot start the async runtime")?;
    let outcome = runtime.block_on(work);
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    outcome
}
