//! A registry on loopback that asks the configured one once for each thing, so that the network is not what is timed.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    body::Bytes,
    http::{HeaderMap, Method, StatusCode, Uri, header},
};

/// Returns its URL. It lasts as long as the process.
pub fn start() -> String {
    let runtime = Box::leak(Box::new(tokio::runtime::Runtime::new().unwrap()));
    let upstream = runtime.block_on(piprobe_probe::load_registries(None, &std::env::temp_dir())).unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let (ours, known) = (url.clone(), Arc::new(Mutex::new(HashMap::<_, (StatusCode, Bytes)>::new())));
    let serve = async move |uri: Uri, headers: HeaderMap| {
        let accept = headers.get(header::ACCEPT).cloned().unwrap_or(header::HeaderValue::from_static("*/*"));
        let key = (uri.path().to_owned(), accept.clone());
        if let Some(answer) = known.lock().unwrap().get(&key) {
            return answer.clone();
        }
        let response = upstream
            .request(Method::GET, upstream.default_url().join(&key.0[1..]).unwrap())
            .header(header::ACCEPT, accept)
            .send()
            .await
            .unwrap();
        let (status, mut body) = (response.status(), response.bytes().await.unwrap());
        if !key.0.ends_with(".tgz") {
            body = String::from_utf8_lossy(&body).replace(upstream.default_url().as_str(), &ours).into();
        }
        known.lock().unwrap().insert(key, (status, body.clone()));
        (status, body)
    };
    runtime.spawn(axum::serve(listener, Router::new().fallback(serve)).into_future());
    url
}
