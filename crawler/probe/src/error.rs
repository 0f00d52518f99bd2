//! The ways in which a probe can fail to give a result. None of them is a verdict.

#[derive(Debug, thiserror::Error)]
pub enum ProbeError {
    /// No such package, version, file or Pi release.
    #[error("{0}")]
    NotFound(String),
    /// The source is corrupt, too large or cannot be packed. Trying again will not help.
    #[error("{0}")]
    BadPackage(String),
    /// There is no isolation on this machine. The text says how to get it.
    #[error("{0}")]
    NoSandbox(String),
    /// Pi fails here with no package at all.
    #[error("Pi does not run on this machine even without a package: {0}")]
    ControlFailed(String),
    /// Something that may pass, such as an outage of the registry or a full disk.
    #[error("{0:#}")]
    Other(#[from] anyhow::Error),
}

impl From<std::io::Error> for ProbeError {
    fn from(error: std::io::Error) -> Self {
        Self::Other(error.into())
    }
}
