//! The stand-in itself: the other tests prove little unless it really has npm's quirks.

use piprobe_npm_standin::{Package, Service, Settings, Standin};
use serde_json::{Value, json};

async fn get(npm: &Standin, service: Service, path: &str) -> (u16, Value) {
    piprobe_npm::install_tls_provider();
    let response = reqwest::get(format!("{}{path}", npm.service_url(service))).await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap_or_default())
}

#[tokio::test]
async fn npm_installs_from_it() {
    let npm = Standin::start();
    npm.publish(Package::library("dep", "1.2.0").file("index.js", "module.exports = 7;"));
    npm.publish(Package::new("@acme/pi-a", "1.0.0").dependency("dep", "^1"));
    let folder = tempfile::tempdir().unwrap();
    let mut install = tokio::process::Command::new("npm");
    install.args([
        "install",
        "@acme/pi-a",
        "--prefix=.",
        "--cache=cache",
        "--no-update-notifier",
        "--registry",
        npm.url(),
    ]);
    let output = install.current_dir(&folder).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(folder.path().join("node_modules/dep/index.js").exists());
}

#[tokio::test]
async fn search_wraps_joins_keywords_and_ignores_what_npm_ignores() {
    let npm = Standin::start_with(Settings { search_window: 2, ..Settings::default() }).unwrap();
    for n in 0..6 {
        npm.publish(Package::new(&format!("pi-{n}"), "1.0.0").keywords(["a", ["b", "c"][n % 2]]));
    }
    npm.deprecate("pi-5", true);
    let search = async |query: &str| {
        let (_, page) = get(&npm, Service::Registry, &format!("-/v1/search?text={query}")).await;
        (page["total"].as_i64().unwrap_or(-1), page["objects"][0]["package"]["name"].as_str().unwrap_or("").to_owned())
    };
    assert_eq!(search("keywords:a&from=2").await, (5, "pi-2".to_owned()));
    assert_eq!(search("keywords:a&from=3").await, (5, "pi-0".to_owned()));
    assert_eq!(search("keywords:a,c scope:x word").await, (2, "pi-1".to_owned()));
    assert_eq!(search("keywords:a,-c").await.0, 0);
    assert_eq!(search(&"a".repeat(65)).await.0, -1);
}

#[tokio::test]
async fn it_refuses_what_npm_refuses() {
    let npm = Standin::start_with(Settings::quirky(1)).unwrap();
    npm.publish(Package::new("pi-a", "1.0.0").downloads(30));
    for _ in 0..10 {
        assert_eq!(get(&npm, Service::Registry, "-/v1/search?text=pi").await.0, 200);
    }
    assert_eq!(get(&npm, Service::Registry, "-/v1/search?text=pi").await, (429, Value::Null));

    let count = async |names: &str| get(&npm, Service::Downloads, &format!("downloads/point/last-month/{names}")).await;
    assert_eq!(count("pi-a,pi-b").await.1["pi-b"], json!(null));
    assert_eq!([count("pi-b").await.0, count("pi-a,@a/b").await.0, count(&"a,".repeat(129)).await.0], [404, 400, 400]);
    for query in ["_changes?since=now", "_changes?limit=10001", "_changes?include_docs=true", "_all_docs?startkey=pi"] {
        assert_eq!(get(&npm, Service::Replication, query).await.0, 400, "{query}");
    }

    let latest = reqwest::Client::new().get(format!("{}pi-a/latest", npm.url()));
    assert_eq!(latest.header("accept", "application/vnd.npm.install-v1+json").send().await.unwrap().status(), 406);
}
