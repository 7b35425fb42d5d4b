//! `runward mcp`, as an agent drives it.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Host;

pub struct McpClient {
    bridge: Child,
    replies: BufReader<ChildStdout>,
    last_id: u64,
}

impl McpClient {
    pub fn start(host: &Host) -> Result<Self> {
        let mut bridge =
            host.runward(&["mcp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let replies = BufReader::new(bridge.stdout.take().context("it has no stdout")?);
        let mut client = Self { bridge, replies, last_id: 0 };
        let about = json!({"name": "bench", "version": "1"});
        client.ask(
            "initialize",
            &json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": about}),
        )?;
        client.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
        Ok(client)
    }

    pub fn run_shell(&mut self, arguments: &Value, expected: &str) -> Result<Duration> {
        let (result, took) =
            self.ask("tools/call", &json!({"name": "run_shell", "arguments": arguments}))?;
        let text = result["content"][0]["text"].as_str().unwrap_or_default();
        let is_right = text.starts_with("completed exit_code=0")
            && text.trim_end().ends_with(expected.trim_end());
        ensure!(is_right && !text.contains("replayed"), "run_shell gave {result}");
        Ok(took)
    }

    fn ask(&mut self, method: &str, params: &Value) -> Result<(Value, Duration)> {
        self.last_id += 1;
        let request =
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params});
        let (began, mut line) = (Instant::now(), String::new());
        self.send(&request)?;
        self.replies.read_line(&mut line)?;
        let took = began.elapsed();
        let mut reply: Value = serde_json::from_str(&line)?;
        ensure!(
            reply["id"] == self.last_id && reply["result"].is_object(),
            "{method} gave {reply}"
        );
        Ok((reply["result"].take(), took))
    }

    fn send(&mut self, message: &Value) -> Result<()> {
        let requests = self.bridge.stdin.as_mut().context("it has no stdin")?;
        Ok(requests.write_all(format!("{message}\n").as_bytes())?)
    }
}

impl Drop for McpClient {
    /// Waiting closes its stdin first, and it then leaves.
    fn drop(&mut self) {
        let _ = self.bridge.wait();
    }
}
