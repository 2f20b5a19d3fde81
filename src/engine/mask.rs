//! Keeps a Secret's values out of the words of servers, policies and webhooks, which may echo them.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use foldhash::HashSet;
use serde_json::Value;

use crate::finding::Finding;
use crate::syntax::Json;

const MASK: &str = "***";
/// Any run of this many bytes from a value is masked, so a cut or escaped echo is too. A shorter run would hit
/// ordinary words; shorter values are masked where they stand as whole words.
const RUN: usize = 6;

/// Whether a finding is in somebody else's words. Ours never quote a Secret.
fn is_foreign(finding: &Finding) -> bool {
    !matches!(finding.by.as_str(), "schema" | "reader" | "sync" | "storage")
}

/// Whether any of these findings could echo a value.
pub fn is_needed(findings: &[Finding]) -> bool {
    findings.iter().any(is_foreign)
}

/// For when the stored values, which a message could echo, cannot be read to mask them.
pub fn withhold(findings: &mut [Finding]) {
    for finding in findings.iter_mut().filter(|finding| is_foreign(finding) && finding.by != "RBAC") {
        finding.message = "the message is withheld, since it could quote the stored Secret".into();
    }
}

/// Masks the values of these Secrets: as written, decoded, encoded, and as Go prints bytes.
pub fn mask(findings: &mut [Finding], secrets: &[&Value]) {
    let mut forms = Vec::new();
    for secret in secrets {
        let last_applied = secret["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"].text();
        let last_applied = serde_json::from_str(last_applied).unwrap_or(Value::Null);
        for section in [secret, &last_applied].into_iter().flat_map(|secret| [&secret["data"], &secret["stringData"]]) {
            collect(section, &mut forms);
        }
    }
    for finding in findings.iter_mut().filter(|finding| is_foreign(finding)) {
        finding.message = masked(&finding.message, &forms);
    }
}

fn collect(value: &Value, forms: &mut Vec<Vec<u8>>) {
    let written = match value {
        Value::Null => return,
        Value::Object(fields) => return fields.values().for_each(|value| collect(value, forms)),
        Value::Array(items) => return items.iter().for_each(|value| collect(value, forms)),
        Value::String(text) => text.clone().into_bytes(),
        other => other.to_string().into_bytes(),
    };
    for bytes in BASE64_STANDARD.decode(&written).into_iter().chain([written]).filter(|bytes| !bytes.is_empty()) {
        forms.push(BASE64_STANDARD.encode(&bytes).into_bytes());
        forms.push(bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into_bytes());
        forms.push(bytes.iter().map(u8::to_string).collect::<Vec<_>>().join(" ").into_bytes());
        forms.push(Value::from(String::from_utf8_lossy(&bytes)).to_string().trim_matches('"').into());
        forms.push(bytes);
    }
}

fn masked(message: &str, forms: &[Vec<u8>]) -> String {
    let text = message.as_bytes();
    let in_message: HashSet<&[u8]> = text.windows(RUN).collect();
    let echoed: HashSet<&[u8]> =
        forms.iter().flat_map(|form| form.windows(RUN)).filter(|run| in_message.contains(run)).collect();
    let mut hidden = vec![false; text.len()];
    for (start, _) in text.windows(RUN).enumerate().filter(|(_, run)| echoed.contains(run)) {
        hidden[start..start + RUN].fill(true);
    }
    let is_word = |at: Option<usize>| at.and_then(|at| text.get(at)).is_some_and(u8::is_ascii_alphanumeric);
    for form in forms.iter().filter(|form| (1..RUN).contains(&form.len())) {
        for start in memchr::memmem::find_iter(text, form) {
            if !is_word(start.checked_sub(1)) && !is_word(Some(start + form.len())) {
                hidden[start..start + form.len()].fill(true);
            }
        }
    }
    let mut result = String::new();
    for (at, character) in message.char_indices() {
        if !hidden[at] {
            result.push(character);
        } else if !result.ends_with(MASK) {
            result.push_str(MASK);
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::finding::Code;

    fn after_masking(message: &str) -> String {
        let secret =
            json!({"data": {"a": "aHVudGVyMi1jYW5hcnk="}, "stringData": {"pin": 4711, "b": "line\"one\nline two"}});
        let mut findings = [Finding::new(Code::WebhookDenied, message).by("hook")];
        mask(&mut findings, &[&secret]);
        findings[0].message.clone()
    }

    #[test]
    fn every_form_of_an_echo_is_masked() {
        assert_eq!(after_masking("got aHVudGVyMi1jYW5hcnk= here"), "got *** here");
        assert_eq!(after_masking("decoded: hunter2-canary."), "decoded: ***.");
        assert_eq!(after_masking("cut: hunter2-c..."), "cut: ***...");
        assert_eq!(after_masking("bytes [104 117 110 116 101 114]"), "bytes [***]");
        assert_eq!(after_masking(r#"quoted "line\"one\nline two""#), r#"quoted "***""#);
        assert_eq!(after_masking("pin 4711, not 47110"), "pin ***, not 47110");
    }

    #[test]
    fn other_words_stay() {
        assert_eq!(after_masking("a Secret needs the label team"), "a Secret needs the label team");
    }
}
