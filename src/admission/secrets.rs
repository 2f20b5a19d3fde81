//! Keeping a Secret's values out of what webhooks and policies say of it.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::finding::Finding;
use crate::syntax::Json;

const MASK: &str = "***";
const VALUE_FIELDS: [&str; 2] = ["data", "stringData"];
/// The annotation in which client-side apply keeps a copy of the whole manifest.
const LAST_APPLIED: &str = "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration";
/// Each value is sought in each message. One past this length is a dump of the object rather than an explanation.
const MAX_MESSAGE: usize = 4 << 10;
/// A word of a longer value that is shorter than this gives nothing away, and would be found in ordinary text.
const MIN_WORD: usize = 6;

fn is_secret(object: &Value) -> bool {
    object["kind"] == "Secret"
}

/// If the object is a Secret, masks its values in these messages: encoded, decoded, and word by word, since quoting
/// changes the characters between words.
pub fn mask(object: &Value, findings: &mut [Finding]) {
    if findings.is_empty() || !is_secret(object) {
        return;
    }
    let mut forms = Vec::new();
    for value in VALUE_FIELDS.iter().flat_map(|field| object[field].entries()).map(|(_, value)| value.text()) {
        let decoded = BASE64_STANDARD.decode(value).unwrap_or_default();
        for text in [value, String::from_utf8_lossy(&decoded).trim(), &BASE64_STANDARD.encode(value)] {
            let words = text.split(|c: char| c.is_whitespace() || "\"\\<>&".contains(c));
            forms.extend(words.filter(|word| word.len() >= MIN_WORD).chain([text]).map(String::from));
        }
    }
    forms.retain(|form| (1..=MAX_MESSAGE).contains(&form.len()));
    forms.sort_unstable_by(|a, b| b.len().cmp(&a.len()).then_with(|| a.cmp(b)));
    forms.dedup();
    for Finding { message, .. } in findings {
        if message.len() > MAX_MESSAGE {
            *message = "the message is withheld: it is long, and may quote the Secret".into();
        }
        for form in forms.iter().filter(|form| !MASK.contains(form.as_str())) {
            if message.contains(form) {
                *message = message.replace(form, MASK);
            }
        }
    }
}

/// The object, with a mask for each value if it is a Secret. Nothing computed from this can give a value away.
pub(super) fn redacted(object: &Value) -> Cow<'_, Value> {
    if !is_secret(object) {
        return Cow::Borrowed(object);
    }
    let mut copy = object.clone();
    for field in VALUE_FIELDS {
        let values = copy.get_mut(field).and_then(Value::as_object_mut).into_iter().flat_map(|map| map.values_mut());
        values.for_each(|value| *value = MASK.into());
    }
    if let Some(manifest) = copy.pointer_mut(LAST_APPLIED) {
        *manifest = MASK.into();
    }
    Cow::Owned(copy)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::finding::Code;

    #[test]
    fn masks_a_value_however_it_is_quoted() {
        let value = "first-line\n\"second-line\"";
        let encoded = BASE64_STANDARD.encode(value);
        let secret = json!({"kind": "Secret", "data": {"key": encoded}, "stringData": {"pin": "4711"}});
        let mut findings =
            [Finding::new(Code::WebhookDenied, format!("{encoded}, {value}, {value:?} and 4711 are weak"))];
        mask(&secret, &mut findings);
        assert_eq!(findings[0].message, r#"***, ***, "***\n\"***\"" and *** are weak"#);
    }
}
