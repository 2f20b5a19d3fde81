//! What a change to a CRD does to the objects that are stored under it.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;

use super::view::View;
use crate::cluster::Error;
use crate::finding::{Code, Finding};
use crate::schema::Kind;
use crate::schema::crd::{self, Crd, Effect};
use crate::syntax::{FieldPath, Identity, Step};

/// How many objects a finding names. It counts the rest.
const NAMED: usize = 5;

/// A CRD that the sync changes.
pub struct Change {
    pub position: usize,
    pub before: Arc<Crd>,
    pub after: Arc<Crd>,
}

#[derive(Default)]
struct Affected {
    named: Vec<String>,
    count: usize,
    /// The last object counted, since one may be affected at many items of a list.
    last: usize,
}

impl Change {
    /// Each installed version, with a new schema that its objects will be read under and that affects some field.
    fn readings(&self) -> Vec<(&Arc<Kind>, &Arc<Kind>)> {
        let (before, after) = (&self.before, &self.after);
        let new = |name: &str| after.served.iter().chain(&after.storage).find(|kind| kind.version == name);
        let mut pairs = Vec::new();
        if after.conversion_hook.is_some() {
            pairs.extend(before.served.iter().filter_map(|old| Some((old, new(&old.version)?))));
        } else if let Some(old) = &before.storage {
            // Without conversion, the next write of an object also passes it through the new storage version.
            let moved = after.storage.iter().filter(|storage| storage.version != old.version);
            pairs.extend(new(&old.version).into_iter().chain(moved).map(|new| (old, new)));
        }
        pairs.retain(|(old, new)| !crd::changes(old, new).is_empty());
        pairs
    }

    /// The findings for this CRD. `mended` holds the namespace and name of each object that the sync writes or prunes.
    pub async fn judge(&self, view: &View, mended: &HashSet<(&str, &str)>) -> Result<Vec<Finding>, Error> {
        let mut affected: BTreeMap<(u8, String), Affected> = BTreeMap::new();
        for (old, new) in self.readings() {
            let mut serial = 0;
            let visit = |stored| {
                serial += 1;
                let id = Identity::of(&stored);
                let is_mended = mended.contains(&(&id.namespace, &id.name));
                let effects = crd::effects_on(new, &stored);
                let before = if effects.is_empty() { Vec::new() } else { crd::effects_on(old, &stored) };
                for effect in effects.iter().filter(|effect| !before.contains(effect)) {
                    // A manifest cannot mend a status.
                    if is_mended && !effect.0.is_under(&"status".into()) {
                        continue;
                    }
                    let entry = affected.entry((effect.1 as u8, any_item(&effect.0))).or_default();
                    let name = [id.namespace.as_str(), &id.name].join("/").trim_start_matches('/').to_owned();
                    if std::mem::replace(&mut entry.last, serial) != serial && !entry.named.contains(&name) {
                        entry.count += 1;
                        entry.named.extend((entry.named.len() < NAMED).then_some(name));
                    }
                }
            };
            view.live.each((&self.before.group, &self.before.kind), &old.version, "", visit).await?;
        }
        let findings = affected.into_iter().map(|((effect, field), Affected { named, count, .. })| {
            let more = if count > named.len() { format!(" and {} more", count - named.len()) } else { String::new() };
            let objects =
                format!("{count} stored {}: {}{more}", if count == 1 { "object" } else { "objects" }, named.join(", "));
            let (code, message) = match effect {
                _ if effect == Effect::Dropped as u8 => (
                    Code::StoredDataLost,
                    format!("the new schema drops {field}, which would be pruned from {objects}"),
                ),
                _ if effect == Effect::Retyped as u8 => {
                    (Code::StoredDataLost, format!("the new schema changes the type of {field} under {objects}"))
                }
                _ => (Code::StoredObjectsInvalid, format!("the new schema would refuse {field} as it is in {objects}")),
            };
            Finding::new(code, message).at("spec.versions")
        });
        Ok(findings.collect())
    }
}

/// A path with each list position as `[*]`, so that one field makes one finding.
fn any_item(path: &FieldPath) -> String {
    let steps =
        path.0.iter().map(|step| if matches!(step, Step::Index(_)) { Step::Key("*".into()) } else { step.clone() });
    Some(FieldPath(steps.collect()).to_string()).filter(|text| !text.is_empty()).unwrap_or_else(|| "the object".into())
}
