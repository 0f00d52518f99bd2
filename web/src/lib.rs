//! The catalog's pages, JSON API, feeds and search.
//!
//! `query` answers questions from the `catalog` in memory and from the database. `api` gives those answers as
//! JSON and `pages` as HTML, built from the parts in `ui`. `http` is what every request passes through.

#![recursion_limit = "256"]

#[macro_use]
mod ui;

mod api;
mod catalog;
mod feeds;
mod http;
mod operations;
mod pages;
mod query;
mod readme;
mod search;
mod settings;
mod subscriptions;

use std::{net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use axum::{Router, serve::ListenerExt};
use piprobe_store::Store;
pub use settings::{Settings, SubscriptionOptions};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::{
    catalog::Catalog,
    http::{Limits, Traffic},
    readme::Readmes,
};

/// How long requests in flight, such as a dump, may delay a shutdown.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);

/// What every handler shares.
struct Shared {
    store: Store,
    settings: Settings,
    catalog: Catalog,
    readmes: Readmes,
    limits: Limits,

    traffic: Traffic,
}

type App = Arc<Shared>;

pub struct Site {
    app: App,
    stop: CancellationToken,
}

impl Site {
    /// Loads the catalog, and follows the database until `stop`. The search index lives under `index_dir`.
    pub async fn start(
        store: Store,
        settings: Settings,
        index_dir: PathBuf,
        stop: CancellationToken,
    ) -> anyhow::Result<Self> {
        let readmes = Readmes(index_dir.join("readmes"));
        let catalog = Catalog::start(store.clone(), index_dir, stop.clone()).await?;
        let limits = Limits::new(&settings);
        let app = Arc::new(Shared { store, settings, catalog, readmes, limits, traffic: Traffic::default() });
        Ok(Self { app, stop })
    }

    /// Answers requests until `stop`.
    pub async fn serve(self, listener: TcpListener) -> anyhow::Result<()> {
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let service = self.router().into_make_service_with_connect_info::<SocketAddr>();
        let server = axum::serve(listener, service).with_graceful_shutdown(self.stop.clone().cancelled_owned());
        let grace = async {
            self.stop.cancelled().await;
            tokio::time::sleep(SHUTDOWN_GRACE).await;
        };
        tokio::select! {
            served = server => Ok(served?),
            () = grace => Ok(()),
        }
    }

    fn router(&self) -> Router {
        let documented =
            api::routes().merge(operations::routes()).merge(feeds::routes()).merge(subscriptions::routes());
        http::wrap(api::with_reference(documented).merge(pages::routes()), self.app.clone(), pages::problem_page)
    }
}
