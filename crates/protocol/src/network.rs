//! The owner's ways of opening a session's network.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Fields, Result};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AllowHost {
    /// A name, `*.name` or an address, with `:port` to open only that port.
    pub host: String,
    /// Open it to every session, and add it to the configuration file.
    #[serde(default)]
    pub always: bool,
}

impl Fields for AllowHost {}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PublishPort {
    /// On the session's loopback.
    #[schemars(range(min = 1))]
    pub port: u16,
}

impl Fields for PublishPort {
    fn check(&self) -> Result<()> {
        if self.port == 0 { Err(Error::invalid("port", "must be at least 1")) } else { Ok(()) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PublishedPort {
    pub port: u16,
    /// On this machine's 127.0.0.1: the same number if that was free.
    pub host_port: u16,
}

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GrantAccess {
    /// The path of an SSH agent's socket, whose keys the session may then sign with.
    pub ssh_agent: Option<String>,
    pub credential: Option<GitCredential>,
}

/// What git answers when one host asks for a password. It is a secret: masked, and never stored.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GitCredential {
    /// With `:port` if that is not the usual one.
    pub host: String,
    pub username: String,
    pub password: String,
}

impl Fields for GrantAccess {
    fn check(&self) -> Result<()> {
        let is_one_line = |text: &String| text.len() <= 8192 && !text.contains(char::is_control);
        match &self.credential {
            Some(GitCredential { username, password, .. })
                if !is_one_line(username) || !is_one_line(password) =>
            {
                Err(Error::invalid(
                    "credential",
                    "its username and password must each be one line of at most 8192 bytes",
                ))
            }
            None if self.ssh_agent.is_none() => {
                Err(Error::invalid("credential", "give it, or `ssh_agent`"))
            }
            _ => Ok(()),
        }
    }
}
