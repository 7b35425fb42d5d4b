//! The owner's ways of opening a session's network and files, and of closing them again.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::named_enum::named_enum;
use crate::{Error, Fields, Result};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Allow {
    /// A name, `*.name` or an address, with `:port` to open only that port.
    pub host: Option<String>,
    /// Absolute paths to open for reading.
    pub read: Vec<String>,
    /// Absolute paths to open for writing. One that does not exist is made.
    pub write: Vec<String>,
    /// Remember it for the session's workspace, across sessions and restarts.
    pub project: bool,
    /// Open the host to every session, and add it to the configuration file.
    pub always: bool,
}

impl Fields for Allow {
    fn check(&self) -> Result<()> {
        let has_paths = !self.read.is_empty() || !self.write.is_empty();
        if self.host.is_none() && !has_paths {
            Err(Error::invalid("host", "give it, or `read` or `write`"))
        } else if self.always && (self.project || has_paths) {
            Err(Error::invalid(
                "always",
                "is only for a host, and cannot be combined with `project`",
            ))
        } else {
            Ok(())
        }
    }
}

named_enum! {
    GrantKind {
        Host = "host",
        Read = "read",
        Write = "write",
        Port = "port",
        Command = "command",
        SshAgent = "ssh_agent",
        Credential = "credential",
    }
}

named_enum! {
    GrantScope {
        Once = "once",
        Session = "session",
        Project = "project",
        Always = "always",
    }
}

/// Something that the owner has granted, and can revoke.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Granted {
    pub grant_id: String,
    pub kind: GrantKind,
    /// The host, the path, the port or the command.
    pub value: String,
    pub scope: GrantScope,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workspace: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct GrantList {
    pub grants: Vec<Granted>,
}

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
