use serde::Serialize;
use serde_json::{Map, Value};

use crate::{
    ActionDef, EditFile, JobRequest, ListFiles, ListJobs, ListRunners, ObserveJobs, OutputMode,
    ReadFile, ReadOutput, RuntimeStatusRequest, SendInput, StopJob, WriteFile, find_action,
};

/// One checked request.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Job(Box<JobRequest>),
    ReadFile(ReadFile),
    WriteFile(WriteFile),
    EditFile(EditFile),
    ListFiles(ListFiles),
    ObserveJobs(ObserveJobs),
    ReadOutput(ReadOutput),
    SendInput(SendInput),
    StopJob(StopJob),
    ListJobs(ListJobs),
    RuntimeStatus(RuntimeStatusRequest),
    ListRunners(ListRunners),
}

impl Action {
    pub fn def(&self) -> &'static ActionDef {
        let name = match self {
            Self::Job(job) => job.work.action_name(),
            Self::ReadFile(_) => "read_file",
            Self::WriteFile(_) => "write_file",
            Self::EditFile(_) => "edit_file",
            Self::ListFiles(_) => "list_files",
            Self::ObserveJobs(_) => "observe_jobs",
            Self::ReadOutput(_) => "read_output",
            Self::SendInput(_) => "send_input",
            Self::StopJob(_) => "stop_job",
            Self::ListJobs(_) => "list_jobs",
            Self::RuntimeStatus(_) => "runtime_status",
            Self::ListRunners(_) => "list_runners",
        };
        find_action(name).expect("every action is in the table")
    }

    /// The request body that [`ActionDef::parse`] turns back into this action.
    pub fn to_fields(&self) -> Map<String, Value> {
        match self {
            Self::Job(job) => {
                let mut fields = object(&job.work);
                fields.remove("action");
                fields.extend(object(&job.options));
                fields
            }
            Self::ReadFile(request) => object(request),
            Self::WriteFile(request) => object(request),
            Self::EditFile(request) => object(request),
            Self::ListFiles(request) => object(request),
            Self::ObserveJobs(request) => object(request),

            Self::ReadOutput(request) => object(request),
            Self::SendInput(request) => object(request),
            Self::StopJob(request) => object(request),
            Self::ListJobs(request) => object(request),
            Self::RuntimeStatus(request) => object(request),
            Self::ListRunners(request) => object(request),
        }
    }

    /// Fills in how output is shown, where the caller did not say.
    pub fn default_output(&mut self, mode: OutputMode, max_bytes: u64) {
        let (output, max_output_bytes) = match self {
            Self::Job(job) => (&mut job.options.output, &mut job.options.max_output_bytes),
            Self::ObserveJobs(ObserveJobs { output, max_output_bytes, .. })
            | Self::ReadOutput(ReadOutput { output, max_output_bytes, .. })
            | Self::SendInput(SendInput { output, max_output_bytes, .. })
            | Self::StopJob(StopJob { output, max_output_bytes, .. }) => (output, max_output_bytes),
            Self::ReadFile(request) => (&mut None, &mut request.max_output_bytes),
            _ => return,
        };
        output.get_or_insert(mode);
        max_output_bytes.get_or_insert(max_bytes);
    }

    /// Whether sending this twice has the effect of sending it once.
    pub fn is_safe_to_resend(&self) -> bool {
        match self {
            Self::Job(job) => job.options.idempotency_key.is_some(),
            Self::WriteFile(WriteFile { idempotency_key, .. })
            | Self::EditFile(EditFile { idempotency_key, .. }) => idempotency_key.is_some(),
            other => other.def().idempotent,
        }
    }

    /// `None` for an action that takes no key.
    pub fn idempotency_key(&mut self) -> Option<&mut Option<String>> {
        match self {
            Self::Job(job) => Some(&mut job.options.idempotency_key),
            Self::WriteFile(WriteFile { idempotency_key, .. })
            | Self::EditFile(EditFile { idempotency_key, .. }) => Some(idempotency_key),
            _ => None,
        }
    }
}

fn object(request: &impl Serialize) -> Map<String, Value> {
    match serde_json::to_value(request) {
        Ok(Value::Object(mut fields)) => {
            fields.retain(|_, value| !value.is_null());
            fields
        }
        _ => unreachable!("requests are structs of plain data"),
    }
}
