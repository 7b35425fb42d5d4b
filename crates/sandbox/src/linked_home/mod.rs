//! The session's home at the levels without mounts. It cannot stand where the real one does, so links in it lead to the
//! toolchains there.

#[cfg(unix)]
mod links;

use std::path::PathBuf;

use runward_protocol::Env;

#[cfg(target_os = "linux")]
pub use self::links::link_grants;
#[cfg(unix)]
pub use self::links::{fill, make_directories, writable_directories};
use crate::Profile;
use crate::profile::GIT_CONFIG;

pub fn home(profile: &Profile) -> PathBuf {
    profile.scratch_dir().join("home")
}

pub fn temporary(profile: &Profile) -> PathBuf {
    profile.scratch_dir().join("tmp")
}

pub fn env(profile: &Profile) -> Env {
    let paths = [
        ("HOME", home(profile)),
        ("TMPDIR", temporary(profile)),
        ("GIT_CONFIG_SYSTEM", profile.provided(GIT_CONFIG)),
        ("CARGO_HOME", home(profile).join(".cargo")),
    ];
    let mut env = Env::from(paths.map(|(name, path)| (name.into(), path.display().to_string())));
    // Its shims are read-only, and it can wait a minute for a lock among them.
    env.insert("PYENV_REHASH_TIMEOUT".into(), "0".into());
    if cfg!(target_os = "macos") {
        // Apple's git and compilers keep a cache, by default in a directory that all of the user's programs trust.
        env.insert("xcrun_db".into(), temporary(profile).join("xcrun_db").display().to_string());
    }
    #[cfg(unix)]
    if rustix::process::geteuid().is_root() {
        // Root's tar fails unless it can give files away.
        env.insert("TAR_OPTIONS".into(), "--no-same-owner".into());
    }
    env
}
