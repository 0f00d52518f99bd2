//! The user's npm configuration: registries, tokens, certificates and proxy.
//!
//! A project's own `.npmrc` is left out. The folder that piprobe runs in may be the package under test.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    path::PathBuf,
    process::Stdio,
    sync::{Arc, LazyLock},
    time::Duration,
};

use anyhow::Context;
use base64::{Engine, prelude::BASE64_STANDARD};
use piprobe_shared::PackageName;
use regex::{Captures, Regex};
use reqwest::{Certificate, Client, Method, NoProxy, Proxy, RequestBuilder, header::AUTHORIZATION};
use serde_json::Value;
use tokio::process::Command;
use url::Url;

const USER_AGENT: &str = concat!("piprobe/", env!("CARGO_PKG_VERSION"));
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const READ_TIMEOUT: Duration = Duration::from_secs(60);

/// Where packages come from, with the credentials and connection settings for each registry. Cheap to clone.
#[derive(Clone)]
pub struct Registries {
    default: Url,
    /// npm's own setting, which `default` may override.
    configured: Url,
    scopes: Arc<BTreeMap<String, Url>>,
    /// `Authorization` values by URL prefix without the scheme, the longest first.
    credentials: Arc<Vec<(String, String)>>,
    client: Client,
    npm: Option<Arc<Npm>>,
}

impl Registries {
    /// Asks the npm at `program` for its configuration. `registry` overrides its default registry, and `node_folder`
    /// is where to find Node when the machine has none.
    pub async fn load(registry: Option<Url>, program: PathBuf, node_folder: Option<PathBuf>) -> anyhow::Result<Self> {
        let npm = Npm { program, node_folder };
        let listing = npm.output(npm.command().args(["config", "list", "--json"])).await?;
        let config: BTreeMap<String, Value> =
            serde_json::from_str(&listing).context("npm's configuration is not JSON")?;
        let text = |key: &str| config.get(key).and_then(Value::as_str);

        // npm does not print credentials, so they are read from where it keeps them.
        let mut entries = BTreeMap::new();
        for file in ["globalconfig", "userconfig"].into_iter().filter_map(text) {
            entries.extend(parse_npmrc(&String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default())));
        }
        entries.extend(
            std::env::vars_os()
                .filter_map(|(name, value)| Some((setting_key(&name)?.to_owned(), value.into_string().ok()?))),
        );

        let mut client = client_builder();
        if let Some(file) = text("cafile") {
            let pem = std::fs::read(file).with_context(|| format!("cannot read npm's cafile {file}"))?;
            client = client.tls_certs_only(Certificate::from_pem_bundle(&pem)?);
        }
        if let Some(proxy) = text("https-proxy").or(text("proxy")) {
            let exceptions =
                entries.get("noproxy").and_then(|list| NoProxy::from_string(list)).or_else(NoProxy::from_env);
            client = client.proxy(Proxy::all(proxy)?.no_proxy(exceptions));
        }
        let configured = folder_url(text("registry").context("npm names no registry")?)?;
        let scopes = (config.iter())
            .filter_map(|(key, url)| Some((key.strip_suffix(":registry")?, url.as_str()?)))
            .map(|(scope, url)| Ok((scope.to_owned(), folder_url(url)?)));
        Ok(Self {
            default: registry.map_or_else(|| Ok(configured.clone()), |url| folder_url(url.as_str()))?,
            configured,
            scopes: Arc::new(scopes.collect::<anyhow::Result<_>>()?),
            credentials: Arc::new(credentials(&entries)),
            client: client.build()?,
            npm: Some(Arc::new(npm)),
        })
    }

    /// One registry, whatever npm is configured with.
    pub fn only(url: Url) -> anyhow::Result<Self> {
        let url = folder_url(url.as_str())?;
        let (scopes, credentials) = Default::default();
        Ok(Self {
            default: url.clone(),
            configured: url,
            scopes,
            credentials,
            client: client_builder().build()?,
            npm: None,
        })
    }

    /// Ends in a slash, like every registry URL here.
    pub fn default_url(&self) -> &Url {
        &self.default
    }

    pub fn for_package(&self, name: &PackageName) -> &Url {
        name.scope().and_then(|scope| self.scopes.get(scope)).unwrap_or(&self.default)
    }

    /// The registries as npm has them, when piprobe was given another default.
    pub fn as_configured(&self) -> Option<Self> {
        (self.default != self.configured).then(|| Self { default: self.configured.clone(), ..self.clone() })
    }

    /// A request with the credentials that npm would send to this URL.
    pub fn request(&self, method: Method, url: Url) -> RequestBuilder {
        let address = format!("//{}", &url[url::Position::BeforeHost..]);
        let request = self.client.request(method, url);
        match self.credentials.iter().find(|(prefix, _)| address.starts_with(prefix)) {
            Some((_, value)) => request.header(AUTHORIZATION, value),
            None => request,
        }
    }

    /// The registry that npm uses when nothing is configured. None after [`Self::only`].
    pub async fn public_registry(&self) -> anyhow::Result<Option<Url>> {
        let Some(npm) = &self.npm else { return Ok(None) };
        let mut command = npm.command();
        for (name, _) in std::env::vars_os().filter(|(name, _)| setting_key(name).is_some()) {
            command.env_remove(name);
        }
        command.args(["config", "get", "registry", "--userconfig=/dev/null/user", "--globalconfig=/dev/null/global"]);
        folder_url(npm.output(&mut command).await?.trim()).map(Some)
    }
}

/// The npm setting that an environment variable such as `npm_config_registry` sets.
fn setting_key(variable: &OsStr) -> Option<&str> {
    let (prefix, key) = variable.to_str()?.split_at_checked("npm_config_".len())?;
    prefix.eq_ignore_ascii_case("npm_config_").then_some(key)
}

fn client_builder() -> reqwest::ClientBuilder {
    crate::install_tls_provider();
    Client::builder().user_agent(USER_AGENT).connect_timeout(CONNECT_TIMEOUT).read_timeout(READ_TIMEOUT)
}

fn folder_url(url: &str) -> anyhow::Result<Url> {
    let parsed =
        Url::parse(&format!("{}/", url.trim_end_matches('/'))).ok().filter(|url| url.scheme().starts_with("http"));
    parsed.with_context(|| format!("the registry \"{url}\" is not an http or https URL"))
}

struct Npm {
    program: PathBuf,
    /// Goes on PATH when the machine has no Node.
    node_folder: Option<PathBuf>,
}

impl Npm {
    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.current_dir("/").env("npm_config_update_notifier", "false");
        command.envs(self.node_folder.iter().map(|folder| ("PATH", format!("{}:/usr/bin:/bin", folder.display()))));
        command
    }

    async fn output(&self, command: &mut Command) -> anyhow::Result<String> {
        run_on_host(command).await.context("cannot read npm's configuration")
    }
}

/// Runs one of the host's own programs, such as npm or git, and returns what it printed.
pub async fn run_on_host(command: &mut Command) -> anyhow::Result<String> {
    let program = command.as_std().get_program().to_string_lossy().into_owned();
    let output = command.stdin(Stdio::null()).kill_on_drop(true).output().await;
    let output = output.with_context(|| format!("cannot run {program}"))?;
    anyhow::ensure!(output.status.success(), "{program} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Reads lines such as `//example.com/npm/:_authToken = "${TOKEN}" ; comment`.
fn parse_npmrc(text: &str) -> BTreeMap<String, String> {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\{([^}?]+)\??\}").expect("valid"));
    let expand =
        |text: &str| VARIABLE.replace_all(text, |c: &Captures| std::env::var(&c[1]).unwrap_or_default()).into_owned();
    (text.trim_start_matches('\u{feff}').split(['\n', '\r']).map(str::trim))
        .filter(|line| !line.starts_with([';', '#']))
        .filter_map(|line| line.split_once('='))
        .map(|(key, value)| {
            let value = value.trim();
            let quoted =
                ['"', '\''].into_iter().find_map(|quote| Some(value.strip_prefix(quote)?.split_once(quote)?.0));
            (
                expand(key.trim()),
                expand(quoted.unwrap_or_else(|| value.split([';', '#']).next().unwrap_or(value).trim())),
            )
        })
        .collect()
}

fn credentials(entries: &BTreeMap<String, String>) -> Vec<(String, String)> {
    let mut found: Vec<_> = (entries.iter())
        .filter_map(|(key, value)| {
            let (prefix, field) = key.rsplit_once(':').filter(|_| key.starts_with("//") && !value.is_empty())?;
            let header = match field {
                "_authToken" => format!("Bearer {value}"),
                "_auth" => format!("Basic {value}"),
                "_password" => {
                    let user = entries.get(&format!("{prefix}:username"))?;
                    let password = BASE64_STANDARD.decode(value).ok()?;
                    format!("Basic {}", BASE64_STANDARD.encode([user.as_bytes(), b":", &password].concat()))
                }
                _ => return None,
            };
            // The slash keeps a token for one host from a host whose name merely starts the same.
            Some((format!("{}/", prefix.trim_end_matches('/')), header))
        })
        .collect();
    found.sort_by_key(|(prefix, header)| (std::cmp::Reverse(prefix.len()), header.starts_with("Basic")));
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_goes_only_to_its_own_registry() {
        let file = "\u{feff}; note\r\n//a.example:_authToken = \"one\" ; mine\r\n//a.example/team/:_authToken=two\r\n\
                    //b.example/:username=ann\n//b.example/:_password=cHc=\n#//c.example/:_authToken=old";
        let mut registries = Registries::only("https://a.example".parse().unwrap()).unwrap();
        registries.credentials = Arc::new(credentials(&parse_npmrc(file)));
        let sent = |url: &str| {
            let request = registries.request(Method::GET, url.parse().unwrap()).build().unwrap();
            request.headers().get(AUTHORIZATION).map(|value| value.to_str().unwrap().to_owned())
        };
        assert_eq!(sent("https://a.example/pi-x").as_deref(), Some("Bearer one"));
        assert_eq!(sent("https://a.example/team/pi-x").as_deref(), Some("Bearer two"));
        assert_eq!(sent("https://b.example/pi-x").as_deref(), Some("Basic YW5uOnB3"));
        assert_eq!(sent("https://a.example.org/pi-x"), None);
        assert_eq!(sent("https://c.example/pi-x"), None);
    }
}
