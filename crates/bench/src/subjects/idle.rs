//! What a server that has nothing to do keeps in memory.

use anyhow::Result;

use crate::report::{Aim, Quantity, Row};
use crate::rig::{Host, Rig, processes};

const AIM: Aim = Aim::mebibytes(20);
const COMMANDS: usize = 100;

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let host = Host::new(rig)?;
    let server = host.serve()?;
    let rss = || processes::rss_bytes(server.pid()).map(Quantity::Bytes);
    let unused = rss()?;
    let mut client = server.client()?;
    for _ in 0..COMMANDS {
        client.echo()?;
    }
    Ok(vec![
        Row::new("Idle server's memory (RSS), just started", unused).aim(AIM),
        Row::new(format!("Idle server's memory (RSS), after {COMMANDS} commands"), rss()?).aim(AIM),
    ])
}
