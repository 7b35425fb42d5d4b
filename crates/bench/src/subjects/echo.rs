//! What one small command costs by each way in, over the cost of starting bash at all.
//!
//! Each is sandboxed and keyed, in a git repository whose changes are tracked.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::fixtures;
use crate::peers::{bubblewrap, swe_rex};
use crate::report::{Aim, Row};
use crate::rig::{Bare, Host, McpClient, Rig, time_printing};
use crate::sampling::{Trial, interleave_each};

const LINES: [&str; 2] = ["a=hi; echo $a", "ls"];
/// An agent's calls are at least this far apart.
const PAUSE: Duration = Duration::from_millis(10);
const WAYS: [(&str, f64); 4] =
    [("HTTP", 1.2), ("MCP over stdio", 1.4), ("a named shell", 1.5), ("`runward run`", 2.5)];

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let host = Host::new(rig)?;
    fixtures::write_project(&host.workspace(), rig.scale(500, 50))?;
    let server = host.serve()?;
    let bare = Bare::like_jobs_of(&server)?;
    bare.run("git init -q && git add -A")?;
    let keys = Cell::new(0);
    let keyed = |line: &str| json!({"command": line, "idempotency_key": keys.replace(keys.get() + 1).to_string()});
    let mut rows = Vec::new();
    for (line, pause) in
        [PAUSE, Duration::ZERO].into_iter().flat_map(|it| LINES.map(|line| (line, it)))
    {
        let (expected, _) = bare.run(line)?;
        let (client, mut mcp) = (RefCell::new(server.client()?), McpClient::start(&host)?);
        let post = |fields: Value| {
            let reply = client.borrow_mut().run("run_shell", &fields)?;
            ensure!(reply.text("stdout")? == expected, "`{line}` gave {}", reply.body);
            Ok(reply.took)
        };
        let ours: [Trial<'_>; 5] = [
            &mut || bare.expect(line, &expected),
            &mut || post(keyed(line)),
            &mut || mcp.run_shell(&keyed(line), &expected),
            &mut || {
                let mut fields = keyed(line);
                fields["shell_id"] = "main".into();
                post(fields)
            },
            &mut || time_printing(&mut host.runward(&["run", "-c", line]), &expected),
        ];
        let mut peers = [
            ("bubblewrap", 3, tried(bubblewrap::trial(rig, &bare, line, &expected))),
            ("SWE-ReX", 0, tried(swe_rex::trial(rig, &bare, line, &expected))),
        ];
        let present = peers
            .iter_mut()
            .filter_map(|(_, _, peer)| Some(&mut **peer.as_mut().ok()? as Trial<'_>));
        let trials = ours.into_iter().map(|it| it as Trial<'_>).chain(present).collect();
        let samples = interleave_each(rig.scale(10, 2), rig.scale(30, 5), pause, trials)?;

        let pace = if pause.is_zero() { "back to back" } else { "10 ms apart" };
        let row = |way: usize, percent| {
            let name = format!("`{line}` by {}, {pace}, p{percent}", WAYS[way].0);
            Row::new(name, samples[1 + way].percentile(percent))
        };
        for (way, (_, aim)) in WAYS.into_iter().enumerate() {
            let row = row(way, 50).floor("bare spawn", samples[0].median());
            rows.push(if pause.is_zero() { row } else { row.aim(Aim::RatioAtMost(aim)) });
        }
        if pause.is_zero() {
            continue;
        }
        rows.push(
            row(0, 99).floor("bare spawn", samples[0].percentile(99)).aim(Aim::RatioAtMost(3.0)),
        );
        let mut theirs = samples[1 + WAYS.len()..].iter();
        for (name, way, peer) in &peers {
            let row = match peer {
                Ok(_) => row(*way, 50).floor(*name, theirs.next().expect("it took part").median()),
                Err(reason) => row(*way, 50).missing_peer(name, reason),
            };
            rows.push(row.aim(Aim::RatioAtMost(1.0)));
        }
    }
    Ok(rows)
}

type Peer<'a> = Box<dyn FnMut() -> Result<Duration> + 'a>;

/// A peer that cannot run here gets a row that says why.
fn tried<'a>(peer: Result<impl FnMut() -> Result<Duration> + 'a>) -> Result<Peer<'a>> {
    let mut trial = peer?;
    trial()?;
    Ok(Box::new(trial))
}
