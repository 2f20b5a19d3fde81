//! JSON Schema catalogues, named with kubeconform's template syntax.

mod dialect;
mod faults;
mod location;

use std::sync::Arc;

pub use location::locate;
use serde_json::Value;

use super::Node;
use super::check::normalize;
use super::check::wording::Quoting;
use crate::finding::Finding;
use crate::syntax::Identity;

/// One schema from a catalogue.
#[derive(Debug)]
pub struct Entry {
    validator: jsonschema::Validator,
    /// The same schema as far as a node can hold it, for its defaults and the names of its fields.
    outline: Arc<Node>,
}

impl Entry {
    /// Compiles a schema file. A `$ref` to another file is an error: nothing is fetched.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        let schema: Value = serde_json::from_str(&text).map_err(|error| format!("it is not JSON: {error}"))?;
        let outline = Node::compile(&schema, &mut |_| Arc::default());
        Ok(Self { validator: dialect::compile(schema)?, outline })
    }

    /// Appends every fault of an object. As on a server, defaults are filled in first.
    pub fn check(&self, manifest: &Value, out: &mut Vec<Finding>) {
        let mut object = manifest.clone();
        normalize::fill_defaults(&self.outline, &mut object);
        if self.validator.is_valid(&object) {
            return;
        }
        let quoting = if Identity::of(manifest).is_secret() { Quoting::Never } else { Quoting::Short };
        let subject = faults::Subject { object: &object, outline: &self.outline, quoting };
        let mut found: Vec<_> =
            self.validator.iter_errors(&object).flat_map(|error| subject.findings(&error)).collect();
        found.sort_by(|a, b| (&a.field, a.code, &a.message).cmp(&(&b.field, b.code, &b.message)));
        found.dedup();
        out.append(&mut found);
    }
}

#[cfg(test)]
mod tests;
