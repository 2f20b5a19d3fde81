//! Builds a tree from a parser's events. It refuses what JSON cannot carry, and holds the limits on a document.

use super::{Node, Shape, Slot, Span, Tree};
use crate::finding::{Code, Finding};
use crate::manifest::scalar::Scalar;
use crate::manifest::{Position, Refusal, unreadable};

/// The deepest nesting. A CRD's schema takes two levels for each of its objects', and large ones stay well below this.
/// It also leaves room for what the API server wraps around an object, within the 128 levels that serde_json reads.
pub(in crate::manifest) const MAX_DEPTH: usize = 100;

/// The most keys, values and collections in one document: those of a List of about 100 MB.
const MAX_NODES: usize = 10_000_000;

/// How many times larger aliases may make a document. go-yaml refuses the same ratio.
const MAX_ALIAS_RATIO: u64 = 100;

/// The most weight that aliases may add to a document: ten times the largest request that the API server takes.
const MAX_ALIAS_WEIGHT: u64 = 32 << 20;

/// What a node weighs apart from its text.
const NODE_WEIGHT: u64 = 8;

/// The size of a node with its aliases expanded.
#[derive(Clone, Copy)]
struct Size {
    weight: u64,
    depth: usize,
}

/// A collection whose end has not come yet.
struct Open {
    index: u32,
    anchor: usize,
    size: Size,
    /// In a mapping, the key whose value comes next.
    key: Option<u32>,
}

/// A tree in the making. Anchors are numbered from 1, and 0 is none.
pub(in crate::manifest) struct Builder {
    tree: Tree,
    open: Vec<Open>,
    anchors: Vec<Option<(u32, Size)>>,
    alias_weight: u64,
}

impl Builder {
    /// A builder for a document of this many bytes.
    pub fn new(bytes: usize) -> Self {
        let tree = Tree { slots: Vec::with_capacity(bytes / 8), strings: String::with_capacity(bytes), unread: None };
        Self { tree, open: Vec::with_capacity(16), anchors: Vec::new(), alias_weight: 0 }
    }

    /// Whether the root node has ended.
    pub fn is_complete(&self) -> bool {
        self.open.is_empty() && !self.tree.slots.is_empty()
    }

    pub fn scalar(&mut self, scalar: Scalar, span: Span, anchor: usize) -> Result<(), Refusal> {
        let start = self.tree.strings.len();
        let shape = match scalar {
            Scalar::Null => Shape::Null,
            Scalar::Bool(boolean) => Shape::Bool(boolean),
            Scalar::Integer(integer) => Shape::Integer(integer),
            Scalar::Float(float) => Shape::Float(float),
            Scalar::Merge => Shape::Merge,
            Scalar::Text(text) => {
                self.tree.strings.push_str(&text);
                Shape::Text { start: start as u32, end: self.tree.strings.len() as u32 }
            }
        };
        let index = self.push(shape, span)?;
        self.place(index, anchor, Size { weight: NODE_WEIGHT + (self.tree.strings.len() - start) as u64, depth: 0 })
    }

    pub fn alias(&mut self, anchor: usize, span: Span) -> Result<(), Refusal> {
        let Some(&Some((target, size))) = self.anchors.get(anchor) else {
            return Err(unreadable(span.position, "this alias stands inside the value that it names").into());
        };
        self.alias_weight += size.weight;
        if self.alias_weight > MAX_ALIAS_WEIGHT {
            let limit = MAX_ALIAS_WEIGHT >> 20;
            return Err(past_limit(span.position, format!("aliases expand to more than the limit of {limit} MiB")));
        }
        if self.open.len() + size.depth > MAX_DEPTH {
            return Err(too_deep(span.position));
        }
        let index = self.push(Shape::Alias { target }, span)?;
        self.place(index, 0, size)
    }

    pub fn open_list(&mut self, span: Span, anchor: usize) -> Result<(), Refusal> {
        self.open(Shape::List { end: 0 }, span, anchor)
    }

    pub fn open_mapping(&mut self, span: Span, anchor: usize) -> Result<(), Refusal> {
        self.open(Shape::Mapping { end: 0, weight: 0 }, span, anchor)
    }

    fn open(&mut self, shape: Shape, span: Span, anchor: usize) -> Result<(), Refusal> {
        if self.open.len() == MAX_DEPTH {
            return Err(too_deep(span.position));
        }
        let index = self.push(shape, span)?;
        self.open.push(Open { index, anchor, size: Size { weight: NODE_WEIGHT, depth: 1 }, key: None });
        Ok(())
    }

    /// Ends the innermost collection.
    pub fn close(&mut self) -> Result<(), Refusal> {
        let Open { index, anchor, size, .. } = self.open.pop().expect("a parser ends only what it has begun");
        let end = self.tree.slots.len() as u32;
        let shape = &mut self.tree.slots[index as usize].shape;
        *shape = match shape {
            Shape::List { .. } => Shape::List { end },
            _ => Shape::Mapping { end, weight: size.weight.try_into().unwrap_or(u32::MAX) },
        };
        self.place(index, anchor, size)
    }

    pub fn finish(self) -> Result<Tree, Refusal> {
        let written = self.tree.slots.len() as u64 * NODE_WEIGHT + self.tree.strings.len() as u64;
        if self.alias_weight > written * MAX_ALIAS_RATIO {
            let message =
                format!("aliases make this document larger than the limit of {MAX_ALIAS_RATIO} times its size");
            return Err(past_limit(self.tree.node(0).position(), message));
        }
        Ok(self.tree)
    }

    fn push(&mut self, shape: Shape, span: Span) -> Result<u32, Refusal> {
        if self.tree.slots.len() == MAX_NODES {
            return Err(past_limit(
                span.position,
                format!("the document has more than the limit of {MAX_NODES} values"),
            ));
        }
        self.tree.slots.push(Slot { shape, span });
        Ok(self.tree.slots.len() as u32 - 1)
    }

    /// Gives a finished node its place in the collection around it.
    fn place(&mut self, index: u32, anchor: usize, size: Size) -> Result<(), Refusal> {
        if anchor != 0 {
            self.anchors.resize(self.anchors.len().max(anchor + 1), None);
            self.anchors[anchor] = Some((index, size));
        }
        let Some(parent) = self.open.last_mut() else { return Ok(()) };
        parent.size = Size { weight: parent.size.weight + size.weight, depth: parent.size.depth.max(size.depth + 1) };
        let node = self.tree.node(index);
        let fault = match parent.key.take() {
            Some(key) if self.tree.node(key).is_merge() => merge_fault(node),
            None if self.tree.node(parent.index).is_mapping() => {
                parent.key = Some(index);
                key_fault(node)
            }
            _ => value_fault(node),
        };
        fault.map_or(Ok(()), |(message, help)| Err(unreadable(node.position(), message).help(help).into()))
    }
}

/// What is wrong, and what would be right.
type Fault = Option<(&'static str, &'static str)>;

fn key_fault(key: Node) -> Fault {
    match key.shape() {
        Shape::Null => Some(("a key is empty or null", "put it in quotes if it is text")),
        Shape::List { .. } | Shape::Mapping { .. } => {
            Some(("a key is a list or a mapping", "put text that starts with `{` or `[` in quotes"))
        }
        _ => None,
    }
}

fn value_fault(value: Node) -> Fault {
    matches!(value.shape(), Shape::Float(float) if !float.is_finite())
        .then_some(("this is infinity or NaN, which JSON cannot carry", "put it in quotes if it is text"))
}

fn merge_fault(value: Node) -> Fault {
    let merges = value.is_mapping() || (value.is_list() && !value.is_alias() && value.children().all(Node::is_mapping));
    (!merges).then_some(("`<<` can merge only mappings", "write `<<: *anchor` or `<<: [*first, *second]`"))
}

pub(in crate::manifest) fn too_deep(at: Position) -> Refusal {
    past_limit(at, format!("the document nests deeper than the limit of {MAX_DEPTH} levels"))
}

fn past_limit(at: Position, message: String) -> Refusal {
    at.mark(Finding::new(Code::LimitExceeded, message)).into()
}
