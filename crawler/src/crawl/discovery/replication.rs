//! The replication service's answers.
//!
//! ```json
//! {"update_seq": 140000009, "doc_count": 4400000}
//! {"results": [{"seq": 140000003, "id": "pi-a", "changes": [{"rev": "7-ab"}], "deleted": true}], "last_seq": 140000003}
//! {"total_rows": 4400000, "rows": [{"id": "pi-a", "value": {"rev": "7-ab"}}]}
//! ```

use piprobe_npm::{Cause, Failure, Request};
use piprobe_shared::{Service, text};
use piprobe_store::crawl::{DiscoveredName, Urgency};
use serde::Deserialize;

use crate::crawl::{
    Crawler,
    json::{self, Object},
    packument,
    settings::under,
};

/// The most that the service gives at once.
pub const PAGE_ROWS: u64 = 10_000;

#[derive(Debug, Default, PartialEq)]
pub struct Row {
    pub id: String,
    /// 0 in the list of names.
    pub seq: u64,
    rev: Option<String>,
    deleted: bool,
}

#[derive(Debug, PartialEq)]
pub struct Page {
    pub rows: Vec<Row>,
    /// The feed's `last_seq`, or the list's `total_rows`.
    pub extent: Option<u64>,
}

impl Row {
    fn parse(row: &Object) -> Option<Self> {
        #[derive(Deserialize)]
        struct Revision {
            rev: String,
        }
        let revision = row.get("value").or_else(|| row.get::<Vec<Revision>>("changes")?.into_iter().next());
        Some(Self {
            id: row.text("id")?,
            seq: row.get("seq").unwrap_or_default(),
            rev: revision.map(|revision| text::one_line(&revision.rev, 100)),
            deleted: row.get("deleted").unwrap_or_default(),
        })
    }

    /// `if_unknown` is how soon to read it when the catalog does not have it.
    pub fn discovered(&self, if_unknown: Option<Urgency>) -> DiscoveredName {
        DiscoveredName {
            name: self.id.clone(),
            rev: self.rev.clone(),
            generation: self.rev.as_deref().and_then(packument::generation).filter(|_| !self.deleted),
            if_unknown: if_unknown.filter(|_| !self.deleted),
        }
    }
}

fn parse_page(answer: &Object) -> Option<Page> {
    let rows = answer.objects("results").or_else(|| answer.objects("rows"))?;
    let extent = answer.get("last_seq").or_else(|| answer.get("total_rows"));
    Some(Page { rows: rows.iter().filter_map(Row::parse).collect(), extent })
}

impl Crawler {
    /// The newest sequence number.
    pub(super) async fn feed_head(&self) -> Result<u64, Failure> {
        let request = self.replication_request(Service::Feed, "", &[])?;
        self.client.call(request, |reply| json::read(reply, |answer| answer.get("update_seq"))).await
    }

    pub(super) async fn replication_page(&self, service: Service, query: &[(&str, String)]) -> Result<Page, Failure> {
        let path = if service == Service::Feed { "_changes" } else { "_all_docs" };
        let request = self.replication_request(service, path, query)?;
        self.client.call(request, |reply| json::read(reply, parse_page)).await
    }

    fn replication_request(&self, service: Service, path: &str, query: &[(&str, String)]) -> Result<Request, Failure> {
        let mut url = under(self.endpoints.replication.as_ref().ok_or(Cause::Off)?, path);
        for (name, value) in query {
            url.query_pairs_mut().append_pair(name, value);
        }
        Ok(Request::new(service, url))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::crawl::json::tests::{any_json, seeded};

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn an_odd_row_does_not_hide_the_next(odd in any_json("id|seq|changes|value|rev|deleted")) {
            let good = json!({"seq": 9, "id": "pi-a", "changes": [{"rev": "7-ab"}]});
            let text = json!({"results": [odd, good], "last_seq": 9}).to_string();
            let page = parse_page(&Object::parse(&text).unwrap()).unwrap();
            let last = page.rows.last().unwrap().discovered(None);
            prop_assert_eq!((last.name.as_str(), last.generation, page.extent), ("pi-a", Some(7), Some(9)));
        }
    }
}
