//! What a server can ask of a runner.
//!
//! A runner can be older than its server. Adding a field with a default, or an operation that a capability announces,
//! is safe; any other change needs a new [`PROTOCOL`].

use runward_protocol::{
    AllowHost, Answer, CreateSession, EnvChanges, GrantAccess, ObserveJobs, OutputMode,
    PublishPort, Stream,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Follow;
use crate::console::Question;
use crate::job::Status;

pub const PROTOCOL: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub enum Operation {
    CreateSession {
        session_id: String,
        request: CreateSession,
    },
    DestroySession {
        session_id: String,
    },
    Env {
        session_id: String,
        changes: Option<EnvChanges>,
    },
    Allow {
        session_id: String,
        request: AllowHost,
    },
    Publish {
        session_id: String,
        request: PublishPort,
    },
    Grant {
        session_id: String,
        request: GrantAccess,
    },
    CheckPolicy {
        session_id: String,
        action: String,
        fields: Map<String, Value>,
    },
    /// An action that is not a job.
    Act {
        session_id: String,
        action: String,
        fields: Map<String, Value>,
    },
    /// Answered with its status as soon as the job is accepted.
    Submit {
        session_id: String,
        job_id: String,
        action: String,
        fields: Map<String, Value>,
    },
    /// Answered when the job's status differs from `known` in more than its output. `None` means that there is no such
    /// job, and that no earlier request can still make one.
    Watch {
        job_id: String,
        known: Option<Box<Status>>,
    },
    /// For one job. Answered with its status too.
    Observe(ObserveJobs),
    Stop {
        job_id: String,
    },
    /// The frame's payload is the input.
    Stdin {
        job_id: String,
        offset: Option<u64>,
        close: bool,
    },
    Event {
        job_id: String,
        after: Option<String>,
        output: OutputMode,
        follow: Follow,
    },
    /// Answered with the stream's length and its gaps.
    Extent {
        job_id: String,
        stream: Stream,
    },
    /// Answered with the next bytes as the payload, or with none at the end.
    Output {
        job_id: String,
        stream: Stream,
        offset: u64,
        end: Option<u64>,
        follow: Follow,
    },
    Console(Question),
    Approvals,
    Approval {
        id: String,
        answer: Option<Answer>,
    },
    Record {
        id: String,
    },
    DeleteFile {
        session_id: String,
        path: String,
    },
    /// The next three make and use a transfer, which lasts until it is released or the link ends.
    Download {
        transfer: u64,
        session_id: String,
        path: String,
    },
    Upload {
        transfer: u64,
        session_id: String,
        path: String,
    },
    /// Takes a download's next bytes, or gives an upload its own. An empty payload is the end.
    Transfer {
        transfer: u64,
    },
    Release {
        transfer: u64,
    },
}
