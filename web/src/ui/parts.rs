//! Small pieces that many pages share. Every colour comes with a word.

use chrono::{DateTime, Utc};
use piprobe_shared::{Outcome, Severity, UseCase, Verdict, text};

use super::{Html, each, format, join, maybe, when};
use crate::{http::Link, query::item::Window, readme::web_url};

/// The stylesheet's class for a verdict's colour.
pub fn tone(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Ready => "good",
        Verdict::Caveats => "warn",
        Verdict::Unproven => "plain",
        Verdict::NeedsSetup => "info",
        Verdict::NeedsUi => "person",
        Verdict::Broken => "bad",
        Verdict::Suspicious => "alarm",
        Verdict::NotApplicable => "faint",
        Verdict::Pending => "waiting",
    }
}

pub fn outcome_tone(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Passed => "good",
        Outcome::ReachedService | Outcome::NeedsSetup => "info",
        Outcome::NeedsUi => "person",
        Outcome::Untested => "plain",
        Outcome::Failed => "bad",
    }
}

pub fn badge(tone: &str, label: &str) -> Html {
    markup! { <span class=format!("badge {tone}")>{label}</span> }
}

pub fn verdict_badge(verdict: Verdict) -> Html {
    badge(tone(verdict), verdict.label())
}

pub fn outcome_badge(outcome: Outcome) -> Html {
    badge(outcome_tone(outcome), outcome.label())
}

pub fn severity_tone(severity: Severity) -> &'static str {
    match severity {
        Severity::Critical => "alarm",
        Severity::Error => "bad",
        Severity::Warning => "warn",
        Severity::Note => "plain",
    }
}

pub fn severity_badge(severity: Severity) -> Html {
    let label = match severity {
        Severity::Critical => "Critical",
        Severity::Error => "Error",
        Severity::Warning => "Warning",
        Severity::Note => "Note",
    };
    badge(severity_tone(severity), label)
}

pub fn link(href: &str, label: &str) -> Html {
    markup! { <a href=href>{label}</a> }
}

pub fn button_link(href: &str, label: &str) -> Html {
    markup! { <a class="button" rel="nofollow" href=href>{label}</a> }
}

/// An address that a package supplied. Anything but a web address stays text.
pub fn outside_link(address: &str, label: &str) -> Html {
    match web_url(address) {
        Some(url) => markup! { <a href=String::from(url) rel="nofollow ugc noopener noreferrer">{label}</a> },
        None => Html::text(label),
    }
}

pub fn package_link(name: &str) -> Html {
    markup! { <a class="name" href=format::package_url(name)>{name}</a> }
}

pub fn use_case_link(use_case: UseCase) -> Html {
    link(&format!("/use-case/{use_case}"), use_case.label())
}

pub fn chip(href: &str, label: &str) -> Html {
    markup! { <a class="chip" href=href>{label}</a> }
}

pub fn use_case_chip(use_case: UseCase) -> Html {
    chip(&format!("/use-case/{use_case}"), use_case.label())
}

pub fn search_chip(words: &str) -> Html {
    chip(&Link::to("/packages").with("q", words).done(), words)
}

/// A package's name, or a version, that leads to one version on one Pi.
pub fn pinned_link(label: &str, name: &str, version: &str, pi: &str) -> Html {
    markup! { <a class="name" rel="nofollow" href=format::pinned_url(name, version, pi)>{label}</a> }
}

/// A table cell with a sentence in it, which needs room.
pub fn wide(content: impl IntoIterator<Item = Html>) -> Html {
    markup! { <div class="stack tight wide">{join(content)}</div> }
}

pub fn tool_link(name: &str) -> Html {
    markup! { <a class="code" href=format::tool_url(name)>{text::clip(name, 80)}</a> }
}

pub fn code(text: &str) -> Html {
    markup! { <code>{text}</code> }
}

pub fn muted(text: &str) -> Html {
    when(!text.is_empty(), || markup! { <span class="muted">{text}</span> })
}

/// Text in which pairs of backticks mark code.
pub fn prose(text: &str) -> Html {
    match text.matches('`').count() {
        ticks if ticks == 0 || ticks % 2 == 1 => Html::text(text),
        _ => each(text.split('`').enumerate(), |(at, piece)| if at % 2 == 1 { code(piece) } else { Html::text(piece) }),
    }
}

pub fn paragraph(text: &str) -> Html {
    when(!text.is_empty(), || markup! { <p>{prose(text)}</p> })
}

pub fn note(text: &str) -> Html {
    when(!text.is_empty(), || markup! { <p class="muted">{prose(text)}</p> })
}

pub fn heading(text: &str) -> Html {
    markup! { <h3>{text}</h3> }
}

/// Side by side, wrapping as needed.
pub fn cluster(items: impl IntoIterator<Item = Html>) -> Html {
    let items: Html = items.into_iter().collect();
    when(!items.is_empty(), || markup! { <div class="cluster">{items}</div> })
}

pub fn bullets(class: &str, items: impl IntoIterator<Item = Html>) -> Html {
    let items = each(items, |item| markup! { <li>{item}</li> });
    when(!items.is_empty(), || markup! { <ul class=class>{items}</ul> })
}

/// Names with their values. A pair with an empty value is left out.
pub fn facts<'a>(class: &str, pairs: impl IntoIterator<Item = (&'a str, Html)>) -> Html {
    let pairs = pairs.into_iter().filter(|(_, value)| !value.is_empty());
    let pairs = each(pairs, |(name, value)| markup! { <div><dt>{name}</dt><dd>{value}</dd></div> });
    when(!pairs.is_empty(), || markup! { <dl class=class>{pairs}</dl> })
}

pub fn time(at: DateTime<Utc>) -> Html {
    let exact = at.to_rfc3339_opts(chrono::SecondsFormat::Secs, true);
    markup! { <time datetime=exact.as_str() title=exact.as_str()>{format::ago(at)}</time> }
}

pub fn hidden(name: &str, value: &str) -> Html {
    when(!value.is_empty(), || markup! { <input type="hidden" name=name value=value /> })
}

pub fn select<'a>(label: &str, name: &str, options: impl IntoIterator<Item = &'a str>, chosen: &str) -> Html {
    let options = each(options, |option| markup! { <option selected={option == chosen}>{option}</option> });
    markup! { <label class="field">{label}<select name=name>{options}</select></label> }
}

/// A field that suggests package names.
pub fn package_field(label: &str, name: &str) -> Html {
    markup! {
        <label class="field grow">
            {label}
            <input type="text" name=name list="names" placeholder="name, or name@version" autocomplete="off" autocapitalize="none" />
        </label>
        <datalist id="names"></datalist>
    }
}

/// Text to copy. The button needs the script; without it, one click selects the text.
pub fn snippet(what: &str, text: &str) -> Html {
    markup! {
        <div class="snippet">
            <pre>{text.trim_end()}</pre>
            <button class="copy scripted" type="button" aria-label=format!("Copy {what}")>"Copy"</button>
        </div>
    }
}

pub fn preformatted(text: &str) -> Html {
    when(!text.is_empty(), || markup! { <pre>{text}</pre> })
}

pub fn disclosure(summary: Html, body: Html) -> Html {
    markup! { <details><summary>{summary}</summary><div class="stack">{body}</div></details> }
}

/// Nothing, when the body is empty.
pub fn section(id: &str, title: &str, body: Html) -> Html {
    when(!body.is_empty(), || markup! { <section id=id class="stack"><h2>{title}</h2>{body}</section> })
}

pub fn page_heading(title: &str, lead: &str, actions: Html) -> Html {
    markup! { <div class="page-heading"><div><h1>{title}</h1>{note(lead)}</div>{cluster([actions])}</div> }
}

pub fn notice(tone: &str, title: &str, body: Html) -> Html {
    markup! { <div class=format!("notice {tone}")><strong>{title}</strong>{body}</div> }
}

/// Why a list has nothing in it, and what to do.
pub fn empty(title: &str, explanation: &str, actions: Html) -> Html {
    markup! { <div class="empty"><strong>{title}</strong>{note(explanation)}{cluster([actions])}</div> }
}

/// A heading that starts with `#` is over numbers.
pub fn table<R: IntoIterator<Item = Html>>(label: &str, headings: &[&str], rows: impl IntoIterator<Item = R>) -> Html {
    let class =
        |column: usize| headings.get(column).is_some_and(|heading| heading.starts_with('#')).then_some("number");
    let rows =
        each(rows, |cells| row(each(cells.into_iter().enumerate(), |(column, content)| cell(class(column), content))));
    let headings = each(headings.iter().enumerate(), |(column, heading)| {
        markup! { <th scope="col" class=class(column)>{heading.trim_start_matches('#')}</th> }
    });
    when(!rows.is_empty(), || grid(label, headings, rows))
}

pub fn row(cells: Html) -> Html {
    markup! { <tr>{cells}</tr> }
}

pub fn cell(class: Option<&str>, content: Html) -> Html {
    match class {
        Some(class) => markup! { <td class=class>{content}</td> },
        None => markup! { <td>{content}</td> },
    }
}

/// A table that scrolls sideways on a phone, by keyboard too.
pub fn grid(label: &str, headings: Html, rows: Html) -> Html {
    markup! {
        <div class="table" tabindex="0" role="group" aria-label=label>
            <table><thead>{row(headings)}</thead><tbody>{rows}</tbody></table>
        </div>
    }
}

pub fn pager(previous: Option<(String, &str)>, position: &str, next: Option<(String, &str)>) -> Html {
    when(previous.is_some() || next.is_some(), || {
        let step = |step: Option<(String, &str)>| maybe(step, |(href, label)| button_link(&href, label));
        markup! { <nav class="pager" aria-label="Pages">{step(previous)}{muted(position)}{step(next)}</nav> }
    })
}

pub fn window_pager(base: Link, window: Window, total: usize) -> Html {
    let at = |offset: usize| base.clone().with("offset", &offset.to_string()).done();
    let end = total.min(window.offset + window.limit);
    let [first, last, all] = [end.min(window.offset + 1), end, total].map(format::number);
    let position = format!("{first} to {last} of {all}");
    let previous = (window.offset > 0).then(|| (at(window.offset.saturating_sub(window.limit)), "Previous"));
    pager(previous, &position, (end < total).then(|| (at(end), "Next")))
}

pub fn ask_form(name: &str, label: &str) -> Html {
    markup! { <form method="post" action="/request">{hidden("name", name)}<button class="primary">{label}</button></form> }
}

pub fn tab(href: String, label: &str, is_current: bool) -> Html {
    markup! { <a href=href aria-current=is_current.then_some("true")>{label}</a> }
}
