//! A new sandbox for each command: a read-only system, a writable workspace and no network.

use std::time::Duration;

use anyhow::Result;

use crate::rig::{Bare, Rig, time_printing};

const CONFINEMENT: &str =
    "--unshare-all --die-with-parent --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp";

pub fn trial<'a>(
    rig: &Rig,
    bare: &Bare,
    line: &str,
    expected: &'a str,
) -> Result<impl FnMut() -> Result<Duration> + use<'a>> {
    let mut command = bare.command(super::installed(rig, "bubblewrap/usr/bin/bwrap")?);
    command.args(CONFINEMENT.split(' ')).arg("--bind").args([&bare.directory; 2]);
    command.arg(&bare.bash).args(["-c", line]);
    Ok(move || time_printing(&mut command, expected))
}
