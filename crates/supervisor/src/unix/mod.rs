//! Linux and macOS: the service has an init below it, which forks a reaper for each job.

mod cgroup;
mod init;
mod inside;
mod launch;
mod machine;
mod pipes;
mod reaper;
mod socket;
mod ssh_agent;
mod sys;
mod tree;
mod usage;

pub use self::cgroup::delegated_cgroup;
pub use self::inside::{Inside, Reaper};
pub use self::launch::{claim, run_if_requested, start};
pub use self::machine::{
    boot_id, keep_stdio_from_children, oem_code_page, physical_memory, raise_descriptor_limit,
    redirect_stderr,
};
pub use self::pipes::{Sink, Source, StreamEnd};
pub use self::socket::{Address, Listener, Socket};
pub use self::sys::end_with_this_process;
pub use self::usage::{Usage, disk_bytes};
