//! What must hold for any input to our parsers, apart from ending soon and without a panic. `.fuzz/` runs these.

use clap::ValueEnum;
use serde_json::json;
use syncgate::cel::{self, Declarations, Expect, Scope};
use syncgate::engine::{self, Offline, Sync};
use syncgate::finding::{Code, Finding, Report};
use syncgate::manifest::{self, Excerpts, Source};
use syncgate::render::{self, Format};
use syncgate::schema::builtin::{DEFAULT, NEWEST};
use syncgate::syntax::quantity::Quantity;
use syncgate::syntax::{FieldPath, Version, formats, names, re2};

/// A file reads the same twice, and every finding has a place.
pub fn reader(input: &[u8]) {
    let sources = [Source::new("file.yaml", input.into())];
    let (reading, excerpts) = (manifest::read(&sources, |_, value| value), Excerpts::new(&sources));
    let mut findings = reading.findings;
    for (object, value) in &reading.objects {
        assert_eq!(&object.value(), value);
        let mut located = [Finding::new(Code::WrongType, "").at("spec.ports[0].name")];
        object.locate(&mut located);
        findings.extend(located);
    }
    for finding in findings {
        excerpts.at("file.yaml", finding.line.expect("a line"), finding.column.expect("a column"));
    }
}

/// A sync gets a report in every format, both as new and over itself, and its JSON reads back.
pub fn sync(input: &[u8]) {
    let sources = vec![Source::new("file.yaml", input.into())];
    for live in [Vec::new(), sources.clone()] {
        let offline = Offline { version: DEFAULT, live, schema_locations: Vec::new() };
        let sync = Sync { sources: sources.clone(), ..Sync::default() };
        let Ok(checked) = engine::check_offline(sync, offline, &|_, _| {}) else { continue };
        for &format in Format::value_variants() {
            let mut written = Vec::new();
            render::write(format, &checked.report, &sources, false, &mut written).expect("memory takes it");
            if format == Format::Json {
                assert_eq!(
                    serde_json::from_slice::<Report>(&written).expect("a report").verdict,
                    checked.report.verdict
                );
            }
        }
    }
}

/// An expression is typed, costed and evaluated, to the same result twice.
pub fn cel(input: &[u8]) {
    let text = String::from_utf8_lossy(input).replace("self", "object");
    let Ok(program) = cel::compile(&text) else { return };
    _ = Declarations::new(NEWEST).with_authorizer(true).estimate(&program, Expect::Bool);
    let object = json!({"count": 2, "ratio": 0.5, "flag": true, "text": "añb", "list": [1, 2], "map": {"a": "b"}});
    let result = || {
        let mut scope = Scope::new(NEWEST);
        scope.bind("object", &object);
        scope.test(&program)
    };
    assert_eq!(result(), result());
}

/// Each small grammar takes or refuses a text, and what it prints reads back.
pub fn grammars(input: &[u8]) {
    let text = &*String::from_utf8_lossy(input);
    if let Some(quantity) = Quantity::parse(text) {
        _ = (quantity.value(), quantity.milli_value(), quantity.as_i64(), quantity.as_f64());
        assert!(Quantity::parse(&quantity.to_string()).is_some());
    }
    _ = re2::translate(text);
    for name in "byte cidr creditcard date datetime duration email hostname ipv4 isbn mac rgbcolor uri uuid".split(' ')
    {
        (formats::named(name).expect("a format").accepts)(text);
    }
    _ = (formats::go_duration(text), formats::is_go_time(text), formats::Url::parse(text), text.parse::<Version>());
    _ = (names::qualified_name(text), names::wildcard_dns_subdomain(text), names::mask_trailing_dash(text));
    _ = FieldPath::parse(text).to_string();
    let spec = json!({"schedule": text, "timeZone": text});
    let cron_job = json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "a"}, "spec": spec});
    let kind = syncgate::schema::builtin::Builtins::nearest(DEFAULT).kind("batch/v1", "CronJob").expect("a kind");
    syncgate::native::check(kind, &cron_job, None, DEFAULT, &mut Vec::new());
}
