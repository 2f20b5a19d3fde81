//! What kubectl loses in silence when a key comes twice: a value, or a whole object.

use foldhash::{HashMap, HashMapExt};

use super::tree::Node;
use crate::finding::{Code, Finding};
use crate::syntax::Trail;

/// Each warning carries its whole path, so their number is bounded for an object. This many make the point.
const MAX_WARNINGS: usize = 100;

/// The objects that are overwritten because another starts in the same mapping. `separator` is what is missing.
pub(super) fn lost_objects(mapping: Node, separator: &str) -> Vec<Finding> {
    let mut objects = vec![HashMap::new()];
    let mut starts = vec![mapping.position()];
    for (key, value) in mapping.pairs() {
        let name = key.text();
        if matches!(name, "apiVersion" | "kind" | "metadata" | "items") {
            if objects.last().is_some_and(|object| object.contains_key(name)) {
                objects.push(HashMap::new());
                starts.push(key.position());
            }
            objects.last_mut().map(|object| object.insert(name, value));
        }
    }
    let is_whole = |object: &HashMap<&str, Node>| {
        object.contains_key("items") || (object.contains_key("kind") && object.contains_key("metadata"))
    };
    let lost = objects.windows(2).zip(starts.windows(2)).filter(|(pair, _)| pair.iter().all(is_whole));
    lost.map(|(pair, starts)| {
        let kind = pair[0].get("kind").map_or("List", |kind| kind.text());
        let name = pair[0].get("metadata").map_or("", |metadata| metadata.text_of("name"));
        let label = format!("{kind} {name}");
        let (label, line) = (label.trim_end(), starts[0].line);
        let message = format!("{label} (line {line}) is never applied: the object that starts here overwrites it");
        starts[1].mark(Finding::new(Code::LostObject, message).help(format!("put {separator} before this line")))
    })
    .collect()
}

/// Warns of each key under `node` that its mapping already has.
pub(super) fn repeated_keys(node: Node, trail: &Trail, findings: &mut Vec<Finding>) {
    let mut seen = HashMap::new();
    for (key, _) in node.pairs().filter(|(key, _)| !key.is_merge()) {
        if let Some(earlier) = seen.insert(key.key(), key.position().line)
            && findings.len() < MAX_WARNINGS
        {
            let message = format!("this key is already on line {earlier}; kubectl silently keeps only the last value");
            let finding = Finding::new(Code::RepeatedKey, message).at(&trail.field(&key.key()));
            findings.push(key.position().mark(finding));
        }
    }
    repeated_keys_below(node, trail, findings);
}

/// The same, for the collections inside `node` alone. An alias is looked at where its anchor is.
pub(super) fn repeated_keys_below(node: Node, trail: &Trail, findings: &mut Vec<Finding>) {
    if node.is_list() {
        for (index, item) in node.children().enumerate().filter(|(_, item)| !item.is_alias()) {
            repeated_keys(item, &trail.index(index), findings);
        }
    }
    for (key, value) in node.pairs().filter(|(_, value)| !value.is_alias()) {
        let name = key.key();
        repeated_keys(value, &if key.is_merge() { *trail } else { trail.field(&name) }, findings);
    }
}
