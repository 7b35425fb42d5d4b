//! Actions on jobs that already exist, and on the server's state.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::limits::{MAX_OBSERVED_JOBS, MAX_OUTPUT_BYTES, MAX_PAGE_JOBS, MAX_WAIT_SECS};
use crate::parse::{Fields, check_line_range, check_reply, check_wait};
use crate::{Error, ExecutionState, OutputMode, Result, Stream};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Until {
    #[default]
    Change,
    Exit,
    // As `Exit`, or while a connection of the job waits for the owner.
    Question,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ObservedJob {
    pub job_id: String,
    /// From the last reply: get only what is new
    pub observation_token: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ObserveJobs {
    /// The jobs to wait for
    #[schemars(length(min = 1, max = MAX_OBSERVED_JOBS))]
    pub jobs: Vec<ObservedJob>,
    /// Default 25
    #[schemars(range(min = 0, max = MAX_WAIT_SECS))]
    pub wait_secs: Option<f64>,
    /// Default: change; with a pattern, the end of all output
    pub until: Option<Until>,
    /// Also wake when a job begins to wait for input
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub or_input: bool,
    /// Also wake when new output matches this regex
    pub pattern: Option<String>,
    pub output: Option<OutputMode>,
    #[schemars(range(max = MAX_OUTPUT_BYTES))]
    pub max_output_bytes: Option<u64>,
}

impl Fields for ObserveJobs {
    fn default_output(&mut self, mode: OutputMode, max_bytes: u64) {
        self.output.get_or_insert(mode);
        self.max_output_bytes.get_or_insert(max_bytes);
    }

    fn check(&self) -> Result<()> {
        if !(1..=MAX_OBSERVED_JOBS).contains(&self.jobs.len()) {
            return Err(Error::invalid("jobs", format!("must list 1 to {MAX_OBSERVED_JOBS} jobs")));
        }
        check_wait(self.wait_secs)?;
        check_reply(self.max_output_bytes)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadOutput {
    /// From the job's reply
    pub job_id: String,
    /// Default stdout
    pub stream: Option<Stream>,
    /// In bytes
    pub offset: Option<u64>,
    /// [first, last], from 1
    pub line_range: Option<[u64; 2]>,
    /// Regex: return the matching lines
    pub pattern: Option<String>,
    pub output: Option<OutputMode>,
    /// Most bytes to return
    #[schemars(range(max = MAX_OUTPUT_BYTES))]
    pub max_output_bytes: Option<u64>,
}

impl Fields for ReadOutput {
    fn default_output(&mut self, mode: OutputMode, max_bytes: u64) {
        self.output.get_or_insert(mode);
        self.max_output_bytes.get_or_insert(max_bytes);
    }

    fn job_id(&self) -> Option<&str> {
        Some(&self.job_id)
    }

    fn check(&self) -> Result<()> {
        check_line_range(self.line_range)?;
        if self.line_range.is_some() && (self.offset.is_some() || self.pattern.is_some()) {
            return Err(Error::invalid(
                "line_range",
                "cannot be combined with `offset` or `pattern`",
            ));
        }
        check_reply(self.max_output_bytes)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SendInput {
    /// From the job's reply
    pub job_id: String,
    /// Sent as is: end a line with \n
    #[serde(default)]
    pub input: String,
    /// Then close stdin
    #[serde(default)]
    pub close: bool,
    /// Send Ctrl-C's signal
    #[serde(default)]
    pub interrupt: bool,
    /// Default 5
    #[schemars(range(min = 0, max = MAX_WAIT_SECS))]
    pub wait_secs: Option<f64>,
    /// Also return output since this token
    pub observation_token: Option<String>,
    pub output: Option<OutputMode>,
    #[schemars(range(max = MAX_OUTPUT_BYTES))]
    pub max_output_bytes: Option<u64>,
}

impl Fields for SendInput {
    fn size(&self) -> usize {
        self.input.len()
    }

    fn default_output(&mut self, mode: OutputMode, max_bytes: u64) {
        self.output.get_or_insert(mode);
        self.max_output_bytes.get_or_insert(max_bytes);
    }

    fn job_id(&self) -> Option<&str> {
        Some(&self.job_id)
    }

    fn check(&self) -> Result<()> {
        check_wait(self.wait_secs)?;
        check_reply(self.max_output_bytes)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StopJob {
    /// From the job's reply
    pub job_id: String,
    pub output: Option<OutputMode>,
    #[schemars(range(max = MAX_OUTPUT_BYTES))]
    pub max_output_bytes: Option<u64>,
    /// Owner token only: a person chose to stop it, and the job's agent is told so
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_user: bool,
}

impl Fields for StopJob {
    fn needs_owner(&self) -> Option<&'static str> {
        self.by_user.then_some("give `by_user`")
    }

    fn default_output(&mut self, mode: OutputMode, max_bytes: u64) {
        self.output.get_or_insert(mode);
        self.max_output_bytes.get_or_insert(max_bytes);
    }

    fn job_id(&self) -> Option<&str> {
        Some(&self.job_id)
    }

    fn check(&self) -> Result<()> {
        check_reply(self.max_output_bytes)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListJobs {
    pub session_id: Option<String>,
    pub state: Option<ExecutionState>,
    /// Default 50
    #[schemars(range(min = 1, max = MAX_PAGE_JOBS))]
    pub limit: Option<u32>,
    /// The last page's next_cursor
    pub cursor: Option<String>,
}

impl Fields for ListJobs {
    fn check(&self) -> Result<()> {
        if self.limit.is_some_and(|limit| !(1..=MAX_PAGE_JOBS).contains(&limit)) {
            return Err(Error::invalid("limit", format!("must be from 1 to {MAX_PAGE_JOBS}")));
        }
        Ok(())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RuntimeStatusRequest {}

impl Fields for RuntimeStatusRequest {}
