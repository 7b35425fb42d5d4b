//! Changes a file's mode, owner, times and extended attributes for commands.
//!
//! Landlock covers none of these, so such a call never goes ahead: the broker makes the change, or refuses.

use std::ffi::OsString;
use std::os::fd::OwnedFd;

use rustix::fs::{
    AtFlags, CWD, FileType, Gid, Mode, Timespec, Timestamps, UTIME_NOW, Uid, XattrFlags, chmod,
    chownat, fstat, removexattr, setxattr, utimensat,
};
use rustix::io::{Errno, Result};

use super::Calls;
use super::files::{Effect, Route, Step};
use super::place::Place;
use super::request::{Attribute, Subject};
use crate::linux::broker::call::Call;
use crate::linux::paths::link_to;

const MAX_VALUE_BYTES: u64 = 64 << 10;

impl Calls {
    pub(super) fn set_attribute(
        &self,
        call: &Call<'_>,
        subject: Subject,
        attribute: Attribute,
    ) -> Step<()> {
        let place = match subject {
            Subject::Descriptor(number) => Place::named(call, number, OsString::new(), false)?,
            Subject::Path(path, flags) => {
                let is_empty = call.read_text(path.1)?.is_empty();
                if is_empty && !flags.contains(AtFlags::EMPTY_PATH) {
                    return Err(Errno::NOENT.into());
                }
                Place::of(call, path, !flags.contains(AtFlags::SYMLINK_NOFOLLOW))?
            }
        };
        let object = place.object()?;
        let found = fstat(&object)?;
        // A pipe, a socket, and a file that has no name left, are nobody else's.
        let is_nameless = place.name.is_empty() && (found.st_nlink == 0 || !place.path.has_root());
        match self.route(call, &place, Effect::Itself)? {
            Route::Closed if is_nameless => {}
            // Programs touch `/dev/null`, and set the mode of a terminal that they have made.
            Route::Closed
                if FileType::from_raw_mode(found.st_mode) == FileType::CharacterDevice =>
            {
                return Ok(());
            }
            Route::Closed => return Err(Errno::ACCESS.into()),
            Route::Direct | Route::Broker | Route::Shared(_) => {}
        }
        Ok(apply(call, &object, attribute)?)
    }
}

fn apply(call: &Call<'_>, object: &OwnedFd, attribute: Attribute) -> Result<()> {
    let link = link_to(object);
    match attribute {
        Attribute::Mode(mode) => chmod(link, Mode::from_raw_mode(mode & 0o3777)),
        Attribute::Owner(user, group) => {
            let given = |id: u32| Some(id).filter(|id| *id != u32::MAX);
            chownat(
                object,
                "",
                given(user).map(Uid::from_raw),
                given(group).map(Gid::from_raw),
                AtFlags::EMPTY_PATH,
            )
        }
        Attribute::Times(index, unit) => {
            utimensat(CWD, link, &times(call, index, unit)?, AtFlags::empty())
        }
        Attribute::Extended { name, has_value: false } => removexattr(link, call.read_text(name)?),
        Attribute::Extended { name, has_value: true } => {
            let length = Some(call.wide_argument(name + 2))
                .filter(|it| *it <= MAX_VALUE_BYTES)
                .ok_or(Errno::TOOBIG)?;
            let mut value = vec![0; length as usize];
            call.read(name + 1, &mut value)?;
            let flags = XattrFlags::from_bits_retain(call.argument(name + 3).cast_unsigned());
            setxattr(link, call.read_text(name)?, &value, flags)
        }
    }
}

fn times(call: &Call<'_>, index: usize, unit: i64) -> Result<Timestamps> {
    let mut fields = [[0; 8]; 4];
    let count = if unit == 0 { 2 } else { 4 };
    let time = |tv_sec, fraction: i64| Timespec { tv_sec, tv_nsec: fraction.saturating_mul(unit) };
    let [last_access, last_modification] = if call.wide_argument(index) == 0 {
        [Timespec { tv_sec: 0, tv_nsec: UTIME_NOW }; 2]
    } else {
        call.read(index, fields[..count].as_flattened_mut())?;
        match fields.map(i64::from_ne_bytes) {
            [accessed, modified, ..] if unit == 0 => [time(accessed, 0), time(modified, 0)],
            [one, fraction, other, other_fraction] => {
                [time(one, fraction), time(other, other_fraction)]
            }
        }
    };
    Ok(Timestamps { last_access, last_modification })
}
