//! What the service asks of init, and how init and a spawner answer.

use serde::{Deserialize, Serialize};

/// Why there is no sandbox, if so. It is init's first and only message on its own socket, and there carries the handles
/// for listing processes, then the overlays, and then the broker's handles.
pub type Ready = Result<(), String>;

/// Each comes with one socket. Without [`super::os::KEEPS_SOCKETS_IN_FLIGHT`], init first says on it that it has arrived.
#[derive(Serialize, Deserialize)]
pub enum Errand {
    /// Fork a reaper that serves it.
    Reaper,
    /// Apply the `Amendments` that come on it, and answer with [`Ready`].
    Amend,
    /// Start a spawner in place of the last.
    Spawner,
    /// Send back on it a TCP socket that belongs to the sandbox's network.
    TcpSocket { ipv6: bool },
}
