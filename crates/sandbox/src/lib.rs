//! Confinement for commands.
//!
//! The server works out a session's [`Profile`]. On Linux and macOS its supervisor then forks the session's init with
//! `fork_confined`, and all that descends from init stays confined. Windows has no level that confines.

mod attachment;
mod git;
mod linked_home;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
mod profile;
#[cfg(any(target_os = "macos", all(unix, test)))]
mod seatbelt;
mod toolchains;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

pub use crate::attachment::{Attachment, Host};
pub use crate::git::push_hosts;
#[cfg(target_os = "linux")]
pub use crate::linux::{Guards, drop_own_privileges, fork_confined, landlock};
#[cfg(target_os = "macos")]
pub use crate::macos::{Guards, drop_own_privileges, fork_confined};
pub use crate::profile::{Access, Grant, Profile, View};
pub use crate::toolchains::{CERTIFICATE_VARIABLES, TOOLCHAIN_VARIABLES};
#[cfg(unix)]
use crate::unix::Step;
#[cfg(unix)]
pub use crate::unix::{Confinement, Error, fork, restrict_to_owner};
#[cfg(windows)]
pub use crate::windows::restrict_to_owner;
