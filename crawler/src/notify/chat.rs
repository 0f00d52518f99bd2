//! Bodies for Slack and Discord, escaped so that a package's text cannot mention anyone or add formatting.

use piprobe_shared::text;
use piprobe_store::{entity::delivery::Kind, subscriptions::Notification};
use serde_json::{Value, json};
use url::Url;

use super::secret_link;

/// Discord takes 2,000 characters, and the link needs room.
const MAX_CHARS: usize = 1500;

pub struct ChatMessage {
    /// Holds text from the package, so it must be escaped.
    words: String,
    /// A page of this catalog.
    link: String,
}

impl ChatMessage {
    pub fn about(notification: &Notification, site: &Url) -> Self {
        let following = notification.subscription.following.label();
        let (words, link) = match (notification.kind, notification.changes.first()) {
            (_, Some(row)) => {
                (format!("{}\n{}", row.change.title(), row.change.details().join("\n")), row.change.link(site.as_str()))
            }
            (Kind::Confirmation, _) => (
                format!(
                    "Someone asked piprobe to post changes to {following} here. Nothing more comes unless you confirm:"
                ),
                secret_link(site, notification),
            ),
            _ => (format!("A test from piprobe. Changes to {following} will arrive here."), site.to_string()),
        };
        Self { words, link }
    }

    /// A zero-width space breaks mentions, and links that the service would otherwise make of a package's text.
    fn without_mentions(&self) -> String {
        self.words.replace('@', "@\u{200b}").replace("://", ":\u{200b}//")
    }
}

pub fn slack(message: &ChatMessage) -> Value {
    let words = text::clip(&message.without_mentions(), MAX_CHARS);
    let words = html_escape::encode_text(&words);
    json!({"text": format!("{words}\n{}", message.link), "mrkdwn": false, "unfurl_links": false})
}

pub fn discord(message: &ChatMessage) -> Value {
    const SUPPRESS_EMBEDS: u32 = 4;
    let escape = |c: char| "\\*_~`|<>[]#".contains(c).then_some('\\').into_iter().chain([c]);
    let words: String = message.without_mentions().chars().flat_map(escape).collect();
    let content = format!("{}\n{}", text::clip(&words, MAX_CHARS), message.link);
    json!({"content": content, "allowed_mentions": {"parse": []}, "flags": SUPPRESS_EMBEDS})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_packages_words_mention_nobody_and_link_nowhere() {
        let message = ChatMessage {
            words: "@everyone <!channel> <@1> [x](https://a.example) `b`".into(),
            link: "https://site/p".into(),
        };
        assert_eq!(
            slack(&message)["text"].as_str().unwrap().replace('\u{200b}', "·"),
            "@·everyone &lt;!channel&gt; &lt;@·1&gt; [x](https:·//a.example) `b`\nhttps://site/p"
        );
        assert_eq!(
            discord(&message)["content"].as_str().unwrap().replace('\u{200b}', "·"),
            "@·everyone \\<!channel\\> \\<@·1\\> \\[x\\](https:·//a.example) \\`b\\`\nhttps://site/p"
        );
        assert_eq!(discord(&message)["allowed_mentions"], json!({"parse": []}));
    }

    #[test]
    fn a_long_message_fits_discords_limit_and_keeps_its_link() {
        let content = &discord(&ChatMessage { words: "*".repeat(5000), link: "https://site/p".into() })["content"];
        let content = content.as_str().unwrap();
        assert!(content.chars().count() < 2000 && content.ends_with("\nhttps://site/p"));
    }
}
