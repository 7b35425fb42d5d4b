//! Takes the token out of the environment, where `/proc` or a configured `pass_env` could show it to a command.

use std::convert::Infallible;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub const FLAG: &str = "token-on-stdin";
const VARIABLE: &str = "RUNWARD_TOKEN";
/// Any pipe holds this much with nobody reading.
const MAX_BYTES: usize = 512;

/// Unsetting the variable would leave it in `/proc/PID/environ`. The process keeps its id.
pub fn restart_without_variable() -> Result<Infallible> {
    let token = std::env::var(VARIABLE).unwrap_or_default();
    let token = token.trim();
    ensure!(
        (1..=MAX_BYTES).contains(&token.len()) && token.bytes().all(|byte| byte.is_ascii_graphic()),
        "{VARIABLE} must hold the token that `runward token create NAME --runner` printed on the server"
    );
    let (reader, mut writer) = io::pipe()?;
    writer.write_all(token.as_bytes())?;
    drop(writer);
    let mut command = Command::new(std::env::current_exe()?);
    command.args(std::env::args_os().skip(1)).arg(format!("--{FLAG}"));
    Err(command.env_remove(VARIABLE).stdin(reader).exec()).context("cannot start the runner")
}

pub fn read() -> Result<String> {
    io::read_to_string(io::stdin()).context("cannot read the token")
}
