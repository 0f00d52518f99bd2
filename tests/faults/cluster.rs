//! The processes under test, kept running as a service manager would.

use std::{
    fs::File,
    process::{Child, Command},
    time::{Duration, Instant},
};

use chrono::Utc;
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use piprobe_npm_standin::Standin;
use piprobe_store::{
    Store,
    crawl::entity::queue,
    entity::{package, probe, result, subscription},
    subscriptions::{Following, NewSubscription},
};
use sea_orm::prelude::*;

use crate::{
    PI_VERSIONS, isolation,
    packages::{Kind, Packages},
    support::{database::Database, eventually, free_port},
};

/// The longest that the catalog may go without finishing a job once the faults have stopped.
const STALL: Duration = Duration::from_secs(300);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// `serve` with no probing.
    Site,
    /// `worker`, under the database role that cannot write verdicts.
    Worker,
    /// `serve` as it comes.
    Everything,
}

pub struct Member {
    pub role: Role,
    pub address: String,
    process: Option<Child>,
}

impl Member {
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().and_then(|()| process.wait()).unwrap();
        }
    }
}

pub struct Cluster {
    pub npm: Standin,
    pub store: Store,
    pub members: Vec<Member>,
    pub database: Database,
}

impl Cluster {
    pub async fn start(database: Database, roles: &[Role]) -> Self {
        let member = |role: &Role| Member { role: *role, address: format!("127.0.0.1:{}", free_port()), process: None };
        let members = roles.iter().map(member).collect();
        let mut cluster = Self { npm: Standin::start(), store: database.open().await, members, database };
        if cluster.database.is_postgres() {
            assert!(cluster.piprobe().args(["grant-worker", "prober"]).status().unwrap().success());
        }
        cluster.revive();
        cluster
    }

    pub fn piprobe(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_piprobe"));
        command.envs(self.npm.env()).env("PIPROBE_DATABASE_URL", self.database.url());
        command.env("PIPROBE_CACHE_DIR", isolation::cache_dir()).env("PIPROBE_PI_VERSIONS", PI_VERSIONS.join(","));
        command
    }

    /// Starts every member that is not running.
    pub fn revive(&mut self) {
        for index in 0..self.members.len() {
            if self.members[index].process.as_mut().is_none_or(|process| process.try_wait().unwrap().is_some()) {
                self.members[index].process = Some(self.spawn(index));
            }
        }
    }

    fn spawn(&self, index: usize) -> Child {
        let Member { role, address, .. } = &self.members[index];
        let mut command = self.piprobe();
        match role {
            Role::Worker => command.args(["worker", "--workers=1", "--database-url", &self.database.url_as("prober")]),
            Role::Site | Role::Everything => command
                .args(["serve", "--discover", "--starter=off", "--allow-private-webhooks", "--rate-limit=0"])
                .args(["--listen", address, "--feed-schedule=* * * * * *"])
                .args(["--workers", if *role == Role::Site { "0" } else { "3" }]),
        };
        let log = isolation::logs_dir().join(format!("{index}-{role:?}.log"));
        command.env("PIPROBE_DATA_DIR", std::env::temp_dir().join(format!("data-{index}")));
        command.stderr(File::options().create(true).append(true).open(log).unwrap()).spawn().unwrap()
    }

    /// Subscribes a webhook to everything, and waits until it has answered its challenge.
    pub async fn subscribe(&self, address: &str) {
        let new = NewSubscription {
            channel: subscription::Channel::Webhook,
            address: address.to_owned(),
            recipient: None,
            following: Following::Everything,
            regressions_only: false,
            daily: false,
        };
        self.store.subscribe(new).await.unwrap();
        let active = async || {
            self.all::<subscription::Entity>().await.pop().filter(|row| *row.state == subscription::State::Active)
        };
        eventually("the subscription to be active", active).await;
    }

    /// Waits out a connection that a crash of the database has broken.
    pub async fn all<E: EntityTrait>(&self) -> Vec<E::Model> {
        eventually("the database", async || {
            // PostgreSQL shuts down when the disk has no room for its log.
            if self.database.is_postgres() && !self.database.dir.path().join("cluster/postmaster.pid").exists() {
                self.database.start();
            }
            E::find().all(self.store.db()).await.ok()
        })
        .await
    }

    /// Skips the waits before retries, which grow to half an hour. A write may fail, and is then left for next time.
    pub async fn skip_backoffs(&self) {
        let now = || Expr::value(Utc::now());
        let probes = probe::Entity::update_many().col_expr(probe::Column::NotBefore, now());
        let _ = probes.filter(probe::Column::NotBefore.gt(Utc::now())).exec(self.store.db()).await;
        let _ = queue::Entity::update_many().col_expr(queue::Column::DueAt, now()).exec(self.store.db()).await;
    }

    /// Waits until the catalog knows of all that was published, and owes nothing.
    pub async fn settle(&mut self, packages: &Packages) {
        let (mut owed, mut progressed) = (Vec::new(), Instant::now());
        loop {
            self.revive();
            self.skip_backoffs().await;
            let rows = self.all::<package::Entity>().await;
            let known = packages.0.iter().all(|planned| {
                let state =
                    if planned.kind == Kind::Vanishing { package::State::Unpublished } else { package::State::Listed };
                rows.iter().any(|row| {
                    (&row.name, *row.state, row.version.as_deref()) == (&planned.name, state, Some(planned.latest()))
                })
            });
            self.store.plan_probes().await.unwrap();
            let before = std::mem::replace(&mut owed, self.all::<probe::Entity>().await);
            assert_eq!(owed.iter().find(|probe| *probe.state == probe::State::Parked), None);
            // Twice in a row, since one report can owe the next probe.
            if known && owed.is_empty() && before.is_empty() && self.all::<result::Entity>().await.is_empty() {
                return;
            }
            progressed = if owed.len() == before.len() { progressed } else { Instant::now() };
            assert!(progressed.elapsed() < STALL, "stalled; all packages known: {known}; owed: {owed:?}");
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    /// Asks each member to stop, which it must do cleanly.
    pub async fn stop(&mut self) {
        for mut process in self.members.iter_mut().filter_map(|member| member.process.take()) {
            kill(Pid::from_raw(process.id().cast_signed()), Signal::SIGTERM).unwrap();
            let status = eventually("a process to stop", async || process.try_wait().unwrap()).await;
            assert!(status.success(), "{status}");
        }
    }
}
