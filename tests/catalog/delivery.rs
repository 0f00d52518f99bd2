//! From the change log to endpoints and mailboxes.

use std::sync::Arc;

use chrono::{TimeDelta, Utc};
use piprobe_crawler::notify::{Mailer, Sender, Webhooks, deliver};
use piprobe_shared::{
    Report, UseCase,
    Verdict::{Broken, Ready},
};
use piprobe_store::{
    entity::{
        delivery,
        subscription::{self, Channel, State},
    },
    subscriptions::{Created, Following, NewSubscription},
};
use sea_orm::prelude::*;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use crate::support::{
    catalog::Catalog,
    database::Database,
    endpoint::Endpoint,
    eventually,
    reports::{Edit, report},
    smtp::{Smtp, secret_link},
};

on_both_databases!(
    each_subscriber_gets_what_it_follows_signed_and_in_order,
    an_endpoint_that_has_not_asked_gets_nothing_more,
    a_bad_endpoint_is_retried_or_paused_and_delays_nobody,
    a_delivery_that_a_crash_interrupts_is_repeated_under_its_id,
    private_addresses_are_refused_where_the_connection_is_made,
    mail_needs_confirming_and_a_digest_waits_for_its_time,
    a_mailbox_cannot_be_flooded_with_confirmations,
);

fn site() -> Url {
    "https://catalog.example".parse().unwrap()
}

fn start(catalog: &Catalog, sender: impl Sender) -> AbortOnDropHandle<()> {
    let store = catalog.store.clone();
    let next_digest = || Utc::now() + TimeDelta::days(1);
    AbortOnDropHandle::new(tokio::spawn(async move { deliver(&store, Arc::new(sender), next_digest).await.unwrap() }))
}

fn start_webhooks(catalog: &Catalog) -> AbortOnDropHandle<()> {
    start(catalog, Webhooks::new(site(), true).unwrap())
}

pub fn everything(channel: Channel, address: &str) -> NewSubscription {
    let (address, following) = (address.to_owned(), Following::Everything);
    NewSubscription { channel, address, recipient: None, following, regressions_only: false, daily: false }
}

/// Returns the manage token and the signing secret.
async fn subscribe(catalog: &Catalog, new: NewSubscription) -> (String, String) {
    let Created::Webhook { token, secret } = catalog.store.subscribe(new).await.unwrap() else { panic!("refused") };
    (token, secret)
}

async fn reaches(catalog: &Catalog, token: &str, state: State) {
    let state_now = async || *catalog.store.access(token).await.unwrap().unwrap().subscription.state;
    eventually("the subscription's state", async || (state_now().await == state).then_some(())).await;
}

async fn active(catalog: &Catalog, new: NewSubscription) -> (String, String) {
    let (token, secret) = subscribe(catalog, new).await;
    reaches(catalog, &token, State::Active).await;
    (token, secret)
}

/// Waits for the newest delivery to have had an attempt, and says how that ended.
async fn last_outcome(catalog: &Catalog, token: &str) -> String {
    let access = catalog.store.access(token).await.unwrap().unwrap();
    eventually("an attempt", async || catalog.store.delivery_log(&access).await.unwrap().remove(0).0.outcome).await
}

async fn each_subscriber_gets_what_it_follows_signed_and_in_order(database: Database) {
    let (catalog, endpoint) = (Catalog::new(database).await, Endpoint::start().await);
    let _running = start_webhooks(&catalog);
    let hook = |path| everything(Channel::Webhook, &endpoint.url(path));
    let (_, secret) = active(&catalog, hook("/all")).await;
    active(&catalog, NewSubscription { regressions_only: true, ..hook("/regressions") }).await;
    active(&catalog, NewSubscription { following: Following::UseCase(UseCase::Memory), ..hook("/job") }).await;
    active(
        &catalog,
        NewSubscription { following: Following::Packages(vec!["pi-b".into(), "pi-c".into()]), ..hook("/stack") },
    )
    .await;

    catalog.publish(report("pi-a", "1.0.0", Ready).passing(UseCase::Memory, 0)).await;
    catalog.publish(report("pi-b", "1.0.0", Ready)).await;
    catalog.publish(report("pi-a", "2.0.0", Broken)).await;
    let expected: [(_, &[_]); 4] = [("/all", &[1, 2, 3]), ("/regressions", &[3]), ("/job", &[1, 3]), ("/stack", &[2])];
    for (path, ids) in expected {
        let received = endpoint.wait(path, ids.len()).await;
        assert_eq!(
            Vec::from_iter(received.iter().map(|request| request.json()["data"]["id"].as_i64().unwrap())),
            ids,
            "{path}"
        );
    }
    endpoint.at("/all").iter().for_each(|request| request.verify(&secret));
    insta::assert_json_snapshot!("webhook", endpoint.at("/all")[2].json(), {".timestamp" => "[time]", ".data.created_at" => "[time]"});
}

async fn an_endpoint_that_has_not_asked_gets_nothing_more(database: Database) {
    let (catalog, endpoint) = (Catalog::new(database).await, Endpoint::start().await);
    let _running = start_webhooks(&catalog);
    let (mirror, _) = subscribe(&catalog, everything(Channel::Webhook, &endpoint.url("/mirror"))).await;
    assert_eq!(last_outcome(&catalog, &mirror).await, "HTTP 200 OK, without the challenge");
    let creator = catalog.store.access(&mirror).await.unwrap().unwrap();
    assert!(!creator.may_confirm() && !catalog.store.send_test(&creator).await.unwrap());

    subscribe(&catalog, everything(Channel::Slack, &endpoint.url("/slack"))).await;
    let link = secret_link(endpoint.wait("/slack", 1).await[0].json()["text"].as_str().unwrap());
    let reader = catalog.store.access(link.rsplit('/').next().unwrap()).await.unwrap().unwrap();
    assert!(reader.may_confirm() && !reader.may_manage());
    catalog.store.confirm(&reader).await.unwrap();

    catalog.publish(report("pi-a", "1.0.0", Ready)).await;
    assert!(endpoint.wait("/slack", 2).await[1].body.contains("pi-a 1.0.0 has its first verdict"));
    assert_eq!(catalog.store.delivery_log(&creator).await.unwrap().len(), 1);
}

async fn a_bad_endpoint_is_retried_or_paused_and_delays_nobody(database: Database) {
    let (catalog, endpoint) = (Catalog::new(database).await, Endpoint::start().await);
    let _running = start_webhooks(&catalog);
    let mut tokens = Vec::new();
    for path in ["/hang", "/gone", "/redirect", "/fail-once", "/good"] {
        tokens.push(active(&catalog, everything(Channel::Webhook, &endpoint.url(path))).await.0);
    }
    catalog.publish(report("pi-a", "1.0.0", Ready)).await;
    endpoint.wait("/hang", 1).await;
    catalog.publish(report("pi-b", "1.0.0", Ready)).await;
    endpoint.wait("/good", 2).await;

    reaches(&catalog, &tokens[1], State::Paused).await;
    let tries = endpoint.wait("/fail-once", 2).await;
    assert_eq!((tries[0].id(), &tries[0].body), (tries[1].id(), &tries[1].body));
    endpoint.wait("/redirect", 2).await;
    assert!(endpoint.at("/elsewhere").is_empty());
    assert_eq!(endpoint.at("/gone").len(), 1);

    catalog.store.resume(&catalog.store.access(&tokens[1]).await.unwrap().unwrap()).await.unwrap();
    let tries = endpoint.wait("/gone", 2).await;
    assert_eq!(tries[0].id(), tries[1].id());
}

async fn a_delivery_that_a_crash_interrupts_is_repeated_under_its_id(database: Database) {
    let (catalog, endpoint) = (Catalog::new(database).await, Endpoint::start().await);
    let running = start_webhooks(&catalog);
    let (token, _) = active(&catalog, everything(Channel::Webhook, &endpoint.url("/hang-once"))).await;
    catalog.publish(report("pi-a", "1.0.0", Ready)).await;
    endpoint.wait("/hang-once", 1).await;
    drop(running);

    let _running = start_webhooks(&catalog);
    let tries = endpoint.wait("/hang-once", 2).await;
    assert_eq!(tries[0].id(), tries[1].id());
    last_outcome(&catalog, &token).await;
    assert_eq!(delivery::Entity::find().count(catalog.store.db()).await.unwrap(), 2, "the confirmation and the change");
}

async fn private_addresses_are_refused_where_the_connection_is_made(database: Database) {
    let (catalog, endpoint) = (Catalog::new(database).await, Endpoint::start().await);
    let _running = start(&catalog, Webhooks::new(site(), false).unwrap());
    for host in ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"] {
        let (token, _) =
            subscribe(&catalog, everything(Channel::Webhook, &format!("http://{host}:{}/", endpoint.port))).await;
        assert_eq!(last_outcome(&catalog, &token).await, "The address is not public", "{host}");
    }
    assert!(endpoint.all().is_empty());
}

async fn mail_needs_confirming_and_a_digest_waits_for_its_time(database: Database) {
    let (catalog, smtp) = (Catalog::new(database).await, Smtp::start().await);
    let mailer = Mailer::new(&smtp.url, "piprobe <news@catalog.example>", site()).unwrap();
    let _running = start(&catalog, mailer);
    for (address, daily, confirms) in
        [("now@a.example", false, true), ("daily@a.example", true, true), ("no@a.example", false, false)]
    {
        catalog.store.subscribe(NewSubscription { daily, ..everything(Channel::Email, address) }).await.unwrap();
        let link = secret_link(&smtp.wait(address, 1).await[0].body_text(0).unwrap());
        if confirms {
            catalog
                .store
                .confirm(&catalog.store.access(link.rsplit('/').next().unwrap()).await.unwrap().unwrap())
                .await
                .unwrap();
        }
    }
    let hostile = "<script>x</script>\r\nBcc: other@a.example\r\n.\r\n";
    catalog.publish(Report { summary: hostile.into(), ..report("pi-a", "1.0.0", Ready) }).await;
    let mail = smtp.wait("now@a.example", 2).await.remove(1);
    assert_eq!(mail.subject(), Some("pi-a 1.0.0 has its first verdict: Ready"));
    assert!(mail.bcc().is_none() && mail.body_html(0).unwrap().contains("&lt;script&gt;x&lt;/script&gt; Bcc:"));
    let link = secret_link(&mail.body_text(0).unwrap());
    assert_eq!(mail.header_raw("List-Unsubscribe").unwrap().trim(), format!("<{link}/unsubscribe>"));
    assert_eq!(mail.header_raw("List-Unsubscribe-Post").unwrap().trim(), "List-Unsubscribe=One-Click");

    catalog.publish(report("pi-a", "2.0.0", Broken)).await;
    smtp.wait("now@a.example", 3).await;
    assert_eq!((smtp.inbox("daily@a.example").len(), smtp.inbox("no@a.example").len()), (1, 1));
    let a_day_passes =
        subscription::Entity::update_many().col_expr(subscription::Column::DueAt, Expr::value(Utc::now()));
    a_day_passes.exec(catalog.store.db()).await.unwrap();
    let digest = smtp.wait("daily@a.example", 2).await.remove(1);
    assert_eq!(digest.subject(), Some("2 changes to all Pi packages"));
    let text = digest.body_text(0).unwrap().replace("\r\n", "\n");
    insta::assert_snapshot!("digest", text.replace(&secret_link(&text), "[link]"));
}

async fn a_mailbox_cannot_be_flooded_with_confirmations(database: Database) {
    let catalog = Catalog::new(database).await;
    let mut stored = 0;
    for _ in 0..10 {
        let new =
            NewSubscription { recipient: Some("a@a.example".into()), ..everything(Channel::Email, "a@a.example") };
        assert!(matches!(catalog.store.subscribe(new).await.unwrap(), Created::Email));
        stored += subscription::Entity::delete_many().exec(catalog.store.db()).await.unwrap().rows_affected;
    }
    assert_eq!(stored, 3);
}
