//! Finding programs. The runtime's own count as lying in the system's directories, and any other in the workspace.

use std::io::Read;

use runward_workspace::MetadataExt;

use crate::flow::Outcome;
use crate::platform::HAS_MODES;
use crate::shell::{Builtin, Shell};
use crate::syntax::Access;
use crate::{Bytes, builtins, commands, lossy};

/// Builtins that a host also has as programs.
const ALSO_PROGRAMS: [&str; 8] = ["[", "echo", "false", "kill", "printf", "pwd", "test", "true"];

pub enum Program {
    Own { run: Builtin, needs_process: bool, path: Bytes },
    File(Bytes),
}

impl Program {
    pub fn path(&self) -> &Bytes {
        let (Self::Own { path, .. } | Self::File(path)) = self;
        path
    }
}

pub fn is_system_directory(directory: &str) -> bool {
    matches!(directory.trim_end_matches('/'), "/bin" | "/usr/bin")
}

fn own_program(directory: &str, name: &str) -> Option<Program> {
    let builtin = || builtins::find(name).filter(|_| ALSO_PROGRAMS.contains(&name)).zip(Some(true));
    let (run, needs_process) = commands::find(name).or_else(builtin)?;
    Some(Program::Own {
        run,
        needs_process,
        path: format!("{}/{name}", directory.trim_end_matches('/')).into(),
    })
}

impl Shell {
    /// Where `PATH` says to look for `name`.
    fn candidates(&self, name: &[u8]) -> impl Iterator<Item = (&[u8], Bytes)> {
        let directories =
            self.variables.text("PATH").unwrap_or_default().split(|byte| *byte == b':');
        directories.map(move |directory| match directory {
            [] => (directory, [b"./", name].concat()),
            [.., b'/'] => (directory, [directory, name].concat()),
            _ => (directory, [directory, b"/", name].concat()),
        })
    }

    /// In the order of `PATH`. A name with a slash is a file even if there is none, so that running it says why.
    pub fn programs(&self, name: &[u8]) -> impl Iterator<Item = Program> {
        let named = lossy(name).rsplit_once('/').map(|(directory, short)| {
            let is_own = (is_system_directory(directory) || directory == "/usr/local/bin")
                && !self.is_program(name);
            own_program(directory, short).filter(|_| is_own).unwrap_or(Program::File(name.into()))
        });
        let searched = self.candidates(name).filter(|_| !name.contains(&b'/')).filter_map(
            |(directory, path)| match lossy(directory) {
                _ if self.is_program(&path) => Some(Program::File(path)),
                directory if is_system_directory(&directory) => {
                    own_program(&directory, &lossy(name))
                }
                _ => None,
            },
        );
        named.into_iter().chain(searched)
    }

    /// Where the program was found first under this `PATH`.
    pub fn hashed_path(&self, name: &[u8]) -> Option<&Bytes> {
        let (path, then) = self.script.hashed.get(name).filter(|_| self.option("hashall"))?;
        (then == self.variables.text("PATH").unwrap_or_default()).then_some(path)
    }

    /// Bash would run the program that it found first, until `hash -r`.
    pub fn remember(&mut self, name: &[u8], found: Option<&Program>) -> Outcome<()> {
        let search = self.variables.text("PATH").unwrap_or_default();
        match (self.hashed_path(name), found.map(Program::path)) {
            (Some(path), now) => self.refuse_if(
                now != Some(path),
                format_args!("`{}` after it has moved on `PATH`, without `hash -r`", lossy(name)),
            ),
            (None, now) => {
                let entry = now.map(|path| (name.into(), (path.clone(), search.into())));
                self.script.hashed.extend(entry);
                Ok(())
            }
        }
    }

    /// The first file of this name on `PATH`, whether or not it can be run.
    pub fn file_on_path(&self, name: &[u8]) -> Option<Bytes> {
        let is_file =
            |path: &Bytes| self.root.metadata(self.path(path)).is_ok_and(|found| found.is_file());
        self.candidates(name).map(|(_, path)| path).filter(|_| !name.contains(&b'/')).find(is_file)
    }

    /// Whether a path names one of the runtime's programs, which no file stands for.
    pub(super) fn is_own_program(&self, path: &[u8]) -> bool {
        path.contains(&b'/')
            && matches!(self.programs(path).next(), Some(Program::Own { .. }))
            && self.root.metadata(self.path(path)).is_err()
    }

    /// The paths that would run under this name.
    pub fn locate(&self, name: &[u8]) -> impl Iterator<Item = Bytes> {
        let runs =
            |found: &Program| !matches!(found, Program::File(path) if !self.is_program(path));
        self.programs(name).filter(runs).map(|found| found.path().clone())
    }

    /// Where files have no modes, a program is known by how it starts.
    pub fn is_program(&self, name: &[u8]) -> bool {
        let starts_as_one = || {
            let mut start = Vec::new();
            let file = self.open(name, Access::Read);
            file.and_then(|file| file.take(4).read_to_end(&mut start)).ok();
            start.starts_with(b"#!") || start == b"\0asm"
        };
        self.root.metadata(self.path(name)).is_ok_and(|found| {
            found.is_file() && if HAS_MODES { found.mode() & 0o111 != 0 } else { starts_as_one() }
        })
    }
}
