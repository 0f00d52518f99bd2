//! `piprobe setup` and `piprobe doctor`.

use std::process::ExitCode;

use console::style;
use piprobe_npm::PI_PACKAGE;
use piprobe_probe::Prober;
use piprobe_shared::text;

use crate::{EXIT_ERROR, progress::Spinners, settings::ProbeSettings};

/// Fetches all that the configured Pi versions need. It stops at the first thing that fails.
pub async fn setup(settings: ProbeSettings) -> anyhow::Result<ExitCode> {
    let (prober, spinners) = (settings.prober().await?, Spinners::default());
    prober.check_sandbox().await?;
    let progress = spinners.add("Setting up");
    let node_version = prober.tools(&progress).await?;
    let mut versions = settings.pi_versions.clone();
    if versions.is_empty() {
        versions.push(prober.newest_pi().await?);
    }
    for version in &versions {
        prober.check_control(version, &progress).await?;
    }
    drop(progress);
    let versions = text::list(versions.iter().map(ToString::to_string), versions.len());
    println!("Node {node_version}, pnpm and Pi {versions} are ready in {}", settings.cache_dir()?.display());
    Ok(ExitCode::SUCCESS)
}

/// Tries each thing that a probe needs, and says how to fix those that fail.
pub async fn doctor(settings: ProbeSettings) -> anyhow::Result<ExitCode> {
    let spinners = Spinners::default();
    let show = |subject: &str, result: anyhow::Result<String>| {
        let (mark, detail) = match &result {
            Ok(detail) => (style("ok  ").green(), detail.clone()),
            Err(error) => (style("FAIL").red(), format!("{error:#}")),
        };
        spinners.suspend(|| println!("{mark} {subject:<9} {}", text::printable(&detail)));
        result.is_ok()
    };
    let cache = settings.cache_dir().and_then(|folder| {
        let probe = folder.join(format!("writable-{}", std::process::id()));
        let written = std::fs::create_dir_all(&probe).and_then(|()| std::fs::remove_dir(&probe));
        written.map(|()| folder.display().to_string()).map_err(|error| {
            let folder = folder.display();
            anyhow::anyhow!("cannot write in {folder}: {error}. Set PIPROBE_CACHE_DIR to a folder that you can.")
        })
    });
    let cache_works = show("Cache", cache);
    let prober = match settings.prober().await {
        Ok(prober) => prober,
        Err(error) => {
            show("npm", Err(error));
            return Ok(EXIT_ERROR.into());
        }
    };
    let sandbox =
        prober.check_sandbox().await.map(|()| "bubblewrap starts, with its namespaces, limits and filters".to_owned());
    let sandbox_works = show("Sandbox", sandbox.map_err(Into::into));
    let registry_works = show("Registry", registry(&prober).await);
    let progress = spinners.add("Checking");
    let pi = async {
        let version = settings.headline_pi(&prober).await?;
        prober.check_control(&version, &progress).await?;
        Ok(format!("{version} answers the scripted model in the sandbox"))
    };
    let node = async { Ok(format!("{}, with npm and pnpm", prober.tools(&progress).await?)) };
    let all_work = cache_works && sandbox_works && show("Node", node.await) && show("Pi", pi.await) && registry_works;
    Ok(if all_work { ExitCode::SUCCESS } else { EXIT_ERROR.into() })
}

async fn registry(prober: &Prober) -> anyhow::Result<String> {
    let origin = prober.registries().default_url().origin().ascii_serialization();
    match prober.resolve(&PI_PACKAGE.parse()?).await {
        // A private registry may lack Pi, and has answered all the same.
        Ok(_) | Err(piprobe_probe::ProbeError::NotFound(_)) => Ok(format!("{origin} answers")),
        Err(error) => anyhow::bail!("{error}. Check `npm config get registry`, or set PIPROBE_REGISTRY_URL."),
    }
}
