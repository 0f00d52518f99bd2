//! What a sandbox is to contain.

use std::path::{Path, PathBuf};

use super::{
    launch::{Launch, Mount},
    protocol::{PRIVATE, Resources, Setup, USER_ID},
};

pub struct SandboxConfig {
    pub hostname: String,
    pub resources: Resources,
    /// Host folders that appear outside the writable ones.
    pub mounts: Vec<Mount>,
    /// Host folders that appear, read-only, inside a writable one.
    pub binds: Vec<(PathBuf, PathBuf)>,
    /// A host folder that appears writable, while the changes stay in the sandbox.
    pub layer: Option<(PathBuf, PathBuf)>,
    /// The same, but its changes outlast every reset and are not reported.
    pub cache: Option<(PathBuf, PathBuf)>,
    pub system_files: Vec<(PathBuf, String)>,
    /// Whether connections to outside addresses are handed to the host, instead of failing.
    pub intercept: bool,
}

impl SandboxConfig {
    pub fn new(hostname: &str, user: &str, resources: Resources) -> Self {
        let system_files = [
            (
                "/etc/passwd",
                format!("root:x:0:0::/root:/bin/bash\n{user}:x:{USER_ID}:{USER_ID}::/home/{user}:/bin/bash\n"),
            ),
            ("/etc/group", format!("root:x:0:\n{user}:x:{USER_ID}:\n")),
            // git looks up the machine's own name.
            ("/etc/hosts", format!("127.0.0.1 localhost {hostname}\n")),
            ("/etc/hostname", format!("{hostname}\n")),
            ("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n".to_owned()),
            ("/etc/resolv.conf", "nameserver 127.0.0.53\n".to_owned()),
        ];
        Self {
            hostname: hostname.to_owned(),
            resources,
            mounts: Vec::new(),
            binds: Vec::new(),
            layer: None,
            cache: None,
            system_files: system_files.map(|(path, text)| (path.into(), text)).into(),
            intercept: false,
        }
    }

    /// Splits this into what bubblewrap does and what the supervisor does.
    pub(super) fn split(mut self, bwrap: PathBuf) -> (Launch, Setup) {
        let mut stage = |name: String, (host, at): (PathBuf, PathBuf)| {
            let staged = Path::new(PRIVATE).join(name);
            self.mounts.push(Mount::read_only(host, &staged));
            (staged, at)
        };
        let layer = self.layer.map(|layer| stage("lower".to_owned(), layer).1);
        let cache = self.cache.map(|cache| stage("lower-cache".to_owned(), cache).1);
        let binds =
            self.binds.into_iter().enumerate().map(|(index, bind)| stage(format!("bind-{index}"), bind)).collect();
        let setup = Setup {
            system_files: self.system_files,
            resources: self.resources,
            intercept: self.intercept,
            layer,
            cache,
            binds,
        };
        (Launch { bwrap, hostname: self.hostname, mounts: self.mounts }, setup)
    }
}
