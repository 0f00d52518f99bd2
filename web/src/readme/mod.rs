//! READMEs for pages. A long one takes milliseconds to sanitise, so its HTML is kept in a file beside the index.

mod render;

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::PathBuf,
};

use piprobe_store::browse::PackageRecords;
pub use render::web_url;

/// HTML that has been through the sanitiser.
pub struct Sanitised(String);

impl Sanitised {
    pub fn has_images(&self) -> bool {
        self.0.contains("<img ")
    }
}

impl From<Sanitised> for String {
    fn from(html: Sanitised) -> Self {
        html.0
    }
}

/// One file for each package: the HTML, then a seal that ties it to what it was made from.
/// A file that is missing, stale, half written or damaged fails its seal, and is made again.
pub struct Readmes(pub PathBuf);

impl Readmes {
    pub async fn html(&self, records: &PackageRecords, with_images: bool) -> anyhow::Result<Option<Sanitised>> {
        let Some(markdown) = records.readme.as_deref().filter(|markdown| !markdown.trim().is_empty()) else {
            return Ok(None);
        };
        let package = &records.package;
        let inputs = (markdown, package.repository.as_deref(), package.repository_directory.as_deref());
        let mut hasher = DefaultHasher::new();
        (env!("CARGO_PKG_VERSION"), inputs).hash(&mut hasher);
        let source = hasher.finish();
        let seal = move |html: &str| format!("{source:016x}{:08x}", crc32fast::hash(html.as_bytes()));
        let file = self.0.join(format!("{}{}", package.id, if with_images { "-images" } else { "" }));

        // Reading a cached file takes less time than handing the read to another thread would.
        if let Ok(mut html) = fs::read_to_string(&file)
            && let Some((body, sealed)) = html.split_at_checked(html.len().saturating_sub(seal("").len()))
            && sealed == seal(body)
        {
            html.truncate(body.len());
            return Ok(Some(Sanitised(html)));
        }
        let (markdown, repository, directory) =
            (markdown.to_owned(), package.repository.clone(), package.repository_directory.clone());
        let folder = self.0.clone();
        let rendering = tokio::task::spawn_blocking(move || {
            let html = render::render(&markdown, repository.as_deref(), directory.as_deref(), with_images);
            let kept =
                fs::create_dir_all(folder).and_then(|()| fs::write(file, format!("{}{}", html.0, seal(&html.0))));
            kept.unwrap_or_else(|error| tracing::debug!("a README's HTML was not kept: {error}"));
            html
        });
        Ok(Some(rendering.await?))
    }
}
