use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use runward_protocol::Env;
use rustix::process::{Signal, getpid, kill_process};

use crate::shells::Shells;

pub const PATH_SEPARATOR: &str = ":";
pub const PASSED_VARIABLES: &[&str] = &["USER", "LOGNAME", "SHELL", "TMPDIR"];
pub const DEFAULT_VARIABLES: &[(&str, &str)] = &[("PATH", "/usr/local/bin:/usr/bin:/bin")];

pub fn same_variable(one: &str, other: &str) -> bool {
    one == other
}

/// Whether an action or a field is not built for this system.
pub fn lacks(_feature: &str) -> bool {
    false
}

pub fn find_shells(base: &Env) -> Shells {
    let directories = ["/bin", "/usr/bin"]
        .into_iter()
        .chain(base.get("PATH").into_iter().flat_map(|path| path.split(PATH_SEPARATOR)));
    let bash = directories
        .map(|directory| Path::new(directory).join("bash"))
        .find(|path| path.is_absolute() && path.is_file());
    Shells {
        line: Some(bash.clone().unwrap_or_else(|| "/bin/sh".into())),
        announced: None,
        sh: vec!["sh".into(), "/bin/sh".into()],
        bash: vec!["bash".into(), bash.unwrap_or_else(|| "/bin/bash".into())],
        powershell: vec!["pwsh".into(), "powershell".into()],
    }
}

/// The directories that hold users' home directories.
pub fn homes() -> Vec<PathBuf> {
    // On macOS the last is `/Users` under another name, which is not a link.
    ["/home", "/Users", "/System/Volumes/Data/Users"].map(PathBuf::from).into()
}

/// Where programs start that were given no directory, if that is not the root.
pub fn system_dir() -> Option<PathBuf> {
    None
}

pub fn is_socket(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.file_type().is_socket())
}

pub fn die() {
    let _ = kill_process(getpid(), Signal::KILL);
}
