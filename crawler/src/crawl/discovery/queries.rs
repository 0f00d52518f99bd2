//! Choosing narrower searches, to reach the packages that rank below the window of the plain one. No I/O.

use std::{cmp::Reverse, collections::HashMap};

use piprobe_store::crawl::{SearchTerms, entity::search};

use crate::crawl::KEYWORD;

/// Search refuses a longer text.
const MAX_TEXT_CHARS: usize = 64;
/// The last `from` that search honours. Past it, search gives page one again.
pub const LAST_FROM: i64 = 5000;
pub const PAGE_ROWS: i64 = 250;

pub fn plain() -> String {
    format!("keywords:{KEYWORD}")
}

/// How many packages in the catalog each narrower search would find.
#[derive(Debug, Default)]
pub struct QueryPlanner {
    pub with_keyword: u64,
    finds: HashMap<String, u64>,
}

impl QueryPlanner {
    pub fn add(&mut self, package: SearchTerms) {
        if !package.keywords.iter().any(|keyword| keyword == KEYWORD) {
            return;
        }
        self.with_keyword += 1;
        // A comma means "and"; a space, a plus or a leading minus would change the query's meaning.
        let usable = |word: &&String| !word.contains([' ', ',', '+', ':']) && !word.starts_with('-');
        let keywords = package.keywords.iter().filter(usable).filter(|keyword| *keyword != KEYWORD);
        let by_keyword = keywords.map(|keyword| format!("{},{keyword}", plain()));
        let by_maintainer = package.maintainers.iter().filter(usable).map(|user| {
            Some(format!("{} maintainer:{user}", plain()))
                .filter(|text| fits(text))
                .unwrap_or(format!("maintainer:{user}"))
        });
        for text in by_keyword.chain(by_maintainer).filter(|text| fits(text)) {
            *self.finds.entry(text).or_default() += 1;
        }
    }

    /// Every narrower search, in the order to ask: those that show a page or more, since they also bring download
    /// counts cheaply; then those never asked, largest first; then those asked longest ago.
    pub fn queries(mut self, asked: &HashMap<String, search::Model>) -> Vec<String> {
        let prefix = format!("{},", plain());
        let overflowing = asked.values().filter(|search| search.total > LAST_FROM + PAGE_ROWS);
        let mut common: Vec<_> = overflowing.filter_map(|search| search.text.strip_prefix(&prefix)).collect();
        common.retain(|keywords| !keywords.contains(','));
        common.sort_unstable();
        for (place, first) in common.iter().enumerate() {
            let pairs = common[place + 1..].iter().map(|second| format!("{prefix}{first},{second}"));
            self.finds.extend(pairs.filter(|text| fits(text)).map(|text| (text, PAGE_ROWS.unsigned_abs())));
        }

        let mut queries: Vec<_> = self.finds.into_iter().collect();
        queries.sort_by_cached_key(|(text, finds)| {
            let asked_at = asked.get(text).filter(|_| *finds < PAGE_ROWS.unsigned_abs()).map(|search| search.asked_at);
            (asked_at, Reverse(*finds), text.clone())
        });
        queries.into_iter().map(|(text, _)| text).collect()
    }
}

fn fits(text: &str) -> bool {
    text.encode_utf16().count() <= MAX_TEXT_CHARS
}

#[cfg(test)]
mod tests {
    use super::*;

    fn planner(packages: &[(&[&str], &str)]) -> QueryPlanner {
        let mut planner = QueryPlanner::default();
        for (keywords, user) in packages {
            let keywords = keywords.iter().chain([&KEYWORD]).map(|keyword| keyword.to_string()).collect();
            planner.add(SearchTerms { keywords, maintainers: vec![user.to_string()] });
        }
        planner
    }

    fn asked(texts: &[&str], total: i64) -> HashMap<String, search::Model> {
        let row = |text: &&str| search::Model {
            text: text.to_string(),
            asked_at: chrono::Utc::now(),
            total,
            resume_from: None,
        };
        texts.iter().map(|text| (text.to_string(), row(text))).collect()
    }

    #[test]
    fn larger_searches_come_first_and_those_asked_before_last() {
        let long_name = "m".repeat(34);
        let planner =
            planner(&[(&["mcp", "two words", "-x"], "ann"), (&["mcp", "git"], "ann"), (&["git"], &long_name)]);
        let queries = planner.queries(&asked(&["keywords:pi-package,git"], 2));
        let by_long_name = format!("maintainer:{long_name}");
        let expected =
            ["keywords:pi-package maintainer:ann", "keywords:pi-package,mcp", &by_long_name, "keywords:pi-package,git"];
        assert_eq!(queries, expected);
    }

    #[test]
    fn keywords_that_overflow_the_window_are_paired() {
        let queries = planner(&[]).queries(&asked(&["keywords:pi-package,pi", "keywords:pi-package,ai"], 6000));
        assert_eq!(queries, ["keywords:pi-package,ai,pi"]);
    }
}
