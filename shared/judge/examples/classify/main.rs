//! Measures the classifier on a file of packages, from names and descriptions alone.
//!
//! ```text
//! cargo run --workspace --example classify -- PACKAGES.jsonl [--rules FILE] [--labels FILE] [--list]
//! ```
//!
//! Each line of the packages file is a JSON object with `name` and `description`. `--rules` is read at run
//! time, so trying a change needs no compile. `--list` prints every package's use cases.

use std::{collections::HashMap, error::Error, fs, time::Instant};

use piprobe_judge::classify::{Evidence, Rules};
use piprobe_shared::UseCase;

const USAGE: &str = "usage: classify PACKAGES.jsonl [--rules FILE] [--labels FILE] [--list]";
const RULES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/classify/use-cases.toml");
const LABELS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/classify/labels.tsv");

#[derive(serde::Deserialize)]
struct Package {
    name: String,
    description: Option<String>,
}

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let option = |flag: &str| args.iter().skip_while(|arg| *arg != flag).nth(1).map(String::as_str);
    let read = |path: &str| fs::read_to_string(path).map_err(|error| format!("{path}: {error}"));
    let data = read(args.first().ok_or(USAGE)?)?;
    let packages = serde_json::Deserializer::from_str(&data).into_iter().collect::<Result<Vec<Package>, _>>()?;

    let started = Instant::now();
    let rules = Rules::parse(&read(option("--rules").unwrap_or(RULES))?).map_err(|error| error.to_string())?;
    let loaded = started.elapsed();
    let classify = |package: &Package| {
        let description = package.description.as_deref().unwrap_or_default();
        rules.classify(&Evidence { name: &package.name, description, ..Evidence::default() })
    };
    let answers: HashMap<&str, Vec<UseCase>> =
        packages.iter().map(|package| (package.name.as_str(), classify(package))).collect();
    let classified = started.elapsed() - loaded;
    let answer = |name: &str| answers[name].iter().map(UseCase::to_string).collect::<Vec<_>>().join(" ");
    if args.iter().any(|arg| arg == "--list") {
        packages.iter().for_each(|package| println!("{}\t{}", package.name, answer(&package.name)));
        return Ok(());
    }

    let (mut answered, mut right, mut best) = (0, 0, 0);
    let labels = read(option("--labels").unwrap_or(LABELS))?;
    for (name, labels) in labels.lines().filter_map(|line| line.split_once('\t')) {
        let jobs = answers.get(name).ok_or_else(|| format!("{name} is labelled, and is not in the packages file"))?;
        let Some(first) = jobs.first() else { continue };
        answered += 1;
        match labels.split_whitespace().position(|label| label.parse() == Ok(*first)) {
            Some(position) => (right, best) = (right + 1, best + usize::from(position == 0)),
            None => println!("{name}: labelled {labels}, classified {}", answer(name)),
        }
    }
    let share = |part: usize, whole: usize| format!("{part} of {whole} ({:.1}%)", 100.0 * part as f64 / whole as f64);
    println!("\nGiven a use case: {}", share(answers.values().filter(|jobs| !jobs.is_empty()).count(), answers.len()));
    println!("First use case is one of the labels: {}", share(right, answered));
    println!("First use case is the first label: {}", share(best, answered));
    println!("Rules loaded in {loaded:.1?}; all packages classified in {classified:.1?}");
    Ok(())
}
