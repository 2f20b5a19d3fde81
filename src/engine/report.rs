//! From the findings of steps to the report, by the user's settings.

use rayon::prelude::*;

use super::steps::Step;
use crate::finding::{Code, Finding, ObjectReport, Report, Severity, Stage, Verdict};
use crate::plan::{Options, Sending};
use crate::syntax::Identity;

/// Below this many objects, starting threads costs more than it saves.
pub const PARALLEL_FROM: usize = 64;

/// Whether a list of kinds, each as `Kind` or `group/version/Kind`, names an object's.
pub fn is_listed(kinds: &[String], id: &Identity) -> bool {
    kinds.iter().any(|entry| match entry.rsplit_once('/') {
        Some((api_version, kind)) => (api_version, kind) == (&id.api_version, &id.kind),
        None => *entry == id.kind,
    })
}

/// Drops what is waived. This comes before staging, so an object whose faults are waived still stages.
pub fn waive(findings: &mut Vec<Finding>, step: Option<&Step>, options: &Options) {
    if let Some(step) = step {
        step.object.excuse_placeholders(findings);
    }
    findings.retain(|finding| {
        // An object cannot let itself off a ban on its kind.
        let by_object =
            finding.code != Code::ForbiddenKind && step.is_some_and(|step| step.intent.waived.contains(&finding.code));
        !by_object && !options.waive.contains(&finding.code)
    });
    for finding in
        findings.iter_mut().filter(|finding| options.allow_missing_schemas && finding.code == Code::MissingSchema)
    {
        finding.severity = Severity::Warning;
    }
}

fn settle(findings: &mut Vec<Finding>, step: Option<&Step>, options: &Options) {
    waive(findings, step, options);
    for finding in
        findings.iter_mut().filter(|finding| options.fail_on_warnings && finding.severity == Severity::Warning)
    {
        finding.severity = Severity::Error;
    }
}

/// The report of steps whose `findings` are complete.
pub fn report(steps: Vec<Step>, checked: Vec<Vec<Stage>>, mut findings: Vec<Finding>, options: &Options) -> Report {
    let entry = |(mut step, mut checked): (Step, Vec<Stage>)| {
        if step.intent.sending == Sending::Never || is_listed(&options.skip, step.id()) {
            return None;
        }
        let mut findings = std::mem::take(&mut step.findings);
        findings.append(&mut step.object.findings);
        settle(&mut findings, Some(&step), options);
        if !findings.is_empty() {
            step.object.locate(&mut findings);
            findings.sort_by(|a, b| {
                (a.line, a.column, &a.by, &a.field, &a.message).cmp(&(b.line, b.column, &b.by, &b.field, &b.message))
            });
            findings.dedup();
        }
        checked.sort();
        checked.dedup();
        let source = step.object.location();
        Some(ObjectReport { id: step.object.id, source, verdict: Verdict::of(&findings), checked, findings })
    };
    let objects: Vec<_> = if steps.iter().filter(|step| !step.findings.is_empty()).count() < PARALLEL_FROM {
        steps.into_iter().zip(checked).filter_map(entry).collect()
    } else {
        steps.into_par_iter().zip(checked).filter_map(entry).collect()
    };
    settle(&mut findings, None, options);
    let verdict = objects.iter().map(|object| object.verdict).fold(Verdict::of(&findings), Verdict::max);
    Report { verdict, findings, objects, ..Report::default() }
}
