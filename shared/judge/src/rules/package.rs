//! What the package ships and declares, how it installs, and what Pi loaded of it.

use piprobe_shared::{
    FindingCode::*,
    Report,
    Severity::*,
    report::{Inventory, Kind, Phase},
    text,
};

use super::{finding, quote};
use crate::{
    context::{Context, kinds},
    observation::{Ending, Loaded, PackageContents, Purpose},
    unique,
};

pub fn apply(cx: &Context, report: &mut Report) {
    let packages = &cx.observations.packages;
    let loaded = cx.loaded.cloned().unwrap_or_default();
    report.commands = loaded.commands;
    report.inventory = Inventory {
        kinds: kinds(packages, cx.loaded),
        extensions: loaded.extensions,
        skills: loaded.skills.into_iter().map(|skill| skill.name).collect(),
        prompts: loaded.prompts,
        themes: loaded.themes,
        builtins: Vec::new(),
        pi_range: packages.first().and_then(|package| package.pi_range.clone()),
    };
    report.screen = cx
        .runs(Purpose::Terminal)
        .find_map(|run| run.screen.clone())
        .filter(|_| !crate::outcomes::is_screen_unchanged(cx));
    installation(cx, report);
    // In a set, each package's own report says this.
    if let Some(package) = cx.package {
        contents(cx, package, report);
    }
}

fn installation(cx: &Context, report: &mut Report) {
    let installation = &cx.observations.installation;
    let remote = &installation.remote_dependencies;
    if !remote.is_empty() {
        let message = format!(
            "It depends on {} from outside the registry, which npm 12 refuses to install.",
            text::list(remote.iter().map(|r| r.split(": ").next().unwrap_or(r)), 3)
        );
        let advice = "Set npm's allow-git or allow-remote to \"all\" if you trust these sources. Authors: publish them to the registry.";
        finding(RemoteDependency, super::warning_if(installation.failure.is_some()), Phase::Install, message, advice)
            .add(report, remote);
    }
    match &installation.failure {
        Some(log) if !remote.is_empty() => {
            let message = "It cannot be installed until npm is allowed to fetch git or URL dependencies, which the sandbox does not do either.";
            finding(
                NeedsSetup,
                Warning,
                Phase::Install,
                message,
                "Allow them in npm's configuration, or use another package.",
            )
            .add(report, [log]);
        }
        Some(log) => {
            let cause = log.lines().find(|line| !line.starts_with("code ")).unwrap_or(log);
            let advice =
                "Try another version. Pi 1.5 and later skip a package that fails to install, and still exit 0.";
            finding(InstallFailed, Error, Phase::Install, format!("npm cannot install it: {}.", quote(cause)), advice)
                .add(report, [log]);
        }
        None => {}
    }

    let scripts = &installation.tree.scripts;
    if !scripts.is_empty() {
        let owners = text::list(unique(scripts.iter().map(|script| &script.package)), 3);
        let needed =
            cx.package_runs().any(|run| run.conditions.scripts && run.succeeded() && super::health::is_remedy(cx, run));
        let run = cx.runs(Purpose::InstallScripts).next();
        let verdict = match run.map(|run| run.ending) {
            _ if needed => "The package needs them.",
            _ if !cx.package_runs().any(|run| run.succeeded()) => "The package was probed without them.",
            Some(Ending::Exited(0)) | None => "The package loads without them.",
            Some(_) => "The package loads without them, and they did not finish in the sandbox.",
        };
        let evidence = scripts.iter().map(|script| format!("{} {}: {}", script.package, script.event, script.command));
        let advice = "npm 12 skips install scripts unless you approve them. Older versions run them with your rights.";
        finding(
            InstallScripts,
            Note,
            Phase::Install,
            format!("Installing it brings install scripts, in {owners}. {verdict}"),
            advice,
        )
        .add(report, evidence);
    }
}

fn contents(cx: &Context, package: &PackageContents, report: &mut Report) {
    if let Some(platforms) = &package.other_platform {
        let message = format!("It is made for {}, and the probe runs on Linux.", text::list(platforms, 4));
        return finding(NotApplicable, Note, Phase::Install, message, "Try it on a machine that it supports.")
            .add(report, platforms);
    }
    if package.is_library() {
        let message = "It is a library: it has no `pi` manifest and no folder that Pi loads.";
        return finding(NotApplicable, Note, Phase::Load, message, "Install a package that depends on it instead.")
            .add(report, [""]);
    }
    if !package.host_dependencies.is_empty() {
        let message = format!(
            "It lists {} under `dependencies`, although Pi supplies {}.",
            text::list(&package.host_dependencies, 3),
            if package.host_dependencies.len() == 1 { "it" } else { "them" }
        );
        let advice = "Expect a larger install and a warning from Pi. Authors: move these to `peerDependencies`.";
        finding(BundlesHostPackage, Note, Phase::Install, message, advice).add(report, &package.host_dependencies);
    }
    let nothing = Loaded::default();
    let Some(loaded) = cx.loaded.or(package.declared.is_empty().then_some(&nothing)) else { return };

    let count_of = |kind| match kind {
        Kind::Extension => loaded.extensions.len(),
        Kind::Skill => loaded.skills.len(),
        Kind::Prompt => loaded.prompts.len(),
        Kind::Theme | Kind::Library => loaded.themes.len(),
    };
    // An install script may have built what the tarball lacks.
    let built = |entry: &str| {
        loaded.extensions.iter().any(|extension| extension.path.starts_with(entry.trim_start_matches("./")))
    };
    let unshipped: Vec<_> = package
        .declared
        .iter()
        .filter(|declared| declared.matches == 0 && !built(&declared.entry))
        .map(|declared| &declared.entry)
        .collect();
    // A package is not to blame for the parts that the user's filter turns off.
    let is_filtered = cx.observations.filtered.contains(&package.id.name);
    let shipped = || package.declared.iter().filter(|declared| declared.matches > 0);
    let unloaded: Vec<_> = shipped().filter(|declared| !is_filtered && count_of(declared.kind) == 0).collect();
    let severity = if loaded.is_empty() { Error } else { Warning };
    if !unshipped.is_empty() {
        let effect = if loaded.is_empty() {
            "Pi loads nothing from it and says nothing"
        } else {
            "Pi skips that without a word"
        };
        let message =
            format!("Its manifest names {}, which the package does not ship, so {effect}.", text::list(&unshipped, 3));
        let advice =
            "Try another version. Authors: check `files` in package.json and the build, with `piprobe probe .`.";
        finding(MissingResource, severity, Phase::Load, message, advice).add(report, unshipped);
    } else if loaded.is_empty() && is_filtered && shipped().next().is_some() {
        finding(NotApplicable, Note, Phase::Load, "Its filter turns all of it off.", "Remove it, or widen the filter.")
            .add(report, [""]);
    } else if loaded.is_empty() {
        let advice = "Authors: list the extensions, skills, prompts and themes under `pi` in package.json, each as an array of paths.";
        finding(
            NothingToLoad,
            Error,
            Phase::Load,
            "Pi finds no extension, skill, prompt or theme in it, and says nothing.",
            advice,
        )
        .add(report, &loaded.problems);
    } else if !unloaded.is_empty() || skipped_resources(loaded).next().is_some() {
        let entries = unloaded.iter().map(|declared| declared.entry.as_str()).chain(skipped_resources(loaded));
        let entries: Vec<_> = entries.map(|entry| entry.split(": ").next().unwrap_or(entry)).collect();
        // A folder that holds only a placeholder is untidy, and costs the user nothing.
        let severity = super::warning_if(
            !loaded.problems.is_empty() || unloaded.iter().any(|declared| declared.kind == Kind::Extension),
        );
        let message = format!("Pi loads nothing from {}, which it declares.", text::list(unique(entries), 3));
        finding(
            MissingResource,
            severity,
            Phase::Load,
            message,
            "Do not count on those parts. Authors: see Pi's complaints below.",
        )
        .add(report, &loaded.problems);
    }
}

/// Pi's complaints about resources that it then did not load. It also complains about some that it loads.
fn skipped_resources(loaded: &Loaded) -> impl Iterator<Item = &str> {
    let tolerated = ["does not match", "exceeds", "invalid characters", "must not", "collision"];
    loaded
        .problems
        .iter()
        .map(String::as_str)
        .filter(move |problem| !tolerated.iter().any(|words| problem.contains(words)))
}
