//! One pending sync: its last report and the CRDs that it stages. It holds none of the sync's other objects.

use std::io::{Read, Write};
use std::sync::Arc;

use bytes::Bytes;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::admission::Question;
use crate::engine::PendingCrd;
use crate::finding::Code;
use crate::server::refusal::Refusal;

/// What fits in a ConfigMap's 1 MiB beside the rest of the record.
const MAX_PACKED_BYTES: usize = 1_000_000;
/// Over 3 kB of findings for each of 20,000 objects.
const MAX_REPORT_BYTES: usize = 64 << 20;
/// Without their descriptions, some twenty times the CRDs of the Prometheus operator, which are among the largest.
const MAX_CRD_BYTES: usize = 16 << 20;

/// Each identity has its own names, so none can see, take or replace another's sync.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::server) struct Key {
    /// The user who staged it.
    pub owner: String,
    pub name: String,
}

impl Key {
    /// The key of a report that the server itself made, which no user owns.
    pub fn published(name: &str) -> Self {
        Self { owner: String::new(), name: name.into() }
    }
}

/// Whoever may `get` this object may read a published report.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::server) struct Readers {
    pub group: String,
    pub resource: String,
    pub namespace: String,
    pub name: String,
}

impl Readers {
    pub fn question(&self) -> Question {
        let Self { group, resource, namespace, name } = self.clone();
        Question { verb: "get".into(), group, resource, namespace, name, ..Question::default() }
    }
}

/// What a pending sync means for the reviews of its objects.
#[derive(Debug, Default)]
pub(in crate::server) struct Staged {
    pub crds: Vec<Arc<PendingCrd>>,
    /// The codes that were waived when it was checked.
    pub waive: Vec<Code>,
}

#[derive(Clone, Debug)]
pub(in crate::server) struct Record {
    pub key: Key,
    pub readers: Option<Readers>,
    /// In seconds since 1970. It is set when the record is stored.
    pub(super) expires: u64,
    pub(super) waive: Vec<Code>,
    pub(super) report: Packed,
    pub(super) crds: Packed,
}

impl Record {
    /// Packs a report's JSON and the sync's accepted CRDs.
    pub fn new(key: Key, report: &[u8], crds: Vec<Value>, waive: Vec<Code>) -> Result<Self, Refusal> {
        let mut crds = Value::from(crds);
        drop_descriptions(&mut crds);
        let crds = crds.to_string();
        let too_large = |what: &str, limit: usize| {
            let advice = "split it, or check it without keeping it pending";
            Err(Refusal::TooLarge(format!("a pending sync's {what} may take at most {limit} bytes; {advice}")))
        };
        if report.len() > MAX_REPORT_BYTES {
            return too_large("report", MAX_REPORT_BYTES);
        }
        if crds.len() > MAX_CRD_BYTES {
            return too_large("CRDs", MAX_CRD_BYTES);
        }
        let (report, crds) = (Packed::new(report), Packed::new(crds.as_bytes()));
        if report.0.len() + crds.0.len() > MAX_PACKED_BYTES {
            return too_large("report and CRDs, compressed,", MAX_PACKED_BYTES);
        }
        Ok(Self { key, readers: None, expires: 0, waive, report, crds })
    }

    /// The report's JSON.
    pub fn report(&self) -> Result<Vec<u8>, Refusal> {
        self.report.unpack(MAX_REPORT_BYTES).ok_or_else(|| Refusal::Unavailable("the stored report is damaged".into()))
    }

    /// Compiles the CRDs. `None` if they are damaged.
    pub(super) fn staged(&self) -> Option<Staged> {
        let crds: Vec<Value> = serde_json::from_slice(&self.crds.unpack(MAX_CRD_BYTES)?).ok()?;
        Some(Staged {
            crds: crds.iter().map(|crd| Arc::new(PendingCrd::compile(crd))).collect(),
            waive: self.waive.clone(),
        })
    }

    /// Roughly the memory that it takes: the report stays packed, and the CRDs do not.
    pub(super) fn weight(&self) -> usize {
        self.report.0.len() + self.crds.unpacked_len()
    }
}

/// Bytes in gzip form.
#[derive(Clone, Debug)]
pub(super) struct Packed(pub Bytes);

impl Packed {
    fn new(bytes: &[u8]) -> Self {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::new(3));
        Self(encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("writing to memory cannot fail").into())
    }

    /// The length that gzip's trailer states. Unpacking verifies it.
    fn unpacked_len(&self) -> usize {
        self.0.last_chunk().map_or(0, |trailer| u32::from_le_bytes(*trailer) as usize)
    }

    fn unpack(&self, limit: usize) -> Option<Vec<u8>> {
        let mut bytes = Vec::with_capacity(self.unpacked_len().min(limit));
        GzDecoder::new(&self.0[..]).take(limit as u64 + 1).read_to_end(&mut bytes).ok()?;
        (bytes.len() <= limit).then_some(bytes)
    }
}

/// Removes the descriptions from every schema in a value. They are most of a real CRD, and judge nothing.
fn drop_descriptions(value: &mut Value) {
    let mut open = vec![(value, false)];
    while let Some((value, is_schema)) = open.pop() {
        match (value, is_schema) {
            (Value::Object(keywords), true) => {
                keywords.remove("description");
                for (keyword, value) in keywords {
                    match (keyword.as_str(), value) {
                        ("properties", Value::Object(fields)) => open.extend(fields.values_mut().map(|f| (f, true))),
                        ("items" | "additionalProperties", schema) => open.push((schema, true)),
                        _ => {}
                    }
                }
            }
            (Value::Object(fields), false) => {
                open.extend(fields.iter_mut().map(|(key, f)| (f, key == "openAPIV3Schema")))
            }
            (Value::Array(items), _) => open.extend(items.iter_mut().map(|item| (item, false))),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn descriptions_go_and_a_field_named_description_stays() {
        let crd = |schema: Value| json!({"spec": {"versions": [{"schema": {"openAPIV3Schema": schema}}]}});
        let field = json!({"description": "b", "default": {"description": "c"}});
        let mut kept = crd(json!({"description": "a", "properties": {"description": field}}));
        drop_descriptions(&mut kept);
        let expected = crd(json!({"properties": {"description": {"default": {"description": "c"}}}}));
        assert_eq!(kept, expected);
    }

    #[test]
    fn unpacking_stops_at_its_limit_and_at_damage() {
        let packed = Packed::new(&[7; 1000]);
        assert_eq!((packed.unpacked_len(), packed.unpack(1000), packed.unpack(999)), (1000, Some(vec![7; 1000]), None));
        assert_eq!(Packed(packed.0.slice(..packed.0.len() - 1)).unpack(1000), None);
    }

    #[test]
    fn a_report_that_would_not_fit_is_refused() {
        let mut noise = vec![0; MAX_PACKED_BYTES];
        fastrand::Rng::with_seed(1).fill(&mut noise);
        let refusal = Record::new(Key::published("a"), &noise, vec![], vec![]).unwrap_err();
        assert!(matches!(refusal, Refusal::TooLarge(message) if message.contains("1000000 bytes")));
    }
}
