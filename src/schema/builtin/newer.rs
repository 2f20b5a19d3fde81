//! What newer releases say about a field or value that this one refuses.

use serde_json::Value;

use super::{Builtins, DEFAULT, NEWEST};
use crate::finding::{Code, Finding, Severity};
use crate::schema::check::suggest::nearest;
use crate::schema::{Kind, Node, Origin};
use crate::syntax::{FieldPath, Json, Step, Version};

impl Builtins {
    /// Adds, to each unknown field or value that a newer release has, advice that says so.
    ///
    /// The choices of a release after [`DEFAULT`] are that release's, so a value outside them that is no slip for one
    /// of them may be newer still. Its finding becomes unverified.
    pub fn note_newer(&self, kind: &Kind, manifest: &Value, findings: &mut [Finding]) {
        if kind.origin == Origin::Custom {
            return;
        }
        for finding in findings {
            let Some(path) = &finding.field else { continue };
            let here = node_at(&kind.schema, path);
            match (finding.code, here, path.get(manifest)) {
                (Code::UnknownField, None, _) => {
                    if let Some(release) = self.first_newer(kind, path, |_| true) {
                        finding.help = Some(advice("field", release));
                    }
                }
                (Code::InvalidValue, Some(node), Some(value)) if is_outside_choices(node, value) => {
                    if let Some(release) = self.first_newer(kind, path, |newer| newer.choices.contains(value)) {
                        finding.help = Some(advice("value", release));
                    } else if self.version > DEFAULT
                        && nearest(value.text(), node.choices.iter().map(Json::text)).is_none()
                    {
                        finding.severity = Severity::Unverified;
                        finding.help = Some(format!(
                            "these are the choices of Kubernetes {DEFAULT}; only a cluster can say whether {} has more",
                            self.version
                        ));
                    }
                }
                _ => {}
            }
        }
    }

    /// The first newer release whose schema has a node at `path` that passes the test.
    fn first_newer(&self, kind: &Kind, path: &FieldPath, test: impl Fn(&Node) -> bool) -> Option<Version> {
        let api_version = format!("{}/{}", kind.group, kind.version);
        (self.version.0 + 1..=NEWEST.0).map(Version).find(|release| {
            let newer = Self::nearest(*release).kind(api_version.trim_start_matches('/'), &kind.kind);
            newer.and_then(|newer| node_at(&newer.schema, path)).is_some_and(&test)
        })
    }
}

fn advice(what: &str, release: Version) -> String {
    format!("Kubernetes {release} adds this {what}; if your cluster is that new, pass --kubernetes-version {release}")
}

fn is_outside_choices(node: &Node, value: &Value) -> bool {
    !node.choices.is_empty() && !node.choices.contains(value) && !value.text().is_empty()
}

fn node_at<'a>(root: &'a Node, path: &FieldPath) -> Option<&'a Node> {
    path.0.iter().try_fold(root, |node, step| match (step, &node.items) {
        (Step::Index(_), Some(items)) => Some(&**items),
        _ => node.child(&step.name()),
    })
}
