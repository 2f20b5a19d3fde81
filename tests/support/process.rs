//! Processes and folders that never outlive this process, however it ends.
//!
//! Each is minded by a shell that reads from a pipe of ours. The pipe closes when we drop it, exit or are killed.

use std::{
    fs::{self, File},
    net::TcpListener,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering},
    },
};

/// Runs its arguments, prints their process id, and kills them when its standard input closes.
const SUPERVISE: &str = r#"
exec 3<&0
"$@" 3<&- </dev/null >&2 & child=$!
echo "$child"
exec >&-
(read -r _ <&3; kill -9 "$child") & watcher=$!
wait "$child"; status=$?
kill "$watcher" 2>/dev/null
exit "$status"
"#;

/// Removes a folder when its standard input closes, and again in case a dying process was still writing there.
const SWEEP: &str = r#"read -r _; rm -rf "$1"; (sleep 1; rm -rf "$1") &"#;

/// A running program, killed on drop.
pub struct Process {
    supervisor: Minder,
    id: u32,
    log: PathBuf,
}

impl Process {
    /// Starts the program of `command` with its arguments, environment and folder. Its output is appended to `log`.
    pub fn start(command: &Command, log: &Path) -> Self {
        let mut shell = Minder::shell(SUPERVISE);
        shell.arg(command.get_program()).args(command.get_args());
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => shell.env(name, value),
                None => shell.env_remove(name),
            };
        }
        if let Some(folder) = command.get_current_dir() {
            shell.current_dir(folder);
        }
        let output = File::options().create(true).append(true).open(log).expect("a log file");
        let mut supervisor = Minder(shell.stdout(Stdio::piped()).stderr(output).spawn().expect("sh"));
        let id = std::io::read_to_string(supervisor.0.stdout.take().expect("it was piped")).expect("a process id");
        Self { supervisor, id: id.trim().parse().expect("a process id"), log: log.into() }
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// Sends it a signal, such as `TERM`.
    pub fn signal(&self, name: &str) {
        let sent = Command::new("sh").args(["-c", r#"kill -s "$0" "$1""#, name, &self.id.to_string()]).status();
        assert!(sent.expect("sh").success(), "could not send {name} to process {}", self.id);
    }

    /// Its exit code, once it has ended.
    pub fn exit_code(&mut self) -> Option<i32> {
        self.supervisor.0.try_wait().expect("our own child").map(|status| status.code().unwrap_or(-1))
    }

    /// Panics, with the end of its log, if it has ended.
    #[track_caller]
    pub fn assert_running(&mut self) {
        if let Some(code) = self.exit_code() {
            let log = self.log();
            panic!("{} ends with exit code {code}:\n{}", self.log.display(), {
                &log[log.floor_char_boundary(log.len().saturating_sub(4000))..]
            });
        }
    }

    /// What it has printed so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).expect("the log file")).into_owned()
    }
}

/// A temporary folder, removed on drop, and also when it is held by a static.
pub struct Scratch {
    path: PathBuf,
    _sweeper: Minder,
}

impl Scratch {
    /// Makes an empty one.
    pub fn create() -> Self {
        let path = tempfile::Builder::new().prefix("syncgate-").tempdir().expect("a temporary folder").keep();
        let mut shell = Minder::shell(SWEEP);
        let sweeper = shell.arg(&path).stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("sh");
        Self { path, _sweeper: Minder(sweeper) }
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes a file, and the folders above it, and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path.join(name);
        fs::create_dir_all(path.parent().expect("it is inside the folder")).expect("a writable folder");
        fs::write(&path, content).expect("a writable folder");
        path
    }
}

struct Minder(Child);

impl Minder {
    fn shell(script: &str) -> Command {
        let mut shell = Command::new("sh");
        // In a process group of its own, so that it survives the Ctrl-C that ends us and can clean up.
        shell.args(["-c", script, "sh"]).stdin(Stdio::piped()).process_group(0);
        shell
    }
}

impl Drop for Minder {
    fn drop(&mut self) {
        // `wait` closes the pipe first.
        self.0.wait().ok();
    }
}

/// A loopback port that nothing listens on. It lies below the range that the kernel hands out and is never given twice,
/// so it stays free until a program binds it, and across that program's restart.
pub fn free_port() -> u16 {
    const FIRST: u32 = 10_000;
    const COUNT: u32 = 20_000;
    static NEXT: LazyLock<AtomicU32> = LazyLock::new(|| AtomicU32::new(fastrand::u32(..COUNT)));
    let mut ports = (0..COUNT).map(|_| (FIRST + NEXT.fetch_add(1, Ordering::Relaxed) % COUNT) as u16);
    ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).expect("a free port")
}
