//! Services and APIServices.

use super::cursor::{At, Seen};
use super::{gates, metadata, network};
use crate::syntax::Json;
use crate::syntax::names::{self, ensure};

/// A field that only some types of Service take. When the type changes, the server clears the fields that the update
/// leaves as they were (`dropTypeDependentFields`).
fn typed<'a>(spec: At, field: At<'a>, is_allowed: bool, reason: &str) -> At<'a> {
    let is_cleared = || spec.is_update() && spec.value != spec.old() && !field.is_changed();
    field.when(is_allowed || !is_cleared()).forbid_if(!is_allowed, reason)
}

/// `ValidateService`.
pub fn service(service: At) {
    const BALANCER: &str = "unless `type` is LoadBalancer";
    let spec = service.get("spec");
    let kind = spec.get("type").text_or("ClusterIP");
    let (is_balancer, is_alias) = (kind == "LoadBalancer", kind == "ExternalName");
    let has_node_ports = is_balancer || kind == "NodePort";
    // An update that names no address keeps the stored one.
    let is_headless = spec.get("clusterIP").text_or(spec.old()["clusterIP"].text()) == "None";
    spec.get("clusterIP")
        .ensure(!(is_headless && has_node_ports), format_args!("must not be None when `type` is {kind}"));
    ports(spec, spec.get("ports").required_if(!is_headless && !is_alias, "unless the Service is headless"), kind);
    if is_alias {
        spec.get("externalName").required().is(|name| names::dns_subdomain(name.strip_suffix('.').unwrap_or(name)));
        for field in [
            spec.get("clusterIP").nonzero(),
            spec.get("clusterIPs").nonzero(),
            spec.get("ipFamilies").nonzero(),
            spec.get("ipFamilyPolicy"),
        ] {
            typed(spec, field, false, "when `type` is ExternalName");
        }
    } else {
        addresses(spec);
    }
    let is_external = has_node_ports || (!is_alias && !spec["externalIPs"].items().is_empty());
    for (name, field) in spec.fields() {
        match name {
            "allocateLoadBalancerNodePorts" => _ = typed(spec, field, is_balancer, BALANCER),
            "externalIPs" => field.each(|address| _ = network::routable_ip(address.required())),
            "externalTrafficPolicy" => {
                typed(spec, field.nonzero(), is_external, "on a Service that cannot be reached from outside");
            }
            "healthCheckNodePort" => {
                let is_needed = is_balancer && spec["externalTrafficPolicy"] == "Local";
                let port =
                    typed(spec, field.nonzero(), is_needed, "unless a LoadBalancer's `externalTrafficPolicy` is Local");
                port.port().immutable_if(port.is_set() && !port.old().is_null(), "once it is allocated");
            }
            "internalTrafficPolicy" if !is_alias => _ = field.filled(),
            "loadBalancerClass" => _ = typed(spec, field, is_balancer, BALANCER).filled().is(names::qualified_name),
            "loadBalancerSourceRanges" => {
                field
                    .nonzero()
                    .forbid_if(!is_balancer, BALANCER)
                    .each(|range| _ = network::cidr(range, range.text().trim()));
            }
            "selector" => metadata::labels(field),
            "sessionAffinityConfig" if spec["sessionAffinity"] == "ClientIP" => {
                field.get("clientIP").get("timeoutSeconds").within(1..=86400);
            }
            "trafficDistribution" if field.has(gates::PREFER_SAME_TRAFFIC_DISTRIBUTION) => {
                field.filled().one_of(&["PreferClose", "PreferSameZone", "PreferSameNode"]);
            }
            "trafficDistribution" => {
                _ = field.since(gates::SERVICE_TRAFFIC_DISTRIBUTION).filled().one_of(&["PreferClose"])
            }
            _ => {}
        }
    }
    spec.get("loadBalancerClass")
        .immutable_if(is_balancer && spec.old()["type"] == "LoadBalancer", "on a LoadBalancer");

    service.get("metadata").get("annotations").then(|annotations| {
        let ranges = annotations.key("service.beta.kubernetes.io/load-balancer-source-ranges");
        if spec.get("loadBalancerSourceRanges").is_empty()
            && !ranges.forbid_if(!is_balancer, BALANCER).text().trim().is_empty()
        {
            ranges.text().split(',').for_each(|range| _ = network::cidr(ranges, range.trim()));
        }
        let (mode, hints) = (
            annotations.key("service.kubernetes.io/topology-mode"),
            &annotations["service.kubernetes.io/topology-aware-hints"],
        );
        mode.ensure(
            !mode.is_set() || hints.is_null() || mode.value == hints,
            "must match the topology-aware-hints annotation",
        );
    });
}

fn ports(spec: At, list: At, kind: &str) {
    let (mut seen, mut numbers, mut node_ports) = (Seen::new(), Seen::new(), Seen::new());
    let was_exposed = matches!(spec.old()["type"].text(), "NodePort" | "LoadBalancer");
    let held: Seen<_> = list.old().items().iter().filter_map(|port| port["nodePort"].as_i64()).collect();
    for port in list.items() {
        let name = port.get("name").required_if(list.len() > 1, "when a Service has several ports");
        name.is(names::dns_label).unique(port.value["name"].text(), &mut seen);
        let protocol = network::protocol(port.value);
        if let Some(number) = port.get("port").required().port().int() {
            port.unique_by((number, protocol), &mut numbers, format_args!("port {number}/{protocol}"));
        }
        network::port_or_name(port.get("targetPort").nonzero());
        port.get("appProtocol").filled().is(names::qualified_name);
        let node_port = port.get("nodePort").nonzero();
        if let Some(number) = node_port.int() {
            let is_cleared = was_exposed && held.contains(number);
            let node_port = node_port.forbid_if(kind == "ClusterIP" && !is_cleared, "when `type` is ClusterIP");
            let node_port = if kind == "ExternalName" { node_port } else { node_port.port() };
            node_port.unique_by((number, protocol), &mut node_ports, format_args!("node port {number}/{protocol}"));
        }
    }
}

/// `ValidateServiceClusterIPsRelatedFields`, and the rules for changing those fields.
fn addresses(spec: At) {
    let (primary, families) = (spec.get("clusterIP"), spec.get("ipFamilies").at_most_items(2));
    let was_alias = spec.old()["type"] == "ExternalName";
    primary.immutable_if(!was_alias && !primary.is_empty() && !primary.old().is_null(), "once it is allocated");
    // An update that changes only `clusterIP` has that one fault.
    let all = spec.get("clusterIPs").at_most_items(2);
    let all = all.when(!primary.is_changed() || all.is_changed());
    let policy = spec.get("ipFamilyPolicy").filled();
    let is_narrowed = policy.is_changed() && !all.is_changed() && !families.is_changed();
    let is_dual = (all.len() > 1 || families.len() > 1) && !is_narrowed;
    let is_unbound = primary.text() == "None" && spec["selector"].entries().next().is_none();
    let default = if is_unbound { "RequireDualStack" } else { "SingleStack" };
    policy.ensure(
        !is_dual || policy.text_or(default) != "SingleStack",
        "must be PreferDualStack or RequireDualStack with two families",
    );
    let mut seen = Seen::new();
    for family in families.items() {
        family.required().one_of(&["IPv4", "IPv6"]).unique(family.text(), &mut seen);
    }
    let first_family = families.item(0);
    let is_fixed = !was_alias && primary.text() != "None" && first_family.is_set() && !first_family.old().is_null();
    first_family.immutable_if(is_fixed, "once an address is allocated");

    let family_of = |address: At, position: usize| {
        let family = if network::ip(address)?.is_ipv4() { "IPv4" } else { "IPv6" };
        address.ensure(
            families.item(position).text_or(family) == family,
            "must be of the family that `ipFamilies` gives it",
        );
        Some(family)
    };
    let first = family_of(primary.when(primary.text() != "None"), 0);
    if !all.is_empty() {
        primary.required_if(!spec.is_update(), "with `clusterIPs`");
        all.item(0)
            .ensure(primary.is_empty() || all.value[0] == *primary.value, "must be the same as `clusterIP`, if first");
    }
    if all.len() > 1 {
        let second = all.item(1).required().forbid_if(primary.text() == "None", "beside None");
        second.ensure(first.is_none() || family_of(second, 1) != first, "must be of the other IP family, if second");
    }
}

/// `ValidateAPIService`.
pub fn api_service(object: At) {
    let spec = object.get("spec");
    let (group, version) = (spec.get("group"), spec.get("version"));
    let is_named =
        |name: &str| name.strip_prefix(version.text()).and_then(|rest| rest.strip_prefix('.')) == Some(group.text());
    object.get("metadata").get("name").is(|name| ensure(is_named(name), "must be VERSION.GROUP, from the spec"));
    group.required_if(version.text() != "v1", "").is(names::dns_subdomain);
    version.required().is(names::dns_1035_label);
    spec.get("groupPriorityMinimum").required().within(1..=20_000);
    spec.get("versionPriority").required().within(1..=1000);
    let service = spec.get("service");
    service.then(|service| {
        service.requires(&["namespace", "name"]);
        service.get("port").port();
    });
    let bundle = spec.get("caBundle").nonzero().forbid_if(!service.is_set(), "without a `service`");
    let skips = spec.get("insecureSkipTLSVerify").nonzero().forbid_if(!service.is_set(), "without a `service`");
    skips.forbid_if(bundle.is_set(), "together with `caBundle`");
}
