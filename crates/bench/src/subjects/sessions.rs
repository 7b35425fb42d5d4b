//! A server with very many sessions, each of which has run a command and so has a supervisor.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::report::{Aim, Quantity, Row};
use crate::rig::{Host, Rig, processes, usage};
use crate::sampling::interleave;

const MEMORY_AIM: Aim = Aim::mebibytes(2);
/// None, with room for the server's own timers.
const IDLE_AIM: Aim = Aim::AtMost(Quantity::CpuShare(0.001));
const LATENCY_AIM: Aim = Aim::RatioAtMost(1.2);

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let count = rig.scale(1000, 30);
    let host = Host::in_memory(rig)?;
    let server = host.serve()?;
    let before = processes::family_pss_bytes(server.pid())?;
    let mut client = server.client()?;
    let mut sessions = Vec::new();
    for _ in 0..count {
        client.enter_new_session()?;
        client.echo()?;
        sessions.push(client.session.clone());
    }
    let each = processes::family_pss_bytes(server.pid())?.saturating_sub(before) / count as u64;
    let family = processes::family(server.pid());
    let idle = usage::idle_cpu(&family, Duration::from_secs(rig.scale(5, 1)))?;
    // An unused supervisor goes away in the end, and figures taken after that would flatter.
    let left = processes::family(server.pid()).len();
    ensure!(left > count, "only {left} processes are left for {count} sessions");

    // Only now, since a second server would take a share of the first one's PSS.
    let lone_host = Host::in_memory(rig)?;
    let lone_server = lone_host.serve()?;
    let mut lone = lone_server.client()?;
    lone.enter_new_session()?;
    let (mut settled, mut roaming) = (server.client()?, server.client()?);
    settled.session = client.session;
    let mut next = 0;
    let mut in_turn = || {
        roaming.session.clone_from(&sessions[next % count]);
        next += 1;
        roaming.echo()
    };
    let [floor, one, all] = interleave(
        rig.scale(20, 3),
        rig.scale(50, 10),
        [&mut || lone.echo(), &mut || settled.echo(), &mut in_turn],
    )?;

    let name = format!("{count} sessions in {} processes", family.len());
    let mut rows = vec![
        Row::new(format!("{name}, memory (PSS) for each"), Quantity::Bytes(each)).aim(MEMORY_AIM),
        Row::new(format!("{name}, idle CPU"), idle).aim(IDLE_AIM),
    ];
    rows.extend([("one", one), ("each in turn", all)].map(|(which, samples)| {
        Row::new(format!("{count} sessions on tmpfs, `echo hi` in {which}, p50"), samples.median())
            .floor("a server's only session", floor.median())
            .aim(LATENCY_AIM)
    }));
    Ok(rows)
}
