//! The one place where a write request is built. Every one of them is a dry-run.

use http::{Method, StatusCode};
use serde_json::{Value, json};

use super::objects::escape;
use super::refusal::{self, Refusal};
use super::transport::{JSON, Request};
use super::{Cluster, Error, Place};
use crate::finding::Finding;

/// The write to try.
#[derive(Clone, Copy, Debug)]
pub enum Action<'a> {
    /// Server-side apply, and whether it forces conflicts.
    Apply(&'a Value, bool),
    /// POST.
    Create(&'a Value),
    /// PUT.
    Update(&'a Value),
    /// A strategic merge patch.
    StrategicPatch(&'a Value),
    /// A JSON merge patch.
    MergePatch(&'a Value),
    /// DELETE.
    Delete,
}

/// A dry-run to send.
#[derive(Clone, Copy, Debug)]
pub struct DryRun<'a> {
    /// The object.
    pub place: Place<'a>,
    /// What to do to it.
    pub action: Action<'a>,
    /// The field manager.
    pub manager: &'a str,
    /// Whether unknown fields are refused.
    pub strict: bool,
}

/// The server's verdict.
#[derive(Debug)]
pub enum Answer {
    /// It would be written.
    Passed {
        /// The JSON that would be stored. What the server allocates in it, such as a node port, is fake.
        object: bytes::Bytes,
        /// Whether it would be new.
        created: bool,
    },
    /// A create passed validation and admission, and then found its name taken.
    Exists,
    /// It would be refused.
    Refused(Refusal),
}

impl DryRun<'_> {
    /// The method, path with query, content type and body.
    fn parts(&self) -> Option<(Method, String, &'static str, Vec<u8>)> {
        // A DELETE with a body ignores `dryRun` in its query and really deletes, so the body says it too.
        let delete_options = json!({"apiVersion": "v1", "kind": "DeleteOptions", "dryRun": ["All"]});
        let (method, content_type, body) = match self.action {
            Action::Apply(body, _) => (Method::PATCH, "application/apply-patch+yaml", body),
            Action::Create(body) => (Method::POST, JSON, body),
            Action::Update(body) => (Method::PUT, JSON, body),
            Action::StrategicPatch(body) => (Method::PATCH, "application/strategic-merge-patch+json", body),
            Action::MergePatch(body) => (Method::PATCH, "application/merge-patch+json", body),
            Action::Delete => (Method::DELETE, JSON, &delete_options),
        };
        let place = match self.action {
            Action::Create(_) => Place { name: "", ..self.place },
            // Without a name, the request would go to the whole collection.
            _ if self.place.name.is_empty() => return None,
            _ => self.place,
        };
        let mut path = format!("{}?dryRun=All", place.path()?);
        if method != Method::DELETE {
            let validation = if self.strict { "Strict" } else { "Ignore" };
            path += &format!("&fieldManager={}&fieldValidation={validation}", escape(self.manager));
        }
        if let Action::Apply(_, force) = self.action {
            path += &format!("&force={force}");
        }
        Some((method, path, content_type, serde_json::to_vec(body).ok()?))
    }
}

impl Cluster {
    /// Sends a dry-run, and appends the warnings that come with its verdict. An error is never a verdict.
    pub async fn dry_run(&self, dry_run: DryRun<'_>, warnings: &mut Vec<Finding>) -> Result<Answer, Error> {
        let Some((method, path, content_type, body)) = dry_run.parts() else {
            return Ok(Answer::Refused(Refusal::unaddressable(dry_run.place)));
        };
        let request = Request { method, path: &path, accept: JSON, content_type, body: body.into() };
        let answer = self.send(request).await.and_then(|reply| {
            warnings.extend(reply.warnings().map(refusal::warning));
            if reply.status.is_success() {
                Ok(Answer::Passed { created: reply.status == StatusCode::CREATED, object: reply.body })
            } else {
                refusal::read(&reply, &dry_run)
            }
        });
        self.count(|counters| match answer {
            Ok(Answer::Passed { .. } | Answer::Exists) => &counters.dry_runs_passed,
            Ok(Answer::Refused(_)) => &counters.dry_runs_refused,
            Err(_) => &counters.dry_runs_failed,
        });
        answer
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(name: &str, action: Action<'_>) -> Option<(Method, String, &'static str, Vec<u8>)> {
        let place = Place { api_version: "v1", plural: "pods", namespace: "shop", name };
        DryRun { place, action, manager: "a&dryRun=", strict: true }.parts()
    }

    #[test]
    fn every_action_is_a_dry_run() {
        use Action::*;
        let body = json!({});
        for action in
            [Apply(&body, true), Create(&body), Update(&body), StrategicPatch(&body), MergePatch(&body), Delete]
        {
            let (_, path, ..) = parts("web", action).unwrap();
            let query: Vec<(String, String)> = serde_urlencoded::from_str(path.split_once('?').unwrap().1).unwrap();
            let dry_run: Vec<_> = query.iter().filter(|(key, _)| key == "dryRun").map(|(_, value)| value).collect();
            assert_eq!(dry_run, ["All"]);
        }
    }

    #[test]
    fn a_delete_says_so_in_its_body_and_never_names_a_collection() {
        let body: Value = serde_json::from_slice(&parts("web", Action::Delete).unwrap().3).unwrap();
        assert_eq!(body["dryRun"], json!(["All"]));
        assert!(parts("", Action::Delete).is_none());
    }
}
