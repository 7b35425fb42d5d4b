//! Which addresses belong to the public internet.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// Whether `ip` is reserved for a machine or a site, or leads to one of the addresses in `own`.
pub(crate) fn is_private(ip: IpAddr, own: &[IpAddr]) -> bool {
    own.contains(&ip)
        || match ip {
            IpAddr::V4(ip) => is_private_v4(ip),
            IpAddr::V6(ip) => match embedded_v4(ip) {
                Some(inner) => is_private(inner.into(), own),
                // Only 2000::/3 is global, and Teredo within it tunnels to any IPv4 address.
                None => !matches!(
                    ip.segments(),
                    [0x2000, ..] | [0x2001, 1..=0xffff, ..] | [0x2002..=0x3fff, ..]
                ),
            },
        }
}

fn is_private_v4(ip: Ipv4Addr) -> bool {
    ip.is_private()
        || ip.is_loopback()
        || ip.is_link_local()
        || matches!(
            ip.octets(),
            [0, ..] // this network
                | [100, 64..=127, ..] // carrier-grade NAT
                | [192, 0, 0, _] // protocol assignments
                | [198, 18..=19, ..] // benchmarking
                | [224..=255, ..] // multicast, reserved, broadcast
        )
}

fn embedded_v4(ip: Ipv6Addr) -> Option<Ipv4Addr> {
    match ip.segments() {
        [0, 0, 0, 0, 0, 0xffff, high, low] // mapped
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low] // NAT64
        | [0x2002, high, low, ..] => Some((u32::from(high) << 16 | u32::from(low)).into()), // 6to4
        _ => None,
    }
}

/// Reads every spelling that the C library takes for an address, such as `0x7f.1` or `2130706433`.
pub(crate) fn parse_loose_v4(text: &str) -> Option<Ipv4Addr> {
    let parts = text.split('.').map(parse_c_number).collect::<Option<Vec<_>>>()?;
    let (&last, leading) = parts.split_last()?;
    if leading.len() > 3 || last > u32::MAX >> (8 * leading.len()) {
        return None;
    }
    let mut octets = last.to_be_bytes();
    for (octet, &part) in octets.iter_mut().zip(leading) {
        *octet = part.try_into().ok()?;
    }
    Some(octets.into())
}

fn parse_c_number(text: &str) -> Option<u32> {
    match text.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None => u32::from_str_radix(text, if text.starts_with('0') { 8 } else { 10 }).ok(),
    }
}

pub(crate) fn in_subnet(ip: IpAddr, base: IpAddr, prefix: u32) -> bool {
    match (ip, base) {
        (IpAddr::V4(ip), IpAddr::V4(base)) => {
            (ip.to_bits() ^ base.to_bits()).leading_zeros() >= prefix
        }
        (IpAddr::V6(ip), IpAddr::V6(base)) => {
            (ip.to_bits() ^ base.to_bits()).leading_zeros() >= prefix
        }
        _ => false,
    }
}
