//! Puts the user's mirror settings into the session's home.

use std::path::Path;

use crate::Profile;

/// Beside each file, the text that it was given. A file that differs from that has been edited by a command, and stays.
const GIVEN: &str = "runward";

/// Commands can leave links there, so call it only with no more rights than they have.
pub fn write_home_files(profile: &Profile, home: &Path) {
    for file in &profile.home_files {
        let path = home.join(&file.path);
        let given = path.with_added_extension(GIVEN);
        let read = |path: &Path| path.is_file().then(|| std::fs::read(path).ok()).flatten();
        let is_ours = path.symlink_metadata().is_err()
            || read(&path).is_some() && read(&path) == read(&given);
        // Where a grant covers the place, it is the owner's own directory.
        let in_real_home = profile.home.as_ref().map(|real| real.join(&file.path));
        let grants = profile.view.grants.iter().chain(&profile.opened);
        let is_granted = in_real_home
            .is_some_and(|it| it == path && { grants }.any(|grant| it.starts_with(&grant.path)));
        if is_ours
            && !is_granted
            && path.parent().is_some_and(|it| std::fs::create_dir_all(it).is_ok())
        {
            for path in [path, given] {
                let _ = std::fs::remove_file(&path);
                let _ = std::fs::File::create_new(path)
                    .and_then(|mut it| std::io::Write::write_all(&mut it, file.text.as_bytes()));
            }
        }
    }
}
