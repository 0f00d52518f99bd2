//! Blocks as Markdown, for a job summary or a comment on a pull request.

use piprobe_shared::text;

use super::page::{Block, Item, Label, Tone};

const MAX_TEXT_CHARS: usize = 4000;

pub fn render(blocks: &[Block]) -> String {
    let block = |block: &Block| match block {
        Block::Title { verdict, subject, summary } => {
            format!("## {}: {}\n\n{}\n", escape(subject), label(verdict), escape(summary))
        }
        Block::Table(heading, rows) => {
            let line = |row: &Vec<Label>| format!("| {} |\n", row.iter().map(label).collect::<Vec<_>>().join(" | "));
            let body: String = rows[1..].iter().map(line).collect();
            format!("### {heading}\n\n{}{}|\n{body}", line(&rows[0]), "|---".repeat(rows[0].len()))
        }
        Block::Facts(facts) => facts.iter().map(|(name, value)| format!("**{name}:** {}  \n", escape(value))).collect(),
        Block::Items(heading, items) => format!("### {heading}\n\n{}", items.iter().map(item).collect::<String>()),
    };
    blocks.iter().filter(|block| !block.is_empty()).map(|each| block(each) + "\n").collect()
}

fn item(item: &Item) -> String {
    let mut lines = format!("- **{}** {} {}", escape(&item.label.1), escape(&item.text), escape(&item.advice))
        .trim_end()
        .to_owned();
    // Indented code has no closing mark for a package to forge.
    let evidence: String = item.evidence.iter().map(|line| format!("\n      {}", text::printable(line))).collect();
    if !evidence.is_empty() {
        lines = format!("{lines}\n{evidence}\n");
    }
    lines + "\n"
}

fn label(Label(tone, word): &Label) -> String {
    if *tone == Tone::Plain { escape(word) } else { format!("**{}**", escape(word)) }
}

/// One line in which nothing is markup, a link or a mention.
fn escape(untrusted: &str) -> String {
    text::one_line(untrusted, MAX_TEXT_CHARS).split(' ').map(escape_word).collect::<Vec<_>>().join(" ")
}

fn escape_word(word: &str) -> String {
    // Code hosts find mentions and addresses in escaped text too, but not in code.
    if ["@", "://", "www."].iter().any(|mark| word.contains(mark)) {
        let code = word.trim_end_matches([',', '.', ':']);
        return format!("`{}`{}", code.replace('`', "'").replace('|', "¦"), &word[code.len()..]);
    }
    let mut escaped = String::new();
    for (at, c) in word.char_indices() {
        let is_markup = match c {
            '_' => !(word[..at].ends_with(char::is_alphanumeric) && word[at + 1..].starts_with(char::is_alphanumeric)),
            _ => "\\`*[]<>|~#&$".contains(c),
        };
        escaped.extend(is_markup.then_some('\\').into_iter().chain([c]));
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::escape;

    #[test]
    fn markup_links_and_mentions_stay_text() {
        assert_eq!(escape("web_search in @acme/pi-demo."), "web_search in `@acme/pi-demo`.");
        assert_eq!(
            escape("# <b>|\n![x](https://a.example) `@all _i_"),
            r"\# \<b\>\| `![x](https://a.example)` `'@all` \_i\_"
        );
    }
}
