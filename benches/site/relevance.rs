//! Search quality on a catalog of the data file's names and descriptions alone.

use piprobe_store::Store;

use crate::{
    catalog::Material,
    server::{DATABASE, Server},
};

/// Written before any result was seen. Do not tune on them: write others for that.
const JOBS: [&str; 30] = [
    "web search with citations",
    "fetch pages behind javascript",
    "orchestrate subagents in a chain",
    "use mcp servers from claude desktop",
    "simple todo tool",
    "permission prompts for bash",
    "memory backed by markdown files",
    "go to definition with lsp",
    "run shell jobs asynchronously",
    "ask user tool",
    "planning mode with approval",
    "git checkpoints for every turn",
    "amazon bedrock provider",
    "dracula theme",
    "context window pruning",
    "code review of uncommitted changes",
    "browser automation with screenshots",
    "discord bot for my agent",
    "system notification when a task completes",
    "usage dashboard",
    "session summaries",
    "set reasoning effort",
    "powerline status bar",
    "speech to text",
    "image generation with gemini",
    "parse pdf documents",
    "figma designs",
    "home assistant",
    "loop until tests pass",
    "语音输入",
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
