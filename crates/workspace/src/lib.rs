//! A workspace's files, reached only through a directory handle.

mod change;
mod diff;
mod edit;
mod failure;
mod guest;
mod list;
mod masking;
mod read;
mod root;
mod text;
mod upload;
mod workspace;

pub use change::{Change, Manifest, Recovery};
pub use guest::Guest;
pub use root::{DirEntry, FileType, OpenOptions, Root};
pub use upload::Upload;
pub use workspace::Workspace;
