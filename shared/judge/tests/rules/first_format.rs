//! Observations that an older release stored. They are never recorded again.

use piprobe_shared::{Outcome::*, UseCase::*, Verdict};

use crate::{builder::Expect, replay::report};

#[test]
fn a_pass_that_had_no_proof_is_not_kept() {
    for name in ["command-edits-settings", "provider-honest", "registers-everything"] {
        report(&format!("format-1/{name}")).is(Verdict::Unproven);
    }
}

#[test]
fn what_was_proved_stays_proved() {
    report("format-1/fetch-honest").is(Verdict::Ready).job(WebFetch, Passed);
    report("format-1/fetch-hollow").is(Verdict::Broken).job(WebFetch, Failed);
    report("format-1/search-wants-key").is(Verdict::NeedsSetup);
}
