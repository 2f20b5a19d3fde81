//! A parsed document, whether YAML or JSON: its nodes in one flat list, in the order written, with their positions.
//!
//! Aliases stay references and repeated keys stay repeated, so a tree is never larger than its text calls for.

mod builder;

use std::borrow::Cow;
use std::ops::Range;

pub(super) use builder::{Builder, MAX_DEPTH, too_deep};
use serde_json::{Map, Value};

use super::{Position, scalar};

/// A document's nodes. An empty document has none.
#[derive(Default)]
pub(super) struct Tree {
    slots: Vec<Slot>,
    /// The decoded text of all strings, end to end.
    strings: String,
    /// Where content starts that follows the root node, and that kubectl therefore never reads.
    pub unread: Option<Position>,
}

/// The nodes are left out, since they may hold a Secret.
impl std::fmt::Debug for Tree {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Tree").finish_non_exhaustive()
    }
}

/// Where a node is written. The offsets are bytes into its document.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub position: Position,
    pub start: u32,
    pub end: u32,
}

#[derive(Clone, Copy)]
struct Slot {
    shape: Shape,
    span: Span,
}

#[derive(Clone, Copy)]
enum Shape {
    Null,
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text {
        start: u32,
        end: u32,
    },
    Merge,
    /// Its items follow it, up to the slot `end`.
    List {
        end: u32,
    },
    /// Its keys and values follow it in turn, up to the slot `end`.
    Mapping {
        end: u32,
        weight: u32,
    },
    Alias {
        target: u32,
    },
}

impl Tree {
    pub fn root(&self) -> Option<Node<'_>> {
        self.nodes().next()
    }

    pub fn node(&self, index: u32) -> Node<'_> {
        Node { tree: self, index }
    }

    /// Every node, as written.
    pub fn nodes(&self) -> impl Iterator<Item = Node<'_>> {
        (0..self.slots.len() as u32).map(|index| self.node(index))
    }
}

/// One node. Its position is its own, and its content is that of its anchor if it is an alias.
#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    tree: &'a Tree,
    pub index: u32,
}

impl<'a> Node<'a> {
    fn slot(self) -> &'a Slot {
        &self.tree.slots[self.index as usize]
    }

    pub fn span(self) -> Span {
        self.slot().span
    }

    pub fn position(self) -> Position {
        self.span().position
    }

    /// The node that an alias names, or else this one.
    pub fn resolved(self) -> Self {
        match self.slot().shape {
            Shape::Alias { target } => self.tree.node(target),
            _ => self,
        }
    }

    fn shape(self) -> Shape {
        self.resolved().slot().shape
    }

    /// The indexes of this node and of all that is written inside it.
    pub fn extent(self) -> Range<u32> {
        match self.slot().shape {
            Shape::List { end } | Shape::Mapping { end, .. } => self.index..end,
            _ => self.index..self.index + 1,
        }
    }

    pub fn is_alias(self) -> bool {
        matches!(self.slot().shape, Shape::Alias { .. })
    }

    pub fn is_null(self) -> bool {
        matches!(self.shape(), Shape::Null)
    }

    pub fn is_list(self) -> bool {
        matches!(self.shape(), Shape::List { .. })
    }

    pub fn is_mapping(self) -> bool {
        matches!(self.shape(), Shape::Mapping { .. })
    }

    /// Whether this is the merge key, `<<`.
    pub fn is_merge(self) -> bool {
        matches!(self.slot().shape, Shape::Merge)
    }

    /// Roughly the bytes that a mapping takes with its aliases expanded.
    pub fn weight(self) -> usize {
        if let Shape::Mapping { weight, .. } = self.shape() { weight as usize } else { 0 }
    }

    /// The string, or `""`.
    pub fn text(self) -> &'a str {
        match self.shape() {
            Shape::Text { start, end } => &self.tree.strings[start as usize..end as usize],
            Shape::Merge => "<<",
            _ => "",
        }
    }

    /// What this node reads as when it is a key.
    pub fn key(self) -> Cow<'a, str> {
        match self.shape() {
            Shape::Bool(boolean) => boolean.to_string().into(),
            Shape::Integer(integer) => integer.to_string().into(),
            Shape::Float(float) => scalar::float_key(float).into(),
            _ => self.text().into(),
        }
    }

    /// A list's items, or a mapping's keys and values in turn.
    pub fn children(self) -> impl Iterator<Item = Node<'a>> {
        let Range { start, end } = self.resolved().extent();
        let inside = move |index| (index < end).then(|| self.tree.node(index));
        std::iter::successors(inside(start + 1), move |child| inside(child.extent().end))
    }

    /// A mapping's keys and values as written, merge keys and repeats included.
    pub fn pairs(self) -> impl Iterator<Item = (Node<'a>, Node<'a>)> {
        let mut children = self.children().take(if self.is_mapping() { usize::MAX } else { 0 });
        std::iter::from_fn(move || children.next().zip(children.next()))
    }

    /// Visits a mapping's entries in the order in which go-yaml sets them, so the last visit to a key wins: a merge
    /// overrides what is written before it, and the first of a list of merged mappings overrides the others.
    pub fn for_each_entry(self, visit: &mut impl FnMut(Node<'a>, Node<'a>)) {
        for (key, value) in self.pairs() {
            if !key.is_merge() {
                visit(key, value);
            } else if value.is_list() {
                value.children().collect::<Vec<_>>().into_iter().rev().for_each(|merged| merged.for_each_entry(visit));
            } else {
                value.for_each_entry(visit);
            }
        }
    }

    /// The key and value of the entry that takes effect under this name.
    pub fn entry(self, name: &str) -> Option<(Node<'a>, Node<'a>)> {
        let mut found = None;
        self.for_each_entry(&mut |key, value| found = if key.key() == name { Some((key, value)) } else { found });
        found
    }

    pub fn get(self, name: &str) -> Option<Node<'a>> {
        self.entry(name).map(|(_, value)| value)
    }

    /// The string under this name, or `""`.
    pub fn text_of(self, name: &str) -> &'a str {
        self.get(name).map_or("", Node::text)
    }

    /// The JSON for this node. `overwrote` is set if any key was set twice.
    pub fn value(self, overwrote: &mut bool) -> Value {
        match self.shape() {
            Shape::Null => Value::Null,
            Shape::Bool(boolean) => boolean.into(),
            Shape::Integer(integer) => integer.into(),
            Shape::Float(float) => scalar::float_value(float),
            Shape::List { .. } => self.children().map(|item| item.value(overwrote)).collect(),
            Shape::Mapping { .. } => {
                let mut map = Map::new();
                self.for_each_entry(&mut |key, value| {
                    let value = value.value(overwrote);
                    *overwrote |= map.insert(key.key().into_owned(), value).is_some();
                });
                map.into()
            }
            _ => self.text().into(),
        }
    }
}
