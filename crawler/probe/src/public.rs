//! Which addresses belong to the public internet, and a resolver that gives no others.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

/// Ranges from IANA's special-purpose registries that are not globally reachable, with multicast.
const SPECIAL_V4: &[([u8; 4], u32)] = &[
    ([0, 0, 0, 0], 8),
    ([10, 0, 0, 0], 8),
    ([100, 64, 0, 0], 10),
    ([127, 0, 0, 0], 8),
    ([169, 254, 0, 0], 16),
    ([172, 16, 0, 0], 12),
    ([192, 0, 0, 0], 24),
    ([192, 0, 2, 0], 24),
    ([192, 88, 99, 0], 24),
    ([192, 168, 0, 0], 16),
    ([198, 18, 0, 0], 15),
    ([198, 51, 100, 0], 24),
    ([203, 0, 113, 0], 24),
    ([224, 0, 0, 0], 3),
];
/// Within global unicast: protocol assignments, two documentation ranges, and 6to4, which can wrap a private address.
const SPECIAL_V6: &[([u16; 2], u32)] =
    &[([0x2001, 0], 23), ([0x2001, 0xdb8], 32), ([0x2002, 0], 16), ([0x3fff, 0], 20)];

pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(ip) => !SPECIAL_V4
            .iter()
            .any(|(net, bits)| (ip.to_bits() ^ Ipv4Addr::from(*net).to_bits()).leading_zeros() >= *bits),
        IpAddr::V6(ip) => {
            let within = |[a, b]: [u16; 2], bits| {
                (ip.to_bits() ^ Ipv6Addr::new(a, b, 0, 0, 0, 0, 0, 0).to_bits()).leading_zeros() >= bits
            };
            within([0x2000, 0], 3) && !SPECIAL_V6.iter().any(|(net, bits)| within(*net, *bits))
        }
    }
}

/// The public addresses of a name or address. It is an error when there are none.
pub async fn resolve(host: &str, port: u16) -> std::io::Result<Vec<SocketAddr>> {
    let public: Vec<_> =
        tokio::net::lookup_host((host, port)).await?.filter(|address| is_public(address.ip())).collect();
    if public.is_empty() {
        return Err(std::io::Error::new(std::io::ErrorKind::PermissionDenied, format!("{host} has no public address")));
    }
    Ok(public)
}

/// Makes reqwest connect to public addresses only. reqwest asks no resolver about a URL that holds an address, so
/// check those with [`is_public`], and turn off redirects and proxies.
pub struct PublicResolver;

impl reqwest::dns::Resolve for PublicResolver {
    fn resolve(&self, name: reqwest::dns::Name) -> reqwest::dns::Resolving {
        Box::pin(async move { Ok(Box::new(resolve(name.as_str(), 0).await?.into_iter()) as reqwest::dns::Addrs) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_globally_reachable_addresses_are_public() {
        for address in ["1.1.1.1", "100.128.0.1", "172.32.0.1", "223.255.255.255", "2606:4700::1", "::ffff:8.8.8.8"] {
            assert!(is_public(address.parse().unwrap()), "{address}");
        }
        let others = "0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 169.254.1.1 172.31.0.1 192.168.0.1 203.0.113.9 224.0.0.1 \
                      255.255.255.255 :: ::1 ::ffff:127.0.0.1 64:ff9b::a00:1 2001::1 2001:db8::1 2002:a00:1:: fd00::1 fe80::1 ff02::1";
        for address in others.split_whitespace() {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
    }
}
