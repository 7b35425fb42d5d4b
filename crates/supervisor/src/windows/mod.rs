//! Windows: there is no init and no reaper process. The service holds a Job Object for each job, and closing it, as
//! the service's death does, ends the whole tree.

mod command_line;
mod inside;
mod job_object;
mod launch;
mod locate;
mod lock_holders;
mod machine;
mod own_process;
mod pipes;
mod process;
mod program;
mod reaper;
mod shells;
mod socket;
mod spawn;
mod sys;

pub use self::inside::{Inside, Usage};
pub use self::launch::{claim, run_if_requested, start};
pub use self::lock_holders::LockHolders;
pub use self::machine::{
    boot_id, delegated_cgroup, discard_typed_input, keep_stdio_from_children, oem_code_page,
    physical_memory, raise_descriptor_limit, redirect_stderr,
};
pub use self::pipes::{Sink, Source, StreamEnd};
pub use self::reaper::Reaper;
pub use self::socket::{Address, Listener, Socket};
