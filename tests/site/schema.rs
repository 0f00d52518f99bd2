//! The API against its own OpenAPI document.

use crate::{samples, site::Catalog, tools};

/// Every check is on. No schema can say which texts are a valid settings file or a webhook's address, so these two
/// operations may answer a request that fits theirs with the 400 that they document.
const SETTINGS: &str = r#"
[[operations]]
include-name = ["POST /api/v1/check", "POST /api/v1/subscriptions"]
checks.positive_data_acceptance.expected-statuses = ["2xx", "400", "404", "409", "429"]
"#;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn schemathesis_finds_no_server_error_and_no_mismatch() {
    // The document's examples then lead to a whole report.
    let renamed = serde_json::to_string(&samples::catalog()).unwrap().replace(samples::FULL, "pi-demo");
    let catalog = Catalog::of(serde_json::from_str(&renamed).unwrap()).await;
    let site = catalog.serve().await;
    site.wait_to_find("q=zeppelins", &["pi-demo"]).await;
    let document = format!("{}/api/v1/openapi.json", site.url);
    let run = move || {
        let scratch = tempfile::tempdir().unwrap();
        std::fs::write(scratch.path().join("schemathesis.toml"), SETTINGS).unwrap();
        let options =
            ["--seed=1", "--max-examples=15", "--suppress-health-check=all", "--request-timeout=120", "--no-color"];
        tools::run(
            tools::schemathesis()
                .arg("run")
                .arg(document)
                .args(options)
                .env("NO_PROXY", "127.0.0.1")
                .current_dir(&scratch),
        );
    };
    tokio::task::spawn_blocking(run).await.unwrap();
}
