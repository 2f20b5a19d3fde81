//! The same object twice in one sync.

use foldhash::HashMap;

use crate::engine::steps::Step;
use crate::finding::{Code, Finding, Severity};
use crate::plan::Sending;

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
        // A hook may run once in each phase.
        let key = (id.group_kind(), id.namespace.as_str(), id.name.as_str(), intent.turn.0);
        let Some(other) = previous.insert(key, position) else { continue };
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
