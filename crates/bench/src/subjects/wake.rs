//! From a job's last act to the moment when a waiting observer has the news.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use crate::report::{Aim, Row};
use crate::rig::{Bare, Client, Host, Rig, expect_success};
use crate::sampling::interleave;

const AIM: Aim = Aim::millis(5);
/// The pause lets the observer begin to wait.
const COMMAND: &str = "sleep 0.03; echo $EPOCHREALTIME";
const MAX_ATTEMPTS: usize = 10;

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let host = Host::new(rig)?;
    let server = host.serve()?;
    let bare = Bare::like_jobs_of(&server)?;
    let mut client = server.client()?;
    let [floor, observer] = interleave(
        rig.scale(200, 10),
        1,
        [&mut || wake_parent(&bare), &mut || wake_observer(&mut client)],
    )?;
    let rows = [50, 99].map(|percent| {
        Row::new(
            format!("An observer's wake after the exit, p{percent}"),
            observer.percentile(percent),
        )
        .floor("a parent's wait", floor.percentile(percent))
        .aim(AIM)
    });
    Ok(rows.into())
}

fn wake_parent(bare: &Bare) -> Result<Duration> {
    let (stdout, _) = bare.run(COMMAND)?;
    let woke = SystemTime::now();
    Ok(woke.duration_since(clock_reading(&stdout)?)?)
}

fn wake_observer(client: &mut Client) -> Result<Duration> {
    for _ in 0..MAX_ATTEMPTS {
        let job = client.act("run_shell", &json!({"command": COMMAND, "wait_secs": 0}))?;
        let fields = json!({"jobs": [{"job_id": job.text("job_id")?}], "until": "exit"});
        let asked = SystemTime::now();
        let reply = client.ask("observe_jobs", &fields)?;
        let woke = SystemTime::now();
        ensure!(reply.text("wake_reason")? == "exit", "observe_jobs gave {}", reply.body);
        let ended = &reply.body["jobs"][0];
        expect_success(ended)?;
        let last_act = clock_reading(ended["stdout"].as_str().unwrap_or_default())?;
        // An observer that came after the exit was never woken.
        if asked < last_act {
            return Ok(woke.duration_since(last_act)?);
        }
    }
    bail!("the job keeps ending before its observer waits: the machine is too busy")
}

fn clock_reading(stdout: &str) -> Result<SystemTime> {
    let parsed = stdout.trim_end().split_once('.').and_then(|(seconds, micros)| {
        Some(
            Duration::from_secs(seconds.parse().ok()?)
                + Duration::from_micros(micros.parse().ok()?),
        )
    });
    Ok(UNIX_EPOCH
        + parsed.with_context(|| format!("{stdout:?} is not a time: bash 5 is needed"))?)
}
