//! An e-mail's subject and body, as text and as HTML.

use html_escape::encode_quoted_attribute as escape;
use itertools::Itertools;
use piprobe_shared::text;
use piprobe_store::{entity::delivery::Kind, subscriptions::Notification};
use url::Url;

use super::secret_link;

/// An e-mail lists at most this many changes, and gives the number of the rest.
const MAX_LISTED: usize = 100;

pub struct MailBody {
    /// One line.
    pub subject: String,
    sections: Vec<Section>,
}

#[derive(Default)]
struct Section {
    heading: Option<String>,
    lines: Vec<String>,
    /// A label and an address.
    links: Vec<(&'static str, String)>,
}

impl MailBody {
    pub fn about(notification: &Notification, site: &Url) -> Self {
        let (following, link) = (notification.subscription.following.label(), secret_link(site, notification));
        if notification.kind == Kind::Confirmation {
            let lines = vec![
                format!("Someone asked piprobe to tell this address about changes to {following}."),
                "If that was not you, ignore this message: nothing more is sent unless you confirm.".to_owned(),
            ];
            let sections = vec![Section { heading: None, lines, links: vec![("Confirm the subscription", link)] }];
            return Self { subject: "Confirm your piprobe subscription".to_owned(), sections };
        }
        let subject = match notification.changes.as_slice() {
            [] => "A test from piprobe".to_owned(),
            [only] => only.change.title(),
            many => format!("{} to {following}", text::count(many.len(), "change")),
        };
        let mut changes: Vec<_> = notification.changes.iter().map(|row| &row.change).collect();
        changes.sort_by_key(|change| !change.regression);
        let listed = changes.iter().take(MAX_LISTED).map(|change| Section {
            heading: Some(change.title()),
            lines: change.details(),
            links: vec![("See the report", change.link(site.as_str()))],
        });
        let mut sections: Vec<_> = listed.collect();
        if changes.len() > MAX_LISTED {
            let all = format!("{}/changes", site.as_str().trim_end_matches('/'));
            let lines = vec![format!("And {} more.", changes.len() - MAX_LISTED)];
            sections.push(Section { heading: None, lines, links: vec![("See all changes", all)] });
        }
        sections.push(Section {
            heading: None,
            lines: vec![format!("You get this because you follow changes to {following}.")],
            links: vec![("Manage the subscription", link.clone()), ("Unsubscribe", format!("{link}/unsubscribe"))],
        });
        Self { subject: text::one_line(&subject, 150), sections }
    }

    pub fn text(&self) -> String {
        let mut sections = self.sections.iter().map(|section| {
            let links = section.links.iter().map(|(label, url)| format!("{label}: {url}"));
            section.heading.iter().chain(&section.lines).cloned().chain(links).join("\n")
        });
        sections.join("\n\n") + "\n"
    }

    pub fn html(&self) -> String {
        let mut html = String::from(
            "<!doctype html>\n<html lang=\"en\"><body style=\"font-family:sans-serif;line-height:1.5;max-width:40em\">\n",
        );
        for Section { heading, lines, links } in &self.sections {
            html.extend(
                heading.iter().map(|heading| format!("<h2 style=\"font-size:1.1em\">{}</h2>\n", escape(heading))),
            );
            let lines = lines.iter().map(escape).join("<br>\n");
            let links = links.iter().map(|(label, url)| format!("<a href=\"{}\">{label}</a>", escape(url))).join(" · ");
            html += &format!("<p>{lines}</p>\n<p>{links}</p>\n");
        }
        html + "</body></html>\n"
    }
}
