//! Checks content against the digest that names it.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use runward_protocol::Result;
use runward_protocol::person::brief;
use sha2::{Digest, Sha256};

use crate::unusable;

const PREFIX: &str = "sha256:";

pub fn hex(bytes: &[u8]) -> String {
    to_hex(Sha256::new_with_prefix(bytes))
}

fn to_hex(hasher: Sha256) -> String {
    hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The digest comes from the image, so it is checked before it becomes part of a path.
pub fn file_in(directory: &Path, digest: &str) -> Result<PathBuf> {
    let name = digest.strip_prefix(PREFIX);
    let name = name.filter(|it| it.len() == 64 && it.bytes().all(|byte| byte.is_ascii_hexdigit()));
    name.map(|name| directory.join(name))
        .ok_or_else(|| unusable(format!("`{}` is not a SHA-256 digest", brief(digest))))
}

/// Hashes what is read through it.
pub struct Checked<R>(R, Sha256);

impl<R: Read> Checked<R> {
    pub fn new(stream: R) -> Self {
        Self(stream, Sha256::new())
    }

    /// Reads the rest, and fails unless the whole has this digest.
    pub fn finish(mut self, digest: &str) -> Result<()> {
        io::copy(&mut self, &mut io::sink()).map_err(unusable)?;
        let is_right = digest.strip_prefix(PREFIX) == Some(&to_hex(self.1));
        is_right.then_some(()).ok_or_else(|| {
            unusable(format!("its content does not match the digest {}", brief(digest)))
        })
    }
}

impl<R: Read> Read for Checked<R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.0.read(bytes).inspect(|count| self.1.update(&bytes[..*count]))
    }
}
