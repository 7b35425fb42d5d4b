//! Tells a scan where to look, through inotify.
//!
//! Every tracked directory has a watch. So has every directory below an opaque one, but those fire only once, since a
//! build would otherwise flood the queue with news that is the same each time. They are set again between jobs.

use std::collections::{BTreeSet, HashMap};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use runward_workspace::{Dir, FileType, guest_bytes};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::{Errno, ioctl_fionread};

use crate::paths::{Opener, join};
use crate::suspects::Suspects;

/// A user has 128 instances by default, and their editor needs some. A workspace takes two.
const MAX_WATCHERS: usize = 64;
const WATCHES_AT_ONCE: usize = 256;
const MIN_EVENT_BYTES: u64 = 16;
const FUSE: u32 = 0x6573_5546;

const WRITES: WatchFlags = WatchFlags::MODIFY
    .union(WatchFlags::ATTRIB)
    .union(WatchFlags::CREATE)
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::ONLYDIR);

static WATCHERS: AtomicUsize = AtomicUsize::new(0);

pub struct Watcher {
    inotify: Arc<OwnedFd>,
    workspace: PathBuf,
    /// The device and inode that the workspace had when it got its watch.
    identity: Option<(u64, u64)>,
    /// Half of the user's watches.
    max_watches: usize,
    directories: HashMap<i32, Vec<u8>>,
    watches: HashMap<Vec<u8>, i32>,
    /// The `.git` that each git directory belongs to.
    repositories: HashMap<i32, Vec<u8>>,
    below_opaque: HashMap<i32, BelowOpaque>,
    to_set: Vec<BelowOpaque>,
    /// Opaque directories for which the watches ran out.
    unwatchable: BTreeSet<Vec<u8>>,
}

/// Waits for a watcher's events without holding the watcher.
pub struct Alarm(Arc<OwnedFd>);

impl Alarm {
    /// Says whether an event is queued.
    pub fn wait(&self, timeout: Duration) -> bool {
        let timeout = Timespec::try_from(timeout).ok();
        poll(&mut [PollFd::new(&self.0, PollFlags::IN)], timeout.as_ref())
            .is_ok_and(|ready| ready > 0)
    }
}

#[derive(PartialEq)]
struct BelowOpaque {
    top: Arc<[u8]>,
    path: Vec<u8>,
}

impl Watcher {
    /// `None` also where the files can change without this kernel's knowledge.
    pub fn new(workspace: &Path) -> Option<Self> {
        if rustix::fs::statfs(workspace).ok()?.f_type as u32 == FUSE
            || runward_os::network_file_system(workspace).is_some()
            || WATCHERS.load(Ordering::Relaxed) >= MAX_WATCHERS
        {
            return None;
        }
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        let limit = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok();
        WATCHERS.fetch_add(1, Ordering::Relaxed);
        Some(Self {
            inotify: inotify.into(),
            workspace: workspace.to_owned(),
            identity: identity(workspace),
            max_watches: limit.and_then(|text| text.trim().parse().ok()).unwrap_or(8192) / 2,
            directories: HashMap::new(),
            watches: HashMap::new(),
            repositories: HashMap::new(),
            below_opaque: HashMap::new(),
            to_set: Vec::new(),
            unwatchable: BTreeSet::new(),
        })
    }

    /// Whether a scan would have nowhere to look.
    pub fn is_quiet(&self) -> bool {
        self.to_set.is_empty()
            && self.unwatchable.is_empty()
            && ioctl_fionread(&self.inotify) == Ok(0)
            && identity(&self.workspace) == self.identity
    }

    /// Takes the events that are queued now. Later ones may stay, or a busy writer could keep this going for ever.
    pub fn drain(&mut self) -> Suspects {
        let mut suspects = Suspects::default();
        let mut buffer = [MaybeUninit::uninit(); 32 << 10];
        let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
        let mut left = ioctl_fionread(&self.inotify).unwrap_or(u64::MAX) / MIN_EVENT_BYTES;
        while left > 0 || !events.is_buffer_empty() {
            let event = match events.next() {
                Ok(event) => event,
                Err(error) => {
                    suspects.is_everything |= error != Errno::AGAIN;
                    break;
                }
            };
            left = left.saturating_sub(1);
            let (watch, name) = (event.wd(), event.file_name());
            suspects.is_everything |=
                event.events().intersects(ReadFlags::QUEUE_OVERFLOW | ReadFlags::UNMOUNT);
            suspects.paths.extend(self.repositories.get(&watch).cloned());
            if let Some(fired) = self.below_opaque.remove(&watch) {
                suspects.opaque.insert(fired.top.to_vec());
                self.to_set.push(fired);
            } else if event.events().contains(ReadFlags::IGNORED) {
                let gone = self
                    .directories
                    .remove(&watch)
                    .filter(|it| self.watches.get(it) == Some(&watch));
                gone.into_iter().for_each(|path| _ = self.watches.remove(&path));
            } else if let Some(directory) = self.directories.get(&watch) {
                suspects.paths.extend(name.map(|name| join(directory, name.to_bytes())));
                // No other watch tells of the workspace itself.
                suspects.is_everything |= name.is_none() && directory.is_empty();
            }
        }
        let identity = identity(&self.workspace);
        if suspects.is_everything || identity != self.identity {
            // The walk sets every watch again, and learns their numbers.
            (self.identity, suspects.is_everything) = (identity, true);
            (self.directories, self.watches, self.repositories) = Default::default();
            (self.below_opaque, self.to_set, self.unwatchable) = Default::default();
        }
        suspects
    }

    /// Call it before listing the directory. `false` means that this watcher is of no more use.
    pub fn watch(&mut self, dir: &Dir, path: &[u8]) -> bool {
        // A write through a mapping gives no event until the file is closed.
        self.watch_for(dir, path, WRITES | WatchFlags::CLOSE_WRITE)
    }

    /// As [`Self::watch`], for entries that come and go but not for writes. `false` is only about this directory.
    pub fn watch_names(&mut self, dir: &Dir, path: &[u8]) -> bool {
        let has_room =
            self.directories.len() < self.max_watches / 2 || self.watches.contains_key(path);
        has_room
            && self.watch_for(
                dir,
                path,
                WRITES.difference(WatchFlags::MODIFY) | WatchFlags::MASK_ADD,
            )
    }

    pub fn alarm(&self) -> Alarm {
        Alarm(Arc::clone(&self.inotify))
    }

    fn watch_for(&mut self, dir: &Dir, path: &[u8], flags: WatchFlags) -> bool {
        let added = self.add(dir, flags);
        let Some(watch) = added.ok().filter(|_| self.directories.len() < self.max_watches) else {
            return false;
        };
        self.below_opaque.remove(&watch);
        if self.watches.get(path) != Some(&watch) {
            self.unwatch(path);
        }
        self.directories.insert(watch, path.to_vec());
        self.watches.insert(path.to_vec(), watch);
        true
    }

    /// Git locks HEAD whenever it moves it, so the directory that holds HEAD is enough.
    pub fn watch_repository(&mut self, git_dir: &Path, path: &[u8]) {
        if let Ok(watch) = inotify::add_watch(&self.inotify, git_dir, WRITES | WatchFlags::MASK_ADD)
        {
            self.repositories.insert(watch, path.to_vec());
        }
    }

    pub fn watch_opaque(&mut self, top: &[u8]) {
        self.unwatchable.remove(top);
        self.to_set.push(BelowOpaque { top: top.into(), path: top.to_vec() });
    }

    /// A watch follows its directory through a rename, and then stays for the new path.
    pub fn unwatch(&mut self, path: &[u8]) {
        self.unwatchable.remove(path);
        if let Some(watch) = self.watches.remove(path)
            && self.directories.get(&watch).is_some_and(|known| known == path)
        {
            self.directories.remove(&watch);
            let _ = inotify::remove_watch(&self.inotify, watch);
        }
    }

    /// The opaque directories in which a change could go unseen just now.
    pub fn unwatched(&self) -> BTreeSet<Vec<u8>> {
        let waiting = self.to_set.iter().map(|waiting| waiting.top.to_vec());
        waiting.chain(self.unwatchable.iter().cloned()).collect()
    }

    pub fn has_watches_to_set(&self) -> bool {
        !self.to_set.is_empty()
    }

    /// Goes down only as far as directories are new, so that this costs in proportion to what a job made.
    pub fn set_some_watches(&mut self, opener: &mut Opener) {
        for _ in 0..WATCHES_AT_ONCE {
            let Some(below) = self.to_set.pop() else { return };
            let opened =
                opener.locate(&below.path).and_then(|(dir, name)| dir.enter_to_list(&name));
            let is_tracked =
                self.watches.contains_key(&below.path) || self.watches.contains_key(&*below.top);
            let Some(dir) =
                opened.ok().filter(|_| !is_tracked && !self.unwatchable.contains(&*below.top))
            else {
                continue;
            };
            let flags = WRITES | WatchFlags::MOVE_SELF | WatchFlags::ONESHOT;
            let has_room = self.directories.len() + self.below_opaque.len() < self.max_watches;
            let Some(watch) = has_room.then(|| self.add(&dir, flags).ok()).flatten() else {
                self.unwatchable.insert(below.top.to_vec());
                continue;
            };
            if self.below_opaque.get(&watch) == Some(&below) {
                continue;
            }
            for entry in dir.entries().into_iter().flatten().map_while(Result::ok) {
                if entry.file_type == FileType::Directory {
                    let path = join(&below.path, &guest_bytes(&entry.name));
                    self.to_set.push(BelowOpaque { top: Arc::clone(&below.top), path });
                }
            }
            self.below_opaque.insert(watch, below);
        }
    }

    /// By descriptor, since a command could put a link in the directory's place.
    fn add(&self, dir: &Dir, flags: WatchFlags) -> rustix::io::Result<i32> {
        let path = format!("/proc/self/fd/{}", dir.as_fd().as_raw_fd());
        inotify::add_watch(&self.inotify, path, flags)
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        WATCHERS.fetch_sub(1, Ordering::Relaxed);
    }
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    path.symlink_metadata().ok().map(|found| (found.dev(), found.ino()))
}
