//! How a client finds, recognises and stops a server.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Fields;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Narrows a request to one session and drops the owner's rights, for a client that acts for an agent.
pub const SESSION_HEADER: &str = "runward-session";

/// On the refusal of output that is no longer stored: the offset from which it can be read again.
pub const NEXT_OFFSET_HEADER: &str = "runward-next-offset";

/// The names of the files in the state directory that a server writes for its clients.
pub const SERVER_FILE: &str = "server.json";
pub const OWNER_TOKEN_FILE: &str = "owner-token";

/// `server.json` in the state directory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ServerFile {
    pub url: String,
    pub pid: u32,
    /// Plain HTTP on loopback, when `url` is HTTPS.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub local_url: Option<String>,
    /// The configuration file that it was started with.
    pub config: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Health {
    /// Always `ok`.
    pub status: String,
    pub version: String,
    /// A client started this server, and may start the next one.
    #[serde(default)]
    pub on_demand: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Shutdown {
    /// Stop every job first. Otherwise jobs go on, and the next server answers for them.
    pub stop_jobs: bool,
}

impl Fields for Shutdown {}
