//! An MCP client that shows every message as it is.

use std::process::Command;
use std::sync::mpsc::{Receiver, channel};

use serde_json::{Value, json};

use super::wire::Wire;
use crate::harness::{Api, Host, Server, TIMEOUT, text};

pub const CURRENT: &str = "2026-07-28";
pub const REVISIONS: [&str; 5] = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", CURRENT];

#[derive(Clone, Copy, Debug)]
pub enum Transport {
    Stdio,
    Http,
}

/// Runs `test` over each transport, with a new server.
pub fn on_both(test: impl Fn(&mut Server, Transport)) {
    for transport in [Transport::Stdio, Transport::Http] {
        eprintln!("over {transport:?}");
        test(&mut Server::start(), transport);
    }
}

pub struct Peer {
    pub wire: Wire,
    /// Sent in the handshake, or with each request of the current revision.
    pub capabilities: Value,
    /// Every message that came while a test waited for another.
    pub passed_over: Vec<Value>,
    revision: &'static str,
    inbox: Receiver<Value>,
    last_id: u64,
}

impl Peer {
    /// A client of the current revision, which needs no handshake.
    pub fn new(server: &Server, transport: Transport) -> Self {
        match transport {
            Transport::Stdio => Self::stdio(&server.host),
            Transport::Http => Self::http(server, "/mcp"),
        }
    }

    /// Gets results as a model does, with no structure.
    pub fn for_model(server: &Server, transport: Transport) -> Self {
        match transport {
            Transport::Stdio => Self::spawn(&mut server.host.runward(&["mcp"])),
            Transport::Http => Self::post_to(server, "/mcp"),
        }
    }

    pub fn stdio(host: &Host) -> Self {
        Self::spawn(&mut host.runward(&["mcp", "--structured"]))
    }

    pub fn spawn(command: &mut Command) -> Self {
        let (sender, inbox) = channel();
        Self::on(Wire::stdio(command, sender), inbox)
    }

    pub fn http(api: &Api, path: &str) -> Self {
        Self::post_to(api, &format!("{path}?structured=true"))
    }

    fn post_to(api: &Api, path: &str) -> Self {
        let (sender, inbox) = channel();
        Self::on(
            Wire::Http { api: api.clone(), path: path.into(), inbox: sender, latest: None },
            inbox,
        )
    }

    fn on(wire: Wire, inbox: Receiver<Value>) -> Self {
        let (capabilities, passed_over) = (json!({}), Vec::new());
        Self { wire, capabilities, passed_over, revision: CURRENT, inbox, last_id: 0 }
    }

    /// After a restart: another test may have taken the server's port meanwhile.
    pub fn follow(&mut self, server: &Server) {
        if let Wire::Http { api, .. } = &mut self.wire {
            api.url.clone_from(&server.url);
        }
    }

    /// Starts speaking `revision`, and returns what the server says about itself.
    pub fn greet(&mut self, revision: &'static str) -> Value {
        self.revision = revision;
        if revision == CURRENT {
            return self.result("server/discover", json!({}));
        }
        let params = json!({"protocolVersion": revision, "capabilities": self.capabilities, "clientInfo": client_info()});
        let info = self.result("initialize", params);
        self.wire.send(revision, &json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        info
    }

    /// Sends a request without waiting, and returns its id.
    pub fn send(&mut self, method: &str, mut params: Value) -> u64 {
        if self.revision == CURRENT {
            let meta = &mut params["_meta"];
            meta["io.modelcontextprotocol/protocolVersion"] = CURRENT.into();
            meta["io.modelcontextprotocol/clientInfo"] = client_info();
            meta["io.modelcontextprotocol/clientCapabilities"] = self.capabilities.clone();
        }
        self.last_id += 1;
        let request =
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params});
        self.wire.send(self.revision, &request);
        self.last_id
    }

    pub fn send_call(&mut self, tool: &str, arguments: Value) -> u64 {
        self.send("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    pub fn cancel_latest(&mut self) {
        self.wire.cancel(self.revision, self.last_id);
    }

    #[track_caller]
    pub fn await_message(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        if let Some(index) = self.passed_over.iter().position(&wanted) {
            return self.passed_over.remove(index);
        }
        loop {
            match self.inbox.recv_timeout(TIMEOUT) {
                Ok(message) if wanted(&message) => return message,
                Ok(message) => self.passed_over.push(message),
                Err(error) => panic!("{error}, after {:?}", self.passed_over),
            }
        }
    }

    #[track_caller]
    pub fn await_result(&mut self, id: u64) -> Value {
        let mut reply = self.await_message(|message| message["id"] == id);
        assert!(reply["result"].is_object(), "{reply}");
        reply["result"].take()
    }

    /// The whole reply, which may be an error.
    #[track_caller]
    pub fn reply(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.await_message(|message| message["id"] == id)
    }

    #[track_caller]
    pub fn result(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.await_result(id)
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Called {
        let id = self.send_call(tool, arguments);
        Called::from(&self.await_result(id))
    }

    #[track_caller]
    pub fn shell(&mut self, command: &str) -> Called {
        self.call("run_shell", json!({"command": command}))
    }

    /// Waits for the job's end, and returns it with all its output.
    #[track_caller]
    pub fn finish(&mut self, job: &Value) -> Value {
        let request = json!({"jobs": [{"job_id": job["job_id"]}], "until": "exit"});
        self.call("observe_jobs", request).data["jobs"][0].take()
    }

    pub fn tool_names(&mut self) -> Vec<String> {
        let listed = self.result("tools/list", json!({}));
        listed["tools"].as_array().unwrap().iter().map(|tool| text(tool, "name").into()).collect()
    }
}

fn client_info() -> Value {
    json!({"name": "test", "version": "0"})
}

/// A tool's result.
#[derive(Debug)]
pub struct Called {
    pub text: String,
    pub data: Value,
    pub is_error: bool,
}

impl From<&Value> for Called {
    #[track_caller]
    fn from(result: &Value) -> Self {
        assert_eq!(result["content"].as_array().map(Vec::len), Some(1), "{result}");
        Self {
            text: text(&result["content"][0], "text").into(),
            data: result["structuredContent"].clone(),
            is_error: result["isError"] == true,
        }
    }
}

impl Called {
    #[track_caller]
    pub fn assert_says(&self, parts: &[&str]) {
        for part in parts {
            assert!(self.text.contains(part), "no {part:?} in {:?}", self.text);
        }
    }

    /// The value of a `name=value` word, as a model that sees only the text would copy it.
    #[track_caller]
    pub fn word(&self, name: &str) -> &str {
        let mut words = self.text.split_whitespace();
        let value = words.find_map(|word| word.strip_prefix(name)?.strip_prefix('='));
        value.unwrap_or_else(|| panic!("no {name} in {:?}", self.text))
    }
}
