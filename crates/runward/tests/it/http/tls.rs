//! HTTPS, with a certificate made here.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use rustix::process::Signal;
use serde_json::{Value, json};
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use super::Wire;
use super::lifetime::refusal_to_start;
use crate::harness::{Host, Server, TIMEOUT};

const NAME: &str = "box.example.com";

/// Writes `STEM.crt` and `STEM.key` above the workspace.
fn certify(host: &Host, stem: &str) -> CertificateDer<'static> {
    let made = rcgen::generate_simple_self_signed([NAME.to_owned()]).unwrap();
    fs::write(host.root.join(format!("{stem}.crt")), made.cert.pem()).unwrap();
    fs::write(host.root.join(format!("{stem}.key")), made.signing_key.serialize_pem()).unwrap();
    made.cert.der().clone()
}

struct Secured {
    server: Server,
    trust: Arc<ClientConfig>,
}

impl Secured {
    fn start() -> Self {
        let builder = Server::builder();
        let mut roots = RootCertStore::empty();
        roots.add(certify(&builder.host, "own")).unwrap();
        #[allow(deprecated, reason = "ring is the only provider in this build")]
        let trust = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
        let server = builder.args(&["--tls-cert", "../own.crt", "--tls-key", "../own.key"]).start();
        Self { server, trust: trust.into() }
    }

    fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(("127.0.0.1", self.server.port())).unwrap();
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        stream
    }

    fn request(&self, line: &str, headers: &str, body: &str) -> String {
        let (token, length) = (&self.server.token, body.len());
        format!(
            "{line} HTTP/1.1\r\n{headers}\r\nauthorization: Bearer {token}\r\nconnection: close\r\n\
             content-length: {length}\r\n\r\n{body}"
        )
    }

    /// Reading to the end also shows that TLS was closed properly.
    fn send(&self, line: &str, headers: &str, body: &str) -> Value {
        let client = ClientConnection::new(self.trust.clone(), NAME.try_into().unwrap()).unwrap();
        let mut stream = StreamOwned::new(client, self.connect());
        stream.write_all(self.request(line, headers, body).as_bytes()).unwrap();
        let reply = std::io::read_to_string(stream).unwrap();
        serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap()
    }
}

#[test]
fn commands_run_over_tls_at_the_certificates_name() {
    let secured = Secured::start();
    assert!(secured.server.url.starts_with("https://127.0.0.1:"));
    let own = format!("host: {NAME}\r\norigin: https://{NAME}");
    let ran = secured.send("POST /", &own, r#"{"command": "seq", "args": ["100000"]}"#);
    assert!(ran["stdout"] == super::numbers(100_000));
    let servers = &secured.send("GET /openapi.json", &own, "")["servers"];
    assert_eq!(servers, &json!([{"url": format!("https://{NAME}")}]));

    for foreign in
        ["host: example.com".to_owned(), format!("host: {NAME}\r\norigin: http://{NAME}")]
    {
        assert_eq!(secured.send("GET /health", &foreign, "")["kind"], "forbidden", "{foreign}");
    }
}

#[test]
fn plain_http_runs_nothing_there_and_a_stalled_handshake_holds_up_nobody() {
    let mut secured = Secured::start();
    let mut stalled = secured.connect();
    stalled.write_all(&[0x16, 3, 1]).unwrap();

    let mut plain = secured.connect();
    let request =
        secured.request(super::RUN_SHELL, "host: localhost", &super::canary_job().to_string());
    plain.write_all(request.as_bytes()).unwrap();
    let mut reply = Vec::new();
    let _reset = plain.read_to_end(&mut reply);
    assert!(!reply.starts_with(b"HTTP"));
    assert_eq!(secured.send("POST /api/v1/list_jobs", "host: localhost", "")["jobs"], json!([]));

    stalled.set_nonblocking(true).unwrap();
    assert_eq!(stalled.read(&mut [0]).unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
    assert!(secured.server.end_with(Signal::TERM).success());
    assert!(!secured.server.log().contains("cutting off"));
}

#[test]
fn a_handshake_that_never_comes_is_given_up() {
    let secured = Secured::start();
    assert_eq!(secured.connect().read(&mut [0]).unwrap(), 0);
}

#[test]
fn the_command_line_works_beside_tls() {
    let Secured { server, .. } = Secured::start();
    let stdout =
        |args| String::from_utf8(server.host.runward(args).output().unwrap().stdout).unwrap();
    assert_eq!(stdout(&["run", "-c", "echo hi"]), "hi\n");
    assert!(stdout(&["status"]).contains(&server.url));
}

#[test]
fn a_bad_certificate_or_key_stops_the_start_and_is_named() {
    let host = Host::new();
    certify(&host, "a");
    certify(&host, "b");
    for (chain, key, cause) in [
        ("../none.crt", "../a.key", "none.crt for TLS: No such file"),
        ("../a.key", "../a.key", "a.key for TLS: it holds no certificate"),
        ("../a.crt", "../a.crt", "a.crt for TLS: it holds no unencrypted private key"),
        ("../a.crt", "../b.key", "b.key for TLS: it is not the certificate's key"),
    ] {
        let said = refusal_to_start(&host, &["--tls-cert", chain, "--tls-key", key]);
        assert!(said.contains(cause), "{said}");
    }
    assert!(refusal_to_start(&host, &["--tls-cert", "../a.crt"]).contains("--tls-key"));
}
