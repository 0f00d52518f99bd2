//! Predicting a stack on its page and through the API.

use piprobe_store::entity::package;
use reqwest::{RequestBuilder, StatusCode};
use sea_orm::{EntityTrait, PaginatorTrait};
use serde_json::{Value, json};

use crate::{
    pages::assert_shows,
    samples::FULL,
    site::{Catalog, expect, names, problem},
};

async fn checked(request: RequestBuilder) -> Value {
    expect(request, StatusCode::OK).await.json().await.unwrap()
}

#[tokio::test]
async fn a_clash_is_predicted_from_any_form_of_the_same_list() {
    let catalog = Catalog::sample().await;
    let site = catalog.serve().await;
    let settings = "\u{feff}{\r\n\"theme\": \"dark\",\r\n\"packages\": [\"npm:@acme/pi-finder\", {\"source\": \"npm:pi-lookup@2.0.0\"}]}";
    let orbi = "[[pi_extensions]]\nsource = \"npm:@acme/pi-finder@2.0.0\"\n[[pi_extensions]]\nsource = \"npm:pi-lookup@2.0.0\"\n";
    let check = || site.post("/api/v1/check");
    for request in [
        check().json(&json!({"packages": [FULL, "pi-lookup"]})),
        check().json(&json!({"file": settings})),
        check().header("content-type", "application/json").body(settings),
        check().body(settings),
        check().body(orbi),
    ] {
        let stack = checked(request).await;
        assert_eq!(
            [&stack["predicted"], &stack["verdict"], &stack["starts"]],
            [&json!(true), &json!("broken"), &json!(false)]
        );
        assert_eq!(
            [&stack["conflicts"][0]["name"], &stack["conflicts"][0]["packages"]],
            [&json!("web_search"), &json!([FULL, "pi-lookup"])]
        );
        assert_shows(stack["settings_json"].as_str().unwrap(), &["npm:@acme/pi-finder@2.0.0"]);
    }
    let fine = checked(check().json(&json!({"packages": ["pi-lookup", "pi-chores"]}))).await;
    assert_eq!((&fine["verdict"], &fine["tokens_added"]), (&json!("ready"), &json!(6_300)));
    assert_eq!(names(&fine["tools"]), ["web_search", "todo"]);
    assert_eq!(checked(check().json(&json!({"packages": [FULL], "pi": "0.74.0"}))).await["verdict"], "broken");
}

#[tokio::test]
async fn a_pasted_file_moves_to_an_address_that_holds_only_its_packages() {
    let catalog = Catalog::sample().await;
    let site = catalog.serve().await;
    let file = json!({"shellCommandPrefix": "TOKEN=hunter2", "packages": ["npm:pi-lookup", {"source": "npm:@acme/pi-finder", "extensions": []}]});
    let moved = expect(site.post("/stack").form(&[("file", file.to_string())]), StatusCode::SEE_OTHER).await;
    let address = moved.headers()["location"].to_str().unwrap();
    assert!(!address.contains("hunter2"));
    // The filter turns the clashing extension off, so it has to survive the address.
    let page = site.text(address).await;
    assert_shows(
        &page,
        &["Predicted", "<dt>Pi starts</dt><dd>Yes", "/subscribe?package=pi-lookup&amp;package=@acme/pi-finder"],
    );
    let saved = site.json(&address.replacen("/stack", "/stack/settings.json", 1)).await;
    assert_eq!(
        saved,
        json!({"packages": ["npm:pi-lookup@2.0.0", {"source": "npm:@acme/pi-finder@2.0.0", "extensions": []}]})
    );
    assert_shows(&site.text("/stack/orbi.toml?package=pi-lookup").await, &["source = \"npm:pi-lookup@2.0.0\""]);
}

#[tokio::test]
async fn an_unknown_name_is_neither_passed_nor_sent_to_the_registry() {
    let catalog = Catalog::sample().await;
    let site = catalog.serve().await;
    let stack = checked(site.post("/api/v1/check").json(&json!({"packages": ["pi-chores", "pi-lokup"]}))).await;
    assert_eq!(stack["verdict"], "pending");
    assert_shows(&stack["findings"].to_string(), &["Did you mean npm:pi-lookup?"]);
    assert_eq!(package::Entity::find().count(catalog.store.db()).await.unwrap(), 6);
}

#[tokio::test]
async fn a_bad_file_gets_its_line_and_is_handed_back_as_text() {
    let catalog = Catalog::sample().await;
    let site = catalog.serve().await;
    let file = "\n{\n\"packages\": [\"</textarea><b>\",]\n}";
    assert!(problem(site.post("/api/v1/check").body(file), StatusCode::BAD_REQUEST).await.starts_with("Line 3"));
    let page = expect(site.post("/stack").form(&[("file", file)]), StatusCode::BAD_REQUEST).await.text().await.unwrap();
    assert_shows(&page, &["Line 3", "&lt;/textarea&gt;&lt;b&gt;"]);
}
