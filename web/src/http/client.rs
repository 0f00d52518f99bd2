//! The client's address, from the connection or from a trusted proxy's header.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use axum::extract::{ConnectInfo, Request};
use ipnet::IpNet;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Client {
    /// What limits are counted by: an IPv4 address, or the /64 that one IPv6 customer gets.
    pub key: IpAddr,
    /// Whether it is a program on this machine that came through no proxy.
    pub is_local: bool,
}

impl Client {
    pub fn of(request: &Request, proxies: &[IpNet]) -> Self {
        let peer = request.extensions().get::<ConnectInfo<SocketAddr>>();
        let peer = peer.map_or(Ipv4Addr::UNSPECIFIED.into(), |peer| peer.ip());
        let lines = request.headers().get_all("x-forwarded-for").into_iter();
        Self::behind(peer, lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b',')), proxies)
    }

    /// Each proxy appends the address that it saw, so read from the end and stop at the first untrusted address.
    fn behind<'a>(peer: IpAddr, chain: impl DoubleEndedIterator<Item = &'a [u8]>, proxies: &[IpNet]) -> Self {
        let mut address = peer.to_canonical();
        let mut is_local = address.is_loopback();
        for hop in chain.rev() {
            is_local = false;
            let is_proxy = address.is_loopback() || proxies.iter().any(|proxy| proxy.contains(&address));
            match parse_hop(hop) {
                Some(earlier) if is_proxy => address = earlier.to_canonical(),
                _ => break,
            }
        }
        let key = match address {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            v4 => v4,
        };
        Self { key, is_local }
    }
}

/// `203.0.113.7`, or with a port as some proxies write it.
fn parse_hop(hop: &[u8]) -> Option<IpAddr> {
    let hop = str::from_utf8(hop).ok()?.trim();
    hop.parse().or_else(|_| hop.parse::<SocketAddr>().map(|socket| socket.ip())).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn client(peer: &str, chain: &[&str]) -> (String, bool) {
        let chain = chain.iter().map(|hop| hop.as_bytes());
        let client = Client::behind(peer.parse().unwrap(), chain, &["10.0.0.0/8".parse().unwrap()]);
        (client.key.to_string(), client.is_local)
    }

    #[test]
    fn only_what_a_trusted_proxy_appended_is_believed() {
        assert_eq!(client("127.0.0.1", &[]), ("127.0.0.1".into(), true));
        assert_eq!(client("127.0.0.1", &["127.0.0.1", " 203.0.113.7:4711"]), ("203.0.113.7".into(), false));
        assert_eq!(client("10.0.0.1", &["198.51.100.1", "203.0.113.7", "10.0.0.2"]), ("203.0.113.7".into(), false));
        assert_eq!(client("203.0.113.7", &["127.0.0.1"]), ("203.0.113.7".into(), false));
        assert_eq!(client("::ffff:127.0.0.1", &["unknown"]), ("127.0.0.1".into(), false));
    }

    #[test]
    fn one_ipv6_network_is_one_client() {
        assert_eq!(client("2001:db8::1", &[]), client("2001:db8::ffff:2", &[]));
    }
}
