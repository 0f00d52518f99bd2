//! Bodies for Slack and Discord, in which a package's words can mention nobody and format nothing.

use piprobe_shared::text;
use piprobe_store::{entity::delivery::Kind, subscriptions::Parcel};
use serde_json::{Value, json};
use url::Url;

use super::secret_link;

/// Discord takes 2,000 characters, and the link needs room.
const MAX_CHARS: usize = 1500;

pub struct Note {
    /// Untrusted.
    words: String,
    /// Ours.
    link: String,
}

impl Note {
    pub fn about(parcel: &Parcel, site: &Url) -> Self {
        let following = parcel.subscription.following.label();
        let (words, link) = match (parcel.kind, parcel.changes.first()) {
            (_, Some(row)) => {
                (format!("{}\n{}", row.change.title(), row.change.details().join("\n")), row.change.link(site.as_str()))
            }
            (Kind::Confirmation, _) => (
                format!(
                    "Someone asked piprobe to post changes to {following} here. Nothing more comes unless you confirm:"
                ),
                secret_link(site, parcel),
            ),
            _ => (format!("A test from piprobe. Changes to {following} will arrive here."), site.to_string()),
        };
        Self { words, link }
    }

    /// A zero-width space breaks mentions, and links that the service would otherwise make of a package's text.
    fn defused(&self) -> String {
        self.words.replace('@', "@\u{200b}").replace("://", ":\u{200b}//")
    }
}

pub fn slack(note: &Note) -> Value {
    let words = text::clip(&note.defused(), MAX_CHARS).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    json!({"text": format!("{words}\n{}", note.link), "mrkdwn": false, "unfurl_links": false})
}

pub fn discord(note: &Note) -> Value {
    const SUPPRESS_EMBEDS: u32 = 4;
    let words: String = note
        .defused()
        .chars()
        .flat_map(|c| "\\*_~`|<>[]#".contains(c).then_some('\\').into_iter().chain([c]))
        .collect();
    let content = format!("{}\n{}", text::clip(&words, MAX_CHARS), note.link);
    json!({"content": content, "allowed_mentions": {"parse": []}, "flags": SUPPRESS_EMBEDS})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_packages_words_mention_nobody_and_link_nowhere() {
        let note = Note {
            words: "@everyone <!channel> <@1> [x](https://a.example) `b`".into(),
            link: "https://site/p".into(),
        };
        assert_eq!(
            slack(&note)["text"].as_str().unwrap().replace('\u{200b}', "·"),
            "@·everyone &lt;!channel&gt; &lt;@·1&gt; [x](https:·//a.example) `b`\nhttps://site/p"
        );
        assert_eq!(
            discord(&note)["content"].as_str().unwrap().replace('\u{200b}', "·"),
            "@·everyone \\<!channel\\> \\<@·1\\> \\[x\\](https:·//a.example) \\`b\\`\nhttps://site/p"
        );
        assert_eq!(discord(&note)["allowed_mentions"], json!({"parse": []}));
    }

    #[test]
    fn a_long_note_fits_discords_limit_and_keeps_its_link() {
        let content = &discord(&Note { words: "*".repeat(5000), link: "https://site/p".into() })["content"];
        let content = content.as_str().unwrap();
        assert!(content.chars().count() < 2000 && content.ends_with("\nhttps://site/p"));
    }
}
