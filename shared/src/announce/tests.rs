use super::{Trigger::*, *};
use crate::{
    Outcome,
    Verdict::{self, Broken, Caveats, Ready},
    report::{Dependency, Depth, HostEffect, Network, PackageId, Phase, UseCaseResult},
};

fn report(version: &str, verdict: Verdict) -> Report {
    let probe = ProbeInfo {
        probed_at: Default::default(),
        duration_ms: 0,
        piprobe_version: "0.1.0".into(),
        node_version: "22.0.0".into(),
        rules_version: 1,
        depth: Depth::Full,
        network: Network::Off,
        flaky: false,
        live_model: None,
        configuration: Default::default(),
    };
    let package = PackageId { name: "pi-a".into(), version: version.into(), ..Default::default() };
    Report::new(package, "1.11.0".into(), verdict, probe)
}

fn edited(mut report: Report, edit: impl FnOnce(&mut Report)) -> Report {
    edit(&mut report);
    report
}

fn on_pi(report: Report, pi: &str) -> Report {
    Report { pi_version: pi.into(), ..report }
}

fn drifted(report: Report) -> Report {
    edited(report, |it| it.install.dependencies.push(Dependency { name: "dep".into(), version: "2.0.0".into() }))
}

fn calling(report: Report, host: &str) -> Report {
    let host = HostEffect { host: host.into(), phase: Phase::Use, ports: vec![], requests: vec![], carried: vec![] };
    edited(report, |it| it.effects.hosts.push(host))
}

fn headline(before: &Report, trigger: Trigger) -> Comparison<'_> {
    Comparison::Headline { before: Some(before), before_predates_rules: false, trigger }
}

/// Gives each run's report in turn until one is stored. Returns how many ran, whether it is flaky, and its entry.
fn run(comparison: Comparison, runs: &[&Report]) -> (usize, bool, Option<Box<LogEntry>>) {
    let mut earlier = Vec::new();
    for report in runs {
        match decide(report, comparison, &earlier) {
            Decision::ProbeAgain(differences) => earlier.push(differences),
            Decision::Store { flaky, entry } => return (earlier.len() + 1, flaky, entry),
        }
    }
    panic!("nothing was stored after {} runs", runs.len());
}

/// The cause and whether it is announced, for a report that is the same on every run.
fn logged(comparison: Comparison, report: &Report) -> Option<(Cause, bool)> {
    run(comparison, &[report; 2]).2.map(|entry| (entry.change.cause, entry.announced))
}

#[test]
fn a_first_verdict_is_announced_only_for_a_release_or_a_request() {
    for (trigger, announced) in [(ReleaseOrRequest, true), (ReprobeAll, false), (Routine, false)] {
        let first = Comparison::Headline { before: None, before_predates_rules: false, trigger };
        assert_eq!(logged(first, &report("1.0.0", Ready)), Some((Cause::PackageRelease, announced)));
    }
}

#[test]
fn nothing_is_logged_for_the_same_behaviour_or_for_an_old_release() {
    assert_eq!(logged(headline(&report("1.0.0", Ready), ReleaseOrRequest), &report("1.1.0", Ready)), None);
    assert_eq!(logged(Comparison::Nothing, &report("0.9.0", Broken)), None);
}

#[test]
fn a_regression_needs_a_second_run_and_an_improvement_does_not() {
    for (from, to, runs) in [(Ready, Broken, 2), (Broken, Ready, 1)] {
        let (ran, flaky, entry) = run(headline(&report("1.0.0", from), Routine), &[&report("1.1.0", to); 2]);
        assert_eq!((ran, flaky, entry.unwrap().announced), (runs, false, true));
    }
}

#[test]
fn an_improvement_from_a_flaky_run_needs_a_second_run() {
    let better = edited(report("1.1.0", Ready), |it| it.probe.flaky = true);
    assert_eq!(run(headline(&report("1.0.0", Broken), Routine), &[&better; 2]).0, 2);
}

#[test]
fn a_regression_that_does_not_repeat_only_marks_the_report_flaky() {
    let (before, runs) = (report("1.0.0", Ready), [&report("1.1.0", Broken), &report("1.1.0", Ready)]);
    assert_eq!(run(headline(&before, Routine), &runs), (2, true, None));
}

#[test]
fn three_runs_must_agree_at_least_on_what_kind_of_thing_changed() {
    let before = report("1.0.0", Ready);
    let [a, b, c] = ["a.example", "b.example", "c.example"].map(|host| calling(report("1.1.0", Ready), host));
    for (last, agrees) in [(&c, true), (&report("1.1.0", Broken), false)] {
        let (ran, flaky, entry) = run(headline(&before, Routine), &[&a, &b, last]);
        assert_eq!((ran, flaky, entry.unwrap().announced), (3, !agrees, agrees));
    }
}

#[test]
fn a_newer_pi_is_announced_and_an_older_one_is_not() {
    for (pi, announced) in [("1.12.0", true), ("1.9.0", false)] {
        let after = on_pi(report("1.0.0", Broken), pi);
        assert_eq!(logged(headline(&report("1.0.0", Ready), Routine), &after), Some((Cause::PiRelease, announced)));
    }
}

#[test]
fn with_no_known_cause_only_a_regression_under_the_same_piprobe_is_announced() {
    let before = report("1.0.0", Caveats);
    let upgraded = edited(report("1.0.0", Broken), |it| it.probe.piprobe_version = "0.2.0".into());
    for (after, announced) in [(report("1.0.0", Broken), true), (report("1.0.0", Ready), false), (upgraded, false)] {
        assert_eq!(logged(headline(&before, Routine), &after), Some((Cause::Rules, announced)));
    }
}

#[test]
fn a_new_piprobe_over_the_whole_catalog_blames_a_dependency_only_for_a_failure() {
    let before = report("1.0.0", Ready);
    for (verdict, trigger, announced) in
        [(Caveats, ReprobeAll, false), (Broken, ReprobeAll, true), (Caveats, Routine, true)]
    {
        let after = edited(drifted(report("1.0.0", verdict)), |it| it.probe.piprobe_version = "0.2.0".into());
        assert_eq!(logged(headline(&before, trigger), &after), Some((Cause::Dependency, announced)));
    }
}

#[test]
fn another_pi_is_logged_only_when_the_release_broke_there_alone() {
    for (on_headline, previous, now, is_logged) in [
        (Ready, Ready, Broken, true),
        (Broken, Ready, Broken, false),
        (Ready, Broken, Ready, false),
        (Ready, Ready, Caveats, false),
    ] {
        let (headline, previous_release) = (&report("1.1.0", on_headline), &on_pi(report("1.0.0", previous), "1.5.0"));
        let entry = logged(Comparison::OtherPi { headline, previous_release }, &on_pi(report("1.1.0", now), "1.5.0"));
        assert_eq!(entry, is_logged.then_some((Cause::PackageRelease, true)));
    }
}

#[test]
fn a_new_judgement_is_logged_and_not_announced() {
    let rejudged = Comparison::Rejudged { before: &report("1.0.0", Ready) };
    assert_eq!(logged(rejudged, &report("1.0.0", Broken)), Some((Cause::Rules, false)));
}

#[test]
fn the_first_probe_under_new_rules_is_announced_only_for_a_release_of_the_package_or_of_pi() {
    let new_rules = |report| edited(report, |it| it.probe.rules_version = 2);
    // An imported report has no observations, so it keeps its old rules version.
    let (rejudged, imported) = (new_rules(report("1.0.0", Ready)), report("1.0.0", Ready));
    for (before, before_predates_rules) in [(&rejudged, true), (&imported, false)] {
        let comparison = Comparison::Headline { before: Some(before), before_predates_rules, trigger: Routine };
        for (after, expected) in [
            (report("1.0.0", Broken), (Cause::Rules, false)),
            (drifted(report("1.0.0", Broken)), (Cause::Dependency, false)),
            (report("1.1.0", Broken), (Cause::PackageRelease, true)),
            (on_pi(report("1.0.0", Broken), "1.12.0"), (Cause::PiRelease, true)),
        ] {
            assert_eq!(logged(comparison, &new_rules(after)), Some(expected));
        }
    }
}

#[test]
fn a_pick_may_move_on_a_release_or_an_announced_change() {
    let job = UseCaseResult {
        proof: None,
        id: UseCase::Mcp,
        outcome: Outcome::Passed,
        reason: String::new(),
        trials: vec![],
    };
    let with_job = |report| edited(report, |it| it.use_cases.push(job.clone()));
    let before = with_job(report("1.0.0", Caveats));
    for (version, verdict, may_move) in
        [("1.1.0", Caveats, true), ("1.0.0", Caveats, false), ("1.0.0", Broken, true), ("1.0.0", Ready, false)]
    {
        let after = with_job(report(version, verdict));
        let entry = run(headline(&before, Routine), &[&after; 2]).2;
        assert_eq!(contested_use_cases(Some(&before), &after, entry.as_deref()) == [UseCase::Mcp], may_move);
    }
}
