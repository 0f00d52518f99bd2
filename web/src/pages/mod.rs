//! The site's pages. Each is complete without JavaScript, and keeps its state in the address.

mod api_reference;
mod badge;
mod changes;
mod compare;
mod home;
mod package;
mod pi;
mod request;
mod search;
mod sitemap;
mod stack;
mod status;
mod tool;
mod use_case;
mod verdicts;

pub use api_reference::show_api;
use axum::{
    Router,
    http::StatusCode,
    routing::{get, post},
};

use crate::{
    App,
    http::Problem,
    ui::{Html, Page, parts::*},
};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/", get(home::show_home))
        .route("/packages", get(search::show_search))
        .route("/package/{*name}", get(package::show_package))
        .route("/diff/{*name}", get(package::show_diff))
        .route("/request", post(request::request_package).get(request::show_form))
        .route("/use-case/{id}", get(use_case::show_use_case))
        .route("/tool/{*name}", get(tool::show_tool))
        .route("/compare", get(compare::show_comparison))
        .route("/stack", get(stack::show_stack).post(stack::check_pasted))
        .route("/stack/{file}", get(stack::export_stack))
        .route("/changes", get(changes::show_changes))
        .route("/pi", get(pi::show_pi_versions))
        .route("/pi/{version}", get(pi::show_pi_version))
        .route("/status", get(status::show_status))
        .route("/verdicts", get(verdicts::show_verdicts))
        .route("/badge/{*file}", get(badge::get_badge))
        .route("/sitemap.xml", get(sitemap::get_sitemap))
        .route("/robots.txt", get(sitemap::get_robots))
}

pub fn problem_page(problem: &Problem) -> String {
    let title = match problem.status {
        StatusCode::NOT_FOUND => "Not found",
        StatusCode::TOO_MANY_REQUESTS => "Too many requests",
        status if status.is_server_error() => "Something went wrong here",
        _ => "That request cannot be answered",
    };
    error_page(problem.status, title, &problem.detail, button_link("/packages", "Browse all packages")).render(None)
}

fn error_page(status: StatusCode, title: &str, detail: &str, actions: Html) -> Page<'static> {
    let body = markup! {
        <div class="dead-end" data-retry={status != StatusCode::NOT_FOUND}>
            <p class="eyebrow">{format!("Error {}", status.as_u16())}</p>
            <h1>{title}</h1>
            {note(detail)}
            {cluster([actions])}
        </div>
    };
    Page { is_unlisted: true, ..Page::new(title, detail, body) }
}
