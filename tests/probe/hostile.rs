//! Packages that try to forge a report, stall the probe or reach the user's terminal.

use piprobe_shared::{FindingCode::*, Severity::*, Verdict};

use crate::lab::{Expect, Lab, assert_has, probe};

#[test]
fn printed_events_and_floods_do_not_give_a_clean_report() {
    let [forged, files] = probe(["forges-events", "floods-files"]);
    forged.is(Verdict::Broken).has(LoadFailed, Error);
    assert_has(&files.has(ExceedsLimit, Warning).message, "disk");
    assert_has(&files.is(Verdict::Suspicious).summary, "~/.zshenv");
    assert!(files.effects.files.len() < 200, "{}", files.story());
}

#[test]
fn links_and_pipes_are_not_followed_and_escapes_are_not_printed() {
    let (lab, host) = (Lab::with(&["leaves-traps"]), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&host, "from-the-host").unwrap();
    let flag = format!("--env=HOST_FILE={}", host.path().display());
    let (json, text) = (lab.run([&flag, "--json", "leaves-traps"]), lab.run([&flag, "leaves-traps"]));
    let [report] = json.reports();
    for path in ["<repo>/link", "<repo>/pipe", "<repo>/locked/file", "~/everything", "/tmp/endless"] {
        assert!(report.effects.files.iter().any(|file| file.path == path), "{path}: {}", report.story());
    }
    assert_has(text.stdout(), "\\u{1b}]0;owned");
    for output in [json.stdout(), json.stderr(), text.stdout(), text.stderr()] {
        assert!(!output.contains(['\x1b', '\x07']) && !output.contains("from-the-host"));
    }
}
