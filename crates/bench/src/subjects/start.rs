//! From the spawn of `runward serve` to its reply to `runtime_status`.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::report::{Aim, Row};
use crate::rig::{Host, Rig};
use crate::sampling::interleave;

const AIM: Aim = Aim::millis(50);

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let used = Host::new(rig)?;
    let [floor, fresh, existing] = interleave(
        rig.scale(30, 3),
        1,
        [&mut || print_version(&used), &mut || start(&Host::new(rig)?), &mut || start(&used)],
    )?;
    let rows = [("fresh", fresh), ("existing", existing)].map(|(kind, samples)| {
        Row::new(format!("Start to first answer, {kind} state directory, p50"), samples.median())
            .floor("`runward --version`", floor.median())
            .aim(AIM)
    });
    Ok(rows.into())
}

fn start(host: &Host) -> Result<Duration> {
    let server = host.serve()?;
    // Shows that it was ready for work, and leaves the next start something to find.
    server.client()?.echo()?;
    Ok(server.first_answer)
}

fn print_version(host: &Host) -> Result<Duration> {
    let mut command = host.runward(&["--version"]);
    let began = Instant::now();
    let output = command.output()?;
    let took = began.elapsed();
    ensure!(output.stdout.starts_with(b"runward "), "--version gave {output:?}");
    Ok(took)
}
