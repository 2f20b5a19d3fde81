//! A CRD's CEL rules: running them on an object, and judging them as the server does when the CRD is applied.

mod evaluate;
mod field_path;
#[cfg(test)]
mod tests;
mod typing;
mod validate;

use std::sync::{Arc, OnceLock};

pub use evaluate::evaluate;
pub use validate::validate;

use super::{Node, Rule};
use crate::cel::{self, Program};

/// The rules of one schema node, compiled on first use.
#[derive(Debug, Default)]
pub struct Rules {
    written: Vec<Rule>,
    /// Nothing if there is no rule at or under the node.
    plan: OnceLock<Option<Box<Plan>>>,
}

/// What there is to do at a node that has rules at or under it.
#[derive(Debug)]
struct Plan {
    /// One for each of the node's own rules.
    compiled: Vec<OnceLock<Result<Compiled, cel::Error>>>,
    /// The properties that have rules at or under them, by name.
    properties: Vec<(String, Arc<Node>)>,
}

#[derive(Debug)]
struct Compiled {
    program: Arc<Program>,
    /// Whether it uses `oldSelf`.
    is_transition: bool,
}

impl Rules {
    /// Holds a node's rules.
    pub fn new(written: Vec<Rule>) -> Self {
        Self { written, plan: OnceLock::new() }
    }

    /// The rules as written.
    pub fn written(&self) -> &[Rule] {
        &self.written
    }
}

impl Plan {
    fn of(node: &Node) -> Option<&Self> {
        let plan = node.rules.plan.get_or_init(|| {
            let ruled = node.properties.iter().filter(|(_, child)| Self::of(child).is_some());
            let mut properties: Vec<_> = ruled.map(|(name, child)| (name.clone(), child.clone())).collect();
            properties.sort_by(|a, b| a.0.cmp(&b.0));
            let compiled: Vec<_> = node.rules.written.iter().map(|_| OnceLock::new()).collect();
            let in_elements = node.items.iter().chain(&node.additional).any(|element| Self::of(element).is_some());
            (in_elements || !properties.is_empty() || !compiled.is_empty())
                .then(|| Box::new(Self { compiled, properties }))
        });
        plan.as_deref()
    }

    /// The node's own rules that are not blank, each with its position and its compiled form.
    fn rules<'a>(
        &'a self,
        node: &'a Node,
    ) -> impl Iterator<Item = (usize, &'a Rule, &'a Result<Compiled, cel::Error>)> {
        let compile = |rule: &Rule| {
            cel::compile(&rule.rule).map(|program| Compiled { is_transition: program.mentions(&["oldSelf"]), program })
        };
        let rules = node.rules.written.iter().enumerate().filter(|(_, rule)| !rule.rule.trim().is_empty());
        rules.map(move |(index, rule)| (index, rule, self.compiled[index].get_or_init(|| compile(rule))))
    }
}
