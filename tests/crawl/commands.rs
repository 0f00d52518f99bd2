//! `piprobe crawl` and `piprobe add` as processes: being killed, and npm's configuration.

use std::{collections::HashSet, time::Duration};

use piprobe_npm_standin::{Fault, Package, Service, Settings, Standin};
use piprobe_store::entity::package::{Origin, State};

use crate::{
    discovery::assert_found,
    test_env::{TestEnv, is_packument, succeed, until},
};

#[tokio::test(flavor = "multi_thread")]
async fn a_crawl_that_is_killed_again_and_again_resumes_where_it_stopped() {
    let env = TestEnv::with(Settings { search_window: 480, ..Settings::quirky(10_000) }).await;
    let planted = env.npm.populate(2000, None).unwrap();
    // Slow enough for each kill to land inside its stage.
    env.npm.inject(Fault::Delay(Duration::from_millis(20)).at(Service::Downloads));
    env.npm.inject(Fault::Delay(Duration::from_millis(10)).on("maintainer:"));

    let packuments = || env.npm.requests().into_iter().filter(is_packument).map(|r| r.path).collect::<Vec<_>>();
    let moments: [&dyn Fn() -> bool; 3] =
        [&|| packuments().len() > 900, &|| env.requests_for("maintainer:").len() > 300, &|| {
            env.requests_for("/downloads/").len() > 120
        }];
    for has_come in moments {
        let mut crawl = env.piprobe(&["crawl", "--discover"]).spawn().unwrap();
        until("it is time to kill the crawl", async || has_come()).await;
        crawl.kill().await.unwrap();
        assert_eq!(crawl.wait().await.unwrap().code(), None, "the crawl had ended by itself");
    }
    let printed = succeed(&mut env.piprobe(&["crawl", "--discover"])).await;

    assert_found(&env, &planted, planted.iter().filter(|package| package.findable)).await;
    assert!(printed.contains("Coverage: "), "{printed}");
    let repeats = |paths: Vec<String>| paths.len() - HashSet::<&String>::from_iter(&paths).len();
    let answered = |part| env.requests_for(part).into_iter().filter(|r| r.status == 200).map(|r| r.path).collect();
    assert!(repeats(packuments()) < 300, "more than the batch in flight was read again");
    assert_eq!(repeats(answered("_all_docs")), 0);
    assert!(repeats(answered("maintainer:")) < 200 && repeats(answered("/downloads/")) < 100);
}

#[tokio::test]
async fn a_token_and_a_private_name_go_only_to_their_own_registry() {
    let (env, private) = (TestEnv::new().await, Standin::start());
    env.npm.publish(Package::new("pi-public", "1.0.0"));
    private.publish(Package::new("@corp/pi-tool", "1.0.0"));
    private.publish(Package::new("@corp/pi-secret", "1.0.0"));
    private.require_token("s3cret");
    let npmrc = env.folder.path().join("npmrc");
    let (url, place) = (private.url(), private.url().trim_start_matches("http:"));
    std::fs::write(&npmrc, format!("@corp:registry={url}\r\n{place}:_authToken=${{CORP_TOKEN}}\r\n")).unwrap();
    let piprobe = |args: &[&str], token: &str| {
        let mut command = env.piprobe(args);
        command.env("npm_config_userconfig", &npmrc).env("CORP_TOKEN", token);
        command
    };

    let refused = piprobe(&["add", "@corp/pi-tool", "pi-public"], "wrong").output().await.unwrap();
    let said = String::from_utf8_lossy(&refused.stderr);
    assert!(refused.status.code() == Some(2) && said.contains("401") && said.contains("check the token"), "{said}");
    env.store.request_package(&"@corp/pi-secret".parse().unwrap(), Origin::Requested).await.unwrap();
    succeed(&mut piprobe(&["crawl", "--discover"], "s3cret")).await;

    assert_eq!(env.listed_names().await, ["@corp/pi-tool", "pi-public"]);
    assert_eq!(*env.package("@corp/pi-secret").await.state, State::Unchecked, "a visitor used the operator's token");
    assert!(env.npm.requests().iter().all(|request| request.authorization.is_none() && !request.path.contains("corp")));
}

#[tokio::test]
async fn another_registry_than_npms_gets_no_downloads_or_feed_by_default() {
    let env = TestEnv::new().await;
    env.npm.publish(Package::new("pi-a", "1.0.0"));
    let mut crawl = env.piprobe(&["crawl", "--discover"]);
    let printed = succeed(crawl.env_remove("PIPROBE_DOWNLOADS_URL").env_remove("PIPROBE_REPLICATION_URL")).await;
    assert!(printed.contains("the change feed is off") && !printed.contains("downloads"), "{printed}");
    assert!(printed.contains("1 probe queued"), "{printed}");
}
