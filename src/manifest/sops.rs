//! Objects encrypted with SOPS, made fit to be checked apart from their encrypted values.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use super::tree::Node;
use crate::finding::{Code, Finding};

/// Whether an object carries the block that SOPS adds.
pub(super) fn is_encrypted(object: Node) -> bool {
    object.get("sops").is_some_and(|block| block.get("mac").is_some())
}

pub(super) fn is_ciphertext(text: &str) -> bool {
    text.starts_with("ENC[") && text.ends_with(']')
}

/// Whether a finding judges the content of a value that is encrypted in the object as `written`.
pub(super) fn is_about_placeholder(finding: &Finding, written: &Value) -> bool {
    let Some(field) = &finding.field else { return false };
    // The server folds `stringData` into `data` before it compares that with an immutable Secret's.
    let folded =
        (finding.code == Code::ImmutableField && field.is_under(&"data".into())).then(|| &written["stringData"]);
    matches!(finding.code, Code::InvalidValue | Code::DuplicateValue | Code::ImmutableField | Code::RuleFailed)
        && field.get(written).into_iter().chain(folded).any(holds_ciphertext)
}

fn holds_ciphertext(value: &Value) -> bool {
    match value {
        Value::Object(map) => map.values().any(holds_ciphertext),
        Value::Array(items) => items.iter().any(holds_ciphertext),
        scalar => scalar.as_str().is_some_and(is_ciphertext),
    }
}

/// Drops the `sops` block, as decrypting does, and puts a value that its field allows in place of each ciphertext.
pub(super) fn stand_in(object: &mut Value) {
    let is_secret = object["kind"] == "Secret";
    let Some(fields) = object.as_object_mut() else { return };
    fields.remove("sops");
    for (name, value) in fields {
        replace(value, name, name == "binaryData" || (is_secret && name == "data"));
    }
}

fn replace(value: &mut Value, key: &str, is_base64: bool) {
    match value {
        Value::Object(map) => map.iter_mut().for_each(|(key, value)| replace(value, key, is_base64)),
        Value::Array(items) => {
            items.retain(|item| !item.as_str().is_some_and(|text| is_ciphertext(text) && text.ends_with(":comment]")));
            items.iter_mut().for_each(|item| replace(item, key, is_base64));
        }
        // A ciphertext ends with the type of what it hides: `ENC[AES256_GCM,data:…,type:int]`.
        Value::String(text) if is_ciphertext(text) => {
            let plain = if matches!(key, ".dockerconfigjson" | ".dockercfg") { "{}" } else { "encrypted" };
            *value = match text.rsplit(':').next() {
                Some("int]" | "float]") => 1.into(),
                Some("bool]") => false.into(),
                _ if is_base64 => STANDARD.encode(plain).into(),
                _ => plain.into(),
            };
        }
        _ => {}
    }
}
