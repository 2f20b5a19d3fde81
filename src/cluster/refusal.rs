//! The server's error replies as findings: which are verdicts, who refused, and how far the request got.

use serde::Deserialize;

use super::transport::Reply;
use super::{Action, Answer, DryRun, Error, Place, is_path_segment};
use crate::finding::{Code, Finding};

/// The stages of a write, in the server's order. A request stops at the first that fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// RBAC, and finding the resource.
    Authorization,
    /// Decoding, and server-side apply's typing and merge.
    Decoding,
    /// Mutating plugins and webhooks.
    Mutation,
    /// The kind's own validation.
    Validation,
    /// LimitRanger.
    Limits,
    /// Pod Security.
    PodSecurity,
    /// ValidatingAdmissionPolicies.
    Policies,
    /// Validating webhooks. A reply does not say whether a webhook is a mutating one, so those are put here too.
    Webhooks,
    /// ResourceQuota.
    Quota,
    /// Everything passed.
    Storage,
}

/// A refused dry-run.
#[derive(Debug)]
pub struct Refusal {
    /// The stage that refused.
    pub phase: Phase,
    /// Why. Never empty.
    pub findings: Vec<Finding>,
}

impl Refusal {
    /// The refusal of a name that no request can carry.
    pub(super) fn unaddressable(place: Place<'_>) -> Self {
        let field = if is_path_segment(place.namespace) { "metadata.name" } else { "metadata.namespace" };
        let finding =
            Finding::new(Code::InvalidValue, "may not be empty, `.` or `..`, or contain `/` or `%`").at(field);
        Self { phase: Phase::Validation, findings: vec![finding] }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Status {
    pub message: String,
    reason: String,
    details: Details,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    kind: String,
    name: String,
    causes: Vec<Cause>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cause {
    reason: String,
    message: String,
    field: String,
}

impl Status {
    /// A reply's `Status`. Throttling, unknown paths and proxies answer in plain text.
    pub fn of(reply: &Reply) -> Self {
        serde_json::from_slice(&reply.body).unwrap_or_else(|_| Self {
            message: String::from_utf8_lossy(&reply.body).chars().take(200).collect(),
            ..Self::default()
        })
    }
}

/// The starts of the 500s that are verdicts on the object: the same request fails the same way for real.
const VERDICTS_AS_500: [&str; 12] = [
    "failed to create typed patch object",
    "failed to create typed live object",
    "failed to convert new object",
    "failed to convert live object",
    "failed to convert merged object",
    "failed to convert to unversioned",
    "failed to merge config",
    "failed to prune fields",
    "conversion webhook for",
    "The order in patch list",
    "map: map[",
    ".",
];

/// What follows `is forbidden: ` in the refusals of the built-in plugins.
const PLUGINS: [(&str, Phase, Code, &str); 12] = [
    ("User \"", Phase::Authorization, Code::Forbidden, "RBAC"),
    ("user \"", Phase::Validation, Code::Forbidden, "RBAC"),
    ("unable to create new content in namespace", Phase::Mutation, Code::MissingNamespace, "NamespaceLifecycle"),
    ("error looking up service account", Phase::Mutation, Code::MissingReference, "ServiceAccount"),
    ("no PriorityClass with name", Phase::Mutation, Code::MissingReference, "Priority"),
    ("pod rejected: RuntimeClass", Phase::Mutation, Code::MissingReference, "RuntimeClass"),
    ("minimum ", Phase::Limits, Code::LimitRange, "LimitRanger"),
    ("maximum ", Phase::Limits, Code::LimitRange, "LimitRanger"),
    ("cpu max limit to request ratio", Phase::Limits, Code::LimitRange, "LimitRanger"),
    ("memory max limit to request ratio", Phase::Limits, Code::LimitRange, "LimitRanger"),
    ("violates PodSecurity", Phase::PodSecurity, Code::PodSecurity, "PodSecurity"),
    ("insufficient quota to match", Phase::Quota, Code::QuotaExceeded, "ResourceQuota"),
];

pub(super) fn is_webhook_denial(reply: &Reply) -> bool {
    Status::of(reply).message.starts_with("admission webhook \"")
}

/// A `Warning` header as a finding.
pub(super) fn warning(text: String) -> Finding {
    let policy =
        named(&text, "Validation failed for ValidatingAdmissionPolicy '", '\'').map(|(name, _)| name.to_owned());
    let by = policy.or_else(|| text.starts_with("would violate PodSecurity").then(|| "PodSecurity".into()));
    Finding::new(Code::ServerWarning, text).by(by.unwrap_or_else(|| Code::ServerWarning.stage().into()))
}

/// Reads an unsuccessful reply.
pub(super) fn read(reply: &Reply, sent: &DryRun<'_>) -> Result<Answer, Error> {
    // The server's decoding errors print a Secret's values, the stored ones too, in forms that no mask would know.
    match classify(reply, sent) {
        answer if sent.place.plural != "secrets" => answer,
        Err(Error::Unavailable(_)) => Err(Error::Unavailable(format!("the API server answered {}", reply.status))),
        Ok(Answer::Refused(mut refusal)) if refusal.phase == Phase::Decoding => {
            for finding in refusal.findings.iter_mut().filter(|finding| finding.code != Code::FieldConflict) {
                finding.message =
                    "the API server cannot take this Secret; its message may quote values, so it is withheld".into();
            }
            Ok(Answer::Refused(refusal))
        }
        answer => answer,
    }
}

/// Webhooks and policies choose their own status codes, so the text is read before the code.
fn classify(reply: &Reply, sent: &DryRun<'_>) -> Result<Answer, Error> {
    let status = Status::of(reply);
    let message = status.message.strip_prefix("Internal error occurred: ").unwrap_or(&status.message);
    let refused = |phase, finding| Ok(Answer::Refused(Refusal { phase, findings: vec![finding] }));
    let plain = |code| Finding::new(code, message).by("api-server");
    if let Some((phase, finding)) = by_webhook(message).or_else(|| by_plugin(message)) {
        return refused(phase, finding);
    }
    let causes = || status.details.causes.iter().filter_map(|cause| by_cause(cause, sent)).collect::<Vec<_>>();
    match (reply.status.as_u16(), status.reason.as_str()) {
        (409, "AlreadyExists") => Ok(Answer::Exists),
        (409 | 422, _) if !causes().is_empty() => {
            // Client-side apply reports decoding faults as an invalid `patch`.
            let decoding = reply.status == 409 || status.details.causes.iter().any(|cause| cause.field == "patch");
            let phase = if decoding { Phase::Decoding } else { Phase::Validation };
            Ok(Answer::Refused(Refusal { phase, findings: causes() }))
        }
        // The object changed or went between our read and this request.
        (409, _) if matches!(sent.action, Action::Update(_)) => Err(reply.error()),
        (404, _) if status.details.kind == "namespaces" && sent.place.plural != "namespaces" => {
            let message =
                format!("the namespace {:?} does not exist, and no earlier step creates it", sent.place.namespace);
            refused(Phase::Mutation, Finding::new(Code::MissingNamespace, message).at("metadata.namespace"))
        }
        (404, _) if sent.place.plural.ends_with("rolebindings") && !matches!(sent.action, Action::Delete) => {
            let message = format!(
                "the role {:?} does not exist, so only a caller with `bind` may refer to it",
                status.details.name
            );
            refused(Phase::Mutation, Finding::new(Code::MissingReference, message).by("RBAC").at("roleRef.name"))
        }
        (413, _) => refused(Phase::Decoding, plain(Code::TooLarge)),
        (422, _) => refused(Phase::Validation, plain(Code::InvalidValue)),
        (403, "Forbidden") => refused(Phase::Mutation, plain(Code::ServerRefused)),
        (400 | 405 | 409 | 415, reason) if !reason.is_empty() => refused(Phase::Decoding, plain(Code::ServerRefused)),
        (500, _) if VERDICTS_AS_500.iter().any(|start| message.starts_with(start)) => {
            refused(Phase::Decoding, plain(Code::ServerRefused))
        }
        _ => Err(reply.error()),
    }
}

/// The name that follows `prefix` up to `end`, and the rest.
fn named<'a>(text: &'a str, prefix: &str, end: char) -> Option<(&'a str, &'a str)> {
    text.strip_prefix(prefix)?.split_once(end)
}

fn by_webhook(message: &str) -> Option<(Phase, Finding)> {
    let (name, finding) = if let Some((name, rest)) = named(message, "failed calling webhook \"", '"') {
        let cause = without_url_path(rest.trim_start_matches([':', ' ']));
        (name, Finding::new(Code::WebhookFailed, format!("the API server's call to this webhook fails: {cause}")))
    } else {
        let (name, rest) = named(message, "admission webhook \"", '"')?;
        let finding = match rest.strip_prefix(" denied the request") {
            Some(reason) => {
                Finding::new(Code::WebhookDenied, reason.strip_prefix(": ").unwrap_or("denied, with no reason given"))
            }
            None if rest.contains("does not support dry run") => {
                Finding::new(Code::WebhookNotCalled, "this webhook has side effects, so it takes no dry-runs")
            }
            None => Finding::new(Code::WebhookFailed, message),
        };
        (name, finding)
    };
    Some((Phase::Webhooks, finding.by(name)))
}

/// Cuts the path from the URL in a failed call's message, since a webhook's path may be its secret.
fn without_url_path(message: &str) -> String {
    let parts = message.split_once("\"https://").and_then(|(before, rest)| Some((before, rest.split_once('"')?)));
    match parts {
        Some((before, (url, after))) => {
            format!("{before}\"https://{}\"{after}", url.split(['/', '?']).next().unwrap_or(""))
        }
        None => message.into(),
    }
}

fn by_plugin(message: &str) -> Option<(Phase, Finding)> {
    // An invalid value is quoted in its message, and could hold these words.
    let (_, reason) = message.split_once(" is forbidden: ").filter(|(head, _)| !head.contains(" is invalid: "))?;
    for (prefix, phase) in [("ValidatingAdmissionPolicy '", Phase::Policies), ("policy '", Phase::Mutation)] {
        if let Some((name, rest)) = named(reason, prefix, '\'') {
            let message = rest.split_once("denied request: ").map_or(rest, |(_, message)| message);
            return Some((phase, Finding::new(Code::PolicyDenied, message).by(name)));
        }
    }
    for (prefix, end, code) in [
        ("exceeded quota: ", ',', Code::QuotaExceeded),
        ("failed quota: ", ':', Code::MissingField),
        ("status unknown for quota: ", ',', Code::NotChecked),
    ] {
        if let Some((name, _)) = named(reason, prefix, end) {
            return Some((Phase::Quota, Finding::new(code, reason).by(name)));
        }
    }
    if reason.starts_with("not yet ready to handle request") {
        return Some((Phase::Mutation, Finding::new(Code::ClusterUnavailable, "the API server is still starting")));
    }
    let first = reason.trim_start_matches('[');
    let &(_, phase, code, by) = PLUGINS.iter().find(|(start, ..)| first.starts_with(start))?;
    Some((phase, Finding::new(code, reason).by(by)))
}

fn by_cause(cause: &Cause, sent: &DryRun<'_>) -> Option<Finding> {
    let says = |words: &[&str]| words.iter().any(|word| cause.message.contains(word));
    let code = match cause.reason.as_str() {
        _ if says(&["some validation rules were not checked"]) => return None,
        "FieldManagerConflict" => Code::FieldConflict,
        "FieldValueRequired" => Code::MissingField,
        "FieldValueDuplicate" => Code::DuplicateValue,
        "FieldValueTypeInvalid" => Code::WrongType,
        "FieldValueTooLong" if cause.field == "metadata.annotations" => Code::TooLarge,
        _ if says(&["is already allocated"]) => Code::AddressTaken,
        _ if says(&[
            "immutable",
            "may not change",
            "may not be changed",
            "cannot change",
            "updates to statefulset",
        ]) =>
        {
            Code::ImmutableField
        }
        _ => Code::InvalidValue,
    };
    let mut field =
        if matches!(cause.field.as_str(), "<nil>" | "patch" | "[]") { String::new() } else { cause.field.clone() };
    if sent.place.plural == "customresourcedefinitions" {
        // Where all versions agree, the server names a top-level field that only its internal form has.
        for (internal, written) in [
            ("spec.validation", "spec.versions[0].schema"),
            ("spec.subresources", "spec.versions[0].subresources"),
            ("spec.additionalPrinterColumns", "spec.versions[0].additionalPrinterColumns"),
            ("spec.selectableFields", "spec.versions[0].selectableFields"),
        ] {
            field = field.replacen(internal, written, 1);
        }
    }
    Some(Finding::new(code, without_echo(&cause.message)).by("api-server").at(field.as_str()))
}

/// Drops a long echo of the value: for an immutable template it is the whole struct, and the reason comes last.
fn without_echo(message: &str) -> &str {
    match message.strip_prefix("Invalid value: ").and_then(|rest| rest.rsplit_once("}: ").or(rest.rsplit_once("\": ")))
    {
        Some((echo, reason)) if echo.len() > 120 => reason,
        _ => message,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read_status(code: u16, body: serde_json::Value) -> Result<Answer, Error> {
        let reply =
            Reply { status: code.try_into().unwrap(), headers: Default::default(), body: body.to_string().into() };
        let place = Place { api_version: "v1", plural: "pods", namespace: "shop", name: "web" };
        read(&reply, &DryRun { place, action: Action::Apply(&body, true), manager: "m", strict: true })
    }

    fn refusal(code: u16, message: &str) -> Finding {
        match read_status(code, json!({"message": message})) {
            Ok(Answer::Refused(mut refusal)) => refusal.findings.remove(0),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn a_denial_is_a_verdict_whatever_its_code() {
        for code in [400, 401, 404, 409, 429, 500, 503] {
            let finding = refusal(code, "admission webhook \"a.example.com\" denied the request: no");
            assert_eq!((finding.code, &*finding.by, &*finding.message), (Code::WebhookDenied, "a.example.com", "no"));
        }
    }

    #[test]
    fn an_outage_is_no_verdict() {
        for (code, message) in
            [(500, "etcdserver: request timed out"), (503, "unavailable"), (504, "Timeout"), (403, "proxy")]
        {
            assert!(read_status(code, json!({"message": message})).is_err());
        }
    }

    #[test]
    fn a_failed_call_does_not_show_the_webhooks_path() {
        let message = "Internal error occurred: failed calling webhook \"a\": Post \"https://h:1/validate/s3cret?timeout=5s\": EOF";
        assert_eq!(
            refusal(500, message).message,
            "the API server's call to this webhook fails: Post \"https://h:1\": EOF"
        );
    }
}
