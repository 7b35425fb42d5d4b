//! A workspace's files, reached only through a directory handle, so that no path leads outside the workspace.
//!
//! [`Root`] holds the handle and resolves a path one name at a time. The kernel is never given `..` or a link to
//! follow, so swapping a directory for a link midway gains nothing. `Root` also refuses changes to protected paths.
//! The embedded runtime uses a `Root` as its whole file system, with the workspace as `/`.
//!
//! [`Workspace`] builds the file actions on a `Root`: `read`, `list`, `edit` and `write`. These actions refuse a path
//! that leads out, except to what an [`Outside`] offers. They mask secrets in the text that they show. An
//! [`Upload`] takes a file's raw bytes in pieces.
//!
//! A write or an edit is first prepared as a [`Change`], which is checked in memory and touches nothing. Applying the
//! change stages every file, then renames each into place. If the process dies midway, [`Workspace::recover`] clears
//! up from the change's [`Manifest`], which the caller must have stored beforehand.
//!
//! [`tree`] reads and writes whole directories, for tar streams, images and snapshots.
//!
//! File calls block. `platform` makes them behave on macOS and Windows as they do on Linux, as far as possible.

mod archive;
mod change;
mod diff;
mod edit;
mod encoding;
mod errno;
mod failure;
mod file_type;
pub mod gitignore;
mod guest;
mod hidden;
mod image;
mod list;
mod masking;
mod near_name;
mod open_options;
mod paths;
mod platform;
mod read;
mod root;
mod status;
mod text;
pub mod tree;
mod upload;
mod watch;
mod workspace;
mod write;

pub use archive::{Archive, OpenDirectory};
pub use change::{Change, Manifest, Recovery};
pub use diff::Differ;
pub use edit::{ExactPatch, MovedHunk};
pub use errno::{error_number, reason};
pub use failure::AtPath;
pub use file_type::{DirEntry, FileType};
pub use guest::Guest;
pub use hidden::Hidden;
pub use image::image_problem;
pub use open_options::OpenOptions;
pub use paths::{ends_in_slash, guest_join, guest_text};
pub use platform::{
    Dir, Errno, Extended, Metadata, MetadataExt, NULL_DEVICE, Poller, allocate, guest_bytes,
    guest_path, host_path, metadata_of, read_at, seekable, set_append, set_mode, strip_root,
    terminal_size, try_set_owner, waiting_bytes, write_at,
};
pub use root::{Location, Outside, Overlays, Rights, Root, is_protected};
pub use status::FileStatus;
pub use upload::Upload;
pub use watch::{Direction, Watch};
pub use workspace::Workspace;
pub use write::Write;
