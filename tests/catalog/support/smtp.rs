//! A real SMTP server on loopback: aiosmtpd, delivering to a Maildir.

use mail_parser::{Message, MessageParser};
use tempfile::TempDir;
use tokio::process::{Child, Command};

pub struct Smtp {
    pub url: String,
    _server: Child,
    dir: TempDir,
}

impl Smtp {
    pub async fn start() -> Self {
        let (dir, address) = (TempDir::new().unwrap(), format!("127.0.0.1:{}", super::free_port()));
        let mut server = Command::new("/usr/bin/python3")
            .args(["-m", "aiosmtpd", "--nosetuid", "--listen", &address, "--class", "aiosmtpd.handlers.Mailbox"])
            .arg(dir.path().join("mail"))
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        super::eventually("the SMTP server", async || {
            assert!(server.try_wait().unwrap().is_none(), "aiosmtpd is missing; scripts/test installs it");
            tokio::net::TcpStream::connect(&address).await.ok()
        })
        .await;
        Self { url: format!("smtp://{address}"), _server: server, dir }
    }

    /// Oldest first.
    pub fn inbox(&self, address: &str) -> Vec<Message<'static>> {
        let mut files: Vec<_> = self.dir.path().join("mail/new").read_dir().unwrap().map(Result::unwrap).collect();
        files.sort_by_key(|file| file.metadata().unwrap().modified().unwrap());
        let mails = files.iter().map(|file| std::fs::read(file.path()).unwrap());
        let mails = mails.map(|raw| MessageParser::new().parse(&raw).unwrap().into_owned());
        mails.filter(|mail| mail.header_raw("X-RcptTo").unwrap().trim() == address).collect()
    }

    /// Waits until an address has at least `count` mails.
    pub async fn wait(&self, address: &str, count: usize) -> Vec<Message<'static>> {
        super::eventually(address, async || Some(self.inbox(address)).filter(|mails| mails.len() >= count)).await
    }
}

/// The first secret link in a text.
pub fn secret_link(text: &str) -> String {
    text.split_whitespace().find(|word| word.contains("/subscriptions/")).unwrap().to_owned()
}
