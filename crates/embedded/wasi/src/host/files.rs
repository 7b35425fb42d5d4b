//! The calls on an open descriptor.

use std::fs::{File, FileTimes};
use std::io::{IsTerminal, Seek, SeekFrom};

use runward_workspace::{allocate, metadata_of, read_at, seekable, set_append, write_at};

use super::Call;
use super::abi::{self, Errno, FLAG_APPEND, RIGHT_READ, RIGHT_WRITE, Result};
use super::descriptors::{Descriptor, Kind};

const LAST_ADVICE: u32 = 5;

impl Call<'_> {
    fn file(&self, fd: u32) -> Result<&File> {
        Ok(&self.state.descriptors.get(fd)?.file)
    }

    /// For the calls that WASI denies to a directory, though the kernel allows them.
    fn non_directory(&self, fd: u32) -> Result<&File> {
        match self.state.descriptors.get(fd)? {
            Descriptor { kind: Kind::Directory { .. }, .. } => Err(Errno::Badf.into()),
            Descriptor { file, .. } => Ok(file),
        }
    }

    /// Gives `step` each buffer in turn, with the count so far, until it falls short of one.
    fn each_buffer(
        &mut self,
        fd: u32,
        buffers: &[(u32, u32)],
        out: u32,
        step: impl Fn(&Descriptor, &mut [u8], u64) -> Result<usize>,
    ) -> Result {
        let descriptor = self.state.descriptors.get(fd)?;
        let mut total = 0;
        for &(at, length) in buffers {
            let count = match step(descriptor, self.memory.bytes(at, length)?, total as u64) {
                // What was moved must be reported; the next call meets the error again.
                Err(_) if total > 0 => break,
                moved => moved?,
            };
            total += count;
            if count < length as usize {
                break;
            }
        }
        self.memory.put_size(out, total)
    }

    pub fn fd_read(&mut self, fd: u32, vectors: u32, count: u32, out: u32) -> Result {
        let mut buffers = self.memory.vectors(vectors, count)?;
        // A second read of a pipe could block while there are bytes to hand over.
        if buffers.len() > 1 && !metadata_of(self.file(fd)?)?.is_file() {
            buffers.truncate(1);
        }
        self.each_buffer(fd, &buffers, out, |from, buffer, _| from.read(buffer))
    }

    pub fn fd_write(&mut self, fd: u32, vectors: u32, count: u32, out: u32) -> Result {
        let buffers = self.memory.vectors(vectors, count)?;
        self.each_buffer(fd, &buffers, out, |to, buffer, _| to.write(buffer))
    }

    pub fn fd_pread(&mut self, fd: u32, vectors: u32, count: u32, offset: u64, out: u32) -> Result {
        let buffers = self.memory.vectors(vectors, count)?;
        self.each_buffer(fd, &buffers, out, |from, buffer, done| {
            Ok(read_at(from.require(RIGHT_READ)?, buffer, offset.saturating_add(done))?)
        })
    }

    pub fn fd_pwrite(
        &mut self,
        fd: u32,
        vectors: u32,
        count: u32,
        offset: u64,
        out: u32,
    ) -> Result {
        let buffers = self.memory.vectors(vectors, count)?;
        self.each_buffer(fd, &buffers, out, |to, buffer, done| {
            Ok(write_at(to.require(RIGHT_WRITE)?, buffer, offset.saturating_add(done))?)
        })
    }

    pub fn fd_seek(&mut self, fd: u32, offset: i64, whence: u32, out: u32) -> Result {
        let position = seekable(self.non_directory(fd)?)?.seek(match whence {
            0 => SeekFrom::Start(offset.try_into().map_err(|_| Errno::Inval)?),
            1 => SeekFrom::Current(offset),
            2 => SeekFrom::End(offset),
            _ => return Err(Errno::Inval.into()),
        })?;
        self.memory.put_words(out, &[position])
    }

    pub fn fd_tell(&mut self, fd: u32, out: u32) -> Result {
        self.fd_seek(fd, 0, 1, out)
    }

    pub fn fd_close(&mut self, fd: u32) -> Result {
        self.state.descriptors.remove(fd).map(drop)
    }

    pub fn fd_renumber(&mut self, from: u32, to: u32) -> Result {
        let descriptors = &mut self.state.descriptors;
        descriptors.get(to)?;
        if from != to {
            let moved = descriptors.remove(from)?;
            *descriptors.get_mut(to)? = moved;
        }
        Ok(())
    }

    pub fn fd_sync(&mut self, fd: u32) -> Result {
        Ok(self.file(fd)?.sync_all()?)
    }

    pub fn fd_datasync(&mut self, fd: u32) -> Result {
        Ok(self.file(fd)?.sync_data()?)
    }

    /// Advice may be ignored.
    pub fn fd_advise(&mut self, fd: u32, _offset: u64, _length: u64, advice: u32) -> Result {
        self.non_directory(fd)?;
        if advice > LAST_ADVICE { Err(Errno::Inval.into()) } else { Ok(()) }
    }

    pub fn fd_allocate(&mut self, fd: u32, offset: u64, length: u64) -> Result {
        let file = self.state.descriptors.get(fd)?.require(RIGHT_WRITE)?;
        Ok(allocate(file, offset, length)?)
    }

    pub fn fd_fdstat_get(&mut self, fd: u32, out: u32) -> Result {
        let Descriptor { file, kind, access, flags, .. } = self.state.descriptors.get(fd)?;
        let mut rights = (abi::RIGHTS_ALL & !(RIGHT_READ | RIGHT_WRITE)) | access;
        rights &= match kind {
            Kind::Directory { .. } => !abi::RIGHTS_ONLY_OF_FILES,
            _ => !abi::RIGHTS_ONLY_OF_DIRECTORIES,
        };
        // This is how wasi-libc's `isatty` tells.
        if file.is_terminal() {
            rights &= !abi::RIGHTS_SEEK_AND_TELL;
        }
        let type_and_flags = abi::type_of(&metadata_of(file)?) | (u64::from(*flags) << 16);
        self.memory.put_words(out, &[type_and_flags, rights, abi::RIGHTS_ALL])
    }

    pub fn fd_fdstat_set_flags(&mut self, fd: u32, flags: u32) -> Result {
        let descriptor = self.state.descriptors.get_mut(fd)?;
        if (abi::check_flags(flags, abi::FLAGS_ALL)? ^ descriptor.flags) & FLAG_APPEND != 0 {
            set_append(&descriptor.file, flags & FLAG_APPEND != 0)?;
        }
        descriptor.flags = flags;
        Ok(())
    }

    pub fn fd_fdstat_set_rights(&mut self, fd: u32, _base: u64, _inheriting: u64) -> Result {
        self.file(fd).and(Err(Errno::Notsup.into()))
    }

    pub fn fd_filestat_get(&mut self, fd: u32, out: u32) -> Result {
        let metadata = metadata_of(self.file(fd)?)?;
        self.memory.put_words(out, &abi::filestat(&metadata))
    }

    pub fn fd_filestat_set_size(&mut self, fd: u32, size: u64) -> Result {
        Ok(self.state.descriptors.get(fd)?.require(RIGHT_WRITE)?.set_len(size)?)
    }

    /// The kernel allows this on a file that is open only for reading, so it needs its own check.
    pub fn fd_filestat_set_times(
        &mut self,
        fd: u32,
        accessed: u64,
        modified: u64,
        flags: u32,
    ) -> Result {
        let [accessed, modified] = abi::times(accessed, modified, flags)?;
        let descriptor = self.state.descriptors.get(fd)?;
        match &descriptor.kind {
            Kind::Stream => Err(Errno::Perm.into()),
            Kind::File { protected: true } => Err(Errno::Rofs.into()),
            Kind::File { protected: false } => {
                let times = FileTimes::new();
                let times = accessed.map_or(times, |time| times.set_accessed(time));
                let times = modified.map_or(times, |time| times.set_modified(time));
                Ok(descriptor.file.set_times(times)?)
            }
            Kind::Directory { path, .. } => {
                Ok(self.state.root.set_times(path, accessed, modified)?)
            }
        }
    }
}
