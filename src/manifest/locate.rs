//! From a finding's field back to where it is written.

use std::borrow::Cow;

use foldhash::HashMap;

use super::causes;
use super::tree::Node;
use crate::finding::{Code, Finding};
use crate::syntax::Step;

/// A collection of more nodes than this, or a mapping that merges make heavier than this, is indexed once and not
/// searched for each finding.
const SEARCHED_NODES: usize = 256;
const SEARCHED_WEIGHT: usize = 8 << 10;

/// How many steps may be joined to find one key: the API server writes some keys with their dots, unbracketed.
const DOTTED_STEPS: usize = 12;

/// A value, and the key that it is under. A list item is its own key.
type Entry<'a> = (Node<'a>, Node<'a>);

/// Places each finding that has no line yet.
pub(super) fn place(object: Node, findings: &mut [Finding]) {
    let mut finder = Finder::default();
    for finding in findings.iter_mut().filter(|finding| finding.line.is_none()) {
        let mut steps = finding.field.as_ref().map_or(&[][..], |path| &path.0);
        let (mut key, mut value) = (object, object);
        while let Some((entry, taken)) = finder.descend(value, steps) {
            ((key, value), steps) = (entry, &steps[taken..]);
        }
        // A value that is empty, or that starts on a later line, is easier to see by its key.
        let is_beside_key = value.position().line == key.position().line && value.span().start < value.span().end;
        let marks_value = steps.is_empty() && is_beside_key && finding.code != Code::UnknownField;
        let at = if marks_value { value.position() } else { key.position() };
        (finding.line, finding.column) = (Some(at.line), Some(at.column));
        if steps.is_empty()
            && let Some(help) = causes::help_for(finding.code, key.text(), value.text())
        {
            finding.help = Some(help.into());
        }
    }
}

#[derive(Default)]
struct Finder<'a> {
    indexes: HashMap<u32, HashMap<Cow<'a, str>, Entry<'a>>>,
}

impl<'a> Finder<'a> {
    /// The entry that the first steps name, and how many steps that took.
    fn descend(&mut self, parent: Node<'a>, steps: &[Step]) -> Option<(Entry<'a>, usize)> {
        let mut name = steps.first()?.name();
        for taken in 1..=DOTTED_STEPS {
            if let Some(entry) = self.child(parent.resolved(), &name) {
                return Some((entry, taken));
            }
            name = format!("{name}.{}", steps.get(taken)?.name()).into();
        }
        None
    }

    fn child(&mut self, parent: Node<'a>, name: &str) -> Option<Entry<'a>> {
        if parent.extent().len() <= SEARCHED_NODES && parent.weight() <= SEARCHED_WEIGHT {
            return match parent.is_list() {
                true => parent.children().nth(name.parse().ok()?).map(|item| (item, item)),
                false => parent.entry(name),
            };
        }
        let index = self.indexes.entry(parent.index).or_insert_with(|| {
            let mut index = HashMap::default();
            if parent.is_list() {
                index.extend(parent.children().enumerate().map(|(at, item)| (at.to_string().into(), (item, item))));
            }
            parent.for_each_entry(&mut |key, value| _ = index.insert(key.key(), (key, value)));
            index
        });
        index.get(name).copied()
    }
}
