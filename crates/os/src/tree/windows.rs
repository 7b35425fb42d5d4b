//! Walks trees by path. A Windows path is long enough to name any file, and `remove_dir_all` does not recurse there.

use std::fs::{self, Metadata};
use std::io;
use std::path::Path;

/// Removes `path` and all below it, read-only files included. A link is removed and never followed. A missing path is
/// no error.
#[expect(clippy::permissions_set_readonly_false, reason = "on Windows it is only an attribute")]
pub fn remove_tree(path: &Path) -> io::Result<()> {
    let remove = || match path.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        _ => fs::remove_file(path).or_else(|_| fs::remove_dir_all(path)),
    };
    remove().or_else(|_| {
        // Git marks its objects read-only.
        walk(path, |path, file| {
            let mut permissions = file.permissions();
            if !file.is_symlink() && permissions.readonly() {
                permissions.set_readonly(false);
                let _ = fs::set_permissions(path, permissions);
            }
        });
        remove()
    })
}

/// The disk space that all below `path` takes. What cannot be read counts as nothing.
pub fn tree_bytes(path: &Path) -> u64 {
    let mut bytes = 0;
    walk(path, |_, file| bytes += file.len());
    bytes
}

fn walk(top: &Path, mut visit: impl FnMut(&Path, &Metadata)) {
    let mut directories = vec![top.to_owned()];
    while let Some(directory) = directories.pop() {
        for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
            let Ok(file) = entry.metadata() else { continue };
            visit(&entry.path(), &file);
            directories.extend(file.is_dir().then(|| entry.path()));
        }
    }
}
