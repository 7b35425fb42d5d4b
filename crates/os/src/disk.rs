//! What the file system under a path is like.

use std::path::Path;

/// What this user may still write on the disk of `path`. `None` where the file system does not say.
pub fn available_bytes(path: &Path) -> Option<u64> {
    let disk = fs4::statvfs(path).ok().filter(|disk| disk.total_space() > 0)?;
    Some(disk.available_space())
}

/// The name of the network file system that `path` is on, such as `NFS`. `None` for a local disk, and where the system
/// does not say: a FUSE mount can be either.
#[cfg(target_os = "linux")]
pub fn network_file_system(path: &Path) -> Option<&'static str> {
    // The numbers are the kernel's, from `linux/magic.h`. A 32-bit system gives the large ones as negative.
    match rustix::fs::statfs(path).ok()?.f_type as u32 {
        0x6969 => Some("NFS"),
        0x517B | 0xFF53_4D42 | 0xFE53_4D42 => Some("SMB"),
        0x5346_414F | 0x6B41_4653 => Some("AFS"),
        0x00C3_6400 => Some("CephFS"),
        0x0BD0_0BD0 => Some("Lustre"),
        0x0102_1997 => Some("9P"),
        _ => None,
    }
}

/// The name of the network file system that `path` is on, such as `NFS`. `None` for a local disk.
#[cfg(target_os = "macos")]
pub fn network_file_system(path: &Path) -> Option<&'static str> {
    let name = rustix::fs::statfs(path).ok()?.f_fstypename.map(|byte| byte as u8);
    match name.split(|byte| *byte == 0).next()? {
        b"nfs" => Some("NFS"),
        b"smbfs" => Some("SMB"),
        b"afpfs" => Some("AFP"),
        b"webdav" => Some("WebDAV"),
        _ => None,
    }
}

/// `SMB` for a path on a share, even through a mapped drive. `None` for a local disk.
#[cfg(windows)]
pub fn network_file_system(path: &Path) -> Option<&'static str> {
    use std::path::{Component, Prefix};

    let real = std::fs::canonicalize(path).ok()?;
    let Component::Prefix(start) = real.components().next()? else { return None };
    matches!(start.kind(), Prefix::UNC(..) | Prefix::VerbatimUNC(..)).then_some("SMB")
}
