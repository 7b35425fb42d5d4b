//! The optional configuration file.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroU64};
use std::path::{Path, PathBuf};
use std::time::Duration;

use runward_output::CodePage;
use runward_protocol::Answer;
use runward_proxy::HostRule;
use runward_supervisor::Limits;
use serde::{Deserialize, Deserializer};

use crate::caller::OWNER_TENANT;
use crate::{DEFAULT_TENANT, SandboxChoice};

const CONCURRENCY_RANGE: (i64, i64) = (1, 64);

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    max_concurrent_jobs: i64,
    pub(crate) max_total_jobs: NonZeroU32,
    pub(crate) max_job_log_bytes: NonZeroU64,
    #[serde(deserialize_with = "code_page")]
    pub(crate) output_encoding: Option<CodePage>,
    pub(crate) retention: Retention,
    pub(crate) sandbox: Sandbox,
    pub(crate) limits: SessionLimits,
    pub(crate) policy: runward_policy::Policy,
    pub(crate) approvals: Approvals,
    /// How long a runner may be away before its jobs become `outcome_unknown`.
    pub runner_grace_secs: NonZeroU32,
    pub pools: BTreeMap<String, crate::PoolConfig>,
    pub(crate) ssh: BTreeMap<String, crate::ssh::Resource>,
    pub(crate) secrets: BTreeMap<VariableName, Secret>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Retention {
    max_age_secs: NonZeroU32,
    pub max_log_bytes: u64,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Sandbox {
    pub level: SandboxChoice,
    pub read: Vec<GrantedPath>,
    pub write: Vec<GrantedPath>,
    pub network: Network,
    pub allow_hosts: Vec<HostRule>,
    pub pass_env: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Network {
    #[default]
    Off,
    Open,
}

/// Absolute, with `~/` expanded.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "PathBuf")]
pub(crate) struct GrantedPath(pub PathBuf);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SessionLimits {
    memory_bytes: Option<NonZeroU64>,
    processes: Option<NonZeroU32>,
    disk_bytes: Option<NonZeroU64>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct VariableName(pub String);

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Secret {
    pub from_env: String,
    #[serde(default = "users_own_tenants")]
    pub tenants: Vec<String>,
}

pub(crate) fn users_own_tenants() -> Vec<String> {
    vec![DEFAULT_TENANT.into(), OWNER_TENANT.into()]
}

impl TryFrom<PathBuf> for GrantedPath {
    type Error = &'static str;

    fn try_from(path: PathBuf) -> Result<Self, Self::Error> {
        let home = std::env::home_dir().unwrap_or_default();
        let path =
            path.strip_prefix("~").map_or_else(|_| path.clone(), |relative| home.join(relative));
        if !path.is_absolute() {
            Err("expected an absolute path, or one that starts with ~/")
        } else if path.parent().is_none()
            || path == home
            || ["/tmp", "/private/tmp"].iter().any(|tmp| path == Path::new(tmp))
        {
            Err("the sandbox has its own; name a directory inside it, or turn the sandbox off")
        } else {
            Ok(Self(path))
        }
    }
}

impl TryFrom<String> for VariableName {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let is_plain = !name.is_empty()
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        is_plain
            .then_some(Self(name))
            .ok_or("expected a variable's name: letters, digits and underscores")
    }
}

impl SessionLimits {
    pub fn resolve(&self) -> Limits {
        Limits {
            memory_bytes: self
                .memory_bytes
                .map_or_else(|| runward_supervisor::physical_memory() / 4 * 3, NonZeroU64::get),
            processes: self.processes.map_or(4096, NonZeroU32::get),
            disk_bytes: self.disk_bytes.map_or(32 << 30, NonZeroU64::get),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read {}: {source}", path.display())]
    Read { path: PathBuf, source: std::io::Error },
    #[error("{}: {source}", path.display())]
    Invalid { path: PathBuf, source: Box<toml::de::Error> },
}

impl Default for Config {
    fn default() -> Self {
        Self {
            max_concurrent_jobs: 4,
            max_total_jobs: const { NonZeroU32::new(256).unwrap() },
            max_job_log_bytes: const { NonZeroU64::new(256 << 20).unwrap() },
            output_encoding: None,
            retention: Retention::default(),
            sandbox: Sandbox::default(),
            limits: SessionLimits::default(),
            policy: Default::default(),
            approvals: Approvals::default(),
            runner_grace_secs: const { NonZeroU32::new(60).unwrap() },
            pools: BTreeMap::new(),
            ssh: BTreeMap::new(),
            secrets: BTreeMap::new(),
        }
    }
}

impl Default for Retention {
    fn default() -> Self {
        Self {
            max_age_secs: const { NonZeroU32::new(7 * 24 * 3600).unwrap() },
            max_log_bytes: 4 << 30,
        }
    }
}

impl Config {
    pub fn load(path: &Path, must_exist: bool) -> Result<Self, ConfigError> {
        match std::fs::read_to_string(path) {
            Ok(text) => toml::from_str(&text)
                .map_err(|error| ConfigError::Invalid { path: path.into(), source: error.into() }),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound && !must_exist => {
                Ok(Self::default())
            }
            Err(source) => Err(ConfigError::Read { path: path.into(), source }),
        }
    }

    pub(crate) fn max_concurrent_jobs(&self) -> usize {
        self.max_concurrent_jobs.clamp(CONCURRENCY_RANGE.0, CONCURRENCY_RANGE.1) as usize
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Approvals {
    expire_secs: Option<NonZeroU32>,
    session_expire_secs: Option<NonZeroU32>,
}

impl Approvals {
    /// How long a question waits, or its answer holds.
    pub fn lifetime(&self, answer: Option<Answer>) -> Duration {
        let (configured, usual) = match answer {
            Some(Answer::Session) => (self.session_expire_secs, 24 * 3600),
            _ => (self.expire_secs, 3600),
        };
        Duration::from_secs(configured.map_or(usual, NonZeroU32::get).into())
    }
}

impl Retention {
    pub fn max_age(&self) -> Duration {
        Duration::from_secs(self.max_age_secs.get().into())
    }
}

fn code_page<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<CodePage>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected an encoding's name or a code page's number")]
    enum Label {
        Name(String),
        Number(u16),
    }
    let label = match Label::deserialize(deserializer)? {
        Label::Name(name) => name,
        Label::Number(number) => number.to_string(),
    };
    label.parse().map(Some).map_err(serde::de::Error::custom)
}
