//! Turns the system's errors into the ones that callers get.

use std::io;

use runward_protocol::{Error, ErrorKind, PathProblem, Result};

use crate::Errno;

pub trait AtPath<T> {
    /// Names the path that the failure is about.
    fn at(self, path: &str) -> Result<T>;
}

impl<T, E: Into<io::Error>> AtPath<T> for Result<T, E> {
    fn at(self, path: &str) -> Result<T> {
        self.map_err(|error| describe(&error.into(), path))
    }
}

fn describe(error: &io::Error, path: &str) -> Error {
    let new =
        |kind, problem: &str, advice: &str| Error::new(kind, format!("{path}: {problem}"), advice);
    let wrong_kind = |problem, text| {
        let mut error = bad_path(path, text);
        error.path_problem = Some(problem);
        error
    };
    match Errno::from_io_error(error) {
        Some(Errno::XDEV) => new(
            ErrorKind::PathOutsideWorkspace,
            "leads outside the workspace, and outside what the session may reach",
            "Give a path in the workspace, in /tmp, or in the session's own home as `~/…`. The owner can open others with `runward allow --read PATH`.",
        ),
        Some(Errno::ROFS) => new(
            ErrorKind::Forbidden,
            "is protected against changes",
            "Ask the workspace's owner to make this change.",
        ),
        Some(Errno::ACCESS | Errno::PERM) => new(
            ErrorKind::Forbidden,
            "permission denied",
            "Check the permissions of the file and its directory. The owner may have hidden it (`sandbox.hide`).",
        ),
        Some(Errno::NOENT) => new(
            ErrorKind::NotFound,
            "no such file or directory",
            "Paths are relative to the workspace. `list_files` shows what is there.",
        ),
        Some(Errno::EXIST) => changed_meanwhile(path),
        Some(Errno::ISDIR) => wrong_kind(PathProblem::IsADirectory, "is a directory"),
        Some(Errno::NOTDIR) => {
            wrong_kind(PathProblem::NotADirectory, "treats a file as a directory")
        }
        Some(Errno::NOTEMPTY) => bad_path(path, "is a directory that is not empty"),
        Some(Errno::LOOP) => bad_path(path, "goes through too many links"),
        Some(Errno::NAMETOOLONG) => bad_path(path, "is too long"),
        Some(Errno::BUSY) if cfg!(windows) => new(
            ErrorKind::EditConflict,
            "is in use by another program",
            "Stop the program that has it open, then try again.",
        ),
        Some(Errno::INVAL | Errno::BUSY) => bad_path(path, "cannot be used for this"),
        _ => new(
            ErrorKind::StorageUnavailable,
            &error.to_string(),
            "Check the workspace's disk and its free space, then try again.",
        ),
    }
}

pub(crate) fn read_only(path: &str) -> Error {
    let suggestion = "If it is meant to change, make it writable first: `chmod u+w`.";
    Error::new(ErrorKind::Forbidden, format!("{path}: is a read-only file"), suggestion)
}

pub(crate) fn bad_path(path: &str, problem: &str) -> Error {
    Error::invalid("path", format!("{path} {problem}"))
}

pub(crate) fn conflict(message: impl Into<String>, suggestion: &str) -> Error {
    Error::new(ErrorKind::EditConflict, message, suggestion)
}

pub(crate) fn changed_meanwhile(path: &str) -> Error {
    conflict(
        format!("{path}: changed while this call ran"),
        "Read it again, then repeat the change.",
    )
}
