//! Charts, as SVG. Sizes are attributes, since the content security policy allows no inline style.

use piprobe_shared::{Verdict, report::Screen};

use super::{Html, each, format, join, maybe, parts, when};
use crate::catalog::VERDICTS;
use crate::query::detail::DownloadDay;

/// Rows and columns past these are cut, whatever a report says.
const MAX_SCREEN_ROWS: usize = 80;
const MAX_SCREEN_COLUMNS: usize = 240;
/// One terminal cell, in the SVG's units.
const CELL: (usize, usize) = (8, 17);

fn rect(class: &str, start: f64, length: f64) -> Html {
    markup! { <rect class=class x=format!("{:.2}%", start * 100.0) width=format!("{:.2}%", length * 100.0) height="100%" /> }
}

/// `share` runs from 0 to 1. The figure is always written beside it.
pub fn bar(tone: &str, share: f64) -> Html {
    markup! { <svg class="bar" aria-hidden="true">{rect(tone, 0.0, share.clamp(0.0, 1.0))}</svg> }
}

/// One labelled bar for each figure, to a common scale.
pub fn bars(rows: Vec<(Html, &str, i64)>) -> Html {
    let most = rows.iter().map(|(.., figure)| *figure).max().unwrap_or(0).max(1) as f64;
    let rows = rows.into_iter().map(|(label, tone, figure)| {
        markup! { <span>{label}</span>{bar(tone, figure as f64 / most)}<span class="number">{format::number(figure)}</span> }
    });
    parts::bullets("bars", rows)
}

/// The share of each verdict among probed packages. `href` leads to the packages that have one.
pub fn verdict_shares(count: impl Fn(Verdict) -> usize, href: impl Fn(Verdict) -> Option<String>) -> Html {
    let present = VERDICTS.into_iter().filter(|&verdict| verdict != Verdict::Pending && count(verdict) > 0);
    let total: usize = present.clone().map(&count).sum();
    let mut start = 0.0;
    let pieces = each(present.clone(), |verdict| {
        let length = count(verdict) as f64 / total as f64;
        start += length;
        rect(parts::tone(verdict), start - length, length)
    });
    let legend = present.map(|verdict| {
        let figure = format!("{} ({})", format::number(count(verdict)), format::percent(count(verdict), total));
        let figure = href(verdict).map_or_else(|| Html::text(&figure), |href| parts::link(&href, &figure));
        join([parts::verdict_badge(verdict), figure])
    });
    when(
        total > 0,
        || markup! { <svg class="bar thick" aria-hidden="true">{pieces}</svg>{parts::bullets("legend", legend)} },
    )
}

/// Monthly downloads over time, from zero.
pub fn downloads(days: &[DownloadDay]) -> Html {
    let [first, .., last] = days else { return Html::default() };
    let most = days.iter().map(|day| day.monthly).max().unwrap_or(0).max(1) as f64;
    let length = (last.day - first.day).num_days().max(1) as f64;
    let points = days.iter().map(|day| {
        let (x, y) = ((day.day - first.day).num_days() as f64 / length, day.monthly as f64 / most);
        format!("{},{} ", (x * 1000.0) as i64, 200 - (y * 194.0) as i64)
    });
    let line: String = points.collect();
    let ends = [first, last].map(|end| format!("{} on {}", format::number(end.monthly), end.day.format("%-d %b %Y")));
    markup! {
        <svg class="line" viewBox="0 0 1000 200" preserveAspectRatio="none" role="img" aria-label=format!("Monthly downloads, from {} to {}", ends[0], ends[1])>
            <polygon points=format!("0,200 {line}1000,200") />
            <polyline points=line.as_str() />
        </svg>
        <div class="axis">{each([first, last], |end| parts::muted(&end.day.format("%-d %b %Y").to_string()))}</div>
    }
}

/// A terminal's screen, with each run of text on its own columns.
pub fn screen(screen: &Screen) -> Html {
    let colour = |[red, green, blue]: [u8; 3]| format!("#{red:02x}{green:02x}{blue:02x}");
    let is_blank = |row: &Vec<piprobe_shared::report::ScreenSpan>| row.iter().all(|span| span.text.trim().is_empty());
    let used = screen.rows.iter().rposition(|row| !is_blank(row)).map_or(0, |last| last + 1).min(MAX_SCREEN_ROWS);
    let columns = usize::from(screen.columns).min(MAX_SCREEN_COLUMNS);
    let rows = each(screen.rows[..used].iter().enumerate(), |(row, spans)| {
        let mut column = 0;
        each(spans.iter().take(columns), |span| {
            let text = piprobe_shared::text::clip(&span.text, columns);
            let cells = unicode_width::UnicodeWidthStr::width(text.as_str());
            let (x, y, width) = (column * CELL.0, row * CELL.1, cells * CELL.0);
            column += cells;
            let background =
                maybe(span.background, |fill| markup! { <rect x=x y=y width=width height=CELL.1 fill=colour(fill) /> });
            let letters = when(!text.trim().is_empty(), || {
                let (fill, weight) = (span.foreground.map(colour), span.bold.then_some("bold"));
                markup! { <text x=x y={y + 13} textLength=width fill=fill font-weight=weight>{text.as_str()}</text> }
            });
            join([background, letters])
        })
    });
    let area = format!("0 0 {} {}", columns * CELL.0, used * CELL.1);
    when(used > 0, || {
        markup! {
            <div class="terminal" tabindex="0" role="group" aria-label="Terminal">
                <svg viewBox=area role="img" aria-label="Pi's terminal with this package loaded">{rows}</svg>
            </div>
        }
    })
}
