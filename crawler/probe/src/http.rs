//! Serving HTTP on sockets that the supervisor opened inside a sandbox.

use std::{convert::Infallible, os::fd::OwnedFd, sync::Arc, time::Duration};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{StatusCode, body::Incoming, header::CONTENT_TYPE, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    task::JoinSet,
};

/// Connections served at once. Each may hold a body, so this bounds our memory.
const MAX_CONNECTIONS: usize = 128;
/// The rest of a longer body is read and dropped.
const MAX_BODY_BYTES: usize = 4 << 20;

pub type Request = hyper::Request<Bytes>;
pub type Response = hyper::Response<Full<Bytes>>;

pub fn respond(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, hyper::header::HeaderValue::from_static(content_type));
    response
}

/// Permits for connections, which several listeners may share.
pub fn connection_permits() -> Arc<Semaphore> {
    Arc::new(Semaphore::new(MAX_CONNECTIONS))
}

/// Accepts connections until it is dropped, which ends those that are open.
pub async fn accept<F: Future<Output = ()> + Send + 'static>(
    listener: OwnedFd,
    permits: Arc<Semaphore>,
    serve: impl Fn(TcpStream) -> F,
) -> std::io::Result<()> {
    let listener = std::net::TcpListener::from(listener);
    listener.set_nonblocking(true)?;
    let listener = TcpListener::from_std(listener)?;
    let mut connections = JoinSet::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let (permit, connection) = (permits.clone().acquire_owned().await, serve(stream));
        while connections.try_join_next().is_some() {}
        connections.spawn(async move {
            connection.await;
            drop(permit);
        });
    }
}

/// Answers the requests on one connection.
pub async fn serve_connection<F: Future<Output = Response>>(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    answer: impl Fn(Request) -> F,
) {
    let answer = &answer;
    let service = service_fn(move |request: hyper::Request<Incoming>| async move {
        let (parts, mut body) = request.into_parts();
        let mut bytes = Vec::new();
        while let Some(Ok(frame)) = body.frame().await {
            let data = frame.into_data().unwrap_or_default();
            bytes.extend_from_slice(&data[..data.len().min(MAX_BODY_BYTES - bytes.len())]);
        }
        Ok::<_, Infallible>(answer(Request::from_parts(parts, bytes.into())).await)
    });
    // A client that hangs up or sends invalid HTTP is no failure of ours.
    let _ = hyper::server::conn::http1::Builder::new()
        .half_close(true)
        .serve_connection(TokioIo::new(stream), service)
        .await;
}

/// Something that answers requests.
pub trait Server: Send + Sync + 'static {
    fn answer(&self, request: Request) -> impl Future<Output = Response> + Send;
}

pub async fn serve(listener: OwnedFd, server: Arc<impl Server>) -> std::io::Result<()> {
    accept(listener, connection_permits(), |stream| {
        let server = server.clone();
        async move { serve_connection(stream, |request| server.answer(request)).await }
    })
    .await
}
