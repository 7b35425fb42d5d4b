//! Container images, with no daemon and no privileges: finding one, fetching it, and unpacking it into a directory.
//!
//! ```ignore
//! let image = Image::find(&"debian:12".parse()?, &access).await?; // Reads only the manifest and the configuration.
//! image.download(&blobs, &progress).await?; // Goes on where an earlier try was cut off.
//! image.unpack(&blobs, &root, max_bytes, &progress)?; // Blocks.
//! ```
//!
//! It keeps nothing, and knows nothing of tenants: the caller chooses the credentials and stores the result.

mod digest;
mod local;
mod registry;
mod source;
mod unpack;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use runward_protocol::{Env, Error, Result};
use serde::Deserialize;

pub use crate::registry::{Access, Credentials};
pub use crate::source::Source;

/// An image whose layers have not been read yet.
pub struct Image {
    /// Equal for the same content from the same repository, and safe as a file's name. A registry vouches only for its
    /// own repository, so two repositories never share one.
    pub id: String,
    /// Names the same content even after its tag has moved.
    pub pinned: String,
    pub env: Env,
    pub working_dir: Option<PathBuf>,
    layers: Vec<Layer>,
    /// The digest of each layer before it was compressed.
    diff_ids: Vec<String>,
    registry: Option<registry::Repository>,
}

enum Layer {
    Remote { digest: String, size: u64 },
    Local { file: PathBuf, offset: u64, size: u64 },
}

/// How many of the layers' bytes have been dealt with.
#[derive(Default)]
pub struct Progress {
    pub downloaded: AtomicU64,
    pub unpacked: AtomicU64,
}

/// The part of an image's configuration that we use. Docker writes `null` for what is empty.
#[derive(Deserialize)]
struct Configuration {
    #[serde(default)]
    os: String,
    #[serde(default)]
    architecture: String,
    config: Option<Settings>,
    rootfs: RootFs,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Settings {
    env: Option<Vec<String>>,
    working_dir: Option<String>,
}

#[derive(Deserialize)]
struct RootFs {
    diff_ids: Option<Vec<String>>,
}

impl Image {
    pub async fn find(source: &Source, access: &Access) -> Result<Self> {
        match source.clone() {
            Source::Registry(reference) => registry::find(reference, access).await,
            source => tokio::task::spawn_blocking(move || local::find(&source))
                .await
                .map_err(Error::internal)?,
        }
    }

    /// Of its layers as they are stored.
    pub fn total_bytes(&self) -> u64 {
        self.layers.iter().map(Layer::size).fold(0, u64::saturating_add)
    }

    /// Fetches the layers of a registry's image into `blobs`.
    pub async fn download(&self, blobs: &Path, progress: &Progress) -> Result<()> {
        for layer in &self.layers {
            match (layer, &self.registry) {
                (Layer::Remote { digest, size }, Some(repository)) => {
                    let file = digest::file_in(blobs, digest)?;
                    repository.download(digest, *size, &file, &progress.downloaded).await?
                }
                _ => count(&progress.downloaded, layer.size()),
            }
        }
        Ok(())
    }

    /// `repository` is empty for a file of the owner's.
    fn new(
        repository: &str,
        pinned: String,
        configuration: &[u8],
        layers: Vec<Layer>,
    ) -> Result<Self> {
        let id = digest::hex(&[repository.as_bytes(), b"\0", configuration].concat())[..32].into();
        let Configuration { os, architecture, config, rootfs } =
            parse(configuration, "configuration")?;
        let own = oci_client::config::Architecture::default().to_string();
        if !["", "linux"].contains(&&*os) || !["", &own].contains(&&*architecture) {
            return Err(unusable(format!(
                "it is for {os}/{architecture}, and this is linux/{own}"
            )));
        }
        let diff_ids = rootfs.diff_ids.unwrap_or_default();
        if diff_ids.len() != layers.len() {
            return Err(unusable("its manifest and its configuration list different layers"));
        }
        let Settings { env, working_dir } = config.unwrap_or_default();
        let entries = env.iter().flatten().filter(|entry| !entry.contains('\0'));
        let env = entries.filter_map(|entry| entry.split_once('='));
        let env = env.map(|(name, value)| (name.into(), value.into())).collect();
        let working_dir = working_dir.filter(|it| !it.is_empty()).map(PathBuf::from);
        Ok(Self { id, pinned, env, working_dir, layers, diff_ids, registry: None })
    }
}

impl Layer {
    fn size(&self) -> u64 {
        let (Self::Remote { size, .. } | Self::Local { size, .. }) = self;
        *size
    }
}

/// Adds to a counter of [`Progress`].
fn count(counter: &AtomicU64, bytes: u64) {
    counter.fetch_add(bytes, Ordering::Relaxed);
}

fn parse<T: serde::de::DeserializeOwned>(json: &[u8], what: &str) -> Result<T> {
    serde_json::from_slice(json)
        .map_err(|error| unusable(format!("its {what} is malformed: {error}")))
}

fn unusable(problem: impl std::fmt::Display) -> Error {
    Error::invalid("image", format!("cannot be used: {problem}"))
}
