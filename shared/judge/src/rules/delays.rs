//! How much later than Pi alone a run starts and ends.

use piprobe_shared::{FindingCode::*, Report, Severity::*, report::Phase};

use super::{finding, health::is_unaided, seconds};
use crate::{
    context::Context,
    observation::{LATE_EXIT_MS, Purpose, Trouble},
};

/// A start that is this much slower than the control's, every time, is worth telling.
const SLOW_START_MS: u64 = 1500;

pub fn apply(cx: &Context, report: &mut Report) {
    let Some(control) = cx.control() else { return };
    let over = |ours: Option<u64>, theirs: Option<u64>| Some(ours?.saturating_sub(theirs?));
    let ordinary = || cx.runs(Purpose::Ordinary).filter(|run| is_unaided(cx, run));
    let startup_ms = over(cx.runs(Purpose::Ordinary).find_map(|run| run.startup_ms), control.startup_ms);
    report.cost.startup_ms = startup_ms.map(|ms| ms.max(cx.observations.earlier_startup_ms.unwrap_or(0)));
    report.cost.exit_ms = over(ordinary().filter_map(|run| run.exit_ms).min(), control.exit_ms);
    if ordinary().all(|run| run.trouble() == Some(Trouble::LateExit))
        && let Some(late_ms) = report.cost.exit_ms
    {
        let message = format!("Pi exits more than {} after its answer.", seconds(LATE_EXIT_MS));
        finding(SlowExit, Warning, Phase::Shutdown, message, "Allow for the delay, or put a timeout around Pi.")
            .add(report, [format!("{} later than Pi alone", seconds(late_ms))]);
    }
    // The first start also compiles the package, which happens once.
    let later_starts = cx.package_runs().skip(1).filter(|run| !run.conditions.no_bus).filter_map(|run| run.startup_ms);
    if let Some(slow_ms) = over(later_starts.min(), control.startup_ms).filter(|ms| *ms > SLOW_START_MS) {
        let message = format!("It delays Pi's first request by more than {} at every start.", seconds(SLOW_START_MS));
        finding(SlowStart, Note, Phase::Load, message, "Allow for the delay.")
            .add(report, [format!("{} later than Pi alone", seconds(slow_ms))]);
    }
}
