//! Pods and Pod templates (`ValidatePodSpec`).

mod container;
mod environment;
mod security;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::cursor::{At, Seen, same};
use super::{gates, metadata, network, resources, scheduling, volume};
use crate::finding::Code;
use crate::syntax::names::{self, ensure};
use crate::syntax::{Json, selector};

/// What a container's rules need to know of its Pod.
struct Pod<'a> {
    spec: &'a Value,
    /// False in a template.
    is_pod: bool,
    /// Whether a StatefulSet makes it, and so overwrites its host name.
    is_stateful: bool,
    /// Null in a template and in an update.
    new_labels: &'a Value,
    volumes: Seen<&'a str>,
    /// The volumes that can be block devices.
    claimed_volumes: Seen<&'a str>,
    resource_claims: Seen<&'a str>,
}

pub fn pod(pod: At) {
    let spec = pod.get("spec");
    check_spec(pod, true, None);
    annotations(pod.get("metadata").get("annotations"), spec, true);
    spec.get("ephemeralContainers").nonzero().forbid_if(!pod.is_update(), "on a new Pod; use kubectl debug");
    let is_gated = !spec["schedulingGates"].items().is_empty();
    spec.get("nodeName").nonzero().forbid_if(is_gated, "until all `schedulingGates` are gone");
    if pod.is_update() {
        update(spec);
    }
}

/// Whether a `lifecycle` is dropped whole with its `stopSignal`, whose gate is off in every release.
pub fn is_only_stop_signal(lifecycle: &Value) -> bool {
    !lifecycle["stopSignal"].is_null() && lifecycle["postStart"].is_null() && lifecycle["preStop"].is_null()
}

/// A Pod template. `claims` are given for a StatefulSet: its claim templates, which become volumes.
pub fn template(template: At, claims: Option<&[Value]>) {
    template_metadata(template);
    let spec = template.get("spec");
    check_spec(template, false, claims);
    spec.get("ephemeralContainers").nonzero().forbid_if(true, "in a Pod template");
}

pub fn template_metadata(template: At) {
    let meta = template.get("metadata");
    metadata::labels(meta.get("labels"));
    metadata::annotations(meta.get("annotations"));
    annotations(meta.get("annotations"), template.get("spec"), false);
}

/// `ValidatePodSpecificAnnotations`.
fn annotations(annotations: At, spec: At, is_pod: bool) {
    for (key, value) in annotations.entries() {
        match key {
            "kubernetes.io/config.mirror" => _ = spec.get("nodeName").required_if(true, "in a mirror Pod"),
            "scheduler.alpha.kubernetes.io/tolerations" => {
                let is_list = |text: &str| serde_json::from_str::<Option<Vec<IgnoredAny>>>(text).is_ok();
                value.is(|text| ensure(is_list(text), "must be a JSON list of tolerations"));
            }
            "controller.kubernetes.io/pod-deletion-cost" => {
                let is_plain = |cost: &str| cost == "0" || !cost.starts_with(['+', '0']);
                let is_valid = |cost: &str| is_plain(cost) && cost.parse::<i32>().is_ok();
                value.required().is(|cost| ensure(is_valid(cost), "must be a 32-bit integer"));
            }
            _ => {}
        }
    }
    annotations.then(|annotations| security::annotations(annotations, spec.value, is_pod));
}

fn check_spec(owner: At, is_pod: bool, claims: Option<&[Value]>) {
    let (metadata, spec) = (owner.get("metadata"), owner.get("spec"));
    let is_stateful = claims.is_some();
    let claims = || claims.into_iter().flatten().map(|claim| claim["metadata"]["name"].text());
    let mut pod = Pod {
        spec: spec.value,
        is_pod,
        is_stateful,
        new_labels: metadata.get("labels").when(is_pod && !owner.is_update()).value,
        volumes: claims().collect(),
        claimed_volumes: claims().collect(),
        resource_claims: Seen::new(),
    };
    let volumes = spec.get("volumes");
    // A claim template replaces the volume of its name.
    let replaced: Seen<_> = claims().collect();
    for item in volumes.items().filter(|item| !replaced.contains(item["name"].text())) {
        let name = item.value["name"].text();
        if !item.has(gates::IMAGE_VOLUME) && item["image"].is_object() {
            let message = "this volume and its mounts are dropped, unless the cluster has the ImageVolume gate on";
            item.get("image").warn(Code::PrunedField, message);
            pod.volumes.insert(name);
            continue;
        }
        item.get("name").required().is(names::dns_label).unique(name, &mut pod.volumes);
        if !(item["persistentVolumeClaim"].is_null() && item["ephemeral"].is_null()) {
            pod.claimed_volumes.insert(name);
        }
        volume::pod_volume(item);
    }
    let resource_claims = spec.get("resourceClaims").since(gates::DYNAMIC_RESOURCE_ALLOCATION);
    for claim in resource_claims.items() {
        claim.get("name").required().is(names::dns_label).unique(claim.value["name"].text(), &mut pod.resource_claims);
        let sources = ["resourceClaimName", "resourceClaimTemplateName"];
        claim.exactly_one_of(&sources);
        sources.iter().for_each(|source| _ = claim.get(source).filled().is(names::dns_subdomain));
    }
    container::all(spec, &pod);
    for (name, field) in spec.fields() {
        spec_field(name, field, spec, &pod);
    }
    security::pod(spec);
}

fn spec_field(name: &str, field: At, spec: At, pod: &Pod) {
    match name {
        "activeDeadlineSeconds" => _ = field.within(1..=i32::MAX.into()),
        "affinity" => scheduling::affinity(field, pod.new_labels),
        "dnsConfig" => dns_config(field),
        "dnsPolicy" if field.text() == "None" => {
            spec.get("dnsConfig").get("nameservers").required_if(true, "when `dnsPolicy` is None");
        }
        "hostAliases" => field.each(|alias| {
            network::ip(alias.get("ip").required());
            alias.get("hostnames").each_is(names::dns_subdomain);
        }),
        "hostname" | "subdomain" if !pod.is_stateful => _ = field.is(names::dns_label),
        "hostnameOverride" if field.has(gates::HOSTNAME_OVERRIDE) => {
            let conflicts = spec["hostNetwork"].is_true() || spec["setHostnameAsFQDN"].is_true();
            let field = field.filled().is(names::dns_subdomain).at_most_bytes(64);
            field.forbid_if(conflicts, "with `hostNetwork` or `setHostnameAsFQDN`");
        }
        "nodeName" | "priorityClassName" | "serviceAccountName" => _ = field.is(names::dns_subdomain),
        "nodeSelector" => metadata::labels(field),
        "os" => _ = field.get("name").required().one_of(&["linux", "windows"]),
        "overhead" => resources::list(field),
        "preemptionPolicy" => _ = field.filled(),
        "readinessGates" => field.each(|gate| _ = gate.get("conditionType").required().is(names::qualified_name)),
        "resources" if field.has(gates::POD_LEVEL_RESOURCES) => resources::pod(spec, pod.is_pod),
        "runtimeClassName" => _ = field.filled().is(names::dns_subdomain),
        "schedulingGates" => {
            let mut seen = Seen::new();
            for gate in field.items() {
                gate.get("name").required().is(names::qualified_name).unique(gate.value["name"].text(), &mut seen);
            }
        }
        "serviceAccount" if spec["serviceAccountName"].text().is_empty() => _ = field.is(names::dns_subdomain),
        "tolerations" => field.each(scheduling::toleration),
        "topologySpreadConstraints" => scheduling::spread_constraints(field, pod.new_labels),
        _ => {}
    }
}

/// `validatePodDNSConfig`.
fn dns_config(config: At) {
    config.get("nameservers").at_most_items(3).each(|server| _ = network::ip(server.required()));
    let searches = config.get("searches").at_most_items(32);
    let length: usize = searches.items().map(|search| search.text().len() + 1).sum();
    searches.ensure(length <= 2049, "must be at most 2048 characters in all, with a space between items");
    searches.each_is(|search| {
        let domain = search.strip_suffix('.').unwrap_or(search);
        match config.has(gates::RELAXED_DNS_SEARCH_VALIDATION) {
            true if search == "." => Ok(()),
            true => names::dns_subdomain_with_underscore(domain),
            false => names::dns_subdomain(domain),
        }
    });
    config.get("options").each(|option| option.requires(&["name"]));
}

/// `ValidatePodUpdate`.
fn update(spec: At) {
    const REASON: &str = "in a Pod that exists; only images, tolerations and deadlines can";
    let old = spec.old();
    let checked_below = [
        "activeDeadlineSeconds",
        "affinity",
        "containers",
        "initContainers",
        "nodeSelector",
        "schedulingGates",
        "terminationGracePeriodSeconds",
        "tolerations",
    ];
    spec.immutable_except(&checked_below, REASON);
    for list in [spec.get("containers"), spec.get("initContainers")] {
        match list.len() == list.old().items().len() {
            true => list.each(|container| container.immutable_except(&["image"], REASON)),
            false => list.immutable_if(true, REASON),
        }
    }
    let grace = spec.get("terminationGracePeriodSeconds");
    grace.immutable_if(!(grace.old().as_i64().is_some_and(i64::is_negative) && grace.int() == Some(1)), REASON);
    let deadline = spec.get("activeDeadlineSeconds");
    let is_extended = deadline.old().as_i64().is_some_and(|old| deadline.int().is_none_or(|new| new > old));
    deadline.immutable_if(is_extended, "except to a lower number");

    fn identity(toleration: &Value) -> [&str; 4] {
        ["key", "operator", "value", "effect"].map(|name| toleration[name].text())
    }
    let kept: Seen<_> = spec["tolerations"].items().iter().map(identity).collect();
    // Admission adds these two again.
    let is_automatic = |key| matches!(key, "node.kubernetes.io/not-ready" | "node.kubernetes.io/unreachable");
    if old["tolerations"].items().iter().map(identity).any(|held| !kept.contains(held) && !is_automatic(held[0])) {
        spec.get("tolerations").report(Code::ImmutableField, "a Pod's tolerations can be added to, but not changed");
    }

    let gates: Seen<_> = old["schedulingGates"].items().iter().map(|gate| gate["name"].text()).collect();
    for added in spec.get("schedulingGates").items().filter(|gate| !gates.contains(gate["name"].text())) {
        added.report(Code::ImmutableField, "a scheduling gate can be removed from a Pod, but not added");
    }
    // A Pod that is still gated may narrow its choice of nodes.
    let is_gated = !old["schedulingGates"].items().is_empty();
    let narrows = selector::has_labels(&old["nodeSelector"], &spec["nodeSelector"]);
    spec.get("nodeSelector").immutable_if(!(is_gated && narrows), REASON);
    let is_kept = |name: &str| same(&spec["affinity"][name], &old["affinity"][name]);
    spec.get("affinity").immutable_if(!(is_gated && is_kept("podAffinity") && is_kept("podAntiAffinity")), REASON);
}
