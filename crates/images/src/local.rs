//! Images in files: an OCI layout, or the archive that `docker save` writes.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use oci_client::annotations::ORG_OPENCONTAINERS_IMAGE_REF_NAME;
use oci_client::client::current_platform_resolver;
use oci_client::manifest::{ImageIndexEntry, OciImageIndex, OciManifest};
use runward_protocol::{Error, ErrorKind, Result};
use serde::Deserialize;

use crate::digest::{Checked, file_in};
use crate::{Image, Layer, Source, parse, unusable};

const MAX_JSON_BYTES: u64 = 16 << 20;
const MAX_NESTED_INDEXES: usize = 4;

/// One image of an archive's `manifest.json`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Saved {
    config: PathBuf,
    layers: Vec<PathBuf>,
}

/// It blocks.
pub fn find(source: &Source) -> Result<Image> {
    let (configuration, layers) = match source {
        Source::Layout { directory, tag } => in_layout(directory, tag.as_deref()),
        Source::Archive(file) => in_archive(file),
        Source::Registry(_) => unreachable!("a registry's image is not a file"),
    }?;
    Image::new("", source.to_string(), &configuration, layers)
}

fn in_layout(directory: &Path, tag: Option<&str>) -> Result<(Vec<u8>, Vec<Layer>)> {
    let blob = |digest: &str| file_in(&directory.join("blobs/sha256"), digest);
    let read_blob = |digest: &str| {
        let bytes = read(&blob(digest)?, 0, MAX_JSON_BYTES)?;
        Checked::new(&*bytes).finish(digest).map(|()| bytes)
    };
    let index = read(&directory.join("index.json"), 0, MAX_JSON_BYTES)?;
    let mut listed = tagged(parse::<OciImageIndex>(&index, "index")?.manifests, tag)?;
    for _ in 0..MAX_NESTED_INDEXES {
        let only = <&[_; 1]>::try_from(&*listed).ok().map(|[only]| only.digest.clone());
        let digest = only.or_else(|| current_platform_resolver(&listed));
        let digest = digest.ok_or_else(|| unusable("it has nothing for this platform"))?;
        match parse(&read_blob(&digest)?, "manifest")? {
            OciManifest::ImageIndex(index) => listed = index.manifests,
            OciManifest::Image(manifest) => {
                let layers = manifest.layers.iter().map(|it| {
                    Ok(Layer::Local {
                        file: blob(&it.digest)?,
                        offset: 0,
                        size: it.size.unsigned_abs(),
                    })
                });
                return Ok((read_blob(&manifest.config.digest)?, layers.collect::<Result<_>>()?));
            }
        }
    }
    Err(unusable("its indexes are nested too deep"))
}

/// With no tag named, a layout's only tag is meant, or else `latest`.
fn tagged(mut all: Vec<ImageIndexEntry>, wanted: Option<&str>) -> Result<Vec<ImageIndexEntry>> {
    let tag_of = |it: &ImageIndexEntry| {
        it.annotations.as_ref()?.get(ORG_OPENCONTAINERS_IMAGE_REF_NAME).cloned()
    };
    let mut tags: Vec<_> = all.iter().filter_map(tag_of).collect();
    tags.dedup();
    let Some(wanted) = wanted.or((tags.len() > 1).then_some("latest")) else { return Ok(all) };
    all.retain(|it| tag_of(it).as_deref() == Some(wanted));
    if all.is_empty() {
        let suggestion = format!("Its tags are: {}.", tags.join(", "));
        return Err(Error::new(
            ErrorKind::NotFound,
            format!("the layout has no tag `{wanted}`"),
            suggestion,
        ));
    }
    Ok(all)
}

fn in_archive(file: &Path) -> Result<(Vec<u8>, Vec<Layer>)> {
    let members =
        members(File::open(file).map_err(|error| unreadable(file, &error))?).map_err(|_| {
            unusable(format!(
                "{} is not a tar file; if it is compressed, decompress it",
                file.display()
            ))
        })?;
    let member = |path: &Path| {
        let found = members.get(&without_dots(path)).copied();
        found.ok_or_else(|| unusable(format!("the archive has no {}", path.display())))
    };
    let json = |path: &Path| {
        member(path).and_then(|(offset, size)| read(file, offset, size.min(MAX_JSON_BYTES)))
    };
    let images: Vec<Saved> = parse(&json("manifest.json".as_ref())?, "manifest")?;
    let [image] = &*images else {
        return Err(unusable(format!("the archive holds {} images; save only one", images.len())));
    };
    let layers = image.layers.iter().map(|path| {
        member(path).map(|(offset, size)| Layer::Local { file: file.into(), offset, size })
    });
    Ok((json(&image.config)?, layers.collect::<Result<_>>()?))
}

/// Each file's offset and size. A layer that an image has twice is a link the second time.
fn members(file: File) -> io::Result<HashMap<PathBuf, (u64, u64)>> {
    let (mut files, mut links) = (HashMap::new(), Vec::new());
    for member in tar::Archive::new(file).entries_with_seek()? {
        let member = member?;
        let path = without_dots(&member.path()?);
        match member.link_name()? {
            Some(target) => links.push((without_dots(&path.with_file_name(&*target)), path)),
            None => _ = files.insert(path, (member.raw_file_position(), member.size())),
        }
    }
    for (target, link) in links {
        files.extend(files.get(&target).copied().map(|place| (link, place)));
    }
    Ok(files)
}

fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for name in path.iter().filter(|name| *name != ".") {
        if name == ".." { _ = plain.pop() } else { plain.push(name) }
    }
    plain
}

pub fn open(file: &Path, offset: u64, size: u64) -> Result<io::Take<File>> {
    let opened = File::open(file).and_then(|mut it| it.seek(SeekFrom::Start(offset)).map(|_| it));
    opened.map(|it| it.take(size)).map_err(|error| unreadable(file, &error))
}

fn read(file: &Path, offset: u64, size: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(file, offset, size)?.read_to_end(&mut bytes).map_err(|error| unreadable(file, &error))?;
    Ok(bytes)
}

fn unreadable(file: &Path, error: &io::Error) -> Error {
    let message = format!("cannot read {}: {error}", file.display());
    Error::new(ErrorKind::NotFound, message, "Check the image's path.")
}
