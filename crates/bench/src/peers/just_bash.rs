//! just-bash on real files. It is a library, so it is timed inside a running Node, with no transport counted.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Running;
use crate::rig::{Bare, Rig};

pub fn run(
    rig: &Rig,
    bare: &Bare,
    line: &str,
    expected: &str,
) -> Result<impl FnMut() -> Result<Duration>> {
    let mut command = bare.command("node");
    command.current_dir(super::installed(rig, "just-bash/node_modules")?);
    command.args(["--input-type=module", "-e", include_str!("just_bash.mjs")]).arg(&bare.directory);
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut node = Running(command.spawn().context("cannot start node")?);
    let mut replies = BufReader::new(node.0.stdout.take().context("no stdout")?).lines();
    Ok(move || {
        let node = &mut node;
        writeln!(node.0.stdin.as_mut().context("no stdin")?, "{line}")?;
        let reply: Value = serde_json::from_str(&replies.next().context("node has ended")??)?;
        ensure!(reply["stdout"] == expected && reply["exitCode"] == 0, "just-bash gave {reply}");
        Ok(Duration::from_secs_f64(reply["millis"].as_f64().context("no time")? / 1e3))
    })
}
