//! A resolver that gives only addresses on the public internet.

use std::net::SocketAddr;

use piprobe_shared::address::is_public;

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
