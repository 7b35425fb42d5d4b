//! A new sandbox for each command: a read-only system, a writable workspace and no network.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use crate::rig::{Bare, Rig, time_printing};

const PROGRAM: &str = "bubblewrap/usr/bin/bwrap";
const CONFINEMENT: &str = "--unshare-all --die-with-parent --dev /dev --proc /proc --tmpfs /tmp";

pub fn trial<'a>(
    rig: &Rig,
    bare: &Bare,
    line: &str,
    expected: &'a str,
) -> Result<impl FnMut() -> Result<Duration> + use<'a>> {
    let mut command = bare.command(super::installed(rig, PROGRAM)?);
    command
        .args(["--ro-bind", "/", "/"])
        .args(CONFINEMENT.split(' '))
        .arg("--bind")
        .args([&bare.directory; 2]);
    command.arg(&bare.bash).args(["-c", line]);
    Ok(move || time_printing(&mut command, expected))
}

/// Runs `echo hi` on another root.
pub fn trial_in(
    rig: &Rig,
    bare: &Bare,
    root: &Path,
) -> Result<impl FnMut() -> Result<Duration> + use<>> {
    let mut command = bare.command(super::installed(rig, PROGRAM)?);
    command.arg("--ro-bind").arg(root).arg("/").args(CONFINEMENT.split(' '));
    command.args(["/bin/bash", "-c", "echo hi"]);
    Ok(move || time_printing(&mut command, "hi\n"))
}
