//! A small blocking client for the JSON routes.

use serde_json::{Value, json};

use super::{TIMEOUT, text};

/// One token, and one session for the session's actions.
#[derive(Clone)]
pub struct Api {
    pub url: String,
    pub token: String,
    pub session: String,
    pub agent: ureq::Agent,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub body: Value,
}

impl Reply {
    #[track_caller]
    pub fn ok(self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        self.body
    }

    /// The error body, which must be of this kind.
    #[track_caller]
    pub fn error(self, status: u16, kind: &str) -> Value {
        assert_eq!(
            (self.status, self.body["kind"].as_str()),
            (status, Some(kind)),
            "{}",
            self.body
        );
        self.body
    }
}

impl Api {
    pub fn new(url: &str, token: &str) -> Self {
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .timeout_global(Some(2 * TIMEOUT));
        Self {
            url: url.into(),
            token: token.into(),
            session: "default".into(),
            agent: config.build().into(),
        }
    }

    /// Fails only when the connection does.
    pub fn try_bytes(
        &self,
        method: &str,
        path: &str,
        body: &[u8],
    ) -> Result<(u16, Vec<u8>), ureq::Error> {
        let request = http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        let mut response = self
            .agent
            .run(request.header("authorization", format!("Bearer {}", self.token)).body(body)?)?;
        Ok((response.status().as_u16(), response.body_mut().with_config().read_to_vec()?))
    }

    pub fn try_post(&self, path: &str, body: &Value) -> Result<Reply, ureq::Error> {
        let (status, bytes) = self.try_bytes("POST", path, body.to_string().as_bytes())?;
        Ok(Reply { status, body: serde_json::from_slice(&bytes).unwrap() })
    }

    pub fn post(&self, path: &str, body: Value) -> Reply {
        self.try_post(path, &body).unwrap()
    }

    /// A request without a body.
    pub fn request(&self, method: &str, path: &str) -> Reply {
        let (status, bytes) = self.try_bytes(method, path, &[]).unwrap();
        Reply { status, body: serde_json::from_slice(&bytes).unwrap() }
    }

    pub fn session_path(&self, rest: &str) -> String {
        format!("/api/v1/sessions/{}{rest}", self.session)
    }

    /// Sends any action to the route that it belongs to.
    pub fn send(&self, action: &str, body: Value) -> Reply {
        match runward_protocol::find_action(action).unwrap().scope {
            runward_protocol::Scope::Session => {
                self.post(&self.session_path(&format!("/{action}")), body)
            }
            runward_protocol::Scope::Server => self.post(&format!("/api/v1/{action}"), body),
        }
    }

    #[track_caller]
    pub fn act(&self, action: &str, body: Value) -> Value {
        self.send(action, body).ok()
    }

    #[track_caller]
    pub fn shell(&self, command: &str) -> Value {
        self.shell_with(command, json!({}))
    }

    #[track_caller]
    pub fn shell_with(&self, command: &str, mut fields: Value) -> Value {
        fields["command"] = command.into();
        fields.as_object_mut().unwrap().entry("wait_secs").or_insert(TIMEOUT.as_secs().into());
        self.act("run_shell", fields)
    }

    /// The stdout of a command that must succeed.
    #[track_caller]
    pub fn stdout(&self, command: &str) -> String {
        let output = self.shell(command);
        assert_eq!(output["exit_code"], 0, "{command}: {output}");
        text(&output, "stdout").to_owned()
    }

    /// Returns as soon as the job is accepted.
    #[track_caller]
    pub fn start(&self, command: &str) -> Value {
        self.shell_with(command, json!({"wait_secs": 0}))
    }

    /// The present state of the job that `job` is an observation of.
    #[track_caller]
    pub fn job(&self, job: &Value) -> Value {
        self.request("GET", &format!("/api/v1/jobs/{}", text(job, "job_id"))).ok()
    }

    /// Waits for the job's end, and returns it with all its output.
    #[track_caller]
    pub fn finish(&self, job: &Value) -> Value {
        self.observe_one(job, json!({"until": "exit"}), "exit")
    }

    /// Waits until the job's output matches, and returns it with all its output.
    #[track_caller]
    pub fn await_output(&self, job: &Value, pattern: &str) -> Value {
        self.observe_one(job, json!({"pattern": pattern}), "pattern")
    }

    #[track_caller]
    fn observe_one(&self, job: &Value, mut fields: Value, reason: &str) -> Value {
        fields["jobs"] = json!([{"job_id": job["job_id"]}]);
        fields["wait_secs"] = TIMEOUT.as_secs().into();
        let mut observed = self.act("observe_jobs", fields);
        assert_eq!(observed["wake_reason"], reason, "{observed}");
        observed["jobs"][0].take()
    }

    #[track_caller]
    pub fn stop(&self, job: &Value) -> Value {
        self.act("stop_job", json!({"job_id": job["job_id"]}))
    }

    /// The same caller, in a new session.
    #[track_caller]
    pub fn in_new_session(&self, fields: Value) -> Self {
        let session = text(&self.post("/api/v1/sessions", fields).ok(), "session_id").to_owned();
        Self { session, ..self.clone() }
    }
}
