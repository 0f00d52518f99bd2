//! Keeping what Pi's transpiler made of a package, for its load check on other versions of Pi.
//!
//! The package could have written any of it, so it stays with that package's install. A full probe never reads it.

use std::{fs, path::PathBuf};

use piprobe_judge::observation::Run;
use piprobe_shared::report::Depth;
use semver::Version;
use serde::{Deserialize, Serialize};

use super::Scenario;
use crate::{UserConfiguration, sandbox::protocol::Transpiled};

#[derive(Serialize, Deserialize)]
struct Kept {
    pi: Version,
    /// What the package added to the start in which it was compiled.
    startup_ms: u64,
    files: Transpiled,
}

impl Scenario<'_> {
    /// The transpiler's output names the home folder, and may differ between its releases.
    fn transpiled_file(&self) -> Option<PathBuf> {
        let name =
            format!(".jiti-{}-{}", self.inputs.runtime.pi.transpiler.as_ref()?, self.inputs.runtime.identity.user);
        // A package may also leave the user's own configuration there.
        let is_plain =
            self.inputs.request.depth == Depth::LoadOnly && self.inputs.request.user == UserConfiguration::default();
        is_plain.then(|| self.installed.folder.path().join(name))
    }

    /// Returns what the package added to its first start, if that was on another Pi and need not be repeated.
    pub(super) async fn restore_transpiled(&self) -> anyhow::Result<Option<u64>> {
        let kept = self.transpiled_file().and_then(|file| serde_json::from_slice::<Kept>(&fs::read(file).ok()?).ok());
        let Some(kept) = kept.filter(|kept| kept.pi != self.inputs.runtime.pi.version) else { return Ok(None) };
        self.sandbox.supervisor.put_transpiled(kept.files).await?;
        Ok(Some(kept.startup_ms))
    }

    pub(super) async fn keep_transpiled(&self) -> anyhow::Result<()> {
        let startup_ms = |run: &Run| run.startup_ms.filter(|_| run.trouble().is_none());
        let (Some(file), [first]) = (self.transpiled_file().filter(|file| !file.exists()), &self.seen.runs[..]) else {
            return Ok(());
        };
        let Some((ours, control)) = startup_ms(first).zip(startup_ms(&self.seen.controls[0])) else { return Ok(()) };
        let files = self.sandbox.supervisor.transpiled().await?;
        let kept = Kept { pi: self.inputs.runtime.pi.version.clone(), startup_ms: ours.saturating_sub(control), files };
        let partial = tempfile::NamedTempFile::new_in(self.installed.folder.path())?;
        fs::write(&partial, serde_json::to_vec(&kept)?)?;
        partial.persist(file)?;
        Ok(())
    }
}
