//! A session with very many jobs that have each left a sleeping process.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::report::{Aim, Quantity, Row};
use crate::rig::{Host, Rig, processes, usage};

const START_AIM: Aim = Aim::RatioAtMost(2.0);
const IDLE_AIM: Aim = Aim::AtMost(Quantity::CpuShare(0.01));

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let (count, sample) = (rig.scale(400, 30), rig.scale(40, 10));
    let host = Host::new(rig)?;
    let server = host.serve()?;
    let mut client = server.client()?;
    client.echo()?;
    // Each job has a new reaper, so the processes to measure are known only afterwards.
    let spent = || usage::total_cpu_time(&processes::family(server.pid()));
    let mut cpu_for_each = |jobs: u32| -> Result<Duration> {
        let before = spent()?;
        for _ in 0..jobs {
            let reply = client.run("run_shell", &json!({"command": "sleep 600 &"}))?;
            ensure!(reply.body["background"][0].is_object(), "no survivor in {}", reply.body);
        }
        Ok(spent()?.saturating_sub(before) / jobs)
    };
    let first = cpu_for_each(sample)?;
    cpu_for_each(count - 2 * sample)?;
    let last = cpu_for_each(sample)?;

    // A reaper looks at its job's processes often while the job is young.
    let family = processes::family(server.pid());
    usage::idle_cpu(&family, Duration::from_secs(rig.scale(17, 0)))?;
    let idle = usage::idle_cpu(&family, Duration::from_secs(rig.scale(5, 1)))?;
    client.destroy_session()?;

    let name = format!("{count} jobs of `sleep 600 &` in one session");
    Ok(vec![
        Row::new(format!("{name}, our CPU time to start each of the last {sample}"), last)
            .floor(format!("the first {sample}"), first)
            .aim(START_AIM),
        Row::new(format!("{name}, idle CPU"), idle).aim(IDLE_AIM),
    ])
}
