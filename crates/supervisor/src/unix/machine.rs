//! What a server needs to know of its machine, and to arrange for its own process.

use std::fs::File;
use std::io;
use std::sync::OnceLock;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Lets this process open as many descriptors as it may, and returns the soft limit that it started with. Commands get
/// that one back, since a high limit breaks programs that use `select`.
pub fn raise_descriptor_limit() -> Option<u64> {
    static ORIGINAL: OnceLock<Option<u64>> = OnceLock::new();
    *ORIGINAL.get_or_init(|| {
        let limit = getrlimit(Resource::Nofile);
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit { current: super::os::most_descriptors(limit), ..limit },
        );
        limit.current
    })
}

/// The code page that console programs write in. Only Windows has one.
pub fn oem_code_page() -> Option<u16> {
    None
}

/// Nothing to do here: a child that is given other standard streams does not keep ours too.
pub fn keep_stdio_from_children() {}

pub fn redirect_stderr(file: File) -> io::Result<()> {
    Ok(rustix::stdio::dup2_stderr(file)?)
}
