//! Printing what `probe` and `check` found.
//!
//! `page` lays a result out as blocks, which `terminal` and `markdown` render. Every renderer treats all text as
//! coming from a package.

mod junit;
mod markdown;
mod page;
mod terminal;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use page::Block;
use piprobe_shared::{Report, stack::StackReport, text};
use serde::Serialize;

use crate::{EXIT_ERROR, gate::GateResult};

/// A source that gave no report.
pub struct Unprobed {
    pub source: String,
    pub reason: String,
}

impl Unprobed {
    pub fn complain(&self) {
        eprintln!("error: {}", text::printable(&self.reason));
    }
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
    Junit,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// How to print the result
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Short for --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Show the evidence for every finding, and every effect
    #[arg(long, short)]
    verbose: bool,
}

impl Output {
    pub fn package(&self, report: &Report) -> anyhow::Result<()> {
        self.print(report, &page::package(report, self.verbose))
    }

    pub fn stack(&self, stack: &StackReport) -> anyhow::Result<()> {
        self.print(stack, &page::stack(stack, self.verbose))
    }

    /// Ends the output, and gives the exit status.
    pub fn conclude(&self, results: &[GateResult], unprobed: &[Unprobed]) -> anyhow::Result<ExitCode> {
        match self.format() {
            Format::Text => write(&terminal::render(&[page::failures(results)]))?,
            Format::Markdown => write(&markdown::render(&[page::failures(results), page::unprobed(unprobed)]))?,
            Format::Junit => write(&junit::render(results, unprobed))?,
            Format::Json => eprint!("{}", console::strip_ansi_codes(&terminal::render(&[page::failures(results)]))),
        }
        let has_failed = results.iter().any(|result| !result.failures.is_empty());
        Ok(if unprobed.is_empty() { u8::from(has_failed) } else { EXIT_ERROR }.into())
    }

    fn format(&self) -> Format {
        if self.json { Format::Json } else { self.format }
    }

    fn print(&self, result: &impl Serialize, blocks: &[Block]) -> anyhow::Result<()> {
        match self.format() {
            Format::Text => write(&terminal::render(blocks)),
            Format::Markdown => write(&markdown::render(blocks)),
            Format::Json => write(&(inert_json(&serde_json::to_string(result)?) + "\n")),
            Format::Junit => Ok(()),
        }
    }
}

/// JSON leaves some characters raw that a terminal acts on.
fn inert_json(json: &str) -> String {
    let mut inert = String::with_capacity(json.len());
    for c in json.chars() {
        if text::is_disruptive(c) {
            inert.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            inert.push(c);
        }
    }
    inert
}

/// A reader that has seen enough, such as `head`, does not change the exit status.
fn write(text: &str) -> anyhow::Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
