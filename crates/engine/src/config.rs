//! The optional configuration file.

use std::num::{NonZeroU32, NonZeroU64};
use std::path::{Path, PathBuf};
use std::time::Duration;

use runward_output::CodePage;
use serde::{Deserialize, Deserializer};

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
    pub pass_env: Vec<String>,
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
