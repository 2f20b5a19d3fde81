//! What the reader reports. That its values are kubectl's is tested against kubectl, in the integration suite.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::*;

fn read_named(name: &str, bytes: impl Into<Vec<u8>>) -> Reading<Value> {
    read(&[Source::new(name, bytes.into())], |_, value| value)
}

fn read_text(text: &str) -> Reading<Value> {
    read_named("file.yaml", text)
}

fn config_map(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n")
}

fn names(reading: &Reading<Value>) -> Vec<(&str, u32)> {
    reading.objects.iter().map(|(object, _)| (&*object.id.name, object.location().line)).collect()
}

/// Each finding as `code field line:column`.
fn outline(findings: &[Finding]) -> Vec<String> {
    let one = |finding: &Finding| {
        let field = finding.field.as_ref().map(|field| format!(" {field}")).unwrap_or_default();
        format!("{}{field} {}:{}", finding.code, finding.line.unwrap(), finding.column.unwrap())
    };
    findings.iter().map(one).collect()
}

fn located(object: &Object, code: Code, field: &str) -> (u32, u32) {
    let mut findings = [Finding::new(code, "").at(field)];
    object.locate(&mut findings);
    (findings[0].line.unwrap(), findings[0].column.unwrap())
}

#[test]
fn encodings_and_line_endings_change_nothing() {
    let text = format!("{}data:\n  text: |\n    grüß\n    dich\n---\n{}", config_map("a"), config_map("b"));
    let marked = format!("\u{FEFF}{}", text.replace('\n', "\r\n"));
    let utf16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
    for bytes in [text.clone().into(), marked.clone().into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        let reading = read_named("file.yaml", bytes);
        assert_eq!(names(&reading), [("a", 1), ("b", 10)]);
        assert_eq!(reading.objects[0].1["data"], json!({"text": "grüß\ndich\n"}));
    }
    assert_eq!(read_named("file.yaml", b"apiVersion: v1\nkind: A\na: caf\xE9").objects[0].1["a"], "caf\u{FFFD}");
}

#[test]
fn a_broken_document_costs_only_itself() {
    let reading = read_text(&format!("{}---\nkind: A\ndata:\n\tkey: 1\n---\n{}", config_map("a"), config_map("b")));
    assert_eq!(names(&reading), [("a", 1), ("b", 10)]);
    assert_eq!((reading.findings[0].code, reading.findings[0].line), (Code::UnreadableFile, Some(8)));
    assert_eq!(reading.findings[0].file.as_deref(), Some("file.yaml"));

    let stream = read_text("{\"kind\": \"A\"}\n{\"kind\": \"B\"}\n{\"kind\":\n  oops}");
    assert_eq!((stream.objects.len(), outline(&stream.findings)), (2, vec!["unreadable-file 4:3".into()]));
}

#[test]
fn lost_objects_are_reported_apart_from_the_object_that_is_read() {
    let (first, second) = (config_map("first"), config_map("second"));
    let item = |text: &str| text.replace('\n', "\n  ");
    for (text, kept, lost) in [
        (format!("{first}{second}"), "second", "lost-object 5:1"),
        (format!("{first}...\n# note\n{second}"), "first", "lost-object 7:1"),
        (format!("kind: List\nitems:\n- {}{}", item(&first), item(&second)), "second", "lost-object 7:3"),
        (format!("{first}items: []\n---\n{second}"), "second", "lost-object 5:1"),
        (format!("{first}---\n{second}").replace('\n', "\r"), "first", "lost-object 1:60"),
    ] {
        let reading = read_text(&text);
        assert_eq!(outline(&reading.findings), [lost], "{text}");
        let [(object, _)] = &reading.objects[..] else { panic!("{text}") };
        assert_eq!((&*object.id.name, &object.findings[..]), (kept, &[][..]));
    }
}

#[test]
fn a_repeated_key_is_a_warning_and_an_overridden_merge_is_not() {
    let reading = read_text(&(config_map("a") + "a: &a {b: 1}\nc: {<<: *a, b: 2}\nd:\n- e: 1\n  e: 2\n"));
    assert_eq!(outline(&reading.objects[0].0.findings), ["repeated-key d[0].e 9:3"]);
    assert_eq!(read_text(&(config_map("a") + &"b: 1\n".repeat(1000))).objects[0].0.findings.len(), 100);
    let json = read_text(r#"{"apiVersion": "v1", "kind": "A", "kind": "B"}"#);
    assert_eq!((outline(&json.objects[0].0.findings), json.findings), (vec!["repeated-key kind 1:35".into()], vec![]));
}

#[test]
fn a_file_that_is_no_manifest_is_named_by_its_cause() {
    use Code::{NotAManifest, UnreadableFile, UnrenderedTemplate};
    for (name, text, code, cause) in [
        ("values.yaml", "replicaCount: 2\n", NotAManifest, "values file"),
        ("Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.0.0\n", NotAManifest, "Chart.yaml"),
        ("kustomization.yaml", "resources: [a.yaml]\n", NotAManifest, "kustomization"),
        (
            "<stdin>",
            "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n",
            NotAManifest,
            "kustomization",
        ),
        ("a.yaml", "apiVersion: v1\nKind: Pod\n", NotAManifest, "no `kind`"),
        ("a.json", "[{\"kind\": \"Pod\"}]", NotAManifest, "a list"),
        ("a.yaml", "kind: ENC[AES256_GCM,data:eA==,type:str]\nsops: {mac: a}\n", NotAManifest, "SOPS"),
        ("a.yaml", "kind: A\nhost: {{ .Values.host }}\n", UnrenderedTemplate, "template"),
        ("a.yaml", "{{- if .Values.on }}\nkind: A\n{{- end }}\n", UnrenderedTemplate, "template"),
        ("a.yaml", "kind: A\nlabels:\n  a: b\n  {{- toYaml . | nindent 2 }}\n", UnrenderedTemplate, "template"),
        ("a.yaml", "kind: A\nimage: \"{{ .Values.a | default \"b\" }}\"\n", UnrenderedTemplate, "template"),
        ("a.yaml", "kind: A\n{% if a %}\nb: c\n", UnrenderedTemplate, "template"),
        ("a.yaml", "kind: A\nalert: Pod {{ $labels.pod }} is down\na: b: c\n", UnreadableFile, "`:`"),
        ("a.yaml", "kind: A\n<<<<<<< HEAD\na: 1\n=======\na: 2\n>>>>>>> main\n", UnreadableFile, "merge conflict"),
        ("a.yaml", "```yaml\nkind: A\n```\n", UnreadableFile, "code fence"),
        ("a.json", "// note\n{\"kind\": \"A\"}", UnreadableFile, "comments"),
        ("a.yaml", "apiVersion:\u{A0}v1\nkind: A\n", UnreadableFile, "no-break space"),
        ("a.yaml", "Some words\nkind: A\n", UnreadableFile, "`:`"),
        ("a.yaml", "k\0i\0n\0d\0", UnreadableFile, "NUL"),
    ] {
        let reading = read_named(name, text);
        let [finding] = &reading.findings[..] else { panic!("{text}: {reading:?}") };
        assert!(finding.code == code && finding.message.contains(cause), "{text}: {finding:?}");
        assert!(reading.objects.is_empty());
    }
}

#[test]
fn a_sops_secret_gets_values_that_its_fields_allow() {
    let text = "apiVersion: v1\nkind: Secret\nimmutable: ENC[A,data:x,type:bool]\ndata:\n  .dockerconfigjson: ENC[A,data:x,type:str]\n\
        stringData:\n  key: ENC[A,data:x,type:str]\n  plain: as it is\nsops:\n  mac: ENC[A,data:x,type:str]\n";
    let (object, value) = &read_text(text).objects[0];
    let expected = json!({"apiVersion": "v1", "kind": "Secret", "immutable": false,
        "data": {".dockerconfigjson": "e30="}, "stringData": {"key": "encrypted", "plain": "as it is"}});
    assert_eq!((value, &object.value(), object.encrypted), (&expected, &expected, true));
    assert_eq!(outline(&object.findings), ["encrypted-values sops 9:1"]);

    let invalid = |field| Finding::new(Code::InvalidValue, "").at(field);
    let kept = [invalid("stringData[plain]"), Finding::new(Code::UnknownField, "").at("immutable")];
    let mut findings = [&[invalid("stringData[key]"), invalid("data")], &kept[..]].concat();
    object.excuse_placeholders(&mut findings);
    assert_eq!(findings, kept);
}

#[test]
fn a_label_that_is_no_string_rejects_its_object_once() {
    let (object, value) = &read_text(&(config_map("a") + "  labels: {rev: 7}\n")).objects[0];
    assert_eq!(outline(&object.findings), ["wrong-type metadata.labels[rev] 5:17"]);
    assert_eq!(value["metadata"]["labels"], json!({"rev": "7"}));
}

#[test]
fn findings_are_placed_at_the_value_or_the_key_or_the_nearest_parent() {
    let text = "# note\n---\napiVersion: v1\nkind: A\nspec:\n  replicas: false\n  base: &base {é: 1, a.b/c: 2}\n  list:\n  \
        - one\n  - <<: *base\n    empty:\n  twice: 1\n  twice: 2\n";
    let (object, _) = &read_text(text).objects[0];
    assert_eq!(located(object, Code::UnknownField, "spec.replicas"), (6, 3));
    for (field, place) in [
        ("spec.replicas", (6, 13)),
        ("spec.absent.deeper", (5, 1)),
        ("spec.list[0]", (9, 5)),
        ("spec.list[7]", (8, 3)),
        ("spec.list[1].é", (7, 19)),
        ("spec.list[1].empty", (11, 5)),
        ("spec.base[a.b/c]", (7, 29)),
        ("spec.base.a.b/c", (7, 29)),
        ("spec.twice", (13, 10)),
        ("", (3, 1)),
    ] {
        assert_eq!(located(object, Code::WrongType, field), place, "{field}");
    }
}

#[test]
fn a_placeholder_or_a_no_break_space_is_given_as_the_cause_of_a_finding() {
    let (object, _) = &read_text("kind: A\nhost: ${HOST}\n\u{A0}port: 1\n").objects[0];
    let mut findings = [(Code::InvalidValue, "host"), (Code::UnknownField, "\u{A0}port"), (Code::UnknownField, "host")]
        .map(|(code, field)| Finding::new(code, "").at(field));
    object.locate(&mut findings);
    let [placeholder, space, neither] = findings.map(|finding| finding.help.unwrap_or_default());
    assert!(placeholder.contains("placeholder") && space.contains("no-break space") && neither.is_empty());
}

#[test]
fn large_inputs_keep_their_order_and_their_places() {
    let item = |index| json!({"apiVersion": "v1", "kind": "A", "metadata": {"name": format!("n{index}")}});
    let items: Vec<Value> = (0..1000).map(item).collect();
    let separated: String = items.iter().map(|item| format!("---\n{item}\n")).collect();
    let stream: String = items.iter().map(Value::to_string).collect();
    for text in [separated, stream, json!({"kind": "List", "items": items}).to_string()] {
        let reading = read_text(&text);
        assert!(reading.objects.iter().map(|(object, _)| object.value()).eq(items.iter().cloned()));
        let (line, column) = located(&reading.objects[999].0, Code::InvalidValue, "metadata.name");
        assert!(text.lines().nth(line as usize - 1).unwrap()[column as usize - 1..].starts_with("\"n999\""));
    }
    let wide: String = (0..1000).map(|index| format!("  k{index}: [a, b]\n")).collect();
    let (object, _) = &read_text(&format!("kind: A\ndata:\n{wide}")).objects[0];
    assert_eq!(located(object, Code::WrongType, "data[k900][1]"), (903, 13));
}

#[test]
fn input_past_a_limit_is_refused_by_name() {
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    let chain = |links, link: fn(usize) -> String| {
        format!(
            "kind: A\na0: &a0 [a]\n{}",
            (0..links).map(|at| format!("a{0}: &a{0} {1}\n", at + 1, link(at))).collect::<String>()
        )
    };
    let tenfold = |at| format!("[{}]", format!("*a{at}, ").repeat(10));
    assert_eq!(read_text(&format!("kind: A\na: {}", nested(99))).findings, []);
    for (text, limit) in [
        (format!("kind: A\na: {}", nested(100)), "100 levels"),
        (format!("kind: A\na: {}", nested(100_000)), "100 levels"),
        (format!("{{\"kind\": \"A\", \"a\": {}}}", nested(100_000)), "100 levels"),
        (format!("kind: A\na:\n{}", "- ".repeat(100_000)), "100 levels"),
        (chain(200, |at| format!("[*a{at}]")), "100 levels"),
        ("a\n---\n".repeat(MAX_PARTS + 2), "500000 documents"),
        (format!("{{\"kind\": \"List\", \"items\": [{}1]}}", "1,".repeat(MAX_PARTS)), "500000 items"),
        (chain(30, tenfold), "32 MiB"),
        (chain(4, tenfold), "100 times"),
        (format!("{{\"kind\": \"A\", \"a\": \"{}\"}}", "a".repeat(16 << 20)), "16 MiB"),
    ] {
        let findings = read_text(&text).findings;
        assert!(findings[0].code == Code::LimitExceeded && findings[0].message.contains(limit), "{findings:?}");
    }
}

fn any_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        "[ -~é\n\t]{0,8}".prop_map(Value::from)
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        let mapping = prop::collection::vec(("[ -~é]{0,4}", inner.clone()), 0..4).prop_map(Value::from_iter);
        prop_oneof![prop::collection::vec(inner, 0..4).prop_map(Value::from), mapping]
    })
}

const PIECES: &[&str] = &[
    "kind: A\n",
    "kind: Secret\n",
    "kind: List\nitems:\n- ",
    "{\"kind\": \"A\"}",
    "metadata:",
    "sops: {mac: a}\n",
    "a: ",
    "é",
    ":",
    "- ",
    "-",
    "? ",
    "\n",
    "\r",
    "\n  ",
    "\t",
    " ",
    "[",
    "]",
    "{",
    "}",
    ",",
    "\"",
    "'",
    "\\",
    "\\'",
    "#",
    "|",
    ">",
    "&a ",
    "*a",
    "<<: ",
    "!!int ",
    "\n---",
    "\n...",
    "%",
    "\u{FEFF}",
    "\u{2028}",
    "1",
];

proptest! {
    #![proptest_config(Config {
        cases: std::env::var("SYNCGATE_TEST_COUNT").map_or(1000, |count| count.parse().unwrap()),
        rng_seed: RngSeed::Fixed(std::env::var("SYNCGATE_TEST_SEED").map_or(1, |seed| seed.parse().unwrap())),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn a_value_reads_back_as_json_and_as_yaml(spec in any_value()) {
        let object = json!({"apiVersion": "v1", "kind": "A", "spec": spec});
        for text in [format!("{object}"), format!("{object:#}"), format!("---\n{object:#}")] {
            prop_assert_eq!(&read_text(&text).objects[0].1, &object);
        }
    }

    #[test]
    fn any_text_gives_objects_or_located_findings(pieces in prop::collection::vec(prop::sample::select(PIECES), 1..12)) {
        let sources = [Source::new("file.yaml", pieces.concat().into())];
        let (reading, excerpts) = (read(&sources, |_, value| value), Excerpts::new(&sources));
        for (object, value) in &reading.objects {
            prop_assert_eq!(&object.value(), value);
            let (line, column) = located(object, Code::WrongType, "a.a[0]");
            excerpts.at("file.yaml", line, column);
        }
        for finding in &reading.findings {
            prop_assert!(finding.file.is_some() && finding.line.is_some());
            excerpts.at("file.yaml", finding.line.unwrap(), finding.column.unwrap());
        }
    }
}
