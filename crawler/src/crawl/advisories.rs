//! Security advisories for each package's resolved tree, from the registry's bulk endpoint.
//!
//! ```json
//! {"left-pad": [{"title": "…", "severity": "high", "vulnerable_versions": "<1.0.1", "url": "https://…"}]}
//! ```

use std::collections::{BTreeMap, BTreeSet, HashMap};

use nodejs_semver::{Range, Version};
use piprobe_npm::Request;
use piprobe_shared::{Service, text};
use piprobe_store::{
    crawl::{Audited, Stage},
    entity::package::Advisory,
};
use serde_json::json;

use super::{
    Crawler, Health,
    json::{self, Object},
    packument::web_address,
    progress::ProgressTracker,
    settings::{Switch, under},
};

/// The revision and id of the last package that was checked.
const CURSOR: &str = "advisories";
const PACKAGES_PER_STEP: u64 = 250;
/// npm's own client sends a large project's tree at once, which is about this many.
const NAMES_PER_REQUEST: usize = 1500;
const MAX_ADVISORIES: usize = 200;
const SEVERITIES: [&str; 5] = ["critical", "high", "moderate", "low", "info"];

/// Advisories by package name, with `version` still blank.
type Findings = HashMap<String, Vec<(Range, Advisory)>>;

impl Crawler {
    /// Checks the packages that have changed or been probed since the last check.
    pub(super) async fn check_advisories(&self) -> anyhow::Result<Health> {
        if self.settings.advisories == Switch::Off {
            return Ok(Health::Worked);
        }
        let cursor = self.store.crawl_state(CURSOR).await?.unwrap_or_default();
        let owed = self.store.count_audits_after(cursor).await?;
        if owed == 0 {
            return Ok(Health::Worked);
        }
        let job = self.with_progress(Stage::Advisories, async |tracker| self.audit_from(cursor, owed, tracker).await);
        self.record_health(Service::Advisories, job.await).await
    }

    /// Has every package checked again, since advisories appear for trees that have not changed.
    pub(super) async fn expire_advisories(&self) -> anyhow::Result<()> {
        self.store.set_crawl_state(CURSOR, None::<&()>).await
    }

    async fn audit_from(
        &self,
        mut cursor: (i64, i64),
        owed: u64,
        tracker: &mut ProgressTracker<'_>,
    ) -> anyhow::Result<()> {
        loop {
            let packages = self.store.audit_after(cursor, PACKAGES_PER_STEP).await?;
            let Some(last) = packages.last() else { return Ok(()) };
            cursor = (last.revision, last.id);
            let findings = self.ask_advisories(&packages).await?;

            let write = self.store.write().await?;
            for package in &packages {
                let advisories = affecting(package, &findings);
                if advisories != package.advisories {
                    write.set_advisories(package.id, advisories).await?;
                }
            }
            write.set_crawl_state(CURSOR, &cursor).await?;
            write.commit().await?;
            let steps = packages.len() as u64;
            tracker.advance(steps, owed.saturating_sub(tracker.done() + steps)).await?;
        }
    }

    async fn ask_advisories(&self, packages: &[Audited]) -> anyhow::Result<Findings> {
        let mut versions = BTreeMap::<_, BTreeSet<_>>::new();
        for member in packages.iter().flat_map(|package| &package.tree) {
            // One version that is not a version fails the whole request.
            if self.client.is_public(&member.name) && semver::Version::parse(&member.version).is_ok() {
                versions.entry(&member.name).or_default().insert(&member.version);
            }
        }
        let url = under(self.client.registries.default_url(), "-/npm/v1/security/advisories/bulk");
        let mut findings = Findings::new();
        for part in Vec::from_iter(versions).chunks(NAMES_PER_REQUEST) {
            let body = Some(json!(part.iter().cloned().collect::<BTreeMap<_, _>>()));
            let request = Request { body, ..Request::new(Service::Advisories, url.clone()) };
            findings.extend(self.client.call(request, |reply| json::read(reply, parse)).await?);
        }
        Ok(findings)
    }
}

fn parse(answer: &Object) -> Option<Findings> {
    let advisory = |name: &str, found: &Object| {
        let vulnerable_versions = found.text("vulnerable_versions")?;
        let range = Range::parse(&vulnerable_versions).ok()?;
        let advisory = Advisory {
            package: name.to_owned(),
            version: String::new(),
            title: text::one_line(&found.text("title").unwrap_or_default(), 300),
            severity: found.text("severity").filter(|word| SEVERITIES.contains(&&**word)).unwrap_or("info".to_owned()),
            url: found.text("url").as_deref().and_then(web_address).map(String::from),
            vulnerable_versions: text::one_line(&vulnerable_versions, 200),
        };
        Some((range, advisory))
    };
    // An error in the form of an object must not read as "no findings".
    let of_name = |name: &str| {
        let found = answer.objects(name)?;
        Some((name.to_owned(), found.iter().filter_map(|found| advisory(name, found)).collect()))
    };
    answer.keys().map(of_name).collect()
}

/// The advisories that hold for the very versions in a package's tree, worst first.
fn affecting(package: &Audited, findings: &Findings) -> Vec<Advisory> {
    let mut advisories = Vec::new();
    for member in &package.tree {
        let (Some(found), Ok(version)) = (findings.get(&member.name), Version::parse(&member.version)) else {
            continue;
        };
        let holding = found.iter().filter(|(range, _)| range.satisfies_with_prerelease(&version, true));
        advisories.extend(holding.map(|(_, found)| Advisory { version: member.version.clone(), ..found.clone() }));
    }
    advisories.sort_by_cached_key(|found| {
        let rank = SEVERITIES.iter().position(|severity| *severity == found.severity);
        (rank, found.package.clone(), found.version.clone(), found.url.clone(), found.title.clone())
    });
    advisories.dedup();
    advisories.truncate(MAX_ADVISORIES);
    advisories
}
