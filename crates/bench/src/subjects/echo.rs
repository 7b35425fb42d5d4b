//! What one small command costs, over the cost of starting bash at all.

use anyhow::Result;

use crate::report::{Aim, Row};
use crate::rig::{Bare, Host, Rig};
use crate::sampling::interleave;

/// Each percentile is compared with the same percentile of the floor.
const AIMS: [(usize, Aim); 2] = [(50, Aim::RatioAtMost(1.6)), (99, Aim::RatioAtMost(3.0))];

/// A line that could export a variable, so that its shell has to report its state.
const ASSIGNING: &str = "a=hi; echo $a";

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let host = Host::new(rig)?;
    let server = host.serve()?;
    let bare = Bare::like_jobs_of(&server)?;
    let (mut unkeyed_client, mut keyed_client) = (server.client()?, server.client()?);
    let open_host = Host::new(rig)?;
    let open_server = open_host.serve_with(&["--sandbox", "none"])?;
    let open_bare = Bare::like_jobs_of(&open_server)?;
    let mut open_client = open_server.client()?;
    let mut assigning_client = server.client()?;
    let mut keys_used = 0;
    let [floor, unkeyed, keyed, open_floor, open, assigning_floor, assigning] = interleave(
        rig.scale(30, 4),
        rig.scale(50, 10),
        [
            &mut || bare.echo(),
            &mut || unkeyed_client.echo(None),
            &mut || {
                keys_used += 1;
                keyed_client.echo(Some(&format!("key-{keys_used}")))
            },
            &mut || open_bare.echo(),
            &mut || open_client.echo(None),
            &mut || bare.expect(ASSIGNING, "hi\n"),
            &mut || assigning_client.say_hi(ASSIGNING, None),
        ],
    )?;
    let mut rows = Vec::new();
    for (kind, samples, floor) in [
        ("unkeyed", unkeyed, &floor),
        ("keyed", keyed, &floor),
        ("unkeyed, `--sandbox none`", open, &open_floor),
    ] {
        rows.extend(AIMS.map(|(percent, aim)| {
            Row::new(format!("`echo hi`, {kind}, p{percent}"), samples.percentile(percent))
                .floor("bare spawn", floor.percentile(percent))
                .aim(aim)
        }));
    }
    rows.push(
        Row::new(format!("`{ASSIGNING}`, unkeyed, p50"), assigning.median())
            .floor("bare spawn", assigning_floor.median()),
    );
    Ok(rows)
}
