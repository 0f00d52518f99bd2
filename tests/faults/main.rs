//! A catalog is driven through its jobs by real processes, while they are killed, the database crashes, the registry
//! fails and the disk fills. Afterwards it must hold what a quiet run would have.
//!
//! The short form has 100 jobs. The long one:
//!
//! ```sh
//! FAULT_JOBS=1000 cargo test --workspace --test faults -- --nocapture
//! ```

mod audit;
mod cluster;
mod faults;
mod isolation;
mod packages;
#[path = "../catalog/support/mod.rs"]
#[allow(dead_code, unused_macros, reason = "the catalog's tests use the rest")]
mod support;

use std::time::Instant;

use cluster::{Cluster, Role};
use faults::Campaign;
use packages::Packages;
use support::{database::Database, endpoint::Endpoint};

const PI_VERSIONS: [&str; 2] = ["1.11.0", "1.5.0"];
const SHORT_FORM_JOBS: usize = 100;

#[test]
fn three_workers_and_two_sites_on_postgres() {
    let roles = [Role::Site, Role::Site, Role::Worker, Role::Worker, Role::Worker];
    isolation::run("three_workers_and_two_sites_on_postgres", survive(Database::postgres, &roles));
}

#[test]
fn one_serve_on_sqlite() {
    isolation::run("one_serve_on_sqlite", survive(Database::sqlite, &[Role::Everything]));
}

async fn survive(database: fn() -> Database, roles: &[Role]) {
    let jobs =
        std::env::var("FAULT_JOBS").map_or(SHORT_FORM_JOBS, |jobs| jobs.parse().expect("FAULT_JOBS is a number"));
    let (started, endpoint) = (Instant::now(), Endpoint::start().await);
    let mut cluster = Cluster::start(database(), roles).await;
    cluster.subscribe(&endpoint.url("/all")).await;

    let mut packages = Packages::new(jobs / PI_VERSIONS.len());
    packages.publish(&cluster.npm);
    let mut campaign = Campaign::new(jobs);
    campaign.wage(&mut cluster, &mut packages).await;
    cluster.settle(&packages).await;

    audit::reports(&cluster, &packages).await;
    audit::events(&cluster, &packages, &endpoint).await;
    audit::sites(&cluster, &packages).await;
    cluster.stop().await;
    audit::leavings();
    println!("{jobs} jobs in {} s, through {campaign}", started.elapsed().as_secs());
}
