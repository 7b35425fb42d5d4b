//! What one session's stalled event readers cost another session.

use anyhow::Result;
use serde_json::json;

use crate::report::{Aim, Row};
use crate::rig::{Host, Rig};
use crate::sampling::interleave;

const READERS: usize = 50;
const AIM: Aim = Aim::RatioAtMost(2.0);

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let host = Host::new(rig)?;
    let server = host.serve()?;
    let (mut flooded, mut bystander) = (server.client()?, server.client()?);
    flooded.enter_new_session()?;
    let job = flooded.act("run_shell", &json!({"command": "yes", "wait_secs": 0}))?;
    let mut echoes = || interleave(rig.scale(10, 2), 20, [&mut || bystander.echo()]);
    let [alone] = echoes()?;
    let mut readers = server.clients(READERS)?;
    for reader in &mut readers {
        reader.ask_for_events(job.text("job_id")?)?;
    }
    let [beside] = echoes()?;
    flooded.destroy_session()?;
    let name = format!("`echo hi` beside `yes` with {READERS} event readers that do not read, p50");
    Ok(vec![Row::new(name, beside.median()).floor("`yes` with none", alone.median()).aim(AIM)])
}
