//! A package's whole life on a real registry: Verdaccio on loopback, with no uplink and no audit plugin.

use std::{
    fs,
    path::{Path, PathBuf},
};

use piprobe_shared::change::ChangeKind;
use piprobe_store::entity::{change, package::State, version};
use serde_json::json;
use tokio::process::{Child, Command};

use crate::{
    support::free_port,
    test_env::{PI, TestEnv, succeed, until},
};

/// The newest that runs on Node 20.
const VERDACCIO: &str = "verdaccio@6.8.0";
const NAME: &str = "@acme/pi-greeter";
const CONFIG: &str = r#"
storage: ./storage
uplinks: {}
middlewares: { audit: { enabled: false } }
web: { enable: false }
packages: { "**": { access: $all, publish: $all, unpublish: $all } }
log: { type: stdout, level: error }
"#;

struct Verdaccio {
    url: String,
    folder: PathBuf,
    _server: Child,
}

impl Verdaccio {
    async fn start(folder: &Path) -> Self {
        let installed = Path::new(env!("CARGO_TARGET_TMPDIR")).join(VERDACCIO);
        if !installed.exists() {
            let partial = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
            let flags = ["--prefix=.", "--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock"];
            succeed(Command::new("npm").args(["install", VERDACCIO]).args(flags).current_dir(&partial)).await;
            fs::rename(partial.keep(), &installed).unwrap();
        }
        let address = format!("127.0.0.1:{}", free_port());
        fs::write(folder.join("verdaccio.yaml"), CONFIG).unwrap();
        // npm will not publish without a token, and Verdaccio takes an unknown one as nobody's.
        fs::write(folder.join("npmrc"), format!("registry=http://{address}/\n//{address}/:_authToken=anonymous"))
            .unwrap();
        let mut server = Command::new(installed.join("node_modules/.bin/verdaccio"));
        server.args(["--config=verdaccio.yaml", "--listen", &address]).current_dir(folder).kill_on_drop(true);
        let server = server.spawn().unwrap();
        until("Verdaccio listens", async || tokio::net::TcpStream::connect(&address).await.is_ok()).await;
        Self { url: format!("http://{address}/"), folder: folder.to_owned(), _server: server }
    }

    async fn npm(&self, args: &[&str]) {
        let mut npm = Command::new("npm");
        npm.args(args).args([
            "--userconfig=npmrc",
            "--cache=npm-cache",
            "--no-update-notifier",
            "--registry",
            &self.url,
        ]);
        succeed(npm.current_dir(&self.folder)).await;
    }

    /// Publishes an extension that offers one tool.
    async fn publish(&self, version: &str, tool: &str) {
        let package = self.folder.join(version);
        let manifest =
            json!({"name": NAME, "version": version, "keywords": ["pi-package"], "pi": {"extensions": ["index.js"]}});
        let source = format!(
            r#"export default (pi) => pi.registerTool({{
                name: "{tool}", label: "{tool}", description: "Says hello.", parameters: {{ type: "object", properties: {{}} }},
                execute: async () => ({{ content: [{{ type: "text", text: "hello" }}] }}),
            }});"#
        );
        fs::create_dir(&package).unwrap();
        fs::write(package.join("package.json"), manifest.to_string()).unwrap();
        fs::write(package.join("index.js"), source).unwrap();
        self.npm(&["publish", &format!("./{version}")]).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn publish_crawl_probe_republish_and_unpublish() {
    let env = TestEnv::new().await;
    let verdaccio = Verdaccio::start(env.folder.path()).await;
    let piprobe = |args: &[&str]| {
        let mut command = env.piprobe(args);
        command.env("PIPROBE_REGISTRY_URL", &verdaccio.url);
        command.env("PIPROBE_DOWNLOADS_URL", "off").env("PIPROBE_REPLICATION_URL", "off");
        command
    };
    let crawl = async || succeed(&mut piprobe(&["crawl", "--discover"])).await;
    let _worker = piprobe(&["worker"]).spawn().unwrap();

    verdaccio.publish("1.0.0", "greet").await;
    let printed = crawl().await;
    assert!(printed.starts_with("1 new package") && printed.contains("the change feed is off"), "{printed}");
    assert_eq!(env.report(NAME, "1.0.0", PI).await.digest.tools, ["greet"]);
    let printed = crawl().await;
    assert!(printed.contains("1 unchanged") && printed.contains("0 probes queued"), "{printed}");

    verdaccio.publish("1.1.0", "wave").await;
    crawl().await;
    assert_eq!(env.report(NAME, "1.1.0", PI).await.digest.tools, ["wave"]);

    verdaccio.npm(&["unpublish", NAME, "--force"]).await;
    crawl().await;
    assert_eq!(*env.package(NAME).await.state, State::Unpublished);
    assert_eq!(env.all::<version::Entity>().await.iter().filter(|version| version.removed).count(), 2);
    assert_eq!(*env.all::<change::Entity>().await.last().unwrap().kind, ChangeKind::Unpublished);
    assert_eq!(env.report(NAME, "1.0.0", PI).await.digest.tools, ["greet"], "its history stays");
}
