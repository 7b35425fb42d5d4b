//! The optional configuration file, as types: limits, retention, the sandbox, policy, pools, SSH hosts and secrets.
//!
//! [`Config::load`] reads the TOML file once, when a server or a runner starts. Every top-level key has a default, so a
//! missing file gives the default [`Config`], unless the caller says that the file must exist. An unknown key is an
//! error. Values such as [`GrantedPath`] and [`VariableName`] are checked during parsing, so an error names its line.
//!
//! Other crates act on the settings, and some supply the types: `runward_policy` parses the policy, and
//! `runward_proxy` the host rules. A [`Secret`] names an environment variable and never holds the value.
//!
//! The only key that runward itself changes is `sandbox.allow_hosts`. [`set_host_allowed`] keeps the user's comments
//! and layout, and renames a complete new file over the old file.

mod edit;
mod pools;
mod ssh;
mod values;

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroU64};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use runward_output::CodePage;
use runward_protocol::{Answer, SessionLimits};
use runward_proxy::HostRule;
use runward_workspace::Hidden;
use serde::{Deserialize, Deserializer};

pub use crate::edit::set_host_allowed;
pub use crate::pools::PoolConfig;
pub use crate::ssh::SshResource;
use crate::values::users_own_tenants;
pub use crate::values::{DEFAULT_TENANT, GrantedPath, OWNER_TENANT, VariableName};

const CONCURRENCY_RANGE: (i64, i64) = (1, 64);

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    max_concurrent_jobs: i64,
    pub max_total_jobs: NonZeroU32,
    pub max_job_log_bytes: NonZeroU64,
    #[serde(deserialize_with = "code_page")]
    pub output_encoding: Option<CodePage>,
    /// For an attached workspace whose session does not say.
    pub track_changes: bool,
    pub retention: Retention,
    pub sandbox: Sandbox,
    pub limits: SessionLimits,
    pub images: Images,
    pub policy: runward_policy::Policy,
    pub approvals: Approvals,
    /// How long a runner may be away before its jobs become `outcome_unknown`.
    pub runner_grace_secs: NonZeroU32,
    pub pools: BTreeMap<String, PoolConfig>,
    pub ssh: BTreeMap<String, SshResource>,
    pub secrets: BTreeMap<VariableName, Secret>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    max_age_secs: NonZeroU32,
    pub max_log_bytes: u64,
    /// For each workspace.
    pub max_undo_bytes: u64,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sandbox {
    pub level: SandboxChoice,
    pub read: Vec<GrantedPath>,
    pub write: Vec<GrantedPath>,
    #[serde(deserialize_with = "hidden")]
    pub hide: Arc<Hidden>,
    pub network: Network,
    pub allow_hosts: Vec<HostRule>,
    pub pass_env: Vec<String>,
    /// The owner's own proxy, in place of the one that the server's environment names.
    #[serde(deserialize_with = "proxy")]
    upstream_proxy: Option<String>,
    no_proxy: Vec<String>,
}

impl Sandbox {
    /// The configured proxy as the usual variables, or `None` if it is left to the environment.
    pub fn proxy_variables(&self) -> Option<Vec<(String, String)>> {
        let (url, exempt) = (self.upstream_proxy.as_ref()?, &self.no_proxy.join(","));
        let lower = [("http_proxy", url), ("https_proxy", url), ("no_proxy", exempt)];
        let both = lower
            .map(|(name, value)| [name.into(), name.to_uppercase()].map(|it| (it, value.clone())));
        Some(both.concat())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SandboxChoice {
    /// The strongest level that passes its self-check, and never `none`.
    #[default]
    Auto,
    Full,
    Landlock,
    Seatbelt,
    None,
}

impl std::str::FromStr for SandboxChoice {
    type Err = serde::de::value::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::deserialize(serde::de::value::StrDeserializer::new(text))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Network {
    #[default]
    Off,
    Open,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Images {
    /// Those that tokens other than the owner's may pull from.
    pub registries: Vec<String>,
    /// Those that speak plain HTTP.
    pub insecure: Vec<String>,
    /// By tenant, a file with its credentials, in the format of Docker's `config.json`.
    pub docker_configs: BTreeMap<String, GrantedPath>,
    /// For one image, unpacked.
    pub max_bytes: NonZeroU64,
}

impl Default for Images {
    fn default() -> Self {
        let (registries, insecure, docker_configs) = Default::default();
        Self {
            registries,
            insecure,
            docker_configs,
            max_bytes: const { NonZeroU64::new(64 << 30).unwrap() },
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Secret {
    pub from_env: String,
    #[serde(default = "users_own_tenants")]
    pub tenants: Vec<String>,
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
            track_changes: true,
            retention: Retention::default(),
            sandbox: Sandbox::default(),
            limits: SessionLimits::default(),
            images: Images::default(),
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
            max_undo_bytes: 4 << 30,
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

    pub fn max_concurrent_jobs(&self) -> usize {
        self.max_concurrent_jobs.clamp(CONCURRENCY_RANGE.0, CONCURRENCY_RANGE.1) as usize
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Approvals {
    expire_secs: Option<NonZeroU32>,
    session_expire_secs: Option<NonZeroU32>,
}

impl Approvals {
    /// How long a question waits, or its answer holds.
    pub fn lifetime(&self, answer: Option<Answer>) -> Duration {
        let (configured, usual) = match answer {
            Some(Answer::Session | Answer::Project) => (self.session_expire_secs, 24 * 3600),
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

fn hidden<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Arc<Hidden>, D::Error> {
    Hidden::new(&Vec::deserialize(deserializer)?).map(Arc::new).map_err(serde::de::Error::custom)
}

fn proxy<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let url = String::deserialize(deserializer)?;
    let problem = "write http://, socks5:// or socks5h://, then [user:password@]host[:port]";
    let parsed =
        runward_proxy::Upstream::from_env(|name| (name == "all_proxy").then(|| url.clone()));
    parsed.map(|_| Some(url)).map_err(|_| serde::de::Error::custom(problem))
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
