//! Endpoints and EndpointSlices.

use super::cursor::{At, Seen};
use super::{gates, network};
use crate::syntax::{Json, names};

/// `ValidateEndpoints`.
pub fn endpoints(object: At) {
    object.get("subsets").each(|subset| {
        let not_ready = subset.get("notReadyAddresses");
        for list in
            [subset.get("addresses").required_if(not_ready.is_empty(), "without `notReadyAddresses`"), not_ready]
        {
            list.each(|address| {
                network::routable_ip(address.get("ip").required());
                address.get("hostname").is(names::dns_label);
                address.get("nodeName").filled().is(names::dns_subdomain);
            });
        }
        let ports = subset.get("ports");
        ports.each(|port| {
            port.get("name").required_if(ports.len() > 1, "when there are several ports").is(names::dns_label);
            port.get("port").required().port();
            port.get("appProtocol").filled().is(names::qualified_name);
        });
    });
}

/// `ValidateEndpointSlice`.
pub fn endpoint_slice(slice: At) {
    let kind = slice.get("addressType").required();
    kind.immutable();
    slice.get("endpoints").at_most_items(1000).each(|endpoint| {
        endpoint.get("addresses").required().at_most_items(100).each(|address| match kind.text() {
            "FQDN" => _ = address.required().is(names::fully_qualified_domain),
            family @ ("IPv4" | "IPv6") => {
                let fits = network::routable_ip(address.required()).is_none_or(|ip| ip.is_ipv4() == (family == "IPv4"));
                address.ensure(fits, format_args!("must be an {family} address, as `addressType` says"));
            }
            _ => {}
        });
        endpoint.get("nodeName").filled().is(names::dns_subdomain);
        endpoint.get("hostname").filled().is(names::dns_label);
        let hints = endpoint.get("hints");
        let nodes = hints.get("forNodes").since(gates::PREFER_SAME_TRAFFIC_DISTRIBUTION).at_most_items(8);
        let mut seen = Seen::new();
        for node in nodes.items() {
            node.get("name").required().is(names::dns_subdomain).unique(node.value["name"].text(), &mut seen);
        }
        let zones = hints.get("forZones").at_most_items(8);
        let mut seen = Seen::new();
        for zone in zones.items() {
            let name = zone.get("name").is(names::label_value);
            name.unique_by(zone.value["name"].text(), &mut seen, "this zone");
        }
    });
    let ports = slice.get("ports");
    let mut seen = Seen::new();
    for port in ports.items() {
        let name = port.get("name").is(names::dns_label);
        name.unique_by(port.value["name"].text(), &mut seen, "this port name");
        port.get("protocol").filled();
        port.get("appProtocol").filled().is(names::qualified_name);
    }
}
