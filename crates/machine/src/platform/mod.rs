//! What this crate does differently on Windows.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use runward_protocol::{Error, ErrorKind, Result};

pub use self::system::{
    DEFAULT_VARIABLES, PASSED_VARIABLES, PATH_SEPARATOR, die, find_shells, homes, is_socket, lacks,
    same_variable, system_dir,
};

/// Refuses an action or a field that is not built for this system.
pub fn require(feature: &str) -> Result<()> {
    if !lacks(feature) {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::CapabilityUnavailable,
        format!("`{feature}` is not available on {}", std::env::consts::OS),
        "Do without it, or use a session on a Linux machine.",
    ))
}
