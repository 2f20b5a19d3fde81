//! The reader against the real kubectl: the same files must give the same objects, or be refused by both.

use std::process::Command;

use serde_json::Value;
use syncgate::finding::Finding;
use syncgate::manifest::{self, Source};

use crate::support::{Scratch, kubectl, test_count, test_seed};

/// The objects of a file, or `None` if it is refused.
type Outcome = Option<Vec<Value>>;

/// Files name their objects' kind `KIND`. It is replaced by one that tells which file an object came from.
fn numbered(file: &str, index: usize) -> String {
    file.replace("KIND", &format!("K{index}"))
}

/// What kubectl makes of each file, in one run.
fn theirs(files: &[String]) -> Vec<Outcome> {
    let folder = Scratch::create();
    for (index, file) in files.iter().enumerate() {
        folder.write(&format!("f{index}.yaml"), numbered(file, index));
    }
    let mut command = Command::new(kubectl());
    command.args(["patch", "--kubeconfig=/dev/null", "--local", "--type=merge", "-p={}"]);
    command.args(["--output=jsonpath={@}{'\\n'}", "-f", "."]);
    let output = command.current_dir(folder.path()).output().unwrap();
    let mut outcomes = vec![Some(Vec::new()); files.len()];
    for line in String::from_utf8(output.stdout).unwrap().lines().filter(|line| line.starts_with('{')) {
        let object: Value = serde_json::from_str(line).unwrap();
        let digits: String = object["kind"].as_str().unwrap()[1..].chars().take_while(char::is_ascii_digit).collect();
        outcomes[digits.parse::<usize>().unwrap()].as_mut().unwrap().push(object);
    }
    let errors = String::from_utf8_lossy(&output.stderr);
    for refused in regex::Regex::new(r"\bf(\d+)\.yaml").unwrap().captures_iter(&errors) {
        outcomes[refused[1].parse::<usize>().unwrap()] = None;
    }
    outcomes
}

fn ours(file: &str, index: usize) -> Result<Vec<Value>, String> {
    let reading = manifest::read(&[Source::new("file.yaml", numbered(file, index).into())], |_, value| value);
    let findings = reading.objects.iter().flat_map(|(object, _)| &object.findings).chain(&reading.findings);
    // kubectl misses an `apiVersion` only once it has a cluster to look the kind up in.
    let is_refusal = |finding: &&Finding| finding.is_error() && finding.field != Some("apiVersion".into());
    if let Some(refusal) = findings.into_iter().find(is_refusal) {
        return Err(refusal.message.clone());
    }
    reading.objects.iter().for_each(|(object, value)| assert_eq!(&object.value(), value));
    Ok(reading.objects.into_iter().map(|(_, value)| value).collect())
}

fn differences(files: &[String]) -> Vec<String> {
    let theirs = theirs(files);
    assert!(theirs.iter().flatten().any(|objects| !objects.is_empty()), "kubectl read nothing");
    let compare = |(index, (file, theirs)): (usize, (&String, Outcome))| {
        let ours = ours(file, index);
        let show = |objects: Vec<Value>| Value::from(objects).to_string();
        (ours.as_ref().ok() != theirs.as_ref())
            .then(|| format!("{file:?}\n  kubectl:  {:?}\n  syncgate: {:?}", theirs.map(show), ours.map(show)))
    };
    files.iter().zip(theirs).enumerate().filter_map(compare).collect()
}

#[track_caller]
fn assert_same(files: impl IntoIterator<Item = String>) {
    let files: Vec<_> = files.into_iter().collect();
    let differences = differences(&files);
    assert!(differences.is_empty(), "{} of {} differ:\n{}", differences.len(), files.len(), differences.join("\n"));
}

fn object(body: &str) -> String {
    format!("apiVersion: v1\nkind: KIND\n{body}")
}

/// Up to `most` pieces, joined.
fn joined(random: &mut fastrand::Rng, pieces: &[&str], most: usize) -> String {
    (0..random.usize(1..=most)).map(|_| *random.choice(pieces).unwrap()).collect()
}

#[test]
fn scalars_get_the_types_that_kubectl_gives_them() {
    let words = "y Y yes yEs YES n No off OFF oFF on true True tRue ~ null Null nULL = << .inf -.INF +.inf .nan .NaN inf \
        nan -inf +infinity 2025-03-04 2025-03-04T05:06:07Z 12:30:45 1.2.3 1.10 1e3 1e21 1e-7 1234e567 12345e6 0644 0o644 \
        0189 0x1F 0b101 0b-1 -0b11 1_000 -0 -0.0 1.0 100000.0 1234567.0 3.14159265358979 1e40 9223372036854775807 \
        -9223372036854775808 -9223372036854775809 18446744073709551616 \
        1.234567890123456789e18";
    let pieces = ["0", "0", "1", "7", "9", "25", "_", ".", ".", "e", "E", "+", "-", "x", "o", "b", "F", "0x", "0b"];
    let mut random = fastrand::Rng::with_seed(test_seed());
    let made = (0..test_count(400)).map(|_| joined(&mut random, &pieces, 5));
    let scalars: Vec<String> = words.split(' ').map(Into::into).chain(made).collect();
    assert_same(
        scalars.iter().flat_map(|text| [object(&format!("a: {text}\n")), object(&format!("a:\n  {text}: b\n"))]),
    );
}

#[test]
fn tags_are_honoured_as_kubectl_honours_them() {
    let tags = ["!", "!own", "!!str", "!!int", "!!float", "!!bool", "!!null", "!!binary", "!!timestamp", "!!map"];
    let values = ["", "1", "'1'", "1.5", "yes", "~", "aGk=", "/w==", "aGk", "2025-03-04", "[1]", "{b: 1}", "|\n  aGk="];
    assert_same(tags.iter().flat_map(|tag| values.map(|value| object(&format!("a: {tag} {value}\n")))));
}

#[test]
fn anchors_merges_and_repeated_keys_give_kubectls_values() {
    let bodies = [
        "a: &x {b: 1}\nc: *x",
        "a: &x {b: 1}\nc: {<<: *x, b: 2}",
        "a: &x {b: 1}\nc: {b: 2, <<: *x}",
        "a: &x {b: 1}\nb: &y {b: 2, c: 3}\nc: {<<: [*x, *y]}",
        "a: &x {b: 1}\nb: &y {b: 2}\nc: {<<: *x, <<: *y}",
        "a: &x {b: 1}\nb: &y {<<: *x, c: 2}\nc: {<<: *y}",
        "a: &x [{b: 1}]\nc: {<<: *x}",
        "a: {'<<': {b: 1}}",
        "a: {!!merge <<: {b: 1}}",
        "a: {<<: []}",
        "a: {<<: [1]}",
        "a: {<<: ~}",
        "a: &x 1\nb: &x 2\nc: *x",
        "a: &x k\n*x : 2",
        "a: &x [*x]",
        "a: *x",
        "a: {b: 1}\na: {c: 2}",
        "a: {[b]: 1}",
        "a: {{ b }}",
    ];
    assert_same(bodies.map(object));
}

#[test]
fn metadata_of_the_wrong_type_is_refused_as_kubectl_refuses_it() {
    let fields = ["name", "namespace", "generation", "creationTimestamp", "finalizers", "ownerReferences", "other"];
    let values =
        ["1", "1.5", "a", "true", "[a]", "[1]", "[{uid: 1}]", "[{controller: on}]", "{a: b}", "2025-03-04T05:06:07Z"];
    let typed = fields.iter().flat_map(|field| values.map(|value| format!("{{{field}: {value}}}")));
    let others = ["3", "[]", "{labels: {a: 1}}", "{labels: [a]}", "{annotations: {a: no}}", "{annotations: {a: ~}}"];
    assert_same(typed.chain(others.map(Into::into)).map(|metadata| object(&format!("metadata: {metadata}"))));
}

#[test]
fn files_are_cut_into_documents_where_kubectl_cuts_them() {
    let pieces = [
        "apiVersion: v1\nkind: KIND\n",
        "apiVersion: v1\r\nkind: KIND\r\na: |\r\n  b\r\n",
        "kind: KIND\na: |+\n  b\n",
        "{\"apiVersion\": \"v1\", \"kind\": \"KIND\", \"a\": [1.0, 1e3, -2, null, true, \"\\u00e9\\n\"]}",
        "{\"kind\": \"KIND\"}\n",
        "{kind: KIND}\n",
        "---\n",
        "---\n",
        "---\r\n",
        "--- # note\n",
        "---#note\n",
        "--- a\n",
        "----\n",
        "...\n",
        "# note\n",
        "\n",
        "null\n",
    ];
    let mut random = fastrand::Rng::with_seed(test_seed());
    assert_same((0..test_count(600)).map(|_| joined(&mut random, &pieces, 5)));
}

#[test]
fn lists_and_json_are_read_as_kubectl_reads_them() {
    let files = [
        "apiVersion: v1\nkind: List\nitems: [{apiVersion: v1, kind: KIND}, {apiVersion: v2, kind: KIND, a: 1}]",
        "apiVersion: v1\nkind: KINDList\nitems: [{a: 1}, {apiVersion: v2, kind: KIND}]",
        "apiVersion: v1\nkind: List\nitems: [&a {apiVersion: v1, kind: KIND}, *a, {<<: *a, b: 1}]",
        "apiVersion: v1\nkind: List\nitems: []",
        "apiVersion: v1\nkind: List\nitems:",
        "apiVersion: v1\nkind: List\nitems: 3",
        "apiVersion: v1\nkind: List\nitems: [3]",
        "items: [{apiVersion: v1, kind: KIND}]",
        r#"[{"apiVersion": "v1", "kind": "KIND"}]"#,
        r#"{"kind": "KIND", "a": "\ud83d\ude42 \ud800 \/ \"\\", "a\u0062": 1e21, "c": 1, "c": -0}"#,
        "{\n\t\"kind\"\n\t:\t\"KIND\",\r\n\"a\": \"\u{7f}\"}",
        r#"{"kind": "KIND", "a": 1e999}"#,
        r#"{"kind": "KIND", "a": [1,],}"#,
        r#"{"kind": "KIND""#,
    ];
    assert_same(files.map(Into::into));
}

#[test]
fn odd_yaml_is_read_as_kubectl_reads_it() {
    let pieces = [
        "a",
        "b",
        "c d",
        ": ",
        ": ",
        ":",
        "- ",
        "-",
        "\n",
        "\n",
        "\n  ",
        "\n  ",
        "\n    ",
        " ",
        "\t",
        "[",
        "]",
        "{",
        "}",
        ", ",
        ",",
        "\"",
        "'",
        "\"q\"",
        "'q'",
        "#",
        " # c",
        "|",
        ">",
        "|-\n  ",
        ">\n  ",
        "? ",
        "?",
        "&x ",
        "*x",
        "\\",
        "\\'",
        "/",
        "%",
        "@",
        "é",
        "[a]",
        "{a: b}",
        "http://h:1/p?q",
        "\u{a0}",
    ];
    let mut random = fastrand::Rng::with_seed(test_seed());
    let frames =
        ["z: @\n", "z:\n  - @\n  - w\n", "z: [@]\n", "z:\n  k: v@\nw: 1\n", "z: \"@\"\n", "z: |\n  t@\nw: 1\n"];
    let made = |_| object(&random.choice(frames).unwrap().replace('@', &joined(&mut random, &pieces, 4)));
    // The manual lists these as read differently: `[?a]`, and a `|` or `>` that starts a line.
    let known = regex::Regex::new(r"(?s)[\[{](.*[\s,\[{])?\?\S|\n *[|>]").unwrap();
    assert_same((0..test_count(600)).map(made).filter(|file| !known.is_match(file)));
}

#[test]
fn yaml_that_libraries_disagree_on_is_read_as_kubectl_reads_it() {
    let bodies = [
        "a: \"b\"#note\nc: [d]#note\ne: |#note\n  f\n",
        "a: \"it\\'s \\\\' \\'so\\'\"\nb: 1",
        "a: [cat, -, _]",
        "a: [echo, done:]\nb: {c:, d: e}",
        "a: [--listen, :8080]",
        "a: [http://h/p?q]",
        "a: \"\\/\"",
        "a: \"\\ud83d\\ude42\"",
        "a: [b,\nc]\nd: \"e\nf\"",
        "a: b\n\t\nc: d",
        "a: b\n \t\nc: d",
        "a: 'b'\n \t# note\nc: d",
        "a:\n-\tb",
        "a:\tb\t# note",
        "a: |\n  \tb",
        "a: |2\n  \tb",
        "a: |\n  b\n  \tc\n",
        "a: |\n  b\n\tc\n",
        "a: |\n  b",
        "a: &b.c d",
        "a: b\u{2028}c",
        "a: \"b\u{2028}c\"",
        "a: \"\u{1}\"",
        "# \u{7f}",
        "a: b\n%YAML 1.1\n---\n",
        "a: b\n---\n%YAML 1.1\n---\n",
        "a: b\n---\n\u{FEFF}apiVersion: v1\nkind: KIND\n",
        "a: b\n---\n# Source: a.yaml\n\u{FEFF}kind: KIND\n",
        "a: b\n\u{FEFF}---\nkind: KIND\n",
        "a: b\r---\rkind: KIND\r",
    ];
    assert_same(bodies.map(object));
}
