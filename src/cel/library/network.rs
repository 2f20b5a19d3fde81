//! Kubernetes' IP and CIDR libraries.

use std::net::IpAddr;

use ipnet::IpNet;

use super::{Form, Price};
use crate::cel::error::{Error, failed};
use crate::cel::value::Value::{Bool, Cidr, Int, Ip, String as Str};

const PROPERTY: [&str; 1] = ["IP.() bool"];

pub const FORMS: &[Form] = &[
    form!("ip", Price::Parse, ["(string) IP"], [Str(text)] => Ip(address(text)?)),
    form!("isIP", Price::Parse, ["(string) bool"], [Str(text)] => Bool(address(text).is_ok())),
    form!("ip.isCanonical", Price::ParseTwice, ["(string) bool"], [Str(text)] => Bool(address(text)?.to_string() == **text)),
    form!("family", Price::Unit, ["IP.() int"], [Ip(ip)] => Int(if ip.is_ipv4() { 4 } else { 6 })),
    form!("isUnspecified", Price::Unit, PROPERTY, [Ip(ip)] => Bool(ip.is_unspecified())),
    form!("isLoopback", Price::Unit, PROPERTY, [Ip(ip)] => Bool(ip.is_loopback())),
    form!("isLinkLocalUnicast", Price::Unit, PROPERTY, [Ip(ip)] => Bool(is_link_local(ip))),
    form!("isLinkLocalMulticast", Price::Unit, PROPERTY,
        [Ip(IpAddr::V4(ip))] => Bool(ip.octets()[..3] == [224, 0, 0]),
        [Ip(IpAddr::V6(ip))] => Bool(ip.segments()[0] & 0xff0f == 0xff02),
    ),
    form!("isGlobalUnicast", Price::Unit, PROPERTY,
        [Ip(IpAddr::V4(ip))] if ip.is_broadcast() => Bool(false),
        [Ip(ip)] => Bool(!(ip.is_unspecified() || ip.is_loopback() || ip.is_multicast() || is_link_local(ip))),
    ),
    form!("string", Price::Unit, ["(IP) string", "(CIDR) string"],
        [Ip(ip)] => ip.to_string().into(),
        [Cidr(block)] => block.to_string().into(),
    ),
    form!("cidr", Price::Parse, ["(string) CIDR"], [Str(text)] => Cidr(block(text)?)),
    form!("isCIDR", Price::Parse, ["(string) bool"], [Str(text)] => Bool(block(text).is_ok())),
    form!("ip", Price::Unit, ["CIDR.() IP"], [Cidr(block)] => Ip(block.addr())),
    form!("masked", Price::Unit, ["CIDR.() CIDR"], [Cidr(block)] => Cidr(block.trunc())),
    form!("prefixLength", Price::Unit, ["CIDR.() int"], [Cidr(block)] => Int(block.prefix_len().into())),
    form!("containsIP", Price::Network { extra: 0 }, ["CIDR.(string) bool", "CIDR.(IP) bool"],
        [Cidr(outer), Ip(ip)] => Bool(outer.contains(ip)),
        [Cidr(outer), Str(text)] => Bool(outer.contains(&address(text)?)),
    ),
    form!("containsCIDR", Price::Network { extra: 3 }, ["CIDR.(string) bool", "CIDR.(CIDR) bool"],
        [Cidr(outer), Cidr(inner)] => Bool(outer.contains(inner)),
        [Cidr(outer), Str(text)] => Bool(outer.contains(&block(text)?)),
    ),
];

/// `netip.ParseAddr`, without zones or IPv4-mapped addresses.
fn address(text: &str) -> Result<IpAddr, Error> {
    text.parse().ok().filter(|ip: &IpAddr| ip.to_canonical() == *ip).ok_or(failed("a string is not an IP address"))
}

/// `netip.ParsePrefix`. Host bits may be set.
fn block(text: &str) -> Result<IpNet, Error> {
    let parse = || {
        let (ip, length) = text.split_once('/')?;
        let length = length.parse().ok().filter(|number: &u8| number.to_string() == length)?;
        IpNet::new(address(ip).ok()?, length).ok()
    };
    parse().ok_or(failed("a string is not a CIDR block"))
}

fn is_link_local(ip: &IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unicast_link_local(),
    }
}
