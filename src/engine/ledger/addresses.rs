//! Node ports and cluster IPs. A dry-run misses a port out of range, a live cluster IP, and any clash inside the sync.

use std::ops::RangeInclusive;

use foldhash::HashMap;
use serde_json::Value;

use crate::cluster::Error;
use crate::engine::live::{Live, SERVICE};
use crate::finding::{Code, Finding, Severity};
use crate::syntax::Json;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Address {
    Port(u64),
    Ip(String),
}

/// Who holds each address, as `namespace/name`.
pub struct Addresses {
    holders: HashMap<Address, String>,
    range: RangeInclusive<u64>,
    /// Whether a live Service shows that the cluster has another range than we were told.
    range_is_doubtful: bool,
}

fn has_node_ports(service: &Value) -> bool {
    matches!(service["spec"]["type"].text(), "NodePort" | "LoadBalancer")
}

/// The addresses that a Service names, each with its field.
fn named(service: &Value) -> Vec<(String, Address)> {
    let spec = &service["spec"];
    let mut all = Vec::new();
    if has_node_ports(service) {
        let ports = spec["ports"]
            .items()
            .iter()
            .enumerate()
            .map(|(index, port)| (format!("spec.ports[{index}].nodePort"), &port["nodePort"]));
        for (field, port) in ports.chain([("spec.healthCheckNodePort".into(), &spec["healthCheckNodePort"])]) {
            // Server-side apply cuts a number to 32 bits.
            let port = port.as_i64().and_then(|port| u64::try_from(port as i32).ok());
            all.extend(port.filter(|port| *port > 0).map(|port| (field, Address::Port(port))));
        }
    }
    let first = &spec["clusterIP"];
    let others = spec["clusterIPs"].items().iter().filter(|ip| *ip != first).map(|ip| ("spec.clusterIPs", ip));
    let ips = [("spec.clusterIP", first)].into_iter().chain(others).filter(|(_, ip)| !matches!(ip.text(), "" | "None"));
    all.extend(ips.map(|(field, ip)| (field.into(), Address::Ip(ip.text().into()))));
    all
}

/// Whether a Service asks for a particular address.
pub fn claims_address(service: &Value) -> bool {
    !named(service).is_empty()
}

/// Removes a Service's node ports, so that a dry-run does not stop at one that the sync frees.
pub fn without_node_ports(service: &mut Value) {
    if has_node_ports(service) {
        let ports = service.pointer_mut("/spec/ports").and_then(Value::as_array_mut).into_iter().flatten();
        ports.filter_map(Value::as_object_mut).for_each(|port| drop(port.remove("nodePort")));
        service["spec"].as_object_mut().map(|spec| spec.remove("healthCheckNodePort"));
    }
}

fn holder(service: &Value) -> String {
    format!("{}/{}", service["metadata"]["namespace"].text(), service["metadata"]["name"].text())
}

impl Addresses {
    /// An empty ledger for a range such as `30000-32767`.
    pub fn new(range: Option<&str>) -> Result<Self, String> {
        let text = range.unwrap_or("30000-32767");
        let bounds = text.split_once('-').and_then(|(low, high)| Some(low.parse().ok()?..=high.parse().ok()?));
        let range = bounds.ok_or_else(|| format!("{text:?} is not a port range such as 30000-32767"))?;
        Ok(Self { holders: HashMap::default(), range, range_is_doubtful: false })
    }

    /// Enters what the live Services hold.
    pub async fn load(&mut self, live: &Live) -> Result<(), Error> {
        let enter = |service: Value| {
            for (_, address) in named(&service) {
                self.range_is_doubtful |= matches!(address, Address::Port(port) if !self.range.contains(&port));
                self.holders.insert(address, holder(&service));
            }
        };
        live.each(SERVICE, "", "", enter).await
    }

    /// Appends what a manifest asks for and cannot have.
    pub fn check(&self, manifest: &Value, out: &mut Vec<Finding>) {
        let taken = |message: String| Finding::new(Code::AddressTaken, message);
        for (field, address) in named(manifest) {
            let finding = match (&address, self.holders.get(&address)) {
                (_, Some(other)) if *other == holder(manifest) => continue,
                (Address::Port(port), Some(other)) => taken(format!("the Service {other} holds the node port {port}")),
                (Address::Ip(ip), Some(other)) => taken(format!("the Service {other} holds the cluster IP {ip}")),
                (Address::Port(port), None) if !self.range.contains(port) => {
                    let finding = taken(format!(
                        "the node port {port} is outside the range {}-{}",
                        self.range.start(),
                        self.range.end()
                    ));
                    let finding = finding.help("if the cluster has another range, give it with `--node-port-range`");
                    if self.range_is_doubtful { finding.severity(Severity::Unverified) } else { finding }
                }
                _ => continue,
            };
            out.retain(|known| known.code != Code::AddressTaken || known.field != Some(field.as_str().into()));
            out.push(finding.at(field.as_str()));
        }
    }

    /// Enters a Service that would apply, or with a null manifest one that is deleted. What a dry-run allocates is
    /// fake, so the manifest says what is taken; an address that it leaves out is kept for as long as it has a use.
    pub fn enter(&mut self, manifest: &Value, old: &Value) {
        let spec = &manifest["spec"];
        let inherits = |held: &Value| {
            spec["ports"]
                .items()
                .iter()
                .any(|port| port["name"].text() == held["name"].text() && port["nodePort"].is_null())
        };
        let keeps = |address: &Address| match address {
            _ if manifest.is_null() => false,
            Address::Ip(_) => spec["type"] != "ExternalName",
            Address::Port(_) if !has_node_ports(manifest) => false,
            Address::Port(number) => match old["spec"]["ports"].items().iter().find(|port| port["nodePort"] == *number)
            {
                Some(held) => inherits(held),
                None => spec["externalTrafficPolicy"] == "Local",
            },
        };
        for (_, address) in named(old).into_iter().filter(|(_, address)| !keeps(address)) {
            self.holders.remove(&address);
        }
        self.holders.extend(named(manifest).into_iter().map(|(_, address)| (address, holder(manifest))));
    }
}
