//! Deciding whether a change is believed, or its probe must run again first.

use piprobe_shared::change::{Aspect, Change, Difference};

/// A probe runs at most this often before its result is stored, whatever the runs say.
const MAX_RUNS: usize = 3;

#[derive(Debug, PartialEq)]
pub enum Belief {
    Believed,
    /// Keep these differences, and probe again.
    Repeat(Vec<Difference>),
    /// The runs never agreed.
    Unrepeatable,
}

/// A regression counts once a separate run has shown it too, and so does anything from a flaky run.
/// `earlier` holds what each earlier run left to confirm.
pub fn weigh(change: &Change, flaky: bool, earlier: &[Vec<Difference>]) -> Belief {
    let doubtful = change.differences.iter().filter(|difference| flaky || (change.regression && difference.regression));
    let doubtful: Vec<_> = doubtful.cloned().collect();
    let earlier_ones = || earlier.iter().flatten();
    let same = |a: &Difference, b: &Difference| {
        a.aspect == b.aspect && a.subject == b.subject && (a.aspect == Aspect::Tokens || a.after == b.after)
    };
    if doubtful.iter().all(|now| earlier_ones().any(|then| same(now, then))) {
        Belief::Believed
    } else if earlier.len() + 1 < MAX_RUNS {
        Belief::Repeat(doubtful)
    } else if doubtful.iter().all(|now| earlier_ones().any(|then| now.aspect == then.aspect)) {
        // Such as a call to a host whose name is new on every run.
        Belief::Believed
    } else {
        Belief::Unrepeatable
    }
}
