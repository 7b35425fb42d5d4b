//! What forwarding to a runner costs a command, and what very many runners cost their server.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::report::{Aim, Quantity, Row};
use crate::rig::{Client, Host, Rig, Runner, processes, usage};
use crate::sampling::interleave;

const ADDED_AIM: Aim = Aim::millis(1);
/// So that hundreds fit on one machine.
const LIGHT: [&str; 3] = ["--no-native", "--sandbox", "none"];

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let mut rows = added_latency(rig)?;
    rows.extend(fleet(rig)?);
    Ok(rows)
}

fn added_latency(rig: &Rig) -> Result<Vec<Row>> {
    let host = Host::new(rig)?;
    let server = host.serve()?;
    let join = |transport| {
        let args = ["--transport", transport, "--sandbox", &server.sandbox];
        let mut runner = Runner::start(Host::new(rig)?, &server, transport, &args)?;
        let mut client = server.client()?;
        runner.enter(&mut client)?;
        anyhow::Ok((runner, client))
    };
    let (_socket_runner, mut by_socket) = join("websocket")?;
    let (_poll_runner, mut by_poll) = join("poll")?;
    let mut local = server.client()?;
    local.enter_new_session()?;
    let [floor, socket, poll] = interleave(
        rig.scale(20, 2),
        rig.scale(25, 10),
        [&mut || local.echo(), &mut || by_socket.echo(), &mut || by_poll.echo()],
    )?;
    by_socket.destroy_session()?;
    by_poll.destroy_session()?;
    let rows = [("WebSocket", socket), ("polling", poll)].map(|(transport, samples)| {
        let (remote, local) = (samples.median(), floor.median());
        [
            Row::new(format!("`echo hi` on a runner by {transport}, p50"), remote)
                .floor("on the server", local),
            Row::new(format!("What a runner adds by {transport}"), remote.saturating_sub(local))
                .aim(ADDED_AIM),
        ]
    });
    Ok(rows.into_iter().flatten().collect())
}

fn fleet(rig: &Rig) -> Result<Vec<Row>> {
    let count = rig.scale(200, 10);
    let host = Host::new(rig)?;
    let server = host.serve()?;
    let pid = server.pid();
    // RSS, since the server's PSS falls as runners come to share its program.
    let before = processes::rss_bytes(pid)?;
    let start =
        |index| Runner::start(Host::in_memory(rig)?, &server, &format!("runner-{index}"), &LIGHT);
    let mut runners = (0..count).map(start).collect::<Result<Vec<_>>>()?;
    let mut client = server.client()?;
    let mut sessions = Vec::new();
    for runner in &mut runners {
        runner.enter(&mut client)?;
        sessions.push(client.session.clone());
    }
    let each = processes::rss_bytes(pid)?.saturating_sub(before) / count;
    // Long enough to take in heartbeats.
    let idle = usage::idle_cpu(&[pid], Duration::from_secs(rig.scale(15, 1)))?;

    let mut client = server.client()?;
    // This also starts their supervisors, ahead of the jobs that are counted.
    sessions.retain(|session| {
        let answer = echo_in(&mut client, session);
        answer.inspect_err(|error| eprintln!("a runner does not answer: {error:#}")).is_ok()
    });
    ensure!(!sessions.is_empty(), "no runner answers");
    let jobs = rig.scale(1000, 30);
    let spent = usage::cpu_time(&[pid], || {
        sessions.iter().cycle().take(jobs).try_for_each(|session| echo_in(&mut client, session))
    })?;

    let name = format!("{count} runners");
    Ok(vec![
        Row::new(
            format!("{name}, online and running a job after a pause"),
            Quantity::Count(sessions.len() as u64),
        )
        .aim(Aim::AtLeast(Quantity::Count(count))),
        Row::new(
            format!("{name}, server's extra memory (RSS) for each, with a session"),
            Quantity::Bytes(each),
        ),
        Row::new(format!("{name}, server's idle CPU"), idle),
        Row::new(format!("{name}, server's CPU time for each forwarded job"), spent / jobs as u32),
    ])
}

fn echo_in(client: &mut Client, session: &str) -> Result<()> {
    client.session = session.into();
    client.exec("echo hi", "hi\n").map(drop)
}
