//! How to install a package, and the facts beside its verdict.

use piprobe_shared::{Report, Verdict, text};

use crate::{
    http::RequestContext,
    query::{detail::Detail, pin::Pinned},
    readme::web_url,
    ui::{Html, chart, format, join, maybe, parts::*, when},
};

pub fn install(detail: &Detail) -> Html {
    maybe(detail.install.as_ref(), |snippets| {
        let ways = [
            ("Install", snippet("the install command", &snippets.pi_install)),
            ("Try once", snippet("the command for one run", &snippets.pi_run)),
            ("orbi.toml", snippet("the lines for orbi.toml", &snippets.orbi_toml)),
        ];
        facts("install", ways)
    })
}

pub fn sidebar(context: &RequestContext, pinned: &Pinned, detail: &Detail, report: Option<&Report>) -> Html {
    let blocks = [
        section("cost", "Cost", maybe(report, cost)),
        section("matrix", "On each Pi", matrix(pinned, detail)),
        section("downloads", "Downloads", downloads(pinned, detail)),
        section("about", "About", about(pinned, detail)),
        section("badge", "Badge", when(pinned.package.is_shown(), || badge_to_embed(context, &pinned.package.name))),
    ];
    markup! { <div class="sidebar">{join(blocks)}</div> }
}

fn cost(report: &Report) -> Html {
    let cost = &report.cost;
    let ran = cost.startup_ms.is_some() || report.verdict != Verdict::Broken;
    let split =
        format!("{} in tools, {} in the prompt", format::number(cost.tool_tokens), format::number(cost.prompt_tokens));
    let installed = &report.install;
    let pairs = [
        ("Tokens per request", when(ran, || Html::text(&format::number(report.tokens_added)))),
        ("Start-up", maybe(cost.startup_ms, |ms| Html::text(&format::millis(ms)))),
        ("Exit delay", maybe(cost.exit_ms, |ms| Html::text(&format::millis(ms)))),
        ("Extra model calls", when(cost.extra_model_calls > 0, || Html::text(&format::number(cost.extra_model_calls)))),
        ("Install size", when(installed.bytes > 0, || Html::text(&format::size(installed.bytes)))),
        ("Dependencies", when(installed.bytes > 0, || Html::text(&format::number(installed.dependencies.len())))),
    ];
    join([facts("facts", pairs), when(report.tokens_added != 0, || note(&format!("Tokens: {split}.")))])
}

fn matrix(pinned: &Pinned, detail: &Detail) -> Html {
    let package = &pinned.package;
    let cells = detail.matrix.iter().filter(|_| package.version.is_some()).map(|cell| {
        let is_current = pinned.pi.as_deref() == Some(cell.pi_version);
        let href = format::pinned_url(&package.name, package.version(), cell.pi_version);
        markup! {
            <a rel="nofollow" href=href title=text::one_line(cell.summary, 200) aria-current=is_current.then_some("true")>
                {format!("Pi {}", cell.pi_version)}
                {verdict_badge(cell.verdict)}
            </a>
        }
    });
    bullets("matrix", cells)
}

fn downloads(pinned: &Pinned, detail: &Detail) -> Html {
    let package = &pinned.package;
    let Some(monthly) = package.downloads() else { return note("Not known.") };
    let change = package
        .earlier_downloads
        .filter(|earlier| *earlier > 0)
        .map(|earlier| format!("{:+.0}% in a week", (monthly as f64 / earlier as f64 - 1.0) * 100.0));
    let figure = markup! { <span class="strong">{format!("{} a month", format::number(monthly))}</span> };
    join([cluster([figure, muted(&change.unwrap_or_default())]), chart::downloads(&detail.downloads)])
}

fn about(pinned: &Pinned, detail: &Detail) -> Html {
    let package = &pinned.package;
    let address = |address: Option<&str>| {
        maybe(address.and_then(web_url), |url| {
            let label = format!("{}{}", url.host_str().unwrap_or_default(), url.path().trim_end_matches('/'));
            outside_link(url.as_str(), &text::clip(&label, 80))
        })
    };
    let words = |words: Option<&str>| maybe(words, |words| Html::text(&text::one_line(words, 120)));
    let homepage = detail.homepage.filter(|homepage| homepage.split('#').next() != detail.repository);
    let provenance = if detail.provenance { "Attested" } else { "None" };
    let pairs = [
        ("Published", maybe(package.published_at, time)),
        ("Licence", words(package.license.as_deref())),
        ("Asks for Pi", maybe(detail.pi_range, |range| code(&text::one_line(range, 60)))),
        ("Provenance", when(package.version.is_some(), || Html::text(provenance))),
        ("Maintainers", words(Some(&text::list(detail.maintainers, 5)))),
        ("Repository", address(detail.repository)),
        ("Homepage", address(homepage)),
    ];
    let keywords = detail.keywords.iter().map(|keyword| text::one_line(keyword, 40)).filter(|words| !words.is_empty());
    let keywords = keywords.take(12).map(|words| search_chip(&words));
    join([facts("facts", pairs), cluster(keywords)])
}

fn badge_to_embed(context: &RequestContext, name: &str) -> Html {
    let (origin, image) = (&context.origin, format!("/badge/{name}.svg"));
    let markdown = format!("[![piprobe verdict]({origin}{image})]({origin}{})", format::package_url(name));
    markup! { <p><img src=image.as_str() alt="The verdict of its latest version" height="20" /></p>{snippet("the badge's Markdown", &markdown)} }
}
