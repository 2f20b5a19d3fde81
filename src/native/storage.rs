//! PersistentVolumes, their claims, and StorageClasses.

use serde_json::Value;

use super::cursor::{At, Seen};
use super::{gates, metadata, resources, scheduling, volume};
use crate::finding::Code;
use crate::syntax::Json;
use crate::syntax::names;

const CLASS_ANNOTATION: &str = "volume.beta.kubernetes.io/storage-class";

fn access_modes(modes: At) {
    modes.required().each(|mode| {
        _ = mode.required().one_of(&["ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod"])
    });
    let single = modes.value.items().iter().filter(|mode| *mode == "ReadWriteOncePod").count();
    modes.ensure(single == 0 || single == modes.len(), "must not hold another mode beside ReadWriteOncePod");
}

fn size(list: At) {
    let size = list.key("storage").required();
    size.ensure(size.quantity().is_none_or(|size| size.sign() > 0), "must be more than zero");
}

/// `ValidatePersistentVolumeClaimSpec`.
pub fn claim_template_spec(spec: At) {
    claim_spec(spec, true);
}

fn claim_spec(spec: At, keeps_any_source: bool) {
    access_modes(spec.get("accessModes"));
    spec.get("selector").then(metadata::label_selector);
    size(spec.get("resources").get("requests"));
    spec.get("storageClassName").is(names::dns_subdomain);
    spec.get("volumeMode").filled();
    spec.get("volumeAttributesClassName").since(gates::VOLUME_ATTRIBUTES_CLASS).is(names::dns_subdomain);

    // A reference into another namespace needs a gate that is off by default.
    let reference = spec.get("dataSourceRef").when(spec["dataSourceRef"]["namespace"].text().is_empty());
    let source =
        spec.get("dataSource").when(keeps_any_source || reference.is_set() || is_known_source(&spec["dataSource"]));
    for source in [source, reference].into_iter().filter(|source| source.is_set()) {
        source.get("name").required();
        let is_core = source.get("apiGroup").is(names::dns_subdomain).is_empty();
        let kind = source.get("kind").required();
        kind.ensure(
            !is_core || kind.text() == "PersistentVolumeClaim",
            "must be PersistentVolumeClaim without an `apiGroup`",
        );
    }
    let agree = || ["apiGroup", "kind", "name"].iter().all(|name| source[*name] == reference[*name]);
    source.ensure(!source.is_set() || !reference.is_set() || agree(), "must match `dataSourceRef`");
}

/// A claim of its own silently loses a `dataSource` of any other kind.
pub fn is_known_source(source: &Value) -> bool {
    let kind = (source["apiGroup"].text(), source["kind"].text());
    matches!(kind, ("", "PersistentVolumeClaim") | ("snapshot.storage.k8s.io", "VolumeSnapshot"))
}

pub fn claim(claim: At) {
    let spec = claim.get("spec");
    claim_spec(spec, false);
    if claim.is_update() {
        claim_update(claim, spec);
    }
}

/// `ValidatePersistentVolumeClaimUpdate`.
fn claim_update(claim: At, spec: At) {
    let old = claim.old();
    spec.immutable_except(
        &["resources", "storageClassName", "volumeAttributesClassName", "volumeName"],
        "once the claim exists",
    );
    spec.get("volumeName").immutable_if(!old["spec"]["volumeName"].is_null(), "once it is set");
    let class = spec.get("storageClassName");
    let annotated = &old["metadata"]["annotations"][CLASS_ANNOTATION];
    let is_first_class = class.old().is_null() && (annotated.is_null() || annotated == class.value);
    class.immutable_if(!is_first_class, "once it is set");
    claim
        .get("metadata")
        .get("annotations")
        .key(CLASS_ANNOTATION)
        .immutable_if(!(is_first_class && class.is_set()), "once the claim exists");

    // A manifest that stands in for the stored claim has no status: it is taken to be bound.
    let is_bound = matches!(old["status"]["phase"].text(), "Bound" | "") || old["metadata"]["uid"].is_null();
    spec.get("volumeAttributesClassName").immutable_if(!is_bound, "until the claim is bound");
    let resources = spec.get("resources");
    resources.immutable_if(!is_bound, "until the claim is bound");
    if is_bound {
        resources.immutable_except(&["requests"], "once the claim exists");
        let requests = resources.get("requests");
        requests.immutable_except(&["storage"], "once the claim exists");
        let [new, before] = [requests.value, requests.old()].map(|list| resources::amount_of(list, "storage"));
        let capacity = resources::amount_of(&old["status"]["capacity"], "storage").or(before);
        // A request that the volume has not yet grown to can be taken back.
        if new < before && !(claim.has(gates::RECOVER_VOLUME_EXPANSION_FAILURE) && new > capacity) {
            let message = format_args!("a claim cannot shrink from {}", before.unwrap_or_default());
            requests.key("storage").report(Code::ImmutableField, message);
        }
    }
}

/// `ValidatePersistentVolumeSpec`.
pub fn persistent_volume(object: At) {
    let spec = object.get("spec");
    access_modes(spec.get("accessModes"));
    let capacity = spec.get("capacity");
    size(capacity);
    capacity
        .entries()
        .for_each(|(name, entry)| _ = entry.ensure(name == "storage", "is not allowed; a volume has only `storage`"));
    spec.get("storageClassName").is(names::dns_subdomain);
    spec.get("volumeMode").filled().immutable();
    let class = spec.get("volumeAttributesClassName").since(gates::VOLUME_ATTRIBUTES_CLASS);
    class.filled().is(names::dns_subdomain).forbid_if(spec["csi"].is_null(), "except on a CSI volume");
    let affinity = spec.get("nodeAffinity").required_if(!spec["local"].is_null(), "for a local volume");
    affinity.then(|affinity| scheduling::node_selector(affinity.get("required").required()));
    affinity.immutable_if(!affinity.old().is_null(), "once it is set");
    // The server does not count a `flexVolume` against the sources that it looks at first.
    let has_earlier = [
        "awsElasticBlockStore",
        "cephfs",
        "cinder",
        "fc",
        "flocker",
        "gcePersistentDisk",
        "glusterfs",
        "hostPath",
        "iscsi",
        "nfs",
        "quobyte",
        "rbd",
    ]
    .iter()
    .any(|name| spec.get(name).is_set());
    spec.get("flexVolume").when(has_earlier).then(|source| persistent_source("flexVolume", source));
    let is_source = |name: &str| volume::is_persistent_source(name) && !(has_earlier && name == "flexVolume");
    if !volume::one_source(spec, is_source, persistent_source) {
        spec.report(Code::MissingField, "a PersistentVolume needs a source, such as `csi`, `nfs` or `local`");
    }
    let is_root = spec["hostPath"]["path"]
        .as_str()
        .is_some_and(|path| path.starts_with('/') && path.split('/').all(|part| matches!(part, "" | ".")));
    let policy = spec.get("persistentVolumeReclaimPolicy");
    policy.ensure(!(is_root && policy.text() == "Recycle"), "must not be Recycle for the host's root folder");
}

fn persistent_source(name: &str, source: At) {
    volume::shared_source(name, source);
    match name {
        "azureFile" => _ = source.get("secretNamespace").filled(),
        "cinder" | "storageos" => source.get("secretRef").then(|secret| secret.requires(&["namespace"])),
        "csi" => {
            source.requires(&["volumeHandle"]);
            let checked = [
                "controllerPublishSecretRef",
                "controllerExpandSecretRef",
                "nodePublishSecretRef",
                "nodeExpandSecretRef",
            ];
            for (_, secret) in source.fields().filter(|(name, _)| checked.contains(name)) {
                secret.get("name").required().is(names::dns_subdomain);
                secret.get("namespace").required().is(names::dns_label);
            }
        }
        "glusterfs" => _ = source.get("endpointsNamespace").filled().is(names::dns_label),
        "iscsi" => source.get("secretRef").then(|secret| secret.requires(&["name"])),
        "local" => _ = source.get("path").required().is(volume::no_backsteps),
        _ => {}
    }
    let may_add: &[&str] =
        if source.old()["controllerExpandSecretRef"].is_null() { &["controllerExpandSecretRef"] } else { &[] };
    source.immutable_except(may_add, "once the volume exists");
}

/// `ValidateStorageClass`.
pub fn storage_class(class: At) {
    class.get("provisioner").required().is(names::annotation_key).immutable();
    class.get("reclaimPolicy").one_of(&["Delete", "Retain"]).immutable();
    class.get("volumeBindingMode").filled().immutable();
    let parameters = class.get("parameters");
    let bytes: usize = parameters.entries().map(|(key, value)| key.len() + value.text().len()).sum();
    let is_small = parameters.entries().count() <= 512 && bytes <= 256 << 10;
    parameters.ensure(is_small, "must be at most 512 entries and 256 KiB").immutable();
    parameters.ensure(parameters.value.get("").is_none(), "must not have an empty key");
    let terms = class.get("allowedTopologies");
    let mut seen_terms = foldhash::HashSet::default();
    for term in terms.items() {
        let requirements = term.get("matchLabelExpressions").required();
        let mut keys = Seen::new();
        let mut meaning = std::collections::BTreeSet::new();
        for (requirement, value) in requirements.items().zip(term.value["matchLabelExpressions"].items()) {
            requirement.get("key").required().is(names::qualified_name).unique(value["key"].text(), &mut keys);
            let values = requirement.get("values").required();
            let mut seen = Seen::new();
            values.items().for_each(|value| _ = value.unique_by(value.text(), &mut seen, "this value"));
            meaning.extend(value["values"].items().iter().map(|item| (value["key"].text(), item.text())));
        }
        if !seen_terms.insert(meaning) {
            term.report(Code::DuplicateValue, "this topology is listed twice");
        }
    }
}
