//! Finding packages: words, filters, orders and cursors.

use std::collections::HashSet;

use piprobe_store::dump::DumpLine;
use serde_json::json;

use crate::{
    samples::{self, FULL, unprobed},
    site::{Catalog, names},
};

#[tokio::test]
async fn words_are_found_however_they_are_typed_and_wherever_they_are() {
    let catalog = Catalog::sample().await;
    let site = catalog.serve().await;
    for (words, first) in [
        ("web_search", "pi-lookup"),
        ("web search", "pi-lookup"),
        ("websearch", "pi-lookup"),
        ("I need web search in CI", "pi-lookup"),
        ("checkl", "pi-chores"),
        ("cheklist", "pi-chores"),
        ("delgatoin", "pi-newcomer"),
        ("sub agents", "pi-newcomer"),
        ("internet engine", "pi-lookup"),
        ("qwxzvk checklist", "pi-chores"),
        ("记忆", "pi-jiyi"),
        ("忆", "pi-jiyi"),
        ("待办", "pi-chores"),
        ("zeppelin", FULL),
        ("ask human", FULL),
        ("/curate", FULL),
        ("research", FULL),
        ("npm:pi-crashy@2.0.0", "pi-crashy"),
    ] {
        assert_eq!(site.found(&format!("q={words}")).await.first().map(String::as_str), Some(first), "{words}");
    }
    assert_eq!(site.found("q=qwxzvk").await, [""; 0]);
}

#[tokio::test]
async fn an_exact_name_beats_any_better_match() {
    let rivals = ["pi-todo-todo", "@big/pi-todo", "todo"].map(|name| unprobed(name, "The pi todo of todos", 1_000_000));
    let catalog =
        Catalog::of(rivals.into_iter().chain([unprobed("pi-todo", "", 0), unprobed("pi", "", 0)]).collect()).await;
    let site = catalog.serve().await;
    for (typed, name) in
        [("pi-todo", "pi-todo"), ("+PI-Todo+", "pi-todo"), ("pi", "pi"), ("@big/pi-todo", "@big/pi-todo")]
    {
        assert_eq!(site.found(&format!("q={typed}")).await[0], name);
    }
}

#[tokio::test]
async fn an_exact_name_is_on_the_first_page_only() {
    let catalog =
        Catalog::of(vec![unprobed("pi-todos", "A todo", 9000), unprobed("pi-todo", "", 0), unprobed("todo", "", 5)])
            .await;
    let site = catalog.serve().await;
    let (mut seen, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(after) = cursor {
        let page = site.json(&format!("/api/v1/packages?q=pi-todo&limit=1&cursor={after}")).await;
        seen.extend(names(&page["items"]));
        cursor = page["next_cursor"].as_str().map(str::to_owned);
    }
    assert_eq!(seen, ["pi-todo", "pi-todos", "todo"]);
}

#[tokio::test]
async fn no_search_string_is_an_error() {
    let catalog = Catalog::sample().await;
    let site = catalog.serve().await;
    let long = ["é".repeat(1000), "ab ".repeat(333), "字".repeat(1000), "abcdefghij ".repeat(90)];
    let odd = [
        "%22",
        "name:*",
        "(a+OR",
        "%00",
        "%ff%fe",
        "-",
        "a+AND+NOT",
        "%5C",
        "*",
        "%F0%9F%A6%80",
        "İ",
        "%25",
        "'+or+1=1--",
        "@",
    ];
    for words in odd.into_iter().chain(long.iter().map(String::as_str)) {
        assert!(site.json(&format!("/api/v1/packages?q={words}")).await["items"].is_array());
        assert!(site.text(&format!("/packages?q={words}")).await.contains("id=\"total\""));
    }
}

#[tokio::test]
async fn each_facet_count_is_what_choosing_it_gives() {
    let catalog = Catalog::sample().await;
    let site = catalog.serve().await;
    for base in ["", "q=search", "effect=no_network_at_load"] {
        let facets = site.json(&format!("/api/v1/packages?{base}")).await["facets"].take();
        for (facet, values) in facets.as_object().unwrap() {
            assert!(!values.as_object().unwrap().is_empty(), "{facet}");
            for (value, count) in values.as_object().unwrap() {
                assert_eq!(
                    &site.json(&format!("/api/v1/packages?{base}&{facet}={value}")).await["total"],
                    count,
                    "{facet}={value}"
                );
            }
        }
    }
    let either = site.json("/api/v1/packages?verdict=broken&verdict=caveats&use_case=web-search").await;
    assert_eq!(names(&either["items"]), ["pi-crashy", FULL]);
    assert_eq!(either["facets"]["verdict"], json!({"ready": 1, "caveats": 1, "broken": 1}));
    assert_eq!(
        site.found("use_case=web-search&effect=leaves_settings_alone,no_install_scripts&works_on=1.11.0").await,
        ["pi-lookup"]
    );
    assert_eq!(site.found("tokens=high").await, ["pi-chores"]);
    assert_eq!(site.found("license=apache-2.0").await, ["pi-jiyi"]);
}

#[tokio::test]
async fn each_order_puts_unknown_figures_last() {
    let mut lines = samples::catalog();
    lines[3].published_at = Some(chrono::Utc::now());
    lines[2].reports[1].cost.startup_ms = Some(5);
    let catalog = Catalog::of(lines).await;
    let site = catalog.serve().await;
    for (sort, first) in [("downloads", "pi-crashy"), ("trend", FULL), ("tokens", "pi-jiyi"), ("startup", "pi-lookup")]
    {
        let found = site.found(&format!("sort={sort}")).await;
        assert_eq!([&found[0], &found[5]], [first, "pi-newcomer"], "{sort}");
    }
    assert_eq!(site.found("sort=recency").await[0], "pi-chores");
}

#[tokio::test]
async fn a_cursor_neither_skips_nor_repeats_while_packages_arrive() {
    let package =
        |n: i64| unprobed(&format!("pi-{n}"), &format!("A widget{}", " with more words".repeat(n as usize % 4)), n % 5);
    for query in ["sort=downloads", "q=widget", "q=widget&sort=tokens"] {
        let catalog = Catalog::of((0..40).map(package).collect()).await;
        let site = catalog.serve().await;
        let (mut seen, mut cursor) = (Vec::new(), String::new());
        for arrival in 100.. {
            let page = site.json(&format!("/api/v1/packages?{query}&limit=9&cursor={cursor}")).await;
            seen.extend(names(&page["items"]));
            let Some(next) = page["next_cursor"].as_str() else { break };
            cursor = next.to_owned();
            catalog.store.import(vec![package(arrival)]).await.unwrap();
            site.wait_to_find(&format!("q={arrival}"), &[&format!("pi-{arrival}")]).await;
        }
        assert_eq!(seen.len(), HashSet::<&String>::from_iter(&seen).len(), "{query}");
        assert!((0..40).all(|n| seen.contains(&format!("pi-{n}"))), "{query}");
    }
}

#[tokio::test]
async fn a_word_that_most_readmes_have_still_finds_them_all_and_descriptions_come_first() {
    let package = |n: i64| DumpLine {
        readme: Some("Install the gadget.".into()),
        ..unprobed(&format!("pi-{n}"), if n < 3 { "A gadget" } else { "A widget" }, 1000 * n)
    };
    let catalog = Catalog::of((0..200).map(package).collect()).await;
    let site = catalog.serve().await;
    let (mut seen, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(after) = cursor {
        let page = site.json(&format!("/api/v1/packages?q=gadget&limit=2&cursor={after}")).await;
        seen.extend(names(&page["items"]));
        cursor = page["next_cursor"].as_str().map(str::to_owned);
    }
    assert_eq!(seen, Vec::from_iter((0..3).rev().chain((3..200).rev()).map(|n| format!("pi-{n}"))));
    assert_eq!(site.json("/api/v1/packages?q=install+widget").await["total"], 197);
}
