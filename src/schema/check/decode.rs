//! Reading a request body into a typed object: field names, types and list keys.
//!
//! Two readers share this walk. Go's decoder reads built-in kinds and all metadata. Server-side apply first types any
//! manifest by its schema (structured-merge-diff's `validatingObjectWalker`), more loosely but with keys for lists.

use serde_json::{Map, Value};

use super::resource::{self, OBJECT_META};
use super::wording::{self, Quoting};
use super::{Method, Write, enums, go_types, lists, suggest};
use crate::finding::{Code, Finding, Severity};
use crate::schema::{Kind, Node, Type};
use crate::syntax::{FieldPath, Trail, Version};

/// Advice takes a search of the schema, and nobody reads it for more faults than this in one object.
const ADVISED_FINDINGS: usize = 100;

/// What becomes of a field that the schema lacks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unknown {
    /// The request is refused.
    Refused,
    /// It is dropped, since the request is not strict.
    Dropped,
    /// It is dropped however strict the request.
    Pruned,
}

impl Unknown {
    pub fn under(write: &Write<'_>) -> Self {
        if write.strict || write.method == Method::ServerApply { Self::Refused } else { Self::Dropped }
    }

    pub fn report(self, root: &Node, parent: &Node, at: &Trail<'_>, out: &mut Vec<Finding>) {
        let path = FieldPath::from(at);
        let name = path.0.last().map(|step| step.name()).unwrap_or_default();
        let dropped = format!("unknown field {name:?} would be silently dropped");
        let finding = match self {
            Self::Refused => Finding::new(Code::UnknownField, format!("unknown field {name:?}")),
            Self::Dropped => Finding::new(Code::UnknownField, dropped).severity(Severity::Unsafe),
            Self::Pruned => Finding::new(Code::PrunedField, dropped),
        };
        let help = (out.len() < ADVISED_FINDINGS).then(|| suggest::field(root, parent, &path)).flatten();
        out.push(Finding { help, ..finding.at(path) });
    }
}

pub(super) struct Decoder<'a> {
    /// The schema of the whole object.
    pub root: &'a Node,
    /// Its kind.
    pub kind: &'a str,
    pub version: Version,
    pub out: &'a mut Vec<Finding>,
    pub unknown: Unknown,
    pub quoting: Quoting,
    /// Whether the request is a server-side apply.
    pub server_side: bool,
    /// Whether the request is a patch, in which a null only deletes.
    pub patching: bool,
    /// Whether nulls stay, where Go would read them as zero values.
    pub keep_nulls: bool,
}

/// How the part of the object in hand is read.
#[derive(Clone, Copy, Default)]
struct Reading<'a> {
    /// Into Go types.
    go: bool,
    /// By server-side apply's typing.
    typed: bool,
    /// To that typing, everything below `x-kubernetes-preserve-unknown-fields` takes unknown fields.
    open: bool,
    /// Inside a CRD's schema: the recursive node that describes a schema.
    schema_of_schemas: Option<&'a Node>,
    /// Inside a Go type that decodes itself, and so is never strict.
    lenient: bool,
}

impl<'a> Decoder<'a> {
    pub fn new(kind: &'a Kind, write: &Write<'_>, out: &'a mut Vec<Finding>) -> Self {
        Self {
            kind: &kind.kind,
            unknown: Unknown::under(write),
            quoting: if kind.kind.eq_ignore_ascii_case("Secret") { Quoting::Never } else { Quoting::Short },
            server_side: write.method == Method::ServerApply,
            patching: write.method == Method::ClientApply && write.old.is_some(),
            ..Self::lax(&kind.schema, write.version, out)
        }
    }

    /// A decoder for a value that comes with no request, and so is not strict.
    pub fn lax(root: &'a Node, version: Version, out: &'a mut Vec<Finding>) -> Self {
        let (unknown, quoting) = (Unknown::Dropped, Quoting::Short);
        Self { root, kind: "", version, out, unknown, quoting, server_side: false, patching: false, keep_nulls: false }
    }

    /// Reads an object of a built-in kind, removing unknown fields.
    pub fn builtin(&mut self, object: &mut Value) {
        let reading = Reading { go: true, typed: self.server_side, ..Reading::default() };
        self.value(self.root, object, &Trail::Root, reading);
    }

    /// Types a custom resource as server-side apply does, removing the fields that it refuses.
    pub fn applied_custom(&mut self, object: &mut Value) {
        let open = self.root.checks.as_ref().is_some_and(|checks| checks.never_pruned);
        self.value(self.root, object, &Trail::Root, Reading { typed: true, open, ..Reading::default() });
    }

    /// Reads the metadata of a custom resource, and of each resource embedded in it, as `ObjectMeta`.
    pub fn all_metadata(&mut self, object: &mut Value) {
        if let Some(metadata) = object.get_mut("metadata") {
            let reading = Reading { go: true, ..Reading::default() };
            self.value(&OBJECT_META, metadata, &Trail::Root.field("metadata"), reading);
        }
        self.embedded_metadata(self.root, object, &Trail::Root);
    }

    /// The same for embedded resources alone, with their `apiVersion` and `kind`.
    pub fn embedded_metadata(&mut self, node: &Node, value: &mut Value, at: &Trail<'_>) {
        if !node.embeds {
            return;
        }
        match value {
            Value::Object(fields) => {
                for (name, field) in fields {
                    match node.enter(name, at) {
                        (_, at)
                            if node.embedded
                                && let Some(implicit) = resource::implicit_field(name) =>
                        {
                            self.value(implicit, field, &at, Reading { go: true, ..Reading::default() });
                        }
                        (Some(child), at) => self.embedded_metadata(child, field, &at),
                        (None, _) => {}
                    }
                }
            }
            Value::Array(items) => {
                let Some(item_node) = &node.items else { return };
                for (index, item) in items.iter_mut().enumerate() {
                    self.embedded_metadata(item_node, item, &at.index(index));
                }
            }
            _ => {}
        }
    }

    fn value(&mut self, node: &'a Node, value: &mut Value, at: &Trail<'_>, reading: Reading<'a>) {
        let reading = Reading { open: reading.open || node.preserve_unknown, ..reading };
        let ty = if reading.go { node.ty } else { node.written_type };
        match (ty, &mut *value) {
            (_, Value::Null) => {}
            (Type::Object | Type::Any, Value::Object(fields)) => self.fields(node, fields, at, reading),
            (Type::Array | Type::Any, Value::Array(items)) => self.items(node, items, at, reading),
            _ if reading.go => {
                self.out.extend(go_types::read(node, value, at, reading.typed || self.patching, self.quoting));
                self.out.extend(enums::check(self.kind, node, value, at, self.version));
            }
            (Type::Any, _)
            | (Type::String, Value::String(_))
            | (Type::Integer | Type::Number, Value::Number(_))
            | (Type::Boolean, Value::Bool(_)) => {}
            // `convertPrimitive` makes any scalar of a string that has a format.
            (Type::String, Value::Number(_) | Value::Bool(_)) if !matches!(&*node.format, "" | "byte") => {}
            _ => self.out.push(wording::wrong_type(ty, value, at, self.quoting.of(node))),
        }
    }

    fn fields(&mut self, node: &'a Node, fields: &mut Map<String, Value>, at: &Trail<'_>, mut reading: Reading<'a>) {
        let is_resource = !reading.go && (node.embedded || matches!(at, Trail::Root));
        let closed = node.checks.as_ref().is_some_and(|checks| checks.closed);
        let is_bare = if reading.go && !reading.typed {
            node.ty == Type::Any || go_types::is_raw(node, at)
        } else {
            node.properties.is_empty()
        };
        let takes_any = !closed && (reading.open || is_bare && !is_resource);
        if reading.go && matches!(at, Trail::Field(_, "openAPIV3Schema")) && reading.schema_of_schemas.is_none() {
            reading.schema_of_schemas = Some(node);
        }
        let is_schema = reading.schema_of_schemas.is_some_and(|schema| std::ptr::eq(schema, node));
        fields.retain(|name, field| {
            let (child, at) = node.enter(name, at);
            if let Some(implicit) = resource::implicit_field(name).filter(|_| is_resource) {
                self.value(implicit, field, &at, Reading { open: false, ..reading });
                return true;
            }
            let Some(child) = child else {
                let only_deletes = self.patching && field.is_null();
                if !takes_any && !only_deletes {
                    let unknown = if reading.lenient { Unknown::Pruned } else { self.unknown };
                    unknown.report(self.root, node, &at, self.out);
                }
                return takes_any;
            };
            if field.is_null() && reading.go && !self.keep_nulls {
                let is_entry = matches!(at, Trail::Key(..));
                *field = if is_entry { go_types::zero(child) } else { Value::Null };
                return is_entry;
            }
            if !(is_schema && self.subschemas(name, field, &at, reading)) {
                self.value(child, field, &at, reading);
            }
            true
        });
    }

    fn items(&mut self, node: &'a Node, items: &mut [Value], at: &Trail<'_>, reading: Reading<'a>) {
        if reading.typed {
            lists::check_applied(node, items, at, self.version, self.quoting, self.out);
        }
        let Some(item_node) = &node.items else { return };
        for (index, item) in items.iter_mut().enumerate() {
            if item.is_null() && reading.go && !self.keep_nulls {
                *item = go_types::zero(item_node);
            }
            self.value(item_node, item, &at.index(index), reading);
        }
    }

    /// Reads a keyword of a CRD's schema if it holds further schemas, where the compiled node has to stop.
    fn subschemas(&mut self, keyword: &str, value: &mut Value, at: &Trail<'_>, reading: Reading<'a>) -> bool {
        let Some(schema) = reading.schema_of_schemas else { return false };
        let lenient = Reading { lenient: true, typed: false, ..reading };
        match (keyword, &mut *value) {
            ("properties" | "patternProperties" | "definitions", Value::Object(schemas)) => {
                schemas.iter_mut().for_each(|(name, field)| self.value(schema, field, &at.key(name), reading));
            }
            ("allOf" | "anyOf" | "oneOf", Value::Array(schemas)) => {
                schemas
                    .iter_mut()
                    .enumerate()
                    .for_each(|(index, branch)| self.value(schema, branch, &at.index(index), reading));
            }
            ("not", _) => self.value(schema, value, at, reading),
            ("additionalProperties" | "additionalItems", Value::Bool(_)) => {}
            ("additionalProperties" | "additionalItems", _) | ("items", Value::Object(_)) => {
                self.value(schema, value, at, lenient)
            }
            _ => return false,
        }
        true
    }
}

/// Server-side apply types the stored object too, and gives up if a changed schema no longer fits it.
pub(super) fn check_stored(kind: &Kind, stored: &Value, write: &Write<'_>, out: &mut Vec<Finding>) {
    let mut faults = Vec::new();
    Decoder::new(kind, write, &mut faults).applied_custom(&mut stored.clone());
    out.extend(faults.into_iter().filter(|fault| fault.code != Code::DuplicateValue).map(|fault| {
        // The message holds no stored value, which its reader may have no right to see.
        let message =
            "the stored object no longer fits the schema here, so server-side apply cannot merge into it".into();
        Finding { message, ..fault }.help("mend the stored object with a patch or a replace first")
    }));
}
