//! The frame around every page: its head, the header with search, and the footer.

use axum::response::{self, IntoResponse, Response};
use piprobe_shared::text;
use piprobe_store::subscriptions::Following;

use super::{Html, each, maybe, parts::button_link, when};
use crate::{
    catalog::{Query, Sort},
    http::{Link, RequestContext, asset_url},
    query::search::MAX_QUERY_CHARS,
};

const SECTIONS: [(&str, &str); 5] = [
    ("/packages", "Packages"),
    ("/stack", "Stack"),
    ("/changes", "Changes"),
    ("/verdicts", "Verdicts"),
    ("/api/docs", "API"),
];
const FOOTER: [(&str, &str); 6] = [
    ("/verdicts", "How verdicts are made"),
    ("/pi", "Pi versions"),
    ("/compare", "Compare"),
    ("/status", "Status"),
    ("/api/docs", "API"),
    ("/feeds/changes.atom", "Atom feed"),
];

/// `path` with the query that asks for these changes.
pub fn follow_link(path: &str, following: &Following) -> Link {
    match following {
        Following::Everything => Link::to(path),
        Following::UseCase(use_case) => Link::to(path).with("use_case", use_case.into()),
        Following::Packages(names) => Link::to(path).with_all("package", names),
    }
}

pub fn subscribe_button(following: &Following) -> Html {
    button_link(&follow_link("/subscribe", following).done(), "Subscribe to changes")
}

#[derive(Default)]
pub struct Page<'a> {
    /// Empty for the home page.
    pub title: String,
    pub description: String,
    pub body: Html,
    /// Shown above the body, with a search field that takes the place of the header's.
    pub hero: Option<Html>,
    /// The search that the header's field holds.
    pub search: Option<&'a Query>,
    /// What its feed is about.
    pub follow: Option<Following>,
    /// Whether the script should look for news, because something on the page is pending.
    pub is_waiting: bool,
    /// Whether search engines should leave it out.
    pub is_unlisted: bool,
}

impl Page<'_> {
    pub fn new(title: &str, description: &str, body: Html) -> Self {
        Self { title: title.to_owned(), description: description.to_owned(), body, ..Self::default() }
    }

    pub fn respond(self, context: &RequestContext) -> Response {
        response::Html(self.render(Some(context))).into_response()
    }

    pub fn render(self, context: Option<&RequestContext>) -> String {
        let head = self.head(context);
        let header =
            header(context.map_or("", |context| &context.path), when(self.hero.is_none(), || search_form(self.search)));
        let page = markup! {
            <!DOCTYPE html>
            <html lang="en">
                {head}
                <body>
                    {header}
                    <main id="main">
                        {self.hero.unwrap_or_default()}
                        <div id="content" data-waiting=self.is_waiting>{self.body}</div>
                    </main>
                    {footer()}
                </body>
            </html>
        };
        // Escaping leaves control characters and direction overrides, which could make a name read as another.
        text::printable(&page.into_string())
    }

    fn head(&self, context: Option<&RequestContext>) -> Html {
        let title = match self.title.as_str() {
            "" => "piprobe: what Pi packages really do".to_owned(),
            title => format!("{} · piprobe", text::one_line(title, 240)),
        };
        let description = text::one_line(&self.description, 300);
        let graph = context.into_iter().flat_map(|context| {
            [
                ("og:type", "website".to_owned()),
                ("og:site_name", "piprobe".to_owned()),
                ("og:title", title.clone()),
                ("og:description", description.clone()),
                ("og:url", format!("{}{}", context.origin, context.path)),
                ("og:image", format!("{}{}", context.origin, asset_url("social.png"))),
            ]
        });
        let graph = each(graph, |(property, content)| {
            use leptos::prelude::CustomAttribute;
            Html::of(leptos::html::meta().content(content).attr("property", property))
        });
        let canonical = match context.filter(|_| !self.is_unlisted) {
            Some(context) => markup! { <link rel="canonical" href=format!("{}{}", context.origin, context.path) /> },
            None => markup! { <meta name="robots" content="noindex" /> },
        };
        let feed = maybe(self.follow.as_ref(), |follow| {
            let feed = follow_link("/feeds/changes.atom", follow).done();
            markup! { <link rel="alternate" type="application/atom+xml" title="Verdict changes" href=feed /> }
        });
        markup! {
            <head>
                <meta charset="utf-8" />
                <meta name="viewport" content="width=device-width, initial-scale=1" />
                <title>{title}</title>
                <meta name="description" content=description />
                {graph}
                {canonical}
                {feed}
                <link rel="icon" href=asset_url("icon.svg") />
                <link rel="stylesheet" href=asset_url("site.css") />
                <script src=asset_url("site.js")></script>
            </head>
        }
    }
}

fn header(path: &str, search: Html) -> Html {
    let sections = each(SECTIONS, |(href, label)| {
        markup! { <a href=href aria-current=(path == href).then_some("page")>{label}</a> }
    });
    markup! {
        <header class="masthead">
            <a class="skip" href="#main">"Skip to content"</a>
            <a class="brand" href="/"><img src=asset_url("icon.svg") alt="" width="24" height="24" />"piprobe"</a>
            {search}
            <nav aria-label="Site">{sections}</nav>
            <button class="theme scripted" type="button" aria-label="Switch between light and dark"></button>
            <p id="announcer" class="unseen" role="status"></p>
        </header>
    }
}

/// A search keeps its filters and order when its words change.
pub fn search_form(query: Option<&Query>) -> Html {
    let kept = query.into_iter().flat_map(|query| {
        let sort = (query.sort != Sort::Relevance).then(|| ("sort", query.sort.into()));
        query.filter.iter().map(|(facet, value)| (facet.into(), value.as_str())).chain(sort)
    });
    markup! {
        <form class="search" role="search" action="/packages">
            <input
                id="q"
                type="search"
                name="q"
                value=query.map(|query| query.text.as_str())
                maxlength=MAX_QUERY_CHARS
                placeholder="Search by job, package or tool"
                aria-label="Search packages"
                autocomplete="off"
            />
            <kbd class="scripted" aria-hidden="true">"/"</kbd>
            {each(kept, |(name, value)| super::parts::hidden(name, value))}
            <button type="submit">"Search"</button>
        </form>
    }
}

fn footer() -> Html {
    markup! {
        <footer class="colophon">
            <p>"piprobe reports what it observed. Seeing nothing does not prove that a package is safe."</p>
            <nav aria-label="More">{each(FOOTER, |(href, label)| super::parts::link(href, label))}</nav>
        </footer>
    }
}
