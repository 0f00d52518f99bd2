//! The change log as Atom and JSON.

mod atom;

use std::collections::BTreeSet;

use axum::Json;
use piprobe_shared::{PackageName, PackageSpec, UseCase, text};
use piprobe_store::{ChangeFilter, ChangeItem, ChangePage, subscriptions::Following};
use serde::Serialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    App,
    http::{Link, Params, Problem, RequestContext, Result, refuse},
};

/// As many as the largest stack that can be checked.
const MAX_PACKAGES: usize = 500;
const PAGE_SIZE: usize = 100;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(list_changes)).routes(routes!(atom::get_feed))
}

/// Which changes someone wants.
#[derive(Clone, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ChangeSelection {
    /// Only these packages. For a stack, give each member.
    #[param(rename = "package", required = false)]
    pub packages: Vec<String>,
    /// Only packages for this job, and its picks.
    pub use_case: Option<UseCase>,
    /// Only changes for the worse.
    #[param(required = false)]
    pub regressions_only: bool,
}

impl ChangeSelection {
    pub fn from_params(params: &Params) -> Result<Self> {
        Self::new(params.list("package"), params.keyword("use_case")?, params.flag("regressions_only")?)
    }

    /// A package may be given as a pinned source. An invalid name is kept, and matches nothing.
    pub fn new<'a>(
        packages: impl Iterator<Item = &'a str>,
        use_case: Option<UseCase>,
        regressions_only: bool,
    ) -> Result<Self> {
        let name = |given: &str| {
            given.parse::<PackageSpec>().map_or_else(|_| text::one_line(given, 80), |spec| spec.name.to_string())
        };
        let packages = Vec::from_iter(packages.map(name).collect::<BTreeSet<_>>());
        if packages.len() > MAX_PACKAGES {
            return Err(Problem::bad_request(format!("At most {MAX_PACKAGES} packages can be followed together.")));
        }
        Ok(Self { packages, use_case, regressions_only })
    }

    /// A subscription is stricter than a read, since a mistake in it would only mean that no message ever comes.
    pub fn for_subscription(self) -> Result<Self> {
        if self.use_case.is_some() && !self.packages.is_empty() {
            return Err(Problem::bad_request("Follow either packages or a use case, and not both."));
        }
        self.packages.iter().try_for_each(|name| name.parse::<PackageName>().map(drop))?;
        Ok(self)
    }

    /// `path` with the query that asks for these changes.
    pub fn link(&self, path: &str) -> String {
        let link =
            Link::to(path).with_all("package", &self.packages).with("use_case", self.use_case.map_or("", Into::into));
        link.with("regressions_only", if self.regressions_only { "true" } else { "" }).done()
    }

    pub fn following(&self) -> Following {
        match self.use_case {
            Some(use_case) => Following::UseCase(use_case),
            None if self.packages.is_empty() => Following::Everything,
            None => Following::Packages(self.packages.clone()),
        }
    }

    fn filter(self) -> ChangeFilter {
        let Self { packages, use_case, regressions_only } = self;
        ChangeFilter { packages, use_case, regressions_only, include_unannounced: false }
    }
}

#[derive(Serialize, ToSchema)]
struct ChangeList {
    /// Oldest first.
    items: Vec<ChangeItem>,
    /// Null when there are no items. Ask again later with the same cursor: no change is ever skipped.
    next_cursor: Option<String>,
}

/// Read the change log
#[utoipa::path(get, path = "/api/v1/changes", tag = "Changes",
    params(
        ChangeSelection,
        ("include_unannounced" = Option<bool>, Query, description = "Add what is logged and not sent: backfill, re-judgings and flaky runs."),
        ("cursor" = Option<String>, Query, pattern = "^[0-9]{0,18}$", description = "The last `next_cursor` that was not null."),
        ("limit" = Option<u32>, Query, minimum = 1, maximum = 100, description = "How many items to give."),
    ),
    responses((status = 200, description = "The changes after the cursor.", body = ChangeList)))]
async fn list_changes(context: RequestContext) -> Result<Json<ChangeList>> {
    let params = &context.params;
    let filter = ChangeFilter {
        include_unannounced: params.flag("include_unannounced")?,
        ..ChangeSelection::from_params(params)?.filter()
    };
    let cursor = params.get("cursor").unwrap_or("0");
    let after = cursor.parse().ok().filter(|id| *id >= 0);
    let after = after.ok_or_else(|| refuse("cursor", cursor, "a next_cursor from this list"))?;
    let limit = params.limit(PAGE_SIZE, PAGE_SIZE)? as u64;
    let rows = context.app.store.changes(&filter, ChangePage::After(after), limit).await?;
    let items = rows.iter().map(|row| ChangeItem::new(row, &context.origin)).collect();
    Ok(Json(ChangeList { items, next_cursor: rows.last().map(|row| row.id.to_string()) }))
}
