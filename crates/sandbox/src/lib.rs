//! Confinement for commands: what a session may reach, and the sandbox that holds it to that.
//!
//! It works in three steps, in different processes:
//!
//! 1. When the owner attaches a directory, the server finds its toolchains and its repository ([`Attachment`]), and
//!    stores the result. This reads files and runs git, so it blocks.
//! 2. The server adds the session's own directories and its level, which gives a [`Profile`]: plain data.
//! 3. The session's supervisor forks init with `fork_confined`, and all that descends from init stays confined: by
//!    namespaces at level `full`, by Landlock and seccomp at `landlock`, and by Seatbelt on macOS. Windows has no level
//!    that confines.
//!
//! A sandbox cannot change once it is built. `Guards` puts back the protections of single files when they lapse, and
//! [`Bindings`] tells when a directory has been replaced, so that a new sandbox is needed.

mod attachment;
mod bindings;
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
pub use crate::bindings::{Bindings, Freshness};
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
