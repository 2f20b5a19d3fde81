//! The command line, as a user meets it.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use syncgate::finding::Report;

use crate::support::{ADMIN, Check, ControlPlane, Scratch, Served, Verdict, syncgate};

const FORMATS: [&str; 7] = ["text", "json", "sarif", "junit", "tap", "github", "markdown"];

struct Finished {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Finished {
    #[track_caller]
    fn report(&self) -> Report {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no report: {}{}", self.stdout, self.stderr))
    }

    #[track_caller]
    fn files(&self) -> Vec<String> {
        self.report().objects.into_iter().map(|object| object.source.file).collect()
    }

    #[track_caller]
    fn could_not_work(&self, reason: &str) {
        assert!(self.code == 2 && self.stdout.is_empty() && self.stderr.contains(reason), "{}", self.stderr);
    }
}

fn command(folder: &Path, arguments: &str) -> Command {
    let mut command = syncgate();
    command.args(arguments.split(' ')).current_dir(folder).env_remove("CLICOLOR_FORCE");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn piped(folder: &Path, arguments: &str, input: &str) -> Finished {
    let mut child = command(folder, arguments).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Finished { code: output.status.code().unwrap(), stdout, stderr }
}

fn run(folder: &Scratch, arguments: &str) -> Finished {
    piped(folder.path(), arguments, "")
}

fn in_repository(arguments: &str) -> Finished {
    piped(Path::new("."), arguments, "")
}

fn folder_of(files: &[(&str, &str)]) -> Scratch {
    let folder = Scratch::create();
    files.iter().for_each(|(name, content)| _ = folder.write(name, content));
    folder
}

fn config_map(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n")
}

const WIDGET: &str = "apiVersion: example.com/v1\nkind: Widget\nmetadata:\n  name: a\n";

#[test]
fn the_example_is_accepted_offline_and_by_a_cluster() {
    let done = in_repository("check --offline --kubernetes-version 1.34 examples/shop");
    assert_eq!((done.code, &*done.stderr), (0, ""));
    assert_eq!(done.stdout, "accepted: 5 objects accepted (Kubernetes 1.34, offline)\n");
    Check::against(ControlPlane::shared(), ADMIN).run_path("examples/shop").is(Verdict::Accepted);
}

#[test]
fn the_broken_example_shows_every_fault_in_each_format() {
    for format in FORMATS.into_iter().filter(|format| !["json", "sarif"].contains(format)) {
        let done =
            in_repository(&format!("check --offline --kubernetes-version 1.34 -o {format} examples/shop-broken"));
        assert_eq!((done.code, &*done.stderr), (1, ""));
        insta::assert_snapshot!(format, done.stdout);
    }
}

#[test]
fn files_that_are_no_manifests_are_named_and_the_rest_is_checked() {
    let folder = folder_of(&[
        ("Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.0.0\n"),
        ("fine.yaml", &config_map("fine")),
        ("joined.yaml", &(config_map("first") + &config_map("second"))),
        ("tabs.yaml", &(config_map("tabs") + "data:\n\tkey: value\n")),
        ("template.yaml", &config_map("{{ .Release.Name }}")),
        ("values.yaml", "password: canary\n"),
    ]);
    let done = run(&folder, "check --offline --kubernetes-version 1.34 --no-render . absent.yaml");
    assert_eq!(done.code, 1);
    insta::assert_snapshot!("files", done.stdout);
}

#[test]
fn a_secrets_value_is_in_no_format() {
    let secret = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: ";
    let folder = folder_of(&[
        (
            "block.yaml",
            &format!("{secret}a\ndata:\n  key: canary!\nstringData:\n  pin: 7654321\n  pin: canary\n  n: 7654321\n"),
        ),
        (
            "flow.json",
            r#"{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "B"}, "stringData": {"a": "canary"}}"#,
        ),
        ("broken.yaml", &format!("{secret}c\nstringData:\n  key: canary: canary\n")),
        ("misplaced.yaml", &format!("{secret}d\n  key: canary\nstringdata: {{key: canary}}\n")),
    ]);
    for format in FORMATS {
        let done = run(&folder, &format!("check --offline -o {format} ."));
        let output = done.stdout + &done.stderr;
        assert!(done.code == 1 && !output.contains("canary") && !output.contains("7654321"), "{output}");
    }
}

#[test]
fn folders_are_read_in_order_without_hidden_folders_or_excluded_paths() {
    let names = ["b.yaml", "a/z.yml", "a/y.json", "c/tests/x.yaml", "c/values-dev.yaml", ".github/w.yaml", "notes.txt"];
    let folder = Scratch::create();
    (0..).zip(names).for_each(|(index, name)| _ = folder.write(name, config_map(&format!("n{index}"))));
    std::os::unix::fs::symlink("..", folder.path().join("a/loop")).unwrap();
    let files = |arguments: &str| run(&folder, &format!("check --offline -o json {arguments}")).files();
    assert_eq!(files(". b.yaml"), ["a/y.json", "a/z.yml", "b.yaml", "c/tests/x.yaml", "c/values-dev.yaml"]);
    assert_eq!(files("--exclude tests --exclude values-*.yaml --exclude ./a/ ."), ["b.yaml"]);
    assert_eq!(files("--exclude tests c/tests/x.yaml notes.txt .github"), ["notes.txt", ".github/w.yaml"]);
}

#[test]
fn the_exit_status_tells_the_verdict() {
    let check =
        |arguments: &str, input: &str| piped(Path::new("."), &format!("check --offline{arguments}"), input).code;
    let repeated = config_map("a") + "data: {}\ndata: {}\n";
    assert_eq!(check(" -", &config_map("a")), 0);
    assert_eq!(check("", &config_map("A")), 1);
    assert_eq!(check(" absent.yaml", ""), 1);
    assert_eq!(check("", WIDGET), 3);
    assert_eq!(check(" --allow-missing-schemas", WIDGET), 0);
    assert_eq!(check(" --skip Widget", &format!("{WIDGET}---\n{}", config_map("a"))), 0);
    assert_eq!(check(" --forbid Pod,ConfigMap", &config_map("a")), 1);
    assert_eq!(check("", &repeated), 0);
    assert_eq!(check(" --fail-on-warnings", &repeated), 1);
    assert_eq!(check(" --fail-on-warnings --waive repeated-key", &repeated), 0);
}

#[test]
fn what_stops_a_check_is_status_2_with_its_reason() {
    let folder = folder_of(&[("a.yaml", &config_map("a")), ("empty.yaml", "# nothing\n"), ("docs/a.txt", "")]);
    for (arguments, reason) in [
        ("check a.yaml", "--offline"),
        ("check --offline empty.yaml", "no objects"),
        ("check --offline docs", "no .yaml"),
        ("check --offline --context prod a.yaml", "cannot go with"),
        ("check --live a.yaml a.yaml", "--live needs --offline"),
        ("check --offline --live absent a.yaml", "--live absent"),
        ("check --offline --waive nonsense a.yaml", "not a finding code"),
        ("check --offline --exclude [ a.yaml", "cannot exclude"),
        ("check --offline --config absent.toml a.yaml", "absent.toml"),
        ("check --sync shop a.yaml", "--server"),
        ("report shop", "--server"),
    ] {
        run(&folder, arguments).could_not_work(reason);
    }
}

#[test]
fn flags_win_over_the_settings_file() {
    let settings = "offline = true\nkubernetes-version = \"1.31\"\nnamespace = \"filed\"\nforbid = [\"ConfigMap\"]\n";
    let folder = folder_of(&[("a.yaml", &config_map("a")), ("syncgate.toml", settings)]);
    let outcome = |flags: &str| {
        let report = run(&folder, &format!("check -o json a.yaml{flags}")).report();
        (report.kubernetes_version, report.objects[0].id.namespace.clone(), report.verdict)
    };
    assert_eq!(outcome(""), ("1.31".into(), "filed".into(), Verdict::Rejected));
    let overridden = outcome(" --kubernetes-version 1.33 -n flagged --forbid Pod");
    assert_eq!(overridden, ("1.33".into(), "flagged".into(), Verdict::Accepted));
    for flag in ["--offline=false", "--no-config", "--kubeconfig absent"] {
        run(&folder, &format!("check {flag} a.yaml")).could_not_work("no cluster");
    }
}

#[test]
fn a_settings_file_names_paths_from_its_own_folder() {
    let read = |name: &str| std::fs::read_to_string(Path::new("examples/shop").join(name)).unwrap();
    let settings = "offline = true\nlive = [\"crds\"]\n";
    let folder = folder_of(&[
        ("ci/check.toml", settings),
        ("ci/crds/a.yaml", &read("crd.yaml")),
        ("a.yaml", &read("cache.yaml")),
    ]);
    assert_eq!(run(&folder, "check --offline a.yaml").code, 3);
    assert_eq!(run(&folder, "check --config ci/check.toml a.yaml").code, 0);
}

#[test]
fn a_settings_file_cannot_redirect_a_check() {
    for (settings, reason) in [
        ("server = \"https://127.0.0.1:1\"", "only as the flag --server"),
        ("token-file = \"token\"", "only as the flag --token-file"),
        ("kubeconfig = \"config\"", "only as the flag --kubeconfig"),
        ("as = \"admin\"", "only as the flag --as"),
        ("schema-location = [\"http://127.0.0.1:1/\"]", "pass --config"),
        ("\nskipp = []", "line 2: unknown field `skipp`"),
        ("kubernetes-version = 1.30", "in quotes"),
    ] {
        let folder = folder_of(&[("a.yaml", &config_map("a")), ("syncgate.toml", settings)]);
        run(&folder, "check --offline a.yaml").could_not_work(reason);
    }
}

#[test]
fn against_a_cluster_the_default_namespace_is_the_contexts() {
    let plane = ControlPlane::shared();
    let namespace = plane.namespace("context");
    let folder = folder_of(&[("a.yaml", &config_map("a"))]);
    let mut kubeconfig = crate::support::document(&std::fs::read_to_string(plane.kubeconfig(ADMIN)).unwrap());
    kubeconfig["contexts"][0]["context"]["namespace"] = namespace.as_str().into();
    folder.write("kubeconfig", kubeconfig.to_string());
    let report = run(&folder, "check --kubeconfig kubeconfig -o json a.yaml").report();
    assert_eq!(
        (&report.objects[0].id.namespace, report.verdict, report.offline),
        (&namespace, Verdict::Accepted, false)
    );

    let as_stranger = run(&folder, "check --kubeconfig kubeconfig --as stranger -o json a.yaml").report();
    assert_eq!(as_stranger.objects[0].findings[0].code, crate::support::Code::Forbidden);
    assert_eq!(run(&folder, "check --kubeconfig kubeconfig --as stranger --as-group system:masters a.yaml").code, 0);
}

#[test]
fn through_a_server_the_report_is_the_same_and_can_be_fetched_again() {
    let plane = ControlPlane::shared();
    let served = Served::start(plane, &[]);
    let folder = folder_of(&[("a.yaml", &(config_map("a") + "data:\n  port: 80\n"))]);
    let remote = served.flags(ADMIN).join(" ");
    let direct = run(&folder, &format!("check a.yaml absent.yaml --kubeconfig {}", plane.kubeconfig(ADMIN).display()));
    let through = run(&folder, &format!("check a.yaml absent.yaml --sync shop {remote}"));
    assert!(direct.stdout.contains("6 |   port: 80") && direct.stdout.contains("absent.yaml"), "{}", direct.stdout);
    assert_eq!((through.code, through.stdout), (1, direct.stdout));

    let fetched = run(&folder, &format!("report shop -o json {remote}"));
    assert_eq!((fetched.code, fetched.files()), (1, vec!["a.yaml".into()]));
}

#[test]
fn a_closed_pipe_keeps_the_exit_status_and_prints_nothing() {
    let mut child = command(Path::new("."), "check --offline").spawn().unwrap();
    drop(child.stdout.take());
    child.stdin.take().unwrap().write_all(config_map("A").as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(1), Vec::new()));
}

#[test]
fn codes_are_explained_and_completions_printed() {
    insta::assert_snapshot!("explain", in_repository("explain lost-object").stdout);
    assert_eq!(in_repository("explain").stdout.lines().count(), crate::support::Code::ALL.len());
    assert!(in_repository("completions bash").stdout.contains("--kubernetes-version"));
}

#[test]
fn the_manual_names_every_flag_of_check() {
    let (help, manual) = (in_repository("check --help").stdout, std::fs::read_to_string("docs/cli.md").unwrap());
    let flags: Vec<_> = regex::Regex::new("--[a-z-]+").unwrap().find_iter(&help).map(|flag| flag.as_str()).collect();
    assert!(flags.contains(&"--offline"));
    flags.iter().for_each(|flag| assert!(manual.contains(flag), "docs/cli.md lacks {flag}"));
}
