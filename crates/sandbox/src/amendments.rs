//! What changes in a sandbox while it lives, and what its broker and its supervisor tell each other.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::PathBuf;

use runward_guard::{Class, Unlocked};
use serde::{Deserialize, Serialize};

use crate::Grant;

/// Applied before a job starts, on top of the sandbox's [`crate::Profile`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Amendments {
    /// All the paths that the owner has opened.
    pub opened: Vec<Grant>,
    /// Guarded files and directories in the workspace.
    pub locked: Vec<(PathBuf, Class)>,
    /// What `sandbox.hide` covers.
    pub hidden: Vec<PathBuf>,
    /// Differs when one of those paths has come to name another file.
    pub version: u64,
}

/// Shared by the broker's threads and the supervisor. A job goes by its reaper's pid in the sandbox.
#[derive(Default)]
pub struct BrokerState {
    pub jobs: HashMap<i32, Unlocked>,
    /// The addresses on the host's loopback that commands may connect to.
    pub open_addresses: Vec<SocketAddr>,
    /// Each other one that a job has tried, and whether its connections still wait for an answer.
    pub tried_addresses: HashMap<(i32, SocketAddr), bool>,
    /// What the supervisor has yet to hear.
    pub refusals: Vec<(i32, Refusal)>,
}

pub enum Refusal {
    /// A write to this guarded path.
    Locked(PathBuf),
    /// A connection to a server on the host's loopback.
    HostServer(SocketAddr),
}
