//! The HTTP front end, seen from the wire.

mod access;
mod actions;
mod bad_input;
mod events;
mod files;
mod lifetime;
mod output;
mod sessions;
mod tenants;
mod tls;
mod tokens;
mod wire;

use std::net::TcpListener;

use serde_json::{Value, json};

use self::wire::Request;
use crate::harness::{Api, Server, text};

const RUN_SHELL: &str = "POST /api/v1/sessions/default/run_shell";

/// A job that leaves a trace.
fn canary_job() -> Value {
    json!({"command": "touch canary"})
}

/// A host that the sandbox blocks, and a bash line that prints the status of an attempt to reach it.
pub fn connect_line() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.2:0").unwrap();
    let host = listener.local_addr().unwrap();
    let open = "proxy=${HTTP_PROXY#*//}; exec 3<>/dev/tcp/${proxy/://}";
    let ask = format!(r"printf 'CONNECT {host} HTTP/1.1\r\n\r\n' >&3");
    (listener, format!("{open}; {ask}; read -r _ status _ <&3; echo $status"))
}

/// What `seq` prints.
fn numbers(last: u32) -> String {
    (1..=last).map(|number| format!("{number}\n")).collect()
}

/// Each `line` is a method and a path.
trait Wire {
    fn anonymous(&self, line: &str) -> Request;
    fn agent(&self, line: &str) -> Request;
    fn owner(&self, line: &str) -> Request;
    fn port(&self) -> u16;
    /// A caller with a new token.
    fn tenant(&self, fields: Value) -> Api;
    /// Sends `run_shell`, and returns the route of its job.
    fn job_path(&self, fields: Value) -> String;
    fn assert_nothing_ran(&self);
}

impl Wire for Server {
    fn anonymous(&self, line: &str) -> Request {
        Request::new(&self.url, line)
    }

    fn agent(&self, line: &str) -> Request {
        self.anonymous(line).token(&self.token)
    }

    fn owner(&self, line: &str) -> Request {
        self.anonymous(line).token(&self.owner_api.token)
    }

    fn port(&self) -> u16 {
        self.url.rsplit(':').next().unwrap().parse().unwrap()
    }

    fn tenant(&self, fields: Value) -> Api {
        Api::new(&self.url, text(&self.owner_api.post("/api/v1/tokens", fields).ok(), "token"))
    }

    fn job_path(&self, fields: Value) -> String {
        format!("/api/v1/jobs/{}", text(&self.act("run_shell", fields), "job_id"))
    }

    /// The list of jobs also catches one that was accepted but has not reached its canary yet.
    #[track_caller]
    fn assert_nothing_ran(&self) {
        assert_eq!(self.owner_api.act("list_jobs", json!({}))["jobs"], json!([]));
        assert_eq!(self.file("canary"), None);
    }
}
