//! Redirections, and taking back what they did to a file when their command is refused.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use runward_os::nameless_file;
use runward_workspace::{OpenOptions, guest_text};

use crate::flow::{Flow, Outcome, succeeds};
use crate::platform;
use crate::shell::Shell;
use crate::stream::Stream;
use crate::syntax::{Access, Descriptor, Redirect, Source, Word};
use crate::{Bytes, digits, lossy, number, reason};

const MAX_BACKUP_BYTES: u64 = 64 << 20;
const NOT_FOUND: i32 = 127;

/// A file as it was before it was opened for writing.
pub struct Backup {
    path: PathBuf,
    before: Before,
}

enum Before {
    Absent,
    Length(u64),
    Content(File),
    TooLarge,
}

impl Shell {
    /// A path that names one of the shell's own streams.
    pub fn device(&self, name: &[u8]) -> Option<Stream> {
        let descriptor = match name.strip_prefix(b"/dev/")? {
            b"null" => return Some(Stream::Null),
            b"zero" => return Some(Stream::Zero),
            b"urandom" | b"random" => return Some(Stream::Random),
            b"stdin" => 0,
            b"stdout" => 1,
            b"stderr" => 2,
            other => number(other.strip_prefix(b"fd/")?)?,
        };
        self.descriptors.get(&descriptor).cloned()
    }

    pub fn open(&self, name: &[u8], access: Access) -> io::Result<Stream> {
        if let Some(stream) = self.device(name) {
            return Ok(stream);
        }
        let path = self.path(name);
        if access == Access::Write
            && self.option("noclobber")
            && self
                .root
                .metadata(&path)
                .or_else(|_| self.root.symlink_metadata(&path))
                .is_ok_and(|found| found.is_file() || found.is_symlink())
        {
            return Err(io::Error::other("cannot overwrite existing file"));
        }
        let options = OpenOptions {
            read: matches!(access, Access::Read | Access::Update),
            write: access != Access::Read,
            create: access != Access::Read,
            append: access == Access::Append,
            truncate: matches!(access, Access::Write | Access::Clobber),
            ..OpenOptions::default()
        };
        platform::open(&self.root, &path, &options)
            .map(Stream::from)
            .inspect_err(|error| self.explain_path(name, error))
    }

    /// Adds a note where the reason is one that a host does not have.
    pub fn explain_path(&self, name: &[u8], error: &io::Error) {
        let Some(top) = ["/tmp", "/dev", "/etc", "/proc", "/usr"]
            .into_iter()
            .find(|top| Path::new(&*lossy(name)).starts_with(top))
        else {
            return;
        };
        if error.kind() == io::ErrorKind::NotFound && self.root.metadata(top).is_err() {
            self.notes
                .add(&format!("In the embedded shell the workspace is /, and it has no {top}."));
        }
    }

    pub fn back_up(&self, name: &[u8], appends: bool) -> Option<Backup> {
        let path = self.device(name).is_none().then(|| self.path(name))?;
        let before = match self.root.metadata(&path) {
            Err(_) => Before::Absent,
            Ok(found) if !found.is_file() => return None,
            Ok(found) if appends || found.len() == 0 => Before::Length(found.len()),
            Ok(found) if found.len() > MAX_BACKUP_BYTES => Before::TooLarge,
            Ok(_) => {
                let (file, mut copy) = (
                    self.root.open_file(&path, &OpenOptions::default()).ok()?,
                    nameless_file().ok()?,
                );
                io::copy(&mut file.take(MAX_BACKUP_BYTES), &mut copy)
                    .and_then(|_| copy.rewind())
                    .ok()?;
                Before::Content(copy)
            }
        };
        Some(Backup { path, before })
    }

    pub fn restore(&self, Backup { path, before }: Backup) {
        let open = |truncate| {
            self.root
                .open_file(&path, &OpenOptions { write: true, truncate, ..OpenOptions::default() })
        };
        let restored = match before {
            Before::Absent => {
                self.root.canonicalize(&path).map_or(Ok(()), |made| self.root.remove_file(made))
            }
            Before::Length(length) => open(false).and_then(|file| file.set_len(length)),
            Before::Content(mut copy) => {
                open(true).and_then(|mut file| io::copy(&mut copy, &mut file).map(drop))
            }
            Before::TooLarge => Err(io::Error::other("it was larger than 64 MiB")),
        };
        if let Err(error) = restored {
            self.notes.add(&format!(
                "{} could not be put back: {}.",
                guest_text(&path),
                reason(&error)
            ));
        }
    }

    /// `None` if a redirection failed, and the command did not run. With `lasting`, the descriptors stay as they are set.
    pub fn redirected(
        &mut self,
        redirects: &[Redirect],
        lasting: bool,
        run: impl FnOnce(&mut Self) -> Outcome,
    ) -> Outcome<Option<i32>> {
        if redirects.is_empty() {
            return run(self).map(Some);
        }
        if !lasting {
            self.saved_descriptors.push(Default::default());
        }
        let mut backups = Vec::new();
        let applied = redirects.iter().try_fold(true, |fine, redirect| {
            Ok(fine && self.redirect(redirect, lasting, &mut backups)?)
        });
        let outcome = applied.and_then(|fine| {
            fine.then(|| run(self)).map(|outcome| self.exit_here(outcome)).transpose()
        });
        let outcome = self.processes.check_refusal().and(outcome);
        if !lasting {
            self.undo_redirections();
        }
        for backup in backups.into_iter().rev() {
            // A host might have had the missing command, so a file is not left emptied for nothing.
            let is_emptied = || {
                matches!(backup.before, Before::Content(_))
                    && self.root.metadata(&backup.path).is_ok_and(|now| now.len() == 0)
            };
            if outcome == Err(Flow::Refused) || (outcome == Ok(Some(NOT_FOUND)) && is_emptied()) {
                self.restore(backup);
            }
        }
        outcome
    }

    /// Those of the innermost command that has any.
    pub(super) fn undo_redirections(&mut self) {
        self.descriptors.extend(self.saved_descriptors.pop().unwrap_or_default());
        self.descriptors.retain(|_, stream| !matches!(stream, Stream::Closed));
    }

    fn redirect(
        &mut self,
        Redirect { descriptor, source }: &Redirect,
        lasting: bool,
        backups: &mut Vec<Backup>,
    ) -> Outcome<bool> {
        let mut both = matches!(descriptor, Descriptor::Both);
        let stream = match source {
            Source::HereString(word) => self
                .assigned_text(word)
                .and_then(|text| self.obtain(platform::holding(&[&text[..], b"\n"].concat())))
                .map(Some)?,
            Source::HereDocument(body) => {
                let text = self.document_text(body.get().map_or(&[], Vec::as_slice))?;
                Some(self.obtain(platform::holding(&text))?)
            }
            Source::File(access, word) => {
                self.check_directory(false)?;
                let name = self.only_field(word)?;
                self.refuse_climbing(name.as_slice())?;
                if name.as_ref().is_some_and(|name| {
                    name.starts_with(b"/dev/tcp/") || name.starts_with(b"/dev/udp/")
                }) {
                    return Err(self.refuse("network connections"));
                }
                name.and_then(|name| self.open_target(&name, *access, backups))
            }
            Source::Duplicate(word) => match self.only_field(word)? {
                None => None,
                Some(name) if name == b"-" => Some(Stream::Closed),
                Some(name) => match number(&name).filter(|_| name.iter().all(u8::is_ascii_digit)) {
                    Some(original) if matches!(descriptor, Descriptor::Number(same) if *same == original) =>
                    {
                        return Ok(true);
                    }
                    Some(original) => self.descriptors.get(&original).cloned().or_else(|| {
                        self.complain(format_args!("{original}: Bad file descriptor"));
                        None
                    }),
                    None if matches!(descriptor, Descriptor::Number(1))
                        && !name.ends_with(b"-") =>
                    {
                        both = true;
                        self.open_target(&name, Access::Write, backups)
                    }
                    None => {
                        return Err(
                            self.refuse(format_args!("the redirection `&{}`", lossy(&name)))
                        );
                    }
                },
            },
        };
        let Some(stream) = stream else { return Ok(false) };
        let first = match descriptor {
            Descriptor::Number(number) => *number,
            Descriptor::Both => 1,
            Descriptor::Variable(name) if name.contains('[') => {
                return Err(self.refuse("`{name[…]}` in a redirection"));
            }
            Descriptor::Variable(name) if matches!(stream, Stream::Closed) => {
                let Some(open) = self.variables.text(name).and_then(number) else {
                    return self.fail(1, format_args!("{name}: ambiguous redirect")).map(|_| false);
                };
                open
            }
            Descriptor::Variable(name) => {
                let free = (10..)
                    .find(|number| !self.descriptors.contains_key(number))
                    .unwrap_or_default();
                // Such a descriptor stays open after its command.
                let is_set = succeeds(self.set(name, digits(free)))?;
                self.descriptors.extend(is_set.then_some((free, stream)));
                return Ok(is_set);
            }
        };
        for number in std::iter::once(first).chain(both.then_some(2)) {
            let old = match stream {
                Stream::Closed => self.descriptors.remove(&number),
                _ => self.descriptors.insert(number, stream.clone()),
            };
            if let Some(saved) = self.saved_descriptors.last_mut().filter(|_| !lasting) {
                saved.entry(number).or_insert(old.unwrap_or(Stream::Closed));
            }
        }
        Ok(true)
    }

    fn only_field(&mut self, word: &Word) -> Outcome<Option<Bytes>> {
        let only = <[Bytes; 1]>::try_from(self.fields(word)?)
            .inspect_err(|_| self.complain("ambiguous redirect"));
        Ok(only.ok().map(|[name]| name))
    }

    fn open_target(
        &self,
        name: &[u8],
        access: Access,
        backups: &mut Vec<Backup>,
    ) -> Option<Stream> {
        let backup = (access != Access::Read)
            .then(|| self.back_up(name, access == Access::Append))
            .flatten();
        let stream = self
            .open(name, access)
            .inspect_err(|error| self.complain(format_args!("{}: {}", lossy(name), reason(error))));
        stream.ok().inspect(|_| backups.extend(backup))
    }
}
