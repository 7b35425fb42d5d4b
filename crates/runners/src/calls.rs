//! What a server can ask of a runner, and how that is encoded.
//!
//! Adding a field with a default, or a call that a capability announces, is safe. Any other change needs a new
//! [`PROTOCOL`]. Frames are MessagePack, in which no text or byte grows by being escaped.

use std::path::PathBuf;

use bytes::Bytes;
use runward_journal::{JobId, SessionId, SessionRecord, SnapshotId, Status};
use runward_machine::offload::compute;
use runward_machine::{Control, EventCursor, Input, Item, Observe, Query, RawCursor};
use runward_protocol::{Action, EnvChanges, JobRequest, SessionLimits, Stream};
use runward_proxy::HostRule;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub const PROTOCOL: u32 = 2;

/// Apart from the calls with a comment, each is the `SessionBackend` method of its name.
#[derive(Clone, Serialize, Deserialize)]
pub enum Call {
    /// Gives the session's `SessionInfo`.
    CreateSession(NewSession),
    /// Gives a [`Report`] with a description.
    Submit(SessionId, JobId, Box<JobRequest>),
    /// Gives an optional [`Report`], once the job's status differs from this one in more than its output. `None` means
    /// that there is no such job, and that no earlier call can still make one.
    Watch(JobId, Option<Box<Status>>),
    /// Gives the job's status too.
    Observe(JobId, Observe),
    Stop(JobId, bool),
    Input(JobId, Input),
    Extent(JobId, Stream),
    ReadRaw(JobId, RawCursor),
    NextEvent(JobId, EventCursor),
    Act(SessionId, Action),
    Delete(SessionId, String),
    Control(SessionId, Control),
    Query(Query),
    Destroy(SessionId),
    Snapshot(SessionId, SnapshotId),
    /// Gives the ids of the snapshots that the runner has.
    Snapshots,
    DropSnapshot(String),
    /// Begins a transfer of this number, which lasts until it is released or the link ends. Gives the file's size.
    Download(u64, SessionId, Item),
    /// Begins a transfer likewise.
    Upload(u64, SessionId, Item),
    /// Gives a download's next bytes, which are empty at its end.
    Pull(u64),
    /// Adds to an upload. `None` ends it, and gives its `FileWritten`.
    Push(u64, Option<Bytes>),
    Release(u64),
    /// Ends the wait of the call with this number, and nothing else. It has no answer.
    Cancel(u64),
}

/// All that a server may decide about a session on a runner. It is not a whole [`SessionRecord`], whose other fields
/// would let a server open the runner's files.
#[derive(Clone, Serialize, Deserialize)]
pub struct NewSession {
    pub id: SessionId,
    pub tenant: String,
    pub attached: Option<PathBuf>,
    pub native: bool,
    #[serde(default)]
    pub track_changes: Option<bool>,
    pub path: Option<String>,
    pub env: EnvChanges,
    pub image: Option<String>,
    /// The runner has been given it.
    pub snapshot: Option<String>,
    /// Whether the snapshot's image may be pulled.
    pub may_pull: bool,
    pub allowed_hosts: Vec<HostRule>,
    pub limits: SessionLimits,
}

impl NewSession {
    pub fn of(record: &SessionRecord, may_pull: bool) -> Self {
        Self {
            id: record.id.clone(),
            tenant: record.tenant.clone(),
            attached: record.attached.clone(),
            native: record.native,
            track_changes: record.track_changes,
            path: record.path.clone(),
            env: record.env.clone(),
            image: record.image.clone(),
            snapshot: record.snapshot.clone(),
            may_pull,
            allowed_hosts: record.allowed_hosts.clone(),
            limits: record.limits,
        }
    }

    pub fn into_record(self) -> SessionRecord {
        let Self { native, track_changes, path, env, image, snapshot, allowed_hosts, .. } = self;
        SessionRecord {
            native,
            track_changes,
            path,
            env,
            image,
            snapshot,
            allowed_hosts,
            limits: self.limits,
            ..SessionRecord::new(self.id, self.tenant, self.attached)
        }
    }
}

/// What a runner says of a job.
#[derive(Serialize, Deserialize)]
pub struct Report {
    pub status: Status,
    /// The job's label and plan with the runner's secrets masked, for a server that may not have them yet.
    pub description: Option<(String, Value)>,
}

/// A call's number, and then the call or its `Result`.
pub fn frame(number: u64, message: &impl Serialize) -> Bytes {
    let mut frame = number.to_le_bytes().to_vec();
    rmp_serde::encode::write_named(&mut frame, message).expect("messages are plain data");
    frame.into()
}

pub fn unframe(frame: &Bytes) -> Option<(u64, Bytes)> {
    let (number, message) = frame.split_first_chunk()?;
    Some((u64::from_le_bytes(*number), frame.slice_ref(message)))
}

pub fn decode<T: DeserializeOwned>(message: &[u8]) -> Option<T> {
    let decoded = compute(message.len() / 64, || {
        let mut decoder = rmp_serde::Deserializer::from_read_ref(message);
        // As deep as JSON may be, so that no frame can overflow the stack.
        decoder.set_max_depth(128);
        T::deserialize(&mut decoder)
    });
    decoded
        .inspect_err(|error| tracing::warn!(%error, "a frame on a runner's link cannot be read"))
        .ok()
}

/// Whether two statuses differ in their output at most.
pub fn tell_the_same(one: &Status, other: &Status) -> bool {
    fn facts(status: &Status) -> impl PartialEq {
        (
            &status.phase,
            &status.background,
            &status.blocked_hosts,
            &status.blocked_files,
            status.background_end,
            &status.ports,
            status.is_waiting_for_input(),
            status.limit,
            status.closed,
        )
    }
    facts(one) == facts(other)
}
