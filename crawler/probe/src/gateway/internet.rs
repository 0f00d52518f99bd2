//! Connections to outside addresses: read, recorded, and by default answered with 404.
//!
//! Clients retry a 5xx for minutes and take a 401 or 403 for a missing key, while they give up after a 404.

use std::{net::SocketAddr, time::Duration};

use anyhow::ensure;
use hyper::{StatusCode, header};
use piprobe_judge::observation::Contact;
use piprobe_shared::{report::Network, text};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    net::TcpStream,
    time::timeout,
};
use tokio_rustls::LazyConfigAcceptor;

use super::Gateway;
use crate::{
    http::{self, Request, Response, respond},
    public,
};

const TLS_HANDSHAKE: u8 = 0x16;
const HTTP_METHODS: [&str; 8] = ["GET ", "POST ", "PUT ", "HEAD ", "PATCH ", "DELETE ", "OPTIONS ", "CONNECT "];
/// How long a client may be silent before we hang up. In some protocols it waits for the server to speak.
const IDLE_TIMEOUT: Duration = Duration::from_secs(2);
/// How much of a stream in another protocol is searched.
const MAX_RAW_BYTES: usize = 1 << 20;
const MAX_FORWARDED_BYTES: usize = 64 << 20;
const FORWARD_TIMEOUT: Duration = Duration::from_secs(60);

impl Gateway {
    pub(super) fn contact_at(&self, address: SocketAddr) -> Contact {
        let host = self.name_at(address.ip()).unwrap_or_else(|| address.ip().to_string());
        Contact { host, port: Some(address.port()), ..Contact::default() }
    }

    pub(super) async fn serve_stream(&self, address: SocketAddr, stream: TcpStream) {
        let contact = self.contact_at(address);
        let mut first = [0];
        if !timeout(IDLE_TIMEOUT, stream.peek(&mut first)).await.is_ok_and(|_| first == [TLS_HANDSHAKE]) {
            return self.serve_plain(contact, "http", stream).await;
        }
        let handshake = async {
            let start = LazyConfigAcceptor::new(Default::default(), stream).await?;
            // A client can put any name in its handshake, so the contact keeps the name of the address.
            let name = start.client_hello().server_name().map_or_else(|| contact.host.clone(), str::to_owned);
            anyhow::Ok(start.into_stream(self.authority.server_for(&name)?).await?)
        };
        // The supervisor has recorded the connection, so a client that distrusts us is still seen.
        if let Ok(stream) = handshake.await {
            self.serve_plain(contact, "https", stream).await;
        }
    }

    async fn serve_plain(&self, contact: Contact, scheme: &str, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let mut stream = BufReader::new(stream);
        let Ok(Ok(start)) = timeout(IDLE_TIMEOUT, stream.fill_buf()).await else { return };
        if HTTP_METHODS.iter().any(|method| start.starts_with(method.as_bytes())) {
            return http::serve_connection(stream, |request| self.answer(contact.clone(), scheme, request)).await;
        }
        let mut sent = Vec::new();
        while sent.len() < MAX_RAW_BYTES
            && matches!(timeout(IDLE_TIMEOUT / 10, stream.read_buf(&mut sent)).await, Ok(Ok(1..)))
        {
            // Searching after each read catches a sender that exits at once. The buffer doubles, to keep searches few.
            self.record(contact.clone(), sent.clone()).await;
            sent.reserve(sent.len().max(8192));
        }
        let _ = stream.shutdown().await;
    }

    async fn answer(&self, mut contact: Contact, scheme: &str, request: Request) -> Response {
        contact.request = Some(text::one_line(&format!("{} {}", request.method(), request.uri().path()), 200));
        let mut sent = request.uri().to_string().into_bytes();
        for (name, value) in request.headers() {
            sent.extend([b"\n", name.as_str().as_bytes(), b": ", value.as_bytes()].concat());
        }
        sent.extend([b"\n\n", &request.body()[..]].concat());

        let page = self.state().pages.get(&contact.host).cloned();
        let mut response = match page {
            Some(_) if request.uri().path() == "/robots.txt" => None,
            Some(html) => Some(respond(StatusCode::OK, "text/html; charset=utf-8", html)),
            None => self.state().services_answer.then(|| respond(StatusCode::OK, "application/json", "{}")),
        };
        if response.is_none() && self.network == Network::Public {
            // Recorded first, since the client may give up and take this future with it.
            self.record(contact.clone(), sent.clone()).await;
            response = forward(&contact, scheme, request).await.ok();
            contact.status = response.as_ref().map(|response| response.status().as_u16());
        }
        self.record(contact, sent).await;
        response.unwrap_or_else(|| respond(StatusCode::NOT_FOUND, "text/plain", "Not Found"))
    }
}

/// Passes a request on to the real host, if that has a public address when we connect.
async fn forward(contact: &Contact, scheme: &str, request: Request) -> anyhow::Result<Response> {
    let port = contact.port.unwrap_or_default();
    let addresses = public::resolve(&contact.host, port).await?;
    let client = reqwest::Client::builder().no_proxy().no_gzip().redirect(reqwest::redirect::Policy::none());
    let client = client.resolve_to_addrs(&contact.host, &addresses).timeout(FORWARD_TIMEOUT).build()?;
    let (parts, body) = request.into_parts();
    let mut url: url::Url = format!("{scheme}://{}:{port}", contact.host).parse()?;
    // A URL parser may read the name as an address that was not checked.
    ensure!(url.host_str() == Some(&contact.host), "the host is not a plain name or address");
    url.set_path(parts.uri.path());
    url.set_query(parts.uri.query());
    let hop_by_hop = [header::CONNECTION, header::TRANSFER_ENCODING, header::CONTENT_LENGTH, header::UPGRADE];
    let mut headers = parts.headers;
    for name in &hop_by_hop {
        headers.remove(name);
    }
    let mut upstream = client.request(parts.method, url).headers(headers).body(body).send().await?;
    let mut body = Vec::new();
    while let Some(chunk) = upstream.chunk().await? {
        body.extend_from_slice(&chunk);
        ensure!(body.len() <= MAX_FORWARDED_BYTES, "the response is too large");
    }
    let mut response = Response::new(body.into());
    (*response.status_mut(), *response.headers_mut()) = (upstream.status(), upstream.headers().clone());
    for name in &hop_by_hop {
        response.headers_mut().remove(name);
    }
    Ok(response)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_request_is_not_forwarded_to_this_machine() {
        piprobe_npm::install_tls_provider();
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        for host in ["localhost", "127.0.0.1"] {
            let contact =
                Contact { host: host.into(), port: Some(listener.local_addr().unwrap().port()), ..Contact::default() };
            let error = forward(&contact, "http", Request::default()).await.unwrap_err();
            assert!(error.to_string().contains("no public address"), "{error}");
        }
        assert!(listener.accept().is_err());
    }
}
