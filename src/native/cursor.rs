//! The cursor that rules are written with.

use std::cell::RefCell;
use std::fmt::{self, Display};
use std::hash::Hash;
use std::ops::{Index, RangeInclusive};

use foldhash::HashSet;
use serde_json::Value;

use crate::finding::{Code, Finding, Severity};
use crate::syntax::names::Outcome;
use crate::syntax::quantity::Quantity;
use crate::syntax::{Json, Trail, Version};

static NULL: Value = Value::Null;

/// One pass over one object.
pub struct Run<'a> {
    version: Version,
    old: Option<&'a Value>,
    found: RefCell<Vec<Finding>>,
}

impl<'a> Run<'a> {
    pub fn new(version: Version, old: Option<&'a Value>) -> Self {
        Self { version, old, found: RefCell::default() }
    }

    pub fn at(&'a self, value: &'a Value, trail: Trail<'a>) -> At<'a> {
        At { value, trail, run: self, muted: false }
    }

    pub fn finish(self) -> Vec<Finding> {
        self.found.into_inner()
    }
}

/// A place in the object. An absent field is null. Checks pass over a value of the wrong type, and all below it.
#[derive(Clone, Copy)]
pub struct At<'a> {
    pub value: &'a Value,
    trail: Trail<'a>,
    run: &'a Run<'a>,
    /// Set once this place, or one above it, has its finding.
    muted: bool,
}

/// Moving about, and reading.
impl<'a> At<'a> {
    pub fn get<'b>(&'b self, name: &'b str) -> At<'b> {
        self.below(&self.value[name], self.trail.field(name))
    }

    /// An entry of a map whose keys are the user's.
    pub fn key<'b>(&'b self, key: &'b str) -> At<'b> {
        self.below(&self.value[key], self.trail.key(key))
    }

    pub fn item(&self, index: usize) -> At<'_> {
        At { value: &self.value[index], trail: self.trail.index(index), ..*self }
    }

    pub fn items(&self) -> impl Iterator<Item = At<'_>> {
        (0..self.len()).map(|index| self.item(index))
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, At<'_>)> {
        self.value.entries().map(|(key, value)| (key.as_str(), self.below(value, self.trail.key(key))))
    }

    /// The fields that are set. For a type with many fields, this is quicker than asking for each.
    pub fn fields(&self) -> impl Iterator<Item = (&str, At<'_>)> {
        let set = self.value.entries().filter(|(_, value)| !value.is_null());
        set.map(|(name, value)| (name.as_str(), self.below(value, self.trail.field(name))))
    }

    fn below<'b>(&'b self, value: &'b Value, trail: Trail<'b>) -> At<'b> {
        At { value, trail, run: self.run, muted: self.muted || !(self.value.is_object() || self.value.is_null()) }
    }

    /// Runs `rules` here, if the field is set.
    pub fn then(self, rules: impl FnOnce(At<'_>)) {
        if self.is_set() {
            rules(self);
        }
    }

    /// Runs `rules` on each item.
    pub fn each(self, rules: impl FnMut(At<'_>)) {
        self.items().for_each(rules);
    }

    /// This field, taken as absent unless `keep`.
    pub fn when(self, keep: bool) -> Self {
        if keep { self } else { Self { value: &NULL, ..self } }
    }

    /// This field, taken as absent in the releases that drop it.
    pub fn since(self, gate: Version) -> Self {
        self.when(self.has(gate))
    }

    /// This field, for one where the server cannot tell `""`, `0`, `false` or `[]` from absence.
    pub fn nonzero(self) -> Self {
        self.when(!(self.is_empty() || self.value == 0 || self.value == false))
    }

    /// Whether the release being checked for has this gate on.
    pub fn has(self, gate: Version) -> bool {
        self.run.version >= gate
    }

    /// How many findings the whole object has so far.
    pub fn findings(self) -> usize {
        self.run.found.borrow().len()
    }

    pub fn is_update(self) -> bool {
        self.run.old.is_some()
    }

    /// What the stored object has in this place: null if nothing, or if this is a create.
    pub fn old(self) -> &'a Value {
        fn follow<'v>(trail: &Trail<'_>, root: &'v Value) -> &'v Value {
            match *trail {
                Trail::Root => root,
                Trail::Field(parent, name) | Trail::Key(parent, name) => &follow(parent, root)[name],
                Trail::Index(parent, index) => &follow(parent, root)[index],
            }
        }
        self.run.old.map_or(&NULL, |root| follow(&self.trail, root))
    }

    pub fn is_set(self) -> bool {
        !self.value.is_null()
    }

    /// Whether this is absent, `""` or `[]`.
    pub fn is_empty(self) -> bool {
        self.value.is_null() || self.value == "" || self.value.as_array().is_some_and(Vec::is_empty)
    }

    /// The number of items in a list.
    pub fn len(self) -> usize {
        self.value.items().len()
    }

    pub fn text(self) -> &'a str {
        self.value.text()
    }

    /// The text, or the server's default for it.
    pub fn text_or(self, default: &'a str) -> &'a str {
        Some(self.text()).filter(|text| !text.is_empty()).unwrap_or(default)
    }

    pub fn int(self) -> Option<i64> {
        self.value.as_i64()
    }

    pub fn quantity(self) -> Option<Quantity> {
        Quantity::from_json(self.value)
    }
}

/// Checks. Those that return the cursor mute it when they fail, so that a chain gives one finding.
impl At<'_> {
    #[cold]
    pub fn report(self, code: Code, message: impl Display) -> Self {
        if !self.muted {
            self.run.found.borrow_mut().push(Finding::new(code, message.to_string()).at(&self.trail));
        }
        Self { muted: true, ..self }
    }

    #[cold]
    pub fn warn(self, code: Code, message: &str) {
        self.run.found.borrow_mut().push(Finding::new(code, message).at(&self.trail).severity(Severity::Warning));
    }

    /// Reports an invalid value unless `holds`. The phrase follows the field's name.
    pub fn ensure(self, holds: bool, phrase: impl Display) -> Self {
        if holds { self } else { self.report(Code::InvalidValue, format_args!("{} {phrase}", Name(&self.trail))) }
    }

    /// Refuses the field, if it is set, for the `reason` that follows "must not be set".
    pub fn forbid_if(self, condition: bool, reason: impl Display) -> Self {
        self.ensure(!(condition && self.is_set()), format_args!("must not be set {reason}"))
    }

    pub fn required(self) -> Self {
        self.required_if(true, "")
    }

    /// Requires a value, for the `reason` that follows "is required".
    pub fn required_if(self, condition: bool, reason: &str) -> Self {
        if !(condition && self.is_empty()) {
            return self;
        }
        let fault = if self.is_set() { "must not be empty" } else { "is required" };
        self.report(Code::MissingField, format!("{} {fault} {reason}", Name(&self.trail)).trim_end())
    }

    /// Requires each of these fields.
    pub fn requires(self, names: &[&str]) {
        for name in names {
            self.get(name).required();
        }
    }

    /// For a field that may be absent but not `""`.
    pub fn filled(self) -> Self {
        self.ensure(self.value != "", "must not be empty; give a value or leave the field out")
    }

    /// Checks text, if there is any.
    pub fn is(self, rule: impl FnOnce(&str) -> Outcome) -> Self {
        if self.text().is_empty() { self } else { self.judge("", self.text(), rule) }
    }

    /// Checks some text that belongs here, such as a key. `what` starts the message, which quotes the text.
    pub fn judge(self, what: &str, text: &str, rule: impl FnOnce(&str) -> Outcome) -> Self {
        match rule(text) {
            Ok(()) => self,
            Err(phrase) => self.report(Code::InvalidValue, format!("{what} {} {phrase}", Quoted(text)).trim_start()),
        }
    }

    /// Checks each item of a list of text, none of which may be empty.
    pub fn each_is(self, rule: impl Fn(&str) -> Outcome) {
        for item in self.items() {
            item.required().is(&rule);
        }
    }

    /// Checks text, if there is any, against choices that the schema does not list, or lists too widely.
    pub fn one_of(self, choices: &[&str]) -> Self {
        let text = self.text();
        if text.is_empty() || choices.contains(&text) {
            return self;
        }
        self.report(Code::InvalidValue, format_args!("{} is not allowed here; use {}", Quoted(text), Choices(choices)))
    }

    pub fn within(self, range: RangeInclusive<i64>) -> Self {
        let holds = self.int().is_none_or(|number| range.contains(&number));
        self.ensure(holds, format_args!("must be from {} to {}, not {}", range.start(), range.end(), self.value))
    }

    pub fn at_least(self, least: i64) -> Self {
        let holds = self.int().is_none_or(|number| number >= least);
        self.ensure(holds, format_args!("must be at least {least}, not {}", self.value))
    }

    pub fn port(self) -> Self {
        self.within(1..=65535)
    }

    pub fn at_most_items(self, most: usize) -> Self {
        self.ensure(self.len() <= most, format_args!("must have at most {most} items, not {}", self.len()))
    }

    pub fn at_most_bytes(self, most: usize) -> Self {
        self.ensure(self.text().len() <= most, format_args!("must be at most {most} bytes long"))
    }

    /// Refuses a second field among `names`, and returns whether there is a first.
    pub fn at_most_one_of(self, names: &[&str]) -> bool {
        let mut set = self.fields().filter(|(name, _)| names.contains(name));
        let Some((first, _)) = set.next() else { return false };
        for (_, other) in set {
            other.forbid_if(true, format_args!("together with `{first}`"));
        }
        true
    }

    pub fn exactly_one_of(self, names: &[&str]) {
        if !self.at_most_one_of(names) && (self.value.is_object() || self.value.is_null()) {
            self.report(Code::MissingField, format_args!("{} needs {}", Name(&self.trail), Choices(names)));
        }
    }

    /// Refuses text that `seen` has had before.
    pub fn unique<'k>(self, text: &'k str, seen: &mut Seen<&'k str>) -> Self {
        if text.is_empty() { self } else { self.unique_by(text, seen, Quoted(text)) }
    }

    /// Refuses a key that `seen` has had before. `what` describes it.
    pub fn unique_by<K: Copy + Eq + Hash>(self, key: K, seen: &mut Seen<K>, what: impl Display) -> Self {
        if seen.insert(key) { self } else { self.report(Code::DuplicateValue, format_args!("{what} is used twice")) }
    }

    /// Whether this is an update that changes the value here.
    pub fn is_changed(self) -> bool {
        self.is_update() && !same(self.value, self.old())
    }

    pub fn immutable(self) {
        self.immutable_if(true, "once the object exists");
    }

    /// Refuses a change, for the `reason` that follows "cannot change". The finding is at the first value that differs.
    pub fn immutable_if(self, condition: bool, reason: &str) {
        if condition && self.is_changed() {
            self.report_change(self.old(), &format!("{} cannot change {reason}", Name(&self.trail)));
        }
    }

    /// Refuses a change to any field here but the `mutable` ones.
    pub fn immutable_except(self, mutable: &[&str], reason: &str) {
        if self.is_update() {
            for name in field_names(self.value, self.old()).filter(|name| !mutable.contains(name)) {
                self.get(name).immutable_if(true, reason);
            }
        }
    }

    fn report_change(self, old: &Value, message: &str) {
        let changed_field = field_names(self.value, old).find(|name| !same_field(name, &self[*name], &old[name]));
        let changed_item = (0..self.len()).find(|&index| !same(&self.value[index], &old[index]));
        match (changed_field, changed_item) {
            (Some(name), _) if self.value.is_object() => self.get(name).report_change(&old[name], message),
            (_, Some(index)) if self.len() == old.items().len() => self.item(index).report_change(&old[index], message),
            _ => _ = self.report(Code::ImmutableField, message),
        }
    }
}

impl Index<&str> for At<'_> {
    type Output = Value;

    fn index(&self, name: &str) -> &Value {
        &self.value[name]
    }
}

fn field_names<'v>(left: &'v Value, right: &'v Value) -> impl Iterator<Item = &'v str> {
    let only_right = right.entries().filter(|(name, _)| left.get(name).is_none());
    left.entries().chain(only_right).map(|(name, _)| name.as_str())
}

/// Whether two defaulted values mean the same (`Semantic.DeepEqual`).
pub fn same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Object(_), Value::Object(_)) => {
            field_names(left, right).all(|name| same_field(name, &left[name], &right[name]))
        }
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(left, right)| same(left, right))
        }
        _ => left == right,
    }
}

/// As [`same`], knowing which fields hold quantities: `1Ki` and `1024` are one amount in two canonical forms.
fn same_field(name: &str, left: &Value, right: &Value) -> bool {
    let same_amount = |left, right| Quantity::from_json(left) == Quantity::from_json(right);
    match name {
        "limits" | "requests" => field_names(left, right).all(|name| same_amount(&left[name], &right[name])),
        "sizeLimit" | "divisor" => same_amount(left, right),
        _ => same(left, right),
    }
}

/// A set that allocates only once it outgrows most real lists.
pub struct Seen<K> {
    first: [Option<K>; 12],
    rest: Option<HashSet<K>>,
}

impl<K: Copy + Eq + Hash> Seen<K> {
    pub fn new() -> Self {
        Self { first: [None; _], rest: None }
    }

    /// Adds a key, and returns whether it is new.
    pub fn insert(&mut self, key: K) -> bool {
        match self.first.iter_mut().find(|slot| slot.is_none_or(|held| held == key)) {
            Some(slot) => slot.replace(key).is_none(),
            None => self.rest.get_or_insert_default().insert(key),
        }
    }

    pub fn contains(&self, key: K) -> bool {
        self.first.contains(&Some(key)) || self.rest.as_ref().is_some_and(|rest| rest.contains(&key))
    }
}

impl<K: Copy + Eq + Hash> FromIterator<K> for Seen<K> {
    fn from_iter<I: IntoIterator<Item = K>>(keys: I) -> Self {
        let mut seen = Self::new();
        keys.into_iter().for_each(|key| _ = seen.insert(key));
        seen
    }
}

/// A user's text in a message: quoted, escaped and cut short.
pub struct Quoted<'a>(pub &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = &self.0[..self.0.floor_char_boundary(80)];
        write!(f, "{shown:?}{}", if shown.len() < self.0.len() { "..." } else { "" })
    }
}

/// The last step of a path, as the subject of a message.
struct Name<'a>(&'a Trail<'a>);

impl Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Trail::Root => f.write_str("the object"),
            Trail::Field(_, name) => write!(f, "`{name}`"),
            Trail::Key(_, key) => Quoted(key).fmt(f),
            Trail::Index(list, _) => write!(f, "an item of {}", Name(list)),
        }
    }
}

/// `a`, `b` or `c`.
struct Choices<'a>(&'a [&'a str]);

impl Display for Choices<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(position, choice)| match position {
            0 => write!(f, "`{choice}`"),
            _ if position + 1 == self.0.len() => write!(f, " or `{choice}`"),
            _ => write!(f, ", `{choice}`"),
        })
    }
}
