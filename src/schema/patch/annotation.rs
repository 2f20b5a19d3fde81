//! The copy of a manifest that client-side apply keeps in an annotation.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::Formatter;
use serde_json::{Map, Value};

use crate::syntax::Json;

/// The annotation's key.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The most that an object's annotations may take (`TotalAnnotationSizeLimitB`).
pub const MAX_ANNOTATION_BYTES: usize = 256 << 10;

/// What annotations count towards [`MAX_ANNOTATION_BYTES`].
pub fn annotation_bytes(annotations: &Value) -> usize {
    annotations.entries().map(|(key, value)| key.len() + value.text().len()).sum()
}

/// Adds the last-applied annotation, byte for byte as kubectl does (`util.GetModifiedConfiguration`).
///
/// The manifest must have its final namespace already: the default one, or none if it is cluster-scoped.
/// One whose `metadata` or annotations are no mapping is left alone, for the schema check to refuse.
pub fn annotate(manifest: &mut Value) {
    if annotations(manifest).is_some() {
        manifest["metadata"]["annotations"][LAST_APPLIED] = copy_of(manifest).into();
    }
}

/// The annotation's value for a manifest, which loses any earlier one.
pub(in crate::schema) fn copy_of(manifest: &mut Value) -> String {
    if let Some(Value::Object(metadata)) = manifest.get_mut("metadata") {
        metadata.retain(|name, value| name != "annotations" || !value.is_null());
    }
    if let Some(Value::Object(annotations)) = manifest.pointer_mut("/metadata/annotations") {
        annotations.remove(LAST_APPLIED);
        // Annotations pass through a map of strings, in which null is empty.
        annotations.values_mut().filter(|value| value.is_null()).for_each(|value| *value = "".into());
    }
    encode(manifest)
}

/// The manifest that a stored object's annotation holds. It is empty if there is none.
pub(in crate::schema) fn last_applied(stored: &Value) -> Result<Map<String, Value>, serde_json::Error> {
    match stored["metadata"]["annotations"][LAST_APPLIED].as_str() {
        None | Some("") => Ok(Map::new()),
        Some(copy) => serde_json::from_str(copy),
    }
}

/// The object's annotations, made if it has none.
fn annotations(manifest: &mut Value) -> Option<&mut Map<String, Value>> {
    let mut fields = manifest.as_object_mut()?;
    for name in ["metadata", "annotations"] {
        let inner = fields.entry(name).or_insert(Value::Null);
        if inner.is_null() {
            *inner = Map::new().into();
        }
        fields = inner.as_object_mut()?;
    }
    Some(fields)
}

/// JSON as Go's `json.Encoder` writes it: keys in order, HTML escaped, and a newline at the end.
fn encode(value: &Value) -> String {
    let mut bytes = Vec::new();
    let mut serializer = serde_json::Serializer::with_formatter(&mut bytes, GoFormatter);
    value.serialize(&mut serializer).expect("a Value serializes into memory");
    bytes.push(b'\n');
    String::from_utf8(bytes).expect("JSON is UTF-8")
}

struct GoFormatter;

impl Formatter for GoFormatter {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, writer: &mut W, fragment: &str) -> io::Result<()> {
        let mut written = 0;
        for (at, special) in fragment.match_indices(['<', '>', '&', '\u{2028}', '\u{2029}']) {
            writer.write_all(&fragment.as_bytes()[written..at])?;
            special.chars().try_for_each(|special| write!(writer, "\\u{:04x}", u32::from(special)))?;
            written = at + special.len();
        }
        writer.write_all(&fragment.as_bytes()[written..])
    }

    fn write_f64<W: ?Sized + Write>(&mut self, writer: &mut W, value: f64) -> io::Result<()> {
        match value.abs() {
            1e21.. => writer.write_all(format!("{value:e}").replace('e', "e+").as_bytes()),
            size if size < 1e-6 && size != 0.0 => write!(writer, "{value:e}"),
            _ => write!(writer, "{value}"),
        }
    }

    /// kubectl holds a whole number past `int64` as a float.
    fn write_u64<W: ?Sized + Write>(&mut self, writer: &mut W, value: u64) -> io::Result<()> {
        match i64::try_from(value) {
            Ok(value) => self.write_i64(writer, value),
            Err(_) => self.write_f64(writer, value as f64),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_copy_is_written_as_go_writes_it() {
        let mut manifest = json!({"z": "a<b&é\u{2028}\n", "a": [1e21, 1e-7, 0.5, 3.0], "metadata": {"name": "n"}});
        annotate(&mut manifest);
        let expected =
            r#"{"a":[1e+21,1e-7,0.5,3],"metadata":{"annotations":{},"name":"n"},"z":"a\u003cb\u0026é\u2028\n"}"#;
        assert_eq!(manifest["metadata"]["annotations"][LAST_APPLIED], format!("{expected}\n"));
    }

    #[test]
    fn an_earlier_copy_is_not_nested() {
        let mut once = json!({"metadata": {"annotations": null}});
        annotate(&mut once);
        let mut twice = once.clone();
        annotate(&mut twice);
        assert_eq!(once, twice);
    }

    #[test]
    fn malformed_metadata_is_left_for_the_schema_check() {
        let mut manifest = json!({"metadata": {"annotations": ["a"]}});
        annotate(&mut manifest);
        assert_eq!(manifest, json!({"metadata": {"annotations": ["a"]}}));
    }
}
