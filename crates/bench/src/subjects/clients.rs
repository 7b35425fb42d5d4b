//! How many commands a second get through when the cores are saturated.

use anyhow::Result;

use crate::report::{Aim, Quantity, Row};
use crate::rig::{Bare, Host, Rig};
use crate::sampling::{Samples, in_parallel, interleave};

const CLIENTS: usize = 16;
const AIM: Aim = Aim::RatioAtLeast(0.6);

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let host = Host::new(rig)?;
    let server = host.serve()?;
    let bare = Bare::like_jobs_of(&server)?;
    // A session runs only a few jobs at once, so sharing one also measures its queue.
    let mut together = server.clients(CLIENTS)?;
    let mut apart = server.clients(CLIENTS)?;
    apart.iter_mut().try_for_each(|client| client.enter_new_session().map(drop))?;

    let calls = CLIENTS * rig.scale(50, 4);
    let [floor, together, apart] = interleave(
        rig.scale(5, 2),
        1,
        [
            &mut || in_parallel(&mut [&bare; CLIENTS], calls, |bare| bare.echo()),
            &mut || in_parallel(&mut together, calls, |client| client.echo()),
            &mut || in_parallel(&mut apart, calls, |client| client.echo()),
        ],
    )?;
    let rate = |rounds: &Samples| Quantity::PerSecond(calls as f64 / rounds.median().as_secs_f64());
    let rows = [("in one session", together), ("in a session each", apart)].map(|(how, rounds)| {
        Row::new(format!("`echo hi` from {CLIENTS} clients {how}"), rate(&rounds))
            .floor(format!("bare spawns from {CLIENTS} threads"), rate(&floor))
            .aim(AIM)
    });
    Ok(rows.into())
}
