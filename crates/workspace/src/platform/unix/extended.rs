//! A file's extended attributes, which on Linux include its access list.

use std::fs::File;

use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fremovexattr, fsetxattr};

/// The kernel's limit, for the list of names and for each value.
const MAX_BYTES: usize = 64 << 10;
/// A write drops these, since they vouch for the old content.
const OF_CONTENT: [&[u8]; 3] = [b"security.capability", b"security.ima", b"security.evm"];

#[derive(Clone, Default, PartialEq)]
pub struct Extended(Vec<(Vec<u8>, Vec<u8>)>);

impl Extended {
    pub fn of(file: &File) -> Self {
        let mut buffer = vec![0; MAX_BYTES];
        let length = flistxattr(file, &mut buffer[..]).unwrap_or(0);
        let names = buffer[..length].to_vec();
        let kept = names.split(|byte| *byte == 0).filter(|name| !OF_CONTENT.contains(name));
        let pairs = kept.filter_map(|name| {
            let length = fgetxattr(file, name, &mut buffer[..]).ok()?;
            Some((name.to_vec(), buffer[..length].to_vec()))
        });
        Self(pairs.collect())
    }

    /// It fails if the access list cannot be set, since the mode alone would give the group more than it had.
    pub fn give_to(&self, file: &File) -> std::io::Result<()> {
        // A new file takes the default list of its directory.
        let _ = fremovexattr(file, "system.posix_acl_access");
        for (name, value) in &self.0 {
            match fsetxattr(file, &name[..], value, XattrFlags::empty()) {
                Err(error) if name.starts_with(b"system.") => return Err(error.into()),
                _ => {}
            }
        }
        Ok(())
    }
}
