//! SWE-ReX's HTTP server, which has neither a sandbox nor a journal.

use std::fs::read_to_string;
use std::net::TcpListener;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::Running;
use crate::rig::http::Connection;
use crate::rig::{Bare, Rig, when_ready};

/// Its default address is not loopback.
const ADDRESS: &str = "127.0.0.1";
/// It closes a connection that has been idle for five seconds.
const KEEP_ALIVE: Duration = Duration::from_secs(2);

pub fn trial<'a>(
    rig: &Rig,
    bare: &Bare,
    line: &str,
    expected: &'a str,
) -> Result<impl FnMut() -> Result<Duration> + use<'a>> {
    let mut command = bare.command(super::installed(rig, "swe-rex/bin/swerex-remote")?);
    let port = TcpListener::bind((ADDRESS, 0))?.local_addr()?.port().to_string();
    let token = read_to_string("/proc/sys/kernel/random/uuid")?.trim().to_owned();
    command.args(["--host", ADDRESS, "--port", &port, "--auth-token", &token]);
    let mut server = Running(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
    let (url, key) = (format!("http://{ADDRESS}:{port}"), format!("x-api-key: {token}"));
    let mut connection = when_ready(|| match server.0.try_wait()? {
        Some(status) => bail!("it ended ({status})"),
        None => Ok(Connection::open(&url, &key)),
    })?;
    let request = json!({"command": [bare.bash, "-c", line]}).to_string();
    let mut last_used = Instant::now();
    Ok(move || {
        if std::mem::replace(&mut last_used, Instant::now()).elapsed() > KEEP_ALIVE {
            connection = Connection::open(&url, &key)?;
        }
        // The server lives for as long as the trial does.
        let _server = &server;
        let response = connection.send("POST", "/execute", &request)?;
        let reply: Value = serde_json::from_slice(response.body)?;
        ensure!(reply["stdout"] == expected && reply["exit_code"] == 0, "SWE-ReX gave {reply}");
        Ok(response.took)
    })
}
