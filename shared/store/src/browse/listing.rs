//! Following the catalog: every package that changed since a given point, with its verdicts.

use chrono::{DateTime, Utc};
use piprobe_shared::{UseCase, Verdict};
use sea_orm::{ConnectionTrait, DbErr, FromQueryResult, QueryResult, QuerySelect, Statement, prelude::*};

use crate::{
    Digest, Json, Store, Word,
    entity::{
        package::{self, Origin, State},
        readme,
    },
};

/// A place in the order of writes. The default lies before the first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Position {
    pub revision: i64,
    pub id: i64,
}

/// What a list shows of one package.
#[derive(Debug, Clone, PartialEq)]
pub struct Listing {
    pub id: i64,
    pub revision: i64,
    pub name: String,
    pub state: State,
    pub origin: Origin,
    pub hidden: bool,
    pub version: Option<String>,
    pub description: String,
    pub license: Option<String>,
    pub deprecated: Option<String>,
    pub published_at: Option<DateTime<Utc>>,
    pub monthly_downloads: Option<i64>,
    pub earlier_downloads: Option<i64>,
    /// As classified from its words.
    pub use_cases: Vec<UseCase>,
    pub fetch_error: Option<String>,
    /// Of `version` on the headline Pi.
    pub verdict: Verdict,
    pub digest: Option<Digest>,
    /// The verdict of `version` on each Pi that it was probed on.
    pub matrix: Vec<(String, Verdict)>,
    /// Why its probe on the headline Pi was given up.
    pub parked: Option<String>,
}

/// One statement, so that a package and its reports come from the same moment.
const LISTINGS: &str = "
    SELECT p.id, p.revision, p.name, p.state, p.origin, p.hidden, p.version, p.description, p.license, p.deprecated,
        p.published_at, p.monthly_downloads, p.earlier_downloads, p.use_cases, p.fetch_error, r.verdict, r.digest,
        (SELECT string_agg(m.pi_version || ' ' || m.verdict, ',') FROM reports m
            WHERE m.package_id = p.id AND m.version = p.version),
        (SELECT q.error FROM probes q
            WHERE q.package_id = p.id AND q.version = p.version AND q.pi_version = $1 AND q.state = 'parked')
    FROM packages p
    LEFT JOIN reports r ON r.package_id = p.id AND r.version = p.version AND r.pi_version = $1
    WHERE (p.revision, p.id) > ($2, $3)
    ORDER BY p.revision, p.id
    LIMIT $4";

impl Listing {
    fn from_row(row: &QueryResult) -> Result<Self, DbErr> {
        let matrix = row.try_get_by_index::<Option<String>>(17)?.unwrap_or_default();
        let cells = matrix.split(',').filter_map(|cell| cell.split_once(' '));
        Ok(Self {
            id: row.try_get_by_index(0)?,
            revision: row.try_get_by_index(1)?,
            name: row.try_get_by_index(2)?,
            state: *row.try_get_by_index::<Word<_>>(3)?,
            origin: *row.try_get_by_index::<Word<_>>(4)?,
            hidden: row.try_get_by_index(5)?,
            version: row.try_get_by_index(6)?,
            description: row.try_get_by_index(7)?,
            license: row.try_get_by_index(8)?,
            deprecated: row.try_get_by_index(9)?,
            published_at: row.try_get_by_index(10)?,
            monthly_downloads: row.try_get_by_index(11)?,
            earlier_downloads: row.try_get_by_index(12)?,
            use_cases: row.try_get_by_index::<Json<_>>(13)?.0,
            fetch_error: row.try_get_by_index(14)?,
            verdict: row.try_get_by_index::<Option<Word<_>>>(15)?.map_or(Verdict::Pending, |verdict| *verdict),
            digest: row.try_get_by_index::<Option<Json<_>>>(16)?.map(|digest| digest.0),
            matrix: cells.filter_map(|(pi, verdict)| Some((pi.to_owned(), verdict.parse().ok()?))).collect(),
            parked: row.try_get_by_index(18)?,
        })
    }
}

/// The longer texts of a package, which only the search index reads.
#[derive(Debug, Clone, FromQueryResult)]
pub struct SearchText {
    pub id: i64,
    pub keywords: Json<Vec<String>>,
    pub markdown: Option<String>,
}

impl Store {
    /// Packages written after `after`, in the order of writing, hidden ones included.
    pub async fn listings(&self, after: Position, headline_pi: &str, limit: i64) -> anyhow::Result<Vec<Listing>> {
        let values = [headline_pi.into(), after.revision.into(), after.id.into(), limit.into()];
        let statement = Statement::from_sql_and_values(self.db().get_database_backend(), LISTINGS, values);
        Ok(self.db().query_all_raw(statement).await?.iter().map(Listing::from_row).collect::<Result<_, _>>()?)
    }

    pub async fn search_texts(&self, package_ids: &[i64]) -> anyhow::Result<Vec<SearchText>> {
        use package::Column::{Id, Keywords};
        let readme = package::Entity::belongs_to(readme::Entity).from(Id).to(readme::Column::PackageId);
        let query = package::Entity::find().select_only().columns([Id, Keywords]);
        let query = query.column(readme::Column::Markdown).join(sea_orm::JoinType::LeftJoin, readme.into());
        Ok(query.filter(Id.is_in(package_ids.iter().copied())).into_model().all(self.db()).await?)
    }
}
