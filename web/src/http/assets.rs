//! The stylesheet, script and images, which are part of the binary.

use axum::{
    extract::{Path, RawQuery},
    http::header,
    response::{IntoResponse, Response},
};

use super::{Problem, Result};

#[derive(rust_embed::Embed)]
#[folder = "../static"]
struct Assets;

/// The one stylesheet is these files, joined in the order of their names.
const STYLES: &str = "styles/";
const STYLESHEET: &str = "site.css";

struct Asset {
    name: String,
    /// Changes with the content, so that it may be cached for ever.
    url: String,
    media_type: String,
    bytes: Vec<u8>,
}

static ASSETS: std::sync::LazyLock<Vec<Asset>> = std::sync::LazyLock::new(|| {
    let mut names: Vec<_> = Assets::iter().collect();
    names.sort();
    let mut assets = Vec::<Asset>::new();
    for (name, file) in names.iter().filter_map(|name| Some((name, Assets::get(name)?))) {
        let name = if name.starts_with(STYLES) { STYLESHEET } else { name }.to_owned();
        match assets.last_mut().filter(|last| last.name == name) {
            Some(stylesheet) => stylesheet.bytes.extend_from_slice(&file.data),
            None => {
                let media_type = file.metadata.mimetype().to_owned();
                assets.push(Asset { name, url: String::new(), media_type, bytes: file.data.into_owned() });
            }
        }
    }
    for asset in &mut assets {
        asset.url = format!("/static/{}?v={:08x}", asset.name, crc32fast::hash(&asset.bytes));
    }
    assets
});

pub fn asset_url(name: &str) -> &'static str {
    ASSETS.iter().find(|asset| asset.name == name).map_or("", |asset| &asset.url)
}

pub async fn get_asset(Path(name): Path<String>, RawQuery(query): RawQuery) -> Result<Response> {
    let asset =
        ASSETS.iter().find(|asset| asset.name == name).ok_or_else(|| Problem::not_found("There is no such file."))?;
    let is_current = asset.url.split_once('?').map(|(_, version)| version) == query.as_deref();
    let caching = if is_current { "public, max-age=31536000, immutable" } else { "no-cache" };
    let headers = [(header::CONTENT_TYPE, asset.media_type.as_str()), (header::CACHE_CONTROL, caching)];
    Ok((headers, asset.bytes.as_slice()).into_response())
}

/// Browsers ask for this beside JSON and feeds, which cannot name an icon.
pub async fn get_favicon() -> Result<Response> {
    get_asset(Path("icon.svg".to_owned()), RawQuery(None)).await
}
