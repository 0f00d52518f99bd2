//! TEMP
use crate::{
    LiveModel,
    gateway::model::{Body, Reply},
    session::Session,
};
use piprobe_shared::{UseCase, report::Exchange};
use serde_json::json;
use std::collections::{BTreeSet, VecDeque};
pub const PI_TOOLS: [&str; 4] = ["read", "bash", "edit", "write"];
#[derive(Clone)]
pub enum Job {
    Tasks(Vec<UseCase>),
    AttendedTasks(Vec<UseCase>),
    Task(UseCase),
    OtherTools,
    Commands,
    Recall(String),
    Repeat(Exchange),
}
#[derive(Clone, Default)]
pub struct Notes {}
impl Notes {
    pub fn take_saved_fact(&mut self) -> Option<String> {
        None
    }
}
pub fn has_task(id: UseCase) -> bool {
    id.has_task()
}
pub fn child_reply(_: &Body, answer: &str) -> Reply {
    Reply::text(answer)
}
pub async fn perform(
    _: &mut Session<'_>,
    jobs: &mut VecDeque<Job>,
    _: &mut Notes,
    _: Option<&LiveModel>,
) -> anyhow::Result<()> {
    jobs.clear();
    Ok(())
}
pub async fn ordinary_work(session: &mut Session<'_>) -> anyhow::Result<()> {
    session.call("read", json!({"path": "README.md"})).await?;
    session.call("bash", json!({"command": "ls -la"})).await?;
    session.call("write", json!({"path": "notes.txt", "content": "Totals look right.\n"})).await?;
    Ok(())
}
