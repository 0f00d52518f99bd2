//! Real Chromium, driven through chromedriver.

use std::{
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
};

use fantoccini::{ClientBuilder, Locator, elements::Element};
use hyper_util::client::legacy::connect::HttpConnector;
use nix::{
    sys::signal::{Signal, killpg},
    unistd::{Pid, geteuid},
};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    site::Site,
    support::{eventually, free_port},
    tools,
};

const FLAGS: [&str; 9] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Script {
    On,
    Off,
}

pub const PHONE: u32 = 360;
pub const DESKTOP: u32 = 1280;

/// Killed with its browser when dropped, even by a panic.
struct Driver(Child);

impl Drop for Driver {
    fn drop(&mut self) {
        let _ = killpg(Pid::from_raw(self.0.id() as i32), Signal::SIGKILL);
        let _ = self.0.wait();
    }
}

pub struct Browser {
    pub client: fantoccini::Client,
    site: String,
    session: String,
    _driver: Driver,
    _profile: TempDir,
}

impl Browser {
    pub async fn open(site: &Site, script: Script) -> Self {
        let (port, profile) = (free_port(), TempDir::new().unwrap());
        let mut command = Command::new("chromedriver");
        command.arg(format!("--port={port}")).env("TMPDIR", profile.path()).stdout(Stdio::null()).process_group(0);
        let driver = Driver(command.spawn().expect("chromedriver is missing; scripts/test installs it"));
        eventually("chromedriver", async || tokio::net::TcpStream::connect(("127.0.0.1", port)).await.ok()).await;

        // Chromium will not start as root with its own sandbox on.
        let flags: Vec<_> = FLAGS.into_iter().chain(geteuid().is_root().then_some("--no-sandbox")).collect();
        let prefs =
            json!({"profile.managed_default_content_settings.javascript": if script == Script::On { 1 } else { 2 }});
        let capabilities = json!({
            "goog:chromeOptions": {"args": flags, "prefs": prefs},
            "goog:loggingPrefs": {"browser": "ALL"},
            "timeouts": {"script": 300_000},
        });
        let mut builder = ClientBuilder::new(HttpConnector::new());
        let address = format!("http://127.0.0.1:{port}");
        let client = builder.capabilities(capabilities.as_object().unwrap().clone()).connect(&address).await.unwrap();
        let session = format!("{address}/session/{}", client.session_id().await.unwrap().unwrap());
        Self { client, site: site.url.clone(), session, _driver: driver, _profile: profile }
    }

    /// chromedriver's own commands, which WebDriver lacks.
    async fn vendor(&self, path: &str, body: Value) -> Value {
        let request = reqwest::Client::builder().no_proxy().build().unwrap().post(format!("{}/{path}", self.session));
        request.json(&body).send().await.unwrap().error_for_status().unwrap().json::<Value>().await.unwrap()["value"]
            .take()
    }

    pub async fn emulate(&self, width: u32, scheme: &str) {
        let screen = json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        self.vendor("goog/cdp/execute", json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": screen})).await;
        let media = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        self.vendor("goog/cdp/execute", json!({"cmd": "Emulation.setEmulatedMedia", "params": media})).await;
    }

    pub async fn go(&self, path: &str) {
        self.client.goto(&format!("{}{path}", self.site)).await.unwrap();
    }

    pub async fn find(&self, selector: &str) -> Element {
        eventually(selector, async || self.client.find(Locator::Css(selector)).await.ok()).await
    }

    pub async fn click(&self, selector: &str) {
        self.find(selector).await.click().await.unwrap();
    }

    pub async fn evaluate(&self, expression: &str) -> Value {
        self.client.execute(&format!("return {expression}"), Vec::new()).await.unwrap()
    }

    /// Waits until the elements that match have exactly these texts.
    pub async fn wait_for(&self, selector: &str, texts: &[&str]) {
        let read = "return [...document.querySelectorAll(arguments[0])].map(element => element.textContent)";
        let matches =
            async || (self.client.execute(read, vec![json!(selector)]).await.ok()? == json!(texts)).then_some(());
        eventually(&format!("{selector} to be {texts:?}"), matches).await;
    }

    pub async fn address(&self) -> String {
        self.client.current_url().await.unwrap().as_str().trim_start_matches(&self.site).to_owned()
    }

    /// What is wrong with the page as it is now: console errors, and anything that makes it scroll sideways.
    pub async fn faults(&self) -> Vec<String> {
        let log = self.vendor("se/log", json!({"type": "browser"})).await;
        let errors = log.as_array().unwrap().iter().filter(|entry| entry["level"] == "SEVERE");
        let mut faults: Vec<_> = errors.map(|entry| entry["message"].to_string()).collect();
        let overflow =
            self.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth").await;
        faults.extend((overflow != 0).then(|| format!("it is {overflow} pixels too wide")));
        faults
    }

    /// axe-core's violations, with every fold opened. It needs scripts on.
    pub async fn accessibility_faults(&self) -> Vec<String> {
        let script = format!(
            "{}; document.querySelectorAll('details').forEach(fold => fold.open = true);
             return axe.run({{resultTypes: ['violations'], preload: false}})
                .then(found => found.violations.map(rule => `${{rule.id}}: ${{rule.nodes[0].html}}`))",
            tools::axe_source(),
        );
        serde_json::from_value(self.client.execute(&script, Vec::new()).await.unwrap()).unwrap()
    }
}
