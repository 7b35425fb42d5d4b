//! Dialling other machines over TLS.

use std::io;
use std::path::Path;
use std::sync::Arc;

use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

/// Trusts the PEM certificates in `ca_cert`, or else the system's.
pub fn tls_connector(ca_cert: Option<&Path>) -> io::Result<TlsConnector> {
    let certificates =
        match ca_cert {
            Some(path) => CertificateDer::pem_file_iter(path).and_then(Iterator::collect).map_err(
                |error| io::Error::other(format!("cannot read {}: {error}", path.display())),
            )?,
            None => rustls_native_certs::load_native_certs().certs,
        };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    if roots.is_empty() {
        return Err(io::Error::other("there is no certificate to trust: name a PEM file of some"));
    }
    #[allow(deprecated, reason = "ring is the only provider in this build")]
    let provider = ring::default_provider();
    let config = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(Arc::new(config).into())
}
