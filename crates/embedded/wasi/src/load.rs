//! Reads a module from the workspace, and names what is there instead of one.

use std::io::{ErrorKind, Read};
use std::path::Path;

use runward_workspace::{OpenOptions, Root};

use crate::failure::Failure;

const MAX_MODULE_BYTES: u64 = 256 << 20;

pub fn read(root: &Root, path: &Path) -> Result<Vec<u8>, Failure> {
    let refuse = |what: &str| Err(Failure::Unusable(what.into()));
    let file = match root.open_file(path, &OpenOptions::default()) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Err(Failure::NotFound),
        opened => opened?,
    };
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return refuse("is not a file");
    }
    if metadata.len() > MAX_MODULE_BYTES {
        return refuse(&format!("is larger than the limit of {} MiB", MAX_MODULE_BYTES >> 20));
    }
    let mut bytes = Vec::new();
    file.take(MAX_MODULE_BYTES).read_to_end(&mut bytes)?;
    match bytes.strip_prefix(b"\0asm") {
        Some([_, _, 1, 0, ..]) => {
            refuse("is a component, and only core modules run: build it for wasm32-wasip1")
        }
        Some(_) => Ok(bytes),
        None => refuse("is not a WebAssembly module in the binary format"),
    }
}
