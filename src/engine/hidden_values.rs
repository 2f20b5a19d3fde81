//! Secrets whose values Argo CD's API has hidden. They are checked in all else, and never refused for their contents.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;

use crate::finding::{Code, Finding, Severity};
use crate::syntax::{Identity, Json};

/// What Argo CD writes in place of every value.
const HIDDEN: &str = "++++++++";

/// Whether a manifest is such a Secret.
pub fn has(id: &Identity, manifest: &Value) -> bool {
    let values = || manifest["data"].entries().map(|(_, value)| value);
    id.group_kind() == ("", "Secret") && values().next().is_some() && values().all(|value| value == HIDDEN)
}

/// Gives each key its stored value, so that the write changes none, or else one that the Secret's type allows.
pub fn fill(manifest: &mut Value, stored: &Value) {
    for (key, value) in manifest["data"].as_object_mut().into_iter().flatten() {
        let stand_in = if matches!(key.as_str(), ".dockerconfigjson" | ".dockercfg") { "{}" } else { "stand-in" };
        *value = stored["data"].get(key).cloned().unwrap_or_else(|| BASE64_STANDARD.encode(stand_in).into());
    }
}

/// Takes back what may have been said of the stand-ins, and notes what went unchecked.
pub fn excuse(findings: &mut Vec<Finding>) {
    findings.retain(|finding| finding.code != Code::ServerWarning);
    for finding in findings.iter_mut().filter(|finding| finding.is_error()) {
        if matches!(finding.code, Code::WebhookDenied | Code::PolicyDenied) {
            finding.severity = Severity::Unverified;
            finding.message.push_str("; but it was not shown the Secret's real values");
        }
    }
    let message = "Argo CD hides a Secret's values, so its contents went unchecked";
    findings.push(Finding::new(Code::HiddenValues, message).at("data"));
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn stored_values_are_kept_and_new_ones_fit_their_key() {
        let mut secret = json!({"apiVersion": "v1", "kind": "Secret", "data": {"old": HIDDEN, ".dockercfg": HIDDEN}});
        assert!(has(&Identity::of(&secret), &secret));
        fill(&mut secret, &json!({"data": {"old": "YQ==", "dropped": "Yg=="}}));
        assert_eq!(secret["data"], json!({"old": "YQ==", ".dockercfg": "e30="}));
        assert!(!has(&Identity::of(&secret), &secret));
    }
}
