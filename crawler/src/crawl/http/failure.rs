//! Why a service gave no usable answer.

use piprobe_shared::text;
use piprobe_store::crawl::Service;
use reqwest::StatusCode;
use url::Url;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error("is off")]
    Off,
    #[error("cannot be reached")]
    Unreachable(String),
    #[error("keeps answering 429 Too Many Requests")]
    Busy,
    #[error("is not offered (it answers {0})")]
    Missing(StatusCode),
    #[error("answers {0}")]
    Status(StatusCode),
    #[error("sent something other than the expected JSON")]
    Garbled,
    #[error("sent a document of more than {0} MB")]
    TooLarge(usize),
    #[error("does not filter by keyword, so it was searched by name")]
    NoQualifiers,
}

impl Cause {
    /// Whether asking again soon could get another answer.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Unreachable(_) | Self::Busy | Self::Garbled => true,
            Self::Status(status) => status.is_server_error() || *status == StatusCode::REQUEST_TIMEOUT,
            Self::Off | Self::Missing(_) | Self::TooLarge(_) | Self::NoQualifiers => false,
        }
    }
}

impl From<reqwest::Error> for Cause {
    fn from(error: reqwest::Error) -> Self {
        if error.is_timeout() {
            return Self::Unreachable("no answer in time".to_owned());
        }
        // The outer errors only repeat the address.
        Self::Unreachable(text::one_line(&anyhow::Error::new(error.without_url()).root_cause().to_string(), 200))
    }
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{cause}")]
pub struct Failure {
    pub cause: Cause,
    origin: Option<String>,
}

impl From<Cause> for Failure {
    fn from(cause: Cause) -> Self {
        Self { cause, origin: None }
    }
}

impl Failure {
    pub fn at(url: &Url, cause: Cause) -> Self {
        Self { cause, origin: Some(url.origin().ascii_serialization()) }
    }

    /// For the site's visitors, who are not told the operator's addresses.
    pub fn public_message(&self, service: Service) -> String {
        format!("{} {}", service.label(), self.cause)
    }

    /// For the operator.
    pub fn message(&self, service: Service) -> String {
        let place = self.origin.as_ref().map(|origin| format!(" at {origin}")).unwrap_or_default();
        let detail = match &self.cause {
            Cause::Unreachable(reason) => format!(": {reason}"),
            Cause::Status(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) if service == Service::Registry => {
                "; check the token in your npm configuration".to_owned()
            }
            _ => String::new(),
        };
        format!("{}{place} {}{detail}", service.label(), self.cause)
    }
}
