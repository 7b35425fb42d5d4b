//! Images in a registry.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use docker_credential::{CredentialRetrievalError, DockerCredential};
use futures_util::TryStreamExt;
use oci_client::client::{BlobResponse, ClientConfig, ClientProtocol};
use oci_client::errors::{OciDistributionError as Failure, OciErrorCode};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};
use runward_protocol::person::with_causes;
use runward_protocol::{Env, Error, ErrorKind, Result};
use tokio::io::AsyncWriteExt;
use tokio::task::spawn_blocking;

use crate::digest::Checked;
use crate::{Image, Layer, count, unusable};

const NETWORK_TIMEOUT: Duration = Duration::from_secs(30);
/// A download is given up after this many tries in a row that brought nothing.
const MAX_FRUITLESS_TRIES: u32 = 5;
const RETRY_DELAY: Duration = Duration::from_millis(200);
const MAX_CONFIGURATION_BYTES: i64 = 16 << 20;
/// The name under which `docker login` keeps Docker Hub's credentials.
const DOCKER_HUB_LOGIN: &str = "https://index.docker.io/v1/";
/// The user name that goes with an identity token, by Azure's convention.
const TOKEN_USER: &str = "00000000-0000-0000-0000-000000000000";

/// How registries are reached.
pub struct Access {
    pub credentials: Credentials,
    /// The usual variables, such as `https_proxy`.
    pub proxies: Env,
    /// Registries that speak plain HTTP. One on loopback may do so anyway.
    pub insecure: Vec<String>,
}

#[derive(Clone)]
pub enum Credentials {
    None,
    /// What `docker login` stored for this user.
    Users,
    /// A file in the format of Docker's `config.json`.
    File(PathBuf),
}

pub struct Repository {
    client: Client,
    reference: Reference,
}

pub async fn find(reference: Reference, access: &Access) -> Result<Image> {
    let registry = reference.registry().to_owned();
    let may_be_plain = is_loopback(&registry) || access.insecure.contains(&registry);
    let credentials = access.credentials.clone();
    let login =
        spawn_blocking(move || login(&credentials, &registry)).await.map_err(Error::internal)??;
    let mut client = connect(ClientProtocol::Https, access).await?;
    let mut found = client.pull_image_manifest(&reference, &login).await;
    if may_be_plain && matches!(found, Err(Failure::RequestError(_))) {
        client = connect(ClientProtocol::Http, access).await?;
        found = client.pull_image_manifest(&reference, &login).await;
    }
    let (manifest, digest) = found.map_err(|failure| explain(failure, &reference))?;
    if manifest.config.size > MAX_CONFIGURATION_BYTES {
        return Err(unusable("its configuration is over 16 MiB"));
    }
    // By the digest alone, since a descriptor can name other hosts to fetch from.
    let mut configuration = Vec::new();
    let fetched = client.pull_blob(&reference, manifest.config.digest.as_str(), &mut configuration);
    fetched.await.map_err(|failure| explain(failure, &reference))?;
    let layers = manifest.layers.into_iter();
    let layers = layers.map(|it| Layer::Remote { digest: it.digest, size: it.size.unsigned_abs() });
    let repository = format!("{}/{}", reference.registry(), reference.repository());
    let image = Image::new(
        &repository,
        format!("{repository}@{digest}"),
        &configuration,
        layers.collect(),
    )?;
    Ok(Image { registry: Some(Repository { client, reference }), ..image })
}

impl Repository {
    /// Adds to what `file` already holds of the blob. A file with the wrong content is removed.
    pub async fn download(
        &self,
        digest: &str,
        size: u64,
        file: &Path,
        done: &AtomicU64,
    ) -> Result<()> {
        let (before, mut fruitless) = (done.load(Ordering::Relaxed), 0);
        let held = async || tokio::fs::metadata(file).await.map_or(0, |it| it.len());
        while let offset = held().await
            && offset < size
        {
            done.store(before + offset, Ordering::Relaxed);
            let failure = self.append(digest, offset..size, file, done).await.err();
            fruitless = if held().await > offset { 0 } else { fruitless + 1 };
            match failure {
                Some(error) if error.kind != ErrorKind::AdapterUnavailable => return Err(error),
                failure if fruitless == MAX_FRUITLESS_TRIES => {
                    return Err(failure
                        .unwrap_or_else(|| unusable("a layer is shorter than its manifest says")));
                }
                _ => tokio::time::sleep(RETRY_DELAY * fruitless).await,
            }
        }
        done.store(before + size, Ordering::Relaxed);
        let (file, digest) = (file.to_owned(), digest.to_owned());
        let check = move || {
            let stream = std::fs::File::open(&file).map_err(Error::storage)?;
            Checked::new(stream).finish(&digest).inspect_err(|_| _ = std::fs::remove_file(&file))
        };
        spawn_blocking(check).await.map_err(Error::internal)?
    }

    async fn append(
        &self,
        digest: &str,
        wanted: std::ops::Range<u64>,
        file: &Path,
        done: &AtomicU64,
    ) -> Result<()> {
        let reply =
            self.client.pull_blob_stream_partial(&self.reference, digest, wanted.start, None);
        // A registry that does not know ranges sends what we have again.
        let (mut offset, mut body) = match reply.await.map_err(|it| explain(it, &self.reference))? {
            BlobResponse::Full(body) => (0, body.stream),
            BlobResponse::Partial(body) => (wanted.start, body.stream),
        };
        let opened = tokio::fs::File::options().create(true).append(true).open(file).await;
        let mut file = opened.map_err(Error::storage)?;
        while offset < wanted.end
            && let Some(chunk) =
                body.try_next().await.map_err(|it| cannot_pull(&it, &self.reference))?
        {
            let at = |bound: u64| bound.saturating_sub(offset).min(chunk.len() as u64) as usize;
            let new = &chunk[at(wanted.start)..at(wanted.end)];
            file.write_all(new).await.and(file.flush().await).map_err(Error::storage)?;
            count(done, new.len() as u64);
            offset += chunk.len() as u64;
        }
        Ok(())
    }
}

async fn connect(protocol: ClientProtocol, Access { proxies, .. }: &Access) -> Result<Client> {
    let variable = |name: &str| proxies.get(name).or(proxies.get(&name.to_uppercase())).cloned();
    let proxy = |name| variable(name).or(variable("all_proxy")).filter(|url| !url.is_empty());
    let exempt = format!("{},localhost,127.0.0.0/8,::1", variable("no_proxy").unwrap_or_default());
    let config = ClientConfig {
        protocol,
        https_proxy: proxy("https_proxy"),
        http_proxy: proxy("http_proxy"),
        no_proxy: Some(exempt),
        read_timeout: Some(NETWORK_TIMEOUT),
        connect_timeout: Some(NETWORK_TIMEOUT),
        user_agent: "runward",
        ..ClientConfig::default()
    };
    #[allow(deprecated, reason = "ring is the only provider in this build")]
    let _ = tokio_rustls::rustls::crypto::ring::default_provider().install_default();
    // It reads the system's certificates.
    spawn_blocking(|| Client::try_from(config)).await.map_err(Error::internal)?.map_err(|error| {
        let message = format!("cannot reach registries: {}", with_causes(&error));
        Error::new(
            ErrorKind::AdapterUnavailable,
            message,
            "Check the proxy and the system's certificates.",
        )
    })
}

/// It may run a credential helper, and so blocks.
fn login(credentials: &Credentials, registry: &str) -> Result<RegistryAuth> {
    let server = if registry == "docker.io" { DOCKER_HUB_LOGIN } else { registry };
    let unreadable = |cause: &dyn std::fmt::Display| {
        let message = format!("the Docker credentials for {registry} cannot be read: {cause}");
        Error::new(ErrorKind::Forbidden, message, "The owner can mend Docker's config.json.")
    };
    let found = match credentials {
        Credentials::None => return Ok(RegistryAuth::Anonymous),
        Credentials::Users => docker_credential::get_credential(server),
        Credentials::File(path) => {
            let file = std::fs::File::open(path).map_err(|error| unreadable(&error))?;
            docker_credential::get_credential_from_reader(file, server)
        }
    };
    match found {
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            Ok(RegistryAuth::Basic(user, password))
        }
        Ok(DockerCredential::IdentityToken(token)) => {
            Ok(RegistryAuth::Basic(TOKEN_USER.into(), token))
        }
        Err(error @ CredentialRetrievalError::CredentialDecodingError) => Err(unreadable(&error)),
        // A helper fails for a registry that it has nothing for, and a public image needs nothing.
        Err(_) => Ok(RegistryAuth::Anonymous),
    }
}

fn is_loopback(registry: &str) -> bool {
    let host = registry.rsplit_once(':').map_or(registry, |(host, _)| host);
    host == "localhost"
        || host.trim_matches(['[', ']']).parse().is_ok_and(|it: IpAddr| it.is_loopback())
}

fn explain(failure: Failure, image: &Reference) -> Error {
    let denied = || {
        let message =
            format!("{} refuses {}, or has no such image", image.registry(), image.whole());
        Error::new(
            ErrorKind::Forbidden,
            message,
            "Check the name. A private image needs `docker login`, or a tenant's own credentials.",
        )
    };
    let missing = || {
        let message = format!("there is no image {} for this platform", image.whole());
        Error::new(ErrorKind::NotFound, message, "Check the name and the tag.")
    };
    match &failure {
        Failure::AuthenticationFailure(_)
        | Failure::UnauthorizedError { .. }
        | Failure::ServerError { code: 401 | 403, .. } => denied(),
        Failure::ImageManifestNotFoundError(_) | Failure::ServerError { code: 404, .. } => {
            missing()
        }
        Failure::RegistryError { envelope, .. } => match envelope.errors.first().map(|it| &it.code)
        {
            Some(OciErrorCode::Denied | OciErrorCode::Unauthorized) => denied(),
            Some(
                OciErrorCode::ManifestUnknown | OciErrorCode::NameUnknown | OciErrorCode::NotFound,
            ) => missing(),
            _ => cannot_pull(&failure, image),
        },
        Failure::RequestError(_) | Failure::IoError(_) | Failure::ServerError { .. } => {
            cannot_pull(&failure, image)
        }
        _ => unusable(failure),
    }
}

fn cannot_pull(cause: &dyn std::error::Error, image: &Reference) -> Error {
    let message = format!("cannot pull {}: {}", image.whole(), with_causes(cause));
    Error::new(
        ErrorKind::AdapterUnavailable,
        message,
        "Send it again: the pull goes on where it stopped.",
    )
}
