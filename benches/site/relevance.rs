//! Search quality on a catalog of the data file's names and descriptions alone.

use piprobe_store::Store;

use crate::{
    catalog::Material,
    server::{DATABASE, Server},
};

/// Written before any result was seen. Do not tune on them: write others for that.
const JOBS: [&str; 30] = [
    "search the web with searxng",
    "fetch a url as text",
    "delegate work to a subagent",
    "mcp adapter with few tokens",
    "todo list in a widget",
    "block destructive commands",
    "long term memory with vector search",
    "code navigation with tree-sitter",
    "run tasks in the background",
    "ask me questions with choices",
    "plan first, then build",
    "undo and redo edits",
    "openai compatible provider",
    "solarized theme",
    "summarize the conversation to free context",
    "review pull request comments",
    "drive a headless browser",
    "remote control from a web ui",
    "sound when the agent finishes",
    "track token usage and cost",
    "resume the last session",
    "pick a model quickly",
    "show git status in the footer",
    "voice dictation",
    "analyze images with a vision model",
    "search files with ripgrep",
    "query confluence pages",
    "run in a sandbox",
    "autonomous goal loop",
    "提交信息",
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
