//! Actions on a workspace's files, and what they give back.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::limits::MAX_OUTPUT_BYTES;
use crate::parse::{Fields, check_line_range, check_name, check_reply, check_text};
use crate::{Error, OutputMode, Result};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadFile {
    /// From the workspace root, or absolute
    pub path: String,
    /// [first, last], from 1
    pub line_range: Option<[u64; 2]>,
    /// Most bytes to return
    #[schemars(range(max = MAX_OUTPUT_BYTES))]
    pub max_output_bytes: Option<u64>,
}

impl Fields for ReadFile {
    fn default_output(&mut self, _mode: OutputMode, max_bytes: u64) {
        self.max_output_bytes.get_or_insert(max_bytes);
    }

    fn check(&self) -> Result<()> {
        check_text("path", &self.path)?;
        check_line_range(self.line_range)?;
        check_reply(self.max_output_bytes)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WriteFile {
    /// From the workspace root, or absolute
    pub path: String,
    /// The whole text
    pub content: String,
    pub idempotency_key: Option<String>,
}

impl Fields for WriteFile {
    fn idempotency_key(&mut self) -> Option<&mut Option<String>> {
        Some(&mut self.idempotency_key)
    }

    fn size(&self) -> usize {
        self.content.len()
    }

    fn check(&self) -> Result<()> {
        check_text("path", &self.path)?;
        check_name("idempotency_key", self.idempotency_key.as_deref())
    }
}

/// Either `diff`, or `path` with `old_text` and `new_text`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EditFile {
    /// From the workspace root, or absolute
    pub path: Option<String>,
    /// Must occur exactly once
    pub old_text: Option<String>,
    /// Takes its place
    pub new_text: Option<String>,
    /// Unified, git or *** Begin Patch
    pub diff: Option<String>,
    pub idempotency_key: Option<String>,
}

impl Fields for EditFile {
    fn idempotency_key(&mut self) -> Option<&mut Option<String>> {
        Some(&mut self.idempotency_key)
    }

    fn size(&self) -> usize {
        self.diff.iter().chain(&self.old_text).chain(&self.new_text).map(String::len).sum()
    }

    fn check(&self) -> Result<()> {
        check_text("path", self.path.as_deref().unwrap_or_default())?;
        check_name("idempotency_key", self.idempotency_key.as_deref())?;
        match (&self.diff, &self.path, &self.old_text, &self.new_text) {
            (Some(_), _, None, None) | (None, Some(_), Some(_), Some(_)) => Ok(()),
            (Some(_), ..) => {
                Err(Error::invalid("diff", "cannot be combined with `old_text` or `new_text`"))
            }
            (None, ..) => Err(Error::invalid(
                "diff",
                "give it, or else all of `path`, `old_text` and `new_text`",
            )),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListFiles {
    /// Default: the workspace root
    pub path: Option<String>,
    /// Such as **/*.rs
    pub glob: Option<String>,
}

impl Fields for ListFiles {
    fn check(&self) -> Result<()> {
        check_text("path", self.path.as_deref().unwrap_or_default())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FileContent {
    pub action_id: String,
    pub path: String,
    /// Empty for an image or other binary data.
    pub content: String,
    /// Null for binary data, and for a file so large that counting would be slow.
    pub total_lines: Option<u64>,
    pub size: u64,
    pub truncated: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<Image>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Image {
    pub mime_type: String,
    /// In base64.
    pub data: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FileWritten {
    pub action_id: String,
    pub path: String,
    pub size: u64,
    /// There was no such file before.
    pub created: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub replayed: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EditApplied {
    pub action_id: String,
    pub files: Vec<EditedFile>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub replayed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EditedFile {
    pub path: String,
    pub change: FileChange,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub renamed_from: Option<String>,
    /// What really changed, as a unified diff. A long one is cut.
    pub diff: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileChange {
    Created,
    Modified,
    Deleted,
    Renamed,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FileList {
    pub action_id: String,
    pub entries: Vec<FileEntry>,
    /// There were more than a listing holds.
    pub truncated: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileEntry {
    /// Relative to the directory that was listed.
    pub name: String,
    pub is_dir: bool,
    pub size: u64,
}
