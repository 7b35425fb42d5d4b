//! What differs between systems. Each gives the same items, which behave as on Linux as far as they can.

#[cfg(not(target_os = "linux"))]
mod lacking;
#[cfg(not(target_os = "linux"))]
mod metadata;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;
#[cfg(not(target_os = "linux"))]
pub use {
    lacking::allocate,
    metadata::{Metadata, MetadataExt},
};
