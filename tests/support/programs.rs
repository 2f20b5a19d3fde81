//! The outside programs that tests run, installed on first use.

use std::{
    env,
    fs::{self, File},
    io::ErrorKind,
    path::{Path, PathBuf},
    process::Command,
};

const KUBERNETES: &str = "1.34.3";
const ETCD: &str = "etcd=3.4.16";

/// The Kubernetes release under test: `SYNCGATE_TEST_KUBERNETES`, or the pinned one.
pub fn kubernetes_release() -> String {
    env::var("SYNCGATE_TEST_KUBERNETES").unwrap_or_else(|_| KUBERNETES.into())
}

/// The path of the program `name`: from `KUBEBUILDER_ASSETS` if it is there, and otherwise from the conda-forge package
/// `pin`, such as `kustomize=5.8.1`.
pub fn program(pin: &str, name: &str) -> PathBuf {
    let given = env::var_os("KUBEBUILDER_ASSETS").map(|folder| Path::new(&folder).join(name));
    given.filter(|path| path.is_file()).unwrap_or_else(|| installed(pin, name))
}

/// `kube-apiserver` or `kube-controller-manager` of a release. `None` is the release under test. A release that is
/// asked for by number is never taken from `KUBEBUILDER_ASSETS`, which may hold any.
pub fn kubernetes_program(release: Option<&str>, name: &str) -> PathBuf {
    match release.map(String::from).or_else(|| env::var("SYNCGATE_TEST_KUBERNETES").ok()) {
        Some(release) => installed(&format!("kubernetes-server={release}"), name),
        None => program(&format!("kubernetes-server={KUBERNETES}"), name),
    }
}

/// The path of kubectl.
pub fn kubectl() -> PathBuf {
    program(&format!("kubernetes-client={KUBERNETES}"), "kubectl")
}

pub(super) fn etcd() -> PathBuf {
    program(ETCD, "etcd")
}

fn installed(pin: &str, name: &str) -> PathBuf {
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    let cache = cache.unwrap_or_else(env::temp_dir).join("syncgate-tests");
    let prefix = cache.join(pin.replace('=', "-"));
    let complete = prefix.join(".complete");
    if !complete.exists() {
        fs::create_dir_all(&cache).expect("a cache folder");
        let lock = File::create(cache.join("lock")).expect("a lock file");
        lock.lock().expect("the cache's lock");
        if !complete.exists() {
            install(pin, name, &prefix);
            File::create(complete).expect("a writable cache");
        }
    }
    let path = prefix.join("bin").join(name);
    assert!(path.is_file(), "the package {pin} has no program {name}");
    path
}

fn install(pin: &str, name: &str, prefix: &Path) {
    eprintln!("installing {pin} from conda-forge into {}", prefix.display());
    // What an interrupted installation left.
    fs::remove_dir_all(prefix).ok();
    for installer in ["micromamba", "mamba", "conda"] {
        let mut command = Command::new(installer);
        command.args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"]);
        match command.arg(prefix).arg(pin).output() {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => panic!("could not run {installer}: {error}"),
            Ok(output) if output.status.success() => return,
            Ok(output) => panic!("{installer} could not install {pin}:\n{}", String::from_utf8_lossy(&output.stderr)),
        }
    }
    panic!(
        "{name} is needed. Put micromamba, mamba or conda on PATH to have {pin} installed from conda-forge, \
         or set KUBEBUILDER_ASSETS to a folder that holds {name}."
    );
}
