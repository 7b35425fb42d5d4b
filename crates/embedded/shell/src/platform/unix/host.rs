//! The user, the machine and its memory.

use std::ffi::CStr;

use rustix::fs::Mode;
use rustix::process::{self, Resource, Rlimit, setrlimit};

use crate::platform::{Host, SAMPLE_EVERY, STACK_BYTES, private_bytes};

pub const HAS_MODES: bool = true;

pub fn host() -> Host {
    let system = rustix::system::uname();
    let text = |field: &CStr| field.to_string_lossy().into_owned();
    Host {
        kernel: text(system.sysname()),
        machine: text(system.machine()),
        name: Some(text(system.nodename())),
        release: Some(text(system.release())),
        version: Some(text(system.version())),
    }
}

/// The numbers of the user and of the group.
pub fn user() -> Option<(u32, u32)> {
    Some((process::getuid().as_raw(), process::getgid().as_raw()))
}

pub fn umask() -> u32 {
    let mask = process::umask(Mode::empty());
    process::umask(mask);
    mask.bits() as _
}

pub fn set_umask(mask: u32) {
    process::umask(Mode::from_raw_mode(mask as _));
}

/// A fork that passes its limit aborts, which its parent sees. Later forks inherit the limits of the first.
pub(super) fn limit_fork(memory_bytes: u64, is_first: bool) {
    // JavaScript and WebAssembly count for themselves, and should get there first.
    let most = memory_bytes.saturating_add(memory_bytes / 2 + (64 << 20));
    if is_first {
        let limit = |bytes| Rlimit { current: Some(bytes), maximum: Some(bytes) };
        setrlimit(Resource::Data, limit(most.saturating_add(STACK_BYTES as u64))).ok();
        setrlimit(Resource::Core, limit(0)).ok();
    }
    // The limit on data does not cover what macOS's allocator maps.
    if cfg!(target_os = "macos") {
        let watch = move || {
            while private_bytes() <= Some(most) {
                std::thread::sleep(SAMPLE_EVERY);
            }
            std::process::abort()
        };
        std::thread::Builder::new().spawn(watch).ok();
    }
}
