//! What passes between a supervisor and the worker processes that are our own: the embedded runtime's, and a
//! notebook cell's.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Env, EnvChanges, MimeBundle};

/// Runs in a new process with one thread, whose descriptors 0, 1 and 2 are the job's. It returns the exit code, and
/// may call the second argument once before that.
pub type EmbeddedRuntime = fn(EmbeddedJob, &mut dyn FnMut(&WorkerReport)) -> i32;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EmbeddedJob {
    pub code: EmbeddedCode,
    pub args: Vec<String>,
    /// The session's, as a host program would get it.
    pub env: Env,
    /// The real path of the directory that is `/` to the guest.
    pub workspace: PathBuf,
    /// As the guest sees it.
    pub cwd: PathBuf,
    /// Paths in the workspace that cannot be written.
    pub protected: Vec<PathBuf>,
    /// `Some` if the files that the owner's tools obey cannot be written either. It holds the exceptions to both.
    pub permitted: Option<Vec<PathBuf>>,
    /// The patterns of `sandbox.hide`.
    pub hidden: Vec<String>,
    /// Out of the guest's reach, and it may not exist yet.
    pub cache_dir: PathBuf,
    pub memory_bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum EmbeddedCode {
    Shell(String),
    /// JavaScript that is in no file.
    Source(String),
    /// The path of a JavaScript file.
    Entry(String),
    Wasm {
        path: String,
        function: Option<String>,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkerReport {
    /// What the command exported or unset.
    pub env: EnvChanges,
    /// Sentences for the observation's `message`.
    pub notes: Vec<String>,
    pub results: Vec<MimeBundle>,
    /// It ran into `memory_bytes`.
    pub out_of_memory: bool,
}
