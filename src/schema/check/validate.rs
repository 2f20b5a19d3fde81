//! Validating a custom resource that has been defaulted (`customResourceStrategy.Validate` and `ValidateUpdate`).

use foldhash::HashMap;
use serde_json::{Map, Value};

use super::wording::{self, Quoting};
use super::{lists, resource, values};
use crate::finding::{Code, Finding};
use crate::schema::node::Checks;
use crate::schema::{ListType, Node, Type, rules};
use crate::syntax::formats::{self, Format};
use crate::syntax::{FieldPath, Trail, Version};

/// From this release an update is not refused for a value that it leaves as it is.
pub const RATCHETING: Version = Version(30);
/// `k8s-short-name` and `k8s-long-name` arrive in 1.34, and a release enforces the formats of the one before.
const NAME_FORMATS: Version = Version(35);
/// Late builds of older releases have this Go too, but there a missed refusal is better than a false one.
const CHECKED_BRACKETS: Version = Version(34);
/// From this release `int32` and `float` limit a number's range.
const NUMERIC_FORMATS: Version = Version(36);

/// Validates one value.
pub struct Validator {
    /// The server's release.
    pub version: Version,
    /// Whether a fault found earlier keeps CEL rules from running.
    pub skip_rules: bool,
    /// Whether the value is a schema's own default, which the server checks a little differently.
    pub is_default: bool,
}

/// The faults of a value, by what can excuse them.
#[derive(Default)]
struct Faults {
    /// Excused where the value is as it was stored.
    values: Vec<Finding>,
    /// Where in `values` the first fault is that stops CEL rules from running (`hasBlockingErr`).
    blocking: Option<usize>,
    /// Excused if the stored object had any.
    duplicates: Vec<Finding>,
    /// Never excused.
    firm: Vec<Finding>,
}

impl Faults {
    fn block(&mut self, finding: Finding) {
        self.blocking.get_or_insert(self.values.len());
        self.values.push(finding);
    }

    fn absorb(&mut self, mut other: Self) {
        self.blocking = self.blocking.or(other.blocking.map(|position| position + self.values.len()));
        self.values.append(&mut other.values);
    }
}

impl Validator {
    /// The validator for an object.
    pub fn new(version: Version) -> Self {
        Self { version, skip_rules: false, is_default: false }
    }

    /// Appends the faults of `value`, which replaces `old`. `is_resource` says that it is a whole object.
    pub fn run(
        &self,
        node: &Node,
        is_resource: bool,
        value: &Value,
        old: Option<&Value>,
        at: &Trail<'_>,
        out: &mut Vec<Finding>,
    ) {
        let ratchets = self.version >= RATCHETING;
        let mut faults = Faults::default();
        self.value(node, value, old.filter(|_| ratchets), at, &mut faults);
        if let Some(scale) = node.checks.as_ref().and_then(|checks| checks.scale.as_ref()) {
            resource::check_scale(scale, value, &mut faults.firm);
        }
        let had_duplicates = |old| !self.alone(node, old, at).duplicates.is_empty();
        if self.is_default || !faults.duplicates.is_empty() && old.is_some_and(had_duplicates) {
            faults.duplicates.clear();
        }
        let blocked = faults.blocking.is_some() || faults.firm.iter().any(|fault| fault.code != Code::InvalidValue);
        out.extend(faults.values.into_iter().chain(faults.duplicates).chain(faults.firm));
        if !blocked && !self.skip_rules {
            rules::evaluate(node, is_resource, value, old, self.version, at, out);
        }
    }

    fn alone(&self, node: &Node, value: &Value, at: &Trail<'_>) -> Faults {
        let mut faults = Faults::default();
        self.value(node, value, None, at, &mut faults);
        faults
    }

    fn value(&self, node: &Node, value: &Value, old: Option<&Value>, at: &Trail<'_>, faults: &mut Faults) {
        let before = faults.values.len();
        self.own_faults(node, value, at, faults);
        match value {
            Value::Object(fields) => self.fields(node, fields, old, at, faults),
            Value::Array(items) => self.items(node, items, old, at, faults),
            _ => {}
        }
        if faults.values.len() > before && old.is_some_and(|old| is_unchanged(node, value, old)) {
            faults.values.truncate(before);
            faults.blocking = faults.blocking.filter(|position| *position < before);
        }
    }

    fn own_faults(&self, node: &Node, value: &Value, at: &Trail<'_>, faults: &mut Faults) {
        let quoting = Quoting::Short.of(node);
        let ty = if self.is_default { node.written_type } else { node.ty };
        let format = self.format(node);
        let formatted = format.is_some() || self.is_default && !node.format.is_empty();
        let fits =
            if value.is_null() { node.nullable || ty == Type::Any } else { values::has_type(ty, formatted, value) };
        if !fits {
            let expected = if ty == Type::Any { Type::String } else { ty };
            return faults.block(wording::wrong_type(expected, value, at, quoting));
        }
        if !values::is_a_choice(node, value) {
            faults.block(wording::not_a_choice(node, value, at, quoting));
        }
        if let Some(format) = format.filter(|format| value.as_str().is_some_and(|text| !(format.accepts)(text))) {
            faults.block(wording::must_be(format.expects, value, at, quoting));
        }
        if self.version >= NUMERIC_FORMATS {
            faults
                .values
                .extend(values::range_fault(node, value).map(|range| wording::must_be(range, value, at, quoting)));
        }
        if let Some(checks) = node.checks.as_ref().filter(|_| !value.is_null()) {
            if values::check_bounds(checks, value, at, quoting, &mut faults.values) {
                faults.blocking.get_or_insert(faults.values.len() - 1);
            }
            self.alternatives(checks, value, at, faults);
        }
    }

    /// The node's string format, unless the server strips it (`StripUnsupportedFormatsPostProcessorForVersion`).
    fn format(&self, node: &Node) -> Option<&'static Format> {
        let name_formats = if self.is_default { Version(NAME_FORMATS.0 - 1) } else { NAME_FORMATS };
        let stripped = node.format.is_empty()
            || node.format.starts_with("k8s") && self.version < name_formats
            || self.version >= NUMERIC_FORMATS && !matches!(node.ty, Type::String | Type::Any | Type::IntOrString);
        match node.format.as_str() {
            _ if stripped => None,
            "uri" if self.version < CHECKED_BRACKETS => Some(&formats::OLD_URI),
            name => formats::named(name),
        }
    }

    /// `allOf`, `anyOf`, `oneOf` and `not`. Inside them nothing is excused field by field.
    fn alternatives(&self, checks: &Checks, value: &Value, at: &Trail<'_>, faults: &mut Faults) {
        let invalid = |message: String| Finding::new(Code::InvalidValue, message).at(at);
        for branch in &checks.all_of {
            faults.absorb(self.alone(branch, value, at));
        }
        for (keyword, branches) in [("anyOf", &checks.any_of), ("oneOf", &checks.one_of)] {
            let outcomes: Vec<_> =
                branches.iter().map(|branch| self.alone(branch, value, at).values.into_iter().next()).collect();
            let fitting = outcomes.iter().filter(|fault| fault.is_none()).count();
            if fitting == 0 && !branches.is_empty() {
                let reasons: Vec<_> = outcomes.iter().flatten().map(|fault| reason(fault, at)).collect();
                faults.values.push(invalid(format!(
                    "fits none of the schema's alternatives ({keyword}): {}",
                    reasons.join("; or ")
                )));
            } else if fitting > 1 && keyword == "oneOf" {
                faults.values.push(invalid(format!(
                    "must fit exactly one of the schema's alternatives (oneOf), and fits {fitting}"
                )));
            }
        }
        if let Some(forbidden) = checks.not.as_ref().filter(|branch| self.alone(branch, value, at).values.is_empty()) {
            faults.values.push(invalid(match &forbidden.required[..] {
                [] => "has a value that the schema rules out (not)".into(),
                fields => format!("the schema rules out setting {} like this (not)", fields.join(" with ")),
            }));
        }
    }

    fn fields(
        &self,
        node: &Node,
        fields: &Map<String, Value>,
        old: Option<&Value>,
        at: &Trail<'_>,
        faults: &mut Faults,
    ) {
        for name in node.required.iter().filter(|name| !fields.contains_key(*name)) {
            faults.block(wording::missing(name, &at.field(name)));
        }
        if node.embedded {
            resource::check_type_fields(fields, at, &mut faults.firm);
        }
        let is_root = matches!(at, Trail::Root);
        for (name, field) in fields {
            match node.enter(name, at) {
                (Some(child), at) => {
                    let never_excused = is_root && matches!(name.as_str(), "apiVersion" | "kind");
                    self.value(child, field, old.and_then(|old| old.get(name)).filter(|_| !never_excused), &at, faults);
                }
                (None, at) if node.checks.as_ref().is_some_and(|checks| checks.closed) => {
                    faults.values.push(Finding::new(Code::UnknownField, "the schema allows no fields here").at(&at));
                }
                (None, _) => {}
            }
        }
    }

    fn items(&self, node: &Node, items: &[Value], old: Option<&Value>, at: &Trail<'_>, faults: &mut Faults) {
        lists::check_unique(node, items, at, Quoting::Short, &mut faults.duplicates);
        let Some(item_node) = &node.items else { return };
        let stored = old.map(|old| StoredItems::new(node, old));
        for (index, item) in items.iter().enumerate() {
            self.value(
                item_node,
                item,
                stored.as_ref().and_then(|stored| stored.partner(item)),
                &at.index(index),
                faults,
            );
        }
    }
}

/// The fault of an alternative, with its path from the value that has the alternatives.
fn reason(fault: &Finding, at: &Trail<'_>) -> String {
    let depth = FieldPath::from(at).0.len();
    match fault.field.as_ref().map(|path| &path.0[depth..]) {
        Some(steps @ [_, ..]) if fault.code != Code::MissingField || steps.len() > 1 => {
            format!("{}: {}", FieldPath(steps.to_vec()), fault.message)
        }
        _ => fault.message.clone(),
    }
}

/// The items of a stored list by their keys. Only a list of type `map` pairs its items with stored ones.
pub(in crate::schema) struct StoredItems<'a> {
    list: &'a Node,
    by_key: HashMap<Vec<Option<&'a Value>>, &'a Value>,
}

impl<'a> StoredItems<'a> {
    pub fn new(list: &'a Node, old: &'a Value) -> Self {
        let items = old.as_array().filter(|_| matches!(list.list_type, ListType::Map(_))).into_iter().flatten();
        let is_scalar =
            |key: &Option<&Value>| key.is_some_and(|key| key.is_string() || key.is_number() || key.is_boolean());
        // Of two items with one key, the first counts.
        let keyed = items.rev().filter(|item| item.is_object()).map(|item| (written_keys(list, item), item));
        Self { list, by_key: keyed.filter(|(keys, _)| keys.iter().all(is_scalar)).collect() }
    }

    pub fn partner(&self, item: &'a Value) -> Option<&'a Value> {
        self.by_key.get(&written_keys(self.list, item)).copied().filter(|_| item.is_object())
    }
}

/// An item's keys. Only in a schema's own default can they lack their defaults, and there they get none.
fn written_keys<'a>(list: &Node, item: &'a Value) -> Vec<Option<&'a Value>> {
    let ListType::Map(keys) = &list.list_type else { return Vec::new() };
    keys.iter().map(|key| item.get(key)).collect()
}

/// `CorrelatedObject.CachedDeepEqual`: keyed items may move, and a mapping with an undeclared field always differs.
pub(in crate::schema) fn is_unchanged(node: &Node, value: &Value, old: &Value) -> bool {
    match (value, old, &node.items) {
        (Value::Object(fields), Value::Object(old), _) => {
            let declared = |name| node.child(name).filter(|child| child.ty != Type::Any || child.preserve_unknown);
            fields.len() == old.len()
                && fields.iter().all(|(name, field)| {
                    declared(name).zip(old.get(name)).is_some_and(|(child, old)| is_unchanged(child, field, old))
                })
        }
        (Value::Array(items), Value::Array(old_items), Some(item_node))
            if matches!(node.list_type, ListType::Map(_)) =>
        {
            let stored = StoredItems::new(node, old);
            items.len() == old_items.len()
                && items.iter().all(|item| stored.partner(item).is_some_and(|old| is_unchanged(item_node, item, old)))
        }
        _ => value == old,
    }
}
