//! `piprobe evaluate`: how often the verdicts on a set of packages agree with labels.

use std::{
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, ensure};
use futures::{StreamExt, stream};
use piprobe_judge::{Observations, judge};
use piprobe_probe::{ProbeRequest, Source};
use piprobe_shared::{Report, Verdict, text};

use crate::{
    probe::{AHEAD_PER_WORKER, file_stem, save},
    progress::Spinners,
    settings::ProbeSettings,
};

#[derive(clap::Args)]
pub struct Args {
    /// A folder with one folder for each package, named as the package is, without the @ and with __ for the /
    packages: PathBuf,
    /// A tab-separated file with the columns `name` and `verdicts`, such as `ready|caveats`. A `repository` of
    /// `npm:NAME@VERSION` takes the place of the package's folder.
    labels: PathBuf,
    /// Keep each probe's observations here, and judge those that are already here without probing again
    #[arg(long, value_name = "FOLDER")]
    observations: Option<PathBuf>,
    #[command(flatten)]
    settings: ProbeSettings,
}

#[derive(Debug, PartialEq)]
struct Label {
    name: String,
    verdicts: Vec<Verdict>,
    release: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Grade {
    Right,
    Wrong,
    /// It is `unproven`, and the label says that more can be known.
    Undecided,
    #[strum(to_string = "not probed")]
    NotProbed,
}

pub async fn run(Args { packages, labels, observations, settings }: Args) -> anyhow::Result<ExitCode> {
    let table = fs::read_to_string(&labels).with_context(|| format!("cannot read {}", labels.display()))?;
    let labels = parse(&table).with_context(|| format!("cannot use {}", labels.display()))?;
    let (prober, spinners) = (settings.prober().await?, Spinners::default());
    let pi_version = settings.headline_pi(&prober).await?;
    let report_on = async |label: &Label| -> anyhow::Result<Report> {
        if let Some(saved) = observations.as_deref().and_then(|folder| saved(folder, &label.name)) {
            return Ok(judge(&saved));
        }
        let folder = std::path::absolute(packages.join(file_stem(&label.name)))?.display().to_string();
        let source: Source = label.release.as_ref().unwrap_or(&folder).parse().map_err(anyhow::Error::msg)?;
        let seen = prober.probe(&ProbeRequest::new(source, pi_version.clone()), &spinners.add(&label.name)).await?;
        observations.as_deref().map(|folder| save(&seen, folder)).transpose()?;
        Ok(judge(&seen))
    };
    let reports = stream::iter(&labels).map(async |label| (label, report_on(label).await));
    let mut reports = std::pin::pin!(reports.buffer_unordered(AHEAD_PER_WORKER * settings.workers().max(1)));
    let mut grades = Vec::new();
    while let Some((label, report)) = reports.next().await {
        let (grade, detail) = match report {
            Ok(report) => (grade(label, report.verdict), format!("{}\t{}", report.verdict, report.summary)),
            Err(error) => (Grade::NotProbed, format!("\t{}", text::one_line(&format!("{error:#}"), 300))),
        };
        let expected = label.verdicts.iter().map(Verdict::to_string).collect::<Vec<_>>().join("|");
        spinners.suspend(|| println!("{}", text::printable(&format!("{grade}\t{}\t{expected}\t{detail}", label.name))));
        grades.push(grade);
    }
    let count = |grade| format!("{} {grade}", grades.iter().filter(|other| **other == grade).count());
    let counts = [Grade::Right, Grade::Wrong, Grade::Undecided, Grade::NotProbed].map(count);
    println!("{}: {}.", text::count(grades.len(), "package"), counts.join(", "));
    Ok(ExitCode::from(if grades.contains(&Grade::NotProbed) { 2 } else { u8::from(grades.contains(&Grade::Wrong)) }))
}

fn saved(folder: &Path, name: &str) -> Option<Observations> {
    serde_json::from_slice(&fs::read(folder.join(file_stem(name) + ".json")).ok()?).ok()
}

fn grade(label: &Label, verdict: Verdict) -> Grade {
    match verdict {
        _ if label.verdicts.contains(&verdict) => Grade::Right,
        Verdict::Unproven => Grade::Undecided,
        _ => Grade::Wrong,
    }
}

fn parse(table: &str) -> anyhow::Result<Vec<Label>> {
    #[derive(serde::Deserialize)]
    struct Row {
        name: String,
        verdicts: String,
        repository: Option<String>,
    }
    let mut reader =
        csv::ReaderBuilder::new().delimiter(b'\t').trim(csv::Trim::All).flexible(true).from_reader(table.as_bytes());
    let header: csv::StringRecord = reader.headers()?.iter().map(str::to_lowercase).collect();
    let has_columns = ["name", "verdicts"].iter().all(|name| header.iter().any(|cell| cell == *name));
    ensure!(has_columns, "its first line must have the tab-separated columns `name` and `verdicts`");
    let label = |row: csv::Result<csv::StringRecord>| {
        let Row { name, verdicts, repository } = row?.deserialize(Some(&header))?;
        ensure!(!name.is_empty(), "a row has no name");
        let verdict = |word: &str| word.trim().parse().with_context(|| format!("{name}: \"{word}\" is not a verdict"));
        let verdicts = verdicts.split('|').map(verdict).collect::<Result<_, _>>()?;
        Ok(Label { name, verdicts, release: repository.filter(|source| source.starts_with("npm:")) })
    };
    let is_blank = |row: &csv::StringRecord| row.iter().all(str::is_empty);
    reader.records().filter(|row| !row.as_ref().is_ok_and(is_blank)).map(label).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_read_as_a_spreadsheet_saves_them() {
        let labels =
            parse("\u{feff}Name\trepository\tverdicts\r\na\tnpm:a@1.0.0\t\"ready | caveats\"\r\n\t\t\r\n  \r\n")
                .unwrap();
        let verdicts = vec![Verdict::Ready, Verdict::Caveats];
        assert_eq!(labels, [Label { name: "a".into(), verdicts, release: Some("npm:a@1.0.0".into()) }]);
        let grades = [Verdict::Caveats, Verdict::Unproven, Verdict::Broken].map(|verdict| grade(&labels[0], verdict));
        assert_eq!(grades, [Grade::Right, Grade::Undecided, Grade::Wrong]);
    }

    #[test]
    fn a_bad_label_is_named() {
        assert_eq!(parse("name\tverdicts\na\tredy").unwrap_err().to_string(), "a: \"redy\" is not a verdict");
        assert!(parse("name,verdicts").unwrap_err().to_string().contains("tab-separated"));
    }
}
