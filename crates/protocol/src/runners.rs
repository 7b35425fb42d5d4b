//! Other machines that have joined a server.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Fields, JobConcurrency, SandboxLevel, WindowsShell};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListRunners {}

impl Fields for ListRunners {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunnerList {
    #[serde(default)]
    pub action_id: String,
    pub runners: Vec<RunnerInfo>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunnerInfo {
    pub name: String,
    pub online: bool,
    /// Its OS and architecture, such as `windows-x86_64`.
    pub platform: String,
    /// On Windows: what `run_shell` uses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shell: Option<WindowsShell>,
    pub version: String,
    pub protocol: u32,
    pub capabilities: Vec<String>,
    pub sandbox: SandboxLevel,
    /// Counts only the jobs that the caller may see.
    pub job_concurrency: JobConcurrency,
}
