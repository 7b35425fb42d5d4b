//! Resolves a call's path as the kernel would for the caller, and holds on to where it led.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{
    AtFlags, CWD, Mode, OFlags, ResolveFlags, Stat, open, openat, openat2, readlinkat, statat,
};
use rustix::io::{Errno, Result};

use crate::linux::broker::call::Call;
use crate::linux::paths::link_to;

const MAX_LINKS: usize = 40;
const HANDLE: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

/// Where a call has a path: its directory's descriptor, and the place of its text among the arguments.
#[derive(Clone, Copy)]
pub struct PathArgument(pub i32, pub usize);

/// A name in a directory. Nothing need be there.
pub struct Place {
    pub directory: OwnedFd,
    /// With the slash at its end, if it had one. Empty if `directory` is the file itself, named by a descriptor.
    pub name: OsString,
    /// Without links.
    pub path: PathBuf,
}

impl Place {
    /// With `follows`, a link at the last name is followed too. An empty path names the descriptor's own file.
    pub fn of(
        call: &Call<'_>,
        PathArgument(directory, text): PathArgument,
        follows: bool,
    ) -> Result<Self> {
        let text =
            if call.wide_argument(text) == 0 { OsString::new() } else { call.read_text(text)? };
        Self::named(call, directory, text, follows)
    }

    pub fn named(
        call: &Call<'_>,
        directory: i32,
        mut text: OsString,
        follows: bool,
    ) -> Result<Self> {
        let own = |link: PathBuf| open(link, HANDLE, Mode::empty());
        let mut base = match directory {
            _ if Path::new(&text).has_root() => None,
            libc::AT_FDCWD => Some(own(call.proc("cwd"))?),
            number => Some(own(call.proc(format_args!("fd/{number}"))).map_err(|_| Errno::BADF)?),
        };
        for _ in 0..MAX_LINKS {
            // To us, `/proc/self` would be ourselves.
            if let Some((link, rest)) =
                split_own_link(Path::new(&text)).filter(|(_, rest)| follows || !rest.is_empty())
            {
                (base, text) = (Some(own(call.proc(link))?), rest);
            }
            // What is missing in our own directory there may exist in the caller's.
            let is_in_proc = Path::new(&text).starts_with("/proc");
            let place =
                Self::below(base, &text).map_err(|it| if is_in_proc { Errno::LOOP } else { it })?;
            match readlinkat(&place.directory, &place.name, Vec::new()) {
                Ok(target) if follows && !place.name.is_empty() => {
                    (base, text) =
                        (Some(place.directory), OsStr::from_bytes(target.as_bytes()).into());
                }
                _ => return Ok(place),
            }
        }
        Err(Errno::LOOP)
    }

    fn below(base: Option<OwnedFd>, text: &OsStr) -> Result<Self> {
        let bytes = text.as_bytes();
        let trimmed =
            &bytes[..bytes.iter().rposition(|byte| *byte != b'/').map_or(0, |last| last + 1)];
        let start = trimmed.iter().rposition(|byte| *byte == b'/').map_or(0, |slash| slash + 1);
        let is_directory_itself =
            !bytes.is_empty() && matches!(&trimmed[start..], b"" | b"." | b"..");
        let (parent, name) =
            if is_directory_itself { (bytes, &b"."[..]) } else { bytes.split_at(start) };
        let directory = match (base, parent) {
            (Some(base), []) => base,
            (base, parent) => {
                let (from, flags) =
                    (base.as_ref().map_or(CWD, AsFd::as_fd), HANDLE | OFlags::DIRECTORY);
                openat2(
                    from,
                    OsStr::from_bytes(parent),
                    flags,
                    Mode::empty(),
                    ResolveFlags::NO_MAGICLINKS,
                )?
            }
        };
        let mut path = path_of(&directory)?;
        if !is_directory_itself && !bytes.is_empty() {
            path.push(OsStr::from_bytes(&trimmed[start..]));
        }
        Ok(Self { directory, name: OsStr::from_bytes(name).into(), path })
    }

    /// The name without a slash, after which the kernel would follow a link that we have not looked at.
    pub fn bare_name(&self) -> &OsStr {
        Path::new(&self.name).file_name().unwrap_or(&self.name)
    }

    pub fn stat(&self) -> Result<Stat> {
        statat(&self.directory, self.bare_name(), AtFlags::SYMLINK_NOFOLLOW | AtFlags::EMPTY_PATH)
    }

    /// A handle on the file that is there, which may be a link.
    pub fn object(&self) -> Result<OwnedFd> {
        if self.name.is_empty() {
            return rustix::io::fcntl_dupfd_cloexec(&self.directory, 0);
        }
        let kind = if self.name == self.bare_name() { OFlags::empty() } else { OFlags::DIRECTORY };
        openat(&self.directory, self.bare_name(), HANDLE | OFlags::NOFOLLOW | kind, Mode::empty())
    }
}

/// The kernel tells no path over 4,096 bytes. Of such a one only the start matters, which says whose it is.
fn path_of(directory: &OwnedFd) -> Result<PathBuf> {
    let (mut above, mut is_cut) = (None::<OwnedFd>, false);
    loop {
        let handle = above.as_ref().unwrap_or(directory);
        match readlinkat(CWD, link_to(handle), Vec::new()) {
            Err(Errno::NAMETOOLONG) => {
                (above, is_cut) = (Some(openat(handle, "..", HANDLE, Mode::empty())?), true)
            }
            path => {
                let path = PathBuf::from(OsStr::from_bytes(path?.as_bytes()));
                return Ok(if is_cut { path.join("…") } else { path });
            }
        }
    }
}

/// The link in the caller's `/proc` directory that a path begins with, and the rest of the path.
fn split_own_link(path: &Path) -> Option<(String, OsString)> {
    if let Some(number) =
        ["/dev/stdin", "/dev/stdout", "/dev/stderr"].iter().position(|it| path == Path::new(it))
    {
        return Some((format!("fd/{number}"), OsString::new()));
    }
    let inside = ["/proc/self", "/proc/thread-self", "/dev"]
        .iter()
        .find_map(|it| path.strip_prefix(it).ok())?;
    let mut names = inside.iter();
    let link = match names.next()?.to_str()? {
        "fd" => format!("fd/{}", names.next()?.to_str()?.parse::<u32>().ok()?),
        "cwd" => "cwd".into(),
        _ => return None,
    };
    Some((link, names.as_path().into()))
}
