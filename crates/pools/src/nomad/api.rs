//! Requests to Nomad's HTTP API.

use std::error::Error;
use std::path::PathBuf;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, Method, Request, StatusCode, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::rt::TokioIo;
use runward_engine::PoolConfig;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::{OnceCell, Semaphore};
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;
use url::{Position, Url};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REPLY_BYTES: usize = 64 << 20;
/// By default Nomad takes 100 from one address.
const MAX_CONNECTIONS: usize = 16;

type Failure = Box<dyn Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum NomadError {
    #[error("{0}")]
    Setting(String),
    #[error("cannot reach Nomad at {address}: {cause}")]
    Unreachable { address: String, cause: Failure },
    #[error("Nomad answered {status}: {reason:.500}")]
    Refused { status: StatusCode, reason: String },
    #[error("cannot read Nomad's answer: {0}")]
    Unreadable(#[from] serde_json::Error),
}

impl NomadError {
    /// Trying again will not help.
    pub fn is_misconfiguration(&self) -> bool {
        match self {
            Self::Setting(_) | Self::Unreadable(_) => true,
            Self::Refused { status, .. } => {
                status.is_client_error() && *status != StatusCode::TOO_MANY_REQUESTS
            }
            Self::Unreachable { .. } => false,
        }
    }
}

pub struct Api {
    address: String,
    pub namespace: String,
    token_from_env: Option<String>,
    ca_cert: Option<PathBuf>,
    tls: OnceCell<TlsConnector>,
    connections: Semaphore,
}

impl Api {
    pub fn new(config: &PoolConfig) -> Self {
        Self {
            address: config.address.0.clone(),
            namespace: config.namespace.clone(),
            token_from_env: config.token_from_env.clone(),
            ca_cert: config.ca_cert.clone(),
            tls: OnceCell::new(),
            connections: Semaphore::new(MAX_CONNECTIONS),
        }
    }

    pub async fn json<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        query: &[(&str, &str)],
        body: Option<&Value>,
    ) -> Result<T, NomadError> {
        Ok(serde_json::from_slice(&self.send(method, path, query, body).await?)?)
    }

    /// `path` follows `/v1/`.
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        query: &[(&str, &str)],
        body: Option<&Value>,
    ) -> Result<Bytes, NomadError> {
        let mut url = Url::parse(&format!("{}/v1/{path}", self.address.trim_end_matches('/')))
            .map_err(|error| NomadError::Setting(format!("`address` is not a URL: {error}")))?;
        url.query_pairs_mut().append_pair("namespace", &self.namespace).extend_pairs(query);
        let mut request = Request::builder()
            .method(method)
            .uri(&url[Position::BeforePath..Position::AfterQuery])
            .header(header::HOST, &url[Position::BeforeHost..Position::AfterPort]);
        if let Some(variable) = &self.token_from_env {
            request = request.header("x-nomad-token", token_in(variable)?);
        }
        let tls = match url.scheme() {
            "https" => Some(
                self.tls
                    .get_or_try_init(async || {
                        runward_client::tls_connector(self.ca_cert.as_deref())
                    })
                    .await
                    .map_err(|error| {
                        NomadError::Setting(format!("cannot use `ca_cert`: {error}"))
                    })?,
            ),
            _ => None,
        };
        let exchange = async {
            let request = request.body(body.map(Value::to_string).unwrap_or_default().into())?;
            self.connect_and_send(&url, tls, request).await
        };
        let (status, reply) = tokio::time::timeout(REQUEST_TIMEOUT, exchange)
            .await
            .unwrap_or_else(|_| Err(format!("no answer within {REQUEST_TIMEOUT:?}").into()))
            .map_err(|cause| NomadError::Unreachable {
                address: url.origin().ascii_serialization(),
                cause,
            })?;
        if status.is_success() {
            return Ok(reply);
        }
        Err(NomadError::Refused { status, reason: String::from_utf8_lossy(&reply).trim().into() })
    }

    async fn connect_and_send(
        &self,
        url: &Url,
        tls: Option<&TlsConnector>,
        request: Request<Full<Bytes>>,
    ) -> Result<(StatusCode, Bytes), Failure> {
        let _connection = self.connections.acquire().await?;
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let port = url.port_or_known_default().unwrap_or_default();
        let stream = TcpStream::connect((host, port)).await?;
        stream.set_nodelay(true)?;
        match tls {
            Some(tls) => {
                let name = ServerName::try_from(host.to_owned())?;
                exchange(tls.connect(name, stream).await?, request).await
            }
            None => exchange(stream, request).await,
        }
    }
}

fn token_in(variable: &str) -> Result<HeaderValue, NomadError> {
    let token = std::env::var(variable).ok().and_then(|token| token.trim().parse().ok());
    token.ok_or_else(|| {
        NomadError::Setting(format!("the server has no token in {variable} (`token_from_env`)"))
    })
}

async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    request: Request<Full<Bytes>>,
) -> Result<(StatusCode, Bytes), Failure> {
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    // It ends once the sender and the reply are dropped.
    tokio::spawn(connection);
    let (head, body) = sender.send_request(request).await?.into_parts();
    Ok((head.status, Limited::new(body, MAX_REPLY_BYTES).collect().await?.to_bytes()))
}
