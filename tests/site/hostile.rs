//! A package with markup in every field.

use piprobe_shared::change::{Cause, Change};
use piprobe_store::{dump::DumpLine, entity::package};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use serde_json::{Value, json};

use crate::{
    chromium::{Browser, PHONE, Script},
    samples::{self, FULL, PAGES},
    site::Catalog,
};

const MARKUP: &str = "\"'></title></textarea></svg></pre><img class=planted src=x onerror=alert(1)><script class=planted>alert(1)</script>\u{202e}\u{1b}[2J";
const README: &str = "<script>alert(1)</script><style>body{display:none}</style><form action=/request><input name=name></form>\
    <a href=\"javascript:alert(1)\" id=\"q\" class=\"planted\" style=\"position:fixed\">a</a><base href=\"//evil.example\">\
    </div></div></main><meta http-equiv=refresh content=\"0;url=/status\"><svg onload=alert(1)><iframe src=/></iframe>\n\n\
    [b](javascript:alert(1)) [c](data:text/html,x) ![d](https://evil.example/pixel.png)";

/// Appends markup to each string that can hold it, which leaves names, versions, times and keywords as they are.
fn poisoned(line: &DumpLine) -> DumpLine {
    fn strings(value: &Value, path: String, found: &mut Vec<String>) {
        match value {
            Value::String(_) => found.push(path),
            Value::Array(items) => {
                items.iter().enumerate().for_each(|(at, item)| strings(item, format!("{path}/{at}"), found))
            }
            Value::Object(fields) => {
                fields.iter().for_each(|(key, item)| strings(item, format!("{path}/{key}"), found))
            }
            _ => {}
        }
    }
    let (mut value, mut paths) = (json!(line), Vec::new());
    strings(&value, String::new(), &mut paths);
    for path in paths.iter().filter(|path| !path.starts_with("/versions/") || !path.ends_with("/version")) {
        let mut tried = value.clone();
        let text = tried.pointer_mut(path).unwrap();
        *text = json!(format!("{}{MARKUP}", text.as_str().unwrap()));
        if serde_json::from_value::<DumpLine>(tried.clone()).is_ok_and(|line| line.check().is_ok()) {
            value = tried;
        }
    }
    serde_json::from_value(value).unwrap()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn markup_in_every_field_is_inert_on_every_page() {
    let mut lines: Vec<_> = samples::catalog().iter().map(poisoned).collect();
    let hostile = &mut lines[0];
    hostile.readme = Some(README.into());
    hostile.metadata.homepage = Some("javascript:alert(1)".into());
    hostile.advisories[0].url = Some("javascript:alert(1)".into());
    hostile.reports[0].tools[0].parameters["properties"][MARKUP] = json!({"type": MARKUP});
    let change = Change::between(Some(&hostile.reports[1]), &hostile.reports[0], Cause::PackageRelease).unwrap();
    let catalog = Catalog::of(lines).await;
    let row =
        package::Entity::find().filter(package::Column::Name.eq(FULL)).one(catalog.store.db()).await.unwrap().unwrap();
    let write = catalog.store.write().await.unwrap();
    write.log_change(row.id, change, Vec::new(), true).await.unwrap();
    write.commit().await.unwrap();

    let site = catalog.serve().await;
    let browser = Browser::open(&site, Script::On).await;
    browser.emulate(PHONE, "light").await;
    let encoded = url::form_urlencoded::byte_serialize(MARKUP.as_bytes()).collect::<String>().replace('+', "%20");
    let mut typed =
        Vec::from(["/packages?q=", "/packages?license=", "/compare?package="].map(|path| format!("{path}{encoded}")));
    browser.go(&format!("/package/{FULL}")).await;
    typed.push(browser.find("#tools a[href^='/tool/']").await.attr("href").await.unwrap().unwrap());
    let mut pages_with_the_text = 0;
    for path in PAGES.into_iter().filter(|path| !path.starts_with("/tool/")).chain(typed.iter().map(String::as_str)) {
        browser.go(path).await;
        let live = ".planted, body script, body style, base, iframe, [style], [onerror], [onload], [http-equiv], [href^='javascript' i], [href^='data' i], .readme form, .readme [src]";
        assert_eq!(
            browser.evaluate(&format!("[...document.querySelectorAll({live:?})].map(found => found.outerHTML)")).await,
            json!([]),
            "{path}"
        );
        assert_eq!(browser.faults().await, [""; 0], "{path}");
        let text = browser.evaluate("document.querySelector('main').textContent").await;
        let text = text.as_str().unwrap();
        assert!(!text.contains(['\u{202e}', '\u{1b}']), "{path}");
        pages_with_the_text += usize::from(text.contains("</title></textarea>"));
    }
    assert!(pages_with_the_text >= 15, "only {pages_with_the_text} pages showed the markup as text");
    for path in ["/badge/@acme/pi-finder.svg", "/sitemap.xml"] {
        assert!(!site.text(path).await.contains("planted"), "{path}");
    }
}
