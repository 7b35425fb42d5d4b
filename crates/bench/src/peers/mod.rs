//! Other programs that do the same job. scripts/bench installs them.

pub mod bubblewrap;
pub mod crun;
pub mod just_bash;
pub mod swe_rex;

use std::path::PathBuf;
use std::process::Child;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::report::Row;
use crate::rig::Rig;
use crate::sampling::{Trial, interleave};

/// Compares the medians of our trial and a peer's. If the peer cannot be had, the row says why.
pub fn beside(
    name: &str,
    (rounds, turn): (usize, usize),
    ours: Trial<'_>,
    peer_name: &str,
    peer: Result<impl FnMut() -> Result<Duration>>,
) -> Result<Row> {
    Ok(match peer.and_then(|mut trial| trial().map(|_| trial)) {
        Ok(mut theirs) => {
            let [figure, floor] = interleave(rounds, turn, [ours, &mut theirs])?;
            Row::new(name, figure.median()).floor(peer_name, floor.median())
        }
        Err(reason) => {
            let [figure] = interleave(rounds, turn, [ours])?;
            Row::new(name, figure.median()).missing_peer(peer_name, &reason)
        }
    })
}

pub fn installed(rig: &Rig, path: &str) -> Result<PathBuf> {
    let path = std::path::absolute(rig.options.peers.join(path))?;
    ensure!(path.exists(), "not installed (see scripts/bench)");
    Ok(path)
}

/// A peer's process, which is killed when this is dropped.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
