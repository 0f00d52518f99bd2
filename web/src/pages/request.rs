//! Asking for a package by name.

use axum::{
    body::Bytes,
    response::{Redirect, Response},
};
use piprobe_shared::PackageSpec;

use crate::{
    http::{Params, Problem, RequestContext, Result},
    ui::{Html, Page, format, parts::*},
};

const LEAD: &str = "It is fetched from the registry at once, and probed ahead of other work.";

pub fn form() -> Html {
    markup! {
        <form class="inline-form" method="post" action="/request">
            <label class="field grow">
                "Name on npm"
                <input type="text" name="name" required placeholder="@scope/pi-example" autocomplete="off" autocapitalize="none" />
            </label>
            <button class="primary">"Fetch and probe it"</button>
        </form>
    }
}

pub async fn show_form(context: RequestContext) -> Response {
    let body =
        markup! { <div class="narrow stack">{page_heading("Ask for a package", LEAD, Html::default())}{form()}</div> };
    Page::new("Ask for a package", LEAD, body).respond(&context)
}

pub async fn request_package(context: RequestContext, body: Bytes) -> Result<Redirect> {
    let form = Params::parse(&body);
    let typed = form.get("name").ok_or_else(|| Problem::bad_request("Give the package's name."))?;
    let spec: PackageSpec = typed.trim_start_matches("pi install ").parse()?;
    context.request_package(&spec.name).await?;
    Ok(Redirect::to(&format::pinned_url(spec.name.as_str(), spec.wanted.as_deref().unwrap_or_default(), "")))
}
