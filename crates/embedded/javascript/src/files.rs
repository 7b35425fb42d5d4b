//! Host functions for files and the standard streams. Every path goes through the workspace's `Root`.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rquickjs::Object;
use rquickjs::convert::List;
use runward_workspace::{
    Direction, Errno, Metadata, MetadataExt, NULL_DEVICE, OpenOptions, Poller, Watch, guest_text,
    metadata_of, read_at, terminal_size, write_at,
};

use crate::bytes::Bytes;
use crate::state::{Ending, State, define};

const MAX_OPEN_FILES: usize = 512;
const CHUNK_BYTES: usize = 64 << 10;

pub fn install<'js>(host: &Object<'js>, state: &Rc<State>) -> rquickjs::Result<()> {
    define!(host, state, {
        open(path: String, flags: u32, mode: u32) => open(&state, &path, flags, mode),
        close(fd: usize) => close(&state, fd),
        read(fd: usize, length: usize, position: Option<u64>) => with(&state, fd, |file| {
            read(file, length.min(state.memory_bytes as usize), position).map(Bytes)
        }),
        readBytes(fd: usize) => read_all(&state, fd),
        readText(fd: usize) => read_all(&state, fd).map(Bytes::into_text),
        write(fd: usize, data: Bytes, position: Option<u64>) => write(&state, fd, &data.0, position),
        fstat(fd: usize) => with(&state, fd, metadata_of).map(numbers),
        ftruncate(fd: usize, length: u64) => with(&state, fd, |file| file.set_len(length)),
        fsync(fd: usize) => with(&state, fd, File::sync_all),
        terminalSize(fd: usize) => with(&state, fd, |file| {
            Ok(terminal_size(file).map(Vec::from))
        }),
        wait(milliseconds: Option<f64>, for_stdin: bool) => wait(&state, milliseconds, for_stdin),
        stat(path: String) => state.root.metadata(path).map(numbers),
        lstat(path: String) => state.root.symlink_metadata(path).map(numbers),
        scandir(path: String) => list(&state, &path),
        mkdir(path: String, mode: u32) => state.root.create_dir(path, mode),
        rmdir(path: String) => state.root.remove_dir(path),
        unlink(path: String) => state.root.remove_file(path),
        rename(from: String, to: String) => state.root.rename(from, to),
        symlink(target: String, link: String) => state.root.symlink(target, link),
        link(original: String, link: String) => state.root.hard_link(original, link),
        readlink(path: String) => state.root.read_link(path).map(text),
        realpath(path: String) => state.root.canonicalize(path).map(text),
        chmod(path: String, mode: u32) => state.root.set_permissions(path, mode),
        isProtected(path: String) => Ok(state.root.is_protected(path)),
        utime(path: String, accessed: f64, modified: f64) => {
            state.root.set_times(path, Some(time(accessed)?), Some(time(modified)?))
        },
    });
    Ok(())
}

fn with<T>(state: &State, fd: usize, act: impl FnOnce(&File) -> io::Result<T>) -> io::Result<T> {
    act(state.files.borrow().get(fd).and_then(Option::as_ref).ok_or(Errno::BADF)?)
}

/// `flags` are those of `fs.constants`.
fn open(state: &State, path: &str, flags: u32, mode: u32) -> io::Result<usize> {
    let has = |bits| flags & bits == bits;
    let options = OpenOptions {
        read: !has(0o1),
        write: has(0o1) || has(0o2),
        create: has(0o100),
        create_new: has(0o300),
        truncate: has(0o1000),
        append: has(0o2000),
        no_follow: has(0o400000),
        mode,
    };
    let standard = ["/dev/stdin", "/dev/stdout", "/dev/stderr"].iter().position(|it| *it == path);
    let fd = {
        let files = state.files.borrow();
        files.iter().position(Option::is_none).unwrap_or(files.len())
    };
    if fd >= MAX_OPEN_FILES {
        return Err(Errno::MFILE.into());
    }
    let file = match standard {
        Some(fd) => with(state, fd, File::try_clone)?,
        None if path == "/dev/null" => File::options().read(true).write(true).open(NULL_DEVICE)?,
        None => state.root.open_file(path, &options)?,
    };
    let mut files = state.files.borrow_mut();
    if fd == files.len() {
        files.push(None);
    }
    files[fd] = Some(file);
    Ok(fd)
}

fn close(state: &State, fd: usize) -> io::Result<()> {
    // The standard streams stay, so that their numbers never come to mean a file.
    if fd > 2 {
        state.files.borrow_mut().get_mut(fd).and_then(Option::take).ok_or(Errno::BADF)?;
    }
    Ok(())
}

/// Blocks, whether or not the descriptor does.
fn patiently<T>(
    file: &File,
    direction: Direction,
    mut act: impl FnMut() -> io::Result<T>,
) -> io::Result<T> {
    loop {
        match act() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                Poller::default().wait(&mut [Watch::new(file, direction)], None)?;
            }
            result => return result,
        }
    }
}

fn read(mut file: &File, length: usize, position: Option<u64>) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    let count = patiently(file, Direction::Read, || match position {
        Some(position) => read_at(file, &mut bytes, position),
        None => file.read(&mut bytes),
    })?;
    bytes.truncate(count);
    Ok(bytes)
}

fn read_all(state: &State, fd: usize) -> io::Result<Bytes> {
    with(state, fd, |file| {
        let mut all = Vec::new();
        // Half, because the engine makes its own copy.
        while all.len() as u64 <= state.memory_bytes / 2 {
            let mut chunk = read(file, CHUNK_BYTES, None)?;
            if chunk.is_empty() {
                return Ok(Bytes(all));
            }
            all.append(&mut chunk);
        }
        state.end(Ending::OutOfMemory);
        Err(Errno::NOMEM.into())
    })
}

fn write(state: &State, fd: usize, data: &[u8], position: Option<u64>) -> io::Result<usize> {
    with(state, fd, |mut file| {
        let mut done = 0;
        while done < data.len() {
            done += patiently(file, Direction::Write, || match position {
                Some(position) => write_at(file, &data[done..], position + done as u64),
                None => file.write(&data[done..]),
            })?;
        }
        Ok(done)
    })
}

/// Whether stdin can be read now.
fn wait(state: &State, milliseconds: Option<f64>, for_stdin: bool) -> io::Result<bool> {
    let span = milliseconds.and_then(|it| Duration::try_from_secs_f64(it.max(0.0) / 1e3).ok());
    with(state, 0, |stdin| {
        let mut watches = [Watch::new(stdin, Direction::Read)];
        state.poller.borrow_mut().wait(&mut watches[..usize::from(for_stdin)], span)?;
        Ok(watches[0].ready)
    })
}

/// Names with the type bits of their modes, sorted as Node sorts them.
fn list(state: &State, path: &str) -> io::Result<Vec<List<(String, u32)>>> {
    let mut entries = state.root.read_dir(path)?;
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(entries
        .into_iter()
        .map(|it| List((text(it.name.into()), it.file_type.as_raw_mode())))
        .collect())
}

fn text(path: PathBuf) -> String {
    guest_text(&path).into_owned()
}

fn time(seconds: f64) -> io::Result<SystemTime> {
    let span = Duration::try_from_secs_f64(seconds).ok();
    Ok(span.and_then(|span| UNIX_EPOCH.checked_add(span)).ok_or(Errno::INVAL)?)
}

/// In the order of `FIELDS` in `lib/internal/stats.js`.
fn numbers(it: Metadata) -> Vec<f64> {
    let ids = [it.dev(), it.mode().into(), it.nlink(), it.uid().into(), it.gid().into()];
    let sizes = [it.rdev(), it.blksize(), it.ino(), it.size(), it.blocks()];
    let milliseconds = |seconds, nanoseconds| seconds as f64 * 1e3 + nanoseconds as f64 / 1e6;
    let born = it.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let times = [
        milliseconds(it.atime(), it.atime_nsec()),
        milliseconds(it.mtime(), it.mtime_nsec()),
        milliseconds(it.ctime(), it.ctime_nsec()),
        born.map_or(0.0, |span| span.as_secs_f64() * 1e3),
    ];
    ids.into_iter().chain(sizes).map(|number| number as f64).chain(times).collect()
}
