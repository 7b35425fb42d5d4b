use runward_protocol::ErrorKind;

pub type Result<T, E = ClientError> = std::result::Result<T, E>;

/// Why a call has no result. The variants tell whether the server can have acted on it.
#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    /// The server answered with an error.
    #[error(transparent)]
    Refused(#[from] runward_protocol::Error),
    /// Nothing was sent.
    #[error("cannot reach the server: {0}")]
    NotDelivered(String),
    /// The request may have been carried out.
    #[error("the connection to the server broke: {0}")]
    Broken(String),
    #[error("cannot understand the server's answer: {0}")]
    Unreadable(String),
}

impl ClientError {
    pub fn may_have_acted(&self) -> bool {
        match self {
            // These kinds can also report a failure half way.
            Self::Refused(error) => {
                use ErrorKind::{Internal, StorageUnavailable, SupervisorUnavailable};
                matches!(error.kind, StorageUnavailable | SupervisorUnavailable | Internal)
                    && error.retry_safe != Some(true)
            }
            Self::NotDelivered(_) => false,
            Self::Broken(_) | Self::Unreadable(_) => true,
        }
    }
}
