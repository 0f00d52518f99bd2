//! Blocks as text for a terminal or a log. Colour and wrapping are used only on a terminal.

use console::{Alignment, Style, Term, measure_text_width, pad_str, style};
use piprobe_shared::text;

use super::page::{Block, Item, Label, Tone};

const MAX_TEXT_CHARS: usize = 4000;
const MAX_EVIDENCE_CHARS: usize = 300;
/// Text is not wrapped into a narrower column than this.
const MIN_COLUMNS: usize = 30;

pub fn render(blocks: &[Block]) -> String {
    let mut lines = Vec::new();
    for block in blocks.iter().filter(|block| !block.is_empty()) {
        match block {
            Block::Title { verdict, subject, summary } => {
                let verdict = paint(verdict.0).bold().apply_to(&verdict.1);
                lines.push(format!("{verdict}  {}", style(clean(subject)).bold()));
                lines.push(hanging(String::new(), summary));
            }
            Block::Table(heading, rows) => {
                lines.push(style(heading).bold().to_string());
                lines.extend(table(rows));
            }
            Block::Facts(facts) => {
                let width = facts.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
                lines.extend(
                    facts.iter().map(|(name, value)| hanging(format!("{:width$}  ", style(name).bold()), value)),
                );
            }
            Block::Items(heading, items) => {
                lines.push(style(heading).bold().to_string());
                let width = items.iter().map(|item| measure_text_width(&clean(&item.label.1))).max().unwrap_or(0);
                lines.extend(items.iter().flat_map(|found| item(found, width)));
            }
        }
        lines.push(String::new());
    }
    lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
}

fn table(rows: &[Vec<Label>]) -> impl Iterator<Item = String> {
    let width = |column: usize| rows.iter().map(|row| measure_text_width(&clean(&row[column].1))).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows[0].len()).map(width).collect();
    rows.iter().enumerate().filter_map(move |(index, row)| {
        let (last, others) = row.split_last()?;
        let start: String = others.iter().zip(&widths).map(|(label, width)| cell(label, *width)).collect();
        let line = hanging(format!("  {start}"), &last.1);
        Some(if index == 0 { style(line).dim().to_string() } else { line })
    })
}

fn item(item: &Item, label_width: usize) -> Vec<String> {
    let indent = " ".repeat(label_width + 4);
    let mut lines = vec![hanging(format!("  {}", cell(&item.label, label_width)), &item.text)];
    let evidence = |line: &String| {
        format!("{indent}{}", style(format!("│ {}", text::clip(&text::printable(line), MAX_EVIDENCE_CHARS))).dim())
    };
    lines.extend(item.evidence.iter().map(evidence));
    lines.extend((!item.advice.is_empty()).then(|| hanging(format!("{indent}→ "), &item.advice)));
    lines
}

fn cell(label: &Label, width: usize) -> String {
    format!("{}  ", pad_str(&paint(label.0).apply_to(clean(&label.1)).to_string(), width, Alignment::Left, None))
}

/// `body` after `start`, wrapped so that its lines stay clear of it.
fn hanging(start: String, body: &str) -> String {
    let indent = measure_text_width(&start);
    let columns = Term::stdout().size_checked().map_or(usize::MAX, |(_, columns)| usize::from(columns));
    let room = Some(columns.saturating_sub(indent)).filter(|room| *room >= MIN_COLUMNS).unwrap_or(usize::MAX);
    let (mut wrapped, mut used) = (start, 0);
    for word in clean(body).split(' ') {
        let width = measure_text_width(word);
        if used > 0 && used + width >= room {
            wrapped.push_str(&format!("\n{:indent$}", ""));
            used = 0;
        } else if used > 0 {
            wrapped.push(' ');
            used += 1;
        }
        wrapped.push_str(word);
        used += width;
    }
    wrapped
}

fn clean(untrusted: &str) -> String {
    text::one_line(untrusted, MAX_TEXT_CHARS)
}

fn paint(tone: Tone) -> Style {
    match tone {
        Tone::Plain => Style::new(),
        Tone::Good => Style::new().green(),
        Tone::Warning => Style::new().yellow(),
        Tone::Bad => Style::new().red(),
    }
}
