//! Resource names and amounts, and the requests and limits of containers and Pods.

use serde_json::Value;

use super::cursor::{At, Quoted, Seen};
use super::gates;
use crate::syntax::Json;
use crate::syntax::names::{self, Outcome, ensure};
use crate::syntax::quantity::Quantity;

const COUNTED: [&str; 9] = [
    "pods",
    "resourcequotas",
    "services",
    "replicationcontrollers",
    "secrets",
    "configmaps",
    "persistentvolumeclaims",
    "services.nodeports",
    "services.loadbalancers",
];

pub fn is_huge_pages(name: &str) -> bool {
    name.starts_with("hugepages-")
}

fn is_native(name: &str) -> bool {
    !name.contains('/') || name.contains("kubernetes.io/")
}

fn is_compute(name: &str) -> bool {
    matches!(name, "cpu" | "memory" | "ephemeral-storage")
}

/// Whether a request for it may be below its limit (`IsOvercommitAllowed`).
pub fn can_overcommit(name: &str) -> bool {
    is_native(name) && !is_huge_pages(name)
}

/// `IsStandardQuotaResourceName`.
pub fn is_standard_in_quota(name: &str) -> bool {
    let requested = name.strip_prefix("requests.").unwrap_or(name);
    is_compute(requested)
        || is_huge_pages(requested)
        || name.strip_prefix("limits.").is_some_and(is_compute)
        || name == "requests.storage"
        || COUNTED.contains(&name)
}

/// `validateResourceName`.
pub fn any_name(name: &str) -> Outcome {
    names::qualified_name(name)?;
    let is_known = name.contains('/') || name == "storage" || is_standard_in_quota(name);
    ensure(is_known, "must be a standard resource such as cpu or memory, or have a domain, as in example.com/gpu")
}

/// `validateContainerResourceName`.
pub fn container_name(name: &str) -> Outcome {
    names::qualified_name(name)?;
    ensure(
        name.contains('/') || is_compute(name) || is_huge_pages(name),
        "must be cpu, memory, ephemeral-storage or hugepages-SIZE, or have a domain, as in example.com/gpu",
    )?;
    ensure(is_native(name) || !name.starts_with("requests."), "must not start with \"requests.\"")
}

fn pod_name(name: &str) -> Outcome {
    names::qualified_name(name)?;
    ensure(matches!(name, "cpu" | "memory") || is_huge_pages(name), "must be cpu, memory or hugepages-SIZE for a Pod")
}

/// An entry of a resource list as the server stores it: null is zero, and the rest is rounded up to thousandths.
pub fn amount(value: &Value) -> Option<Quantity> {
    if value.is_null() { Some(Quantity::default()) } else { Quantity::from_json(value).map(|it| it.rounded_up(-3)) }
}

/// The amount of one resource in a list, if it is listed.
pub fn amount_of(list: &Value, name: &str) -> Option<Quantity> {
    list.get(name).and_then(amount)
}

/// `ValidateResourceQuantityValue`.
pub fn check_amount(name: &str, entry: At) -> Option<Quantity> {
    let amount = amount(entry.value)?;
    let is_counted = COUNTED.contains(&name) || (!is_native(name) && !name.starts_with("requests."));
    entry.ensure(amount.sign() >= 0, "must not be negative").ensure(!is_counted || amount.is_whole(), "must be whole");
    Some(amount)
}

/// A list of what a container may use.
pub fn list(list: At) {
    for (name, entry) in list.entries() {
        listed(name, entry, container_name);
    }
    huge_pages_need_company(list, &[list.value]);
}

fn listed(name: &str, entry: At, name_rule: names::Rule) -> Option<Quantity> {
    let entry = entry.judge("resource", name, name_rule);
    let amount = check_amount(name, entry)?;
    if let Some(size) = name.strip_prefix("hugepages-") {
        let size = Quantity::parse(size).filter(|size| size.sign() > 0 && size.is_whole());
        entry
            .ensure(size.is_some_and(|size| amount.value() % size.value() == 0), "must be a multiple of its page size");
    }
    Some(amount)
}

fn huge_pages_need_company(at: At, lists: &[&Value]) {
    let names = || lists.iter().flat_map(|list| list.entries()).map(|(name, _)| name.as_str());
    let is_alone = names().any(is_huge_pages) && !names().any(|name| matches!(name, "cpu" | "memory"));
    at.ensure(!is_alone, "must have cpu or memory beside huge pages");
}

/// `validateResourceRequirements`.
fn requirements(resources: At, name_rule: names::Rule) {
    let (limits, requests) = (resources.get("limits"), resources.get("requests"));
    for (name, limit) in limits.entries() {
        listed(name, limit, name_rule);
    }
    for (name, request) in requests.entries() {
        let Some(asked) = listed(name, request, name_rule) else { continue };
        match amount_of(limits.value, name) {
            Some(limit) if can_overcommit(name) => {
                request.ensure(asked <= limit, format_args!("requests {asked}, which is over its limit of {limit}"))
            }
            Some(limit) => request.ensure(asked == limit, format_args!("must equal its limit of {limit}")),
            None => limits.key(name).required_if(!can_overcommit(name), "as a limit too, equal to its request"),
        };
    }
}

/// A container's `resources`. `pod_claims` are the names in the Pod's `resourceClaims`.
pub fn container(resources: At, pod_claims: &Seen<&str>) {
    requirements(resources, container_name);
    huge_pages_need_company(resources, &[&resources["limits"], &resources["requests"]]);
    let claims = resources.get("claims").since(gates::DYNAMIC_RESOURCE_ALLOCATION);
    let whole: Seen<_> =
        claims.items().filter(|it| it["request"].text().is_empty()).map(|it| name_of(it.value)).collect();
    let mut seen = Seen::new();
    for claim in claims.items() {
        let (name, request) = (name_of(claim.value), claim.value["request"].text());
        claim
            .get("name")
            .required()
            .is(|name| ensure(pod_claims.contains(name), "is not in the Pod's `resourceClaims`"));
        claim.get("request").is(names::dns_label).nonzero().forbid_if(whole.contains(name), "beside the whole claim");
        claim.unique_by((name, request), &mut seen, Quoted(name));
    }
}

fn name_of(item: &Value) -> &str {
    item["name"].text()
}

/// A Pod's own `resources`, which must cover its containers' (`validatePodResources`).
pub fn pod(spec: At, is_pod: bool) {
    let resources = spec.get("resources");
    let (limits, requests) = (resources.get("limits"), resources.get("requests"));
    requirements(resources, pod_name);
    resources.get("claims").nonzero().forbid_if(true, "for a whole Pod");
    let needed = |name: &str| total(spec.value, |it| request_of(it, name, is_pod));
    // A Pod with limits takes the requests that it lacks from its containers.
    let inherits = is_pod && limits.entries().next().is_some();
    if !(inherits && (needed("cpu").is_some() || needed("memory").is_some())) {
        huge_pages_need_company(resources, &[limits.value, requests.value]);
    }
    // Real Pods name two or three resources, and each one here costs a pass over the containers.
    const MOST: usize = 16;
    for (name, request) in requests.entries().take(MOST) {
        if let (Some(asked), Some(needed)) = (amount(request.value), needed(name)) {
            request.ensure(asked >= needed, format_args!("must cover the containers' requests, which total {needed}"));
        }
    }
    for (name, entry) in limits.entries().take(MOST) {
        let Some(limit) = amount(entry.value) else { continue };
        let floor = match is_huge_pages(name) {
            true => total(spec.value, |it| amount_of(&it["limits"], name)),
            false => needed(name).filter(|_| is_pod && requests.value.get(name).is_none()),
        };
        entry.ensure(floor <= Some(limit), format_args!("must cover the containers' {}", floor.unwrap_or_default()));
        spec.get("containers").each(|container| {
            let over = amount_of(&container["resources"]["limits"], name) > Some(limit);
            container.get("resources").get("limits").key(name).ensure(!over, format_args!("is over the Pod's {limit}"));
        });
    }
}

/// In a Pod, though not in a template, a limit stands in for a missing request.
fn request_of(resources: &Value, name: &str, is_pod: bool) -> Option<Quantity> {
    amount_of(&resources["requests"], name).or_else(|| amount_of(&resources["limits"], name).filter(|_| is_pod))
}

/// The most that a Pod's containers need at one time, given what each one's `resources` need
/// (`AggregateContainerRequests`).
pub fn total(spec: &Value, need: impl Fn(&Value) -> Option<Quantity>) -> Option<Quantity> {
    let add = |sum: Option<Quantity>, container: &Value| {
        sum.into_iter().chain(need(&container["resources"])).reduce(|a, b| a + b)
    };
    let (mut sidecars, mut peak) = (None, None);
    for container in spec["initContainers"].items() {
        let running = add(sidecars, container);
        peak = peak.max(running);
        if container["restartPolicy"] == "Always" {
            sidecars = running;
        }
    }
    peak.max(spec["containers"].items().iter().fold(sidecars, add))
}
