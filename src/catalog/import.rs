//! `piprobe import`: loads the lines of another catalog's dump.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    path::PathBuf,
};

use anyhow::{Context, ensure};
use piprobe_shared::text;
use piprobe_store::dump::{DumpLine, Imported, SCHEMA};
use tokio::sync::mpsc;

use super::database::Database;

/// Far above a package with thousands of probed versions.
const MAX_LINE_BYTES: u64 = 256 << 20;
/// A batch ends at whichever comes first, which bounds memory.
const BATCH_LINES: usize = 500;
const BATCH_BYTES: usize = 16 << 20;

#[derive(clap::Args)]
pub struct Import {
    /// What /api/v1/dump.ndjson gave, plain or gzipped; - reads standard input
    file: PathBuf,
    #[command(flatten)]
    database: Database,
}

impl Import {
    pub async fn run(self) -> anyhow::Result<()> {
        let name = self.file.display().to_string();
        let input: Box<dyn Read + Send> = match name.as_str() {
            "-" => Box::new(std::io::stdin()),
            _ => Box::new(File::open(&self.file).with_context(|| format!("cannot read {name}"))?),
        };
        let store = self.database.open().await?;
        let (sender, mut batches) = mpsc::channel(1);
        let reading = tokio::task::spawn_blocking(move || read(input, |batch| sender.blocking_send(batch).is_ok()));
        let (mut total, mut lines) = (Imported::default(), 0);
        while let Some(batch) = batches.recv().await {
            lines += batch.len();
            let imported = store.import(batch).await?;
            total =
                Imported { packages: total.packages + imported.packages, reports: total.reports + imported.reports };
        }
        store.plan_probes().await?;
        reading
            .await?
            .with_context(|| format!("cannot import the rest of {name} ({} loaded)", text::count(lines, "package")))?;
        ensure!(lines > 0, "{name} holds no packages");
        let (packages, reports) = (text::count(total.packages, "package"), text::count(total.reports, "report"));
        println!("Read {}: {packages} and {reports} were new", text::count(lines, "line"));
        store.close().await
    }
}

/// Passes on every line before the first bad one. Stops early when `load` returns false.
fn read(input: impl Read + 'static, mut load: impl FnMut(Vec<DumpLine>) -> bool) -> anyhow::Result<()> {
    let mut input: Box<dyn BufRead> = Box::new(BufReader::new(input));
    if input.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
        input = Box::new(BufReader::new(flate2::bufread::MultiGzDecoder::new(input)));
    }
    let (mut batch, mut batch_bytes, mut line) = (Vec::new(), 0, String::new());
    for number in 1_u64.. {
        line.clear();
        let parsed =
            input.by_ref().take(MAX_LINE_BYTES).read_line(&mut line).map_err(Into::into).and_then(|_| parse(&line));
        let is_last = line.is_empty() || parsed.is_err();
        let parsed = parsed.map(|parsed| batch.extend(parsed)).with_context(|| format!("line {number}"));
        batch_bytes += line.len();
        if is_last || batch.len() >= BATCH_LINES || batch_bytes >= BATCH_BYTES {
            batch_bytes = 0;
            if !load(std::mem::take(&mut batch)) || is_last {
                return parsed;
            }
        }
    }
    Ok(())
}

/// None for a blank line.
fn parse(line: &str) -> anyhow::Result<Option<DumpLine>> {
    ensure!((line.len() as u64) < MAX_LINE_BYTES, "it is longer than {} MB", MAX_LINE_BYTES >> 20);
    let line = line.trim_start_matches('\u{feff}').trim();
    if line.is_empty() {
        return Ok(None);
    }
    let parsed: DumpLine = serde_json::from_str(line).map_err(|error| {
        let schema = serde_json::from_str::<serde_json::Value>(line).ok().and_then(|value| value["schema"].as_u64());
        match schema {
            Some(schema) if schema > SCHEMA.into() => {
                anyhow::anyhow!("it has format {schema}, from a newer release of piprobe")
            }
            _ if error.is_eof() => anyhow::anyhow!("it is cut short; a dump has one whole JSON object on each line"),
            _ => anyhow::anyhow!("it is not a line of a piprobe dump: {}", error.to_string().replace("line 1 ", "")),
        }
    })?;
    parsed.check()?;
    Ok(Some(parsed))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn names(text: String) -> (Vec<String>, anyhow::Result<()>) {
        let mut names = Vec::new();
        let result = read(std::io::Cursor::new(text), |batch| {
            names.extend(batch.into_iter().map(|line| line.name));
            true
        });
        (names, result)
    }

    fn line(name: &str) -> String {
        serde_json::to_string(&DumpLine::new(name, "1.0.0")).unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]

        #[test]
        fn marks_blank_lines_and_line_endings_change_nothing(
            wanted in prop::collection::vec("[a-z]{1,8}", 0..6), start in "\u{feff}?", gap in "( *\r?\n){1,3}", end in "(\r?\n)?",
        ) {
            let lines: Vec<_> = wanted.iter().map(|name| line(name)).collect();
            let (read, result) = names(format!("{start}{}{end}", lines.join(&gap)));
            prop_assert_eq!((read, result.is_ok()), (wanted, true));
        }

        #[test]
        fn a_cut_line_is_named_and_those_before_it_are_kept(cut in 1_usize..200) {
            let (read, result) = names(format!("{}\n{}", line("pi-a"), &line("pi-b")[..cut]));
            prop_assert_eq!(read, ["pi-a"]);
            let error = format!("{:#}", result.unwrap_err());
            prop_assert!(error.starts_with("line 2: it is cut short"), "{}", error);
        }
    }
}
