//! Documents to objects, as `unstructuredJSONScheme` and kubectl's `FlattenListVisitor` make them.

use std::sync::Arc;

use serde_json::Value;

use super::split::Document;
use super::tree::{Node, Tree};
use super::{
    MAX_PARTS, PARALLEL_BYTES, Reading, Source, causes, locate, metadata, repeats, sops, too_many, unreadable,
};
use crate::finding::{Code, Finding, Location};
use crate::syntax::{Identity, Json, Trail};

/// The heaviest object that is read: five times the 3 MiB that the API server takes, so that it can still say why not.
const MAX_OBJECT_WEIGHT: usize = 16 << 20;

/// An object's identity and its place in a source. Its value is parsed again on demand, so that a large sync stays small.
#[derive(Debug)]
pub struct Object {
    /// The identity as written: the namespace is not defaulted.
    pub id: Identity,
    /// What reading it turned up, already located.
    pub findings: Vec<Finding>,
    /// Whether SOPS-encrypted values were replaced by placeholders.
    pub encrypted: bool,
    source: Arc<Source>,
    line: u32,
    body: Body,
}

#[derive(Debug)]
enum Body {
    /// A document of its own. Its tree is kept only while the object is being visited.
    Whole(Document, Option<Box<Tree>>),
    /// An item of a List, by its node. The items share the List's tree, so that it is parsed once.
    Item(Arc<List>, u32),
}

#[derive(Debug)]
struct List {
    tree: Tree,
    /// The type of items that state none, from that of a typed List such as `ConfigMapList`.
    item_type: [(&'static str, String); 2],
}

impl Object {
    /// Where it starts.
    pub fn location(&self) -> Location {
        Location { file: self.source.name.clone(), line: self.line }
    }

    /// The first line of its document after any `---`, where Helm names the template. Empty for an item of a List.
    pub fn first_line(&self) -> &str {
        let Body::Whole(document, _) = &self.body else { return "" };
        document.text(&self.source.text).lines().find(|line| *line != "---").unwrap_or_default()
    }

    /// The JSON that kubectl would send.
    pub fn value(&self) -> Value {
        self.with_node(|node| self.body.decode(node, self.encrypted, &mut false, &mut Vec::new()))
    }

    /// Gives each finding that has none the line and column of its field, or of the nearest parent that is written.
    /// That parses its document again, once, except inside the visitor of [`read`](super::read).
    pub fn locate(&self, findings: &mut [Finding]) {
        if findings.iter().any(|finding| finding.line.is_none()) {
            self.with_node(|node| locate::place(node, findings));
        }
    }

    /// Drops the findings that are about a placeholder for an encrypted value, and not about the user's own value.
    pub fn excuse_placeholders(&self, findings: &mut Vec<Finding>) {
        if self.encrypted && !findings.is_empty() {
            let written = self.with_node(|node| node.value(&mut false));
            findings.retain(|finding| !sops::is_about_placeholder(finding, &written));
        }
    }

    fn with_node<T>(&self, work: impl FnOnce(Node) -> T) -> T {
        match &self.body {
            Body::Whole(_, Some(tree)) => work(tree.node(0)),
            Body::Whole(document, None) => work(document.parse(&self.source.text).expect("it parsed before").node(0)),
            Body::Item(list, index) => work(list.tree.node(*index)),
        }
    }
}

impl Body {
    fn decode(&self, node: Node, encrypted: bool, overwrote: &mut bool, findings: &mut Vec<Finding>) -> Value {
        let mut value = node.value(overwrote);
        if encrypted {
            sops::stand_in(&mut value);
        }
        match self {
            Self::Whole(..) => metadata::check_and_mend(&mut value, findings),
            Self::Item(list, _) if list.gives_type_to(node) => {
                list.item_type.iter().for_each(|(field, text)| value[field] = text.as_str().into());
            }
            Self::Item(..) => {}
        }
        value
    }
}

impl List {
    fn gives_type_to(&self, item: Node) -> bool {
        item.is_mapping()
            && self.item_type.iter().all(|(field, text)| !text.is_empty() && item.text_of(field).is_empty())
    }
}

/// Adds a document's objects to the reading, or else what is wrong with it.
pub(super) fn read_document<T: Send>(
    source: &Arc<Source>,
    document: &Document,
    visit: &(impl Fn(&Object, Value) -> T + Sync),
    reading: &mut Reading<T>,
) {
    let tree = match document.parse(&source.text) {
        Ok(tree) => tree,
        Err(refusal) => return reading.report(source, *refusal),
    };
    let unread = tree.unread;
    if let Some(root) = tree.root().filter(|root| !root.is_null()) {
        if let Some(finding) = causes::of_non_object(root, &source.name) {
            reading.report(source, finding);
        } else if root.get("items").is_some() {
            read_list(source, tree, document.bytes.len() > PARALLEL_BYTES, visit, reading);
        } else if let Some((mut object, value)) =
            read_object(source, root, Body::Whole(document.clone(), None), reading)
        {
            object.body = Body::Whole(document.clone(), Some(Box::new(tree)));
            let made = visit(&object, value);
            object.body = Body::Whole(document.clone(), None);
            reading.objects.push((object, made));
        }
    }
    if let Some(at) = unread {
        let help = match document.text(&source.text).contains("\r---") {
            true => "the file's lines end in a bare carriage return, where kubectl sees no `---`; save it with LF",
            false => "put `---` on a line of its own before it; `...` only ends a document",
        };
        let message = "the document above has ended, and kubectl silently ignores everything up to the next `---`";
        reading.report(source, at.mark(Finding::new(Code::LostObject, message).help(help)));
    }
}

/// Reads a document that has `items`, which to kubectl makes it a List, whatever its kind.
fn read_list<T: Send>(
    source: &Arc<Source>,
    tree: Tree,
    parallel: bool,
    visit: &(impl Fn(&Object, Value) -> T + Sync),
    reading: &mut Reading<T>,
) {
    let (api_version, kind) = (tree.node(0).text_of("apiVersion"), tree.node(0).text_of("kind"));
    let item_type = [("apiVersion", api_version.into()), ("kind", kind.strip_suffix("List").unwrap_or(kind).into())];
    let list = Arc::new(List { tree, item_type });
    let root = list.tree.node(0);
    let Some((key, items)) = root.entry("items") else { return };
    if !items.is_list() && !items.is_null() {
        return reading.report(source, unreadable(key.position(), "kubectl needs a top-level `items` to be a list"));
    }
    if let kind = root.text_of("kind")
        && !kind.ends_with("List")
    {
        let message = format!("this {kind} is never applied: its top-level `items` makes kubectl take it for a List");
        let finding = Finding::new(Code::LostObject, message).help("indent `items` under the field that it belongs to");
        return reading.report(source, key.position().mark(finding));
    }
    for finding in repeats::lost_objects(root, "`---` on a line of its own") {
        reading.report(source, finding);
    }
    if items.children().nth(MAX_PARTS).is_some() {
        return reading.report(source, key.position().mark(too_many("items in one List")));
    }
    reading.gather(&items.children().collect::<Vec<_>>(), parallel, |&item, reading| {
        if let Some(finding) = causes::of_non_object(item, "").filter(|_| !list.gives_type_to(item)) {
            reading.report(source, finding);
        } else if item.get("items").is_some_and(Node::is_list) {
            reading.report(source, unreadable(item.position(), "kubectl does not read a List inside a List"));
        } else if let Some((object, value)) = read_object(source, item, Body::Item(list.clone(), item.index), reading) {
            let made = visit(&object, value);
            reading.objects.push((object, made));
        }
    });
}

fn read_object<T>(source: &Arc<Source>, node: Node, body: Body, reading: &mut Reading<T>) -> Option<(Object, Value)> {
    if node.weight() > MAX_OBJECT_WEIGHT {
        let message = format!("the object is larger than the limit of {} MiB", MAX_OBJECT_WEIGHT >> 20);
        reading.report(source, node.position().mark(Finding::new(Code::LimitExceeded, message)));
        return None;
    }
    let (encrypted, mut overwrote, mut findings) = (sops::is_encrypted(node), false, Vec::new());
    let value = body.decode(node, encrypted, &mut overwrote, &mut findings);
    if overwrote {
        let separator = if matches!(body, Body::Item(..)) { "a `- `" } else { "`---` on a line of its own" };
        let lost = repeats::lost_objects(node, separator);
        let repeated_keys = if lost.is_empty() { repeats::repeated_keys } else { repeats::repeated_keys_below };
        repeated_keys(node, &Trail::Root, &mut findings);
        lost.into_iter().for_each(|finding| reading.report(source, finding));
    }
    if value["apiVersion"].text().is_empty() {
        let finding = Finding::new(Code::NotAManifest, "the object has no `apiVersion`").at("apiVersion");
        findings.push(finding.help("add it, such as `apiVersion: apps/v1`"));
    }
    if encrypted {
        let message = "SOPS has encrypted this object, so it is checked apart from its encrypted values";
        findings.push(Finding::new(Code::EncryptedValues, message).at("sops"));
    }
    locate::place(node, &mut findings);
    let line = node.position().line;
    let object = Object { id: Identity::of(&value), findings, encrypted, source: source.clone(), line, body };
    Some((object, value))
}
