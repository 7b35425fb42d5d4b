//! The user and the machine.

use crate::platform::Host;

pub const HAS_MODES: bool = false;

pub fn host() -> Host {
    Host {
        kernel: "Windows_NT".into(),
        machine: std::env::consts::ARCH.into(),
        name: std::env::var("COMPUTERNAME").ok(),
        release: None,
        version: None,
    }
}

/// Users have no numbers here.
pub fn user() -> Option<(u32, u32)> {
    None
}

pub fn umask() -> u32 {
    0o022
}

pub fn set_umask(_: u32) {}
