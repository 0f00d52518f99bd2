//! What the benchmark asks for.

use serde_json::json;

use crate::{
    catalog::{MANY_VERSIONS, Material, SHARED_TOOL, WHOLE_AMONG, WHOLE_EVERY, scatter},
    load::Request,
};

const FILTERS: [&str; 8] = [
    "",
    "",
    "",
    "",
    "&verdict=ready",
    "&effect=no_network_at_load&tokens=low",
    "&use_case=subagents&verdict=ready&verdict=caveats",
    "&license=MIT",
];
const SORTS: [&str; 10] = ["", "", "", "", "", "", "&sort=downloads", "&sort=trend", "&sort=tokens", "&sort=recency"];

/// Words drawn from real descriptions, so common words are common here too. Of every ten searches one is a name,
/// one a prefix, one a typo, one has no words, and six have from one to four words.
pub fn searches(material: &Material, path: &str) -> Vec<Request> {
    let searches = (0..20_000).map(|n| {
        let seed = material.seed(scatter(n, 40, material.seeds.len()));
        let words: Vec<&str> = seed.description.as_deref().unwrap_or("pi").split_whitespace().chain(["pi"]).collect();
        let words = &words[scatter(n, 41, words.len())..];
        let mut letters: Vec<char> = words[0].chars().collect();
        let typed = match n % 10 {
            0 => seed.name.clone(),
            1 => letters.iter().take(2 + n / 10 % 3).collect(),
            2 => {
                let middle = letters.len() / 2;
                letters.swap(middle, middle.saturating_sub(1));
                letters.into_iter().collect()
            }
            3 => String::new(),
            kind => words[..words.len().min([1, 1, 2, 2, 3, 4][kind - 4])].join(" "),
        };
        let typed: String = url::form_urlencoded::byte_serialize(typed.as_bytes()).collect();
        Request::get(format!("{path}?q={typed}{}{}", FILTERS[scatter(n, 42, 8)], SORTS[scatter(n, 43, 10)]))
    });
    searches.collect()
}

pub fn heavy(material: &Material, size: usize) -> [(&'static str, Vec<Request>); 4] {
    let page = |n: usize| Request::get(format!("/package/{}", material.name(n)));
    let small = (0..3_000).map(|n| scatter(n, 50, size)).filter(|n| !n.is_multiple_of(WHOLE_EVERY));
    [
        ("search API", searches(material, "/api/v1/packages")),
        ("search page", searches(material, "/packages")),
        ("package page, small", small.map(page).collect()),
        ("package page, as large as the models", (0..size.min(WHOLE_AMONG)).step_by(WHOLE_EVERY).map(page).collect()),
    ]
}

pub fn features(material: &Material) -> Vec<(&'static str, Request)> {
    let whole = |count: usize| (0..count).map(|n| material.name(n * WHOLE_EVERY)).collect::<Vec<_>>();
    let each = |count: usize| whole(count).iter().map(|name| format!("package={name}&")).collect::<String>();
    let (many, pi) = (material.name(MANY_VERSIONS), &material.pi_versions[0]);
    let get = |label, path: &str| (label, Request::get(path));
    vec![
        get("home", "/"),
        get("use case page", "/use-case/interface"),
        get("use cases API", "/api/v1/use-cases"),
        get("package API", &format!("/api/v1/packages/{}", material.name(0))),
        get("page of a package with 2,000 versions", &format!("/package/{many}")),
        get("the same with all of them shown", &format!("/package/{many}?full=on")),
        get("the same through the API", &format!("/api/v1/packages/{many}")),
        get("page of a tool that over 500 offer", &format!("/tool/{SHARED_TOOL}")),
        get("the same through the API", &format!("/api/v1/tools/{SHARED_TOOL}")),
        get("compare 2", &format!("/compare?{}", each(2))),
        get("compare 6", &format!("/compare?{}", each(6))),
        get("stack page of 4", &format!("/stack?{}", each(4))),
        get("stack page of 100", &format!("/stack?{}", each(100))),
        ("check API of 4", Request::post("/api/v1/check", json!({"packages": whole(4)}))),
        ("check API of 500", Request::post("/api/v1/check", json!({"packages": whole(500)}))),
        ("look-up of 100", Request::post("/api/v1/lookup", json!({"packages": whole(100)}))),
        get("changes page", "/changes"),
        get("changes API", "/api/v1/changes"),
        get("feed", "/feeds/changes.atom"),
        get("feed of a use case", "/feeds/changes.atom?use_case=checkpoints"),
        get("feed of 100 packages", &format!("/feeds/changes.atom?{}", each(100))),
        get("what a Pi broke and fixed", &format!("/pi/{pi}")),
        get("status", "/status"),
        get("badge", &format!("/badge/{}.svg", material.name(0))),
        get("sitemap", "/sitemap.xml?part=0"),
        get("API reference", "/api/docs"),
        get("stylesheet", "/static/site.css"),
        get("script", "/static/site.js"),
    ]
}
