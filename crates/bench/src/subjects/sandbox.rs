//! What confinement costs a real build.

use std::fs;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::fixtures;
use crate::report::{Aim, Row};
use crate::rig::{Bare, Host, Rig};
use crate::sampling::interleave;

const BUILD_AIM: Aim = Aim::RatioAtMost(1.05);

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let (toolchain, line) = fixtures::cargo_build()?;
    let host = Host::configured(rig, &format!("[sandbox]\nread = [{}]", json!(toolchain)))?;
    fixtures::write_crate(&host.workspace(), rig.scale(20, 2))?;

    let server = host.serve()?;
    let bare = Bare::like_jobs_of(&server)?;
    let fields = json!({"command": line, "wait_secs": 300});
    let target = host.workspace().join("target");
    let clean_up = |took: Duration| {
        ensure!(target.join("debug/sample").is_file(), "the build made no program");
        fs::remove_dir_all(&target)?;
        Ok(took)
    };
    let mut outside = || clean_up(bare.expect(&line, "")?);
    let mut inside = || clean_up(server.client()?.run("run_shell", &fields)?.took);
    let [floor, figure] = interleave(rig.scale(5, 1), 1, [&mut outside, &mut inside])?;
    Ok(vec![
        Row::new("A small `cargo build` from clean, p50", figure.median())
            .floor("outside", floor.median())
            .aim(BUILD_AIM),
    ])
}
