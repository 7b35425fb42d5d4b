//! The images and snapshots on this machine's disk, and the holds that keep them there while sessions use them.

mod holds;
mod images;
mod snapshots;

use std::path::Path;

pub use self::holds::Hold;
pub use self::images::{Images, root_in};
pub use self::snapshots::{Snapshots, files_in};

/// Puts all that was written below `directory` on its disk, so that a rename can then publish it. It blocks.
fn sync_files(directory: &Path) -> std::io::Result<()> {
    cfg_select! {
        target_os = "linux" => { Ok(rustix::fs::syncfs(std::fs::File::open(directory)?)?) }
        unix => { directory.metadata().map(|_| rustix::fs::sync()) }
        _ => { directory.metadata().map(drop) }
    }
}
