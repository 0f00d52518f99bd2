//! From the registry to verdicts: the package × Pi matrix, and advisories for the tree that a probe resolved.

use piprobe_npm_standin::Package;
use piprobe_shared::{FindingCode, Verdict};

use crate::test_env::{PI, TestEnv, succeed};

#[tokio::test(flavor = "multi_thread")]
async fn an_advisory_on_a_dependency_shows_once_the_tree_is_resolved() {
    let env = TestEnv::new().await;
    env.npm.publish(Package::library("inner", "1.4.0"));
    env.npm.publish(Package::library("outer", "1.0.0").dependency("inner", "^1"));
    env.npm.publish(Package::new("pi-a", "1.0.0").dependency("outer", "1"));
    env.npm.add_advisory("inner", ">=1.0.0 <1.5.0", "high", "Deep trouble");
    succeed(&mut env.piprobe(&["add", "pi-a"])).await;
    let _worker = env.piprobe(&["worker"]).spawn().unwrap();
    env.report("pi-a", "1.0.0", PI).await;

    env.pass(&[]).await;
    let found = &env.package("pi-a").await.advisories[0];
    assert_eq!([&found.package, &found.version, &found.severity], ["inner", "1.4.0", "high"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_matrix_shows_the_reference_packages_that_fail_on_an_old_pi() {
    const OLD_PI: &str = "0.74.0";
    let packages = [
        ("pi-subagents", "0.88.1", true),
        ("@tintinweb/pi-subagents", "0.19.0", true),
        ("@gotgenes/pi-permission-system", "20.7.3", true),
        ("@juicesharp/rpiv-todo", "2.11.0", false),
    ];
    let env = TestEnv::new().await;
    // These come by name from the registry in npm's configuration, and nothing else is asked of it.
    let piprobe = |args: &[&str]| {
        let mut command = env.piprobe(args);
        command.env_remove("PIPROBE_REGISTRY_URL").env("PIPROBE_ADVISORIES", "off");
        command.env("PIPROBE_PI_VERSIONS", format!("{PI},{OLD_PI}"));
        command
    };
    for (name, version, _) in packages {
        succeed(&mut piprobe(&["add", &format!("{name}@{version}")])).await;
        // The matrix fills by itself only for the latest version, which moves.
        env.store.request_probe(env.package(name).await.id, version, OLD_PI).await.unwrap();
    }
    let _worker = piprobe(&["worker"]).spawn().unwrap();

    for (name, version, fails_on_old) in packages {
        assert_ne!(*env.report(name, version, PI).await.verdict, Verdict::Broken, "{name}");
        let old = env.report(name, version, OLD_PI).await;
        let findings = env.store.report(old.id).await.unwrap().findings;
        let fails_to_load = findings.iter().any(|finding| finding.code == FindingCode::LoadFailed);
        assert_eq!((*old.verdict == Verdict::Broken, fails_to_load), (fails_on_old, fails_on_old), "{name}");
    }
}
