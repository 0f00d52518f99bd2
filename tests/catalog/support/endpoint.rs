//! A webhook endpoint on loopback. It answers the challenge, and otherwise does as its path says.

use std::sync::{Arc, Mutex};

use axum::{
    extract::State,
    http::{HeaderMap, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

#[derive(Clone, Debug)]
pub struct Received {
    pub path: String,
    pub headers: HeaderMap,
    pub body: String,
}

impl Received {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    pub fn id(&self) -> &str {
        self.headers["webhook-id"].to_str().unwrap()
    }

    /// Checks the signature with the specification's own library.
    pub fn verify(&self, secret: &str) {
        standardwebhooks::Webhook::new(secret).unwrap().verify(self.body.as_bytes(), &self.headers).unwrap();
    }

    fn is_challenge(&self) -> bool {
        self.json()["type"] == "subscription.verify"
    }
}

type Log = Arc<Mutex<Vec<Received>>>;

pub struct Endpoint {
    pub port: u16,
    log: Log,
    _server: AbortOnDropHandle<()>,
}

impl Endpoint {
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (port, log) = (listener.local_addr().unwrap().port(), Log::default());
        let app = axum::Router::new().fallback(answer).with_state(log.clone());
        Self {
            port,
            log,
            _server: AbortOnDropHandle::new(tokio::spawn(async { axum::serve(listener, app).await.unwrap() })),
        }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    pub fn all(&self) -> Vec<Received> {
        self.log.lock().unwrap().clone()
    }

    /// What arrived at a path, challenges aside.
    pub fn at(&self, path: &str) -> Vec<Received> {
        self.all().into_iter().filter(|request| request.path == path && !request.is_challenge()).collect()
    }

    /// Waits until at least `count` messages have arrived at a path.
    pub async fn wait(&self, path: &str, count: usize) -> Vec<Received> {
        super::eventually(path, async || Some(self.at(path)).filter(|received| received.len() >= count)).await
    }
}

async fn answer(State(log): State<Log>, uri: Uri, headers: HeaderMap, body: String) -> Response {
    let request = Received { path: uri.path().to_owned(), headers, body };
    let is_first_try = {
        let mut log = log.lock().unwrap();
        log.push(request.clone());
        log.iter().filter(|earlier| earlier.id() == request.id()).count() == 1
    };
    match uri.path() {
        "/mirror" => request.body.into_response(),
        _ if request.is_challenge() => request.json()["data"]["challenge"].as_str().unwrap().to_owned().into_response(),
        "/hang" => std::future::pending().await,
        "/hang-once" if is_first_try => std::future::pending().await,
        "/fail-once" if is_first_try => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        "/gone" => StatusCode::GONE.into_response(),
        "/redirect" => (StatusCode::TEMPORARY_REDIRECT, [(header::LOCATION, "/elsewhere")]).into_response(),
        _ => StatusCode::NO_CONTENT.into_response(),
    }
}
