//! The server's certificate, and the handshake.

use std::fmt::Display;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::client::verify_server_name;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::pem::{self, PemObject};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio_rustls::rustls::server::ParsedCertificate;
use tokio_rustls::rustls::{self, ServerConfig};
use tokio_rustls::server::TlsStream;

use crate::ServeError;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Tls {
    acceptor: TlsAcceptor,
    certificate: Arc<CertificateDer<'static>>,
}

impl Tls {
    /// Both files are PEM. The chain starts with the server's own certificate.
    pub fn load(chain_path: &Path, key_path: &Path) -> Result<Self, ServeError> {
        let chain: Vec<_> = CertificateDer::pem_file_iter(chain_path)
            .and_then(Iterator::collect)
            .map_err(|error| unreadable(chain_path, "certificate", error))?;
        let certificate = chain
            .first()
            .cloned()
            .ok_or_else(|| unreadable(chain_path, "certificate", pem::Error::NoItemsFound))?;
        ParsedCertificate::try_from(&certificate).map_err(|error| unusable(chain_path, error))?;
        let key = PrivateKeyDer::from_pem_file(key_path)
            .map_err(|error| unreadable(key_path, "unencrypted private key", error))?;

        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but is small and builds anywhere"
        )]
        let provider = ring::default_provider();
        let mut config = ServerConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .expect("ring has ciphers for the default versions")
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .map_err(|error| match error {
                rustls::Error::InconsistentKeys(_) => {
                    unusable(key_path, "it is not the certificate's key")
                }
                other => unusable(key_path, other),
            })?;
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Self { acceptor: Arc::new(config).into(), certificate: certificate.into() })
    }

    pub(crate) async fn handshake(&self, stream: TcpStream) -> io::Result<TlsStream<TcpStream>> {
        timeout(HANDSHAKE_TIMEOUT, self.acceptor.accept(stream)).await?
    }

    /// Whether the certificate is for this name or address.
    pub(crate) fn vouches_for(&self, host: &str) -> bool {
        let name = ServerName::try_from(host.trim_matches(['[', ']']));
        match (ParsedCertificate::try_from(&*self.certificate), name) {
            (Ok(certificate), Ok(name)) => verify_server_name(&certificate, &name).is_ok(),
            _ => false,
        }
    }
}

fn unreadable(path: &Path, wanted: &str, error: pem::Error) -> ServeError {
    match error {
        pem::Error::Io(cause) => unusable(path, cause),
        // The parser's own text can quote the file, which may be a key.
        _ => unusable(path, format_args!("it holds no {wanted} in PEM form")),
    }
}

fn unusable(path: &Path, problem: impl Display) -> ServeError {
    ServeError::Tls { path: path.to_owned(), problem: problem.to_string() }
}
