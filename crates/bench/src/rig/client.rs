//! runward's API, as an agent's token sees it.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::http::Connection;

pub struct Client {
    connection: Connection,
    /// Where its session actions go.
    pub session: String,
}

pub struct Reply {
    pub body: Value,
    pub took: Duration,
}

impl Reply {
    pub fn text(&self, field: &str) -> Result<&str> {
        self.body[field].as_str().with_context(|| format!("no `{field}` in {}", self.body))
    }
}

impl Client {
    pub fn connect(url: &str, token: &str) -> Result<Self> {
        let headers =
            format!("authorization: Bearer {token}\r\naccept: application/json, text/event-stream");
        let connection = Connection::open(url, &headers)?;
        Ok(Self { connection, session: "default".into() })
    }

    /// A job or status action.
    pub fn ask(&mut self, action: &str, fields: &Value) -> Result<Reply> {
        self.call("POST", &format!("/api/v1/{action}"), &fields.to_string())
    }

    /// A session's action.
    pub fn act(&mut self, action: &str, fields: &Value) -> Result<Reply> {
        let path = format!("/api/v1/sessions/{}/{action}", self.session);
        self.call("POST", &path, &fields.to_string())
    }

    /// A job that must really run, and succeed within the call.
    pub fn run(&mut self, action: &str, fields: &Value) -> Result<Reply> {
        let reply = self.act(action, fields)?;
        expect_success(&reply.body)?;
        Ok(reply)
    }

    pub fn echo(&mut self) -> Result<Duration> {
        let reply = self.run("run_shell", &json!({"command": "echo hi"}))?;
        ensure!(reply.text("stdout")? == "hi\n", "`echo hi` gave {}", reply.body);
        Ok(reply.took)
    }

    /// A line for the embedded shell, which must print `expected`.
    pub fn exec(&mut self, line: &str, expected: &str) -> Result<Duration> {
        let reply = self.run("exec", &json!({"command": line, "wait_secs": 300}))?;
        ensure!(reply.text("stdout")? == expected, "`{line}` gave {}", reply.body);
        Ok(reply.took)
    }

    /// Reads none of them, so the client is of no further use.
    pub fn ask_for_events(&mut self, job_id: &str) -> Result<()> {
        self.connection.write_request("GET", &format!("/api/v1/jobs/{job_id}/events"), "").map(drop)
    }

    /// Returns the result of one MCP request.
    pub fn mcp(&mut self, method: &str, params: &Value) -> Result<Value> {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let mut reply = self.call("POST", "/mcp?structured=true", &request.to_string())?;
        ensure!(reply.body["result"].is_object(), "{method} gave {}", reply.body);
        Ok(reply.body["result"].take())
    }

    pub fn enter_new_session(&mut self) -> Result<Duration> {
        self.enter_session_with(&json!({}))
    }

    pub fn enter_session_with(&mut self, fields: &Value) -> Result<Duration> {
        let reply = self.call("POST", "/api/v1/sessions", &fields.to_string())?;
        self.session = reply.text("session_id")?.into();
        Ok(reply.took)
    }

    pub fn destroy_session(&mut self) -> Result<()> {
        self.call("DELETE", &format!("/api/v1/sessions/{}", self.session), "").map(drop)
    }

    fn call(&mut self, method: &str, path: &str, body: &str) -> Result<Reply> {
        let response =
            self.connection.send(method, path, body).with_context(|| format!("{method} {path}"))?;
        ensure!(
            response.status == 200,
            "{method} {path} gave {}: {}",
            response.status,
            String::from_utf8_lossy(response.body)
        );
        Ok(Reply { body: serde_json::from_slice(response.body)?, took: response.took })
    }
}

pub fn expect_success(job: &Value) -> Result<()> {
    ensure!(
        job["execution_state"] == "completed"
            && job["exit_code"] == 0
            && job["stderr"] == ""
            && job["replayed"] != true,
        "expected a fresh job that succeeded, not {:.2000}",
        job.to_string()
    );
    Ok(())
}
