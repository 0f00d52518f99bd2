//! Filling the stand-in with an ecosystem shaped like Pi's, and working out what a crawler can find in it.

use std::{
    collections::{BTreeSet, HashSet},
    path::Path,
};

use anyhow::Context;
use chrono::{DateTime, TimeDelta, Utc};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde::Deserialize;

use crate::{Package, Standin, search, world::World};

const JOBS: &str = "todo search fetch subagent mcp guard memory lsp background plan checkpoint provider skills theme \
    context review browser usage session footer image notify git diff voice";
const TRAITS: &str = "fast tiny simple smart local safe better auto quiet super mini open lazy handy";
/// The second keywords that many real packages share, with the share of each.
const COMMON_KEYWORDS: [(&str, f64); 3] = [("pi", 0.40), ("pi-extension", 0.36), ("pi-coding-agent", 0.18)];

/// A Pi package that the registry serves.
#[derive(Debug, Clone)]
pub struct Planted {
    pub name: String,
    pub version: String,
    pub monthly_downloads: Option<u64>,
    /// Whether it can be found without reading every packument in the registry: by `pi` as a word in its name, or by
    /// searching for the keyword with the keywords and maintainers of the packages found so far.
    pub findable: bool,
}

/// A line of a data file, such as `{"name": "pi-a", "version": "1.0.0", "description": "…", "monthly_downloads": 12}`.
#[derive(Deserialize)]
struct Seed {
    name: String,
    version: String,
    description: Option<String>,
    published: Option<DateTime<Utc>>,
    monthly_downloads: Option<u64>,
    repository: Option<String>,
}

impl Standin {
    /// Publishes `count` Pi packages, the first from a JSON Lines file if one is given and the rest made up, the same
    /// each time. Among them go other packages, withdrawn ones, and a few awkward documents.
    pub fn populate(&self, count: usize, data_file: Option<&Path>) -> anyhow::Result<Vec<Planted>> {
        let mut seeds = data_file.map(read_seeds).transpose()?.unwrap_or_default().into_iter();
        let mut rng = StdRng::seed_from_u64(count as u64);
        let mut planted = Vec::new();
        for number in 0..count {
            let seed = seeds.next().unwrap_or_else(|| make_up(number, count, &mut rng));
            planted.push(self.plant(seed, count, &mut rng));
            if number % 5 == 0 {
                self.plant_bystander(number / 5);
            }
        }
        self.plant_oddities(&planted);
        let findable = findable(&self.world());
        planted.iter_mut().for_each(|package| package.findable = findable.contains(&package.name));
        Ok(planted)
    }

    fn plant(&self, seed: Seed, count: usize, rng: &mut StdRng) -> Planted {
        // A few are very common and most are rare.
        let skewed = |rng: &mut StdRng, kinds: usize| (rng.random::<f64>().powi(2) * kinds as f64) as usize;
        let mut keywords = vec!["pi-package".to_owned()];
        keywords
            .extend(COMMON_KEYWORDS.iter().filter(|(_, share)| rng.random_bool(*share)).map(|(k, _)| k.to_string()));
        keywords.extend((0..rng.random_range(0..4)).map(|_| format!("topic{}", skewed(rng, count / 5))));
        // Some authors forget the keyword, and only the manifest tells.
        let keywords = keywords.split_off(usize::from(rng.random_bool(0.01)));

        let description = seed.description.unwrap_or_default();
        let section = format!("## Use\n\n{description}\n\n```sh\npi install npm:{}\n```\n\n", seed.name);
        let published_at = seed.published.unwrap_or_else(Utc::now);
        let mut package = Package::new(&seed.name, &seed.version)
            .keywords(keywords)
            .maintainers([format!("user{}", skewed(rng, count * 2 / 5))])
            .set("description", description)
            .set("license", "MIT")
            .set("repository", seed.repository)
            .file("README.md", format!("# {}\n\n{}", seed.name, section.repeat(rng.random_range(4..30))));
        package = if rng.random_bool(0.03) { package.unsearchable() } else { package };
        package = if rng.random_bool(0.2) { package.with_provenance() } else { package };
        for early in 0..rng.random_range(0..3) {
            let earlier = package.clone().set("version", format!("0.0.0-beta.{early}"));
            self.publish(earlier.published_at(published_at - TimeDelta::days(9 - early)));
        }
        self.publish(package.published_at(published_at));
        self.set_downloads(&seed.name, seed.monthly_downloads);
        if rng.random_bool(0.02) {
            self.deprecate(&seed.name, "No longer maintained.");
        }
        Planted { name: seed.name, version: seed.version, monthly_downloads: seed.monthly_downloads, findable: false }
    }

    /// Something that is not, or is no longer, a Pi package.
    fn plant_bystander(&self, number: usize) {
        let gone = format!("pi-gone-{number}");
        match number % 40 {
            0..4 => self.publish(Package::new(&gone, "1.0.0")),
            4..12 => self.publish(Package::library(&format!("raspberry-pi-{number}"), "1.0.0").keywords(["pi"])),
            _ => self.publish(Package::library(&format!("rest-api-{number}"), "1.0.0")),
        }
        match number % 40 {
            0 => self.unpublish(&gone),
            1 => self.unpublish_quietly(&gone),
            2 => self.purge(&gone),
            3 => self.hold_for_security(&gone),
            _ => {}
        }
    }

    fn plant_oddities(&self, planted: &[Planted]) {
        self.publish(Package::library("_design/app", "0.0.0"));
        self.publish(Package::new("pi-staged", "0.0.0-stage").unsearchable());
        self.publish(Package::library("pi-oversized", "1.0.0"));
        self.serve_document(
            "pi-oversized",
            format!(r#"{{"name":"pi-oversized","readme":"{}"}}"#, "a".repeat(70 << 20)),
        );

        // Search gives these no count, so they go to the downloads service, and together.
        let mut uncounted = planted.iter().filter(|p| p.monthly_downloads.is_none() && p.name.starts_with("pi-"));
        if let (Some(first), Some(second)) = (uncounted.next(), uncounted.next()) {
            self.forbid_downloads_pair(&first.name, &second.name);
        }
        for (place, package) in planted.iter().enumerate().skip(50).step_by(100) {
            let mut world = self.world();
            match place / 100 % 3 {
                0 => world.move_row_back(&package.name),
                1 => {
                    _ = world
                        .edit(&package.name, |document| document.stale = Some(crate::Stale { body: None, reads: 1 }))
                }
                _ => _ = world.edit(&package.name, cut_readme_in_an_emoji),
            }
        }
    }
}

fn cut_readme_in_an_emoji(document: &mut crate::world::Document) {
    let whole = crate::registry::full_packument(document);
    let open = whole.strip_suffix(b"\"}").expect("the README is the last field");
    document.verbatim = Some([open, br#"\ud83d"}"#].concat().into());
}

fn read_seeds(path: &Path) -> anyhow::Result<Vec<Seed>> {
    let read = || -> anyhow::Result<_> {
        let text = std::fs::read_to_string(path)?;
        Ok(serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<_, _>>()?)
    };
    read().with_context(|| format!("cannot read packages from {}", path.display()))
}

/// Of real names, 58% are scoped and 84% have `pi` as a word.
fn make_up(number: usize, count: usize, rng: &mut StdRng) -> Seed {
    let mut pick = |words: &'static str| *Vec::from_iter(words.split(' ')).choose(rng).expect("there are words");
    let (quality, job) = (pick(TRAITS), pick(JOBS));
    let scope =
        if rng.random_bool(0.58) { format!("@team{}/", rng.random_range(0..=count / 3)) } else { String::new() };
    let family = if rng.random_bool(0.84) { "pi" } else { "agent" };
    Seed {
        name: format!("{scope}{family}-{quality}-{job}-{number}"),
        version: format!("{}.{}.0", rng.random_range(0..3), rng.random_range(1..20)),
        description: Some(format!("A {quality} {job} extension for the Pi coding agent.")),
        published: Some(Utc::now() - TimeDelta::hours(rng.random_range(1..8000))),
        monthly_downloads: rng.random_bool(0.97).then(|| 600_000 / (number as u64 + 20) + rng.random_range(0..40)),
        repository: Some(format!("https://git.example/demo/{job}-{number}")),
    }
}

fn findable(world: &World) -> HashSet<String> {
    let has_pi = |id: &usize| world.documents[*id].name.split(|c: char| !c.is_ascii_alphabetic()).any(|w| w == "pi");
    // Drifting pages can hide the last three rows of the window.
    let shown = |text: &str| search::matches(world, text).into_iter().take(world.settings.search_window + 247);
    let mut waiting: Vec<_> = (0..world.documents.len()).filter(has_pi).chain(shown("keywords:pi-package")).collect();
    let (mut found, mut asked) = (BTreeSet::new(), HashSet::new());
    while let Some(id) = waiting.pop() {
        let latest = world.documents[id].latest().filter(|latest| !latest.deprecated);
        let latest = latest.filter(|latest| latest.keywords.iter().any(|keyword| keyword == "pi-package"));
        if let (true, Some(latest)) = (found.insert(id), latest) {
            let keywords = latest.keywords.iter().map(|keyword| format!("keywords:pi-package,{keyword}"));
            let users = latest.maintainers.iter().map(|user| format!("keywords:pi-package maintainer:{user}"));
            waiting
                .extend(keywords.chain(users).filter(|text| asked.insert(text.clone())).flat_map(|text| shown(&text)));
        }
    }
    found.into_iter().map(|id| world.documents[id].name.clone()).collect()
}
