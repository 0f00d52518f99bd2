//! The three listeners, and the path of a request from the gate to its service.

use std::{
    collections::HashMap,
    net::{Ipv4Addr, TcpListener},
    sync::{Arc, Mutex},
    time::Instant,
};

use anyhow::Context;
use axum::{
    Router,
    body::Bytes,
    extract::{Query, State},
    http::{HeaderMap, Method, Uri, header},
    response::Response,
    serve::ListenerExt,
};
use percent_encoding::percent_decode_str;
use tokio::runtime::Runtime;

use crate::{Fault, Request, Service, downloads, http::Call, registry, replication, world::World};

const SERVICES: [Service; 3] = [Service::Registry, Service::Downloads, Service::Replication];

pub struct Server {
    urls: Vec<String>,
    runtime: Option<Runtime>,
}

impl Server {
    pub fn start(first_port: u16, world: &Arc<Mutex<World>>) -> anyhow::Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let handle = runtime.handle().clone();
        let mut server = Self { urls: Vec::new(), runtime: Some(runtime) };
        let _entered = handle.enter();
        for service in SERVICES {
            let port = if first_port == 0 { 0 } else { first_port.saturating_add(service as u16) };
            let listener =
                TcpListener::bind((Ipv4Addr::LOCALHOST, port)).with_context(|| format!("cannot use port {port}"))?;
            listener.set_nonblocking(true)?;
            server.urls.push(format!("http://{}/", listener.local_addr()?));
            let listener = tokio::net::TcpListener::from_std(listener)?.tap_io(|stream| _ = stream.set_nodelay(true));
            let router = Router::new().fallback(answer).with_state((service, world.clone()));
            handle.spawn(axum::serve(listener, router.into_make_service()).into_future());
        }
        Ok(server)
    }

    pub fn url(&self, service: Service) -> &str {
        &self.urls[service as usize]
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // A plain drop would block, which tokio forbids inside an async test.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

async fn answer(
    State((service, world)): State<(Service, Arc<Mutex<World>>)>,
    Query(query): Query<HashMap<String, String>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let call = Call { path: decode(uri.path().trim_start_matches('/')), query, headers, body };
    let query = uri.query().map(|query| format!("?{}", decode(&query.replace('+', " ")))).unwrap_or_default();
    let mut request = Request {
        service,
        method: method.to_string(),
        path: format!("/{}{query}", call.path),
        authorization: call.header(header::AUTHORIZATION).map(str::to_owned),
        user_agent: call.header(header::USER_AGENT).map(str::to_owned),
        status: 0,
        at: Instant::now(),
    };
    let lock = || world.lock().expect("the stand-in has panicked");

    let fault = lock().gate.fault(&request);
    if let Some(Fault::Delay(delay)) = fault {
        tokio::time::sleep(delay).await;
    }
    let mut world = lock();
    let refusal = fault.and_then(Fault::response).or_else(|| world.gate.unauthorized(&request));
    let response = refusal.unwrap_or_else(|| match service {
        Service::Registry => registry::answer(&mut world, &call),
        Service::Downloads => downloads::answer(&world, &call),
        Service::Replication => replication::answer(&world, &call),
    });
    request.status = response.status().as_u16();
    world.gate.log.push(request);
    response
}
