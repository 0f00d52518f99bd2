//! Everything that is stored about one package, read in one statement.
//!
//! A round trip to the database costs more than all the rest of a page, so each child table comes back as one JSON
//! array in a column of the package's row. That also makes all of it the state of one moment.

use std::sync::LazyLock;

use chrono::NaiveDate;
use piprobe_shared::Verdict;
use sea_orm::{ConnectionTrait, FromQueryResult, QueryResult, Statement};
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, Error},
};

use super::Listing;
use crate::{
    Digest, Release, Store,
    entity::{package, probe},
};

/// Half a year of daily figures is as much as a small chart can show.
const DOWNLOAD_DAYS: usize = 183;

/// The parts that most callers do without.
#[derive(Debug, Clone, Copy, Default)]
pub struct Extras {
    pub downloads: bool,
    pub readme: bool,
}

#[derive(Debug, Clone)]
pub struct PackageRecords {
    pub package: package::Model,
    pub versions: Vec<Release>,
    pub reports: Vec<ReportRecord>,
    pub probes: Vec<ProbeRecord>,
    /// Monthly totals by day, oldest first.
    pub downloads: Vec<(NaiveDate, i64)>,
    pub readme: Option<String>,
}

// These two and `Release` are read from arrays, so their fields are in the order of the columns in `statement`.

#[derive(Debug, Clone, Deserialize)]
pub struct ReportRecord {
    pub id: i64,
    pub version: String,
    pub pi_version: String,
    pub verdict: Verdict,
    #[serde(deserialize_with = "json_text")]
    pub digest: Digest,
}

#[derive(Debug, Clone, Deserialize)]
pub struct ProbeRecord {
    pub version: String,
    pub pi_version: String,
    pub reason: probe::Reason,
    pub state: probe::State,
    pub error: Option<String>,
}

fn json_text<'de, D: Deserializer<'de>>(text: D) -> Result<Digest, D::Error> {
    serde_json::from_str(&String::deserialize(text)?).map_err(D::Error::custom)
}

/// `gather` and `array` are the database's own JSON functions, and `boolean` makes a column a JSON boolean.
fn statement(gather: &str, array: &str, boolean: fn(&str) -> String) -> String {
    let rows = |columns: &str, from: &str| format!("(SELECT CAST({gather}({array}({columns})) AS TEXT) FROM {from})");
    let flags = ["c.provenance", "c.removed"].map(boolean).join(", ");
    let versions =
        rows(&format!("c.version, c.published_at, c.deprecated, {flags}"), "versions c WHERE c.package_id = p.id");
    let reports = rows("c.id, c.version, c.pi_version, c.verdict, c.digest", "reports c WHERE c.package_id = p.id");
    let probes = rows("c.version, c.pi_version, c.reason, c.state, c.error", "probes c WHERE c.package_id = p.id");
    let days =
        format!("SELECT day, monthly FROM downloads WHERE package_id = p.id ORDER BY day DESC LIMIT {DOWNLOAD_DAYS}");
    let downloads = rows("c.day, c.monthly", &format!("({days}) c"));
    format!(
        "SELECT p.*, {versions} AS versions, {reports} AS reports, {probes} AS probes,
            CASE WHEN $1 THEN {downloads} END AS downloads,
            CASE WHEN $2 THEN (SELECT markdown FROM readmes WHERE package_id = p.id) END AS readme
        FROM packages p WHERE p.name = $3 AND NOT p.hidden"
    )
}

static ON_SQLITE: LazyLock<String> = LazyLock::new(|| {
    statement("json_group_array", "json_array", |column| format!("json(iif({column}, 'true', 'false'))"))
});
static ON_POSTGRES: LazyLock<String> = LazyLock::new(|| statement("json_agg", "json_build_array", str::to_owned));

fn children<T: DeserializeOwned>(row: &QueryResult, column: &str) -> anyhow::Result<Vec<T>> {
    let Some(json) = row.try_get::<Option<String>>("", column)? else { return Ok(Vec::new()) };
    Ok(serde_json::from_str(&json)?)
}

impl Store {
    /// None for a package that is unknown or hidden.
    pub async fn package_records(&self, name: &str, extras: Extras) -> anyhow::Result<Option<PackageRecords>> {
        let sql = if self.is_postgres() { &*ON_POSTGRES } else { &*ON_SQLITE };
        let values = [extras.downloads.into(), extras.readme.into(), name.into()];
        let statement = Statement::from_sql_and_values(self.db().get_database_backend(), sql, values);
        let Some(row) = self.db().query_one_raw(statement).await? else { return Ok(None) };
        let mut downloads = children(&row, "downloads")?;
        downloads.sort_unstable();
        Ok(Some(PackageRecords {
            package: package::Model::from_query_result(&row, "")?,
            versions: children(&row, "versions")?,
            reports: children(&row, "reports")?,
            probes: children(&row, "probes")?,
            downloads,
            readme: row.try_get("", "readme")?,
        }))
    }
}

impl PackageRecords {
    pub fn report(&self, version: &str, pi: &str) -> Option<&ReportRecord> {
        self.reports.iter().find(|report| report.version == version && report.pi_version == pi)
    }

    pub fn probe(&self, version: &str, pi: &str) -> Option<&ProbeRecord> {
        self.probes.iter().find(|probe| probe.version == version && probe.pi_version == pi)
    }

    /// The package as a list would show it if `version` were its latest and `pi` the headline.
    pub fn listing(&self, version: Option<&str>, pi: &str) -> Listing {
        let package = &self.package;
        let release = self.versions.iter().find(|release| Some(release.version.as_str()) == version);
        let (published_at, deprecated) = match release {
            Some(release) if package.version.as_deref() != version => (release.published_at, &release.deprecated),
            _ => (package.published_at, &package.deprecated),
        };
        let report = version.and_then(|version| self.report(version, pi));
        let probe = version.and_then(|version| self.probe(version, pi));
        let of_version = self.reports.iter().filter(|report| Some(report.version.as_str()) == version);
        Listing {
            id: package.id,
            revision: package.revision,
            name: package.name.clone(),
            state: *package.state,
            origin: *package.origin,
            hidden: package.hidden,
            version: version.map(str::to_owned),
            description: package.description.clone(),
            license: package.license.clone(),
            deprecated: deprecated.clone(),
            published_at,
            monthly_downloads: package.monthly_downloads,
            earlier_downloads: package.earlier_downloads,
            use_cases: package.use_cases.0.clone(),
            fetch_error: package.fetch_error.clone(),
            verdict: report.map_or(Verdict::Pending, |report| report.verdict),
            digest: report.map(|report| report.digest.clone()),
            matrix: of_version.map(|report| (report.pi_version.clone(), report.verdict)).collect(),
            parked: probe.filter(|probe| probe.state == probe::State::Parked).and_then(|probe| probe.error.clone()),
        }
    }
}
