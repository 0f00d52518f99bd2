//! Search quality on a catalog of the data file's names and descriptions alone.

use piprobe_store::Store;

use crate::{
    catalog::Material,
    server::{DATABASE, Server},
};

/// Written before any result was seen. Do not tune on them: write others for that.
const JOBS: [&str; 30] = [
    "search the web without an api key",
    "run tasks in parallel with child agents",
    "connect to mcp servers",
    "keep a todo list",
    "stop dangerous shell commands",
    "remember things between sessions",
    "language server diagnostics",
    "run long commands in the background",
    "ask me clarifying questions",
    "plan before editing",
    "undo file changes",
    "use local models with ollama",
    "dark color theme",
    "reduce token usage",
    "review pull requests",
    "control a browser",
    "chat with my agent on telegram",
    "desktop notification when finished",
    "track cost of api calls",
    "name sessions automatically",
    "switch between accounts",
    "show git branch in the footer",
    "voice input",
    "generate images",
    "read pdf files",
    "vim keybindings",
    "manage jira tickets",
    "hide secrets from the model",
    "run on a remote machine over ssh",
    "网页搜索",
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
