//! The same object twice in one sync.

use std::hash::{Hash, Hasher};

use foldhash::HashMap;

use crate::engine::steps::Step;
use crate::finding::{Code, Finding, Severity};
use crate::plan::{Sending, SyncPhase};
use crate::syntax::Identity;

/// What a step writes, whatever its API version, and when: a hook may run once in each phase.
struct Target<'a>(&'a Identity, SyncPhase);

impl Target<'_> {
    fn key(&self) -> (&str, &str, (&str, &str), SyncPhase) {
        (&self.0.name, &self.0.namespace, self.0.group_kind(), self.1)
    }
}

impl PartialEq for Target<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Target<'_> {}

impl Hash for Target<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

/// A finding for each copy of an object that the sync holds more than once, by position. Namespaces must be final.
pub fn duplicates(steps: &[Step]) -> Vec<(usize, Finding)> {
    let mut previous = HashMap::default();
    previous.reserve(steps.len());
    let mut findings = Vec::new();
    for (position, step) in steps.iter().enumerate() {
        let (id, intent) = (step.id(), &step.intent);
        if id.name.is_empty() || matches!(intent.sending, Sending::Never | Sending::Prune) {
            continue;
        }
        let Some(other) = previous.insert(Target(id, intent.turn.0), position) else { continue };
        let equal = steps[other].object.value() == step.object.value();
        for (copy, twin) in [(other, position), (position, other)] {
            let place = steps[twin].object.location();
            let place = format!("the same object is also at {}:{}", place.file, place.line);
            let finding = if equal {
                Finding::new(Code::DuplicateObject, place).severity(Severity::Warning)
            } else {
                Finding::new(Code::DuplicateObject, format!("{place}, with other content, so one copy is lost"))
            };
            findings.push((copy, finding.at("metadata.name")));
        }
    }
    findings
}
