//! A running site, and ways to ask it things.

use std::path::PathBuf;

use piprobe_store::{Store, dump::DumpLine};
use piprobe_web::Settings;
use reqwest::{RequestBuilder, Response, StatusCode, redirect::Policy};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{
    samples::{self, OLD_PI},
    support::{database::Database, eventually, reports::PI},
};

/// A database with packages in it.
pub struct Catalog {
    pub store: Store,
    database: Database,
}

impl Catalog {
    pub async fn new(database: Database, lines: Vec<DumpLine>) -> Self {
        let store = database.open().await;
        store.import(lines).await.unwrap();
        store.choose_pi_versions(&[PI, OLD_PI].map(|pi| pi.parse().unwrap())).await.unwrap();
        Self { store, database }
    }

    pub async fn of(lines: Vec<DumpLine>) -> Self {
        Self::new(Database::sqlite(), lines).await
    }

    pub async fn sample() -> Self {
        Self::of(samples::catalog()).await
    }

    pub fn index_dir(&self) -> PathBuf {
        self.database.dir.path().join("index")
    }

    pub async fn serve(&self) -> Site {
        self.serve_with(Settings::default()).await
    }

    pub async fn serve_with(&self, settings: Settings) -> Site {
        piprobe_npm::install_tls_provider();
        let stop = CancellationToken::new();
        let site =
            piprobe_web::Site::start(self.store.clone(), settings, self.index_dir(), stop.clone()).await.unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(site.serve(listener));
        let client = reqwest::Client::builder().no_proxy().redirect(Policy::none()).build().unwrap();
        Site { url, client, _stop: stop.drop_guard() }
    }
}

/// Stops when dropped.
pub struct Site {
    pub url: String,
    client: reqwest::Client,
    _stop: DropGuard,
}

impl Site {
    pub fn request(&self, method: reqwest::Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        self.request(reqwest::Method::GET, path)
    }

    pub fn post(&self, path: &str) -> RequestBuilder {
        self.request(reqwest::Method::POST, path)
    }

    pub async fn text(&self, path: &str) -> String {
        expect(self.get(path), StatusCode::OK).await.text().await.unwrap()
    }

    pub async fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.text(path).await).unwrap()
    }

    /// The names on the first page of a search, given its query string.
    pub async fn found(&self, query: &str) -> Vec<String> {
        names(&self.json(&format!("/api/v1/packages?{query}")).await["items"])
    }

    pub async fn wait_to_find(&self, query: &str, expected: &[&str]) {
        eventually(query, async || (self.found(query).await == expected).then_some(())).await;
    }
}

pub fn names(items: &Value) -> Vec<String> {
    items.as_array().unwrap().iter().map(|item| item["name"].as_str().unwrap().to_owned()).collect()
}

pub async fn expect(request: RequestBuilder, status: StatusCode) -> Response {
    let response = request.send().await.unwrap();
    if response.status() != status {
        panic!(
            "{} gave {}, not {status}: {}",
            response.url().clone(),
            response.status(),
            response.text().await.unwrap()
        );
    }
    response
}

/// The detail of an error in the API's one shape.
pub async fn problem(request: RequestBuilder, status: StatusCode) -> String {
    let response = expect(request, status).await;
    assert_eq!(response.headers()["content-type"], "application/problem+json");
    let body: Value = response.json().await.unwrap();
    assert_eq!(body["status"], status.as_u16());
    body["detail"].as_str().unwrap().to_owned()
}
