//! A catalog of any size, made from real names, descriptions, reports and READMEs.

use std::{fs, path::Path};

use anyhow::{Context, ensure};
use chrono::{TimeDelta, Utc};
use piprobe_judge::classify::{Evidence, classify};
use piprobe_shared::{
    Outcome, Report, Verdict,
    change::{Cause, Change},
    report::UseCaseResult,
};
use piprobe_store::{
    Metadata, Release, Store,
    dump::{DumpDownloads, DumpLine},
};
use serde::Deserialize;

/// Of the first `WHOLE_AMONG` packages, one in this many has a model's whole report and README.
/// The others have a report without its long texts, and about 3 kB of README.
pub const WHOLE_EVERY: usize = 10;
pub const WHOLE_AMONG: usize = 15_000;
/// The package with 2,000 versions, and the tool that 500 packages offer.
pub const MANY_VERSIONS: usize = 1;
pub const SHARED_TOOL: &str = "shared_tool";
const CHANGES: usize = 5_000;

#[derive(Deserialize)]
pub struct Seed {
    pub name: String,
    pub version: String,
    pub description: Option<String>,
    pub monthly_downloads: Option<i64>,
}

pub struct Material {
    pub seeds: Vec<Seed>,
    /// Headline first.
    pub pi_versions: Vec<String>,
    /// A README, its report and the same without its long texts.
    models: Vec<(String, Report, Report)>,
}

fn read_seeds(path: &Path) -> anyhow::Result<Vec<Seed>> {
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
}

/// The same number below `bound` for the same `n` and `salt`.
pub fn scatter(n: usize, salt: u64, bound: usize) -> usize {
    let mixed = (n as u64 ^ salt << 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32) as usize % bound
}

impl Seed {
    pub fn line(&self, name: &str) -> DumpLine {
        let description = self.description.clone().unwrap_or_default();
        let use_cases = classify(&Evidence { name, description: &description, ..Evidence::default() });
        DumpLine {
            metadata: Metadata { description, use_cases, ..Default::default() },
            monthly_downloads: self.monthly_downloads,
            ..DumpLine::new(name, &self.version)
        }
    }
}

impl Material {
    pub fn read(data: &Path, lines: Vec<DumpLine>) -> anyhow::Result<Self> {
        let probed = lines.iter().flat_map(|line| &line.reports).map(|report| report.pi_version.parse());
        let probed: std::collections::BTreeSet<semver::Version> = probed.collect::<Result<_, _>>()?;
        let pi_versions: Vec<_> = probed.iter().rev().take(2).map(ToString::to_string).collect();
        let models = lines.into_iter().filter_map(|line| {
            let is_current =
                |report: &Report| report.package.version == line.version && report.pi_version == pi_versions[0];
            let report = line.reports.into_iter().find(is_current)?;
            Some((line.readme.unwrap_or_default(), report.clone(), shortened(report)))
        });
        let models: Vec<_> = models.collect();
        ensure!(!models.is_empty(), "the starter catalog has no report");
        Ok(Self { seeds: read_seeds(data)?, pi_versions, models })
    }

    pub fn seed(&self, n: usize) -> &Seed {
        &self.seeds[n % self.seeds.len()]
    }

    pub fn name(&self, n: usize) -> String {
        match n / self.seeds.len() {
            0 => self.seed(n).name.clone(),
            copy => format!(
                "@author{}-{copy}/{}",
                n % self.seeds.len(),
                self.seed(n).name.rsplit('/').next().unwrap_or_default()
            ),
        }
    }

    fn line(&self, n: usize) -> DumpLine {
        let (name, now) = (self.name(n), Utc::now());
        let mut line = self.seed(n).line(&name);
        let (readme, whole, short) = &self.models[scatter(n, 1, self.models.len())];
        let is_whole = n.is_multiple_of(WHOLE_EVERY) && n < WHOLE_AMONG;
        line.readme = Some(if is_whole { readme.clone() } else { self.short_readme(n, readme) });
        line.metadata.license =
            Some(["MIT", "MIT", "MIT", "Apache-2.0", "ISC", "AGPL-3.0"][scatter(n, 2, 6)].to_owned());
        line.published_at = Some(now - TimeDelta::hours(scatter(n, 3, 6_000) as i64));
        line.monthly_downloads = line.monthly_downloads.map(|downloads| downloads / (1 + n / self.seeds.len()) as i64);
        line.earlier_downloads =
            line.monthly_downloads.map(|downloads| downloads * (60 + scatter(n, 4, 70) as i64) / 100);
        let days = (0..if is_whole { 90 } else { 2 }).map(|day| DumpDownloads {
            day: now.date_naive() - TimeDelta::days(day),
            monthly: line.monthly_downloads.unwrap_or(0) * (200 - day - scatter(n + day as usize, 5, 9) as i64) / 200,
        });
        line.downloads = days.collect();
        let older = if n == MANY_VERSIONS {
            1_999
        } else if is_whole {
            12
        } else {
            2
        };
        let versions = (0..older).map(|patch| format!("0.0.0-{patch}")).chain([line.version.clone()]);
        line.versions = versions
            .map(|version| Release { version, published_at: line.published_at, ..Default::default() })
            .collect();
        if is_whole || scatter(n, 6, 20) > 0 {
            let report = self.report(n, &line, if is_whole { whole } else { short }, is_whole);
            let on_older = self.pi_versions[1..].iter().map(|pi| {
                let verdict = if scatter(n, 7, 8) == 0 { Verdict::Broken } else { report.verdict };
                Report { pi_version: pi.clone(), verdict, ..self.report(n, &line, short, false) }
            });
            line.reports = on_older.chain([report.clone()]).collect();
        }
        line
    }

    fn short_readme(&self, n: usize, model: &str) -> String {
        let start = model.floor_char_boundary(scatter(n, 8, model.len().saturating_sub(2_000) + 1));
        let others = (0..6).map(|k| self.seed(scatter(n, 10 + k, self.seeds.len())));
        let sentences: Vec<_> =
            [self.seed(n)].into_iter().chain(others).filter_map(|seed| seed.description.as_deref()).collect();
        format!(
            "# {}\n\n{}\n\n{}",
            self.name(n),
            sentences.join("\n\n"),
            &model[start..model.floor_char_boundary(start + 2_000)]
        )
    }

    fn report(&self, n: usize, line: &DumpLine, model: &Report, is_whole: bool) -> Report {
        let mut report = model.clone();
        (report.package.name, report.package.version) = (line.name.clone(), line.version.clone());
        if is_whole {
            return report;
        }
        use Verdict::{Broken, Caveats, NeedsSetup, Ready, Unproven};
        report.verdict = [Ready, Ready, Ready, Caveats, Unproven, Unproven, NeedsSetup, Broken][scatter(n, 20, 8)];
        report.tokens_added = scatter(n, 21, 9_000) as i64;
        let outcome = if matches!(report.verdict, Ready | Caveats) { Outcome::Passed } else { Outcome::Untested };
        let reason = model.use_cases.first().map(|result| result.reason.clone()).unwrap_or_default();
        report.use_cases = line
            .metadata
            .use_cases
            .iter()
            .map(|&id| UseCaseResult { proof: None, id, outcome, reason: reason.clone(), trials: Vec::new() })
            .collect();
        let stem = line.name.rsplit(['/', '-']).next().unwrap_or_default();
        for (at, tool) in report.tools.iter_mut().enumerate() {
            tool.name = if at == 0 && n < 700 { SHARED_TOOL.to_owned() } else { format!("{stem}_{}", tool.name) };
        }
        let names: Vec<_> = report.tools.iter().map(|tool| tool.name.clone()).collect();
        report.inventory.extensions.iter_mut().for_each(|extension| extension.tools.clone_from(&names));
        report
    }

    /// Makes the catalog in `folder`, unless an earlier run did.
    pub async fn prepare(&self, folder: &Path, size: usize) -> anyhow::Result<()> {
        if folder.join("complete").exists() {
            return Ok(());
        }
        drop(fs::remove_dir_all(folder));
        fs::create_dir_all(folder)?;
        let store = Store::open_file(&folder.join(crate::server::DATABASE)).await?;
        for start in (0..size).step_by(500) {
            store.import((start..size.min(start + 500)).map(|n| self.line(n)).collect()).await?;
        }
        let write = store.write().await?;
        for n in 0..CHANGES.min(size) {
            let line = self.seed(n).line(&self.name(n));
            let [before, after] = [30, 31]
                .map(|salt| self.report(scatter(n, salt, size), &line, &self.models[n % self.models.len()].2, false));
            if let Some(change) = Change::between(Some(&before), &after, Cause::PackageRelease) {
                write.log_change(n as i64 + 1, change, line.metadata.use_cases, true).await?;
            }
        }
        write.commit().await?;
        store.close().await?;
        Ok(fs::write(folder.join("complete"), "")?)
    }
}

fn shortened(mut report: Report) -> Report {
    report.tools.truncate(3);
    for tool in &mut report.tools {
        (tool.description, tool.parameters) =
            (piprobe_shared::text::clip(&tool.description, 120), serde_json::json!({}));
    }
    report.commands.truncate(2);
    report.findings.truncate(2);
    report.effects.files.clear();
    report.effects.processes.truncate(2);
    report.install.dependencies.truncate(5);
    report.inventory.extensions.truncate(1);
    (report.runs, report.screen, report.cost.prompt_diff) = (Vec::new(), None, None);
    report
}
