//! Sets of fields, as `metadata.managedFields` records them.

use foldhash::HashMap;
use serde_json::{Map, Value};

use super::shape::Shape;
use crate::syntax::Json;

/// The parts of a value that are in a set.
#[derive(Debug, Default)]
pub(super) struct Owned {
    /// Whether the value itself is in it, and not only parts of it.
    pub itself: bool,
    pub fields: HashMap<String, Owned>,
    /// By [`Shape::key_of`].
    pub items: HashMap<String, Owned>,
}

/// Whether a field that holds its schema's default counts as stated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Defaults {
    Stated,
    /// The object may have been read from a server, which would have filled them in.
    Filled,
}

impl Owned {
    /// Adds a `fieldsV1`.
    pub fn add_recorded(&mut self, record: &Value) {
        self.itself |= record.entries().next().is_none();
        for (step, inner) in record.entries() {
            match step.split_once(':') {
                Some(("f", name)) => self.fields.entry(name.into()).or_default().add_recorded(inner),
                Some(("k" | "v", key)) => {
                    // Go escapes more characters than `key_of` does.
                    let key = serde_json::from_str::<Value>(key).unwrap_or_default().to_string();
                    self.items.entry(key).or_default().add_recorded(inner);
                }
                _ => self.itself |= step == ".",
            }
        }
    }

    /// The set as a `fieldsV1`.
    pub fn record(&self) -> Value {
        let fields = self.fields.iter().map(|(name, owned)| (format!("f:{name}"), owned.record()));
        let items = self
            .items
            .iter()
            .map(|(key, owned)| (format!("{}:{key}", if owned.fields.is_empty() { 'v' } else { 'k' }), owned.record()));
        let mut record: Map<_, _> = fields.chain(items).collect();
        if self.itself && !record.is_empty() {
            record.insert(".".into(), Map::new().into());
        }
        record.into()
    }

    /// Adds what applying `value` takes ownership of (`TypedValue.ToFieldSet`).
    pub fn add_stated(&mut self, shape: Shape<'_>, value: &Value, defaults: Defaults) {
        if !shape.has_parts(value) {
            self.itself = true;
            return;
        }
        for (name, field) in value.entries() {
            let inner = shape.field(name);
            let is_filled = defaults == Defaults::Filled && inner.default() == Some(field);
            if is_filled || shape.has_ownerless(name, field) {
                continue;
            }
            let owned = self.fields.entry(name.clone()).or_default();
            owned.add_stated(inner, field, defaults);
            owned.itself |= !shape.declares(name);
            if !owned.itself && owned.fields.is_empty() && owned.items.is_empty() && defaults == Defaults::Stated {
                self.fields.remove(name);
            }
        }
        for item in value.items() {
            let owned = self.items.entry(shape.key_of(item)).or_default();
            owned.add_stated(shape.item(), item, defaults);
            owned.itself = true;
        }
    }
}
