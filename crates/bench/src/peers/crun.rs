//! A rootless container for each command, on a read-only root. It sets up no overlay, which podman would add.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::rig::{Bare, Rig, time_printing};

pub fn trial(
    rig: &Rig,
    bare: &Bare,
    root: &Path,
) -> Result<impl FnMut() -> Result<Duration> + use<>> {
    let (program, bundle) = (super::installed(rig, "crun/usr/bin/crun")?, root.with_file_name(""));
    let libraries =
        super::installed(rig, &format!("crun/usr/lib/{}-linux-gnu", std::env::consts::ARCH))?;
    let crun = || {
        let mut command = bare.command(&program);
        command.env("LD_LIBRARY_PATH", &libraries).current_dir(&bundle);
        command
    };
    let config = bundle.join("config.json");
    let _ = std::fs::remove_file(&config);
    ensure!(crun().args(["spec", "--rootless"]).status()?.success(), "it made no specification");
    let mut spec: Value = serde_json::from_slice(&std::fs::read(&config)?)?;
    (spec["root"]["path"], spec["process"]["terminal"]) = (json!(root), json!(false));
    spec["process"]["args"] = json!(["/bin/bash", "-c", "echo hi"]);
    std::fs::write(config, spec.to_string())?;
    let mut command = crun();
    command.args(["--root", "containers", "--cgroup-manager", "disabled", "run", "bench"]);
    Ok(move || time_printing(&mut command, "hi\n"))
}
