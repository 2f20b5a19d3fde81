//! What a webhook's reply means.

use base64::prelude::{BASE64_STANDARD, Engine};
use json_patch::{AddOperation, PatchOperation};
use serde_json::Value;

use super::{REVIEW_V1, Webhook};
use crate::finding::{Code, Finding};
use crate::syntax::Json;

impl Webhook {
    /// Appends the reply's denial and warnings, and returns `object` patched if the reply patches it.
    /// `Err` says why the server would count the call as failed. The webhook's words may echo a Secret's values, which
    /// the caller must mask.
    pub fn read_reply(
        &self,
        reply: &[u8],
        uid: &str,
        object: &Value,
        out: &mut Vec<Finding>,
    ) -> Result<Option<Value>, String> {
        let review: Value = serde_json::from_slice(reply).map_err(|_| "its reply is not JSON")?;
        self.verify(&review, uid)?;
        let response = &review["response"];
        let mut report = |code, message: &str| out.push(Finding::new(code, message).by(&self.name));
        for warning in response["warnings"].items() {
            report(Code::ServerWarning, warning.text());
        }
        let mut patched = None;
        if !response["allowed"].is_true() {
            let texts = ["message", "reason"].map(|field| response["status"][field].text());
            report(
                Code::WebhookDenied,
                texts.iter().find(|text| !text.is_empty()).unwrap_or(&"denied, with no reason given"),
            );
        } else if self.mutating && !response["patch"].text().is_empty() {
            match apply(self.patch_of(response)?, object) {
                Ok(object) => patched = object,
                // The server refuses the write for this whatever the failure policy.
                Err(path) => report(Code::WebhookFailed, &format!("the webhook's patch does not apply at {path:?}")),
            }
        }
        Ok(patched)
    }

    /// `VerifyAdmissionResponse`
    fn verify(&self, review: &Value, uid: &str) -> Result<(), &'static str> {
        let response = &review["response"];
        let (has_patch, has_type) = (!response["patch"].text().is_empty(), !response["patchType"].is_null());
        if !response.is_object() {
            Err("its reply has no response")
        } else if !matches!(response["allowed"], Value::Bool(_) | Value::Null) {
            Err("its reply's `allowed` is not a boolean")
        } else if self.review_version != REVIEW_V1 {
            Ok(())
        } else if response["uid"] != uid {
            Err("its reply does not repeat the request's uid")
        } else if review["apiVersion"] != REVIEW_V1 || review["kind"] != "AdmissionReview" {
            Err("its reply is not an admission.k8s.io/v1 AdmissionReview")
        } else if !self.mutating && (has_patch || has_type) {
            Err("it is a validating webhook, and its reply has a patch")
        } else if has_patch != has_type {
            Err("its reply has only one of `patch` and `patchType`")
        } else {
            Ok(())
        }
    }

    fn patch_of(&self, response: &Value) -> Result<Vec<PatchOperation>, &'static str> {
        let bytes = BASE64_STANDARD.decode(response["patch"].text()).map_err(|_| "its patch is not base64")?;
        let patch = serde_json::from_slice::<Option<Vec<_>>>(&bytes).map_err(|_| "its patch is not a JSON patch")?;
        let patch = patch.unwrap_or_default();
        let is_known = patch.is_empty() || self.review_version != REVIEW_V1 || response["patchType"] == "JSONPatch";
        if is_known { Ok(patch) } else { Err("its patchType is not JSONPatch") }
    }
}

/// The object if the patch changes it, or else the path of the operation that fails.
fn apply(patch: Vec<PatchOperation>, object: &Value) -> Result<Option<Value>, String> {
    let mut patched = object.clone();
    for operation in patch {
        let operation = match operation {
            // The server's library lets `replace` name a key that is absent.
            PatchOperation::Replace(replace)
                if replace
                    .path
                    .parent()
                    .and_then(|path| patched.pointer(path.as_str()))
                    .is_some_and(Value::is_object) =>
            {
                PatchOperation::Add(AddOperation { path: replace.path, value: replace.value })
            }
            other => other,
        };
        json_patch::patch_unsafe(&mut patched, &[operation]).map_err(|error| error.path.to_string())?;
    }
    Ok(Some(patched).filter(|patched| patched != object))
}
