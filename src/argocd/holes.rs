//! The syncs whose manifests Argo CD's API cannot give beforehand. It renders only the stored spec.

use serde_json::Value;

use super::application::{is_empty, is_same};
use super::{Application, Operation, Revisions, unchecked};
use crate::finding::Finding;
use crate::syntax::Json;

/// Why the sync that a write starts cannot be checked, if so. `stored` is the Application before that write.
pub fn hole(stored: Option<&Application>, written: &Application, operation: &Operation) -> Option<Finding> {
    let hole = |reason: &str, help: &str| Some(unchecked(reason).help(help));
    let Some(stored) = stored else {
        return hole(
            "the Application is created with its operation, so Argo CD cannot render it yet",
            "create it, then sync",
        );
    };
    if !stored.renders_like(written.object()) {
        return hole(
            "one write changes the spec and starts the sync, and Argo CD renders only the stored spec",
            "change the spec, then sync",
        );
    }
    if operation.is_local() {
        return None;
    }
    let (spec, sync) = (stored.spec(), &written.object()["operation"]["sync"]);
    if !spec["sourceHydrator"].is_null() {
        return hole(
            "Argo CD's API renders the dry source of a hydrated Application, not the branch that is synced",
            "check the hydrated branch in CI",
        );
    }
    let (sources, revisions) = match &operation.revisions {
        Revisions::One(revision) => (std::slice::from_ref(&spec["source"]), std::slice::from_ref(revision)),
        Revisions::BySource(revisions) => (stored.sources(), &revisions[..]),
    };
    // As in `newSyncOperationResult`: the operation's own sources replace the spec's.
    let own = match sync["sources"].items() {
        [] if is_empty(&sync["source"]) => sources,
        [] if stored.sources().is_empty() => std::slice::from_ref(&sync["source"]),
        listed if stored.sources().is_empty() => &listed[..0],
        listed => listed,
    };
    if own.len() != sources.len() || !own.iter().zip(sources).all(|(a, b)| is_same(&untargeted(a), &untargeted(b))) {
        return hole(
            "the operation has another source or other parameters than the spec, as a rollback may, and Argo CD renders only the spec",
            "put that source in the spec, then sync to the revision",
        );
    }
    if revisions.len() != sources.len()
        || !sources.iter().zip(revisions).all(|(source, given)| is_pinned(source, given))
    {
        return hole(
            "the operation names no fixed revision, so the branch may move after a check",
            "name a commit in `operation.sync.revision`",
        );
    }
    None
}

/// The first attempt of such a sync can be checked, but its retries make no write that a webhook could gate.
pub(super) fn later_retries(operation: &Operation) -> Option<Finding> {
    let reason = "with `retry.refresh`, a retry may apply a newer commit than the one that was checked";
    (operation.retries_at_newest && !operation.is_local()).then(|| unchecked(reason).help("turn `retry.refresh` off"))
}

/// A source without the revision that it tracks, which the operation's revision replaces.
fn untargeted(source: &Value) -> Value {
    source.entries().filter(|(key, _)| *key != "targetRevision").map(|(key, value)| (key, value.clone())).collect()
}

/// Whether a revision can mean only one thing: a commit, a digest, or one version of a chart.
fn is_pinned(source: &Value, revision: &str) -> bool {
    if source["chart"].text().is_empty() {
        let hash = revision.strip_prefix("sha256:").unwrap_or(revision);
        // Argo CD takes seven digits for a commit.
        return hash.len() >= 7 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
    }
    let mut numbers = revision.trim_start_matches('v').split(['-', '+']).next().unwrap_or_default().split('.');
    !revision.contains([' ', ',', '|'])
        && numbers.clone().count() == 3
        && numbers.all(|number| number.parse::<u64>().is_ok())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

    fn reason(spec: &Value, sync: Value) -> Option<String> {
        let stored = Application::new(json!({"spec": spec}));
        let written = Application::new(json!({"spec": spec, "operation": {"sync": sync}}));
        hole(Some(&stored), &written, &Operation::of(&written)).map(|finding| finding.message)
    }

    #[test]
    fn a_rollback_is_a_hole_only_if_more_than_the_revision_differs() {
        let source = |branch: &str, values: &str| json!({"targetRevision": branch, "helm": {"values": values}});
        let spec = json!({"source": source("main", "a: 1")});
        assert_eq!(reason(&spec, json!({"revision": COMMIT, "source": source("v1", "a: 1")})), None);
        assert!(
            reason(&spec, json!({"revision": COMMIT, "source": source("main", "a: 2")})).unwrap().contains("rollback")
        );
        assert!(reason(&spec, json!({"revision": COMMIT, "sources": [spec["source"]]})).unwrap().contains("rollback"));

        let spec = json!({"sources": [source("main", "a: 1")]});
        let rollback = json!({"revisions": [COMMIT], "source": {"repoURL": ""}, "sources": [source("v1", "a: 1")]});
        assert_eq!(reason(&spec, rollback), None);
    }

    #[test]
    fn every_source_needs_a_fixed_revision() {
        let spec = json!({"sources": [{"path": "a"}, {"chart": "b"}]});
        for version in ["1.2.3", "v1.2.3-rc.1+linux"] {
            assert_eq!(reason(&spec, json!({"revisions": [COMMIT, version]})), None);
        }
        for moving in
            [json!([COMMIT]), json!(["main", "1.2.3"]), json!([COMMIT, "1.2.x"]), json!([COMMIT, "1.2.3-0 || 2"])]
        {
            assert!(reason(&spec, json!({"revisions": moving})).unwrap().contains("no fixed revision"), "{moving}");
        }
        assert_eq!(reason(&spec, json!({"manifests": ["{}"]})), None);
    }
}
