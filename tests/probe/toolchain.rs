//! Fetching Node, and `doctor`.

use std::{fs, process::Command};

use crate::lab::{self, Lab, Ran, assert_has, write_files};

#[test]
fn doctor_starts_the_real_sandbox_and_the_real_pi() {
    let ran = Ran(lab::piprobe().arg("doctor").output().unwrap());
    assert_has(ran.stdout(), "ok   Sandbox");
    assert_has(ran.stdout(), "ok   Pi        1.11.0");
    assert_eq!(ran.code(), 0);
}

#[test]
fn a_pi_that_does_not_exist_is_named() {
    Lab::with(&["quiet"]).run(["--pi", "0.0.99", "quiet"]).assert_refused("has no version 0.0.99");
}

/// The machine has neither Node nor conda, and the mirror serves a build whose `node` and `npm` only say who they are.
#[tokio::test(flavor = "multi_thread")]
async fn without_conda_nodes_official_build_is_fetched_and_its_checksum_verified() {
    let (work, lab) = (tempfile::tempdir().unwrap(), Lab::new());
    let build = format!("node-v22.99.0-linux-{}", if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" });
    let npm = format!("#!/bin/sh\necho '{{\"registry\": \"{}\"}}'", lab.npm.url());
    write_files(&work.path().join(&build), &[("bin/node", "#!/bin/sh\necho v22.99.0"), ("bin/npm", &npm)]);
    let script = r#"chmod +x "$0"/bin/* && tar -czf "$0.tar.gz" "$0" && sha256sum "$0.tar.gz" > SHASUMS256.txt"#;
    assert!(Command::new("sh").args(["-c", script, &build]).current_dir(&work).status().unwrap().success());
    let folder = work.path().to_owned();
    let serve =
        async move |axum::extract::Path(file): axum::extract::Path<String>| fs::read(folder.join(file)).unwrap();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mirror = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(
        axum::serve(listener, axum::Router::new().route("/latest-v22.x/{file}", axum::routing::get(serve)))
            .into_future(),
    );

    let doctor = |cache: &str| {
        let mut command = lab::piprobe();
        command
            .env("PATH", work.path())
            .env("NODEJS_ORG_MIRROR", &mirror)
            .env("PIPROBE_CACHE_DIR", work.path().join(cache));
        Ran(command.arg("doctor").output().unwrap()).stdout()
    };
    assert_has(doctor("good"), "ok   Registry");
    assert_eq!(fs::read_to_string(work.path().join("good/node-22/piprobe-version")).unwrap(), "22.99.0");
    fs::write(work.path().join(format!("{build}.tar.gz")), "tampered").unwrap();
    assert_has(doctor("bad"), "does not match its checksum");
    assert!(!work.path().join("bad/node-22").exists());
}
