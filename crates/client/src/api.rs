//! The routes, as typed calls.

use std::sync::Arc;

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use runward_protocol::person::with_causes;
use runward_protocol::{
    Action, ActionDef, Allow, Answer, AnswerApproval, Approval, ApprovalList, ConsoleLink,
    CreateConsoleLink, CreateSession, GrantAccess, GrantList, Granted, Health, ImageInfo,
    ImageList, JobRequest, NEXT_OFFSET_HEADER, Observation, PolicyRules, PublishPort,
    PublishedPort, PullImage, Record, Ruling, SESSION_HEADER, Scope, SessionInfo, SessionList,
    ShellOutput, Shutdown, Stream, find_action,
};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::transport::{Connection, Transport};
use crate::{ClientError, LocalServer, Result};

/// Where a followed stream ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Follow {
    UntilExit,
    /// Background processes are gone too.
    UntilClosed,
}

pub enum Followed {
    Bytes(ByteStream),
    /// The bytes at that offset are no longer stored.
    Gap {
        next_offset: u64,
    },
}

/// A response body that arrives over time.
pub struct ByteStream(Incoming);

impl ByteStream {
    /// `None` is a clean end: nothing was lost.
    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        while let Some(frame) = self.0.frame().await {
            if let Ok(bytes) = frame.map_err(broken)?.into_data() {
                return Ok(Some(bytes));
            }
        }
        Ok(None)
    }
}

enum Body {
    Empty,
    Json(Vec<u8>),
    Raw(Bytes),
}

impl Body {
    fn json(fields: &impl Serialize) -> Self {
        Self::Json(serde_json::to_vec(fields).expect("requests are plain data"))
    }
}

/// Calls one server as its owner. Clones share their connections.
#[derive(Clone)]
pub struct Client {
    transport: Arc<Transport>,
    narrowed_to: Option<String>,
}

impl Client {
    pub fn new(server: LocalServer) -> Self {
        Self { transport: Arc::new(Transport::new(server)), narrowed_to: None }
    }

    /// A client that sees one session and has none of the owner's rights.
    #[must_use]
    pub fn narrowed_to(&self, session_id: &str) -> Self {
        Self { transport: self.transport.clone(), narrowed_to: Some(session_id.to_owned()) }
    }

    pub fn server(&self) -> &LocalServer {
        &self.transport.server
    }

    pub async fn health(&self) -> Result<Health> {
        self.call(Method::GET, "/health", Body::Empty).await
    }

    /// Ignores what the answer holds, since any version may be asked.
    pub async fn shutdown(&self, request: &Shutdown) -> Result<()> {
        let IgnoredAny = self.call(Method::POST, "/api/v1/shutdown", Body::json(request)).await?;
        Ok(())
    }

    /// `session_id` is used by a session's actions only.
    pub async fn act(&self, session_id: &str, action: &Action) -> Result<Observation> {
        let ActionDef { name, scope, .. } = action.def();
        let path = match scope {
            Scope::Session => format!("/api/v1/sessions/{}/{name}", segment(session_id)),
            Scope::Server => format!("/api/v1/{name}"),
        };
        self.call(Method::POST, &path, Body::json(&action.to_fields())).await
    }

    pub async fn create_session(&self, request: &CreateSession) -> Result<SessionInfo> {
        self.call(Method::POST, "/api/v1/sessions", Body::json(request)).await
    }

    pub async fn sessions(&self) -> Result<SessionList> {
        self.call(Method::GET, "/api/v1/sessions", Body::Empty).await
    }

    pub async fn session(&self, id: &str) -> Result<SessionInfo> {
        self.call(Method::GET, &format!("/api/v1/sessions/{}", segment(id)), Body::Empty).await
    }

    pub async fn allow(&self, session_id: &str, request: &Allow) -> Result<SessionInfo> {
        let path = format!("/api/v1/sessions/{}/allow", segment(session_id));
        self.call(Method::POST, &path, Body::json(request)).await
    }

    pub async fn publish_port(&self, session_id: &str, port: u16) -> Result<PublishedPort> {
        let path = format!("/api/v1/sessions/{}/publish", segment(session_id));
        self.call(Method::POST, &path, Body::json(&PublishPort { port })).await
    }

    pub async fn grant(&self, session_id: &str, request: &GrantAccess) -> Result<SessionInfo> {
        let path = format!("/api/v1/sessions/{}/grant", segment(session_id));
        self.call(Method::POST, &path, Body::json(request)).await
    }

    pub async fn grants(&self) -> Result<GrantList> {
        self.call(Method::GET, "/api/v1/grants", Body::Empty).await
    }

    pub async fn revoke_grant(&self, id: &str) -> Result<Granted> {
        self.call(Method::DELETE, &format!("/api/v1/grants/{}", segment(id)), Body::Empty).await
    }

    pub async fn destroy_session(&self, id: &str) -> Result<SessionInfo> {
        self.call(Method::DELETE, &format!("/api/v1/sessions/{}", segment(id)), Body::Empty).await
    }

    pub async fn images(&self, runner: Option<&str>) -> Result<ImageList> {
        self.call(Method::GET, &images_path(runner), Body::Empty).await
    }

    pub async fn pull_image(&self, request: &PullImage) -> Result<ImageInfo> {
        self.call(Method::POST, &images_path(None), Body::json(request)).await
    }

    pub async fn prune_images(&self, runner: Option<&str>) -> Result<ImageList> {
        self.call(Method::DELETE, &images_path(runner), Body::Empty).await
    }

    pub async fn approvals(&self) -> Result<ApprovalList> {
        self.call(Method::GET, "/api/v1/approvals", Body::Empty).await
    }

    pub async fn approval(&self, id: &str) -> Result<Approval> {
        self.call(Method::GET, &format!("/api/v1/approvals/{}", segment(id)), Body::Empty).await
    }

    /// The approval once it is answered, or as it is after a while.
    pub async fn await_answer(&self, id: &str) -> Result<Approval> {
        let path = format!("/api/v1/approvals/{}?wait_secs=60", segment(id));
        self.call(Method::GET, &path, Body::Empty).await
    }

    pub async fn console_link(&self, request: &CreateConsoleLink) -> Result<ConsoleLink> {
        self.call(Method::POST, "/api/v1/console/links", Body::json(request)).await
    }

    pub async fn answer(&self, id: &str, decision: Answer) -> Result<Approval> {
        let path = format!("/api/v1/approvals/{}", segment(id));
        self.call(Method::POST, &path, Body::json(&AnswerApproval { decision })).await
    }

    pub async fn record(&self, id: &str) -> Result<Record> {
        self.call(Method::GET, &format!("/api/v1/records/{}", segment(id)), Body::Empty).await
    }

    pub async fn policy(&self) -> Result<PolicyRules> {
        self.call(Method::GET, "/api/v1/policy", Body::Empty).await
    }

    /// `request` must be a `run_shell`.
    pub async fn check_policy(&self, session_id: &str, request: &JobRequest) -> Result<Ruling> {
        let path = format!("/api/v1/sessions/{}/check_policy", segment(session_id));
        let fields = Action::Job(Box::new(request.clone())).to_fields();
        self.call(Method::POST, &path, Body::json(&fields)).await
    }

    /// The types of tokens are the server crate's, which this one does not depend on.
    pub async fn create_token<T: DeserializeOwned>(&self, request: &impl Serialize) -> Result<T> {
        self.call(Method::POST, "/api/v1/tokens", Body::json(request)).await
    }

    pub async fn tokens<T: DeserializeOwned>(&self) -> Result<T> {
        self.call(Method::GET, "/api/v1/tokens", Body::Empty).await
    }

    pub async fn revoke_token<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        self.call(Method::DELETE, &format!("/api/v1/tokens/{}", segment(name)), Body::Empty).await
    }

    /// The actions that can work in a session, less any that this version does not know.
    pub async fn actions(&self, session_id: &str) -> Result<Vec<&'static ActionDef>> {
        #[derive(Deserialize)]
        struct Names {
            actions: Vec<String>,
        }
        let path = format!("/api/v1/sessions/{}/actions", segment(session_id));
        let names: Names = self.call(Method::GET, &path, Body::Empty).await?;
        Ok(names.actions.iter().filter_map(|name| find_action(name)).collect())
    }

    /// Keeps a session in use. Returns when the session or the server goes.
    pub async fn hold(&self, session_id: &str) -> Result<()> {
        let path = format!("/api/v1/sessions/{}/hold", segment(session_id));
        self.stay_open(Method::GET, &path).await
    }

    /// Returns when the job is over or the server goes. Dropping the future stops the job.
    pub async fn tether(&self, job_id: &str) -> Result<()> {
        self.stay_open(Method::POST, &format!("/api/v1/jobs/{}/tether", segment(job_id))).await
    }

    async fn stay_open(&self, method: Method, path: &str) -> Result<()> {
        let (response, _) = self.send(method, path, Body::Empty).await?;
        let mut body = ByteStream(accepted(response).await?);
        while body.next().await?.is_some() {}
        Ok(())
    }

    /// A job's state and totals, without its output.
    pub async fn job_state(&self, job_id: &str) -> Result<ShellOutput> {
        let path = format!("/api/v1/jobs/{}?max_output_bytes=0", segment(job_id));
        self.call(Method::GET, &path, Body::Empty).await
    }

    pub async fn follow(
        &self,
        job_id: &str,
        stream: Stream,
        offset: u64,
        until: Follow,
    ) -> Result<Followed> {
        let until = match until {
            Follow::UntilExit => "exit",
            Follow::UntilClosed => "closed",
        };
        let (job_id, stream) = (segment(job_id), stream.as_str());
        let path = format!("/api/v1/jobs/{job_id}/{stream}?follow={until}&offset={offset}");
        let (response, _) = self.send(Method::GET, &path, Body::Empty).await?;
        let after_gap = response.headers().get(NEXT_OFFSET_HEADER);
        match after_gap.and_then(|value| value.to_str().ok()?.parse().ok()) {
            Some(next_offset) if next_offset > offset => Ok(Followed::Gap { next_offset }),
            _ => Ok(Followed::Bytes(ByteStream(accepted(response).await?))),
        }
    }

    /// Returns once the job has taken the bytes, with whether it still reads. `offset` counts the bytes sent before,
    /// which makes a resend harmless.
    pub async fn write_stdin(
        &self,
        job_id: &str,
        offset: u64,
        bytes: Bytes,
        close: bool,
    ) -> Result<bool> {
        #[derive(Deserialize)]
        struct Written {
            open: bool,
        }
        let path = format!("/api/v1/jobs/{}/stdin?offset={offset}&close={close}", segment(job_id));
        let written: Written = self.call(Method::POST, &path, Body::Raw(bytes)).await?;
        Ok(written.open)
    }

    async fn call<T: DeserializeOwned>(&self, method: Method, path: &str, body: Body) -> Result<T> {
        let (response, connection) = self.send(method, path, body).await?;
        let bytes = accepted(response).await?.collect().await.map_err(broken)?.to_bytes();
        self.transport.reuse(connection);
        serde_json::from_slice(&bytes).map_err(|error| ClientError::Unreadable(error.to_string()))
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        body: Body,
    ) -> Result<(Response<Incoming>, Connection)> {
        let mut request = Request::builder()
            .method(method)
            .uri(path)
            .header(header::AUTHORIZATION, format!("Bearer {}", self.server().owner_token));
        if let Some(session_id) = &self.narrowed_to {
            request = request.header(SESSION_HEADER, session_id);
        }
        let request = match body {
            Body::Empty => request.body(Full::default()),
            Body::Json(json) => {
                request.header(header::CONTENT_TYPE, "application/json").body(json.into())
            }
            Body::Raw(bytes) => {
                request.header(header::CONTENT_TYPE, "application/octet-stream").body(bytes.into())
            }
        };
        let request =
            request.map_err(|error| runward_protocol::Error::invalid("request", error))?;
        self.transport.send(request).await
    }
}

/// The body of a success, or the error that the server sent.
async fn accepted(response: Response<Incoming>) -> Result<Incoming> {
    let status = response.status();
    if status == StatusCode::OK {
        return Ok(response.into_body());
    }
    let bytes = response.into_body().collect().await.map_err(broken)?.to_bytes();
    Err(match serde_json::from_slice(&bytes) {
        Ok(error) => ClientError::Refused(error),
        Err(_) => {
            let start = String::from_utf8_lossy(&bytes[..bytes.len().min(300)]);
            ClientError::Unreadable(format!("{status} {start}"))
        }
    })
}

fn broken(error: hyper::Error) -> ClientError {
    ClientError::Broken(with_causes(&error))
}

fn images_path(runner: Option<&str>) -> String {
    let query = runner.map(|name| format!("?runner={}", segment(name)));
    format!("/api/v1/images{}", query.unwrap_or_default())
}

/// Escapes an id, which a user may have typed, so that it stays one part of the path.
fn segment(id: &str) -> String {
    let escape = |byte: u8| match byte {
        b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'-' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    id.bytes().map(escape).collect()
}
