//! Linux and macOS: the service has an init below it, which forks a reaper for each job.
//!
//! What differs between the two is in `linux` and `macos`, which export the same names.

mod cgroup;
mod errands;
mod init;
mod inside;
mod launch;
#[cfg(target_os = "linux")]
mod linux;
mod lock_holders;
mod machine;
#[cfg(target_os = "macos")]
mod macos;
mod pipes;
mod reaper;
#[cfg(any(target_os = "macos", test))]
mod sessions;
mod socket;
mod spawner;
mod ssh_agent;
mod sys;
mod tree;
mod usage;

pub use self::cgroup::delegated_cgroup;
pub use self::inside::{Inside, Reaper};
pub use self::launch::{claim, run_if_requested, start};
#[cfg(target_os = "linux")]
use self::linux as os;
pub use self::lock_holders::LockHolders;
pub use self::machine::{
    keep_stdio_from_children, oem_code_page, raise_descriptor_limit, redirect_stderr,
};
#[cfg(target_os = "macos")]
use self::macos as os;
pub use self::os::{boot_id, physical_memory};
pub use self::pipes::{Sink, Source, StreamEnd};
pub use self::socket::{Address, Listener, Socket};
pub use self::sys::end_with_this_process;
pub use self::usage::Usage;
