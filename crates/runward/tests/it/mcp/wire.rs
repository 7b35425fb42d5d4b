//! The two transports. Each puts every message from the server into one channel.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::Sender;

use serde_json::{Value, json};

use crate::harness::{Api, text, wait_for};

pub enum Wire {
    Stdio(Child),
    Http { api: Api, path: String, inbox: Sender<Value>, latest: Option<TcpStream> },
}

impl Wire {
    pub fn stdio(command: &mut Command, inbox: Sender<Value>) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
        std::thread::spawn(move || {
            for line in lines {
                let _ = inbox.send(serde_json::from_str(&line).expect("only JSON is on stdout"));
            }
        });
        Self::Stdio(child)
    }

    pub fn send(&mut self, revision: &str, message: &Value) {
        match self {
            Self::Stdio(_) => self.send_line(message.to_string()),
            Self::Http { api, path, inbox, latest } => {
                let stream = post(api, path, revision, message);
                *latest = Some(stream.try_clone().unwrap());
                let (id, inbox) = (message["id"].clone(), inbox.clone());
                std::thread::spawn(move || read_response(stream, id, &inbox));
            }
        }
    }

    pub fn send_line(&mut self, line: impl AsRef<[u8]>) {
        let Self::Stdio(child) = self else { panic!("only stdio has lines") };
        child.stdin.as_mut().unwrap().write_all(&[line.as_ref(), b"\n"].concat()).unwrap();
    }

    /// Cancels the latest request in this transport's way.
    pub fn cancel(&mut self, revision: &str, id: u64) {
        match self {
            Self::Stdio(_) => {
                let (method, params) = ("notifications/cancelled", json!({"requestId": id}));
                self.send(revision, &json!({"jsonrpc": "2.0", "method": method, "params": params}));
            }
            Self::Http { latest, .. } => latest.take().unwrap().shutdown(Shutdown::Both).unwrap(),
        }
    }

    /// Closes the stdin of `runward mcp`, and waits for its exit.
    pub fn hang_up(&mut self) -> ExitStatus {
        let Self::Stdio(child) = self else { panic!("only stdio has a process") };
        drop(child.stdin.take());
        wait_for("runward mcp to exit", || child.try_wait().unwrap())
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        if let Self::Stdio(child) = self {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

/// HTTP/1.0, so that a streamed body comes without chunk headers.
fn post(api: &Api, path: &str, revision: &str, message: &Value) -> TcpStream {
    let address = api.url.trim_start_matches("http://");
    let (body, method, params) = (message.to_string(), text(message, "method"), &message["params"]);
    let mut head = format!(
        "POST {path} HTTP/1.0\r\nhost: {address}\r\nauthorization: Bearer {}\r\ncontent-length: {}\r\n\
         content-type: application/json\r\naccept: application/json, text/event-stream\r\n",
        api.token,
        body.len()
    );
    if revision >= "2025-06-18" && method != "initialize" {
        head += &format!("mcp-protocol-version: {revision}\r\n");
    }
    if revision >= "2026-07-28" {
        head += &format!("mcp-method: {method}\r\n");
        if let Some(name) = params["name"].as_str().or(params["taskId"].as_str()) {
            head += &format!("mcp-name: {name}\r\n");
        }
    }
    let mut stream = TcpStream::connect(address).unwrap();
    // A refusal can come before the body has been read.
    let _ = stream.write_all(format!("{head}\r\n{body}").as_bytes());
    stream
}

/// A refusal below JSON-RPC becomes the request's reply, as `{"id", "http_status"}`.
fn read_response(stream: impl Read, id: Value, inbox: &Sender<Value>) {
    let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
    let Some(status_line) = lines.next() else { return };
    let status: u16 = status_line.split(' ').nth(1).unwrap().parse().unwrap();
    let messages = lines
        .filter_map(|line| serde_json::from_str::<Value>(line.trim_start_matches("data:")).ok())
        .filter(|message| message["jsonrpc"] == "2.0");
    let delivered = messages.map(|message| inbox.send(message)).filter(Result::is_ok).count();
    if delivered == 0 && status >= 400 {
        let _ = inbox.send(json!({"id": id, "http_status": status}));
    }
}
