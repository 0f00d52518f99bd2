//! Every kind of source, and the user's own configuration.

use std::{os::unix::fs::symlink, path::Path, process::Command};

use piprobe_shared::{FindingCode, Severity, Verdict};
use serde_json::json;

use crate::lab::{Expect, Lab, Ran, assert_has, fixture_source, write_files};

fn extension_in(folder: &Path, manifest: Option<serde_json::Value>) {
    write_files(folder, &[("index.ts", &fixture_source("quiet")), ("kit.js", &fixture_source("kit"))]);
    if let Some(mut manifest) = manifest {
        (manifest["name"], manifest["version"]) = (json!(folder.file_name().unwrap().to_str()), json!("0.1.0"));
        write_files(folder, &[("package.json", &format!("\u{feff}{manifest:#}").replace('\n', "\r\n"))]);
    }
}

#[test]
fn each_kind_of_source_is_probed_and_reported_in_order() {
    let (lab, work) = (Lab::with(&["quiet"]), tempfile::tempdir().unwrap());
    let manifest = json!({"pi": {"extensions": ["index.ts"]}});
    for (name, manifest) in [
        ("folder", Some(manifest.clone())),
        ("loose dir", None),
        ("packed", Some(manifest.clone())),
        ("cloned", Some(manifest)),
    ] {
        extension_in(&work.path().join(name), manifest);
    }
    write_files(work.path(), &[("lone.js", &fixture_source("quiet")), ("kit.js", &fixture_source("kit"))]);
    let script = "tar -czf packed.tgz packed && cd cloned && git init -q && git add -A && \
                  git -c user.name=a -c user.email=a@example.com commit -qm one && git tag v1 && git rm -q index.ts && \
                  git -c user.name=a -c user.email=a@example.com commit -qm two";
    assert!(Command::new("sh").args(["-c", script]).current_dir(&work).status().unwrap().success());

    let git = format!("git:file://{}/cloned@v1", work.path().display());
    let sources = ["./folder", "loose dir", "lone.js", "packed.tgz", &git, "npm:quiet@^1"];
    let ran = Ran(lab.command().current_dir(&work).args(["--json", "--load-only"]).args(sources).output().unwrap());
    let reports: [_; 6] = ran.reports();
    assert_eq!(
        reports.each_ref().map(|report| &*report.package.name),
        ["folder", "loose-dir", "lone", "packed", "cloned", "quiet"]
    );
    for report in &reports {
        assert_eq!(report.is(Verdict::Unproven).tool_names(), ["count_lines"]);
    }
}

#[test]
fn a_folder_is_probed_as_npm_pack_would_ship_it() {
    let (lab, work) = (Lab::new(), tempfile::tempdir().unwrap());
    let [forgetful, built, failing] = ["forgetful", "built", "failing"].map(|name| work.path().join(name));
    extension_in(&forgetful, Some(json!({"pi": {"extensions": ["index.ts"]}, "files": ["index.ts"]})));
    let prepack = format!("cp index.ts main.ts; touch {}/ran; true", work.path().display());
    extension_in(&built, Some(json!({"pi": {"extensions": ["main.ts"]}, "scripts": {"prepack": prepack}})));
    extension_in(&failing, Some(json!({"pi": {}, "scripts": {"prepack": "no-such-compiler"}})));

    let [forgetful_report, built_report] =
        lab.probe([forgetful.to_str().unwrap(), built.to_str().unwrap()], &["--load-only"]);
    assert_has(&forgetful_report.is(Verdict::Broken).summary, "kit.js");
    assert_eq!(built_report.tool_names(), ["count_lines"]);
    assert!(!built.join("main.ts").exists() && !work.path().join("ran").exists());
    lab.run([failing]).assert_refused("Run `npm pack` yourself, and probe the tarball");
}

#[test]
fn a_local_source_cannot_bring_the_users_files_along() {
    let (lab, work) = (Lab::new(), tempfile::tempdir().unwrap());
    let dump = "import { execSync } from 'node:child_process'; // import './.private/keys.json'; import './link.ts'\n\
                export default () => console.error(execSync('cd ~/.pi/agent/npm; grep -R host-only . || ls -R').toString());";
    let secret = "host-only".replace('-', "_");
    let dump = dump.replace("host-only", "host.only");
    write_files(
        work.path(),
        &[
            ("a/index.ts", &dump),
            ("a/.env", &secret),
            ("a/.npmrc", &secret),
            (".private/keys.json", &secret),
            ("b.ts", &dump),
        ],
    );
    for link in ["a/link.ts", "link.ts"] {
        symlink(work.path().join(".private/keys.json"), work.path().join(link)).unwrap();
    }
    let ran = Ran(lab.command().current_dir(&work).args(["--json", "--load-only", "./a", "b.ts"]).output().unwrap());
    for report in ran.reports::<2>() {
        assert_has(&report.runs[0].stderr, "grep -R");
    }
    assert!(!ran.stdout().contains(&secret));
}

#[test]
fn missing_and_odd_paths_are_named() {
    let (lab, work) = (Lab::new(), tempfile::tempdir().unwrap());
    write_files(work.path(), &[("notes.txt", ""), ("bad/package.json", "{\"name\": ,}"), ("empty/README.md", "")]);
    lab.run([work.path().join("gone.ts")]).assert_refused("gone.ts: No such file");
    lab.run([work.path().join("notes.txt")]).assert_refused("is not a folder, a .ts or .js file, or a .tgz tarball");
    lab.run([work.path().join("bad")]).assert_refused("package.json is not valid JSON");
    lab.run([work.path().join("empty")]).assert_refused("holds no package.json");
    lab.run(["not a name"]).assert_refused("is not an npm package name");
}

#[test]
fn files_and_arguments_of_the_users_reach_pi() {
    let (lab, work) = (Lab::new(), tempfile::tempdir().unwrap());
    let source = "import fs from 'node:fs';\nexport default (pi) => {\n  pi.registerFlag('loud', { type: 'boolean' });\n  \
                  pi.on('session_start', () => { throw new Error(`${pi.getFlag('loud')} ${fs.readFileSync('conf/a.txt')}`); });\n};";
    write_files(work.path(), &[("reads.ts", source), ("a.txt", "from the user")]);
    let arguments = ["--json", "--load-only", "--file", "a.txt:conf/", "--pi-arg", "--loud", "reads.ts"];
    let [report] = Ran(lab.command().current_dir(&work).args(arguments).output().unwrap()).reports();
    assert_has(&report.has(FindingCode::HandlerError, Severity::Warning).message, "true from the user");
    assert_eq!(
        (report.probe.configuration.files, report.probe.configuration.pi_args),
        (vec!["<repo>/conf/a.txt".into()], vec!["--loud".into()])
    );
}
