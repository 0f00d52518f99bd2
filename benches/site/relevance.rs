//! Search quality on a catalog of the data file's names and descriptions alone.

use piprobe_store::Store;

use crate::{
    catalog::Material,
    server::{DATABASE, Server},
};

/// Written before any result was seen. Do not tune on them: write others for that.
const JOBS: [&str; 30] = [
    "search the web with exa",
    "crawl a website",
    "team of agents with messaging",
    "bridge mcp tools",
    "todo list with subtasks",
    "require approval for file writes",
    "remember project decisions",
    "find symbols in the codebase",
    "run a dev server in the background",
    "interactive questions with multi select",
    "write a plan to a file",
    "checkpoint and rewind",
    "use grok models",
    "high contrast theme",
    "compress context automatically",
    "github pull request review",
    "chrome devtools",
    "send messages to slack",
    "desktop notifications on linux",
    "token cost per turn",
    "browse old sessions",
    "thinking level per model",
    "statusline with context usage",
    "text to speech with elevenlabs",
    "paste screenshots",
    "extract tables from pdf",
    "linear tickets",
    "protect sensitive paths",
    "scheduled prompts",
    "网页抓取",
];

/// Counts exact names that come first, and prints the top three of each job for a reader to judge.
pub async fn measure(material: &Material) -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let store = Store::open_file(&folder.path().join(DATABASE)).await?;
    store.import(material.seeds.iter().map(|seed| seed.line(&seed.name)).collect()).await?;
    let server = Server::start(folder.path()).await?;
    let top = async |words: &str| {
        let words: String = url::form_urlencoded::byte_serialize(words.as_bytes()).collect();
        anyhow::Ok(server.json(&format!("/api/v1/packages?limit=3&q={words}")).await?["items"].take())
    };
    let mut first = 0;
    for seed in &material.seeds {
        first += usize::from(top(&seed.name).await?[0]["name"] == seed.name);
    }
    println!("An exact name comes first for {first} of {} packages", material.seeds.len());
    for job in JOBS {
        println!("{job}");
        for item in top(job).await?.as_array().into_iter().flatten() {
            println!(
                "    {}: {}",
                item["name"],
                piprobe_shared::text::one_line(item["description"].as_str().unwrap_or_default(), 90)
            );
        }
    }
    Ok(())
}
