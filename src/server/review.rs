//! AdmissionReviews on the wire. A request borrows from its body, and its objects stay unparsed until needed.

use std::borrow::Cow;

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::refusal::Refusal;
use crate::finding::{Finding, Report, Severity};
use crate::render;
use crate::syntax::Identity;

/// The code of every denial. Argo CD retries a 409 without end, and a forced apply answers a 422 by deleting the
/// object.
const DENIED: u16 = 400;
/// Room for over fifty findings of one object. The causes hold them all, unshortened.
const MAX_DENIAL_BYTES: usize = 16 * 1024;

/// The `request` of an AdmissionReview.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Review<'a> {
    #[serde(borrow)]
    pub uid: Cow<'a, str>,
    #[serde(borrow, default)]
    pub kind: GroupVersionKind<'a>,
    #[serde(borrow, default)]
    pub sub_resource: Cow<'a, str>,
    #[serde(borrow, default)]
    pub namespace: Cow<'a, str>,
    #[serde(borrow, default)]
    pub name: Cow<'a, str>,
    #[serde(default)]
    pub operation: Operation,
    /// Only a claim, unless the review came with the API server's proof.
    #[serde(borrow, default)]
    pub user_info: UserInfo<'a>,
    #[serde(borrow)]
    pub object: Option<&'a RawValue>,
    #[serde(borrow)]
    pub old_object: Option<&'a RawValue>,
    pub dry_run: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct GroupVersionKind<'a> {
    #[serde(borrow)]
    pub group: Cow<'a, str>,
    #[serde(borrow)]
    pub version: Cow<'a, str>,
    #[serde(borrow)]
    pub kind: Cow<'a, str>,
}

#[derive(Default, Deserialize)]
pub(super) struct UserInfo<'a> {
    #[serde(borrow, default)]
    pub username: Cow<'a, str>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(super) enum Operation {
    #[default]
    Create,
    Update,
    Delete,
    Connect,
}

impl<'a> Review<'a> {
    pub fn parse(body: &'a [u8]) -> Result<Self, Refusal> {
        #[derive(Deserialize)]
        struct Envelope<'a> {
            #[serde(borrow)]
            request: Review<'a>,
        }
        serde_json::from_slice::<Envelope>(body).map(|envelope| envelope.request).map_err(malformed)
    }

    pub fn group_kind(&self) -> (&str, &str) {
        (&self.kind.group, &self.kind.kind)
    }

    /// The object under review, as the request names it.
    pub fn identity(&self) -> Identity {
        let GroupVersionKind { group, version, kind } = &self.kind;
        Identity {
            api_version: if group.is_empty() { version.to_string() } else { format!("{group}/{version}") },
            kind: kind.to_string(),
            // The review of a Namespace gives its name as its namespace too.
            namespace: if self.group_kind() == ("", "Namespace") { String::new() } else { self.namespace.to_string() },
            name: self.name.to_string(),
        }
    }
}

/// Parses one of a review's objects. An absent one is null.
pub(super) fn value(object: Option<&RawValue>) -> Result<Value, Refusal> {
    object.map_or(Ok(Value::Null), |raw| serde_json::from_str(raw.get()).map_err(malformed))
}

/// serde's own message is left out, since it quotes the value at fault.
fn malformed(error: serde_json::Error) -> Refusal {
    let fault = if error.is_data() { "a missing or mistyped field" } else { "broken or too deeply nested JSON" };
    let (line, column) = (error.line(), error.column());
    Refusal::BadRequest(format!("expected an AdmissionReview with request.uid, found {fault} at {line}:{column}"))
}

/// The `response` of an AdmissionReview, without its uid.
#[derive(Debug, Default)]
pub(super) struct Answer {
    /// Why the write is denied, if it is.
    pub denial: Option<String>,
    /// The findings behind the denial, for programs.
    pub causes: Vec<Cause>,
    pub warnings: Vec<String>,
}

/// A `StatusCause`, whose reason is the finding's code.
#[derive(Debug, Serialize)]
pub(super) struct Cause {
    reason: &'static str,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
}

impl Answer {
    /// Denies if any finding is as severe as `threshold`. Lesser findings become warnings.
    pub fn of(report: &Report, threshold: Severity) -> Self {
        let findings = report.all_findings().map(|(_, finding)| finding);
        let (faults, notes): (Vec<_>, Vec<_>) = findings.partition(|finding| finding.severity >= threshold);
        let cause = |finding: &&Finding| Cause {
            reason: finding.code.name(),
            message: format!("{}: {}", finding.by, finding.message),
            field: finding.field.as_ref().map(ToString::to_string),
        };
        Self {
            denial: (!faults.is_empty()).then(|| render::brief(report, MAX_DENIAL_BYTES)),
            causes: faults.iter().map(cause).collect(),
            warnings: notes.into_iter().map(warning).collect(),
        }
    }

    pub fn reply_to(&self, uid: &str) -> Response {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Envelope<'a> {
            api_version: &'static str,
            kind: &'static str,
            response: Reply<'a>,
        }
        #[derive(Serialize)]
        struct Reply<'a> {
            uid: &'a str,
            allowed: bool,
            #[serde(skip_serializing_if = "Option::is_none")]
            status: Option<Value>,
            #[serde(skip_serializing_if = "<[_]>::is_empty")]
            warnings: &'a [String],
        }
        let status = (self.denial.as_ref())
            .map(|message| serde_json::json!({"code": DENIED, "message": message, "details": {"causes": self.causes}}));
        let response = Reply { uid, allowed: status.is_none(), status, warnings: &self.warnings };
        Json(Envelope { api_version: "admission.k8s.io/v1", kind: "AdmissionReview", response }).into_response()
    }
}

/// One line, since the API server drops a warning that holds a control character.
fn warning(finding: &Finding) -> String {
    let field = finding.field.as_ref().map(|field| format!("{field}: ")).unwrap_or_default();
    format!("{field}{} [{}]", finding.message, finding.code).replace(char::is_control, " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_malformed_review_is_not_quoted() {
        let refusal = Review::parse(br#"{"request": {"uid": "1", "dryRun": "hunter2"}}"#).err().unwrap().to_string();
        assert!(refusal.contains("mistyped field at 1:") && !refusal.contains("hunter2"), "{refusal}");
    }

    #[test]
    fn deep_nesting_is_refused_without_overflowing_the_stack() {
        let body = format!(r#"{{"request": {{"uid": "1", "object": {}{}}}}}"#, "[".repeat(99_999), "]".repeat(99_999));
        let refusal = Review::parse(body.as_bytes()).and_then(|review| value(review.object)).unwrap_err();
        assert!(refusal.to_string().contains("too deeply nested"));
    }
}
