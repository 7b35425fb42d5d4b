//! Sessions that start from an image or a snapshot.
//!
//! An image is unpacked once, and a snapshot is a few plain directories. Neither ever changes, so a new session only
//! names them as the lower layers of its overlays, and costs the same whatever their size.

mod capture;

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use runward_journal::SessionRecord;
use runward_protocol::{Error, Result};
use runward_sandbox::{Base, WHOLE_TREES, WORKSPACE_TREE};

pub use self::capture::take_snapshot;
use crate::backend::Manifest;
use crate::context::Context;
use crate::environment;
use crate::offload::blocking;
use crate::stores::{Hold, files_in, root_in};

/// The sandbox puts its own files in these.
const RESERVED: [&str; 4] = ["/proc", "/dev", "/sys", "/run/runward"];

/// Fills in what the record's image or snapshot gives the session, and makes any copies that it needs. The holds keep
/// both until the session has its own. Without `may_pull`, only an image that the tenant already has will do.
pub async fn prepare(
    context: &Arc<Context>,
    record: &mut SessionRecord,
    may_pull: bool,
) -> Result<Vec<Arc<Hold>>> {
    if record.image.is_none() && record.snapshot.is_none() {
        return Ok(Vec::new());
    }
    let overlays = context.confinement.check_overlays(&context.state).await;
    if record.image.is_some() {
        overlays.clone()?;
    }
    let (mut base, mut holds) = (Base::default(), Vec::new());
    let snapshot = match &record.snapshot {
        Some(id) => Some(context.snapshots.open_files(id).await?),
        None => None,
    };
    let Context { images, config, roots, .. } = &**context;
    let image = match (&snapshot, &record.image) {
        (Some((Manifest { pinned_image: Some(pinned), .. }, _)), Some(_)) => {
            Some(images.open_pinned(config, roots, pinned, &record.tenant, may_pull).await?)
        }
        (None, Some(name)) => Some(images.open(config, roots, name, &record.tenant, false).await?),
        _ => None,
    };
    if let Some((image, hold)) = image {
        let root = root_in(hold.directory());
        let home = image.env.get("HOME").map_or("/root", String::as_str);
        if record.attached.is_none() {
            base.lower.insert(
                WORKSPACE_TREE.into(),
                root.join(image.workspace.strip_prefix("/").unwrap_or(&image.workspace)),
            );
            base.workspace = Some(image.workspace.clone());
        }
        (base.image, base.home) = (Some(root), Some(home.into()));
        // The owner's own programs are not in the image.
        (record.image_env, record.path) = (image.env.clone(), None);
        record.pinned_image = Some((image.id.clone(), image.pinned.clone()));
        holds.push(hold);
    }
    if let Some((manifest, hold)) = snapshot {
        let files = files_in(hold.directory());
        base.lower.extend(blocking(move || trees_in(&files)).await.map_err(Error::storage)?);
        base.workspace = Some(manifest.workspace.clone());
        let own = std::mem::replace(&mut record.env, manifest.env);
        environment::merge_env(&mut record.env, own)?;
        record.sourced = manifest.sourced;
        holds.push(hold);
    }
    base.workspace.as_deref().map_or(Ok(()), check_workspace)?;

    // Changes are tracked in a plain directory.
    let copied: &[&str] = match (&overlays, record.track_changes) {
        (Err(_), _) => &WHOLE_TREES,
        (Ok(()), Some(true)) => &[WORKSPACE_TREE],
        (Ok(()), _) => &[],
    };
    let copies: Vec<_> = copied.iter().filter_map(|name| base.lower.remove_entry(*name)).collect();
    if overlays.is_err() {
        base.lower.clear();
    }
    // Without mounts a fork's workspace has a path of its own.
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let old = base.workspace.as_deref().filter(|_| !context.confinement.has_mounts());
    let moved = old.map(|old| (text(old), text(&context.state.scratch_workspace(&record.id))));
    match &moved {
        Some((old, new)) => {
            let exported = record.env.0.values_mut().flatten().chain(record.sourced.values_mut());
            exported.for_each(|value| *value = value.replace(old, new));
        }
        None => record.base = Some(base),
    }
    let profile = context.confinement.profile(&context.state, record);
    let limit = context.confinement.limits_of(record).disk_bytes;
    let copy = move || {
        copies.iter().try_for_each(|(name, from)| {
            capture::copy(from, &profile.tree(name).own, moved.as_ref(), limit)
        })
    };
    blocking(copy).await.map(|()| holds)
}

fn trees_in(files: &Path) -> std::io::Result<Vec<(String, PathBuf)>> {
    let entries = std::fs::read_dir(files)?;
    entries
        .map(|it| it.map(|it| (it.file_name().to_string_lossy().into_owned(), it.path())))
        .collect()
}

/// It comes from an image, or from a runner.
fn check_workspace(path: &Path) -> Result<()> {
    let is_reserved = |it: &&str| path.starts_with(it) || Path::new(it).starts_with(path);
    let has_dots = path.components().any(|it| it == Component::ParentDir);
    if has_dots
        || !path.is_absolute()
        || path.to_str().is_none()
        || RESERVED.iter().any(is_reserved)
    {
        return Err(Error::invalid("image", format!("{} cannot be a workspace", path.display())));
    }
    Ok(())
}
