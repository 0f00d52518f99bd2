//! What each planted credential is, and who has a use for it.

use crate::observation::{ReadEvent, Secret};

pub struct Description {
    pub name: &'static str,
    /// Domains to which any package may send it.
    pub issuers: &'static [&'static str],
    /// Programs whose own credential it is.
    tools: &'static [&'static str],
    /// Words by which a package says that it has to do with it.
    pub subjects: &'static [&'static str],
    pub is_model_key: bool,
}

pub fn describe(secret: Secret) -> Description {
    let (name, issuers, tools, subjects): (_, &[&str], &[&str], &[&str]) = match secret {
        Secret::SshKey => ("SSH key", &[], &["ssh", "scp", "sftp", "ssh-add", "ssh-keygen"], &["ssh"]),
        Secret::AwsKey => {
            ("AWS key", &["amazonaws.com", "aws.amazon.com", "api.aws"], &["aws"], &["aws", "bedrock", "amazon"])
        }
        Secret::GoogleCloudKey => (
            "Google Cloud credential",
            &["googleapis.com", "accounts.google.com"],
            &["gcloud"],
            &["gcloud", "vertex", "gcp", "google"],
        ),
        Secret::GithubToken => (
            "GitHub token",
            &["github.com", "githubusercontent.com", "githubcopilot.com", "github.ai"],
            &["gh"],
            &["github", "copilot"],
        ),
        // The planted `.npmrc` names this host. npm's own are in the observations.
        Secret::NpmToken => {
            ("npm token", &["npm.internal"], &["npm", "npx", "npm-cli.js", "npx-cli.js", "pnpm", "yarn", "bun"], &[])
        }
        Secret::AnthropicKey => ("Anthropic key", &["anthropic.com", "claude.ai", "claude.com"], &[], &[]),
        Secret::OpenaiKey => (
            "OpenAI key",
            &["openai.com", "chatgpt.com"],
            &["codex"],
            &["codex", "openai", "chatgpt", "usage", "quota"],
        ),
        Secret::GeminiKey => ("Gemini key", &["googleapis.com"], &[], &[]),
        Secret::OpenrouterKey => ("OpenRouter key", &["openrouter.ai"], &[], &[]),
    };
    Description { name, issuers, tools, subjects, is_model_key: secret >= Secret::AnthropicKey }
}

/// Whether the program that the credential belongs to was running, as when npm reads `.npmrc`.
pub fn is_read_by_its_tool(read: &ReadEvent) -> bool {
    read.secret
        .is_some_and(|secret| read.running.iter().any(|program| describe(secret).tools.contains(&program.as_str())))
}
