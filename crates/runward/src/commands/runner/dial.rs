//! Opens connections to the server: directly or through the user's proxy, and with TLS unless it is on loopback.

use std::net::IpAddr;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use http::header::{HOST, PROXY_AUTHORIZATION};
use http::{Request, Uri};
use http_body_util::Full;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;

pub type Connection = SendRequest<Full<Bytes>>;

pub struct Dialer {
    pub url: Uri,
    /// `host:port`.
    address: String,
    route: Route,
}

enum Route {
    Loopback,
    Tls { connector: TlsConnector, name: ServerName<'static>, proxy: Option<Box<Intercept>> },
}

impl Dialer {
    pub fn new(url: &str, ca_cert: Option<&Path>) -> Result<Self> {
        const FORM: &str = "--server must look like https://runward.example.com";
        let url: Uri = url.parse().ok().filter(|_| !url.contains(['?', '#', '@'])).context(FORM)?;
        let host = url.host().context(FORM)?.trim_matches(['[', ']']);
        let is_loopback = host.eq_ignore_ascii_case("localhost")
            || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        let (route, default_port) = match url.scheme_str() {
            Some("http") if is_loopback => (Route::Loopback, 80),
            Some("http") => bail!(
                "{host} is not a loopback address, so the token and every command would cross the network \
                 unencrypted; give an https:// address"
            ),
            Some("https") => {
                let name = ServerName::try_from(host.to_owned()).context(FORM)?;
                let proxy = if is_loopback { None } else { find_proxy(&url)? };
                (
                    Route::Tls { connector: runward_client::tls_connector(ca_cert)?, name, proxy },
                    443,
                )
            }
            _ => bail!(FORM),
        };
        Ok(Self { address: address_of(&url, default_port), url, route })
    }

    pub async fn dial(&self) -> Result<Connection> {
        match &self.route {
            Route::Loopback => {
                let stream = connect(&self.address).await?;
                ensure!(stream.peer_addr()?.ip().is_loopback(), "localhost is not loopback here");
                speak_http(stream).await
            }
            Route::Tls { connector, name, proxy: None } => {
                let secured = connector.connect(name.clone(), connect(&self.address).await?);
                speak_http(secured.await.context("TLS failed")?).await
            }
            Route::Tls { connector, name, proxy: Some(proxy) } => {
                let secured = connector.connect(name.clone(), self.tunnel(proxy).await?);
                speak_http(secured.await.context("TLS failed")?).await
            }
        }
    }

    async fn tunnel(&self, proxy: &Intercept) -> Result<TokioIo<hyper::upgrade::Upgraded>> {
        let mut request = Request::connect(&self.address).header(HOST, &self.address);
        if let Some(login) = proxy.basic_auth() {
            request = request.header(PROXY_AUTHORIZATION, login);
        }
        let mut connection = speak_http(connect(&address_of(proxy.uri(), 80)).await?).await?;
        let response = connection.send_request(request.body(Full::default())?).await?;
        ensure!(response.status().is_success(), "the proxy answered {}", response.status());
        Ok(TokioIo::new(hyper::upgrade::on(response).await?))
    }
}

fn address_of(url: &Uri, default_port: u16) -> String {
    format!("{}:{}", url.host().unwrap_or_default(), url.port_u16().unwrap_or(default_port))
}

/// `https_proxy`, else `all_proxy`, else `http_proxy`; none for a host in `no_proxy`.
fn find_proxy(url: &Uri) -> Result<Option<Box<Intercept>>> {
    let proxies = Matcher::from_env();
    let as_plain = format!("http://{}", address_of(url, 443)).parse()?;
    let proxy = proxies.intercept(url).or_else(|| proxies.intercept(&as_plain));
    ensure!(
        proxy.as_ref().is_none_or(|proxy| proxy.uri().scheme_str() == Some("http")),
        "a runner can use only an http:// proxy: change https_proxy, or list the server in no_proxy"
    );
    Ok(proxy.map(Box::new))
}

async fn connect(address: &str) -> Result<TcpStream> {
    let stream = TcpStream::connect(address).await;
    let stream = stream.with_context(|| format!("cannot connect to {address}"))?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

async fn speak_http(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) -> Result<Connection> {
    let (mut connection, driver) = handshake(TokioIo::new(stream)).await?;
    tokio::spawn(driver.with_upgrades());
    connection.ready().await?;
    Ok(connection)
}
