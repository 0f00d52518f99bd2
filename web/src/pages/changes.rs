//! The change log, newest first.

use axum::response::Response;
use piprobe_shared::{PackageName, text};
use piprobe_store::{ChangeFilter, ChangePage, subscriptions::Following};

use crate::{
    http::{Link, RequestContext, Result},
    ui::{Html, Page, follow_link, join, lists, parts::*, subscribe_button},
};

const PAGE_SIZE: usize = 40;
const VIEWS: [(&str, &str); 3] =
    [("", "Changes"), ("regressions", "Regressions only"), ("all", "With first verdicts and re-judgings")];

pub async fn show_changes(context: RequestContext) -> Result<Response> {
    let params = &context.params;
    let names: Vec<PackageName> = params.list("package").map(str::parse).collect::<Result<_, _>>()?;
    let view = params.get("show").unwrap_or_default();
    let filter = ChangeFilter {
        packages: names.iter().map(PackageName::to_string).collect(),
        use_case: params.keyword("use_case")?,
        regressions_only: view == "regressions",
        include_unannounced: view == "all",
    };
    let before = params.parsed("before", "the number of a change")?;
    let page = ChangePage::Before(before.unwrap_or(i64::MAX));
    let mut entries = context.app.store.changes(&filter, page, PAGE_SIZE as u64 + 1).await?;
    let older = (entries.len() > PAGE_SIZE).then(|| entries[PAGE_SIZE - 1].id);
    entries.truncate(PAGE_SIZE);

    let (follow, subject) = match filter.use_case {
        _ if !names.is_empty() => (Following::Packages(filter.packages.clone()), text::list(&filter.packages, 4)),
        Some(use_case) => (Following::UseCase(use_case), format!("packages for “{}”", use_case.label())),
        None => (Following::Everything, "every package".to_owned()),
    };
    let lead = format!("What changed in the verdict or the behaviour of {subject}, and why.");
    let here = |view: &str| -> Link { follow_link("/changes", &follow).with("show", view) };
    let tabs: Html = VIEWS.iter().map(|&(value, label)| tab(here(value).done(), label, value == view)).collect();
    let list = if entries.is_empty() {
        let why = "An entry is made when a release of a package, of a dependency or of Pi changes what a probe sees.";
        empty("Nothing has changed yet", why, Html::default())
    } else {
        lists::changes(&entries)
    };
    let newest = before.map(|_| (here(view).done(), "Newest"));
    let older = older.map(|id| (here(view).with("before", &id.to_string()).done(), "Older"));
    let actions =
        [button_link(&follow_link("/feeds/changes.atom", &follow).done(), "Atom feed"), subscribe_button(&follow)];
    let body = markup! {
        <div class="stack">
            {page_heading("Changes", &lead, join(actions))}
            <nav class="tabs" aria-label="Which changes">{tabs}</nav>
            {list}
            {pager(newest, "", older)}
        </div>
    };
    Ok(Page { follow: Some(follow), ..Page::new("Changes", &lead, body) }.respond(&context))
}
