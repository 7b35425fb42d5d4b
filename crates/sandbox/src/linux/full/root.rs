//! Builds the sandbox's file system from nothing, and moves into it.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Component, Path, PathBuf};

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, fstat, openat, symlinkat, unlinkat};
use rustix::mount::{MountAttrFlags, MountPropagationFlags, UnmountFlags, mount_change, unmount};

use super::mounts::{self, ANCHORS, EMPTY_DIRECTORY, EMPTY_FILE, make_entry};
use super::{Openings, ssh_config};
use crate::linux::paths::open_real;
use crate::linux::sys;
use crate::mirrors::CARGO_CONFIG;
use crate::profile::{LENT, LOGS, PROVIDED, SCRIPTS, SSH, SYSTEM_DIRECTORIES};
use crate::trees::ROOT_TREE;
use crate::unix::home_files::write_home_files;
use crate::{Access, Error, Grant, Profile, Step, Tree, WORKSPACE_TREE};

const RESOLVER: &str = "/etc/resolv.conf";
const DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
const LINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "/dev/pts/ptmx"),
];
/// An image has its own.
const VAR_LINKS: [(&str, &str); 2] = [("/var/tmp", "/tmp"), ("/var/run", "/run")];

struct Mount {
    at: PathBuf,
    tree: OwnedFd,
    origin: Origin,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    /// The user's or the system's files: we change nothing there.
    Host,
    /// Made for this session, so we may add mount points to it.
    Session,
    /// An empty cover over a hidden directory, read-only once the mount points in it are made.
    Cover,
}

struct Plan<'a> {
    profile: &'a Profile,
    mounts: Vec<Mount>,
    links: Vec<(PathBuf, PathBuf)>,
    /// By its tree's name, each overlay that the server needs a handle to.
    overlays: BTreeMap<String, OwnedFd>,
}

pub struct Entered {
    /// The hidden files that lie inside a mounted directory, and so still need a mask.
    pub still_visible: Vec<PathBuf>,
    pub openings: Openings,
    pub overlays: Vec<OwnedFd>,
}

/// `masked` are the files that will get a mask anyway.
pub fn enter(profile: &Profile, masked: &[PathBuf]) -> Result<Entered, Error> {
    let host = std::fs::File::open("/proc/self/ns/mnt").step("keep the host's mounts")?.into();
    sys::unshare_mounts().step("make a mount namespace")?;
    mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)
        .step("make the mounts private")?;
    let mut plan = Plan {
        profile,
        mounts: Vec::new(),
        links: LINKS.map(|(at, target)| (at.into(), target.into())).into(),
        overlays: BTreeMap::new(),
    };
    let image = profile.image().map(|_| plan.overlay(&profile.tree(ROOT_TREE)));
    let image = image.transpose().step("mount the image")?;
    plan.add_system()?;
    plan.add_session()?;
    profile.view.grants.iter().for_each(|grant| plan.add_grant(grant));
    let origin = if profile.is_relocated() { Origin::Session } else { Origin::Host };
    plan.add_tree(&profile.workspace, &profile.tree(WORKSPACE_TREE), origin)?;
    plan.add_stand_ins();
    let fixed = plan.mounts.iter().map(|mount| &mount.at).chain(&profile.view.hidden).chain(masked);
    let fixed = fixed.cloned().collect();
    let mut opened = profile.opened.clone();
    opened.sort_by(|one, other| (&one.path, one.access).cmp(&(&other.path, other.access)));
    opened.iter().for_each(|grant| plan.add_grant(grant));
    plan.links.extend(profile.view.aliases.iter().cloned());
    let still_visible = plan.cover_hidden()?;

    let mut new_root = mounts::empty_tmpfs().step("make the root")?;
    mounts::attach(&new_root, CWD, &profile.scratch_dir()).step("mount the root")?;
    rustix::process::fchdir(&new_root).step("enter the root")?;
    add_own_files(profile).step("fill the root")?;
    plan.add_ssh_config().step("copy the system's ssh config")?;
    if let Some(image) = image {
        plan.move_to_image(&image).step("enter the image")?;
        new_root = image;
    }
    let root = mounts::copy_tree(&new_root, Path::new(""), false).step("keep the root")?;
    let mut overlays = std::mem::take(&mut plan.overlays);
    let overlays = profile.overlaid().iter().filter_map(|it| overlays.remove(&it.name)).collect();
    plan.build(&new_root)?;
    if profile.image().is_none() {
        sys::set_mount_attributes(&new_root, MountAttrFlags::MOUNT_ATTR_RDONLY, false)
            .step("make the root read-only")?;
    }
    // This stacks the old root on top of the new one, from where it can be taken off.
    rustix::process::pivot_root(".", ".").step("change the root")?;
    unmount(".", UnmountFlags::DETACH).step("drop the host's mounts")?;
    rustix::process::chdir("/").step("enter the root")?;
    // No command runs yet, and only the session's own directories are writable here.
    write_home_files(profile, profile.home_inside());
    let open = opened.into_iter().map(|grant| (grant.clone(), vec![grant.path])).collect();
    Ok(Entered { still_visible, openings: Openings { host, root, fixed, open }, overlays })
}

/// The working directory is the new root, and nothing is mounted in it yet.
fn add_own_files(profile: &Profile) -> io::Result<()> {
    let here = |path: &str| PathBuf::from(format!(".{path}"));
    [EMPTY_DIRECTORY, ANCHORS].map(here).into_iter().try_for_each(std::fs::create_dir_all)?;
    std::fs::write(here(EMPTY_FILE), "")?;
    for (name, text) in profile.provided_files() {
        std::fs::write(here(PROVIDED).join(name), text)?;
    }
    // Cargo reads this from any directory. Its own may be masked, for a token in it.
    if let Some(file) = profile.home_files.iter().find(|file| file.path == Path::new(CARGO_CONFIG))
    {
        std::fs::create_dir(here("/.cargo"))
            .and_then(|()| std::fs::write(&file.path, &file.text))?;
    }
    std::fs::write(here(SSH), include_str!("ssh.bash"))?;
    rustix::fs::chmod(here(SSH), Mode::from_raw_mode(0o755))?;
    // Where these are links into /usr on the host, they are here too.
    for (directory, target) in
        SYSTEM_DIRECTORIES.iter().filter_map(|name| Some((name, std::fs::read_link(name).ok()?)))
    {
        let _ = symlink(target, here(directory));
    }
    Ok(())
}

impl Plan<'_> {
    fn add(
        &mut self,
        at: impl AsRef<Path>,
        tree: io::Result<OwnedFd>,
        origin: Origin,
    ) -> Result<(), Error> {
        let at = at.as_ref().to_owned();
        let tree = tree.step(format_args!("mount {}", at.display()))?;
        self.mounts.push(Mount { at, tree, origin });
        Ok(())
    }

    fn add_host(
        &mut self,
        at: impl AsRef<Path>,
        source: &Path,
        read_only: bool,
    ) -> Result<(), Error> {
        self.add(at, mounts::copy_real(source, read_only), Origin::Host)
    }

    fn add_tree(&mut self, at: &Path, tree: &Tree, origin: Origin) -> Result<(), Error> {
        let mount = match tree.is_overlaid() {
            true => self.overlay(tree),
            false => mounts::copy_real(&tree.own, false),
        };
        self.add(at, mount, origin)
    }

    /// Keeps a second handle, below which nothing will be mounted.
    fn overlay(&mut self, tree: &Tree) -> io::Result<OwnedFd> {
        let (work, itself) = (self.work_dir(tree), Path::new(""));
        let overlay = mounts::overlay(tree, &work)?;
        // Before Linux 6.15, only a mount that is attached can be copied.
        mounts::attach(&overlay, CWD, &work)?;
        self.overlays.insert(tree.name.clone(), mounts::copy_tree(&overlay, itself, false)?);
        let copy = mounts::copy_tree(&overlay, itself, false)?;
        Ok(unmount(&work, UnmountFlags::DETACH).map(|()| copy)?)
    }

    fn work_dir(&self, tree: &Tree) -> PathBuf {
        self.profile.scratch_dir().join("work").join(&tree.name)
    }

    /// The working directory is the empty root with our own files, and afterwards the image.
    fn move_to_image(&mut self, image: &OwnedFd) -> io::Result<()> {
        let provided = mounts::copy_tree(CWD, format!(".{PROVIDED}").as_ref(), false)?;
        self.mounts.push(Mount { at: PROVIDED.into(), tree: provided, origin: Origin::Cover });
        mounts::attach(image, CWD, &self.profile.scratch_dir())?;
        // As a mount point it cannot be renamed, which would let a command put its own files in place of ours.
        make_entry(image, "run".as_ref(), true)?;
        let run = mounts::copy_tree(image, "run".as_ref(), false)?;
        self.mounts.push(Mount { at: "/run".into(), tree: run, origin: Origin::Session });
        Ok(rustix::process::fchdir(image)?)
    }

    fn add_system(&mut self) -> Result<(), Error> {
        let has_image = self.profile.image().is_some();
        if has_image {
            self.add("/dev", mounts::empty_tmpfs(), Origin::Cover)?;
        } else {
            self.links.extend(VAR_LINKS.map(|(at, target)| (at.into(), target.into())));
        }
        for (name, path) in &self.profile.certificates {
            let _ = self.add_host(self.profile.provided(name), path, true);
        }
        // A device can be written through a read-only mount, but root cannot change its mode there.
        SYSTEM_DIRECTORIES
            .into_iter()
            .filter(|_| !has_image)
            .chain(DEVICES)
            .map(Path::new)
            .filter(|path| open_real(path).is_ok())
            .try_for_each(|path| self.add_host(path, path, true))?;
        let terminals = mounts::create(
            "devpts",
            &[("ptmxmode", "666"), ("mode", "620")],
            MountAttrFlags::empty(),
        );
        self.add("/dev/pts", terminals, Origin::Host)?;

        // Much of /proc, such as the handler for core dumps, asks only for root's user id and for no capability.
        let mut attributes = MountAttrFlags::MOUNT_ATTR_NODEV | MountAttrFlags::MOUNT_ATTR_NOEXEC;
        attributes.set(MountAttrFlags::MOUNT_ATTR_RDONLY, rustix::process::geteuid().is_root());
        self.add("/proc", mounts::create("proc", &[], attributes), Origin::Host)?;
        // Runtimes look here for the number of processors, and do without if they must.
        let _ = self.add_host("/sys/devices/system", Path::new("/sys/devices/system"), true);
        if self.profile.open_network
            && let Ok(resolver) = Path::new(RESOLVER).canonicalize()
            && (has_image || !resolver.starts_with("/etc"))
        {
            self.add_host(if has_image { RESOLVER.as_ref() } else { &*resolver }, &resolver, true)?;
        }
        Ok(())
    }

    fn add_session(&mut self) -> Result<(), Error> {
        let profile = self.profile;
        let make = |path: &Path, mode| {
            std::fs::DirBuilder::new()
                .recursive(true)
                .mode(mode)
                .create(path)
                .step("make a directory")
        };
        let shm = profile.scratch_dir().join("shm");
        make(&shm, 0o1777)?;
        self.add("/dev/shm", mounts::copy_real(&shm, false), Origin::Session)?;
        let own = [(Path::new("/tmp"), "tmp", 0o1777), (profile.home_inside(), "home", 0o700)];
        for (at, name, mode) in own.into_iter().filter(|_| profile.image().is_none()) {
            let tree = profile.tree(name);
            make(&tree.own, mode).and_then(|()| self.add_tree(at, &tree, Origin::Session))?;
        }
        self.add_host(LOGS, &profile.log_dir, true)?;
        std::fs::create_dir_all(profile.lent_dir()).step("make a directory")?;
        self.add_host(LENT, &profile.lent_dir(), true)?;
        // In memory, since a script may hold a secret.
        self.add(
            SCRIPTS,
            mounts::create("tmpfs", &[("mode", "700"), ("size", "256m")], MountAttrFlags::empty()),
            Origin::Host,
        )
    }

    /// A grant that has gone, or that now leads elsewhere, is left out.
    fn add_grant(&mut self, Grant { path, access }: &Grant) {
        if *access == Access::Layered {
            let tree = self.profile.cache_tree(path);
            if self.add(path, mounts::overlay(&tree, &self.work_dir(&tree)), Origin::Host).is_ok() {
                return;
            }
        }
        let _ = self.add_host(path, path, *access != Access::Write);
    }

    /// Git would take the owner's other worktrees for deleted, and prune them. So each shows as a `.git` and no more.
    fn add_stand_ins(&mut self) {
        for work_tree in self.profile.other_worktrees().into_iter().map(|(_, work_tree)| work_tree)
        {
            let is_shown = |grant: &Grant| work_tree.starts_with(&grant.path);
            let is_around_mount = self.mounts.iter().any(|mount| mount.at.starts_with(&work_tree));
            if self.is_ours(&work_tree) && !self.profile.opened.iter().any(is_shown) {
                if !is_around_mount {
                    let _ = self.add(&work_tree, mounts::empty_tmpfs(), Origin::Cover);
                }
                let _ = self.add(work_tree.join(".git"), mounts::empty_tmpfs(), Origin::Cover);
            }
        }
    }

    /// The working directory is the new root.
    fn add_ssh_config(&mut self) -> io::Result<()> {
        let included = (!rustix::process::geteuid().is_root()).then(ssh_config::included_files);
        for (number, (path, text)) in included.into_iter().flatten().enumerate() {
            let copy = PathBuf::from(format!(".{PROVIDED}/ssh-config-{number}"));
            runward_os::private_file().write(true).create(true).open(&copy)?.write_all(&text)?;
            if !self.is_ours(&path) {
                let _ = self.add(path, mounts::copy_tree(CWD, &copy, true), Origin::Host);
            }
        }
        Ok(())
    }

    /// The mount that `path` would lie in, if not the root.
    fn mount_of(&self, path: &Path) -> Option<&Mount> {
        self.mounts
            .iter()
            .filter(|mount| path.starts_with(&mount.at))
            .max_by_key(|mount| mount.at.as_os_str().len())
    }

    fn is_ours(&self, directory: &Path) -> bool {
        self.mount_of(directory).is_none_or(|mount| mount.origin != Origin::Host)
    }

    /// A hidden directory may hold the workspace, so it gets a cover that mount points can be made in.
    fn cover_hidden(&mut self) -> Result<Vec<PathBuf>, Error> {
        let visible = self.profile.view.hidden.iter().filter(|path| {
            self.mount_of(path)
                .is_some_and(|mount| mount.origin == Origin::Host && mount.at != **path)
        });
        let (directories, files): (Vec<_>, Vec<_>) =
            visible.cloned().partition(|path| path.is_dir());
        for directory in directories {
            self.add(directory, mounts::empty_tmpfs(), Origin::Cover)?;
        }
        Ok(files)
    }

    fn build(mut self, root: &OwnedFd) -> Result<(), Error> {
        self.mounts.sort_by_key(|mount| mount.at.components().count());
        for mount in &self.mounts {
            let attached = fstat(&mount.tree).map_err(io::Error::from).and_then(|tree| {
                let (directory, name) = self.open_parent(root, &mount.at)?;
                if mount.at.parent().is_some_and(|parent| self.is_ours(parent)) {
                    make_entry(&directory, name, FileType::from_raw_mode(tree.st_mode).is_dir())?;
                }
                mounts::attach(&mount.tree, directory, name)
            });
            attached.step(format_args!("mount {}", mount.at.display()))?;
        }
        for (at, target) in &self.links {
            // Among the host's files the link is already there. One that would cut off a mount is not wanted.
            let is_free = self.is_ours(at) && !at.ancestors().any(is_system_link);
            if is_free
                && !self.mounts.iter().any(|mount| mount.at.starts_with(at))
                && let Ok((directory, name)) = self.open_parent(root, at)
            {
                let _ = unlinkat(&directory, name, AtFlags::empty());
                let _ = symlinkat(target, directory, name);
            }
        }
        let mut covers = self.mounts.iter().filter(|mount| mount.origin == Origin::Cover);
        covers
            .try_for_each(|cover| {
                sys::set_mount_attributes(&cover.tree, MountAttrFlags::MOUNT_ATTR_RDONLY, false)
            })
            .step("make a cover read-only")
    }

    /// Walks one step at a time and follows no link, because the session's directories hold whatever the agent left.
    fn open_parent<'p>(&self, root: &OwnedFd, path: &'p Path) -> io::Result<(OwnedFd, &'p Path)> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Err(io::ErrorKind::InvalidInput.into());
        };
        let (mut directory, mut reached) = (root.try_clone()?, PathBuf::from("/"));
        for component in parent.components().skip(1) {
            let Component::Normal(step) = component else {
                return Err(io::ErrorKind::InvalidInput.into());
            };
            if self.is_ours(&reached) {
                make_entry(&directory, step.as_ref(), true)?;
            }
            directory = openat(
                directory,
                step,
                OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC,
                Mode::empty(),
            )?;
            reached.push(step);
        }
        Ok((directory, name.as_ref()))
    }
}

fn is_system_link(path: &Path) -> bool {
    SYSTEM_DIRECTORIES.iter().any(|system| path == Path::new(system) && path.is_symlink())
}
