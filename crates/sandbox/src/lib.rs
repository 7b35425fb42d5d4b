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
//! On Linux, [`Amendments`] open paths and lock files in a sandbox that has processes, and a [`Broker`] in the supervisor
//! answers the system calls that the kernel's rules cannot decide. `Guards` puts back the protections of single files
//! when they lapse, and [`Bindings`] tells when a directory has been replaced, so that a new sandbox is needed.

mod amendments;
mod attachment;
mod bindings;
mod git;
mod host;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
mod mirrors;
#[cfg(not(target_os = "linux"))]
mod no_broker;
mod profile;
mod reach;
#[cfg(any(target_os = "macos", all(unix, test)))]
mod seatbelt;
mod toolchains;
mod trees;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

pub use crate::amendments::{Amendments, BrokerState, Refusal};
pub use crate::attachment::{Attachment, UsersGit};
pub use crate::bindings::{Bindings, Freshness};
pub use crate::git::{PushTargets, changed_by_checkout, push_targets};
pub use crate::host::Host;
#[cfg(target_os = "linux")]
pub use crate::linux::{
    Broker, Guards, confine_files, drop_own_privileges, fork_confined, fork_sibling,
    remove_abandoned_files, remove_files_of,
};
#[cfg(target_os = "macos")]
pub use crate::macos::{Guards, confine_files, drop_own_privileges, fork_confined, fork_sibling};
pub use crate::mirrors::{HomeFile, hosts_in, mirror_variable};
#[cfg(not(target_os = "linux"))]
pub use crate::no_broker::{Broker, remove_abandoned_files, remove_files_of};
pub use crate::profile::{Access, Base, Grant, Profile, View};
pub use crate::reach::Reach;
pub use crate::toolchains::{CERTIFICATE_VARIABLES, KEY_DIRECTORIES, TOOLCHAIN_VARIABLES};
pub use crate::trees::{Tree, WHOLE_TREES, WORKSPACE_TREE};
#[cfg(unix)]
use crate::unix::Step;
#[cfg(unix)]
pub use crate::unix::file_view::FileView;
#[cfg(unix)]
pub use crate::unix::{Confinement, Error, fork, restrict_to_owner};
#[cfg(windows)]
pub use crate::windows::restrict_to_owner;
