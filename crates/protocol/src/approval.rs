//! Policy decisions, and the owner's answers to them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Fields;

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    #[default]
    Allow,
    Ask,
    Deny,
}

/// Why one command of a job is not simply allowed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Objection {
    pub command: String,
    pub decision: Decision,
    pub rule: String,
    pub reason: String,
}

/// What the policy made of a job.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Ruling {
    pub decision: Decision,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub objections: Vec<Objection>,
    /// What let it run all the same: an approval's id, or `owner` for `approved: true`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approved_by: Option<String>,
}

/// A question for the owner.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Approval {
    pub approval_id: String,
    pub session_id: String,
    pub tenant: String,
    pub workspace: String,
    /// The action that waits. It is `allow_host` or `allow_path` for what a job was kept from.
    pub action: String,
    /// The whole command or script, as the agent wrote it. Only one over 64 KiB is cut, and says so.
    pub command: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    pub objections: Vec<Objection>,
    /// The hosts that saying yes opens.
    pub hosts: Vec<String>,
    /// The paths that saying yes opens for reading.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub read: Vec<String>,
    /// The paths that saying yes opens for writing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub write: Vec<String>,
    /// Saying yes lets the job write the repository's config.
    pub writes_git_config: bool,
    /// Null while it waits.
    pub answer: Option<Answer>,
    /// Milliseconds since the Unix epoch.
    pub created_at_ms: u64,
    pub expires_at_ms: u64,
}

impl Approval {
    pub const ALLOW_HOST: &str = "allow_host";
    pub const ALLOW_PATH: &str = "allow_path";

    /// Whether it is about what a job was kept from, and not about an action that waits.
    pub fn is_opening(&self) -> bool {
        [Self::ALLOW_HOST, Self::ALLOW_PATH].contains(&self.action.as_str())
    }

    /// Commands often look for files that do not exist, so a path to read is no reason to interrupt the owner.
    pub fn is_worth_a_prompt(&self) -> bool {
        self.action != Self::ALLOW_PATH || !self.write.is_empty() || !self.objections.is_empty()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ApprovalList {
    pub approvals: Vec<Approval>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Once,
    Session,
    Project,
    Deny,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AnswerApproval {
    pub decision: Answer,
}

impl Fields for AnswerApproval {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PolicyRules {
    pub strict: bool,
    /// In the order that they are tried.
    pub rules: Vec<PolicyRule>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PolicyRule {
    pub name: String,
    pub commands: String,
    pub decision: Decision,
    pub reason: String,
    pub configured: bool,
}
