//! A record as a ConfigMap. Replicas of different releases read each other's, so the format has a version.
//!
//! The name, the label and the annotation are the same in every version, so that any replica can sweep any record.

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::ObjectMeta;
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use super::record::Packed;
use super::{Key, Readers, Record};
use crate::server::hex;

/// The label that marks our ConfigMaps.
pub(super) const LABEL: &str = "syncgate.io/pending-sync";
/// The annotation that holds the expiry, in seconds since 1970.
const EXPIRES: &str = "syncgate.io/expires";
const VERSION: u32 = 1;

const HEADER: &str = "sync.json";
const REPORT: &str = "report.json.gz";
const CRDS: &str = "crds.json.gz";

#[derive(Serialize, Deserialize)]
struct Header {
    version: u32,
    #[serde(flatten)]
    key: Key,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    readers: Option<Readers>,
    /// As text, since a later release may know more codes.
    waive: Vec<String>,
}

/// The ConfigMap's name. A user's name can hold any character, so it is hashed.
pub(super) fn name_of(key: &Key) -> String {
    let hash = digest(&SHA256, format!("{}/{}", key.name, key.owner).as_bytes());
    format!("sync-{}", hex(&hash.as_ref()[..20]))
}

/// When a record of any version expires. Without a readable time, it has.
pub(super) fn expiry(stored: &ObjectMeta) -> u64 {
    stored.annotations.as_ref().and_then(|annotations| annotations.get(EXPIRES)?.parse().ok()).unwrap_or(0)
}

pub(super) fn write(record: &Record) -> ConfigMap {
    let waive = record.waive.iter().map(ToString::to_string).collect();
    let header = Header { version: VERSION, key: record.key.clone(), readers: record.readers.clone(), waive };
    let packed = [(REPORT, &record.report), (CRDS, &record.crds)];
    ConfigMap {
        metadata: ObjectMeta {
            name: Some(name_of(&record.key)),
            labels: Some([(LABEL.into(), "true".into())].into()),
            annotations: Some([(EXPIRES.into(), record.expires.to_string())].into()),
            ..ObjectMeta::default()
        },
        data: Some([(HEADER.into(), serde_json::to_string(&header).expect("a header is plain data"))].into()),
        binary_data: Some(packed.map(|(name, packed)| (name.into(), ByteString(packed.0.to_vec()))).into()),
        ..ConfigMap::default()
    }
}

/// `None` for another version's record, or a damaged one.
pub(super) fn read(stored: ConfigMap) -> Option<Record> {
    let header: Header = serde_json::from_str(stored.data?.get(HEADER)?).ok()?;
    if header.version != VERSION || stored.metadata.name.as_ref()? != &name_of(&header.key) {
        return None;
    }
    let mut files = stored.binary_data?;
    let mut packed = |name| files.remove(name).map(|bytes| Packed(bytes.0.into()));
    Some(Record {
        report: packed(REPORT)?,
        crds: packed(CRDS)?,
        key: header.key,
        readers: header.readers,
        expires: expiry(&stored.metadata),
        waive: header.waive.iter().filter_map(|code| code.parse().ok()).collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::finding::{Code, Report, Verdict};

    /// A record as version 1 stores it. It must stay readable, so it is never regenerated.
    fn fixture() -> ConfigMap {
        serde_json::from_str(include_str!("../../../tests/fixtures/pending-sync-v1.json")).unwrap()
    }

    #[test]
    fn opens_version_1() {
        let record = read(fixture()).unwrap();
        assert_eq!(record.key, Key { owner: "system:serviceaccount:ci:deployer".into(), name: "shop".into() });
        assert_eq!(record.expires, 1_800_000_000);
        let report: Report = serde_json::from_slice(&record.report().unwrap()).unwrap();
        assert_eq!((report.verdict, report.objects[1].findings[0].code), (Verdict::Rejected, Code::WrongType));
        let staged = record.staged().unwrap();
        assert_eq!(staged.waive, [Code::DeprecatedApi]);
        assert!(staged.crds[0].crd().kind == "Widget" && staged.crds[0].crd().version("v1").is_some());
        assert_eq!(write(&record), fixture());
    }

    #[test]
    fn leaves_other_versions_alone_but_knows_their_expiry() {
        let mut later = fixture();
        let header = later.data.as_mut().unwrap().get_mut(HEADER).unwrap();
        *header = header.replace(r#""version":1"#, r#""version":2"#);
        assert_eq!(expiry(&later.metadata), 1_800_000_000);
        assert!(read(later).is_none());
    }

    #[test]
    fn a_record_under_another_name_is_not_believed() {
        let mut moved = fixture();
        moved.metadata.name = Some(name_of(&Key::published("shop")));
        assert!(read(moved).is_none());
    }
}
