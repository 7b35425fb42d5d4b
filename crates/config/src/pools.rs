//! The configuration of pools. `runward-pools` does the rest.

use std::net::IpAddr;
use std::num::NonZeroU32;
use std::path::PathBuf;

use serde::Deserialize;
use toml_edit::DocumentMut;

use crate::Config;
use crate::values::users_own_tenants;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PoolConfig {
    pub address: PrivateUrl,
    pub token_from_env: Option<String>,
    pub ca_cert: Option<PathBuf>,
    pub namespace: String,
    pub datacenters: Vec<String>,
    pub node_pool: String,
    pub cpu_mhz: NonZeroU32,
    pub memory_mib: NonZeroU32,
    pub warm: u32,
    pub max_runners: NonZeroU32,
    pub start_timeout_secs: NonZeroU32,
    pub exit_after_offline_secs: NonZeroU32,
    /// What runners dial. `None`: the server's own URL.
    pub server_url: Option<PrivateUrl>,
    pub runner_path: String,
    pub runner_args: Vec<String>,
    runner_config: RunnerConfig,
    pub user: Option<String>,
    pub job_file: Option<PathBuf>,
    tenants: Vec<String>,
}

/// A URL that a token may be sent to: with TLS, or on loopback.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct PrivateUrl(pub String);

/// The text of a valid configuration file.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "String")]
struct RunnerConfig(DocumentMut);

impl Default for PoolConfig {
    fn default() -> Self {
        Self {
            address: PrivateUrl("http://127.0.0.1:4646".into()),
            token_from_env: None,
            ca_cert: None,
            namespace: "default".into(),
            datacenters: vec!["*".into()],
            node_pool: "default".into(),
            cpu_mhz: const { NonZeroU32::new(1000).unwrap() },
            memory_mib: const { NonZeroU32::new(2048).unwrap() },
            warm: 0,
            max_runners: const { NonZeroU32::new(32).unwrap() },
            start_timeout_secs: const { NonZeroU32::new(60).unwrap() },
            exit_after_offline_secs: const { NonZeroU32::new(3600).unwrap() },
            server_url: None,
            runner_path: "/usr/local/bin/runward".into(),
            runner_args: Vec::new(),
            runner_config: RunnerConfig::default(),
            user: None,
            job_file: None,
            tenants: users_own_tenants(),
        }
    }
}

impl PoolConfig {
    /// `tenant` is `None` for the owner.
    pub fn is_open_to(&self, tenant: Option<&str>) -> bool {
        tenant.is_none_or(|own| self.tenants.iter().any(|tenant| tenant == own))
    }

    /// The runners' configuration file. Left alone, a runner would size its memory limit by the whole node; the
    /// margin lets it stop a greedy job before the kernel stops the runner.
    pub fn runner_config(&self) -> String {
        let mut config = self.runner_config.0.clone();
        let limit = (i64::from(self.memory_mib.get()) << 20) / 8 * 7;
        config["limits"]["memory_bytes"].or_insert(toml_edit::value(limit));
        config.to_string()
    }
}

impl TryFrom<String> for PrivateUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.split_once("://") {
            Some(("http", rest)) if !names_loopback(rest) => {
                Err("tokens are sent here, so off loopback it needs https://")
            }
            Some(("http" | "https", rest)) if !rest.is_empty() => Ok(Self(text)),
            _ => Err("expected an http:// or https:// URL"),
        }
    }
}

fn names_loopback(after_scheme: &str) -> bool {
    let authority = after_scheme.split('/').next().unwrap_or_default();
    let with_port = authority.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    let host = with_port.map_or(authority, |(host, _)| host).trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

impl TryFrom<String> for RunnerConfig {
    type Error = String;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        toml::from_str::<Config>(&text).map_err(|error| error.to_string())?;
        let config = text.parse::<DocumentMut>().map_err(|error| error.to_string())?;
        if config.get("limits").is_some_and(|limits| !limits.is_table_like()) {
            return Err("`limits` must be a table".into());
        }
        Ok(Self(config))
    }
}
