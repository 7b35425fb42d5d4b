//! What differs between systems. Each gives the same items, which behave as on Linux as far as they can.

#[cfg(not(target_os = "linux"))]
mod lacking;
#[cfg(not(target_os = "linux"))]
mod metadata;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::ffi::OsStr;

#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;
#[cfg(not(target_os = "linux"))]
pub use {
    lacking::allocate,
    metadata::{Metadata, MetadataExt},
};

/// Whether some file system here takes the two for one name.
pub(crate) fn may_be_same_name(left: &OsStr, right: &OsStr) -> bool {
    // Both ways, since letters such as the long s and the Kelvin sign meet their plain forms in only one.
    let fold = |name: &OsStr| name.to_string_lossy().to_uppercase().to_lowercase();
    left.eq_ignore_ascii_case(right)
        || (IGNORES_CASE && !(left.is_ascii() && right.is_ascii()) && fold(left) == fold(right))
}
