//! What both ends of a runner's link share.
//!
//! A runner joins with its hello and is welcomed. From then on each side sends batches of bytes, over a WebSocket or as
//! the bodies of numbered requests. Nothing is ever sent again: on any doubt the link is dropped, and the runner joins
//! anew.

mod batches;
pub mod socket;

use std::io;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::batches::{Inbox, Outbox, mailboxes};

/// The first message is the hello, and the first answer a `Result<Welcome, Error>`.
pub const SOCKET_PATH: &str = "/runner/socket";
/// Takes the hello, and answers with a [`PollWelcome`].
pub const JOIN_PATH: &str = "/runner/join";
pub const SEND_PATH: &str = "/runner/send";
/// Answers once there is a batch, or a heartbeat is due.
pub const RECEIVE_PATH: &str = "/runner/receive";

pub const NAME_HEADER: &str = "runward-runner";
pub const INSTANCE_HEADER: &str = "runward-instance";
pub const LINK_HEADER: &str = "runward-link";
/// Counts from 0 in each direction, so that a batch that a proxy loses or repeats ends the link.
pub const NUMBER_HEADER: &str = "runward-batch";

/// The most in one polled body. Proxies commonly refuse more than 1 MiB.
pub const MAX_BODY_BYTES: usize = 256 << 10;
pub const DEFAULT_SILENCE_LIMIT: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Welcome {
    /// A link that is silent for this long is dead. The server says, so that the two ends agree.
    pub silence_limit: Duration,
}

#[derive(Serialize, Deserialize)]
pub struct PollWelcome {
    pub link_id: String,
    pub silence_limit: Duration,
}

/// Runs a step that silence must not hold up for ever.
pub async fn within<T, E: From<io::Error>>(
    silence_limit: Duration,
    step: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    tokio::time::timeout(silence_limit, step).await.unwrap_or_else(|_| {
        Err(io::Error::new(io::ErrorKind::TimedOut, format!("no answer in {silence_limit:?}"))
            .into())
    })
}
