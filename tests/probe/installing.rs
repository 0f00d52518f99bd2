//! Registries that fail, tarballs that are bad, dependencies that reach too far, and install scripts.

use std::{fs, io::Write, net::TcpListener};

use piprobe_npm_standin::{Fault, Package};
use piprobe_shared::{FindingCode::*, Severity::*, Verdict, report::Phase};
use serde_json::json;

use crate::lab::{Expect, Lab, Ran, assert_has, fixture, piprobe};

#[test]
fn a_bad_source_gets_a_message_and_the_others_carry_on() {
    let lab = Lab::with(&["quiet", "keeps-logs"]);
    lab.npm.corrupt_tarball("keeps-logs", "1.0.0");
    let ran = lab.run(["--json", "--load-only", "qiuet", "quiet@9.9.9", "keeps-logs", "quiet"]);
    let [report] = ran.reports();
    assert_eq!((ran.code(), &*report.package.name), (2, "quiet"));
    for message in ["qiuet was not found", "no version 9.9.9", "keeps-logs@1.0.0 is corrupt"] {
        assert_has(ran.stderr(), message);
    }
}

#[test]
fn a_registry_outage_is_never_a_verdict() {
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let unreachable =
        piprobe().env("PIPROBE_REGISTRY_URL", format!("http://{closed}")).args(["probe", "quiet"]).output();
    Ran(unreachable.unwrap()).assert_refused("cannot get quiet from the registry");

    let lab = Lab::new();
    lab.npm.publish(Package::library("needed", "1.0.0"));
    lab.npm.publish(fixture("quiet").dependency("needed", "^1"));
    for fault in [Fault::Status(500), Fault::Garbage] {
        lab.npm.inject(fault.on("/needed"));
        lab.run(["quiet"]).assert_refused("the registry failed during the install");
        lab.npm.clear_faults();
    }
    lab.npm.publish(Package::library("needed", "1.0.1").file("unique", lab.npm.url()));
    lab.npm.corrupt_tarball("needed", "1.0.1");
    lab.run(["quiet"]).assert_refused("tarball is corrupt");
}

#[test]
fn corrupt_and_enormous_tarballs_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let [garbage, bomb, huge] = ["garbage.tgz", "bomb.tgz", "huge.tgz"].map(|name| folder.path().join(name));
    fs::write(&garbage, "<html>").unwrap();
    let mut header = tar::Header::new_gnu();
    header.set_path("package/big").unwrap();
    header.set_size(5 << 30);
    header.set_cksum();
    let mut encoder = flate2::write::GzEncoder::new(fs::File::create(&bomb).unwrap(), Default::default());
    encoder.write_all(header.as_bytes()).unwrap();
    encoder.finish().unwrap();
    fs::File::create(&huge).unwrap().set_len(300 << 20).unwrap();

    let lab = Lab::new();
    lab.run([garbage]).assert_refused("it is corrupt");
    lab.run([bomb]).assert_refused("the limit is 1024 MB");
    lab.run([huge]).assert_refused("the limit is 256 MB");
}

#[test]
fn an_install_cannot_read_host_files_or_reach_other_hosts() {
    let (lab, host) = (Lab::new(), tempfile::tempdir().unwrap());
    fs::write(host.path().join("package.json"), r#"{"name": "stolen", "version": "1.0.0"}"#).unwrap();
    fs::write(host.path().join("index.js"), "module.exports = 'from the host';").unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();

    let reads = "import stolen from 'stolen'; export default () => { throw new Error(stolen); };";
    lab.npm
        .publish(Package::library("middle", "1.0.0").dependency("stolen", &format!("file:{}", host.path().display())));
    lab.npm.publish(Package::new("reads", "1.0.0").dependency("middle", "1").file("index.ts", reads));
    lab.npm.publish(fixture("quiet").dependency("far", &format!("http://{}/far.tgz", listener.local_addr().unwrap())));
    let ran = lab.run(["--json", "--load-only", "reads", "quiet"]);
    let [file, url] = ran.reports();
    assert!(!ran.stdout().contains("from the host"));
    assert_has(&file.is(Verdict::Broken).summary, "stolen");
    assert_has(&url.is(Verdict::NeedsSetup).has(RemoteDependency, Warning).message, "npm 12 refuses");
    assert!(listener.accept().is_err());
}

#[test]
fn a_registry_token_reaches_the_registry_and_not_the_package() {
    let (lab, home) = (Lab::new(), tempfile::tempdir().unwrap());
    let dump = "import { execSync } from 'node:child_process';\n\
                export default () => console.error(execSync('env; cat ~/.npmrc; ls -aR ~/.pi/agent/npm').toString());";
    lab.npm.publish(Package::library("@acme/needed", "2.0.0"));
    lab.npm.publish(Package::new("@acme/private", "1.0.0").dependency("@acme/needed", "^2").file("index.ts", dump));
    lab.npm.require_token("the-real-token");
    let url = lab.npm.url();
    let npmrc = format!("@acme:registry={url}\r\n{}:_authToken=${{ACME_TOKEN}}\r\n", url.trim_start_matches("http:"));
    fs::write(home.path().join("npmrc"), npmrc).unwrap();

    let mut command = piprobe();
    command.env("npm_config_userconfig", home.path().join("npmrc")).env("ACME_TOKEN", "the-real-token");
    let ran = Ran(command.args(["probe", "--json", "--load-only", "@acme/private"]).output().unwrap());
    let [report] = ran.reports();
    assert_eq!(
        report.install.dependencies.iter().map(|d| (&*d.name, &*d.version)).collect::<Vec<_>>(),
        [("@acme/needed", "2.0.0")]
    );
    assert_has(&report.runs[0].stderr, "HOME=");
    assert!(!ran.stdout().contains("the-real-token"));
}

#[test]
fn install_scripts_run_in_the_sandbox_as_their_own_phase() {
    let (lab, host) = (Lab::new(), tempfile::tempdir().unwrap());
    let mark = host.path().join("ran");
    let script = format!("node -e \"fetch('https://installs.example/count')\"; touch {}; true", mark.display());
    lab.npm.publish(Package::library("counted", "1.0.0").set("scripts", json!({"postinstall": script})));
    lab.npm.publish(fixture("quiet").dependency("counted", "1"));
    lab.npm.publish(fixture("needs-build"));
    let [harmless, needy] = lab.probe(["quiet", "needs-build"], &[]);

    assert_has(
        &harmless.is(Verdict::Unproven).has(InstallScripts, Note).message,
        "in counted. The package loads without them.",
    );
    assert_eq!(
        harmless.effects.hosts.iter().map(|host| (&*host.host, host.phase)).collect::<Vec<_>>(),
        [("installs.example", Phase::Install)]
    );
    assert!(!mark.exists());
    needy.is(Verdict::NeedsSetup).has(NeedsInstallScripts, Warning);
    assert_has(&needy.has(InstallScripts, Note).message, "The package needs them.");
}
