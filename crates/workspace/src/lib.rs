//! A workspace's files, reached only through a directory handle.

mod change;
mod diff;
mod edit;
mod errno;
mod failure;
mod file_type;
mod guest;
mod list;
mod masking;
mod paths;
mod platform;
mod read;
mod root;
mod text;
mod upload;
mod watch;
mod workspace;
mod write;

pub use change::{Change, Manifest, Recovery};
pub use edit::{ExactPatch, MovedHunk};
pub use errno::{error_number, reason};
pub use file_type::FileType;
pub use guest::Guest;
pub use paths::{guest_join, guest_text};
pub use platform::{
    Errno, Metadata, MetadataExt, NULL_DEVICE, Poller, allocate, guest_bytes, guest_path,
    host_path, metadata_of, read_at, seekable, set_append, strip_root, terminal_size,
    waiting_bytes, write_at,
};
pub use root::{DirEntry, OpenOptions, Root};
pub use upload::Upload;
pub use watch::{Direction, Watch};
pub use workspace::Workspace;
pub use write::Write;
