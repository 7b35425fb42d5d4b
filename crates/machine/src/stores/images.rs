//! The images that this machine has unpacked, and who may use each.
//!
//! `images/ID` appears whole, by one rename. Until then `images/ID.pull` holds the layers that have been downloaded,
//! which the next try goes on from.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use runward_config::{Config, DEFAULT_TENANT, OWNER_TENANT};
use runward_images::{Access, Credentials, Image, Progress, Source};
use runward_journal::now_ms;
use runward_os::{Durability, create_private_dir, private_file, replace_file};
use runward_protocol::{Env, Error, ErrorKind, ImageInfo, ImageList, ImagePull, Result, random_id};
use serde::{Deserialize, Serialize};

use super::holds::{Hold, Holds};
use super::sync_files;
use crate::backend::PinnedImage;
use crate::directories::{Roots, resolve_existing_part};
use crate::keys::Turns;
use crate::offload::blocking;
use crate::state_dir::remove_tree;
use crate::{crash, environment};

const DESCRIPTION: &str = "image.json";
const PULL_EXTENSION: &str = "pull";

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredImage {
    pub id: String,
    pub pinned: String,
    pub env: Env,
    pub workspace: PathBuf,
    bytes: u64,
    pulled_ms: u64,
    /// Each account whose own credentials got it, with the references by which that account knows it.
    accounts: BTreeMap<String, BTreeSet<String>>,
}

type Opened = (Arc<StoredImage>, Arc<Hold>);

pub struct Images {
    directory: PathBuf,
    stored: Mutex<BTreeMap<String, Arc<StoredImage>>>,
    holds: Holds,
    /// By account and reference, and then by id, so that those who ask together share one pull.
    turns: Turns<(String, String)>,
    /// Held while a description is rewritten.
    naming: tokio::sync::Mutex<()>,
    pulls: Mutex<Vec<Weak<Pull>>>,
}

struct Pull {
    account: String,
    name: String,
    total_bytes: u64,
    progress: Progress,
}

pub fn root_in(directory: &Path) -> PathBuf {
    directory.join("root")
}

/// The user's own two tenants share the user's credentials, and so their images.
fn account_of(tenant: &str) -> &str {
    if tenant == DEFAULT_TENANT { OWNER_TENANT } else { tenant }
}

impl Images {
    /// It blocks.
    pub fn load(directory: PathBuf) -> Self {
        let (holds, mut stored) = (Holds::default(), BTreeMap::new());
        for path in
            std::fs::read_dir(&directory).into_iter().flatten().flatten().map(|it| it.path())
        {
            let text = std::fs::read(path.join(DESCRIPTION)).unwrap_or_default();
            match (path.extension(), serde_json::from_slice::<Arc<StoredImage>>(&text)) {
                (None, Ok(image)) => _ = stored.insert(image.id.clone(), image),
                (Some(extension), _) if extension != PULL_EXTENSION => holds.take(path).discard(),
                _ => {}
            }
        }
        let (turns, naming, pulls) = Default::default();
        Self { directory, stored: stored.into(), holds, turns, naming, pulls }
    }

    pub fn hold(&self, id: &str) -> Arc<Hold> {
        self.holds.take(self.directory.join(id))
    }

    /// A tag that the tenant has pulled before is looked up again only with `refresh`. Do not drop the future.
    pub async fn open(
        &self,
        config: &Config,
        roots: &Roots,
        name: &str,
        tenant: &str,
        refresh: bool,
    ) -> Result<Opened> {
        let (source, account): (Source, _) = (name.parse()?, account_of(tenant));
        check_within_roots(roots, &source).await?;
        let name = source.to_string();
        let _turn = self.turns.take((account.into(), name.clone())).await;
        let is_named =
            |it: &StoredImage| it.accounts.get(account).is_some_and(|it| it.contains(&name));
        // A file is read each time, which is quick, since it may have been replaced.
        if let Some(opened) = self.find(is_named).filter(|_| !refresh && source.path().is_none()) {
            return Ok(opened);
        }
        let image = Image::find(&source, &access(config, tenant)).await?;
        let (id, hold) = (image.id.clone(), self.hold(&image.id));
        let _turn = self.turns.take((String::new(), id.clone())).await;
        if !self.stored.lock().contains_key(&id) {
            let (account, name, total_bytes) = (account.into(), name.clone(), image.total_bytes());
            let pull = Arc::new(Pull { account, name, total_bytes, progress: Progress::default() });
            self.pulls.lock().push(Arc::downgrade(&pull));
            let max_bytes = config.images.max_bytes.get();
            let stored = fetch(image, hold.directory().into(), max_bytes, pull).await?;
            self.stored.lock().insert(id.clone(), stored.into());
        }
        self.give_name(&id, account, name).await?;
        Ok((Arc::clone(&self.stored.lock()[&id]), hold))
    }

    /// The very image that a snapshot was taken on.
    pub async fn open_pinned(
        &self,
        config: &Config,
        roots: &Roots,
        (id, name): &PinnedImage,
        tenant: &str,
        may_pull: bool,
    ) -> Result<Opened> {
        if let Some(opened) =
            self.find(|it| it.id == *id && it.accounts.contains_key(account_of(tenant)))
        {
            return Ok(opened);
        } else if !may_pull {
            let message =
                format!("the snapshot needs the image {name}, which this token may not pull");
            return Err(Error::new(
                ErrorKind::Forbidden,
                message,
                "The owner can list its registry in `images.registries`.",
            ));
        }
        Some(self.open(config, roots, name, tenant, false).await?)
            .filter(|(it, _)| it.id == *id)
            .ok_or_else(|| {
                let message =
                    format!("{name} is no longer the image that the snapshot was taken on");
                Error::new(
                    ErrorKind::NotFound,
                    message,
                    "Put that image back, or take a new snapshot.",
                )
            })
    }

    pub async fn pull(
        &self,
        config: &Config,
        roots: &Roots,
        name: &str,
        tenant: &str,
    ) -> Result<ImageInfo> {
        Ok(self.open(config, roots, name, tenant, true).await?.0.info(Some(account_of(tenant))))
    }

    /// With a tenant, only what that tenant has pulled.
    pub fn list(&self, tenant: Option<&str>) -> ImageList {
        let (account, mut pulls) = (tenant.map(account_of), self.pulls.lock());
        pulls.retain(|pull| pull.strong_count() > 0);
        let own = pulls
            .iter()
            .filter_map(Weak::upgrade)
            .filter(|it| account.is_none_or(|own| own == it.account));
        let pulls = own.map(|pull| ImagePull {
            image: pull.name.clone(),
            total_bytes: pull.total_bytes,
            downloaded_bytes: pull.progress.downloaded.load(Ordering::Relaxed),
            unpacked_bytes: pull.progress.unpacked.load(Ordering::Relaxed),
        });
        let stored = self.stored.lock();
        let own =
            stored.values().filter(|it| account.is_none_or(|own| it.accounts.contains_key(own)));
        ImageList { images: own.map(|it| it.info(account)).collect(), pulls: pulls.collect() }
    }

    /// Removes the images that no session and no snapshot needs, and what unfinished pulls have left. It blocks.
    pub fn prune(&self, needed: &[String]) -> ImageList {
        let mut removed = ImageList::default();
        for path in
            std::fs::read_dir(&self.directory).into_iter().flatten().flatten().map(|it| it.path())
        {
            let id = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            let aside = self.directory.join(random_id("removed.", 12));
            let set_aside = || {
                let is_image = path.extension().is_none();
                let is_needed = is_image && needed.contains(&id);
                if !is_needed && std::fs::rename(&path, &aside).is_ok() && is_image {
                    removed.images.extend(self.stored.lock().remove(&id).map(|it| it.info(None)));
                }
            };
            self.holds.unless_held(&path.with_extension(""), set_aside);
            remove_tree(&aside);
        }
        removed
    }

    fn find(&self, is_meant: impl Fn(&StoredImage) -> bool) -> Option<Opened> {
        let id = self.stored.lock().values().find(|it| is_meant(it))?.id.clone();
        // It may be pruned until it is held.
        let hold = self.hold(&id);
        Some((self.stored.lock().get(&id).filter(|it| is_meant(it)).cloned()?, hold))
    }

    /// Takes the name from any image that had it.
    async fn give_name(&self, id: &str, account: &str, name: String) -> Result<()> {
        let _naming = self.naming.lock().await;
        let has_name =
            |it: &StoredImage| it.accounts.get(account).is_some_and(|it| it.contains(&name));
        while let Some((image, hold)) = self.find(|it| has_name(it) != (it.id == id)) {
            let mut image = Arc::unwrap_or_clone(image);
            let names = image.accounts.entry(account.into()).or_default();
            if !names.remove(&name) {
                names.insert(name.clone());
            }
            let image = blocking(move || image.save(hold.directory()).map(|()| image)).await?;
            self.stored.lock().entry(image.id.clone()).and_modify(|it| *it = image.into());
        }
        Ok(())
    }
}

impl StoredImage {
    fn info(&self, account: Option<&str>) -> ImageInfo {
        let shown = self.accounts.iter().filter(|(it, _)| account.is_none_or(|own| own == *it));
        let names = BTreeSet::from_iter(shown.flat_map(|(_, names)| names).cloned());
        ImageInfo {
            image_id: self.id.clone(),
            names: names.into_iter().collect(),
            bytes: self.bytes,
            pulled_at_ms: self.pulled_ms,
        }
    }

    fn save(&self, directory: &Path) -> Result<()> {
        let text = serde_json::to_vec(self).map_err(Error::storage)?;
        replace_file(&directory.join(DESCRIPTION), &text, private_file(), Durability::Synced)
            .map_err(Error::storage)
    }
}

async fn fetch(
    image: Image,
    directory: PathBuf,
    max_bytes: u64,
    pull: Arc<Pull>,
) -> Result<StoredImage> {
    if pull.total_bytes > max_bytes {
        return Err(Image::too_large(max_bytes));
    }
    let blobs = directory.with_extension(PULL_EXTENSION);
    let made = blobs.clone();
    blocking(move || create_private_dir(&made)).await.map_err(Error::storage)?;
    image.download(&blobs, &pull.progress).await?;
    blocking(move || {
        let staged = blobs.join("image");
        let unpack = || {
            remove_tree(&staged);
            create_private_dir(&root_in(&staged)).map_err(Error::storage)?;
            let (bytes, workspace) =
                image.unpack(&blobs, &root_in(&staged), max_bytes, &pull.progress)?;
            let Image { id, pinned, env, .. } = image;
            let stored = StoredImage {
                id,
                pinned,
                env,
                workspace,
                bytes,
                pulled_ms: now_ms(),
                accounts: BTreeMap::new(),
            };
            stored.save(&staged)?;
            crash::point("image-unpacked");
            // One whose description cannot be read may be in the way.
            remove_tree(&directory);
            sync_files(&staged)
                .and_then(|()| std::fs::rename(&staged, &directory))
                .map_err(Error::storage)?;
            Ok(stored)
        };
        (unpack(), remove_tree(&blobs)).0
    })
    .await
}

fn access(config: &Config, tenant: &str) -> Access {
    let credentials = match config.images.docker_configs.get(tenant) {
        Some(path) => Credentials::File(path.0.clone()),
        None if account_of(tenant) == OWNER_TENANT => Credentials::Users,
        None => Credentials::None,
    };
    Access {
        credentials,
        proxies: environment::proxy_variables(config),
        insecure: config.images.insecure.clone(),
    }
}

/// A path on a runner is not the server's to name, apart from those that its operator has opened.
async fn check_within_roots(roots: &Roots, source: &Source) -> Result<()> {
    let Some(path) = source.path().filter(|_| roots.are_set()).map(Path::to_owned) else {
        return Ok(());
    };
    let real = blocking(move || resolve_existing_part(&path)).await;
    roots.allow(&real).then_some(()).ok_or_else(|| {
        let message =
            "the server may not read an image that is not under one of the runner's `--root`s";
        Error::new(
            ErrorKind::Forbidden,
            message,
            "Push it to a registry, or ask the runner's operator.",
        )
    })
}
