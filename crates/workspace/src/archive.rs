//! A directory of the workspace, in or out as one tar stream.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::PathBuf;

use runward_output::Secrets;
use runward_protocol::{Error, ErrorKind, Result};
use xxhash_rust::xxh3::Xxh3;

use crate::change::{Manifest, lock_renames, make_parents};
use crate::failure::AtPath;
use crate::masking::{MarkerCounts, check_markers};
use crate::root::{Last, Place};
use crate::tree::{self, Content, Dialect, Entry, Kind, Origin, Removals, TarWriter, Unpacker};
use crate::{Dir, Errno, Root, Workspace, guest_join};

const CHUNK_BYTES: u64 = 256 << 10;

/// A directory that is about to be sent.
pub struct OpenDirectory {
    workspace: Workspace,
    path: PathBuf,
    dir: Dir,
}

/// A tar stream whose entries have all been checked.
pub struct Archive {
    workspace: Workspace,
    name: String,
    top: Place,
    stream: File,
    stamp: String,
    /// Each as the workspace knows it, with its size on a disk.
    entries: Vec<(PathBuf, u64)>,
}

impl Workspace {
    pub fn open_directory(&self, path: &str) -> Result<OpenDirectory> {
        let place = self.locate(path, Last::Follow)?;
        let dir = place.enter_to_list().at(path)?;
        let directory = OpenDirectory { workspace: self.clone(), path: place.path, dir };
        // Once the stream has begun, an error can only break it off.
        let readable = directory.walk(&mut |entry, content| match entry.kind {
            Kind::File(size) => content.read(size, |_| Ok(())).map_err(|error| entry.blame(error)),
            _ => Ok(()),
        });
        let suggestion = "Make it readable, or ask for another directory.";
        readable
            .map(|()| directory)
            .map_err(|error| Error::new(ErrorKind::Forbidden, error.to_string(), suggestion))
    }

    /// Refuses the whole stream for one entry that a file action could not write.
    pub fn prepare_archive(&self, path: &str, mut stream: File) -> Result<Archive> {
        let top = self.locate(path, Last::Follow)?;
        if top.metadata().is_ok_and(|found| !found.is_dir()) {
            return Err(Errno::NOTDIR).at(path);
        }
        let (mut entries, mut refusal) = (Vec::new(), Ok(()));
        let mut hasher = Xxh3::new();
        stream
            .rewind()
            .and_then(|()| io::copy(&mut stream, &mut hasher))
            .and_then(|_| stream.rewind())
            .at(path)?;
        let stamp = format!("{:x}", hasher.digest128());
        let read =
            tree::read_tar(BufReader::new(&stream), Dialect::Plain, &mut |entry, content| {
                let path = guest_join(&top.path, &entry.path);
                let mut markers = MarkerCounts::new(&self.secrets);
                if let Kind::File(size) = entry.kind
                    && content.read(size, |bytes| io::copy(bytes, &mut markers))? != size
                {
                    return Err(io::Error::other("the stream is cut short"));
                }
                if refusal.is_ok() {
                    refusal = self.check_member(&path, &entry, &markers);
                }
                entries.push((path, entry.disk_bytes()));
                Ok(())
            });
        read.map_err(|error| Error::invalid("body", error))?;
        refusal.map(|()| Archive {
            workspace: self.clone(),
            name: path.into(),
            top,
            stream,
            stamp,
            entries,
        })
    }

    fn check_member(
        &self,
        path: &std::path::Path,
        entry: &Entry,
        markers: &MarkerCounts,
    ) -> Result<()> {
        let name = path.to_string_lossy();
        if self.root.hides(path) {
            return Err(Errno::ACCESS).at(&name);
        }
        match entry.kind {
            Kind::Directory if !path.has_root() => Ok(()),
            _ => self.root.check_entry(path).at(&name),
        }?;
        markers
            .each()
            .try_for_each(|(secret, count)| check_markers(&self.secrets, secret, count, &[], &name))
    }
}

impl OpenDirectory {
    /// Hidden files are left out.
    fn walk(&self, visit: &mut dyn FnMut(Entry, Content<'_>) -> io::Result<()>) -> io::Result<()> {
        let is_shown =
            |path: &std::path::Path| !self.workspace.root.hides(&guest_join(&self.path, path));
        tree::walk(&self.dir, Origin::Users, &is_shown, visit)
    }

    /// Secrets are masked.
    pub fn write_tar(self, stream: impl Write) -> io::Result<()> {
        let (secrets, mut tar) = (&self.workspace.secrets, TarWriter::new(stream));
        self.walk(&mut |mut entry, content| {
            let (Kind::File(size), false) = (&entry.kind, secrets.variables().is_empty()) else {
                return tar.add(&entry, content);
            };
            // The size comes first in the stream, and masking changes it.
            let mut masked = tempfile::spooled_tempfile(CHUNK_BYTES as usize);
            content.read(*size, |bytes| mask(secrets, bytes, &mut masked))?;
            entry.kind = Kind::File(masked.stream_position()?);
            masked.rewind()?;
            tar.add(&entry, Content::Stream(&mut masked))
        })?;
        tar.finish()
    }
}

fn mask(secrets: &Secrets, from: &mut dyn Read, to: &mut impl Write) -> io::Result<()> {
    let mut held = Vec::new();
    loop {
        let mut chunk = Vec::new();
        let is_last = (from.take(CHUNK_BYTES).read_to_end(&mut chunk)? as u64) < CHUNK_BYTES;
        to.write_all(&secrets.mask_stream(&mut held, &chunk, is_last))?;
        if is_last {
            return Ok(());
        }
    }
}

impl Archive {
    pub fn is_new(&self) -> bool {
        self.top.metadata().is_err()
    }

    pub(crate) fn manifest(&self) -> Manifest {
        Manifest::of_paths(self.entries.iter().map(|(path, _)| path.as_path()), &self.stamp)
    }

    pub(crate) fn sizes(&self) -> Vec<(Option<u64>, u64)> {
        self.entries.iter().map(|(_, bytes)| (None, *bytes)).collect()
    }

    /// It stops at the first entry that fails, and those before it stay.
    pub(crate) fn apply(mut self) -> Result<()> {
        let (root, top, name) = (&self.workspace.root, &mut self.top, self.name.as_str());
        if top.metadata().is_err() {
            let _renames = lock_renames();
            root.check_content(&top.path).at(name)?;
            make_parents(root, top, &mut Vec::new()).at(name)?;
            top.dir.create_dir(&top.name, 0o777).at(name)?;
        }
        let directory = Root::at(top.dir.enter(&top.name).at(name)?, &root.path().join(&top.path));
        let mut unpacker = Unpacker::new(directory, Removals::Refused, u64::MAX);
        self.stream.rewind().at(name)?;
        let written =
            tree::read_tar(BufReader::new(&self.stream), Dialect::Plain, &mut |entry, content| {
                unpacker.add(&entry, content)
            });
        written.and(unpacker.finish().map(drop)).map_err(|error| match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Error::storage(error),
            _ => Error::invalid("body", format!("{error}; the entries before it were written")),
        })
    }
}
