//! A report fit for someone who may not read the cluster: the gate's replies reach whoever knows the path secret.

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::Checked;
use crate::cluster::{Cluster, Discovery, Place};
use crate::finding::{Code, Finding, Report, Severity};
use crate::syntax::Identity;

/// More objects than a denial has room to name.
const MAX_READS: usize = 32;

/// The report with no value from a live object in its messages. `cluster` is the one that was asked, if any.
///
/// A message that is about other objects gives way to what its code means. In the rest, each value that the stored
/// object has and the manifest lacks is masked.
pub async fn without_live_values(checked: &Checked, cluster: Option<&Cluster>, is_local: bool) -> Report {
    let mut report = checked.report.clone();
    let Some(cluster) = cluster.filter(|_| !report.offline) else { return report };
    let mut exposed = Vec::new();
    for object in &mut report.objects {
        // Warnings are the API server's, and may name any object.
        object.findings.retain(|finding| finding.severity > Severity::Warning || finding.code == Code::DiffStalls);
        object.findings.iter_mut().filter(|finding| is_about_others(finding, is_local)).for_each(withhold);
        exposed.extend((!object.findings.is_empty()).then_some(object));
    }
    if exposed.is_empty() {
        return report;
    }
    exposed.sort_by_key(|object| std::cmp::Reverse(object.verdict));
    let discovery = cluster.discover().await.ok();
    let reads = exposed.iter().take(MAX_READS).map(|object| stored(cluster, discovery.as_ref(), &object.id));
    let mut stored = futures::future::join_all(reads).await.into_iter();
    let manifests: HashMap<_, _> = checked.sources.iter().map(|source| (source.name(), source.text())).collect();
    for object in exposed {
        let Some(stored) = stored.next().flatten() else {
            object.findings.iter_mut().for_each(withhold);
            continue;
        };
        let manifest: Option<Value> =
            manifests.get(&*object.source.file).and_then(|text| serde_json::from_str(text).ok());
        let id = &object.id;
        let known = Value::from_iter([
            manifest.unwrap_or_default(),
            [&id.api_version, &id.kind, &id.namespace, &id.name].map(String::as_str).into(),
        ]);
        let known = scalars(&known);
        let mut hidden: Vec<_> = scalars(&stored).into_iter().filter(|value| !known.contains(value)).collect();
        hidden.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        for finding in &mut object.findings {
            finding.message = masked(&finding.message, &hidden);
        }
    }
    report
}

/// A local sync brings its own rules and policies, whose messages could spell out a value in any form.
fn is_about_others(finding: &Finding, is_local: bool) -> bool {
    match finding.code {
        Code::ImmutableField | Code::FieldConflict | Code::LimitRange | Code::QuotaExceeded => true,
        Code::AddressTaken | Code::NameConflict | Code::StoredDataLost | Code::StoredObjectsInvalid => true,
        Code::PodsRefused => finding.by != "PodSecurity",
        Code::RuleFailed | Code::PolicyDenied | Code::EvaluationLimit => is_local,
        _ => false,
    }
}

fn withhold(finding: &mut Finding) {
    let first_sentence = finding.code.meaning().split(". ").next().unwrap_or_default();
    finding.message = first_sentence.trim_end_matches('.').into();
}

/// The stored object: null if there is none, and `None` if that cannot be known.
async fn stored(cluster: &Cluster, discovery: Option<&Discovery>, id: &Identity) -> Option<Value> {
    let Some(served) = discovery?.group(id.group()).iter().find(|served| served.kind == id.kind) else {
        return Some(Value::Null);
    };
    let place =
        Place { api_version: &served.api_version, plural: &served.plural, namespace: &id.namespace, name: &id.name };
    let mut stored = cluster.get(place).await.ok()?.unwrap_or_default();
    // Its bookkeeping is nobody's data, and holds small numbers and common words.
    if let Some(Value::Object(metadata)) = stored.get_mut("metadata") {
        metadata.retain(|key, _| !matches!(key.as_str(), "managedFields" | "generation"));
    }
    Some(stored)
}

/// The strings and numbers in a value, as a message would write them.
fn scalars(root: &Value) -> HashSet<String> {
    let (mut found, mut open) = (HashSet::default(), vec![root]);
    while let Some(value) = open.pop() {
        match value {
            Value::Object(fields) => open.extend(fields.values()),
            Value::Array(items) => open.extend(items),
            Value::String(text) if !text.is_empty() => {
                let quoted = value.to_string();
                found.extend([text.clone(), quoted[1..quoted.len() - 1].into()]);
            }
            Value::Number(number) => found.extend([number.to_string()]),
            _ => {}
        }
    }
    found
}

/// Masks each value where it is not part of a longer word.
fn masked(message: &str, hidden: &[String]) -> String {
    let mut message = message.to_owned();
    for value in hidden {
        let is_word = |character: Option<char>| character.is_some_and(char::is_alphanumeric);
        let (mut result, mut kept) = (String::new(), 0);
        for (start, _) in message.match_indices(value.as_str()) {
            let end = start + value.len();
            if !is_word(message[..start].chars().next_back()) && !is_word(message[end..].chars().next()) {
                result.extend([&message[kept..start], "***"]);
                kept = end;
            }
        }
        if kept > 0 {
            message = result + &message[kept..];
        }
    }
    message
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn whole_values_are_masked_plain_or_quoted() {
        let hidden = Vec::from_iter(scalars(&json!({"a": ["db-7", 12], "b": "say \"hi\"", "c": true})));
        let message = r#"was db-7 (12), not db-70 or 120; "say \"hi\"" is true"#;
        assert_eq!(masked(message, &hidden), r#"was *** (***), not db-70 or 120; "***" is true"#);
    }
}
