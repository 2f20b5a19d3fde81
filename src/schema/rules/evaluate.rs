//! Running a CRD's rules on an object (`cel.Validator`).

use std::cell::OnceCell;

use serde_json::Value;

use super::typing::Resource;
use super::{Plan, field_path};
use crate::cel::{self, Account, Schema, Subject};
use crate::finding::{Code, Finding, Severity};
use crate::schema::check::validate::{RATCHETING, StoredItems, is_unchanged};
use crate::schema::{Node, Rule};
use crate::syntax::{FieldPath, Trail, Version};

/// The cost that the server allows all rules on one object (`RuntimeCELCostBudget`).
const BUDGET: u64 = 10_000_000;

/// Runs every rule at or under `node` on a pruned and defaulted `value`, with transition rules and ratcheting where
/// there is an `old` one. `is_resource` says that the node is a whole object, with `apiVersion`, `kind` and `metadata`.
pub fn evaluate(
    node: &Node,
    is_resource: bool,
    value: &Value,
    old: Option<&Value>,
    version: Version,
    at: &Trail<'_>,
    out: &mut Vec<Finding>,
) {
    let schema: &dyn Schema = if is_resource { &Resource(node) } else { node };
    Walk { version, account: Account::default(), is_root: true, out }.visit(node, schema, value, old, None, at);
}

struct Walk<'o> {
    version: Version,
    account: Account,
    is_root: bool,
    out: &'o mut Vec<Finding>,
}

/// A value and its stored counterpart. A rule that is false is only a warning if the nearest such pair is equal.
struct Pair<'a> {
    node: &'a Node,
    value: &'a Value,
    old: &'a Value,
    unchanged: OnceCell<bool>,
}

impl Pair<'_> {
    fn is_unchanged(&self) -> bool {
        *self.unchanged.get_or_init(|| is_unchanged(self.node, self.value, self.old))
    }
}

impl Walk<'_> {
    /// Gives nothing once no further rule is to be run.
    fn visit(
        &mut self,
        node: &Node,
        schema: &dyn Schema,
        value: &Value,
        old: Option<&Value>,
        nearest: Option<&Pair<'_>>,
        at: &Trail<'_>,
    ) -> Option<()> {
        let Some(plan) = Plan::of(node).filter(|_| !value.is_null()) else { return Some(()) };
        let pair =
            old.filter(|_| self.version >= RATCHETING).map(|old| Pair { node, value, old, unchanged: OnceCell::new() });
        let (nearest, old) = (pair.as_ref().or(nearest), old.filter(|old| !old.is_null()));
        let is_root = std::mem::take(&mut self.is_root);
        self.run_rules(
            node,
            plan,
            Subject { schema, value, old, optional_old: false, version: self.version },
            nearest,
            at,
        )?;
        match (value, &node.items) {
            (Value::Object(fields), _) => {
                for (name, child) in &plan.properties {
                    let Some(field) = fields.get(name) else { continue };
                    // The stored object's type is not compared, since it may have been converted.
                    let nearest = nearest.filter(|_| !(is_root && matches!(name.as_str(), "apiVersion" | "kind")));
                    self.visit(child, &**child, field, old.and_then(|old| old.get(name)), nearest, &at.field(name))?;
                }
                if let Some(child) = node.additional.as_deref().filter(|child| Plan::of(child).is_some()) {
                    for (key, entry) in fields {
                        self.visit(child, child, entry, old.and_then(|old| old.get(key)), nearest, &at.key(key))?;
                    }
                }
            }
            (Value::Array(items), Some(child)) if Plan::of(child).is_some() => {
                let stored = old.map(|old| StoredItems::new(node, old));
                for (index, item) in items.iter().enumerate() {
                    let old = stored.as_ref().and_then(|stored| stored.partner(item));
                    self.visit(child, &**child, item, old, nearest, &at.index(index))?;
                }
            }
            _ => {}
        }
        Some(())
    }

    fn run_rules(
        &mut self,
        node: &Node,
        plan: &Plan,
        subject: Subject<'_>,
        nearest: Option<&Pair<'_>>,
        at: &Trail<'_>,
    ) -> Option<()> {
        for (_, rule, compiled) in plan.rules(node) {
            let is_transition = compiled.as_ref().is_ok_and(|compiled| compiled.is_transition);
            if is_transition && subject.old.is_none() && !rule.optional_old_self {
                continue;
            }
            let outcome = match compiled {
                Ok(compiled) => {
                    Subject { optional_old: rule.optional_old_self, ..subject }.test(&compiled.program, &self.account)
                }
                Err(error) => Err(error.clone()),
            };
            if self.account.cost() > BUDGET && outcome != Err(cel::Error::Cost) {
                let message = "the CRD's rules cost more on this object than the API server allows";
                self.out.push(Finding::new(Code::RuleFailed, message).at(at).help("make its lists or strings shorter"));
                return None;
            }
            match outcome {
                Ok(true) => {}
                Ok(false) if !is_transition && nearest.is_some_and(Pair::is_unchanged) => {
                    let finding = self.broken(node, rule, subject, at).severity(Severity::Warning);
                    self.out
                        .push(finding.help("the stored object has the same value, so it is allowed until it changes"));
                }
                Ok(false) => self.out.push(self.broken(node, rule, subject, at)),
                Err(error) => {
                    self.out.push(unevaluated(rule, &error).at(at));
                    // The server stops at its cost limit. Our own limits would cost as much again for each next value.
                    if matches!(error, cel::Error::Cost | cel::Error::Limit(_)) {
                        return None;
                    }
                }
            }
        }
        Some(())
    }

    fn broken(&self, node: &Node, rule: &Rule, subject: Subject<'_>, at: &Trail<'_>) -> Finding {
        let program = Some(&rule.message_expression).filter(|text| !text.is_empty()).map(|text| cel::compile(text));
        let computed = program.and_then(Result::ok).and_then(|program| subject.message(&program, &self.account));
        let message = computed.unwrap_or_else(|| match rule.message.trim() {
            "" => format!("the value breaks the rule `{}`", one_line(&rule.rule)),
            message => message.into(),
        });
        let mut path = FieldPath::from(at);
        path.0.extend(field_path::resolve(&rule.field_path, node).unwrap_or_default());
        Finding::new(Code::RuleFailed, message).at(path)
    }
}

fn unevaluated(rule: &Rule, error: &cel::Error) -> Finding {
    let is_the_servers = matches!(error, cel::Error::Failed(_) | cel::Error::Cost);
    let code = if is_the_servers { Code::RuleFailed } else { Code::EvaluationLimit };
    let finding = Finding::new(code, format!("the rule `{}` cannot be evaluated: {error}", one_line(&rule.rule)));
    match rule.message.trim() {
        "" => finding,
        message => finding.help(format!("the rule's message is: {message}")),
    }
}

fn one_line(text: &str) -> String {
    text.lines().map(str::trim).collect::<Vec<_>>().join(" ").trim().into()
}
