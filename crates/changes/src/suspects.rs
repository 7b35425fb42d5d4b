//! What a watcher tells a scan.

use std::collections::BTreeSet;

/// Where a scan has to look.
#[derive(Default)]
pub struct Suspects {
    pub is_everything: bool,
    /// A file here is read again whatever its status says, and a directory is walked.
    pub paths: BTreeSet<Vec<u8>>,
    /// Opaque directories in which something has changed.
    pub opaque: BTreeSet<Vec<u8>>,
}
