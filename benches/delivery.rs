//! Times one change on its way to 10,000 webhook subscribers on loopback, of which one in ten hangs.
//!
//! `cargo bench --bench delivery -- [SUBSCRIBERS] [DATABASE_URL]`. The database must be empty.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use axum::{
    Json,
    extract::{Path, State},
};
use piprobe_crawler::notify::{Webhooks, deliver};
use piprobe_store::{
    Store,
    dump::DumpLine,
    entity::{
        package,
        subscription::{self, Channel},
    },
    subscriptions::{Following, NewSubscription},
};
use sea_orm::prelude::*;

const HANG_EVERY: usize = 10;
const POLL: Duration = Duration::from_millis(10);

#[derive(Default)]
struct Counts {
    answered: AtomicUsize,
    hanging: AtomicUsize,
}

async fn endpoint(
    State(counts): State<Arc<Counts>>,
    Path(n): Path<usize>,
    Json(body): Json<serde_json::Value>,
) -> String {
    if let Some(challenge) = body["data"]["challenge"].as_str() {
        return challenge.to_owned();
    }
    if n % HANG_EVERY == 0 {
        counts.hanging.fetch_add(1, Relaxed);
        return std::future::pending().await;
    }
    counts.answered.fetch_add(1, Relaxed);
    String::new()
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let mut args = std::env::args().skip(1).filter(|arg| !arg.starts_with("--"));
    let subscribers: usize = args.next().map_or(Ok(10_000), |count| count.parse())?;
    let dir = tempfile::tempdir()?;
    let store = match args.next() {
        Some(url) => Store::open(&url).await?,
        None => Store::open_file(&dir.path().join("catalog.db")).await?,
    };
    let (counts, listener) = (Arc::<Counts>::default(), tokio::net::TcpListener::bind("127.0.0.1:0").await?);
    let base = format!("http://{}", listener.local_addr()?);
    let app = axum::Router::new().route("/{n}", axum::routing::post(endpoint)).with_state(counts.clone());
    tokio::spawn(axum::serve(listener, app).into_future());

    for n in 0..subscribers {
        let (channel, address, following) = (Channel::Webhook, format!("{base}/{n}"), Following::Everything);
        store
            .subscribe(NewSubscription {
                channel,
                address,
                recipient: None,
                following,
                regressions_only: false,
                daily: false,
            })
            .await?;
    }
    let measure = async {
        let unconfirmed = subscription::Entity::find().filter(subscription::Column::State.ne("active"));
        while unconfirmed.clone().count(store.db()).await? > 0 {
            tokio::time::sleep(POLL * 20).await;
        }
        store.import(vec![DumpLine::new("pi-demo", "1.0.0")]).await?;
        let package = package::Entity::find().one(store.db()).await?.expect("it was just imported");
        let write = store.write().await?;
        write.log_withdrawal(&package, Some("Use another.")).await?;
        let start = Instant::now();
        write.commit().await?;
        while counts.answered.load(Relaxed) + counts.hanging.load(Relaxed) < subscribers {
            tokio::time::sleep(POLL).await;
        }
        let (answered, hanging, seconds) =
            (counts.answered.load(Relaxed), counts.hanging.load(Relaxed), start.elapsed().as_secs_f64());
        println!(
            "One change reached {subscribers} subscribers in {seconds:.1} s: {answered} answered and {hanging} hung."
        );
        Ok(())
    };
    let (sender, webhooks) = (store.clone(), Arc::new(Webhooks::new(base.parse()?, true)?));
    tokio::select! {
        measured = measure => measured,
        failed = tokio::spawn(async move { deliver(&sender, webhooks, chrono::Utc::now).await }) => failed?,
    }
}
