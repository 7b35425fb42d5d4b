//! The two calls that the broker looks at on level `full`: `rename`, by which git saves its config, and `connect`.
//!
//! The mounts and the network namespace do the confining, so letting either go ahead is always safe.

use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::io::Result;

use crate::Profile;
use crate::linux::broker::call::{Answer, Call};
use crate::linux::broker::listeners::{Destination, Table};
use crate::linux::broker::locks::Locks;
use crate::linux::broker::{Overseer, git_config, sys};
use crate::linux::seccomp::Rule;

pub struct Calls {
    overseer: Overseer,
    pub locks: Locks,
    /// A netlink socket that was made inside the sandbox, and so lists its listeners.
    pub inside_network: Option<OwnedFd>,
}

/// Returns what [`crate::Broker::serve`] takes. That is nothing where the kernel gives no listener, as inside another
/// sandbox that has one.
pub fn install_filter(profile: &Profile) -> Vec<OwnedFd> {
    let renames = [
        #[cfg(target_arch = "x86_64")]
        libc::SYS_rename,
        libc::SYS_renameat,
    ];
    let held = renames.into_iter().filter(|_| profile.is_attached());
    let held = held.chain(profile.has_own_network().then_some(libc::SYS_connect));
    let rules: Vec<_> = held
        .map(|call| Rule { call, tests: Vec::new(), action: libc::SECCOMP_RET_USER_NOTIF })
        .collect();
    let installed =
        sys::install_filter_with_listener(&rules, libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV);
    // That flag came with Linux 5.19.
    let listener = installed.or_else(|_: io::Error| sys::install_filter_with_listener(&rules, 0));
    listener.map_or_else(|_| Vec::new(), |it| [it].into_iter().chain(Table::socket()).collect())
}

impl Calls {
    pub fn new(profile: &Profile, overseer: Overseer) -> Self {
        Self { overseer, locks: Locks::new(profile), inside_network: None }
    }

    pub fn decide(&self, call: &Call<'_>) -> Result<Answer> {
        let answer = match call.number() {
            libc::SYS_connect => self.connect(call),
            libc::SYS_renameat => self.rename(call, [(call.argument(0), 1), (call.argument(2), 3)]),
            _ => self.rename(call, [(libc::AT_FDCWD, 0), (libc::AT_FDCWD, 1)]),
        };
        answer.unwrap_or(Ok(Answer::GoAhead))
    }

    /// Each path is given by its directory's descriptor, and the place of its text among the arguments.
    fn rename(
        &self,
        call: &Call<'_>,
        [source, target]: [(i32, usize); 2],
    ) -> Option<Result<Answer>> {
        let text = PathBuf::from(call.read_text(target.1).ok()?);
        (text.ends_with("config") || text.ends_with("config.worktree")).then_some(())?;
        let config = real_path(call, target.0, &text)?;
        let draft = real_path(call, source.0, call.read_text(source.1).ok()?.as_ref())?;
        (git_config::is_save(&draft, &config) && self.locks.is_git_config(&config)).then_some(())?;
        git_config::save(&self.overseer, call, &config)
    }

    fn connect(&self, call: &Call<'_>) -> Option<Result<Answer>> {
        let address = Destination::of(call).ok()?.on_loopback()?;
        let is_open = self.overseer.state().open_addresses.contains(&address);
        if is_open
            || Table::of(self.inside_network.as_ref()?.try_clone().ok()?).has_server_at(address)
        {
            return None;
        }
        // The C library connects a datagram socket just to sort a name's addresses.
        let (mut protocol, socket) = ([0; 32], call.proc(format_args!("fd/{}", call.argument(0))));
        rustix::fs::getxattr(socket, "system.sockprotoname", &mut protocol).ok()?;
        (protocol.starts_with(b"TCP") && self.overseer.should_wait(call, address))
            .then_some(Ok(Answer::Wait))
    }
}

/// The workspace has the same path inside as outside.
fn real_path(call: &Call<'_>, directory: i32, path: &Path) -> Option<PathBuf> {
    let base = if directory == libc::AT_FDCWD {
        call.proc("cwd")
    } else {
        call.proc(format_args!("fd/{directory}"))
    };
    let path = base.read_link().ok()?.join(path);
    Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
}
