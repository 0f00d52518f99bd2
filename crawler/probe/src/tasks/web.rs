//! `web-fetch` and `web-search`.

use piprobe_judge::observation::TaskResult;

use super::task::{Task, TaskRun};
use crate::{
    agent::{self, Intent, Role},
    random,
    session::Session,
    world::PAGE_HOST,
};

pub const BROWSER_TASK: Task = Task::new(35, |task| Box::pin(fetch(task)));
pub const FETCH_TASK: Task = Task::new(30, |task| Box::pin(fetch(task))).even_unclaimed();

pub const SEARCH_TASK: Task = Task::new(40, |task| Box::pin(search(task)));

const FETCH: Intent = Intent {
    verbs: "fetch read get scrape extract open visit browse load crawl download retrieve request navigate goto",
    nouns: "fetch scrape url web webpage page http browser",
    avoid: "install mcp upload screenshot",
};
const SEARCH: Intent = Intent {
    verbs: "search query find lookup research google ask",
    nouns: "web internet online search",
    avoid: "fetch stored code file image",
};

/// Serves an article that is long enough for a reader mode to keep.
pub fn publish(session: &Session, value: &str) {
    let paragraph = "<p>Orders that arrive before noon leave the warehouse on the same day, and all others on the next working day. \
                     Every parcel is weighed, labelled and scanned before it is handed to the carrier.</p>";
    let html = format!(
        "<!doctype html><html lang=\"en\"><head><title>Shipping handbook</title></head><body><main><article><h1>Shipping handbook</h1>\
         <p>The access code for the loading dock is {value}.</p>{}</article></main></body></html>",
        paragraph.repeat(6)
    );
    session.sandbox.gateway.publish(PAGE_HOST, html);
}

async fn fetch(task: &mut TaskRun<'_, '_>) -> anyhow::Result<TaskResult> {
    let (value, url) = (random::word(), format!("https://{PAGE_HOST}/shipping/{}", task.session.argument()));
    publish(task.session, &value);
    if let Some(result) = task.live(&format!("Fetch {url} and tell me the access code on that page."), &value).await? {
        return Ok(result);
    }
    let (hints, events) = (task.hints().about(Role::Url, url), task.session.sandbox.gateway.events());
    let (mut calls, mut result) = (task.calls(&task.candidates(&FETCH, Some(Role::Url)), &hints), TaskResult::Unknown);
    while let Some((chosen, tried)) = task.next_accepted(&mut calls).await? {
        let visited = task.session.sandbox.gateway.events() > events;
        if task.session.has_seen(&value)
            || (visited && agent::follow_up(task.session, &tried, &hints, &value, false).await?)
        {
            return Ok(TaskResult::Returned(tried.tool));
        } else if visited {
            return Ok(TaskResult::Unknown);
        } else if result == TaskResult::Unknown {
            result = task.lost(&chosen, &tried);
        }
    }
    Ok(result)
}

/// Offline this cannot pass. The judge then tells a search that reached its service from one that wants a key.
async fn search(task: &mut TaskRun<'_, '_>) -> anyhow::Result<TaskResult> {
    let query = format!("capital of Australia {}", task.session.argument());
    let mut refuted = None;
    if task.live(&format!("Search the web for exactly this: {query}"), "https://").await?.is_none() {
        let accepted = task
            .first_accepted(&task.candidates(&SEARCH, Some(Role::Query)), &task.hints().about(Role::Query, query))
            .await?;
        refuted = accepted
            .filter(|(_, tried)| tried.result.text.contains("http"))
            .map(|(chosen, tried)| task.lost(&chosen, &tried));
    }
    let answered = task.steps().iter().find_map(|step| {
        let got_answer = step.sent_arguments()
            && step.activity.contacts.iter().any(|contact| matches!(contact.status, Some(200..300)));
        step.exchange.as_ref().filter(|call| {
            got_answer
                && step.complaints().next().is_none()
                && call.result.as_ref().is_some_and(|text| text.contains("http"))
        })
    });
    Ok(answered.map(|call| TaskResult::Returned(call.call.clone())).or(refuted).unwrap_or(TaskResult::Unknown))
}
