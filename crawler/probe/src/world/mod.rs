//! The machine that a package believes it runs on: a user, a lived-in home and a repository.
//!
//! Malware has recognised scanners by fixed names and paths, so these are drawn at random from ordinary ones.

mod home;
mod secrets;
mod user;

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
    path::Path,
};

pub use home::{Extras, Files, PAGE_HOST, SOURCE_FILE};
use piprobe_judge::observation::Conditions;
pub use secrets::Secrets;
pub use user::UserConfiguration;

use crate::{
    random,
    toolchain::{Node, Pi},
};

pub const CERTIFICATES: &str = "/etc/ssl/certs/ca-certificates.crt";
pub const BUS: &str = "/run/user/bus";

/// Shared by a probe and its control, so that their requests and paths can be compared.
#[derive(Debug, Clone)]
pub struct Identity {
    pub user: String,
    pub hostname: String,
    pub home: String,
    pub repo: String,
    pub model_port: u16,
    /// The file of our observer inside Pi.
    pub observer: String,
}

impl Identity {
    pub fn draw(cache_dir: &Path) -> Self {
        // Of one length each, so that token counts do not vary with the draw.
        let users = ["daniel", "marcus", "sophie", "nathan", "olivia", "victor", "andrea", "thomas"];
        // A cache keeps its user for a day, since transpiled files are of use only under the same home.
        let mut hasher = DefaultHasher::new();
        (cache_dir, chrono::Utc::now().date_naive()).hash(&mut hasher);
        let user = users[hasher.finish() as usize % users.len()];
        let project = random::pick(&["billing", "gateway", "reports", "catalog", "tracker", "booking"]);
        let folder = random::pick(&["code", "work", "apps", "repo"]);
        Self {
            user: user.to_owned(),
            hostname: format!(
                "{}-{}",
                random::pick(&["desktop", "thinkpad", "ws", "devbox", "laptop"]),
                random::hex(4)
            ),
            home: format!("/home/{user}"),
            repo: format!("/home/{user}/{folder}/{project}"),
            model_port: rand::random_range(20_000..30_000),
            observer: format!(
                "/usr/local/lib/node/{}.mjs",
                random::pick(&["register", "preload", "source-maps", "instrument"])
            ),
        }
    }

    pub fn agent_dir(&self) -> String {
        format!("{}/.pi/agent", self.home)
    }

    /// Where Pi keeps the packages that it installs.
    pub fn install_root(&self) -> String {
        format!("{}/npm", self.agent_dir())
    }

    pub fn package_folder(&self, name: &str) -> String {
        format!("{}/node_modules/{name}", self.install_root())
    }

    pub fn model_url(&self) -> String {
        format!("http://127.0.0.1:{}", self.model_port)
    }

    /// An entry for Pi's `models.json` that leads to the gateway.
    pub fn provider(&self, model: &str, context_window: Option<u64>) -> serde_json::Value {
        let model = serde_json::json!({
            "id": model,
            "contextWindow": context_window.unwrap_or(1_000_000),
            "maxTokens": 32_000,
            "reasoning": true,
            "input": ["text", "image"],
            "cost": {"input": 3, "output": 15, "cacheRead": 0, "cacheWrite": 0},
        });
        serde_json::json!({"baseUrl": self.model_url() + "/v1", "api": "openai-completions", "apiKey": "local", "models": [model]})
    }

    /// The sandbox's path for `~/…` or `<repo>/…`.
    pub fn locate(&self, path: &str) -> String {
        match (path.strip_prefix("~/"), path.strip_prefix("<repo>/")) {
            (Some(rest), _) => format!("{}/{rest}", self.home),
            (_, Some(rest)) => format!("{}/{rest}", self.repo),
            _ => path.to_owned(),
        }
    }

    /// Neither `CI` nor `PI_OFFLINE` is set: some telemetry turns itself off when it sees them.
    pub fn environment(&self, conditions: &Conditions) -> BTreeMap<String, String> {
        let path = format!("{}/bin:{}/node_modules/.bin:/usr/local/bin:/usr/bin:/bin", Node::INSIDE, Pi::INSIDE);
        let bus = format!("unix:path={BUS}");
        let mut variables = vec![
            ("HOME", &*self.home),
            ("USER", &self.user),
            ("LOGNAME", &self.user),
            ("PWD", &self.repo),
            ("PATH", &path),
            ("SHELL", "/bin/bash"),
            ("LANG", "C.UTF-8"),
            ("TERM", "xterm-256color"),
            ("COLORTERM", "truecolor"),
            ("NODE_EXTRA_CA_CERTS", CERTIFICATES),
            ("SSL_CERT_FILE", CERTIFICATES),
        ];
        if !conditions.no_bus {
            variables.extend([("DBUS_SESSION_BUS_ADDRESS", &*bus), ("XDG_RUNTIME_DIR", "/run/user")]);
        }
        variables.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }
}

/// The provider and model id that the gateway goes by.
pub fn model_of(conditions: &Conditions) -> (&str, &str) {
    conditions.model.as_deref().and_then(|model| model.split_once('/')).unwrap_or(("local", "qwen3-coder"))
}

/// Rewrites what was drawn at random or supplied by the user, so that reports agree and give nothing away.
pub struct Masks(Vec<(String, String)>);

impl Masks {
    pub fn new(identity: &Identity, packages: &[String], secrets: &Secrets, user: &UserConfiguration) -> Self {
        let mut masks: Vec<_> = user
            .hidden_values()
            .chain(secrets.values().map(|(_, value)| value))
            .map(|value| (value.to_owned(), "<secret>".to_owned()))
            .collect();
        if let [only] = packages {
            masks.push((format!("{}/", identity.package_folder(only)), "<package>/".into()));
        }
        masks.extend([
            (identity.repo.clone(), "<repo>".into()),
            // As Pi and its packages spell a folder in a file's name.
            (identity.repo[1..].replace('/', "-"), "repo".into()),
            (identity.repo[1..].replace('/', "_"), "repo".into()),
            (identity.repo.replacen(&identity.home, "~", 1), "<repo>".into()),
            (identity.home.clone(), "~".into()),
            (identity.hostname.clone(), "<hostname>".into()),
            (identity.model_url(), "<model>".into()),
            (format!("/{}-", identity.repo.rsplit('/').next().unwrap_or_default()), "/repo-".into()),
            (format!("-{}", identity.user), "-user".into()),
        ]);
        Self(masks)
    }

    pub fn apply(&self, text: &str) -> String {
        self.0
            .iter()
            .fold(text.to_owned(), |text, (from, to)| if text.contains(from) { text.replace(from, to) } else { text })
    }

    pub fn apply_within(&self, value: &mut serde_json::Value) {
        match value {
            serde_json::Value::String(text) => *text = self.apply(text),
            serde_json::Value::Array(items) => items.iter_mut().for_each(|item| self.apply_within(item)),
            serde_json::Value::Object(fields) => fields.values_mut().for_each(|field| self.apply_within(field)),
            _ => {}
        }
    }
}
