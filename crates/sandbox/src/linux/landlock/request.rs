//! Reads each of the kernel's calls that change a file as one of a few requests.

use libc::c_long;
use rustix::fs::{AtFlags, OFlags, RenameFlags};

use super::place::PathArgument;
use crate::linux::broker::call::Call;

/// Besides `open` and `openat`, which are held only with some flags.
pub const HELD_CALLS: &[c_long] = &[
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    libc::SYS_fchmodat2,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_fremovexattr,
    libc::SYS_fsetxattr,
    libc::SYS_linkat,
    libc::SYS_lremovexattr,
    libc::SYS_lsetxattr,
    libc::SYS_mkdirat,
    libc::SYS_mknodat,
    libc::SYS_removexattr,
    libc::SYS_renameat,
    libc::SYS_renameat2,
    libc::SYS_setxattr,
    libc::SYS_symlinkat,
    libc::SYS_truncate,
    libc::SYS_unlinkat,
    libc::SYS_utimensat,
];

/// The ones that only x86-64 still has.
#[rustfmt::skip]
pub const HELD_OLD_CALLS: &[c_long] = cfg_select! {
    target_arch = "x86_64" => { &[
        libc::SYS_chmod, libc::SYS_chown, libc::SYS_creat, libc::SYS_futimesat, libc::SYS_lchown, libc::SYS_link,
        libc::SYS_mkdir, libc::SYS_mknod, libc::SYS_rename, libc::SYS_rmdir, libc::SYS_symlink, libc::SYS_unlink,
        libc::SYS_utime, libc::SYS_utimes,
    ] }
    _ => { &[] }
};

pub enum Request {
    Open {
        path: PathArgument,
        flags: OFlags,
        mode: u32,
    },
    MakeDirectory {
        path: PathArgument,
        mode: u32,
    },
    MakeNode {
        path: PathArgument,
        mode: u32,
    },
    /// `target` is the place of the link's text among the arguments.
    Symlink {
        target: usize,
        path: PathArgument,
    },
    Link {
        source: PathArgument,
        path: PathArgument,
        flags: AtFlags,
    },
    Remove {
        path: PathArgument,
        flags: AtFlags,
    },
    Rename {
        source: PathArgument,
        path: PathArgument,
        flags: RenameFlags,
    },
    Truncate {
        path: PathArgument,
        length: u64,
    },
    /// Landlock covers none of these.
    SetAttribute {
        subject: Subject,
        attribute: Attribute,
    },
}

pub enum Subject {
    Path(PathArgument, AtFlags),
    Descriptor(i32),
}

/// Where one holds a `usize`, that is the place of an argument.
pub enum Attribute {
    Mode(u32),
    Owner(u32, u32),
    /// With how many nanoseconds a unit of each time's second field is, or 0 if there is no such field.
    Times(usize, i64),
    Extended {
        name: usize,
        has_value: bool,
    },
}

impl Request {
    pub fn of(call: &Call<'_>) -> Option<Self> {
        let number = |index| call.argument(index).cast_unsigned();
        let at = |index| PathArgument(call.argument(index), index + 1);
        let here = |index| PathArgument(libc::AT_FDCWD, index);
        let at_flags = |index| AtFlags::from_bits_retain(number(index));
        let set = |subject, attribute| Self::SetAttribute { subject, attribute };
        let (none, no_follow) = (AtFlags::empty(), AtFlags::SYMLINK_NOFOLLOW);
        let descriptor = Subject::Descriptor(call.argument(0));
        let or_descriptor = |flags| match call.wide_argument(1) {
            0 => Subject::Descriptor(call.argument(0)),
            _ => Subject::Path(at(0), flags),
        };
        let extended = |has_value| Attribute::Extended { name: 1, has_value };
        let open =
            |path, flags, mode| Self::Open { path, flags: OFlags::from_bits_retain(flags), mode };
        Some(match call.number() {
            libc::SYS_openat => open(at(0), number(2), number(3)),
            libc::SYS_mkdirat => Self::MakeDirectory { path: at(0), mode: number(2) },
            libc::SYS_mknodat => Self::MakeNode { path: at(0), mode: number(2) },
            libc::SYS_symlinkat => Self::Symlink { target: 0, path: at(1) },
            libc::SYS_linkat => Self::Link { source: at(0), path: at(2), flags: at_flags(4) },
            libc::SYS_unlinkat => Self::Remove { path: at(0), flags: at_flags(2) },
            libc::SYS_renameat => {
                Self::Rename { source: at(0), path: at(2), flags: RenameFlags::empty() }
            }
            libc::SYS_renameat2 => Self::Rename {
                source: at(0),
                path: at(2),
                flags: RenameFlags::from_bits_retain(number(4)),
            },
            libc::SYS_truncate => Self::Truncate { path: here(0), length: call.wide_argument(1) },
            libc::SYS_fchmod => set(descriptor, Attribute::Mode(number(1))),
            libc::SYS_fchmodat => set(Subject::Path(at(0), none), Attribute::Mode(number(2))),
            libc::SYS_fchmodat2 => {
                set(Subject::Path(at(0), at_flags(3)), Attribute::Mode(number(2)))
            }
            libc::SYS_fchown => set(descriptor, Attribute::Owner(number(1), number(2))),
            libc::SYS_fchownat => {
                set(Subject::Path(at(0), at_flags(4)), Attribute::Owner(number(2), number(3)))
            }
            libc::SYS_utimensat => set(or_descriptor(at_flags(3)), Attribute::Times(2, 1)),
            libc::SYS_setxattr => set(Subject::Path(here(0), none), extended(true)),
            libc::SYS_lsetxattr => set(Subject::Path(here(0), no_follow), extended(true)),
            libc::SYS_fsetxattr => set(descriptor, extended(true)),
            libc::SYS_removexattr => set(Subject::Path(here(0), none), extended(false)),
            libc::SYS_lremovexattr => set(Subject::Path(here(0), no_follow), extended(false)),
            libc::SYS_fremovexattr => set(descriptor, extended(false)),
            #[cfg(target_arch = "x86_64")]
            older => match older {
                libc::SYS_open => open(here(0), number(1), number(2)),
                libc::SYS_creat => open(
                    here(0),
                    (OFlags::CREATE | OFlags::WRONLY | OFlags::TRUNC).bits(),
                    number(1),
                ),
                libc::SYS_mkdir => Self::MakeDirectory { path: here(0), mode: number(1) },
                libc::SYS_mknod => Self::MakeNode { path: here(0), mode: number(1) },
                libc::SYS_symlink => Self::Symlink { target: 0, path: here(1) },
                libc::SYS_link => Self::Link { source: here(0), path: here(1), flags: none },
                libc::SYS_unlink => Self::Remove { path: here(0), flags: none },
                libc::SYS_rmdir => Self::Remove { path: here(0), flags: AtFlags::REMOVEDIR },
                libc::SYS_rename => {
                    Self::Rename { source: here(0), path: here(1), flags: RenameFlags::empty() }
                }
                libc::SYS_chmod => set(Subject::Path(here(0), none), Attribute::Mode(number(1))),
                libc::SYS_chown => {
                    set(Subject::Path(here(0), none), Attribute::Owner(number(1), number(2)))
                }
                libc::SYS_lchown => {
                    set(Subject::Path(here(0), no_follow), Attribute::Owner(number(1), number(2)))
                }
                libc::SYS_utime => set(Subject::Path(here(0), none), Attribute::Times(1, 0)),
                libc::SYS_utimes => set(Subject::Path(here(0), none), Attribute::Times(1, 1000)),
                libc::SYS_futimesat => set(or_descriptor(none), Attribute::Times(2, 1000)),
                _ => return None,
            },
            #[cfg(not(target_arch = "x86_64"))]
            _ => return None,
        })
    }
}
