//! Requests in this runner's name. The server's refusal is a `runward_protocol::Error`; a proxy's never is.

use anyhow::{Result, anyhow};
use bytes::Bytes;
use http::header::{AUTHORIZATION, HOST};
use http::request::Builder;
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use runward_protocol::Observation;
use runward_server::link::{INSTANCE_HEADER, MAX_BODY_BYTES, NAME_HEADER};

use super::dial::{Connection, Dialer};

pub struct Requests {
    pub dialer: Dialer,
    headers: HeaderMap,
}

impl Requests {
    pub fn new(dialer: Dialer, token: &str, name: &str, instance: &str) -> Result<Self> {
        let mut headers = HeaderMap::new();
        let mut bearer = HeaderValue::try_from(format!("Bearer {token}"))?;
        bearer.set_sensitive(true);
        headers.insert(AUTHORIZATION, bearer);
        headers.insert(HOST, dialer.url.authority().map_or("", |host| host.as_str()).try_into()?);
        headers.insert(NAME_HEADER, name.try_into()?);
        headers.insert(INSTANCE_HEADER, instance.try_into()?);
        Ok(Self { dialer, headers })
    }

    pub fn begin(&self, method: Method, path: &str) -> Builder {
        let prefix = self.dialer.url.path().trim_end_matches('/');
        let request = Request::builder().method(method).uri(format!("{prefix}{path}"));
        self.headers.iter().fold(request, |request, (name, value)| request.header(name, value))
    }

    /// Sends it once at most, on a new connection if the last has been closed.
    pub async fn post(
        &self,
        connection: &mut Option<Connection>,
        request: Builder,
        body: Bytes,
    ) -> Result<Bytes> {
        let mut open = match connection.take() {
            Some(open) => open,
            None => self.dialer.dial().await?,
        };
        if open.ready().await.is_err() {
            open = self.dialer.dial().await?;
        }
        // Some proxies refuse a POST that does not give its length, even if that is 0.
        let request = request.header(http::header::CONTENT_LENGTH, body.len());
        let response = open.send_request(request.body(Full::new(body))?).await?;
        *connection = Some(open);
        if response.status() != StatusCode::OK {
            return Err(refusal(response).await);
        }
        read_body(response).await
    }
}

pub async fn refusal(response: Response<Incoming>) -> anyhow::Error {
    let status = response.status();
    match serde_json::from_slice(&read_body(response).await.unwrap_or_default()) {
        Ok(Observation::Error(error)) => error.into(),
        _ => anyhow!("the answer was {status}, and not from runward"),
    }
}

async fn read_body(response: Response<Incoming>) -> Result<Bytes> {
    let body = Limited::new(response.into_body(), MAX_BODY_BYTES).collect().await;
    Ok(body.map_err(anyhow::Error::from_boxed)?.to_bytes())
}
