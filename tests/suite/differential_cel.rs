//! CEL rules, judged by the real API server and by us: whether each compiles, what it is estimated to cost, what it
//! gives on an object, and where it meets the runtime cost limit.

mod generate;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use syncgate::finding::Finding;
use syncgate::schema::crd::Crd;
use syncgate::schema::{Node, rules};
use syncgate::syntax::{Json, Trail, Version};

use crate::support::*;

const RULE_LIMIT: u64 = 10_000_000;

/// Rules in one CRD. Together they stay under the limit on a schema's cost.
const BATCH: usize = 200;

/// The schema of `spec`, and values of it.
fn fixture() -> Value {
    document(include_str!("differential_cel/fixture.yaml"))
}

fn version() -> Version {
    kubernetes_release().parse().expect("a release number")
}

fn crd(spec: &Value, rules: impl IntoIterator<Item = Value>) -> Value {
    let mut spec = spec.clone();
    spec["x-kubernetes-validations"] = rules.into_iter().collect();
    crd_of(json!({"properties": {"spec": spec}}))
}

fn crd_of(mut root: Value) -> Value {
    root["type"] = "object".into();
    let (group, schema) = (format!("{}.example.com", unique("cel")), json!({"openAPIV3Schema": root}));
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("samples.{group}")},
        "spec": {
            "group": group, "scope": "Cluster", "names": {"kind": "Sample", "plural": "samples"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    })
}

fn sample(crd: &Value, spec: &Value) -> Value {
    let api_version = format!("{}/v1", crd["spec"]["group"].text());
    json!({"apiVersion": api_version, "kind": "Sample", "metadata": {"name": "sample"}, "spec": spec})
}

fn root(crd: &Value) -> std::sync::Arc<Node> {
    Crd::compile(crd).served[0].schema.clone()
}

/// A rule whose message is its position. A line of the table that starts with `?` has `optionalOldSelf`.
fn rule((index, text): (usize, &String)) -> Value {
    match text.strip_prefix('?') {
        Some(text) => json!({"rule": text, "message": format!("#{index}#"), "optionalOldSelf": true}),
        None => json!({"rule": text, "message": format!("#{index}#")}),
    }
}

/// What each side says of the rules that it objects to, by position: a class of objection, and its words.
type Objections = BTreeMap<usize, (&'static str, String)>;

fn between(text: &str, before: &str, after: char) -> Option<usize> {
    text.split_once(before)?.1.split_once(after)?.0.parse().ok()
}

fn causes(reply: &Reply) -> Vec<Value> {
    assert!(reply.is_ok() || reply.status == 422, "{}", reply.message());
    reply.json()["details"]["causes"].items().to_vec()
}

/// Why the server refuses a CRD, without the rules that it names only for their share of the total cost.
fn causes_against_crd(crd: &Value) -> Vec<Value> {
    let path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions?dryRun=All";
    let mut causes = causes(&ControlPlane::shared().admin().post(path, crd));
    causes.retain(|cause| !cause["message"].text().contains("contributed to"));
    causes
}

fn findings_against_crd(crd: &Value) -> Vec<Finding> {
    let mut findings = Vec::new();
    rules::validate(
        &root(crd),
        version(),
        &Trail::Root.field("spec").field("validation").field("openAPIV3Schema"),
        &mut findings,
    );
    findings
}

fn servers_view_of_crd(crd: &Value) -> Objections {
    let objection = |cause: &Value| {
        let message = cause["message"].text();
        let class = if message.contains("exceeds budget") { "too dear" } else { "invalid" };
        let words = message.rsplit_once("}: ").map_or(message, |(_, words)| words);
        Some((between(cause["field"].text(), "validations[", ']')?, (class, words.to_owned())))
    };
    causes_against_crd(crd).iter().filter_map(objection).collect()
}

fn our_view_of_crd(crd: &Value) -> Objections {
    let objection = |finding: Finding| {
        let class = match finding.code {
            Code::EvaluationLimit => "unverified",
            _ if finding.message.contains("estimated cost") => "too dear",
            _ => "invalid",
        };
        Some((between(&finding.field?.to_string(), "validations[", ']')?, (class, finding.message)))
    };
    findings_against_crd(crd).into_iter().filter_map(objection).collect()
}

fn servers_view_of_object(object: &Value) -> Objections {
    let objection = |cause: &Value| {
        let message = cause["message"].text();
        let class = if message.contains(" rule: #") { "error" } else { "false" };
        let index = message.trim_end_matches('#').rsplit_once('#').and_then(|(_, index)| index.parse().ok());
        (index.unwrap_or_else(|| panic!("not a rule's failure: {cause}")), (class, message.to_owned()))
    };
    causes(&replace(object, "?dryRun=All")).iter().map(objection).collect()
}

/// Creates an object, or replaces the stored one. Server-side apply would reorder its keyed lists.
fn replace(object: &Value, query: &str) -> Reply {
    let (plane, mut object) = (ControlPlane::shared(), object.clone());
    let Some(stored) = plane.get(&object) else {
        return plane.admin().post(&(plane.collection_of(&object).expect("served") + query), &object);
    };
    object["metadata"]["resourceVersion"] = stored["metadata"]["resourceVersion"].clone();
    let path = plane.path_of(&object).expect("served") + query;
    plane.admin().send("PUT", &path, &[("content-type", "application/json")], object.to_string())
}

fn our_findings(root: &Node, object: &Value, old: Option<&Value>) -> Vec<Finding> {
    let mut findings = Vec::new();
    rules::evaluate(root, true, object, old, kubernetes_release().parse().unwrap(), &Trail::Root, &mut findings);
    findings
}

fn our_view_of_object(root: &Node, object: &Value, old: Option<&Value>) -> Objections {
    let objection = |finding: Finding| {
        let (class, named) = match (finding.code, &finding.help) {
            (Code::RuleFailed, None) => ("false", &finding.message),
            (Code::RuleFailed, Some(help)) => ("error", help),
            (_, help) => ("unverified", help.as_ref().unwrap_or(&finding.message)),
        };
        (between(named, "#", '#').expect("a rule's message"), (class, finding.message.clone()))
    };
    our_findings(root, object, old)
        .into_iter()
        .filter(|found| found.severity != Severity::Warning)
        .map(objection)
        .collect()
}

/// The outcomes of a run: how often both sides agreed on each, and where they did not.
#[derive(Default)]
struct Tally {
    agreed: BTreeMap<&'static str, usize>,
    differences: Vec<String>,
}

impl Tally {
    fn compare(&mut self, stage: &'static str, texts: &[String], server: &Objections, ours: &Objections) {
        for (index, text) in texts.iter().enumerate() {
            let (theirs, mine) = (server.get(&index), ours.get(&index));
            if theirs.map(|objection| objection.0) == mine.map(|objection| objection.0) {
                *self.agreed.entry(theirs.map_or(stage, |objection| objection.0)).or_default() += 1;
            } else {
                self.differences.push(format!("[{stage}] {text}\n    server: {theirs:?}\n    ours: {mine:?}"));
            }
        }
    }

    /// Compares the rules as a CRD's, and gives those that both sides take, each with our estimate of its cost.
    fn compile(&mut self, schema: &Value, texts: &[String]) -> Vec<(String, u64)> {
        let crd = crd(schema, texts.iter().enumerate().map(rule));
        let (server, ours, root) = (servers_view_of_crd(&crd), our_view_of_crd(&crd), root(&crd));
        self.compare("compiles", texts, &server, &ours);
        let estimate = |text: &str| {
            let declarations =
                syncgate::cel::Declarations::for_rule(&*root.properties["spec"], text.starts_with('?'), version());
            declarations?
                .estimate(&*syncgate::cel::compile(text.trim_start_matches('?')).ok()?, syncgate::cel::Expect::Bool)
                .ok()
        };
        let taken =
            texts.iter().enumerate().filter(|(index, _)| !server.contains_key(index) && !ours.contains_key(index));
        taken.map(|(_, text)| (text.clone(), estimate(text).expect("a valid rule has a cost"))).collect()
    }

    /// Pads each rule to what we take for the limit, and to one more. The server must draw the line there too.
    fn estimate(&mut self, schema: &Value, costed: &[(String, u64)]) {
        let (mut schema, mut texts) = (schema.clone(), Vec::new());
        for (text, cost) in costed.iter().filter(|(text, _)| !text.starts_with('?') && !text.contains("//")) {
            for over in [0, 1] {
                let (pad, size) = (format!("pad{}", texts.len()), (RULE_LIMIT + over).saturating_sub(cost + 2));
                schema["properties"][&pad] = json!({"type": "array", "items": {"type": "integer"}, "maxItems": size});
                texts.push(format!("{cost} in self.{pad} || ({text})"));
            }
        }
        let crd = crd(&schema, texts.iter().enumerate().map(rule));
        self.compare("priced", &texts, &servers_view_of_crd(&crd), &our_view_of_crd(&crd));
    }

    /// Installs the rules, and compares them on each value: as a new object or, with `old`, as a change to that.
    fn evaluate(&mut self, schema: &Value, texts: &[String], values: &[Value], old: Option<&Value>) {
        let (plane, crd) = (ControlPlane::shared(), crd(schema, texts.iter().enumerate().map(rule)));
        plane.apply_all(std::slice::from_ref(&crd));
        let (root, old) = (root(&crd), old.map(|old| sample(&crd, old)));
        old.iter().for_each(|old| _ = replace(old, "").ok());
        for object in values.iter().map(|spec| sample(&crd, spec)) {
            self.compare(
                "true",
                texts,
                &servers_view_of_object(&object),
                &our_view_of_object(&root, &object, old.as_ref()),
            );
        }
        plane.delete_all(&[crd]);
    }

    fn run(texts: &[String], old: Option<&Value>) -> Self {
        let (mut tally, fixture, mut cheap) = (Self::default(), fixture(), Vec::new());
        for batch in texts.chunks(BATCH) {
            let costed = tally.compile(&fixture["schema"], batch);
            // Earlier releases of cel-go estimate a little differently.
            if version() >= Version(34) {
                tally.estimate(&fixture["schema"], &costed);
            }
            cheap.extend(costed.into_iter().filter(|(_, cost)| *cost < RULE_LIMIT / 100).map(|(text, _)| text));
        }
        for batch in cheap.chunks(5 * BATCH) {
            tally.evaluate(&fixture["schema"], batch, fixture["values"].items(), old);
        }
        tally
    }

    #[track_caller]
    fn assert_agreement(&self, on: &[&str]) {
        println!("agreed: {:?}", self.agreed);
        assert!(
            self.differences.is_empty(),
            "{} differences:\n{}",
            self.differences.len(),
            self.differences.join("\n")
        );
        assert!(on.iter().all(|outcome| self.agreed.contains_key(outcome)), "only {:?}", self.agreed);
    }
}

fn lines(table: &str) -> Vec<String> {
    table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(String::from).collect()
}

#[test]
fn the_table_of_rules_is_judged_as_the_server_judges_it() {
    let tally = Tally::run(&lines(include_str!("differential_cel/rules.txt")), None);
    tally.assert_agreement(&["invalid", "too dear", "true", "false", "error"]);
}

#[test]
fn transition_rules_are_judged_as_the_server_judges_them() {
    let tally = Tally::run(&lines(include_str!("differential_cel/transitions.txt")), Some(&fixture()["values"][0]));
    tally.assert_agreement(&["invalid", "true", "false", "error"]);
}

#[test]
fn generated_rules_are_judged_as_the_server_judges_them() {
    let mut random = fastrand::Rng::with_seed(test_seed());
    let texts = Vec::from_iter((0..test_count(400)).map(|_| generate::rule(&mut random)).collect::<BTreeSet<_>>());
    Tally::run(&texts, None).assert_agreement(&["invalid", "true", "false", "error"]);
}

#[test]
fn rules_are_refused_where_they_stand_as_the_server_refuses_them() {
    let table = include_str!("differential_cel/schemas.yaml").replace("rules:", "x-kubernetes-validations:");
    let (mut refused, mut differences) = (0, Vec::new());
    for schema in document(&table)["schemas"].items() {
        let crd = crd_of(schema.clone());
        let server = BTreeSet::from_iter(causes_against_crd(&crd).iter().map(|cause| cause["field"].text().to_owned()));
        let ours =
            BTreeSet::from_iter(findings_against_crd(&crd).into_iter().flat_map(|f| f.field).map(|at| at.to_string()));
        refused += usize::from(!server.is_empty());
        differences.extend((server != ours).then(|| format!("{schema}\n    server: {server:?}\n    ours: {ours:?}")));
    }
    assert!(differences.is_empty() && refused > 10, "{}", differences.join("\n"));
}

/// Pads a rule's runtime cost with a list. Where we are sure of the verdict, on either side of the limit, so is the server.
#[test]
fn the_runtime_cost_limit_is_met_where_the_server_meets_it() {
    const FINE: usize = 4_000;
    let (plane, fixture) = (ControlPlane::shared(), fixture());
    let (mut schema, mut spec) = (fixture["schema"].clone(), fixture["values"][0].clone());
    // `find` costs a tenth of the text's length times a quarter of the pattern's: here 998,000.
    let coarse = format!("self.long.find('^{}') == ''", "b".repeat(399));
    schema["properties"]["long"] = json!({"type": "string", "enum": ["a".repeat(99_799)]});
    schema["properties"]["fine"] = json!({"type": "array", "items": {"type": "integer"}, "maxItems": FINE});
    spec["long"] = schema["properties"]["long"]["enum"][0].clone();
    let texts = lines(include_str!("differential_cel/costs.txt"));
    let guarded =
        |(index, text)| format!("self.which != {index} || {coarse} && !(1 in self.fine) && (({text}) || true)");
    let mut rules: Vec<_> = texts.iter().enumerate().map(guarded).collect();
    schema["properties"]["which"] = json!({"type": "integer"});
    let accepted = Tally::default().compile(&schema, &rules);
    let refused =
        Vec::from_iter((0..rules.len()).filter(|index| !accepted.iter().any(|(text, _)| *text == rules[*index])));
    assert!(version() < Version(34) || refused.is_empty(), "these rules of the table do not compile: {refused:?}");
    refused.iter().for_each(|index| rules[*index] = format!("{index} >= 0"));
    let crd = crd(&schema, rules.iter().enumerate().map(rule));
    plane.apply_all(std::slice::from_ref(&crd));
    let (root, mut differences) = (root(&crd), Vec::new());
    for (index, text) in texts.iter().enumerate().filter(|(index, _)| !refused.contains(index)) {
        let padded = |size: usize| {
            let mut object = sample(&crd, &spec);
            (object["spec"]["which"], object["spec"]["fine"]) = (index.into(), vec![0; size].into());
            object
        };
        let (sizes, ours) = (Vec::from_iter(0..FINE), |size| our_findings(&root, &padded(size), None));
        let last_accepted = sizes.partition_point(|size| ours(*size).is_empty()) - 1;
        let first_refused = sizes.partition_point(|size| !ours(*size).iter().any(Finding::is_error));
        for (size, accepted) in [(last_accepted, true), (first_refused, false)] {
            if replace(&padded(size), "?dryRun=All").is_ok() != accepted {
                let server = sizes.partition_point(|size| replace(&padded(*size), "?dryRun=All").is_ok());
                differences.push(format!(
                    "{text}: the server refuses from {server}, not {}..={first_refused}",
                    last_accepted + 1
                ));
            }
        }
    }
    plane.delete_all(&[crd]);
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
