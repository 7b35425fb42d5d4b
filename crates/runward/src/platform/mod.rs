//! Standard streams, terminals, signals, detached processes and the allocator, which differ between systems.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::io;

pub use self::system::{
    CONFIG_BASE, STATE_BASE, SignalListener, Terminal, directory_of, exit_code, has_room, is_alive,
    is_ignored, leave_terminal, make_executable, opener, parent_process, read_stdin,
    read_unseen_line, restart_with, spawn_apart, stderr_file, stdin_is_null, write_raw,
};

/// Has large buffers go back to the system. Left alone, glibc keeps them in the arena of each thread that used one.
#[cfg_attr(all(target_os = "linux", target_env = "gnu"), expect(unsafe_code))]
pub fn return_large_buffers() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: the calls take only numbers, and the allocator locks itself.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 2 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 4 << 20);
    }
}

/// On Windows: the console closing, Ctrl-C and Ctrl-Break.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Signal {
    Hangup = 1,
    Interrupt = 2,
    Terminate = 15,
}

impl Signal {
    pub fn number(self) -> i32 {
        self as i32
    }
}

/// Listens from now on, and resolves when a server or runner is asked to stop.
pub fn stop_request() -> io::Result<impl Future<Output = ()>> {
    let mut terminate = SignalListener::new(Signal::Terminate)?;
    let mut interrupt = SignalListener::new(Signal::Interrupt)?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
