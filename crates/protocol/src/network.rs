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
