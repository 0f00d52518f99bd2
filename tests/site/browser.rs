//! The site as a person uses it, in Chromium.

use fantoccini::key::Key;
use piprobe_shared::UseCase;
use piprobe_store::{
    entity::subscription::Channel,
    subscriptions::{Created, Following, NewSubscription},
};

use crate::{
    chromium::{Browser, DESKTOP, PHONE, Script},
    samples::{self, FULL, PAGES},
    site::Catalog,
};

const RESULTS: &str = ".packages .name";

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn search_facets_a_job_a_package_and_compare_work_with_and_without_scripts() {
    let catalog = Catalog::sample().await;
    let site = catalog.serve().await;
    for script in [Script::On, Script::Off] {
        let browser = Browser::open(&site, script).await;
        for width in [PHONE, DESKTOP] {
            browser.emulate(width, "light").await;
            let assert_sound = async || {
                assert_eq!(browser.faults().await, [""; 0], "{script:?} at {width}: {}", browser.address().await)
            };
            browser.go("/").await;
            assert_eq!(
                browser.evaluate("document.documentElement.classList.contains('js')").await,
                script == Script::On
            );
            browser.find("#q").await.send_keys(&format!("web search{}", Key::Enter)).await.unwrap();
            browser.wait_for("main:not(:has(.hero)) #total", &["3 packages for “web search”"]).await;
            browser.click("#filters a[href*=no_network_at_load]").await;
            browser.wait_for("#total", &["2 packages for “web search”"]).await;
            browser.click("#filters a[href*='verdict=ready']").await;
            browser.wait_for(RESULTS, &["pi-lookup"]).await;
            assert_eq!(browser.address().await, "/packages?q=web%20search&effect=no_network_at_load&verdict=ready");
            assert_sound().await;

            browser.click(".packages a[href='/use-case/web-search']").await;
            browser.wait_for(".picks li:first-child pre", &["pi install npm:pi-lookup@2.0.0"]).await;
            assert_sound().await;
            browser.click("input[value=pi-lookup]").await;
            browser.click("input[value='@acme/pi-finder']").await;
            browser.click("#all button").await;
            browser.wait_for("thead .name", &["pi-lookup", FULL]).await;
            assert_sound().await;

            browser.click("thead a[href^='/package/@acme']").await;
            browser.wait_for("#verdict .badge", &["Caveats"]).await;
            browser.click("#tools summary").await;
            assert!(browser.find("#tools table").await.is_displayed().await.unwrap());
            assert_eq!(browser.find(".copy").await.is_displayed().await.unwrap(), script == Script::On);
            assert_sound().await;
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_script_searches_as_you_type_and_fills_in_pending_pages() {
    let catalog = Catalog::sample().await;
    let site = catalog.serve().await;
    let browser = Browser::open(&site, Script::On).await;
    browser.emulate(DESKTOP, "light").await;
    browser.go("/").await;
    browser.find("body").await.send_keys("/").await.unwrap();
    let field = browser.client.active_element().await.unwrap();
    field.send_keys("checkl").await.unwrap();
    browser.wait_for("#announcer", &["1 package for “checkl”"]).await;
    browser.wait_for(RESULTS, &["pi-chores"]).await;
    assert_eq!(browser.address().await, "/packages?q=checkl");
    assert_eq!(browser.accessibility_faults().await, [""; 0]);
    browser.client.back().await.unwrap();
    browser.wait_for("#picks h2", &["The pick for each job"]).await;

    browser.click(".theme").await;
    browser.go("/package/pi-newcomer").await;
    assert_eq!(browser.evaluate("getComputedStyle(document.documentElement).colorScheme").await, "dark");
    browser.wait_for("#verdict .badge", &["Pending"]).await;
    let probed = samples::working("pi-newcomer", "", 0, UseCase::Subagents, "delegate", 10);
    catalog.store.import(vec![probed]).await.unwrap();
    browser.wait_for("#verdict .badge", &["Ready"]).await;
    assert_eq!(browser.faults().await, [""; 0]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn no_page_has_an_accessibility_violation_or_a_console_error() {
    let catalog = Catalog::sample().await;
    let site = catalog.serve().await;
    let browser = Browser::open(&site, Script::On).await;
    let new = NewSubscription {
        channel: Channel::Webhook,
        address: "https://hooks.example/pi".into(),
        recipient: None,
        following: Following::Everything,
        regressions_only: false,
        daily: false,
    };
    let Created::Webhook { token, .. } = catalog.store.subscribe(new).await.unwrap() else { panic!("no token") };
    let (subscription, mut faults) = (format!("/subscriptions/{token}"), Vec::new());
    for (width, scheme) in [(PHONE, "dark"), (DESKTOP, "light")] {
        browser.emulate(width, scheme).await;
        for path in PAGES.into_iter().chain([subscription.as_str()]) {
            browser.go(path).await;
            let found = [browser.accessibility_faults().await, browser.faults().await].concat();
            faults.extend(found.into_iter().map(|fault| format!("{path} at {width}: {fault}")));
        }
    }
    // Its own status is a console error, so only axe looks at it.
    browser.go("/package/pi-lokup").await;
    faults.extend(browser.accessibility_faults().await);
    assert!(faults.is_empty(), "{faults:#?}");
}
