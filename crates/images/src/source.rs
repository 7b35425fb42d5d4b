//! The ways to name an image.

use std::path::{Path, PathBuf};

use oci_client::Reference;
use runward_protocol::person::brief;
use runward_protocol::{Error, Result};

const LAYOUT: &str = "oci:";
const ARCHIVE: &str = "docker-archive:";

#[derive(Clone, Debug)]
pub enum Source {
    Registry(Reference),
    /// `oci:DIR[:TAG]`.
    Layout {
        directory: PathBuf,
        tag: Option<String>,
    },
    /// `docker-archive:FILE`, as `docker save` writes.
    Archive(PathBuf),
}

impl Source {
    /// The registry's host, and its port if that was given.
    pub fn registry(&self) -> Option<&str> {
        if let Self::Registry(reference) = self { Some(reference.registry()) } else { None }
    }

    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Registry(_) => None,
            Self::Layout { directory: path, .. } | Self::Archive(path) => Some(path),
        }
    }

    /// `text` with a relative path in it taken from `directory`.
    pub fn absolute(text: &str, directory: &Path) -> String {
        let path = [LAYOUT, ARCHIVE].into_iter().find_map(|it| Some((it, text.strip_prefix(it)?)));
        path.map_or(text.into(), |(kind, path)| format!("{kind}{}", directory.join(path).display()))
    }
}

impl std::str::FromStr for Source {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let source = if let Some(rest) = text.strip_prefix(LAYOUT) {
            let (directory, tag) =
                rest.split_once(':').map_or((rest, None), |(it, tag)| (it, Some(tag)));
            Self::Layout { directory: directory.into(), tag: tag.map(Into::into) }
        } else if let Some(file) = text.strip_prefix(ARCHIVE) {
            Self::Archive(file.into())
        } else {
            let reference =
                text.strip_prefix("docker://").unwrap_or(text).parse().map_err(|error| {
                    let forms = "[HOST/]NAME[:TAG][@DIGEST], oci:DIR[:TAG] or docker-archive:FILE";
                    Error::invalid("image", format!("`{}`: {error}; write {forms}", brief(text)))
                });
            Self::Registry(reference?)
        };
        match source.path() {
            Some(path) if !path.is_absolute() => {
                Err(Error::invalid("image", "needs an absolute path"))
            }
            _ => Ok(source),
        }
    }
}

/// In full, so that two spellings of one name are equal.
impl std::fmt::Display for Source {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Registry(reference) => formatter.write_str(&reference.whole()),
            Self::Layout { directory, tag } => {
                write!(formatter, "{LAYOUT}{}", directory.display())?;
                tag.iter().try_for_each(|tag| write!(formatter, ":{tag}"))
            }
            Self::Archive(file) => write!(formatter, "{ARCHIVE}{}", file.display()),
        }
    }
}
