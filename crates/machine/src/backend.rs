//! The interface to the place where sessions live, and the requests that it takes.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::BoxStream;
use runward_journal::{JobId, SessionId, SnapshotId};
use runward_output::Secrets;
use runward_protocol::{
    Action, ActionDef, Allow, Answer, Approval, EnvChanges, ExecutionState, FileWritten,
    FindInOutput, GrantAccess, JobRequest, ListChanges, Observation, OutputEvent, OutputMode,
    PublishPort, PublishedPort, ReadOutput, ReadTimeline, Result, Ruling, SessionEnv, SessionInfo,
    ShellOutput, SnapshotInfo, Stream, Until, WakeReason,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::job::Job;
use crate::keys::HeldKey;

/// A place where sessions live. Its caller has already checked who is asking.
///
/// A job outlasts its session, so the methods that take a job work after the session has gone. Dropping a future never
/// cancels a job, or leaves a change half made.
#[async_trait]
pub trait SessionBackend: Send + Sync {
    /// The session as it is known without waiting, apart from its counts of jobs and its ports.
    fn describe(&self, session: &SessionId) -> Result<SessionInfo>;
    fn offers(&self, action: &ActionDef) -> bool;
    /// Whether what is known of the backend's open jobs is current.
    fn is_reachable(&self) -> bool;
    /// What to mask in the session's text. `None` if this process does not know, and so must not store that text.
    fn secrets(&self, session: &SessionId) -> Option<Arc<Secrets>>;

    /// Returns once the job is journalled, and either started or left waiting.
    async fn submit(&self, session: &SessionId, submission: Submission) -> Result<Arc<Job>>;
    /// Waits until it is known what became of a job whose first submission may have been cut short.
    async fn settle(&self, job: &Job);
    async fn observe(&self, job: &Job, request: Observe) -> Result<(WakeReason, ShellOutput)>;
    /// Returns once the job's whole tree is gone, or has proved that it cannot be ended. `by_user` is as in `stop_job`.
    async fn stop(&self, job: &Job, by_user: bool) -> Result<()>;
    /// Returns once the job has taken the bytes, or `false` if it no longer reads.
    async fn input(&self, job: &Job, input: Input) -> Result<bool>;

    async fn extent(&self, job: &Job, stream: Stream) -> Result<Extent>;
    /// The next bytes of a stream, which are empty at its end, and the cursor after them. Fails at a gap.
    async fn read_raw(&self, job: &Job, cursor: RawCursor) -> Result<(Bytes, RawCursor)>;
    async fn next_event(&self, job: &Job, cursor: EventCursor) -> Result<(JobEvent, EventCursor)>;

    /// Carries out and records an action on the session's files, or on one of its jobs.
    async fn act(&self, session: &SessionId, action: Action) -> Result<Observation>;
    async fn download(&self, session: &SessionId, item: Item) -> Result<RawFile>;
    /// Nothing changes unless `chunks` comes to a clean end.
    async fn upload(&self, session: &SessionId, item: Item, chunks: Chunks) -> Result<FileWritten>;
    async fn delete(&self, session: &SessionId, path: String) -> Result<()>;
    /// When this returns, the snapshot is in this process's own store.
    async fn snapshot(&self, session: &SessionId, id: &SnapshotId) -> Result<Manifest>;

    async fn control(&self, session: &SessionId, control: Control) -> Result<ControlReply>;
    async fn query(&self, query: Query) -> Result<Value>;
    /// Ends all of the session's processes and removes its files. Session `default` is then made anew.
    async fn destroy(&self, session: &SessionId) -> Result<()>;
}

/// A new job.
pub struct Submission {
    pub job_id: JobId,
    pub request: JobRequest,
    pub key: Option<HeldKey>,
    /// The job must be on disk before it starts, even if it has no key.
    pub durable: bool,
    /// Counts the job against its tenant's limit until the job is in the table.
    pub reservation: Option<Arc<()>>,
}

/// A wait for one job, and how to show it afterwards. The fields mean what they do in `observe_jobs`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Observe {
    pub token: Option<String>,
    pub until: Option<Until>,
    #[serde(default)]
    pub or_input: bool,
    pub pattern: Option<String>,
    pub output: Option<OutputMode>,
    pub max_output_bytes: Option<u64>,
    pub wait: Duration,
}

/// Bytes for a job's stdin.
#[derive(Clone, Serialize, Deserialize)]
pub struct Input {
    /// Counts the bytes sent before, and makes a resend harmless.
    pub offset: Option<u64>,
    pub bytes: Bytes,
    pub close: bool,
}

/// How long a live stream of a job's output lasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Follow {
    UntilExit,
    /// Until the job's background processes are gone too.
    UntilClosed,
}

/// The length of a stream, and the parts that the quota dropped or that have expired.
#[derive(Serialize, Deserialize)]
pub struct Extent {
    pub total: u64,
    pub gaps: Vec<Range<u64>>,
}

/// A reader's place in a stream. The backend keeps nothing for a reader, so a slow reader costs nothing.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct RawCursor {
    pub stream: Stream,
    pub offset: u64,
    /// Set once the job has ended, if not before: a background process could keep a slow reader going for ever.
    pub end: Option<u64>,
    pub follow: Follow,
}

/// A reader's place in a job's events.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct EventCursor {
    pub offsets: [u64; 2],
    /// As in [`RawCursor`].
    pub ends: Option<[u64; 2]>,
    pub announced: Option<ExecutionState>,
    /// The streams take turns, so that a flood on one does not hide the other.
    pub streams: [Stream; 2],
    pub mode: OutputMode,
    pub follow: Follow,
}

/// One event of a job.
#[derive(Serialize, Deserialize)]
pub struct JobEvent {
    /// Resumes the stream after this event.
    pub id: String,
    pub body: JobEventBody,
}

/// What an event says.
#[derive(Serialize, Deserialize)]
pub enum JobEventBody {
    Output(OutputEvent),
    /// Carries no text.
    State(Box<ShellOutput>),
    /// Like `State`, and the last event.
    End(Box<ShellOutput>),
}

/// What is uploaded or downloaded.
#[derive(Clone, Serialize, Deserialize)]
pub enum Item {
    File(String),
    /// As a tar stream.
    Directory(String),
    /// Its files, for another machine. The session need not exist.
    Snapshot(Box<Manifest>),
}

/// All of a snapshot but its files.
#[derive(Clone, Serialize, Deserialize)]
pub struct Manifest {
    pub info: SnapshotInfo,
    pub pinned_image: Option<PinnedImage>,
    /// Where commands found the workspace.
    pub workspace: PathBuf,
    pub env: EnvChanges,
    pub sourced: BTreeMap<String, String>,
}

/// An image's id, and a reference that always leads to it.
pub type PinnedImage = (String, String);

/// The body of an upload.
pub type Chunks = BoxStream<'static, Result<Bytes>>;

/// A file's bytes, with secrets masked.
pub struct RawFile {
    /// Unknown where masking may change it.
    pub size: Option<u64>,
    pub chunks: BoxStream<'static, io::Result<Bytes>>,
}

/// A request about a session's settings. None of these is an action, so none is recorded.
#[derive(Clone, Serialize, Deserialize)]
pub enum Control {
    /// Merges any changes, and returns the environment.
    Env(Option<EnvChanges>),
    /// A host is open by the time of the reply, also to commands that are already running. A path is from the next job on.
    Allow(Allow),
    Publish(PublishPort),
    Grant(GrantAccess),
    /// The owner has attached the workspace again, with this `PATH`.
    Reattach(Option<String>),
    /// What the policy would say to a job, leaving approvals aside.
    CheckPolicy(Box<JobRequest>),
    /// Nothing runs yet: the job's caller sends it again.
    Answer(String, Answer),
}

/// The reply to a [`Control`]. It serializes as its content does, which differ in their required fields.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum ControlReply {
    Session(Box<SessionInfo>),
    Approval(Box<Approval>),
    Env(SessionEnv),
    Port(PublishedPort),
    Ruling(Ruling),
}

/// A request that spans a backend's sessions. None is recorded, or the console's watching would itself be news.
#[derive(Clone, Serialize, Deserialize)]
pub enum Query {
    /// Gives a list of `Approval`s: those that wait.
    Approvals,
    Approval(String),
    /// Gives a list of `(id, Answer)`, for those of these approvals that were answered.
    Answers(Vec<String>),
    /// Gives a list of `Granted`.
    Grants,
    /// Revokes the grant with this id, and gives its `Granted`.
    Revoke(String),
    /// Gives the `Record` of a job or an action.
    Record(String),
    /// Gives the journal's version, once that is another.
    Version {
        unlike: Option<u64>,
    },
    /// Gives a list of `SessionInfo`s.
    Sessions,
    /// Gives a page of `(seq, TimelineEntry)`, newest first.
    Actions {
        request: ReadTimeline,
        before_seq: i64,
        limit: usize,
    },
    /// Gives `OutputContent`.
    Output(ReadOutput),
    /// Gives `OutputMatches`.
    Find(FindInOutput),
    /// Gives this job's `TerminalScreen`.
    Screen(String),
    /// Gives a `change_list` about session `of`, which may have ended. `through` is a live one in the same workspace.
    Changes {
        of: SessionId,
        through: SessionId,
        request: ListChanges,
        /// The `include_shared` of the undo that it is a preview of, if it is one.
        preview: Option<bool>,
    },
    /// Gives the `ImageList` of this tenant, or of all.
    Images(Option<String>),
    /// Gives its `ImageInfo`.
    PullImage {
        image: String,
        tenant: String,
    },
    /// Gives the `ImageList` of what was removed.
    PruneImages,
}
