//! Each format, read back by a consumer of its own, with hostile text in every place that users control.

use pulldown_cmark::{Event, Tag};

use super::*;
use crate::finding::{Code, Finding, Location, ObjectReport, Verdict};
use crate::syntax::Identity;

const HOSTILE: &str = "<b a=\"1\">&'`` [x](y) {0} @all # SKIP \\ 100%\n::error::a\r\u{1b}[31m\u{0}\u{202E}";

/// [`HOSTILE`] as it should be read back.
const TAMED: &str = "<b a=\"1\">&'`` [x](y) {0} @all # SKIP \\ 100% ::error::a\\r\\u{1b}[31m\\u{0}\\u{202e}";

fn object(name: &str, file: &str, findings: Vec<Finding>) -> ObjectReport {
    ObjectReport {
        id: Identity { api_version: "v1".into(), kind: "Pod".into(), namespace: String::new(), name: name.into() },
        source: Location { file: file.into(), line: 1 },
        verdict: Verdict::of(&findings),
        checked: Vec::new(),
        findings,
    }
}

fn report() -> Report {
    let denial = Finding::new(Code::WebhookDenied, HOSTILE).at("spec.list[0]").by("hook.example.com").help(HOSTILE);
    Report {
        verdict: Verdict::Rejected,
        kubernetes_version: "1.34".into(),
        offline: true,
        findings: vec![Finding::new(Code::PartlyChecked, "no right to list")],
        objects: vec![
            object("fine", "a.yaml", Vec::new()),
            object("open", "a.yaml", vec![Finding::new(Code::MissingSchema, "no schema")]),
            object(HOSTILE, "my dir/a,b:c\n.yaml", vec![Finding { line: Some(2), column: Some(4), ..denial }]),
        ],
    }
}

fn rendered(format: Format, report: &Report) -> String {
    let sources = [Source::new("my dir/a,b:c\n.yaml", "kind: Pod\na:\t\u{1b}[2Jb\n".into())];
    let mut out = Vec::new();
    write(format, report, &sources, false, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn no_format_but_json_lets_a_control_character_through() {
    for &format in <Format as clap::ValueEnum>::value_variants().iter().filter(|&&format| format != Format::Json) {
        let text = rendered(format, &report());
        assert!(!text.contains(['\r', '\t', '\u{1b}', '\0', '\u{202E}']), "{format:?}: {text}");
    }
}

#[test]
fn json_reads_back_as_the_same_report() {
    assert_eq!(serde_json::from_str::<Report>(&rendered(Format::Json, &report())).unwrap(), report());
}

#[test]
fn text_has_colour_only_when_asked() {
    let mut out = Vec::new();
    write(Format::Text, &report(), &[], true, &mut out).unwrap();
    assert!(out.contains(&0x1b));
    let summary = "rejected: 1 of 3 objects rejected, 1 unverified, 1 warning (Kubernetes 1.34, offline)\n";
    assert!(rendered(Format::Text, &report()).ends_with(summary));
}

#[test]
fn text_gives_the_true_column_of_a_trimmed_line() {
    let sources = [Source::new("a.yaml", format!("kind: Pod\na: [{}1]", "b, ".repeat(100)).into())];
    let finding = Finding { line: Some(2), column: Some(305), ..Finding::new(Code::WrongType, "no") };
    let report = Report { objects: vec![object("a", "a.yaml", vec![finding])], ..Report::default() };
    let mut out = Vec::new();
    write(Format::Text, &report, &sources, false, &mut out).unwrap();
    let expected = format!(" --> a.yaml:2:305\n  |\n2 | …{}1]\n  | {}^\n", "b, ".repeat(20), " ".repeat(61));
    assert!(String::from_utf8_lossy(&out).contains(&expected), "{}", String::from_utf8_lossy(&out));
}

#[test]
fn sarif_loses_nothing_in_a_reader_made_from_its_schema() {
    let text = rendered(Format::Sarif, &report());
    let log: serde_sarif::sarif::Sarif = serde_json::from_str(&text).unwrap();
    let log = serde_json::to_value(log).unwrap();
    assert_eq!(log, serde_json::from_str::<serde_json::Value>(&text).unwrap());

    let (run, denial) = (&log["runs"][0], &log["runs"][0]["results"][2]);
    assert_eq!(run["tool"]["driver"]["rules"][1]["id"], "webhook-denied");
    assert_eq!((&denial["ruleId"], &denial["level"]), (&"webhook-denied".into(), &"error".into()));
    let place = serde_json::json!({
        "artifactLocation": {"uri": "my%20dir/a%2Cb%3Ac%0A.yaml"}, "region": {"startLine": 2, "startColumn": 4},
    });
    assert_eq!(denial["locations"][0]["physicalLocation"], place);
    assert!(denial["message"]["text"].as_str().unwrap().contains(r"\[x\](y) {{0}}"));
    assert_eq!(run["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "a.yaml");
}

#[test]
fn junit_gives_its_reader_each_outcome_and_the_exact_text() {
    let suites = junit_parser::from_reader(rendered(Format::Junit, &report()).as_bytes()).unwrap();
    assert_eq!((suites.tests, suites.failures, suites.errors), (4, 1, 1));
    let [warning, fine, open, denied] = &suites.suites[0].cases[..] else { panic!("{suites:?}") };
    assert!(warning.status.is_success() && fine.status.is_success() && open.status.is_error());
    assert_eq!(denied.original_name, format!("Pod {TAMED}"));
    assert_eq!(denied.status.failure_as_ref().message, format!("spec.list[0]: {TAMED} (by hook.example.com)"));
}

#[test]
fn tap_has_one_line_for_each_test_and_no_directive_of_the_users() {
    let text = rendered(Format::Tap, &report());
    let tests: Vec<&str> = text.lines().filter(|line| line.starts_with("ok") || line.starts_with("not ok")).collect();
    assert_eq!(tests[..3], ["ok 1 - sync: partly-checked", "ok 2 - a.yaml: Pod fine", "not ok 3 - a.yaml: Pod open"]);
    assert!(text.starts_with("TAP version 13\n1..4\n") && tests.len() == 4 && tests[3].contains(r"\# SKIP \\ 100%"));
    let block = text.rsplit("  ---\n").next().unwrap().split("  ...\n").next().unwrap();
    let details: serde_json::Value = serde_saphyr::from_str(block).unwrap();
    assert!(details["findings"][0]["message"].as_str().unwrap().contains(TAMED));
}

#[test]
fn github_gets_one_command_for_each_finding() {
    let text = rendered(Format::Github, &report());
    let lines: Vec<&str> = text.lines().collect();
    assert_eq!(lines[0], "::warning title=syncgate warning (partly-checked)::no right to list");
    assert!(
        lines[2].starts_with(
            "::error file=my dir/a%2Cb%3Ac .yaml,line=2,col=4,title=syncgate error (webhook-denied)::Pod <b"
        )
    );
    assert!(lines.len() == 4 && lines[2].contains("100%25"), "{text}");
}

#[test]
fn markdown_holds_users_text_only_in_code_spans() {
    let text = rendered(Format::Markdown, &report());
    let mut code = String::new();
    for event in pulldown_cmark::Parser::new(&text) {
        match event {
            Event::Code(text) => code.push_str(&text),
            Event::Text(text) => assert!(!text.contains(['@', '<', '[']), "{text}"),
            Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Link { .. }) => panic!("{event:?}"),
            _ => {}
        }
    }
    assert_eq!(code.matches(TAMED).count(), 3);
}

fn many_failures() -> Report {
    let fault = || vec![Finding::new(Code::WrongType, "expected an integer").at("spec.é")];
    let objects = (0..2000).map(|index| object(&format!("p{index}"), "a.yaml", fault())).collect();
    Report { objects, ..report() }
}

#[test]
fn markdown_fits_in_a_comment() {
    let text = rendered(Format::Markdown, &many_failures());
    let left_out = 2001 - text.matches("\n- ").count();
    assert!(text.len() < 65_536 && text.contains(&format!("And {left_out} more")));
}

#[test]
fn text_lists_all_of_many_findings_and_the_later_ones_on_a_line_each() {
    let text = rendered(Format::Text, &many_failures());
    let names = text.lines().filter_map(|line| line.split_once("error[wrong-type]: Pod p")?.1.split(':').next());
    assert!(names.eq((0..2000).map(|index| index.to_string())));
    assert!(text.contains("\na.yaml:1: error[wrong-type]: Pod p1999: spec.é: expected an integer\nrejected: "));
}

#[test]
fn a_brief_gives_the_count_and_what_fits_on_one_line() {
    let many = many_failures();
    assert_eq!(
        brief(&many, 140),
        "2000 of 2000 objects rejected, 1 warning: Pod p0: spec.é: expected an integer; \
         Pod p1: spec.é: expected an integer; and 1998 more"
    );
    for (report, max_bytes) in (0..400).flat_map(|max_bytes| [(report(), max_bytes), (Report::default(), max_bytes)]) {
        let line = brief(&report, max_bytes);
        assert!(line.len() <= max_bytes && !line.contains('\n'), "{line}");
    }
}
