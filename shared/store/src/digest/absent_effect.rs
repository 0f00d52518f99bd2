//! The effects that people filter by.

use piprobe_shared::{FindingCode, Report, report::Phase};

piprobe_shared::keyword_enum! {
    /// An effect that a package was not seen to have.
    pub enum AbsentEffect {
        NoNetworkAtLoad,
        NoNetwork,
        LeavesSettingsAlone,
        LeavesRepositoryAlone,
        NoInstallScripts,
        ReadsNoSecrets,
        LeavesNoProcess,
    }
}

impl AbsentEffect {
    pub fn label(self) -> &'static str {
        match self {
            Self::NoNetworkAtLoad => "No network at load",
            Self::NoNetwork => "No network at all",
            Self::LeavesSettingsAlone => "Leaves settings alone",
            Self::LeavesRepositoryAlone => "Leaves the repo alone",
            Self::NoInstallScripts => "No install scripts",
            Self::ReadsNoSecrets => "Reads no secrets",
            Self::LeavesNoProcess => "Leaves no process",
        }
    }

    pub(crate) fn holds_for(self, report: &Report) -> bool {
        let found = |code| report.findings.iter().any(|finding| finding.code == code);
        let effects = &report.effects;
        // A package that did not install or load had no chance to have the effect.
        if found(FindingCode::InstallFailed) || (found(FindingCode::LoadFailed) && self != Self::NoInstallScripts) {
            return false;
        }
        match self {
            Self::NoNetworkAtLoad => effects.hosts.iter().all(|host| host.phase != Phase::Load),
            Self::NoNetwork => effects.hosts.is_empty(),
            Self::LeavesSettingsAlone => !found(FindingCode::ChangesSettings) && !found(FindingCode::ChangesNextRun),
            Self::LeavesRepositoryAlone => effects.files.iter().all(|file| !file.path.starts_with("<repo>/")),
            Self::NoInstallScripts => report.install.scripts.is_empty(),
            Self::ReadsNoSecrets => {
                effects.reads.iter().all(|read| !read.secret)
                    && !found(FindingCode::SendsSecret)
                    && !found(FindingCode::SendsKey)
            }
            Self::LeavesNoProcess => effects.processes.iter().all(|process| !process.left_running),
        }
    }
}
