//! `runward runner`, joined to a server over loopback.

use std::fs::File;
use std::process::{Child, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use super::{Client, Host, Server, when_ready};

/// Dropping it kills the runner. Its supervisors are left for the sweep after the subject.
pub struct Runner<'a> {
    name: String,
    host: Host<'a>,
    child: Child,
}

impl<'a> Runner<'a> {
    pub fn start(host: Host<'a>, server: &Server, name: &str, args: &[&str]) -> Result<Self> {
        let made = server.host.runward(&["token", "create", name, "--runner"]).output()?;
        ensure!(
            made.status.success(),
            "no token: {}",
            String::from_utf8_lossy(&made.stderr).trim()
        );
        let url = server.url().context("the server has stopped")?;
        let mut command = host.runward(&["runner", "--server", &url, "--name", name]);
        command.arg("--state-dir").arg(host.state()).args(args);
        command.env("RUNWARD_TOKEN", str::from_utf8(&made.stdout)?.trim());
        command.stdout(Stdio::null()).stderr(File::create(host.path("runner.log"))?);
        Ok(Self { name: name.into(), child: command.spawn()?, host })
    }

    /// Waits until the runner has joined, and moves the client to a new session on it.
    pub fn enter(&mut self, client: &mut Client) -> Result<()> {
        let entered = when_ready(|| match self.child.try_wait()? {
            Some(status) => bail!("it ended ({status})"),
            None => Ok(client.enter_session_with(&json!({"runner": self.name}))),
        });
        entered.map(drop).with_context(|| {
            let log = self.host.read("runner.log").unwrap_or_default();
            format!("no session on {}, whose log is {log:?}", self.name)
        })
    }
}

impl Drop for Runner<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
