//! Where rules run and what their findings say. What each expression gives is compared with a real server elsewhere.

use serde_json::{Value, json};

use super::*;
use crate::finding::{Code, Finding, Severity};
use crate::syntax::{Trail, Version};

fn node(schema: &Value) -> Arc<Node> {
    Node::compile(schema, &mut |_| Arc::default())
}

fn with_rule(mut schema: Value, rule: Value) -> Value {
    schema["x-kubernetes-validations"] = json!([rule]);
    schema
}

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

fn run(schema: &Value, value: Value, old: Option<Value>) -> Vec<Finding> {
    let mut out = Vec::new();
    evaluate(&node(schema), true, &value, old.as_ref(), Version(34), &Trail::Root, &mut out);
    out
}

fn brief(findings: &[Finding]) -> Vec<(Severity, String)> {
    findings.iter().map(|found| (found.severity, found.field.clone().unwrap_or_default().to_string())).collect()
}

#[test]
fn a_broken_rule_has_its_message_and_field() {
    let schema = object(
        json!({"n": {"type": "integer"}, "tags": {"type": "object", "additionalProperties": {"type": "string"}}}),
    );
    let broken = |rule| run(&with_rule(schema.clone(), rule), json!({"n": 3}), None);
    let says = |message: &str| Finding::new(Code::RuleFailed, message);
    assert_eq!(broken(json!({"rule": "self.n <\n 3"})), [says("the value breaks the rule `self.n < 3`")]);
    assert_eq!(
        broken(
            json!({"rule": "false", "messageExpression": "'n is %d'.format([self.n])", "fieldPath": ".tags['a.b']"})
        ),
        [says("n is 3").at("tags[a.b]")]
    );
    for unusable in ["self.tags.a", "' '", "'a\\nb'"] {
        assert_eq!(broken(json!({"rule": "false", "message": "no", "messageExpression": unusable})), [says("no")]);
    }
    let erring = broken(json!({"rule": "self.tags.a == ''"}));
    assert_eq!(erring, [says("the rule `self.tags.a == ''` cannot be evaluated: no such key: tags")]);
    assert_eq!(broken(json!({"rule": "self.n.nosuch()"}))[0].code, Code::EvaluationLimit);
}

#[test]
fn a_rule_on_the_root_sees_the_name_and_type() {
    let schema = with_rule(object(json!({})), json!({"rule": "self.metadata.name == self.kind"}));
    assert_eq!(run(&schema, json!({"kind": "a", "metadata": {"name": "a"}}), None), []);
    assert_eq!(run(&schema, json!({"kind": "a", "metadata": {"name": "b"}}), None).len(), 1);
}

#[test]
fn an_unchanged_value_is_excused_as_far_as_it_can_be_paired() {
    let item = object(
        json!({"name": {"type": "string"}, "n": with_rule(json!({"type": "integer"}), json!({"rule": "self > 0"}))}),
    );
    let schema = object(json!({
        "keyed": {"type": "array", "items": item, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
        "plain": {"type": "array", "items": item},
    }));
    let (a, b) = (json!({"name": "a", "n": 0}), json!({"name": "b", "n": 0}));
    let old = Some(json!({"keyed": [a], "plain": [a]}));
    let (error, warning) = (|at: &str| (Severity::Error, at.to_owned()), |at: &str| (Severity::Warning, at.to_owned()));
    assert_eq!(
        brief(&run(&schema, json!({"keyed": [b, a], "plain": [a]}), old.clone())),
        [error("keyed[0].n"), warning("keyed[1].n"), warning("plain[0].n")]
    );
    assert_eq!(brief(&run(&schema, json!({"plain": [a, b]}), old)), [error("plain[0].n"), error("plain[1].n")]);
}

#[test]
fn all_rules_on_an_object_share_a_budget() {
    let item = with_rule(json!({"type": "string"}), json!({"rule": "self.contains(self)"}));
    let schema = object(json!({"list": {"type": "array", "items": item}}));
    let of_length = |items: usize| run(&schema, json!({"list": vec!["a".repeat(9_000); items]}), None);
    assert_eq!(of_length(12), []);
    assert_eq!(brief(&of_length(20)), [(Severity::Error, "list[12]".into())]);
}

#[test]
fn a_rule_that_is_too_dear_says_why() {
    let item = with_rule(json!({"type": "string"}), json!({"rule": "self.contains('a')"}));
    let mut out = Vec::new();
    validate(&node(&json!({"type": "array", "maxItems": 40, "items": item})), Version(34), &Trail::Root, &mut out);
    assert_eq!(brief(&out), [(Severity::Error, "items.x-kubernetes-validations[0].rule".into())]);
    assert_eq!(out[0].message, "its estimated cost, on up to 40 values, is 12582960, over the limit of 10000000");
}

#[test]
fn a_null_property_makes_an_object_differ_from_itself_before_1_34() {
    let schema = node(&with_rule(
        object(json!({"a": {"type": "string", "nullable": true}})),
        json!({"rule": "self == oldSelf"}),
    ));
    let value = json!({"a": null});
    for (minor, broken) in [(33, 1), (34, 0)] {
        let mut out = Vec::new();
        evaluate(&schema, false, &value, Some(&value), Version(minor), &Trail::Root, &mut out);
        assert_eq!(out.iter().filter(|finding| finding.code == Code::RuleFailed).count(), broken);
    }
}
