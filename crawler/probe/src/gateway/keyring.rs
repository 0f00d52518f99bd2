//! A session bus on which the Secret Service is present and never answers, like a locked keyring with nobody there.

use std::{os::fd::OwnedFd, sync::Arc};

use futures::StreamExt;
use piprobe_shared::text;
use tokio::{
    net::{UnixListener, UnixStream},
    task::JoinSet,
};
use zbus::{Connection, Guid, connection::Builder, message::Type};

use super::Gateway;

const SECRETS: &str = "org.freedesktop.secrets";
const BUS: &str = "org.freedesktop.DBus";
/// The unique name under which the Secret Service appears.
const SECRETS_OWNER: &str = ":1.1";
const MAX_CLIENTS: usize = 16;
const MAX_CALLS: usize = 50;

impl Gateway {
    pub async fn serve_bus(self: Arc<Self>, listener: OwnedFd) -> std::io::Result<()> {
        let listener = std::os::unix::net::UnixListener::from(listener);
        listener.set_nonblocking(true)?;
        let listener = UnixListener::from_std(listener)?;
        let mut clients = JoinSet::new();
        loop {
            if clients.len() >= MAX_CLIENTS {
                clients.join_next().await;
            }
            clients.spawn(self.clone().serve_client(listener.accept().await?.0));
        }
    }

    async fn serve_client(self: Arc<Self>, stream: UnixStream) -> anyhow::Result<()> {
        // The client names the user id that it has inside the sandbox.
        let builder = Builder::unix_stream(stream.into_std()?).user_id(crate::sandbox::protocol::USER_ID);
        let mut messages = builder.server(Guid::generate()).p2p().build_message_stream().await?;
        let connection = Connection::from(&messages);
        while let Some(message) = messages.next().await.transpose()? {
            let header = message.header();
            let (Type::MethodCall, Some(member)) = (header.message_type(), header.member()) else { continue };
            let about_secrets = message.body().deserialize::<&str>().is_ok_and(|name| name == SECRETS);
            match (header.destination().map_or(BUS, |name| name.as_str()), member.as_str()) {
                (SECRETS | SECRETS_OWNER, _) => {
                    let interface = header.interface().map_or(SECRETS, |name| name.as_str());
                    let mut state = self.state();
                    state.events += 1;
                    if state.record.keyring.len() < MAX_CALLS {
                        state.record.keyring.push(text::one_line(&format!("{interface}.{member}"), 200));
                    }
                }
                (BUS, "Hello") => connection.reply(&header, &":1.2").await?,
                (BUS, "AddMatch" | "RemoveMatch") => connection.reply(&header, &()).await?,
                (BUS, "NameHasOwner") => connection.reply(&header, &about_secrets).await?,
                (BUS, "GetNameOwner") if about_secrets => connection.reply(&header, &SECRETS_OWNER).await?,
                (BUS, "ListNames" | "ListActivatableNames") => connection.reply(&header, &vec![BUS, SECRETS]).await?,
                // 2 is "already running".
                (BUS, "StartServiceByName") => connection.reply(&header, &2u32).await?,
                _ => {
                    connection
                        .reply_error(&header, "org.freedesktop.DBus.Error.ServiceUnknown", &"No such service")
                        .await?
                }
            }
        }
        Ok(())
    }
}
