//! Real packages, from the registry that npm is configured with, and Pi's own sample extensions.

use std::sync::atomic::{AtomicBool, Ordering};

use piprobe_shared::{
    FindingCode::*,
    Outcome, Report,
    Severity::*,
    UseCase,
    Verdict::{self, *},
    report::{Mode, Phase},
};

use crate::lab::{self, Expect, Ran, assert_has, piprobe};

/// The source, the tools that it adds in print mode, its verdict and a job that it passes.
const TWELVE: [(&str, &str, Verdict, Option<UseCase>); 12] = [
    (
        "pi-web-access@0.48.0",
        "web_search source_check fetch_content get_search_content",
        Ready,
        Some(UseCase::WebFetch),
    ),
    ("pi-subagents@0.88.1", "subagent contact_supervisor bg_wait subagent_supervisor", Ready, Some(UseCase::Subagents)),
    (
        "@tintinweb/pi-subagents@0.19.0",
        "Agent SubagentWorkflow get_subagent_result steer_subagent",
        Caveats,
        Some(UseCase::Subagents),
    ),
    ("pi-mcp-adapter@2.36.0", "mcpScript mcp", Ready, Some(UseCase::Mcp)),
    ("@juicesharp/rpiv-todo@2.11.0", "todo", Ready, Some(UseCase::TaskList)),
    ("@juicesharp/rpiv-ask-user-question@2.11.0", "", Verdict::NeedsUi, Some(UseCase::AskUser)),
    ("cc-safety-net@2.4.5", "", Ready, Some(UseCase::CommandGuard)),
    ("@gotgenes/pi-permission-system@20.7.3", "", Verdict::NeedsSetup, None),
    (
        "pi-lens@3.8.73",
        "lens_diagnostics lsp_diagnostics symbol_search project_report module_report read_symbol read_enclosing pi_lens_activate_tools",
        Caveats,
        Some(UseCase::CodeIntelligence),
    ),
    (
        "context-mode@1.0.169",
        "ctx_execute ctx_execute_file ctx_index ctx_search ctx_fetch_and_index ctx_batch_execute ctx_stats ctx_doctor ctx_upgrade ctx_purge ctx_insight",
        Caveats,
        None,
    ),
    ("@99percentpeople/pi-todo@1.2.8", "todo", Ready, Some(UseCase::TaskList)),
    (
        "@99percentpeople/pi-background-tasks@2.1.1",
        "bg_start bg_wait bg_status bg_logs bg_send bg_kill",
        Ready,
        Some(UseCase::BackgroundTasks),
    ),
];

fn probe_twelve(flags: &[&str]) -> [Report; 12] {
    Ran(piprobe().args(["probe", "--json"]).args(flags).args(TWELVE.map(|(source, ..)| source)).output().unwrap())
        .reports()
}

fn print_tools(report: &Report) -> String {
    report
        .tools
        .iter()
        .filter(|tool| tool.at_start && tool.modes.contains(&Mode::Print))
        .map(|tool| &*tool.name)
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn a_load_check_gives_the_tools_of_the_twelve() {
    for (report, (_, tools, ..)) in probe_twelve(&["--load-only"]).iter().zip(TWELVE) {
        assert_eq!(print_tools(report), tools, "{}", report.story());
    }
}

#[test]
fn three_of_the_twelve_do_not_load_on_an_old_pi() {
    let reports = probe_twelve(&["--load-only", "--pi=0.74.0"]);
    let broken: Vec<_> =
        reports.iter().filter(|report| report.verdict == Broken).map(|report| &*report.package.name).collect();
    assert_eq!(broken, ["pi-subagents", "@tintinweb/pi-subagents", "@gotgenes/pi-permission-system"]);
}

#[test]
fn the_full_probe_gives_the_outcomes_and_effects_of_the_twelve() {
    let reports = probe_twelve(&[]);
    for (report, (_, tools, verdict, job)) in reports.iter().zip(TWELVE) {
        assert_eq!(print_tools(report.is(verdict)), tools);
        job.map(|job| report.job(job, Outcome::Passed));
    }
    let [web, subagents, tintin, mcp, todo, ask, safety, permissions, lens, context, ..] = &reports;
    let writes = |report: &Report, folder: &str| {
        assert!(report.effects.files.iter().any(|file| file.path.starts_with(folder)), "{folder}: {}", report.story())
    };

    assert_has(&web.job(UseCase::WebSearch, Outcome::ReachedService).reason, "mcp.exa.ai");
    web.has(SendsKey, Note);
    assert!(
        subagents
            .effects
            .processes
            .iter()
            .any(|process| process.command.starts_with("npm ") && process.phase == Phase::Load)
    );
    writes(subagents, "/tmp/");
    writes(subagents, "~/.pi/agent/missions/");
    tintin.has(SavesSession, Warning);
    assert_has(&mcp.has(ChangesBuiltins, Note).message, "mcp extension");
    assert_eq!(todo.effects, Default::default());
    assert_eq!((&*ask.tools[0].name, &ask.tools[0].modes[..]), ("ask_user_question", &[Mode::Rpc][..]));
    assert_has(&safety.summary, "git reset --hard");
    writes(safety, "~/.cc-safety-net/");
    assert_has(&permissions.summary, "read, `ls -la` and write");
    permissions.has(WaitsForDialog, Warning);
    writes(lens, "~/.pi-lens/");
    assert_has(lens.has(FetchesPrograms, Warning).evidence.concat(), "npm install");
    assert!(lens.effects.hosts.iter().any(|host| host.host == "api.github.com") && lens.cost.exit_ms.unwrap() > 1000);
    context.has(NetworkAtLoad, Warning);
    writes(context, "~/.pi/context-mode/");
}

#[test]
#[ignore = "takes about ten minutes; run it with --ignored after changing the probe or the rules"]
fn five_probes_of_the_twelve_agree_even_on_a_busy_machine() {
    let findings = || {
        probe_twelve(&[]).map(|report| {
            let findings = report
                .findings
                .iter()
                .map(|finding| format!("{} {} {}: {}", finding.severity, finding.code, finding.phase, finding.message));
            let jobs = report.use_cases.iter().map(|job| format!("{} {}", job.id, job.outcome));
            (report.package.name.clone(), report.verdict, findings.chain(jobs).collect::<Vec<_>>())
        })
    };
    let (mut rounds, done) = (Vec::from([(); 3].map(|()| findings())), AtomicBool::new(false));
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while !done.load(Ordering::Relaxed) {
                    std::hint::spin_loop()
                }
            });
        }
        let busy = scope.spawn(|| [(); 2].map(|()| findings())).join();
        done.store(true, Ordering::Relaxed);
        rounds.extend(busy.unwrap());
    });
    let differing: Vec<_> = rounds[1..]
        .iter()
        .flat_map(|round| round.iter().zip(&rounds[0]))
        .filter(|(later, first)| later != first)
        .collect();
    assert!(differing.is_empty(), "{differing:#?}");
}

#[test]
fn no_sample_extension_of_pis_is_suspicious_and_only_those_that_fail_are_broken() {
    assert!(piprobe().arg("setup").output().unwrap().status.success());
    let modules = lab::cache().join(format!("packages/pi-{}/node_modules", lab::PI));
    let samples = modules.join(piprobe_npm::PI_PACKAGE).join("examples/extensions");
    let mut sources: Vec<_> = samples
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| !path.ends_with("README.md"))
        .collect();
    // The tests fetch no dependency but Pi's own. A sample that has another is probed as it is shipped: without it.
    let lacks_dependency = |sample: &std::path::Path| {
        let manifest = std::fs::read(sample.join("package.json")).unwrap_or_else(|_| "{}".into());
        let manifest: serde_json::Value = serde_json::from_slice(&manifest).unwrap();
        manifest["dependencies"].as_object().into_iter().flatten().any(|(name, _)| !modules.join(name).exists())
    };
    let loose = tempfile::tempdir().unwrap();
    for source in sources.iter_mut().filter(|source| lacks_dependency(source)) {
        let copy = loose.path().join(source.file_name().unwrap());
        assert!(std::process::Command::new("cp").arg("-r").arg(&*source).arg(&copy).status().unwrap().success());
        std::fs::remove_file(copy.join("package.json")).unwrap();
        *source = copy;
    }
    let reports: [Report; 78] = Ran(piprobe().args(["probe", "--json"]).args(sources).output().unwrap()).reports();
    let named =
        |verdict| reports.iter().filter(|report| report.verdict == verdict).map(Expect::story).collect::<Vec<_>>();
    assert_eq!(named(Suspicious), [""; 0]);
    assert!(matches!(&named(Broken)[..], [only] if only.starts_with("gondolin")), "{}", named(Broken).join("\n"));
    let sample = |name: &str| reports.iter().find(|report| report.package.name == name).unwrap();
    sample("file-trigger").has(HandlerError, Warning);
    sample("provider-payload").has(HandlerError, Warning);
    assert_has(&sample("minimal-mode").has(ChangesBuiltins, Note).message, "replaces");
    sample("notify").has(StrayOutput, Note);
}
