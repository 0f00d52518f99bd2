//! Why a service gave no usable answer.

use piprobe_shared::{Service, text};
use reqwest::StatusCode;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error("is off")]
    Off,
    #[error("cannot be reached")]
    Unreachable(String),
    #[error("keeps answering 429 Too Many Requests")]
    RateLimited,
    #[error("is not offered (it answers {0})")]
    Missing(StatusCode),
    #[error("answers {0}")]
    Status(StatusCode),
    #[error("sent something other than the expected JSON")]
    Malformed,
    #[error("sent a document of more than {0} MB")]
    TooLarge(usize),
    #[error("does not filter by keyword, so it was searched by name")]
    NoQualifiers,
}

impl Cause {
    pub(crate) fn timed_out() -> Self {
        Self::Unreachable("no answer in time".to_owned())
    }

    /// Whether asking again soon could get another answer.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Unreachable(_) | Self::RateLimited | Self::Malformed => true,
            Self::Status(status) => status.is_server_error() || *status == StatusCode::REQUEST_TIMEOUT,
            Self::Off | Self::Missing(_) | Self::TooLarge(_) | Self::NoQualifiers => false,
        }
    }
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{cause}")]
pub struct Failure {
    pub cause: Cause,
    pub(crate) origin: Option<String>,
    /// The HTTP library's own words, without the URL.
    detail: Option<String>,
}

impl From<Cause> for Failure {
    fn from(cause: Cause) -> Self {
        Self { cause, origin: None, detail: None }
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let (status, timed_out, error) = (error.status(), error.is_timeout(), anyhow::Error::new(error.without_url()));
        let cause = match status {
            Some(StatusCode::TOO_MANY_REQUESTS) => Cause::RateLimited,
            Some(status @ (StatusCode::METHOD_NOT_ALLOWED | StatusCode::NOT_IMPLEMENTED)) => Cause::Missing(status),
            Some(status) => Cause::Status(status),
            None if timed_out => Cause::timed_out(),
            None => Cause::Unreachable(text::one_line(&error.root_cause().to_string(), 200)),
        };
        Self { cause, origin: None, detail: Some(format!("{error:#}")) }
    }
}

impl Failure {
    /// For a caller whose own message names what was asked for, and where.
    pub fn into_detail(self) -> anyhow::Error {
        anyhow::Error::msg(self.detail.unwrap_or_else(|| format!("the server {}", self.cause)))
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
