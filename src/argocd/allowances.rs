//! The refusals that Argo CD may not meet, for reasons that lie in the Application and not in the manifests.

use foldhash::HashSet;

use super::Sync;
use super::tasks::Tasks;
use crate::finding::{Code, Report, Severity};

pub(super) struct Allowances {
    /// The sources of the objects whose kind may be installed while the sync runs, by an operator or a hook.
    late_kinds: HashSet<String>,
    keeps_ignored_fields: bool,
    has_argocds_rights: bool,
    diff_is_no_obstacle: bool,
}

impl Allowances {
    pub fn new(sync: &Sync<'_>, tasks: &Tasks, has_argocds_rights: bool) -> Self {
        let (application, operation) = (sync.application, sync.operation);
        let has = |options: &[String], wanted: &str| options.iter().any(|option| option == wanted);
        // The diff follows the spec's options, and a sync of the revision that was compared last reuses its outcome.
        let only_applies_server_side = has(&operation.sync_options, "ServerSideApply=true")
            && !has(&application.sync_options(), "ServerSideApply=true");
        let reuses_diff = operation.is_real && !operation.is_local() && operation.revisions == application.compared();
        let late = tasks.applies.iter().filter(|task| task.expects_missing_kind);
        Self {
            late_kinds: late.map(|task| task.source.name().into()).collect(),
            keeps_ignored_fields: has(&operation.sync_options, "RespectIgnoreDifferences=true"),
            has_argocds_rights,
            diff_is_no_obstacle: only_applies_server_side || reuses_diff,
        }
    }

    /// Lowers each such refusal, and says why.
    pub fn make(&self, report: &mut Report) {
        for object in &mut report.objects {
            for finding in object.findings.iter_mut().filter(|finding| finding.is_error()) {
                let reason = match finding.code {
                    Code::DiffStalls if self.diff_is_no_obstacle => {
                        finding.severity = Severity::Warning;
                        continue;
                    }
                    Code::UnknownKind if self.late_kinds.contains(&object.source.file) => {
                        "`SkipDryRunOnMissingResource=true` says that it may be served by then"
                    }
                    Code::ImmutableField if self.keeps_ignored_fields => {
                        "with `RespectIgnoreDifferences=true`, Argo CD keeps the stored value if it ignores this field"
                    }
                    Code::Forbidden if !self.has_argocds_rights => {
                        "Argo CD may have the right that syncgate lacks (--argocd-as checks as Argo CD)"
                    }
                    _ => continue,
                };
                finding.severity = Severity::Unverified;
                finding.message = format!("{}; but {reason}", finding.message);
            }
        }
    }
}
