//! What the owner asks for in a token, and is told of one.

use runward_engine::{Caller, HostRule, OWNER_TENANT, Rights, RunnerAccess};
use runward_protocol::{Error, ErrorKind, Fields, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Holder;

/// The tenant of a runner that serves them all. No tenant can have this name.
const EVERY_TENANT: &str = "*";
const MAX_NAME_CHARS: usize = 64;
const DEFAULT_MAX_SESSIONS: u32 = 256;
const DEFAULT_MAX_JOBS: u32 = 2048;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CreateToken {
    /// Up to 64 letters, digits and `._@-`, starting with a letter or a digit.
    pub name: String,
    /// Tokens of one tenant share its work. The default is `name`, or for a runner every tenant.
    pub tenant: Option<String>,
    /// Make the token with which runner `name` joins, and which can do nothing else.
    #[serde(default)]
    pub runner: bool,
    /// `false` forbids host programs.
    pub native: Option<bool>,
    /// How many sessions the tenant may have. The default is 256.
    pub max_sessions: Option<u32>,
    /// How many queued and running jobs the tenant may have. The default is 2048.
    pub max_jobs: Option<u32>,
    /// The hosts that it may open to a session that it makes.
    #[serde(default)]
    pub allow_hosts: Vec<String>,
}

impl Fields for CreateToken {
    fn check(&self) -> Result<()> {
        check_name("name", &self.name)?;
        self.tenant.iter().try_for_each(|tenant| check_name("tenant", tenant))?;
        for host in &self.allow_hosts {
            host.parse::<HostRule>().map_err(|error| Error::invalid("allow_hosts", error))?;
        }
        if self.runner {
            if self.native == Some(false)
                || !self.allow_hosts.is_empty()
                || self.max_sessions.or(self.max_jobs).is_some()
            {
                return Err(Error::invalid(
                    "runner",
                    "a runner sets its own limits, not its token",
                ));
            }
            return Ok(());
        }
        if self.tenant() == OWNER_TENANT {
            return Err(Error::new(
                ErrorKind::InvalidArguments,
                format!("`tenant`: {OWNER_TENANT} is kept for `runward run` and `runward mcp`"),
                "Name another tenant.",
            ));
        }
        Ok(())
    }
}

impl CreateToken {
    fn tenant(&self) -> &str {
        self.tenant.as_deref().unwrap_or(if self.runner { EVERY_TENANT } else { &self.name })
    }

    pub(super) fn into_info(self, created_at_ms: u64) -> TokenInfo {
        TokenInfo {
            tenant: self.tenant().to_owned(),
            name: self.name,
            role: if self.runner { Role::Runner } else { Role::Agent },
            native: self.native.unwrap_or(true),
            max_sessions: self.max_sessions.unwrap_or(DEFAULT_MAX_SESSIONS),
            max_jobs: self.max_jobs.unwrap_or(DEFAULT_MAX_JOBS),
            allow_hosts: self.allow_hosts,
            created_at_ms,
        }
    }
}

pub fn check_name(field: &str, name: &str) -> Result<()> {
    if name.len() <= MAX_NAME_CHARS
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._@-".contains(&byte))
    {
        return Ok(());
    }
    let rule = "letters, digits or `._@-`, and start with a letter or a digit";
    Err(Error::invalid(field, format_args!("must be 1 to {MAX_NAME_CHARS} {rule}")))
}

/// What a token is for. It is stored, so that a server never takes a role that it does not know for an agent's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(description = "What a token is for.")]
pub enum Role {
    Agent,
    Runner,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TokenInfo {
    pub name: String,
    /// `*` for a runner that serves every tenant.
    pub tenant: String,
    pub role: Role,
    pub native: bool,
    pub max_sessions: u32,
    pub max_jobs: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allow_hosts: Vec<String>,
    /// Milliseconds since the Unix epoch.
    pub created_at_ms: u64,
}

impl TokenInfo {
    pub(super) fn holder(&self) -> Holder {
        let Self { role, native, max_sessions, max_jobs, .. } = *self;
        let runner = |access| Holder::Runner { name: self.name.clone(), access };
        match role {
            Role::Agent => {
                let rights = Rights { native, max_sessions, max_jobs };
                let hosts = self.allow_hosts.iter().filter_map(|host| host.parse().ok()).collect();
                Holder::Caller(Caller::tenant(&self.tenant).with_rights(rights, hosts))
            }
            Role::Runner if self.tenant == EVERY_TENANT => runner(RunnerAccess::Everyone),
            Role::Runner => runner(RunnerAccess::Tenant(self.tenant.clone())),
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct CreatedToken {
    /// Shown this once: only its hash is kept.
    pub token: String,
    #[serde(flatten)]
    pub info: TokenInfo,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct TokenList {
    /// By name.
    pub tokens: Vec<TokenInfo>,
}
