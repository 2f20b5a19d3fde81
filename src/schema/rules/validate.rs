//! Judging a CRD's rules when it is applied (`ValidateCustomResourceDefinitionOpenAPISchema`).

use super::typing::{MAX_REQUEST, Resource, min_size};
use super::{Compiled, Plan, field_path};
use crate::cel::{self, Declarations, Expect, Schema};
use crate::finding::{Code, Finding};
use crate::schema::{ListType, Node, Rule, Type};
use crate::syntax::{FieldPath, Trail, Version};

/// The estimated cost that one rule may have, on all the values that it could meet (`StaticEstimatedCostLimit`).
const RULE_LIMIT: u64 = 10_000_000;

/// The same for all the rules of a schema (`StaticEstimatedCRDCostLimit`).
const SCHEMA_LIMIT: u64 = 100_000_000;

/// Before this release the server drops `optionalOldSelf`.
const OPTIONAL_OLD_SELF_SINCE: Version = Version(30);

const BOUND_IT: &str = "give the lists, maps and strings that it reads, and those around it, \
    `maxItems`, `maxProperties` and `maxLength`";

/// Judges the rules of one CRD version: syntax, types, `fieldPath`, use of `oldSelf` and estimated cost.
/// `at` is the path of its `openAPIV3Schema` in the CRD.
pub fn validate(root: &Node, version: Version, at: &Trail<'_>, out: &mut Vec<Finding>) {
    let mut judge = Judge { version, total: 0, dearest: (0, FieldPath::default()), out };
    judge.visit(root, &Resource(root), Place { copies: Some(1), correlated: true, under_rule: false }, at);
    let Judge { total, dearest: (_, dearest), .. } = judge;
    if total > SCHEMA_LIMIT {
        let message = format!("the estimated cost of all the rules together is {}", excess(total, SCHEMA_LIMIT));
        out.push(Finding::new(Code::InvalidExpression, message).at(at).help(format!("the dearest is {dearest}")));
    }
}

struct Judge<'o> {
    version: Version,
    total: u64,
    dearest: (u64, FieldPath),
    out: &'o mut Vec<Finding>,
}

/// What the nodes above a node mean for its rules.
#[derive(Clone, Copy)]
struct Place {
    /// How many values one object can have here, if the schema bounds that.
    copies: Option<u64>,
    /// Whether a value here can be paired with a stored one.
    correlated: bool,
    /// Whether a node above has rules. Its view of a resource's metadata then holds here too.
    under_rule: bool,
}

impl Judge<'_> {
    fn visit(&mut self, node: &Node, schema: &dyn Schema, mut place: Place, at: &Trail<'_>) {
        let Some(plan) = Plan::of(node) else { return };
        let rules = at.field("x-kubernetes-validations");
        for (index, rule, compiled) in plan.rules(node) {
            let optional_old = rule.optional_old_self && self.version >= OPTIONAL_OLD_SELF_SINCE;
            let Some(declarations) = Declarations::for_rule(schema, optional_old, self.version) else {
                return self.refuse("rules need a value whose `type` is given, as must be that of its items", &rules);
            };
            self.rule(node, &declarations, (rule, compiled), place, &rules.index(index));
        }
        place.under_rule |= !plan.compiled.is_empty();
        if node.ty == Type::Array || node.ty == Type::Object && node.additional.is_some() {
            place.copies = place.copies.zip(node.max_size).map(|(copies, size)| copies.saturating_mul(size));
        }
        for (name, child) in &plan.properties {
            let seen = schema.property(name).filter(|_| place.under_rule).unwrap_or(&**child);
            self.visit(child, seen, place, &at.field("properties").key(name));
        }
        if let Some(values) = node.additional.as_deref() {
            self.visit(values, values, place, &at.field("additionalProperties"));
        }
        if let Some(items) = node.items.as_deref() {
            place.correlated &= matches!(node.list_type, ListType::Map(_));
            self.visit(items, items, place, &at.field("items"));
        }
    }

    fn rule(
        &mut self,
        node: &Node,
        declarations: &Declarations<'_>,
        (rule, compiled): (&Rule, &Result<Compiled, cel::Error>),
        place: Place,
        at: &Trail<'_>,
    ) {
        if let Err(why) = field_path::resolve(&rule.field_path, node) {
            self.out.push(Finding::new(Code::InvalidCrd, why).at(&at.field("fieldPath")));
        }
        let text = at.field("rule");
        let compiled = match compiled {
            Ok(compiled) => compiled,
            Err(error) => return self.fault(error, &text),
        };
        let copies = place.copies.unwrap_or_else(|| MAX_REQUEST / (min_size(node).unwrap_or(0) + 1));
        self.price(declarations.estimate(&compiled.program, Expect::Bool), copies, &text);
        if !rule.message_expression.trim().is_empty() {
            let program = cel::compile(&rule.message_expression);
            let cost = program.and_then(|program| declarations.estimate(&program, Expect::String));
            self.price(cost, 1, &at.field("messageExpression"));
        }
        if compiled.is_transition && !place.correlated {
            let why = "`oldSelf` cannot be used inside a list, unless its `x-kubernetes-list-type` is `map`";
            self.refuse(why, &text);
        } else if !compiled.is_transition && rule.optional_old_self && self.version >= OPTIONAL_OLD_SELF_SINCE {
            self.refuse("it may be set only on a rule that uses `oldSelf`", &at.field("optionalOldSelf"));
        }
    }

    fn price(&mut self, estimate: Result<u64, cel::Error>, copies: u64, at: &Trail<'_>) {
        let cost = match estimate {
            Ok(cost) => cost.saturating_mul(copies),
            Err(error) => return self.fault(&error, at),
        };
        self.total = self.total.saturating_add(cost);
        if cost > self.dearest.0 {
            self.dearest = (cost, at.into());
        }
        if cost > RULE_LIMIT {
            let times = if copies > 1 { format!(", on up to {copies} values,") } else { String::new() };
            let message = format!("its estimated cost{times} is {}", excess(cost, RULE_LIMIT));
            self.out.push(Finding::new(Code::InvalidExpression, message).at(at).help(BOUND_IT));
        }
    }

    fn fault(&mut self, error: &cel::Error, at: &Trail<'_>) {
        let code = if error.is_ours() { Code::EvaluationLimit } else { Code::InvalidExpression };
        self.out.push(Finding::new(code, error.to_string()).at(at));
    }

    fn refuse(&mut self, why: &str, at: &Trail<'_>) {
        self.out.push(Finding::new(Code::InvalidExpression, why).at(at));
    }
}

fn excess(cost: u64, limit: u64) -> String {
    match cost / limit {
        ..1_000_000 => format!("{cost}, over the limit of {limit}"),
        _ => format!("over a million times the limit of {limit}"),
    }
}
