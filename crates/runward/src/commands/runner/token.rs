//! Takes the token out of the environment, where `/proc` or a configured `pass_env` could show it to a command.

use std::io;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::platform::restart_with;

pub const FLAG: &str = "token-on-stdin";
const VARIABLE: &str = "RUNWARD_TOKEN";
/// Any pipe holds this much with nobody reading.
const MAX_BYTES: usize = 512;

/// Unsetting the variable would leave it in `/proc/PID/environ`, so the process starts again without it and keeps its id.
/// Windows cannot do that, and there this returns the token.
pub fn take_from_environment() -> Result<String> {
    let token = std::env::var(VARIABLE).unwrap_or_default();
    let token = token.trim();
    ensure!(
        (1..=MAX_BYTES).contains(&token.len()) && token.bytes().all(|byte| byte.is_ascii_graphic()),
        "{VARIABLE} must hold the token that `runward token create NAME --runner` printed on the server"
    );
    let mut command = Command::new(std::env::current_exe()?);
    command.args(std::env::args_os().skip(1)).arg(format!("--{FLAG}"));
    restart_with(command.env_remove(VARIABLE), token).context("cannot start the runner")?;
    Ok(token.to_owned())
}

pub fn read() -> Result<String> {
    io::read_to_string(io::stdin()).context("cannot read the token")
}
