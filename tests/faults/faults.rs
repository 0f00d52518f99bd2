//! The faults, and when they strike.

use std::{
    collections::BTreeMap,
    fmt,
    fs::{self, File},
    io::{self, Write},
    time::{Duration, Instant},
};

use piprobe_npm_standin::Fault as Answer;
use piprobe_store::entity::{probe, report};
use tokio::time::sleep;

use crate::{
    PI_VERSIONS,
    cluster::{Cluster, Role},
    isolation,
    packages::{self, Packages},
    support::eventually,
};

/// How long the registry, the database or the disk stays at fault.
const OUTAGE: Duration = Duration::from_secs(3);
/// The next fault comes after a share of the jobs, or after this long.
const LONGEST_CALM: Duration = Duration::from_secs(60);
const JOBS_PER_ROUND: usize = 500;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Registry429,
    Registry500,
    RegistryGarbage,
    KillWorker,
    KillSite,
    KillAll,
    DatabaseCrash,
    DiskFull,
}

const ROUND: [Fault; 11] = [
    Fault::Registry500,
    Fault::KillWorker,
    Fault::DiskFull,
    Fault::RegistryGarbage,
    Fault::DatabaseCrash,
    Fault::KillSite,
    Fault::Registry429,
    Fault::KillAll,
    Fault::Registry500,
    Fault::DiskFull,
    Fault::KillSite,
];

pub struct Campaign {
    jobs: usize,
    struck: BTreeMap<Fault, usize>,
}

impl Campaign {
    pub fn new(jobs: usize) -> Self {
        Self { jobs, struck: BTreeMap::new() }
    }

    /// Spreads the faults over the jobs. Between them, packages that have their reports release again or vanish.
    pub async fn wage(&mut self, cluster: &mut Cluster, packages: &mut Packages) {
        let faults = ROUND.repeat(self.jobs.div_ceil(JOBS_PER_ROUND));
        for (turn, fault) in faults.iter().enumerate() {
            let (due_after, calm) = (self.jobs * turn / faults.len(), Instant::now());
            while advance(cluster, packages).await < due_after && calm.elapsed() < LONGEST_CALM {
                sleep(Duration::from_millis(100)).await;
            }
            let times = self.struck.entry(*fault).or_default();
            strike(*fault, *times, cluster).await;
            *times += 1;
            cluster.skip_backoffs().await;
        }
        while packages.waiting().next().is_some() {
            cluster.skip_backoffs().await;
            let reports = advance(cluster, packages).await;
            let progressed = async || advance(cluster, packages).await > reports || packages.waiting().next().is_none();
            wait_for("the first releases to be probed", progressed).await;
        }
    }
}

impl fmt::Display for Campaign {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} faults: {:?}", self.struck.values().sum::<usize>(), self.struck)
    }
}

async fn wait_for(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    eventually(what, async || holds().await.then_some(())).await;
}

/// Keeps the processes running and the registry moving, and counts the reports.
async fn advance(cluster: &mut Cluster, packages: &mut Packages) -> usize {
    cluster.revive();
    let reports = cluster.all::<report::Entity>().await;
    for planned in packages.waiting() {
        let Ok(rows) = cluster.store.packages_named(&[&planned.name]).await else { continue };
        if reports.iter().filter(|report| rows.iter().any(|row| row.id == report.package_id)).count()
            == PI_VERSIONS.len()
        {
            packages::move_on(planned, &cluster.npm);
        }
    }
    reports.len()
}

/// `times` is how often this fault has struck before.
async fn strike(fault: Fault, times: usize, cluster: &mut Cluster) {
    println!("{} {fault:?}", chrono::Utc::now().format("%T%.3f"));
    match fault {
        Fault::Registry429 => answer(cluster, Answer::TooManyRequests(None), times).await,
        Fault::Registry500 => answer(cluster, Answer::Status(500), times).await,
        Fault::RegistryGarbage => answer(cluster, Answer::Garbage, times).await,
        Fault::KillWorker => kill_one(cluster, Role::Worker, times).await,
        Fault::KillSite => kill_one(cluster, Role::Site, times).await,
        Fault::DatabaseCrash if cluster.database.is_postgres() => {
            cluster.database.crash();
            sleep(OUTAGE).await;
            cluster.database.start();
        }
        // SQLite lives in the process.
        Fault::KillAll | Fault::DatabaseCrash => {
            spare_the_unlucky(cluster).await;
            cluster.members.iter_mut().for_each(|member| member.kill());
            wait_for("the sandboxes to die with their workers", async || isolation::other_processes().is_empty()).await;
        }
        Fault::DiskFull => fill_disk().await,
    }
    cluster.revive();
}

/// Every request fails or, every other time, each third one does, so that work fails in its middle.
async fn answer(cluster: &Cluster, answer: Answer, times: usize) {
    cluster.npm.inject(answer.on("").every(if times.is_multiple_of(2) { 1 } else { 3 }));
    sleep(OUTAGE).await;
    cluster.npm.clear_faults();
}

async fn kill_one(cluster: &mut Cluster, role: Role, times: usize) {
    spare_the_unlucky(cluster).await;
    let mut members: Vec<_> =
        cluster.members.iter_mut().filter(|m| [role, Role::Everything].contains(&m.role)).collect();
    let chosen = times % members.len();
    members[chosen].kill();
}

/// A probe that sees three workers die is rightly parked, so no kill may be its third.
async fn spare_the_unlucky(cluster: &mut Cluster) {
    let safe = async || {
        cluster.revive();
        cluster.all::<probe::Entity>().await.iter().all(|probe| probe.starts < 2)
    };
    wait_for("a probe that has seen two deaths", safe).await;
}

/// The database, the index, the cache and the temporary folder are all on this disk.
async fn fill_disk() {
    let path = std::env::temp_dir().join("filler");
    let (mut filler, mut until, block) = (File::create(&path).unwrap(), None, vec![0; 1 << 20]);
    // Again and again, since finished probes free their folders.
    while until.is_none_or(|until| Instant::now() < until) {
        let refusal = std::iter::repeat_with(|| filler.write_all(&block)).find_map(Result::err);
        assert_eq!(refusal.unwrap().kind(), io::ErrorKind::StorageFull);
        until.get_or_insert(Instant::now() + OUTAGE);
        sleep(Duration::from_millis(100)).await;
    }
    drop(filler);
    fs::remove_file(path).unwrap();
}
