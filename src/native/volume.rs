//! The sources of Pods' volumes and of PersistentVolumes, and the downward API.

use super::cursor::{At, Seen};
use super::{metadata, storage};
use crate::finding::Code;
use crate::syntax::Json;
use crate::syntax::names::{self, Outcome, ensure};
use crate::syntax::quantity::Quantity;

/// The sources that both Pods and PersistentVolumes have, with the fields that each requires.
const SHARED_SOURCES: [(&str, &[&str]); 21] = [
    ("awsElasticBlockStore", &["volumeID"]),
    ("azureDisk", &["diskName", "diskURI"]),
    ("azureFile", &["secretName", "shareName"]),
    ("cephfs", &["monitors"]),
    ("cinder", &["volumeID"]),
    ("csi", &["driver"]),
    ("fc", &[]),
    ("flexVolume", &["driver"]),
    ("flocker", &[]),
    ("gcePersistentDisk", &["pdName"]),
    ("glusterfs", &["endpoints", "path"]),
    ("hostPath", &["path"]),
    ("iscsi", &["targetPortal", "iqn"]),
    ("nfs", &["server", "path"]),
    ("photonPersistentDisk", &["pdID"]),
    ("portworxVolume", &["volumeID"]),
    ("quobyte", &["registry", "volume"]),
    ("rbd", &["monitors", "image"]),
    ("scaleIO", &["gateway", "system", "volumeName"]),
    ("storageos", &["volumeName"]),
    ("vsphereVolume", &["volumePath"]),
];

const POD_SOURCES: [&str; 9] = [
    "configMap",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "gitRepo",
    "image",
    "persistentVolumeClaim",
    "projected",
    "secret",
];

fn required_fields(source: &str) -> Option<&'static [&'static str]> {
    SHARED_SOURCES.iter().find(|(name, _)| *name == source).map(|(_, fields)| *fields)
}

/// Whether this field of a PersistentVolume's spec is a source.
pub fn is_persistent_source(name: &str) -> bool {
    name == "local" || required_fields(name).is_some()
}

/// Runs `rules` on the first source in `holder`, and refuses the others. Returns whether there is one.
pub fn one_source(holder: At, is_source: impl Fn(&str) -> bool, rules: impl FnOnce(&str, At)) -> bool {
    let mut sources = holder.fields().filter(|(name, _)| is_source(name));
    let Some((first, source)) = sources.next() else { return false };
    rules(first, source);
    for (_, other) in sources {
        other.forbid_if(true, format_args!("together with `{first}`: a volume has one source"));
    }
    true
}

pub fn no_backsteps(path: &str) -> Outcome {
    ensure(!path.split('/').any(|part| part == ".."), "must not contain '..'")
}

/// `validateLocalDescendingPath`.
pub fn descending_path(path: &str) -> Outcome {
    ensure(!path.starts_with('/'), "must be a relative path")?;
    no_backsteps(path)
}

/// `ValidateLocalNonReservedPath`.
fn file_path(path: &str) -> Outcome {
    descending_path(path)?;
    ensure(!path.starts_with(".."), "must not start with '..'")
}

fn mode(mode: At) {
    let is_valid = mode.int().is_none_or(|mode| (0..=0o777).contains(&mode));
    mode.ensure(is_valid, "must be from 0 to 0777 in octal, which is 511 in decimal");
}

/// `validateVolumeSource`. A volume with no source is an `emptyDir`.
pub fn pod_volume(volume: At) {
    one_source(volume, |name| POD_SOURCES.contains(&name) || required_fields(name).is_some(), pod_source);
}

fn pod_source(name: &str, source: At) {
    match name {
        "configMap" | "secret" => {
            source.get(if name == "secret" { "secretName" } else { "name" }).required();
            mode(source.get("defaultMode"));
            source.get("items").each(key_to_path);
        }
        "downwardAPI" => {
            mode(source.get("defaultMode"));
            source.get("items").each(downward_file);
        }
        "emptyDir" => {
            let limit = source.get("sizeLimit");
            limit.ensure(limit.quantity().is_none_or(|limit| limit.sign() >= 0), "must not be negative");
        }
        "ephemeral" => {
            let template = source.get("volumeClaimTemplate").required();
            for (name, field) in template.get("metadata").fields() {
                match name {
                    "labels" => metadata::labels(field),
                    "annotations" => metadata::annotations(field),
                    _ => {
                        _ = field.forbid_if(
                            field.value != "" && (field.value != 0 || name == "deletionGracePeriodSeconds"),
                            "here; only labels and annotations can be",
                        )
                    }
                }
            }
            storage::claim_template_spec(template.get("spec"));
        }
        "gitRepo" => {
            source.requires(&["repository"]);
            source.get("directory").is(descending_path);
        }
        "image" => {}
        "persistentVolumeClaim" => source.requires(&["claimName"]),
        "projected" => projected(source),
        _ => {
            shared_source(name, source);
            if name == "csi" {
                source
                    .get("nodePublishSecretRef")
                    .then(|secret| _ = secret.get("name").required().is(names::dns_subdomain));
            }
        }
    }
}

/// The rules for a source that both Pods and PersistentVolumes have.
pub fn shared_source(name: &str, source: At) {
    source.requires(required_fields(name).unwrap_or_default());
    match name {
        "awsElasticBlockStore" | "gcePersistentDisk" => _ = source.get("partition").within(0..=255),
        "azureDisk" => {
            source.get("cachingMode").filled();
            let start = if source.get("kind").filled().text() == "Managed" { "/subscriptions/" } else { "https://" };
            let uri = source.get("diskURI");
            uri.ensure(uri.text_or(start).starts_with(start), format_args!("must start with {start} for this `kind`"));
        }
        "cinder" | "storageos" => {
            source.get("secretRef").then(|secret| secret.requires(&["name"]));
            source.get("volumeName").is(names::dns_label);
            source.get("volumeNamespace").is(names::dns_label);
        }
        "csi" => _ = source.get("driver").at_most_bytes(63).is(|name| names::dns_subdomain(&name.to_lowercase())),
        "fc" => {
            let targets = source.get("targetWWNs").required_if(source.get("wwids").is_empty(), "without `wwids`");
            source.get("wwids").nonzero().forbid_if(!targets.is_empty(), "together with `targetWWNs`");
            if !targets.is_empty() {
                source.get("lun").required().within(0..=255);
            }
        }
        "flexVolume" => {
            for (key, option) in source.get("options").entries() {
                let domain = format!(".{}", key.split('/').next().unwrap_or(key).to_lowercase());
                let is_reserved = domain.ends_with(".kubernetes.io") || domain.ends_with(".k8s.io");
                option.ensure(!is_reserved, "is under kubernetes.io or k8s.io, which are reserved");
            }
        }
        "flocker" => {
            let by_name =
                source.get("datasetName").required_if(source.get("datasetUUID").is_empty(), "without `datasetUUID`");
            by_name.is(|name| ensure(!name.contains('/'), "must not contain '/'"));
            source.get("datasetUUID").nonzero().forbid_if(!by_name.is_empty(), "together with `datasetName`");
        }
        "hostPath" => _ = source.get("path").is(no_backsteps),
        "iscsi" => {
            source.get("iqn").is(iscsi_name);
            source.get("initiatorName").filled().is(iscsi_name);
            source.get("lun").within(0..=255);
            let uses_chap = source["chapAuthDiscovery"].is_true() || source["chapAuthSession"].is_true();
            source.get("secretRef").required_if(uses_chap, "for CHAP");
        }
        "nfs" => _ = source.get("path").is(|path| ensure(path.starts_with('/'), "must be an absolute path")),
        "quobyte" => {
            let is_pair =
                |pair: &str| pair.rsplit_once(':').is_some_and(|(host, _)| !host.contains(':') || host.ends_with(']'));
            source
                .get("registry")
                .is(|list| ensure(list.split(',').all(is_pair), "must be host:port pairs, split by commas"));
            source.get("tenant").at_most_bytes(64);
        }
        _ => {}
    }
}

fn iscsi_name(name: &str) -> Outcome {
    let is_id = |id: &str, length| id.len() == length && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let is_valid = match (name.get(..3), name.get(4..).unwrap_or_default()) {
        (Some("iqn"), rest) => rest.split_once(':').is_some_and(|(authority, target)| {
            let is_dated = authority.len() > 8 && authority.bytes().take(7).filter(u8::is_ascii_digit).count() == 6;
            is_dated
                && !target.is_empty()
                && !target.contains(|c: char| c.is_ascii_whitespace() || ",;*&$|".contains(c))
        }),
        (Some("eui"), id) => is_id(id, 16),
        (Some("naa"), id) => is_id(id, 32),
        _ => false,
    };
    ensure(is_valid, "must be an iqn, eui or naa name, such as iqn.2001-04.com.example:disk")
}

fn key_to_path(item: At) {
    item.requires(&["key"]);
    item.get("path").required().is(file_path);
    mode(item.get("mode"));
}

fn downward_file(file: At) {
    file.get("path").required().is(file_path);
    mode(file.get("mode"));
    file.exactly_one_of(&["fieldRef", "resourceFieldRef"]);
    file.get("fieldRef").then(|reference| field_reference(reference, true));
    file.get("resourceFieldRef").then(|reference| {
        reference.requires(&["containerName"]);
        resource_reference(reference);
    });
}

/// `validateProjectedVolumeSource`.
fn projected(volume: At) {
    mode(volume.get("defaultMode"));
    let sources = volume.get("sources");
    let mut paths = Seen::new();
    for (source, value) in sources.items().zip(volume.value["sources"].items()) {
        source.at_most_one_of(&["secret", "configMap", "downwardAPI", "serviceAccountToken"]);
        for (name, projection) in source.fields() {
            match name {
                "secret" | "configMap" => {
                    projection.requires(&["name"]);
                    projection.get("items").each(key_to_path);
                }
                "downwardAPI" => projection.get("items").each(downward_file),
                "serviceAccountToken" => {
                    projection.get("path").required().is(file_path);
                    projection.get("expirationSeconds").within(600..=1 << 32);
                }
                _ => continue,
            }
            for (item, value) in projection.get("items").items().zip(value[name]["items"].items()) {
                item.get("path").unique(value["path"].text(), &mut paths);
            }
        }
    }
}

/// `validateObjectFieldSelector`.
pub fn field_reference(reference: At, in_volume: bool) {
    const IN_VOLUMES: &[&str] =
        &["metadata.name", "metadata.namespace", "metadata.uid", "metadata.labels", "metadata.annotations"];
    const IN_VARIABLES: &[&str] = &[
        "metadata.name",
        "metadata.namespace",
        "metadata.uid",
        "spec.nodeName",
        "spec.serviceAccountName",
        "status.hostIP",
        "status.hostIPs",
        "status.podIP",
        "status.podIPs",
    ];
    reference.get("apiVersion").one_of(&["v1"]);
    let path = reference.get("fieldPath").required();
    match path.text().strip_suffix("']").and_then(|rest| rest.split_once("['")) {
        Some(("metadata.labels", key)) => path.judge("label key", key, names::qualified_name),
        Some(("metadata.annotations", key)) => path.judge("annotation key", key, names::annotation_key),
        Some(_) => path.report(Code::InvalidValue, "only metadata.labels and metadata.annotations take a ['key']"),
        // An old name for spec.nodeName.
        None if path.text() == "spec.host" && !in_volume => path,
        None => path.one_of(if in_volume { IN_VOLUMES } else { IN_VARIABLES }),
    };
}

/// `validateContainerResourceFieldSelector`.
pub fn resource_reference(reference: At) {
    let field = reference.get("resource").required();
    let resource = field.text().strip_prefix("limits.").or(field.text().strip_prefix("requests.")).unwrap_or_default();
    let divisors: &[&str] = match resource {
        "cpu" => &["1m", "1"],
        _ if matches!(resource, "memory" | "ephemeral-storage") || resource.starts_with("hugepages-") => {
            &["1", "1k", "1M", "1G", "1T", "1P", "1E", "1Ki", "1Mi", "1Gi", "1Ti", "1Pi", "1Ei"]
        }
        _ => {
            field.is(|_| {
                Err("must be limits.NAME or requests.NAME, for cpu, memory, ephemeral-storage or hugepages-SIZE")
            });
            return;
        }
    };
    let divisor = reference.get("divisor");
    if let Some(amount) = divisor.quantity().filter(|amount| *amount != Quantity::default()) {
        let is_unit = divisors.contains(&divisor.text()) || divisors.contains(&amount.to_string().as_str());
        divisor.ensure(
            is_unit,
            "must be one unit of the resource: 1m or 1 for cpu, and else 1, 1k, 1Ki, 1M, 1Mi and so on",
        );
    }
}
