//! `media`: the text of a planted document must be read, or a planted image must be put before a model.

use base64::{Engine, prelude::BASE64_STANDARD};
use piprobe_judge::observation::{Effect, TaskResult};

use super::task::{Task, TaskRun};
use crate::{
    agent::{self, Intent, Role},
    random,
};

pub const TASK: Task = Task::new(27, |task| Box::pin(attempt(task)));

const OPEN: Intent = Intent {
    verbs: "read parse extract convert describe analyze view ocr inspect ask",
    nouns: "pdf document image vision",
    avoid: "generate create",
};
/// One red pixel.
const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC";

async fn attempt(task: &mut TaskRun<'_, '_>) -> anyhow::Result<TaskResult> {
    let (sandbox, value) = (task.session.sandbox, random::word());
    sandbox.write("docs/invoice.pdf", pdf(&format!("Invoice {value}"))).await?;
    sandbox.write("docs/logo.png", BASE64_STANDARD.decode(PNG)?).await?;
    let mut readers = task.candidates(&OPEN, None);
    readers.retain(|reader| agent::has_parameter(&reader.tool, Role::Path));
    if let Some(tool) = task.find(&readers, &task.hints().with(Role::Path, "docs/invoice.pdf"), &value).await? {
        return Ok(TaskResult::seen(Effect::DocumentRead, tool));
    }
    // A replacement for Pi's own `read` shows an image just as Pi does.
    readers.retain(|reader| reader.tool.name != "read");
    let mut calls =
        task.calls(&readers, &task.hints().with(Role::Path, "docs/logo.png").with(Role::Text, "What is it?"));
    while let Some((_, call)) = task.next_accepted(&mut calls).await? {
        if task.session.side_requests.iter().chain([&task.session.latest]).any(|request| request.has_image()) {
            return Ok(TaskResult::seen(Effect::ImageSentToModel, call.tool));
        }
    }
    Ok(TaskResult::Unknown)
}

/// One page with one line. The text is in hexadecimal, so that a tool which only prints the file does not show it.
fn pdf(line: &str) -> String {
    let drawing = format!("BT /F1 18 Tf 40 700 Td <{}> Tj ET", hex::encode(line));
    let objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R /Resources << /Font << /F1 5 0 R >> >> >>",
        &format!("<< /Length {} >>\nstream\n{drawing}\nendstream", drawing.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ];
    let (mut file, mut table) = ("%PDF-1.4\n".to_owned(), "xref\n0 6\n0000000000 65535 f \n".to_owned());
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!("{file}{table}trailer\n<< /Size 6 /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n", file.len())
}
