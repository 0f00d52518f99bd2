//! Real databases and servers for the tests, and builders for what goes into them.

pub mod app;
pub mod catalog;
pub mod database;
pub mod endpoint;
pub mod reports;
pub mod smtp;

use std::time::{Duration, Instant};

/// Long enough for a real probe on a machine that is doing much else.
const PATIENCE: Duration = Duration::from_secs(300);

/// Runs each named `async fn(Database)` as two tests, one for each database.
macro_rules! on_both_databases {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn sqlite() {
                super::$name(crate::support::database::Database::sqlite()).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn postgres() {
                super::$name(crate::support::database::Database::postgres()).await;
            }
        }
    )*};
}

/// Asks until there is an answer.
pub async fn eventually<T>(what: &str, mut ask: impl AsyncFnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(answer) = ask().await {
            return answer;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}
