//! `web-fetch` and `web-search`.

use piprobe_judge::observation::Proof;

use super::Task;
use crate::{
    agent::{self, Intent, Role},
    random,
    session::Session,
};

/// The host of the gateway's page. Under `.example` or `.test`, fetch tools would refuse it.
pub const PAGE_HOST: &str = "handbook.example.org";

const FETCH: Intent = Intent {
    verbs: "fetch read get scrape extract open visit browse load crawl download retrieve request",
    nouns: "fetch scrape url web webpage page http",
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
    session.bench.gateway.publish(PAGE_HOST, html);
}

pub async fn fetch(task: &mut Task<'_, '_>) -> anyhow::Result<Proof> {
    let (value, url) = (random::word(), format!("https://{PAGE_HOST}/shipping/{}", task.session.argument()));
    publish(task.session, &value);
    if let Some(proof) = task.live(&format!("Fetch {url} and tell me the access code on that page."), &value).await? {
        return Ok(proof);
    }
    let (brief, events) = (task.brief().about(Role::Url, url), task.session.bench.gateway.events());
    let Some((chosen, tried)) = task.first_accepted(&task.moves(&FETCH, Some(Role::Url)), &brief).await? else {
        return Ok(Proof::Inconclusive);
    };
    let visited = task.session.bench.gateway.events() > events;
    Ok(
        match task.session.has_seen(&value)
            || (visited && agent::follow_up(task.session, &tried, &brief, &value, false).await?)
        {
            true => Proof::Shown(tried.tool),
            false if visited => Proof::Inconclusive,
            false => task.refute(&chosen, &tried),
        },
    )
}

/// Offline this cannot pass. The judge then tells a search that reached its service from one that wants a key.
pub async fn search(task: &mut Task<'_, '_>) -> anyhow::Result<Proof> {
    let query = format!("capital of Australia {}", task.session.argument());
    let mut refuted = None;
    if task.live(&format!("Search the web for exactly this: {query}"), "https://").await?.is_none() {
        let accepted = task
            .first_accepted(&task.moves(&SEARCH, Some(Role::Query)), &task.brief().about(Role::Query, query))
            .await?;
        refuted = accepted
            .filter(|(_, tried)| tried.outcome.text.contains("http"))
            .map(|(chosen, tried)| task.refute(&chosen, &tried));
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
    Ok(answered.map(|call| Proof::Shown(call.call.clone())).or(refuted).unwrap_or(Proof::Inconclusive))
}
