//! What a session can start from: an image or a snapshot.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::parse::check_text;
use crate::{Fields, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SnapshotInfo {
    pub snapshot_id: String,
    pub tenant: String,
    /// The session that it was taken of, which may be gone.
    pub session_id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// What it counts against the tenant's disk.
    pub bytes: u64,
    /// Milliseconds since the Unix epoch.
    pub created_at_ms: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SnapshotList {
    /// Oldest first.
    pub snapshots: Vec<SnapshotInfo>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PullImage {
    /// As for a new session. Its tag is looked up again, even if the image is already here.
    pub image: String,
    /// Pull it on this runner. Owner only.
    #[serde(default)]
    pub runner: Option<String>,
}

impl Fields for PullImage {
    fn check(&self) -> Result<()> {
        check_text("image", &self.image)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ImageInfo {
    pub image_id: String,
    /// The references that lead to it. There are none once its tag has moved on.
    pub names: Vec<String>,
    /// Unpacked.
    pub bytes: u64,
    /// Milliseconds since the Unix epoch.
    pub pulled_at_ms: u64,
}

/// A pull that is under way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ImagePull {
    pub image: String,
    /// Of its layers as they are stored, like the next two.
    pub total_bytes: u64,
    pub downloaded_bytes: u64,
    pub unpacked_bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ImageList {
    pub images: Vec<ImageInfo>,
    pub pulls: Vec<ImagePull>,
}
