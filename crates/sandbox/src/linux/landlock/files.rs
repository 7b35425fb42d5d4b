//! Creates, opens, renames and removes files for commands, where Landlock does not let them do it themselves.
//!
//! Landlock refuses all that the broker would, so a call that is not understood can always go ahead.

use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{
    AtFlags, CWD, FileType, Mode, OFlags, RenameFlags, chmod, fcntl_setfl, fstat, ftruncate,
    linkat, mkdirat, mknodat, openat, renameat_with, symlinkat, unlinkat,
};
use rustix::io::{Errno, Result};

use super::Calls;
use super::place::{PathArgument, Place};
use super::request::Request;
use super::spares::Shape;
use super::zones::Zone;
use crate::Refusal;
use crate::linux::broker::call::{Answer, Call, Status};
use crate::linux::broker::git_config;
use crate::linux::broker::listeners::Destination;
use crate::linux::paths::{is_within, link_to};

/// The flags with which opening a file changes it.
pub const WRITING: OFlags =
    OFlags::WRONLY.union(OFlags::RDWR).union(OFlags::CREATE).union(OFlags::TRUNC);

/// Who makes a change at a place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Route {
    /// The command, which Landlock refuses.
    Closed,
    /// The command, which Landlock allows.
    Direct,
    Broker,
    /// The broker, directly in the shared directory of this index.
    Shared(usize),
}

/// How much a change does to a place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    Itself,
    /// What is below it goes away too.
    Takes,
    /// It may come to have anything below it.
    Brings,
}

/// Why a call ends before its work is done. It is the call's answer.
pub(super) struct Stop(Result<Answer>);
pub(super) type Step<T> = std::result::Result<T, Stop>;

impl From<Errno> for Stop {
    fn from(errno: Errno) -> Self {
        Self(Err(errno))
    }
}

const GO_AHEAD: Stop = Stop(Ok(Answer::GoAhead));

/// A directory that is missing now may have been made by the time that the call went ahead, and Landlock would then
/// give "permission denied" to a parallel `mkdir -p`.
fn unresolved(errno: Errno) -> Stop {
    if errno == Errno::NOENT { errno.into() } else { GO_AHEAD }
}

impl Calls {
    pub(super) fn change_file(&mut self, call: &Call<'_>, request: Request) -> Result<Answer> {
        self.carry_out(call, request).map_or_else(|Stop(answer)| answer, |()| Ok(Answer::Return(0)))
    }

    fn carry_out(&mut self, call: &Call<'_>, request: Request) -> Step<()> {
        match request {
            Request::Open { path, flags, mode } => {
                Err(Stop(Ok(self.open(call, path, flags, mode)?)))
            }
            Request::MakeDirectory { path, mode } => {
                let (place, route) = self.vacancy(call, path, Effect::Itself)?;
                let mode = masked(call, mode) & 0o1777;
                let is_spare = self.place_spare(&place, route, Shape::Directory)?;
                if !is_spare {
                    mkdirat(&place.directory, &place.name, Mode::from_raw_mode(mode))?;
                }
                Ok(self.finish_mode(&place, mode, is_spare)?)
            }
            Request::MakeNode { path, mode } => {
                let (place, route) = self.vacancy(call, path, Effect::Itself)?;
                let kind = match FileType::from_raw_mode(mode) {
                    kind @ (FileType::Fifo | FileType::Socket) => kind,
                    FileType::RegularFile | FileType::Unknown => FileType::RegularFile,
                    _ => return Err(Errno::PERM.into()),
                };
                let mode = masked(call, mode);
                mknodat(&place.directory, &place.name, kind, Mode::from_raw_mode(mode), 0)?;
                self.note_made(&place, route);
                Ok(self.finish_mode(&place, mode, false)?)
            }
            Request::Symlink { target, path } => {
                let (place, route) = self.vacancy(call, path, Effect::Brings)?;
                symlinkat(call.read_text(target)?, &place.directory, &place.name)?;
                self.note_made(&place, route);
                Ok(())
            }
            Request::Link { source, path, flags } => self.link(call, source, path, flags),
            Request::Remove { path, flags } => {
                let place = entry(call, path)?;
                place.stat()?;
                match self.route(call, &place, Effect::Itself)? {
                    Route::Closed | Route::Direct => Err(GO_AHEAD),
                    Route::Broker => Ok(unlinkat(&place.directory, &place.name, flags)?),
                    Route::Shared(index) => Ok(self.shared[index].remove(&place, flags)?),
                }
            }
            Request::Rename { source, path, flags } => self.rename(call, source, path, flags),
            Request::Truncate { path, length } => {
                let place = Place::of(call, path, true).map_err(unresolved)?;
                match self.route(call, &place, Effect::Itself)? {
                    Route::Closed | Route::Direct => Err(GO_AHEAD),
                    _ => Ok(ftruncate(reopen(&place.object()?, OFlags::WRONLY)?, length)?),
                }
            }
            Request::SetAttribute { subject, attribute } => {
                self.set_attribute(call, subject, attribute)
            }
        }
    }

    /// It fails if the place is hidden, or locked against the caller's job.
    pub(super) fn route(&self, call: &Call<'_>, place: &Place, effect: Effect) -> Step<Route> {
        let path = &place.path;
        let is_touched = |other: &Path| {
            is_within(path, other)
                || effect != Effect::Itself
                    && is_within(other, path)
                    && (effect == Effect::Brings || other.symlink_metadata().is_ok())
        };
        match self.zones.at(path) {
            Some(Zone::Write) => Ok(Route::Direct),
            Some(Zone::Brokered)
                if self.zones.hidden().any(|it| is_within(it, path) && is_touched(it)) =>
            {
                Err(Errno::ACCESS.into())
            }
            Some(Zone::Brokered) => {
                let classes: Vec<_> = self
                    .locks
                    .all()
                    .filter(|(it, _)| is_touched(it))
                    .map(|(_, class)| *class)
                    .collect();
                if !classes.is_empty() {
                    let (job, unlocked) = self.overseer.job_of(call).map_err(Stop)?;
                    if !classes.iter().all(|class| unlocked.opens(*class)) {
                        self.overseer.report(job, Refusal::Locked(path.clone()));
                        return Err(Errno::ROFS.into());
                    }
                }
                Ok(Route::Broker)
            }
            Some(Zone::Read | Zone::Hidden) => Ok(Route::Closed),
            None => {
                let mut shared = self.shared.iter().enumerate();
                let found = shared
                    .find_map(|(index, shared)| Some((index, shared, shared.entry_of(path)?)));
                Ok(match found {
                    Some((index, shared, (name, true))) if shared.owns(name) => {
                        Route::Shared(index)
                    }
                    Some((index, shared, (name, true)))
                        if place.stat().is_err() && shared.may_create(name) =>
                    {
                        Route::Shared(index)
                    }
                    Some((_, shared, (name, false))) if shared.owns(name) => Route::Direct,
                    _ => Route::Closed,
                })
            }
        }
    }

    /// A place where the broker is to create something.
    fn vacancy(&self, call: &Call<'_>, path: PathArgument, effect: Effect) -> Step<(Place, Route)> {
        let place = entry(call, path)?;
        if place.stat().is_ok() {
            return Err(Errno::EXIST.into());
        }
        match self.route(call, &place, effect)? {
            Route::Closed | Route::Direct => Err(GO_AHEAD),
            route => Ok((place, route)),
        }
    }

    fn open(
        &mut self,
        call: &Call<'_>,
        path: PathArgument,
        flags: OFlags,
        mode: u32,
    ) -> Step<Answer> {
        let is_exclusive = flags.contains(OFlags::CREATE | OFlags::EXCL);
        let follows = !is_exclusive && !flags.contains(OFlags::NOFOLLOW);
        if flags.contains(OFlags::PATH) {
            return Err(GO_AHEAD);
        }
        let place = Place::of(call, path, follows).map_err(unresolved)?;
        let object = place.object();
        if is_exclusive && object.is_ok() {
            return Err(Errno::EXIST.into());
        }
        let route = match self.zones.at(&place.path) {
            // Landlock lets commands list the directory around it.
            Some(Zone::Hidden) => return Err(Errno::ACCESS.into()),
            Some(Zone::Brokered) if !flags.intersects(WRITING) => Route::Broker,
            _ => self.route(call, &place, Effect::Itself)?,
        };
        let file = match (route, object) {
            (Route::Closed | Route::Direct, _) => return Err(GO_AHEAD),
            (_, Ok(object)) if flags.contains(OFlags::TMPFILE) => {
                let mode = Mode::from_raw_mode(masked(call, mode));
                let file = openat(object, ".", flags | OFlags::CLOEXEC, mode)?;
                rustix::fs::fchmod(&file, mode).map(|()| file)?
            }
            (_, Ok(object)) => {
                let waits = !flags.contains(OFlags::NONBLOCK);
                let is_fifo = FileType::from_raw_mode(fstat(&object)?.st_mode) == FileType::Fifo;
                match reopen(&object, flags) {
                    // Only the kernel can have a reader wait for a writer.
                    _ if is_fifo && !flags.intersects(WRITING) => return Err(GO_AHEAD),
                    Err(Errno::NXIO) if is_fifo && waits => return Ok(Answer::Wait),
                    Err(Errno::AGAIN) if waits => return Ok(Answer::Wait),
                    file => file?,
                }
            }
            (_, Err(Errno::NOENT)) if flags.contains(OFlags::CREATE) => {
                self.create(call, &place, route, flags, mode)?
            }
            (_, Err(errno)) => return Err(errno.into()),
        };
        Ok(call.answer_with(file, flags)?)
    }

    fn create(
        &mut self,
        call: &Call<'_>,
        place: &Place,
        route: Route,
        flags: OFlags,
        mode: u32,
    ) -> Step<OwnedFd> {
        let mode = Mode::from_raw_mode(masked(call, mode));
        let is_spare =
            place.name == place.bare_name() && self.place_spare(place, route, Shape::File)?;
        let flags = flags | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let flags =
            if is_spare { flags - OFlags::CREATE - OFlags::EXCL } else { flags | OFlags::EXCL };
        let file = match openat(&place.directory, &place.name, flags, mode) {
            // Somebody outside was quicker.
            Err(Errno::EXIST) => return Err(Stop(Ok(Answer::NotYet))),
            file => file?,
        };
        if is_spare || mode.bits() & self.umask != 0 {
            rustix::fs::fchmod(&file, mode)?;
        }
        if !is_spare {
            self.note_made(place, route);
        }
        Ok(file)
    }

    /// Says whether a spare has been put there. Without one, a file can still be written through the broker.
    fn place_spare(&mut self, place: &Place, route: Route, shape: Shape) -> Result<bool> {
        let name = place.bare_name();
        let is_beside_hidden = |parent| self.zones.hidden().any(|hidden| is_within(hidden, parent));
        match (route, &mut self.workspace_spares) {
            (Route::Shared(index), _) => match self.shared[index].place_spare(shape, name) {
                Err(Errno::NOSPC) if shape == Shape::File => Ok(false),
                placed => placed.map(|()| true),
            },
            (_, Some(spares)) if place.path.parent().is_some_and(is_beside_hidden) => {
                Ok(spares.place(shape, &place.directory, name).is_ok())
            }
            _ => Ok(false),
        }
    }

    fn finish_mode(&self, place: &Place, mode: u32, is_spare: bool) -> Result<()> {
        if is_spare || mode & self.umask != 0 {
            let object = place.object()?;
            // A directory takes the set-group-id bit from the one that it is made in.
            let inherited = fstat(&object)?.st_mode & libc::S_ISGID;
            chmod(link_to(&object), Mode::from_raw_mode(mode | inherited))?;
        }
        Ok(())
    }

    fn note_made(&mut self, place: &Place, route: Route) {
        if let Route::Shared(index) = route {
            self.shared[index].adopt(place.bare_name());
        }
    }

    fn link(
        &mut self,
        call: &Call<'_>,
        source: PathArgument,
        path: PathArgument,
        flags: AtFlags,
    ) -> Step<()> {
        let from =
            Place::of(call, source, flags.contains(AtFlags::SYMLINK_FOLLOW)).map_err(unresolved)?;
        let (object, to) = (from.object()?, entry(call, path)?);
        if to.stat().is_ok() {
            return Err(Errno::EXIST.into());
        }
        // As if it were on another file system, so that callers fall back to a copy.
        let is_locked = self.locks.all().any(|(locked, _)| is_within(&from.path, locked));
        let source_route =
            if is_locked { Route::Closed } else { self.route(call, &from, Effect::Itself)? };
        match (source_route, self.route(call, &to, Effect::Brings)?) {
            (_, Route::Closed) | (Route::Direct, Route::Direct) => Err(GO_AHEAD),
            (Route::Closed, _) => Err(Errno::XDEV.into()),
            (source_route, route) if crosses(source_route, route) => Err(Errno::XDEV.into()),
            (_, route) => {
                linkat(CWD, link_to(&object), &to.directory, &to.name, AtFlags::SYMLINK_FOLLOW)?;
                self.note_made(&to, route);
                Ok(())
            }
        }
    }

    fn rename(
        &mut self,
        call: &Call<'_>,
        source: PathArgument,
        path: PathArgument,
        flags: RenameFlags,
    ) -> Step<()> {
        let (from, to) = (entry(call, source)?, entry(call, path)?);
        let found = from.stat()?;
        if git_config::is_save(&from.path, &to.path)
            && self.locks.is_git_config(&to.path)
            && let Some(answer) = git_config::save(&self.overseer, call, &to.path)
        {
            return Err(Stop(answer));
        }
        let is_exchange = flags.contains(RenameFlags::EXCHANGE);
        let source_route =
            self.route(call, &from, if is_exchange { Effect::Brings } else { Effect::Takes })?;
        match (source_route, self.route(call, &to, Effect::Brings)?) {
            (Route::Closed, _) | (_, Route::Closed) | (Route::Direct, Route::Direct) => {
                return Err(GO_AHEAD);
            }
            (source_route, route) if crosses(source_route, route) => return Err(Errno::XDEV.into()),
            _ if flags.contains(RenameFlags::WHITEOUT) => return Err(Errno::PERM.into()),
            (Route::Shared(index), _) => {
                let is_file = |mode| FileType::from_raw_mode(mode).is_file();
                let replaces =
                    |it: rustix::fs::Stat| is_file(it.st_mode) && it.st_ino != found.st_ino;
                if flags.is_empty() && is_file(found.st_mode) && to.stat().is_ok_and(replaces) {
                    self.shared[index].remove(&to, AtFlags::empty())?;
                }
            }
            _ => {}
        }
        // In a shared directory, another program may have taken the name by now.
        let is_new_entry =
            matches!(source_route, Route::Shared(_)) && to.stat().is_err() && !is_exchange;
        let flags = if is_new_entry { RenameFlags::NOREPLACE } else { flags };
        renameat_with(&from.directory, &from.name, &to.directory, &to.name, flags)?;
        if let Route::Shared(index) = source_route {
            self.shared[index].forget(from.bare_name());
            [&to]
                .into_iter()
                .chain(is_exchange.then_some(&from))
                .for_each(|it| self.note_made(it, source_route));
        }
        Ok(())
    }

    /// `None` unless the socket's name is to be directly in a shared directory.
    pub(super) fn bind(&mut self, call: &Call<'_>) -> Option<Result<Answer>> {
        let Destination::Path(path) = Destination::of(call).ok()? else { return None };
        let place = Place::named(call, libc::AT_FDCWD, path.into(), false).ok()?;
        let route = self
            .route(call, &place, Effect::Itself)
            .ok()
            .filter(|it| matches!(it, Route::Shared(_)))?;
        let bound =
            self.sockets.bind_for(call, &place.path).inspect(|()| self.note_made(&place, route));
        Some(bound.map(|()| Answer::Return(0)))
    }
}

/// A rule goes where its inode goes. So an entry of a shared directory keeps to it, as if that were a file system.
fn crosses(one: Route, other: Route) -> bool {
    one != other && [one, other].iter().any(|route| matches!(route, Route::Shared(_)))
}

/// A name in a directory, for a call that does not follow a link there.
fn entry(call: &Call<'_>, path: PathArgument) -> Step<Place> {
    let place = Place::of(call, path, false).map_err(unresolved)?;
    if place.name.is_empty() { Err(GO_AHEAD) } else { Ok(place) }
}

/// It never waits, so that one caller cannot hold up the others.
fn reopen(object: &OwnedFd, flags: OFlags) -> Result<OwnedFd> {
    let plain = flags - OFlags::NOFOLLOW - OFlags::EXCL;
    let file = openat(
        CWD,
        link_to(object),
        plain | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC,
        Mode::empty(),
    )?;
    fcntl_setfl(&file, flags).map(|()| file)
}

/// `mode` less the caller's umask.
fn masked(call: &Call<'_>, mode: u32) -> u32 {
    let umask =
        Status::of(call.thread()).and_then(|status| status.number("Umask", 8)).unwrap_or(0o077);
    mode & 0o3777 & !umask.cast_unsigned()
}
