//! What the Python library adds to a call.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;

use crate::peers::{Running, installed};
use crate::report::{Aim, Quantity, Row};
use crate::rig::{Bare, Host, Rig};
use crate::sampling::interleave;

const AIM: Aim = Aim::AtMost(Quantity::Time(Duration::from_micros(500)));

/// Makes a call for each line of its input, and prints the seconds that it took.
const CALLER: &str = r#"
import runward, sys, time
session = runward.connect().attach("default")
for _ in sys.stdin:
    start = time.perf_counter()
    assert session.run("echo hi").stdout == "hi\n"
    print(time.perf_counter() - start, flush=True)
"#;

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let host = Host::new(rig)?;
    let server = host.serve()?;
    let mut command =
        Bare::like_jobs_of(&server)?.command(installed(rig, "python-library/bin/python")?);
    command.args(["-c", CALLER]).env("RUNWARD_STATE_DIR", host.state());
    let mut python = Running(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?);
    let mut times = BufReader::new(python.0.stdout.take().context("no stdout")?).lines();
    let mut by_library = || {
        writeln!(python.0.stdin.as_mut().context("no stdin")?)?;
        Ok(Duration::from_secs_f64(times.next().context("Python has ended")??.parse()?))
    };
    let (mut client, mut keys) = (server.owner_client()?, 0..);
    let mut by_hand = || {
        let keyed =
            json!({"command": "echo hi", "idempotency_key": format!("key-{:?}", keys.next())});
        Ok(client.run("run_shell", &keyed)?.took)
    };
    let samples = interleave(rig.scale(30, 2), rig.scale(20, 3), [&mut by_library, &mut by_hand])?;
    let [library, socket] = samples.map(|samples| samples.median());
    Ok(vec![
        Row::new("`echo hi` by the Python library, p50", library).floor("a plain socket", socket),
        Row::new("What the Python library adds", library.saturating_sub(socket)).aim(AIM),
    ])
}
