//! Markdown from a package, as HTML in which nothing runs or loads.
//!
//! An image would tell its author who reads the page, so images keep only their text until a visitor asks for them.

use std::borrow::Cow;

use ammonia::UrlRelative;
use comrak::{Arena, Options, nodes::NodeValue};
use piprobe_shared::text;
use url::Url;

use super::Sanitised;

/// Far above any real README. Rendering is linear, so this bounds its time.
const MAX_CHARS: usize = 200_000;
/// HTML parsers take quadratic time on deep nesting, which needs many tags that no real README has.
const MAX_TAGS: usize = 5_000;
const MAX_DEPTH: usize = 50;
/// Keeps a README's ids apart from the page's own.
const ID_PREFIX: &str = "readme-";

/// Where a README's relative links lead.
#[derive(Clone)]
struct Bases {
    /// The repository's root, for links that start with a slash, and the package's folder.
    root: Url,
    folder: Url,
}

impl Bases {
    /// `view` is `blob` for a file's page and `raw` for its bytes.
    fn new(repository: Option<&str>, directory: Option<&str>, view: &str) -> Option<Self> {
        let repository = web_url(repository?)?;
        let tree = match repository.host_str()? {
            "gitlab.com" => format!("-/{view}/HEAD"),
            "bitbucket.org" | "codeberg.org" if view == "blob" => "src/HEAD".to_owned(),
            _ => format!("{view}/HEAD"),
        };
        let path = repository.path().trim_end_matches('/').trim_end_matches(".git");
        // Some manifests give the address of the package's folder, not of the repository.
        let (path, within) =
            path.split_once("/tree/").map_or((path, None), |(path, rest)| (path, rest.split_once('/')));
        let directory = directory.or(within.map(|(_branch, folder)| folder)).unwrap_or_default().trim_matches('/');
        let root = repository.join(&format!("{path}/{tree}/")).ok()?;
        let folder = if directory.is_empty() { root.clone() } else { root.join(&format!("./{directory}/")).ok()? };
        Some(Self { root, folder })
    }

    fn resolve(&self, link: &str) -> Option<Url> {
        match link.strip_prefix('/') {
            Some(from_root) if !from_root.starts_with('/') => self.root.join(&format!("./{from_root}")).ok(),
            _ => self.folder.join(link).ok(),
        }
    }
}

/// An address from a package, if it is one that a link may lead to.
pub fn web_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

pub fn render(markdown: &str, repository: Option<&str>, directory: Option<&str>, with_images: bool) -> Sanitised {
    let links = Bases::new(repository, directory, "blob");
    let images = Bases::new(repository, directory, "raw");
    let mut cleaner = ammonia::Builder::default();
    cleaner
        .add_generic_attributes(["id", "align"])
        .add_tag_attributes("a", ["name"])
        .add_tag_attributes("details", ["open"])
        .rm_tags(["header", "footer", "nav", "aside", "article", "map", "area"])
        .url_schemes(["http", "https", "mailto"].into())
        .link_rel(Some("nofollow ugc noopener noreferrer"))
        .id_prefix(Some(ID_PREFIX))
        .set_tag_attribute_value("img", "loading", "lazy")
        .set_tag_attribute_value("img", "title", "Image")
        .set_tag_attribute_value("table", "tabindex", "0")
        // The filter below leaves only absolute addresses and fragments.
        .url_relative(UrlRelative::PassThrough)
        .attribute_filter(move |element, attribute, value| match (element, attribute) {
            ("img", "src") if with_images => absolute(value, images.as_ref()),
            ("img", "src" | "width" | "height") if !with_images => None,
            ("img", "alt") if !with_images => {
                Some(format!("Image: {value}").trim_end_matches([':', ' ']).to_owned().into())
            }
            ("a", "name") => Some(format!("{ID_PREFIX}{value}").into()),
            (_, "href") if value.starts_with('#') => Some(format!("#{ID_PREFIX}{}", &value[1..]).into()),
            (_, "href" | "cite") => absolute(value, links.as_ref()),
            _ => Some(value.into()),
        });
    // They sit under the page's own "README" heading, whatever level their author chose.
    for heading in ["h1", "h2", "h3", "h4", "h5", "h6"] {
        cleaner.set_tag_attribute_value(heading, "aria-level", "3");
    }
    Sanitised(cleaner.clean(&to_html(&text::clip(markdown, MAX_CHARS), with_images)).to_string())
}

fn absolute<'a>(link: &str, bases: Option<&Bases>) -> Option<Cow<'a, str>> {
    let url = Url::parse(link).ok().or_else(|| bases?.resolve(link))?;
    matches!(url.scheme(), "http" | "https" | "mailto").then(|| String::from(url).into())
}

/// Not yet safe: a README's own HTML passes through.
fn to_html(markdown: &str, with_images: bool) -> String {
    let mut options = Options::default();
    options.extension.table = true;
    options.extension.strikethrough = true;
    options.extension.autolink = true;
    options.extension.front_matter_delimiter = Some("---".to_owned());
    options.render.r#unsafe = true;
    options.render.escape = markdown.matches('<').count() > MAX_TAGS;
    let arena = Arena::new();
    let root = comrak::parse_document(&arena, markdown, &options);
    let mut anchors = comrak::Anchorizer::new();
    let mut unvisited = vec![(root, 0)];
    while let Some((node, depth)) = unvisited.pop() {
        if depth == MAX_DEPTH {
            node.detach();
            continue;
        }
        let in_link = node.parent().is_some_and(|parent| matches!(parent.data().value, NodeValue::Link(_)));
        let is_heading = matches!(node.data().value, NodeValue::Heading(_));
        if is_heading {
            let anchor = format!("<span id=\"{}\"></span>", anchors.anchorize(&node.collect_text()));
            node.prepend(arena.alloc(NodeValue::Raw(anchor).into()));
        }
        // A held image becomes a link to itself, unless it is a link's label already.
        if let NodeValue::Image(image) = &node.data().value
            && !with_images
            && !in_link
        {
            let link = arena.alloc(NodeValue::Link(image.clone()).into());
            node.insert_before(link);
            link.append(node);
        }
        unvisited.extend(node.reverse_children().map(|child| (child, depth + 1)));
    }
    let mut html = String::new();
    comrak::format_html(root, &options, &mut html).map_or(String::new(), |()| html)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rendered(markdown: &str, with_images: bool) -> String {
        render(markdown, Some("https://github.com/acme/mono"), Some("packages/demo"), with_images).0
    }

    #[test]
    fn relative_links_lead_into_the_repository() {
        let html = rendered("[a](docs/a.md) [b](/LICENSE) [c](#set-up) ![d](./d.png)\n\n## Set up", true);
        for expected in [
            "href=\"https://github.com/acme/mono/blob/HEAD/packages/demo/docs/a.md\"",
            "href=\"https://github.com/acme/mono/blob/HEAD/LICENSE\"",
            "href=\"#readme-set-up\"",
            "id=\"readme-set-up\"",
            "src=\"https://github.com/acme/mono/raw/HEAD/packages/demo/d.png\"",
        ] {
            assert!(html.contains(expected), "{expected} is not in {html}");
        }
        assert!(!render("[a](/subscribe)", None, None, false).0.contains("href"));
    }

    #[test]
    fn nothing_in_it_runs_or_loads() {
        let html = rendered(
            "<script>x()</script><img src=https://t.example/p onerror=x()><a href='javascript:x()' id=main>a</a>\n\n\
             [b](JaVaScRiPt:x()) ![c](https://t.example/c.png) <iframe src=//t.example></iframe><p style=color:red>",
            false,
        );
        for banned in ["script", "onerror", "src=", "iframe", "style", "id=\"main\""] {
            assert!(!html.to_lowercase().contains(banned), "{banned} is in {html}");
        }
        assert!(html.contains("href=\"https://t.example/c.png\""));
    }

    #[test]
    fn deep_nesting_is_cut_short() {
        assert!(rendered(&">".repeat(100_000), false).matches("<blockquote>").count() <= MAX_DEPTH);
        assert!(!rendered(&"<div>".repeat(30_000), false).contains("<div>"));
    }
}
