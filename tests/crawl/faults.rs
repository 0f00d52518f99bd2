//! Registries that fail, send bad documents or answer 429, and how the crawler retries and backs off.

use std::time::Duration;

use piprobe_crawler::crawl::Outcome;
use piprobe_npm_standin::{Fault, Package, Service};
use piprobe_store::entity::change;

use crate::test_env::{DISCOVER, TestEnv};

#[tokio::test]
async fn no_error_or_empty_answer_removes_or_changes_anything() {
    let env = TestEnv::new().await;
    env.npm.publish(Package::new("pi-a", "1.0.0").downloads(5));
    env.npm.publish(Package::new("pi-b", "1.0.0").downloads(6));
    env.npm.add_advisory("pi-a", "<2.0.0", "high", "Known");
    env.pass(DISCOVER).await;
    let facts = async || {
        let rows = env.listed().await.into_values();
        rows.map(|row| (row.name, row.version, row.monthly_downloads)).collect::<Vec<_>>()
    };
    let before = facts().await;

    let empty = r#"{"objects":[],"total":0,"results":[],"rows":[],"update_seq":0,"versions":{}}"#;
    let statuses = [401, 403, 404, 500, 503].map(Fault::Status);
    for fault in statuses.into_iter().chain([Fault::Garbage, Fault::Json(r#"{"error":"down"}"#), Fault::Json(empty)]) {
        env.npm.inject(fault);
        let summary = env.pass(DISCOVER).await;
        env.npm.clear_faults();
        assert_eq!(facts().await, before, "{fault:?}");
        assert_eq!(summary.failures.len(), 2, "{fault:?}: {summary}");
        assert_eq!(env.package("pi-a").await.advisories.len(), 1, "{fault:?}");
    }
    assert!(env.all::<change::Entity>().await.is_empty());

    let summary = env.pass(DISCOVER).await;
    assert!(summary.failures.is_empty() && summary.problems.is_empty(), "{summary}");
    assert_eq!(env.package("pi-a").await.fetch_error, None);
    let status = env.store.crawl_status().await.unwrap();
    assert_eq!((status.queued, status.problems), (0, vec![]));
}

#[tokio::test]
async fn a_bad_document_costs_only_its_package_which_is_tried_again() {
    let env = TestEnv::new().await;
    for name in ["pi-good", "pi-huge", "pi-torn"] {
        env.npm.publish(Package::new(name, "1.0.0"));
    }
    env.npm.serve_document("pi-huge", vec![b' '; 65 << 20]);
    env.npm.inject(Fault::Json(r#"{"name":"pi-torn","versions":{"1.0"#).on("/pi-torn"));

    let summary = env.pass(DISCOVER).await;
    assert_eq!(env.listed_names().await, ["pi-good"]);
    assert!(!summary.registry_failed() && summary.to_string().contains("more than 64 MB"), "{summary}");
    assert_eq!(env.requests_for("/pi-huge").len(), 1);

    env.npm.clear_faults();
    env.pass(&[]).await;
    assert_eq!(env.listed_names().await, ["pi-good", "pi-torn"]);
}

#[tokio::test]
async fn an_unreachable_registry_is_one_message_that_names_it() {
    let env = TestEnv::new().await;
    // Bound and never listening, so that the port refuses and stays ours.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = format!("http://{}", socket.local_addr().unwrap());

    let summary = env.crawler_at(&address, &["--starter=on"]).await.pass().await.unwrap();
    let printed = summary.to_string();
    assert!(summary.registry_failed());
    assert_eq!(printed.matches("cannot be reached").count(), 1, "{printed}");
    assert!(printed.contains(&format!("the registry at {address} cannot be reached: Connection refused")), "{printed}");
    assert_eq!(env.package("pi-lens").await.fetch_error.unwrap(), "the registry cannot be reached");
    assert_eq!(env.store.crawl_status().await.unwrap().last_crawl_at, None);
}

#[tokio::test]
async fn a_429_is_waited_out_for_as_long_as_it_says_or_ever_longer() {
    let gaps = async |fault: Fault, times: usize| {
        let env = TestEnv::new().await;
        env.npm.publish(Package::new("pi-a", "1.0.0"));
        env.npm.inject(fault.at(Service::Registry).times(times));
        assert_eq!(env.add("pi-a").await, Outcome::Admitted);
        let requests = env.npm.requests().into_iter().filter(|request| request.path == "/pi-a").collect::<Vec<_>>();
        requests.windows(2).map(|pair| pair[1].at - pair[0].at).collect::<Vec<_>>()
    };
    assert!(gaps(Fault::TooManyRequests(Some(2)), 1).await[0] >= Duration::from_secs(2));
    for useless in [None, Some(0)] {
        assert!(gaps(Fault::TooManyRequests(useless), 5).await[4] >= Duration::from_millis(400));
    }
}

#[tokio::test]
async fn someone_who_is_waiting_is_told_of_a_long_429_at_once() {
    let env = TestEnv::new().await;
    env.npm.inject(Fault::TooManyRequests(Some(600)));
    assert!(matches!(env.add("pi-a").await, Outcome::Failed(reason) if reason.contains("429")));
    assert_eq!(env.npm.requests().len(), 1);
}

#[tokio::test]
async fn polite_requests_are_spaced_and_carry_the_contact() {
    let env = TestEnv::new().await;
    let started = std::time::Instant::now();
    env.pass(&["--pace=polite", "--starter=on", "--contact", "ops@example.com"]).await;
    let requests = env.npm.requests();
    let to_registry: Vec<_> = requests.iter().filter(|request| request.service == Service::Registry).collect();
    assert_eq!(to_registry.len(), 24);
    assert!(to_registry[23].at - started >= Duration::from_millis(2300));
    assert!(requests.iter().all(|request| request.user_agent.as_ref().unwrap().ends_with("(ops@example.com)")));
}
