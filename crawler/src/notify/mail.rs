//! E-mail through the operator's SMTP server.

use std::time::Duration;

use anyhow::anyhow;
use lettre::{
    AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor,
    message::{
        Mailbox, MultiPart,
        header::{HeaderName, HeaderValue},
    },
    transport::smtp,
};
use piprobe_store::{
    entity::subscription::Channel,
    subscriptions::{DeliveryResult, Notification},
};
use url::Url;

use super::{Sender, mail_body::MailBody, secret_link};

const CONNECTIONS: usize = 8;
const TIMEOUT: Duration = Duration::from_secs(60);

pub struct Mailer {
    transport: AsyncSmtpTransport<Tokio1Executor>,
    from: Mailbox,
    site: Url,
}

impl Mailer {
    /// `site` is the catalog's public address. No error quotes `smtp_url`, which may hold a password.
    pub fn new(smtp_url: &str, from: &str, site: Url) -> anyhow::Result<Self> {
        piprobe_npm::install_tls_provider();
        let from = from.trim().parse().map_err(|_| anyhow!("the sender {from:?} is not an e-mail address"))?;
        let wrong =
            || anyhow!("the SMTP URL must look like smtps://user:password@host or smtp://host:587?tls=required");
        let mut url = Url::parse(smtp_url).map_err(|_| wrong())?;
        // lettre would otherwise send a password in the clear.
        let is_local = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        if url.scheme() == "smtp" && url.password().is_some() && url.query().is_none() && !is_local {
            url.set_query(Some("tls=required"));
        }
        let transport = AsyncSmtpTransport::<Tokio1Executor>::from_url(url.as_str()).map_err(|_| wrong())?;
        Ok(Self { transport: transport.build(), from, site })
    }

    fn message(&self, notification: &Notification) -> anyhow::Result<Message> {
        let body = MailBody::about(notification, &self.site);
        let header = |name, value: &str| HeaderValue::new(HeaderName::new_from_ascii_str(name), value.to_owned());
        let message = Message::builder()
            .from(self.from.clone())
            .to(Mailbox::new(None, notification.subscription.address.parse()?))
            .subject(&body.subject)
            .message_id(Some(format!("<{}@{}>", notification.message_id(), self.from.email.domain())))
            .raw_header(header("Auto-Submitted", "auto-generated"))
            .raw_header(header("List-Unsubscribe", &format!("<{}/unsubscribe>", secret_link(&self.site, notification))))
            .raw_header(header("List-Unsubscribe-Post", "List-Unsubscribe=One-Click"));
        Ok(message.multipart(MultiPart::alternative_plain_html(body.text(), body.html()))?)
    }
}

impl Sender for Mailer {
    const CHANNELS: &[Channel] = &[Channel::Email];

    fn capacity(&self) -> usize {
        CONNECTIONS
    }

    async fn send(&self, notification: &Notification) -> (DeliveryResult, String) {
        let Ok(message) = self.message(notification) else {
            return (DeliveryResult::Gone, "The address cannot be used".to_owned());
        };
        let error = match tokio::time::timeout(TIMEOUT, self.transport.send(message)).await {
            Ok(Ok(_)) => return (DeliveryResult::Delivered, "Accepted by the mail server".to_owned()),
            Ok(Err(error)) => Some(error),
            Err(_) => None,
        };
        // The server's reply may quote the address, so only its code is kept.
        match error.as_ref().and_then(smtp::Error::status).map(u16::from) {
            Some(code @ (450 | 452 | 550..=553)) => {
                (DeliveryResult::Failed { retry_after_secs: None }, format!("SMTP {code}"))
            }
            code => {
                let cause = code.map(|code| format!("SMTP {code}")).or(error.map(|error| error.to_string()));
                tracing::warn!("The mail server takes no mail: {}", cause.as_deref().unwrap_or("no answer in time"));
                (DeliveryResult::OurFault, "The catalog's mail server is not available".to_owned())
            }
        }
    }
}
