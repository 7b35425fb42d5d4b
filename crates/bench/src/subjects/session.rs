//! Making a session and running its first command, which starts its supervisor.

use anyhow::Result;

use crate::report::{Aim, Row};
use crate::rig::{Bare, Host, Rig};
use crate::sampling::interleave;

const AIM: Aim = Aim::millis(25);

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let host = Host::new(rig)?;
    let server = host.serve()?;
    let bare = Bare::like_jobs_of(&server)?;
    let mut client = server.client()?;
    let mut first_command = || {
        let took = client.enter_new_session()? + client.echo()?;
        client.destroy_session()?;
        Ok(took)
    };
    let [floor, first] =
        interleave(rig.scale(6, 2), rig.scale(10, 3), [&mut || bare.echo(), &mut first_command])?;
    Ok(vec![
        Row::new("A new session and its first `echo hi`, p50", first.median())
            .floor("bare spawn", floor.median())
            .aim(AIM),
    ])
}
