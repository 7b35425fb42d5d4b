use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use runward_protocol::Env;
use runward_sandbox::Host;
use rustix::process::{Signal, getpid, kill_process};

use crate::old_bash;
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

/// A Mac's own bash is version 3.2, so one further on is taken if that is newer.
pub fn find_shells(base: &Env, host: &Host) -> Shells {
    let on_path = base.get("PATH").into_iter().flat_map(|path| path.split(PATH_SEPARATOR));
    let directories = ["/bin", "/usr/bin"]
        .into_iter()
        .chain(on_path)
        .chain(["/opt/homebrew/bin", "/usr/local/bin"]);
    // Each is asked for its version outside the sandbox, so none may be an agent's.
    let mut all = directories.map(|directory| Path::new(directory).join("bash")).filter(|path| {
        let is_trusted = path.canonicalize().is_ok_and(|real| !host.is_workspace(&real));
        path.is_absolute() && path.is_file() && is_trusted
    });
    let first = all.next();
    let mut old_bash = first.as_deref().and_then(old_bash::version_if_old);
    let newer =
        old_bash.as_ref().and_then(|_| all.find(|path| old_bash::version_if_old(path).is_none()));
    old_bash.take_if(|_| newer.is_some());
    let (preferred, bash) = (newer.clone().unwrap_or_else(|| "bash".into()), newer.or(first));
    Shells {
        line: Some(bash.clone().unwrap_or_else(|| "/bin/sh".into())),
        announced: None,
        old_bash,
        sh: vec!["sh".into(), "/bin/sh".into()],
        bash: vec![preferred, bash.unwrap_or_else(|| "/bin/bash".into())],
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
