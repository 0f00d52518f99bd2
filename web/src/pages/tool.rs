//! Who else offers a tool.

use axum::response::Response;
use piprobe_shared::text;

use crate::{
    http::{Link, Name, RequestContext, Result},
    query::{item::Window, tool},
    ui::{Html, Page, format, parts::*, when},
};

const PAGE_SIZE: usize = 50;

pub async fn show_tool(context: RequestContext, Name(name): Name) -> Result<Response> {
    let (snapshot, window) = (context.app.catalog.snapshot(), Window::from_params(&context.params, PAGE_SIZE)?);
    let owners = tool::owners(&snapshot, &name, window)?;
    let lead = format!("The model is offered a tool of this name by {}.", text::count(owners.total, "package"));
    let rows = owners.items.iter().map(|owner| {
        let item = &owner.item;
        [
            wide([package_link(item.name), note(&text::one_line(&item.summary, 200))]),
            verdict_badge(item.verdict),
            Html::text(if owner.registers_at_load { "At\u{a0}load" } else { "Later" }),
            Html::text(&format::or_unknown(item.tokens_added, format::number)),
            Html::text(&format::or_unknown(item.monthly_downloads, format::compact)),
        ]
    });
    let warning = "Pi exits at start when two packages register one tool while loading. If one registers it later, the first silently wins.";
    let most_used = owners.items.iter().take(super::compare::MAX_PACKAGES).map(|owner| owner.item.name);
    let compare = Link::to("/compare").with_all("package", most_used).done();
    let body = markup! {
        <div class="stack">
            <p class="eyebrow">"Tool"</p>
            {page_heading(&name, &lead, when(owners.items.len() > 1, || button_link(&compare, "Compare side by side")))}
            {when(owners.total > 1, || notice("warn", "Install only one of these", paragraph(warning)))}
            {table("Packages that offer this tool", &["Package", "Verdict", "Registered", "#Tokens in all", "#Downloads"], rows)}
            {window_pager(Link::to(format::tool_url(&name)), window, owners.total)}
        </div>
    };
    Ok(Page::new(&format!("Packages with the tool {name}"), &lead, body).respond(&context))
}
