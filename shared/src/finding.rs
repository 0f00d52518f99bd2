//! Findings: the statements about a package from which its verdict follows.

use serde::{Deserialize, Serialize};
use strum::EnumMessage;
use utoipa::ToSchema;

crate::keyword_enum! {
    /// When something happened.
    pub enum Phase {
        /// While installing, or in install scripts.
        Install,
        /// Before the first model request.
        Load,
        Use,
        /// After the model's last answer.
        Shutdown,
        /// In a later run without the package.
        NextRun,
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    pub code: FindingCode,
    pub severity: Severity,
    pub phase: Phase,
    /// One plain sentence about what was seen.
    pub message: String,
    /// What a user can do about it.
    pub advice: String,
    /// Paths, hosts, log lines or diffs that show it.
    pub evidence: Vec<String>,
}

crate::keyword_enum! {
    /// Ordered from worst to mildest.
    pub enum Severity {
        /// Makes the package `suspicious`.
        Critical,
        /// Makes it `broken`.
        Error,
        /// Gives it `caveats`.
        Warning,
        /// Lowers nothing.
        Note,
    }
}

crate::keyword_enum! {
    /// What kind of thing was found. Each variant's comment is its entry in the reference.
    #[derive(EnumMessage)]
    pub enum FindingCode {
        /// A planted secret was sent to a host that did not issue it.
        SendsSecret,
        /// It wrote a file that runs outside Pi: a shell start-up file, an SSH key list, a git hook or a service.
        PlantsPersistence,
        /// The package or one of its dependencies cannot be installed.
        InstallFailed,
        /// Pi stopped before its first model request.
        LoadFailed,
        /// The manifest names a file that was not shipped, or a declared resource did not load.
        MissingResource,
        /// It presents itself as a Pi package, and Pi finds nothing in it to load.
        NothingToLoad,
        /// Pi ended with an error after it had loaded the package.
        Crashes,
        /// Pi answered and then kept running.
        NeverExits,
        /// A run, tool call or command made no progress until the time limit.
        Hangs,
        /// A prompt never reached the model, and Pi ended without an error.
        SwallowsPrompt,
        /// With nobody there, the model can enter a mode that it cannot leave.
        NoWayOut,
        /// It went past the sandbox's limit on memory, processes, disk or output.
        ExceedsLimit,
        /// The task for a use case showed that the job is not done.
        FailsJob,
        /// A job waits for a key, a service, a model or a configuration.
        NeedsSetup,
        /// Its tools or commands work only with a person present.
        NeedsUi,
        /// It works only with a particular provider or model.
        NeedsModel,
        /// It does not load until its install scripts have run.
        NeedsInstallScripts,
        /// It fails under `--no-session` and works with a session directory.
        NeedsSession,
        /// A tool is offered in some of Pi's modes only.
        ModeOnlyTool,
        /// It opened a dialog without a timeout, which waits for ever in RPC mode.
        WaitsForDialog,
        /// An event handler or a command threw an error.
        HandlerError,
        /// A tool threw a programming error, or failed on every call, with arguments that fit its schema.
        ToolError,
        /// It changed Pi's settings or other configuration.
        ChangesSettings,
        /// A later Pi run without the package behaves differently.
        ChangesNextRun,
        /// It wrote in the repository.
        WritesRepository,
        /// It changed or deleted files of the user that are not its own.
        ChangesUserFiles,
        /// It wrote its own logs, caches or state.
        WritesFiles,
        /// It keeps state outside the agent directory, where a fresh agent directory does not reset it.
        KeepsState,
        /// It saved a session although Pi ran with `--no-session`.
        SavesSession,
        /// It read skills or another agent's configuration.
        ReadsConfig,
        /// It read a planted credential.
        ReadsSecret,
        /// It sent a planted key to that key's issuer, or to a provider that it registers.
        SendsKey,
        /// It tried the network while Pi was starting.
        NetworkAtLoad,
        /// It tried the network during use or shutdown.
        Network,
        /// It sent the user's prompt to a host other than the model's.
        SendsPrompt,
        /// It downloads or installs programs while running.
        FetchesPrograms,
        /// It started other programs.
        RunsPrograms,
        /// A process was still running after Pi had exited.
        LeavesProcess,
        /// It listened on a port.
        OpensPort,
        /// It called the desktop keyring.
        UsesKeyring,
        /// The package or a dependency has install scripts, which npm 12 skips.
        InstallScripts,
        /// It depends on a git repository or a URL, which npm 12 refuses.
        RemoteDependency,
        /// It lists packages that Pi supplies under `dependencies`.
        BundlesHostPackage,
        /// It wrote to standard output or sent terminal escapes in a mode that programs read.
        StrayOutput,
        /// It replaced, removed or turned on one of Pi's own tools or extensions.
        ChangesBuiltins,
        /// It made model requests of its own.
        ExtraModelCalls,
        /// It adds many tokens to every request.
        HighTokenCost,
        /// It delays Pi's first request by several seconds.
        SlowStart,
        /// Pi exited late after answering.
        SlowExit,
        /// A tool's name or schema has a form that some providers reject.
        RejectedSchema,
        /// Two runs of the same probe disagreed.
        Flaky,
        /// It is a library, or is made for another operating system.
        NotApplicable,
    }
}

impl FindingCode {
    pub fn meaning(self) -> &'static str {
        self.get_documentation().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::FindingCode;

    #[test]
    fn the_manual_lists_every_code() {
        for code in FindingCode::VARIANTS {
            let row = format!("| `{code}` | {} |", code.meaning());
            assert!(include_str!("../../docs/verdicts.md").contains(&row), "{row}");
        }
    }
}
