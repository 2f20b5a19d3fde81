//! Addresses and ports, Ingresses, and NetworkPolicies.

use std::net::IpAddr;

use ipnet::IpNet;
use serde_json::Value;

use super::cursor::At;
use super::{gates, metadata};
use crate::syntax::Json;
use crate::syntax::names::{self, Outcome, ensure};

/// A port's protocol, with its default.
pub fn protocol(port: &Value) -> &str {
    port["protocol"].as_str().filter(|protocol| !protocol.is_empty()).unwrap_or("TCP")
}

/// `ValidatePortNumOrName`.
pub fn port_or_name(port: At) {
    port.port().is(names::port_name);
}

/// Checks an IP address, if there is one, and returns it (`IsValidIPForLegacyField`).
pub fn ip(field: At) -> Option<IpAddr> {
    let address = names::sloppy_ip(field.text());
    let is_plain = !field.has(gates::STRICT_IP_CIDR_VALIDATION) || field.text().parse().ok() == address;
    let field = field.is(|_| ensure(address.is_some(), "must be an IP address, such as 10.9.8.7 or 2001:db8::1"));
    field.is(|_| ensure(is_plain, "must not have leading zeros or be an IPv4 address written as IPv6"));
    address
}

/// Checks an address that traffic can be sent to (`ValidateEndpointIP`).
pub fn routable_ip(field: At) -> Option<IpAddr> {
    let address = ip(field)?;
    let is_link_local = match address {
        IpAddr::V4(address) => address.is_link_local() || address.octets()[..3] == [224, 0, 0],
        IpAddr::V6(address) => address.is_unicast_link_local() || address.segments()[0] & 0xff0f == 0xff02,
    };
    let is_special = is_link_local || address.is_unspecified() || address.is_loopback();
    field.is(|_| ensure(!is_special, "must not be an unspecified, loopback or link-local address"));
    Some(address)
}

/// Checks `text`, which belongs to `field`, as a CIDR block, and returns it (`IsValidCIDRForLegacyField`).
pub fn cidr(field: At, text: &str) -> Option<IpNet> {
    let block = names::sloppy_cidr(text);
    let is_plain = |block: IpNet| {
        let address = text.split('/').next().and_then(|address| address.parse::<IpAddr>().ok());
        address.is_some_and(|address| address == block.network().to_canonical())
    };
    if field.value.is_string() || !field.is_set() {
        field.judge("", text, |_| {
            let block = block.ok_or("must be a CIDR block, such as 10.9.8.0/24 or 2001:db8::/64")?;
            let is_allowed = !field.has(gates::STRICT_IP_CIDR_VALIDATION) || is_plain(block);
            ensure(is_allowed, "must not have leading zeros, or bits set beyond its prefix length")
        });
    }
    block
}

fn host(name: &str) -> Outcome {
    if name.contains('*') { names::wildcard_dns_subdomain(name) } else { names::dns_subdomain(name) }
}

/// `ValidateIngressSpec`.
pub fn ingress(ingress: At) {
    let spec = ingress.get("spec");
    let default = spec.get("defaultBackend");
    default.then(backend);
    spec.get("rules").required_if(!default.is_set(), "without a `defaultBackend`").each(|rule| {
        rule.get("host")
            .is(|name| ensure(names::sloppy_ip(name).is_none(), "must be a DNS name, not an IP address"))
            .is(host);
        rule.get("http").then(|http| http.get("paths").required().each(path));
    });
    spec.get("tls").each(|tls| {
        tls.get("hosts").each_is(host);
        tls.get("secretName").is(names::dns_subdomain);
    });
    let class = spec.get("ingressClassName").filled().is(names::dns_subdomain);
    if class.is_set() && !ingress.is_update() {
        ingress.get("metadata").get("annotations").key("kubernetes.io/ingress.class").then(|annotation| {
            annotation.ensure(annotation.value == class.value, "must match `ingressClassName` when both are set");
        });
    }
}

fn path(entry: At) {
    let kind = entry.get("pathType").required();
    let is_literal = matches!(kind.text(), "Exact" | "Prefix");
    entry.get("path").required_if(is_literal, "with Exact and Prefix").is(|path| {
        ensure(path.starts_with('/'), "must start with '/'")?;
        let is_unclean = ["//", "/./", "/../", "%2f", "%2F"].iter().any(|part| path.contains(part))
            || path.ends_with("/..")
            || path.ends_with("/.");
        ensure(!(is_literal && is_unclean), "must not contain //, %2F, or a part that is . or ..")
    });
    backend(entry.get("backend"));
}

fn backend(backend: At) {
    backend.exactly_one_of(&["service", "resource"]);
    backend.get("resource").then(typed_reference);
    backend.get("service").then(|service| {
        service.get("name").required().is(metadata::service_name_rule(service));
        let port = service.get("port");
        let (name, number) = (port.get("name").nonzero().is(names::port_name), port.get("number").nonzero().port());
        number.required_if(!name.is_set(), "without a port `name`").forbid_if(name.is_set(), "together with `name`");
    });
}

fn typed_reference(reference: At) {
    reference.get("apiGroup").filled().is(names::dns_subdomain);
    reference.get("kind").required().is(names::path_segment);
    reference.get("name").required().is(names::path_segment);
}

/// `ValidateIngressClass`.
pub fn ingress_class(class: At) {
    let spec = class.get("spec");
    spec.get("controller").required().at_most_bytes(250).is(names::domain_prefixed_path).immutable();
    spec.get("parameters").then(|parameters| {
        typed_reference(parameters);
        let is_namespaced = parameters.get("scope").filled().one_of(&["Cluster", "Namespace"]).text() == "Namespace";
        let namespace = parameters.get("namespace").required_if(is_namespaced, "when `scope` is Namespace");
        namespace.forbid_if(!is_namespaced, "unless `scope` is Namespace").is(names::dns_label);
    });
}

/// `ValidateNetworkPolicySpec`.
pub fn network_policy(policy: At) {
    let spec = policy.get("spec");
    metadata::label_selector(spec.get("podSelector"));
    for (direction, peers) in [("ingress", "from"), ("egress", "to")] {
        spec.get(direction).each(|rule| {
            rule.get("ports").each(policy_port);
            rule.get(peers).each(peer);
        });
    }
    spec.get("policyTypes").at_most_items(2).each(|kind| _ = kind.required().one_of(&["Ingress", "Egress"]));
}

fn policy_port(entry: At) {
    entry.get("protocol").filled();
    let port = entry.get("port").filled();
    port_or_name(port);
    let end = entry.get("endPort").forbid_if(!port.is_set() || port.value.is_string(), "without a numeric `port`");
    end.port().at_least(port.int().unwrap_or(1));
}

fn peer(peer: At) {
    let selectors = [peer.get("podSelector"), peer.get("namespaceSelector")];
    selectors.into_iter().for_each(metadata::label_selector);
    let has_selector = selectors.iter().any(|selector| selector.is_set());
    let block = peer.get("ipBlock").required_if(!has_selector, "without a `podSelector` or `namespaceSelector`");
    block.forbid_if(has_selector, "together with a selector; make it an item of its own").then(|block| {
        let Some(outer) = cidr(block.get("cidr").required(), block["cidr"].text()) else { return };
        block.get("except").each(|exception| {
            let is_inside = |inner: IpNet| outer.contains(&inner) && inner.prefix_len() > outer.prefix_len();
            exception.ensure(
                cidr(exception, exception.text()).is_none_or(is_inside),
                "must be a smaller block inside `cidr`",
            );
        });
    });
}
