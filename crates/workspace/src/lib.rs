//! A workspace's files, reached only through a directory handle.

mod guest;
mod root;

pub use guest::Guest;
pub use root::{DirEntry, FileType, OpenOptions, Root};
