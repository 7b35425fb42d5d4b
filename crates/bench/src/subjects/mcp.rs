//! What a model pays, in text, to know the tools and to hear of one command.

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::report::{Aim, Quantity, Row};
use crate::rig::{Host, Rig, expect_success};

const LIST_AIM: Aim = Aim::AtMost(Quantity::ExactBytes(12_000));
const TEXT_AIM: Aim = Aim::AtMost(Quantity::ExactBytes(120));

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let host = Host::new(rig)?;
    let server = host.serve()?;
    let mut client = server.client()?;
    let list = client.mcp("tools/list", &json!({}))?;
    let tools = list["tools"].as_array().context("tools/list gave no tools")?.len();
    let call = json!({"name": "run_shell", "arguments": {"command": "echo hi"}});
    let result = client.mcp("tools/call", &call)?;
    expect_success(&result["structuredContent"])?;
    let text = result["content"][0]["text"].as_str().unwrap_or_default();
    ensure!(text.lines().any(|line| line == "hi"), "`echo hi` gave {result}");
    let size = |text: &str| Quantity::ExactBytes(text.len() as u64);
    Ok(vec![
        Row::new(format!("MCP's `tools/list`, {tools} tools"), size(&list.to_string()))
            .aim(LIST_AIM),
        Row::new("MCP's text for `echo hi`", size(text)).aim(TEXT_AIM),
    ])
}
