//! What actions changed in a workspace, and undoing it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::limits::MAX_OUTPUT_BYTES;
use crate::named_enum::named_enum;
use crate::parse::{Fields, check_name, check_reply, check_text};
use crate::{Error, OutputMode, Result};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ListChanges {
    /// One job_id or action_id
    pub id: Option<String>,
    /// That one and all later ones
    pub since: Option<String>,
    /// Only these files or directories
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    /// Show the diffs
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub diff: bool,
    #[schemars(range(max = MAX_OUTPUT_BYTES))]
    pub max_output_bytes: Option<u64>,
    /// Owner token only: cover every session of this workspace, ended ones too
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub all_sessions: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Undo {
    /// One job_id or action_id
    pub id: Option<String>,
    /// That one and all later ones
    pub since: Option<String>,
    /// Only these files or directories
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    /// Also what another job or the user may have changed
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub include_shared: bool,
    pub idempotency_key: Option<String>,
    /// Owner token only: cover every session of this workspace, ended ones too. With no `id` or `since`, undo the last
    /// action that changed something.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub all_sessions: bool,
}

/// The actions that a request is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Span<'a> {
    One(&'a str),
    Since(&'a str),
    Unnamed,
}

impl ListChanges {
    pub fn span(&self) -> Result<Span<'_>> {
        span(self.id.as_deref(), self.since.as_deref())
    }
}

impl Undo {
    pub fn span(&self) -> Result<Span<'_>> {
        span(self.id.as_deref(), self.since.as_deref())
    }
}

/// Models often send an empty string for "none".
fn span<'a>(id: Option<&'a str>, since: Option<&'a str>) -> Result<Span<'a>> {
    match [id, since].map(|field| field.filter(|text| !text.is_empty())) {
        [Some(_), Some(_)] => Err(Error::invalid("since", "cannot be combined with `id`")),
        [Some(id), None] => check_name("id", Some(id)).map(|()| Span::One(id)),
        [None, Some(id)] => check_name("since", Some(id)).map(|()| Span::Since(id)),
        [None, None] => Ok(Span::Unnamed),
    }
}

impl Fields for ListChanges {
    fn default_output(&mut self, _mode: OutputMode, max_bytes: u64) {
        self.max_output_bytes.get_or_insert(max_bytes);
    }

    fn needs_owner(&self) -> Option<&'static str> {
        self.all_sessions.then_some("give `all_sessions`")
    }

    fn size(&self) -> usize {
        self.paths.iter().map(String::len).sum()
    }

    fn check(&self) -> Result<()> {
        self.span()?;
        self.paths.iter().try_for_each(|path| check_text("paths", path))?;
        check_reply(self.max_output_bytes)
    }
}

impl Fields for Undo {
    fn idempotency_key(&mut self) -> Option<&mut Option<String>> {
        Some(&mut self.idempotency_key)
    }

    fn needs_owner(&self) -> Option<&'static str> {
        self.all_sessions.then_some("give `all_sessions`")
    }

    fn size(&self) -> usize {
        self.paths.iter().map(String::len).sum()
    }

    fn check(&self) -> Result<()> {
        if self.span()? == Span::Unnamed && !self.all_sessions {
            return Err(Error::invalid("id", "give it, or else `since`"));
        }
        self.paths.iter().try_for_each(|path| check_text("paths", path))?;
        check_name("idempotency_key", self.idempotency_key.as_deref())
    }
}

named_enum! {
    /// A rename is one `deleted` and one `created`.
    ChangeKind {
        Created = "created",
        Modified = "modified",
        Deleted = "deleted",
    }
}

named_enum! {
    /// Why it is not known who made a change. `overlap`: other jobs or their background processes ran too.
    /// `background`: only background processes ran, so it was they or somebody outside. `unobserved`: the server was not
    /// watching at the time.
    Shared {
        Overlap = "overlap",
        Background = "background",
        Unobserved = "unobserved",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChangedPath {
    /// Relative to the workspace. A directory ends in `/`, and is left out where the files in it say as much.
    pub path: String,
    pub change: ChangeKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shared: Option<Shared>,
}

/// Something that changed, and that `undo` leaves as it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UncoveredPath {
    pub path: String,
    pub reason: String,
}

/// What changed while a job ran. A `shell_output` has the same fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct JobChanges {
    pub changes: Vec<ChangedPath>,
    pub changes_total: u64,
    pub shared_with: Vec<String>,
    pub not_undoable: Vec<UncoveredPath>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChangeList {
    pub action_id: String,
    /// By path, and as many as fit in `max_output_bytes`.
    pub files: Vec<ListedChange>,
    pub files_total: u64,
    /// Directories whose files are not tracked, and in which something changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_undoable: Vec<UncoveredPath>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ListedChange {
    pub path: String,
    pub change: ChangeKind,
    /// Whether `undo` of the same actions would restore it now.
    pub undoable: bool,
    /// Why not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The last few of the actions that changed it, or may have.
    pub changed_by: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shared: Option<Shared>,
    /// Unified, with secrets masked. A long one is cut.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Undone {
    /// Give this to `undo` to take the undo back.
    pub action_id: String,
    /// What the undo did to each path. At most 1,000.
    pub files: Vec<ChangedPath>,
    pub files_total: u64,
    /// The last few of the actions whose changes were undone.
    pub undid: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_restored: Vec<UncoveredPath>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub replayed: bool,
}
