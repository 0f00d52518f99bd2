//! A search, read from a query string and written back to one.

use axum::http::StatusCode;
use strum::VariantArray;

use crate::{
    catalog::{Facet, IndexedSnapshot, Query, Sort},
    http::{Link, Params, Problem, RequestContext, Result, one_of, refuse},
};

pub const MAX_LIMIT: usize = 100;
pub const MAX_QUERY_CHARS: usize = 1000;
/// Each chosen value costs a pass over the catalog.
const MAX_FILTERS: usize = 100;

impl RequestContext {
    pub async fn indexed_for(&self, query: &Query) -> Result<IndexedSnapshot> {
        let unready =
            || Problem::new(StatusCode::SERVICE_UNAVAILABLE, "The search index is being built. Try again soon.");
        self.app.catalog.indexed_for(query).await.ok_or_else(unready)
    }
}

impl Query {
    pub fn from_params(params: &Params, default_limit: usize) -> Result<Self> {
        let text = params.verbatim("q").unwrap_or_default();
        if text.chars().nth(MAX_QUERY_CHARS).is_some() {
            return Err(Problem::bad_request("The search is longer than 1,000 characters. Use a few words."));
        }
        let mut filter = Vec::new();
        for &facet in Facet::VARIANTS {
            for value in params.list(facet.into()) {
                let known = facet.fixed_values();
                if !known.is_empty() && known.iter().all(|(known, _)| *known != value) {
                    return Err(refuse(facet.into(), value, &one_of(known.iter().map(|(known, _)| known))));
                }
                if filter.len() == MAX_FILTERS {
                    return Err(Problem::bad_request("A search takes at most 100 filters."));
                }
                filter.extend(Some((facet, value.to_owned())).filter(|choice| !filter.contains(choice)));
            }
        }
        Ok(Self {
            text: text.trim().to_owned(),
            filter,
            sort: params.keyword("sort")?.unwrap_or(Sort::Relevance),
            limit: params.limit(default_limit, MAX_LIMIT)?,
            after: params.parsed("cursor", "the next_cursor of an earlier page")?,
        })
    }

    pub fn has(&self, facet: Facet, value: &str) -> bool {
        self.filter.iter().any(|(chosen, with)| *chosen == facet && with == value)
    }

    /// The first page of this search in the order `sort`, with one choice turned on or off.
    pub fn link(&self, sort: Sort, toggled: Option<(Facet, &str)>) -> Link {
        let chosen = self.filter.iter().map(|(facet, value)| (*facet, value.as_str()));
        let added = toggled.filter(|&(facet, value)| !self.has(facet, value));
        let link = Link::to("/packages").with("q", &self.text);
        let choices = chosen.filter(|choice| Some(*choice) != toggled).chain(added);
        let link = choices.fold(link, |link, (facet, value)| link.with(facet.into(), value));
        link.with("sort", if sort == Sort::Relevance { "" } else { sort.into() })
    }
}
