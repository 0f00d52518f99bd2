//! The few elements of each page that carry its meaning.

use piprobe_shared::Verdict;
use piprobe_store::{
    Word,
    dump::DumpLine,
    entity::{package, worker},
};
use piprobe_web::Settings;
use reqwest::StatusCode;
use sea_orm::{ActiveModelTrait, IntoActiveModel, Set};

use crate::{
    samples::{self, PAGES},
    site::{Catalog, expect},
    support::eventually,
};

#[track_caller]
pub fn assert_shows(page: &str, expected: &[&str]) {
    for text in expected {
        assert!(page.contains(text), "{text} is not in:\n{page}");
    }
}

#[tokio::test]
async fn every_page_has_its_head_and_a_strict_policy() {
    let catalog = Catalog::sample().await;
    let public_url = Some("https://piprobe.example".parse().unwrap());
    let site = catalog.serve_with(Settings { public_url, ..Settings::default() }).await;
    for path in PAGES {
        let response = expect(site.get(path), StatusCode::OK).await;
        assert!(response.headers()["content-security-policy"].to_str().unwrap().starts_with("default-src 'none';"));
        let page = response.text().await.unwrap();
        assert_shows(
            &page,
            &["<title>", "name=\"description\"", "content=\"https://piprobe.example/static/social.png"],
        );
        assert_eq!(page.matches("<h1").count() - page.matches("<h1 aria-level").count(), 1, "{path}");
        assert!(!page.contains("<!>") && !page.contains("<!--"), "{path} has a hydration marker");
    }
    assert_shows(&site.text("/sitemap.xml").await, &["<loc>https://piprobe.example/package/@acme/pi-finder</loc>"]);
    assert_shows(&site.text("/robots.txt").await, &["Sitemap: https://piprobe.example/sitemap.xml"]);
}

#[tokio::test]
async fn a_package_page_shows_the_verdict_first_and_then_all_its_evidence() {
    let catalog = Catalog::sample().await;
    let site = catalog.serve().await;
    let page = site.text("/package/@acme/pi-finder").await;
    let main = &page[page.find("<main").unwrap()..];
    assert!(main.find("rewrites settings.json on first load") < main.find("pi install npm:@acme/pi-finder@2.0.0"));
    assert_shows(
        main,
        &[
            "pi -e npm:@acme/pi-finder@2.0.0",
            "source = \"npm:@acme/pi-finder@2.0.0\"",
            "Give each run its own agent directory.",
            "What to look for",
            "metrics.example",
            "<ins>+{\"finder\":true}",
            "finder ready",
            "fetch failed",
            "finder: no cache yet",
            "Pi 0.74.0",
            "href=\"/package/pi-lookup\"",
            "/diff/@acme/pi-finder?from=1.0.0&amp;to=2.0.0",
            "<polyline",
            "zeppelins",
            "piprobe probe npm:@acme/pi-finder@2.0.0 --pi 1.11.0",
            "/badge/@acme/pi-finder.svg",
            "/subscribe?package=@acme/pi-finder",
        ],
    );
    assert_shows(&page, &["/feeds/changes.atom?package=@acme/pi-finder"]);
    assert_shows(&site.text("/badge/@acme/pi-finder.svg").await, &[Verdict::Caveats.label()]);
    assert_shows(&site.text("/badge/@acme/pi-finder.svg?version=1.0.0").await, &[Verdict::Ready.label()]);
}

#[tokio::test]
async fn a_search_that_names_a_job_leads_with_its_pick() {
    let catalog = Catalog::sample().await;
    let page = catalog.serve().await.text("/packages?q=I+need+web+search+in+CI").await;
    assert_shows(&page, &["First pick for Web search", "pi install npm:pi-lookup@2.0.0"]);
}

#[tokio::test]
async fn a_kept_readme_is_used_only_while_it_is_whole_and_current() {
    let catalog = Catalog::sample().await;
    let site = catalog.serve().await;
    assert_shows(&site.text("/package/@acme/pi-finder").await, &["zeppelins"]);
    let kept = catalog.index_dir().join("readmes").read_dir().unwrap().next().unwrap().unwrap().path();
    std::fs::write(&kept, std::fs::read_to_string(&kept).unwrap().replace("zeppelins", "<script>x")).unwrap();
    assert_shows(&site.text("/package/@acme/pi-finder").await, &["zeppelins"]);

    let release = DumpLine {
        readme: Some("Now about gliders.".into()),
        published_at: Some(chrono::Utc::now()),
        ..samples::full()
    };
    catalog.store.import(vec![release]).await.unwrap();
    assert_shows(&site.text("/package/@acme/pi-finder").await, &["gliders"]);
}

#[tokio::test]
async fn images_load_only_for_a_visitor_who_asks() {
    let catalog = Catalog::sample().await;
    let site = catalog.serve().await;
    for (query, are_shown) in [("", false), ("?images=on", true)] {
        let response = expect(site.get(&format!("/package/@acme/pi-finder{query}")), StatusCode::OK).await;
        assert_eq!(response.headers()["content-security-policy"].to_str().unwrap().contains("https:"), are_shown);
        assert_eq!(
            response.text().await.unwrap().contains("src=\"https://github.com/acme/pi-finder/raw/HEAD/demo.png\""),
            are_shown
        );
    }
}

#[tokio::test]
async fn an_empty_catalog_serves_every_list_and_shows_the_fix_for_a_missing_sandbox() {
    let catalog = Catalog::of(Vec::new()).await;
    let problem = Some("bubblewrap is not installed. Run: apt-get install bubblewrap".to_owned());
    let worker = worker::Model { name: "one".into(), slots: 2, problem, seen_at: chrono::Utc::now() };
    worker.into_active_model().reset_all().insert(catalog.store.db()).await.unwrap();
    let site = catalog.serve().await;
    assert_shows(&site.text("/").await, &["The catalog is empty", "apt-get install bubblewrap"]);
    assert_shows(&site.text("/status").await, &["apt-get install bubblewrap"]);
    for path in
        ["/packages", "/packages?q=web", "/use-case/mcp", "/changes", "/pi", "/stack?package=pi-a", "/sitemap.xml"]
    {
        site.text(path).await;
    }
}

#[tokio::test]
async fn a_missing_package_says_why_and_what_to_do() {
    let catalog = Catalog::sample().await;
    let row = catalog.store.request_package(&"pi-gone".parse().unwrap(), package::Origin::Starter).await.unwrap();
    let site = catalog.serve().await;
    assert_shows(&site.text("/package/pi-gone").await, &["Waiting for the registry"]);

    let write = catalog.store.write().await.unwrap();
    let mut row = row.into_active_model();
    (row.state, row.checked_at, row.revision) =
        (Set(Word(package::State::NotFound)), Set(Some(chrono::Utc::now())), Set(write.revision()));
    row.update(write.db()).await.unwrap();
    write.commit().await.unwrap();
    eventually("the home page", async || {
        site.text("/").await.contains("Not found in this registry: pi-gone").then_some(())
    })
    .await;

    for (path, expected) in [
        ("/package/pi-gone", "pi-gone was not found in this registry."),
        ("/package/pi-lokup", "Did you mean pi-lookup?"),
        ("/package/pi-lookup?version=7.0.0", "No version 7.0.0 of pi-lookup"),
        ("/no/such/page", "There is nothing at this address."),
    ] {
        assert_shows(
            &expect(site.get(path), StatusCode::NOT_FOUND).await.text().await.unwrap(),
            &[expected, "role=\"search\""],
        );
    }
    let asked = expect(site.post("/request").form(&[("name", " npm:pi-lokup ")]), StatusCode::SEE_OTHER).await;
    assert_eq!(asked.headers()["location"], "/package/pi-lokup");
}
