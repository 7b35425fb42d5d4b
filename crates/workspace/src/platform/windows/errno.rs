//! POSIX errors, which Windows has only for sockets. The constants are in [`crate::errno`].

use std::{fmt, io};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Errno {
    pub(crate) number: i32,
    pub(crate) kind: io::ErrorKind,
    pub(crate) text: &'static str,
}

/// An error with words of its own.
#[derive(Debug)]
struct Explained(Errno, String);

impl Errno {
    pub fn from_io_error(error: &io::Error) -> Option<Self> {
        match error.raw_os_error() {
            Some(code) => Self::from_win32(code),
            None => error.get_ref()?.downcast_ref().map(|Explained(errno, _)| *errno),
        }
    }

    /// The number on Linux.
    pub const fn raw_os_error(self) -> i32 {
        self.number
    }

    pub fn kind(self) -> io::ErrorKind {
        self.kind
    }

    pub(super) fn because(self, text: String) -> io::Error {
        io::Error::new(self.kind, Explained(self, text))
    }

    fn from_win32(code: i32) -> Option<Self> {
        Some(match code {
            // ERROR_INVALID_FUNCTION, which is what reading a directory gives
            1 => Self::ISDIR,
            // ERROR_FILE_NOT_FOUND, ERROR_PATH_NOT_FOUND, ERROR_DELETE_PENDING
            2 | 3 | 303 => Self::NOENT,
            // ERROR_TOO_MANY_OPEN_FILES
            4 => Self::MFILE,
            // ERROR_ACCESS_DENIED, ERROR_WRITE_PROTECT, ERROR_CANT_ACCESS_FILE
            5 | 19 | 1920 => Self::ACCESS,
            // ERROR_INVALID_HANDLE
            6 => Self::BADF,
            // ERROR_NOT_ENOUGH_MEMORY, ERROR_OUTOFMEMORY
            8 | 14 => Self::NOMEM,
            // ERROR_NOT_SAME_DEVICE
            17 => Self::XDEV,
            // ERROR_SHARING_VIOLATION, ERROR_LOCK_VIOLATION, ERROR_USER_MAPPED_FILE
            32 | 33 | 1224 => Self::BUSY,
            // ERROR_HANDLE_DISK_FULL, ERROR_DISK_FULL
            39 | 112 => Self::NOSPC,
            // ERROR_NOT_SUPPORTED
            50 => Self::NOTSUP,
            // ERROR_FILE_EXISTS, ERROR_ALREADY_EXISTS
            80 | 183 => Self::EXIST,
            // ERROR_INVALID_PARAMETER, ERROR_INVALID_NAME, ERROR_NEGATIVE_SEEK, ERROR_NOT_A_REPARSE_POINT
            87 | 123 | 131 | 4390 => Self::INVAL,
            // ERROR_BROKEN_PIPE, ERROR_NO_DATA, ERROR_PIPE_NOT_CONNECTED
            109 | 232 | 233 => Self::PIPE,
            // ERROR_DIR_NOT_EMPTY
            145 => Self::NOTEMPTY,
            // ERROR_FILENAME_EXCED_RANGE
            206 => Self::NAMETOOLONG,
            // ERROR_FILE_TOO_LARGE
            223 => Self::FBIG,
            // ERROR_DIRECTORY
            267 => Self::NOTDIR,
            // ERROR_TOO_MANY_LINKS
            1142 => Self::MLINK,
            // ERROR_DISK_QUOTA_EXCEEDED
            1295 => Self::DQUOT,
            // ERROR_PRIVILEGE_NOT_HELD
            1314 => Self::PERM,
            _ => return None,
        })
    }
}

impl From<Errno> for io::Error {
    fn from(errno: Errno) -> Self {
        errno.because(errno.text.into())
    }
}

impl fmt::Display for Explained {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.1)
    }
}

impl std::error::Error for Explained {}
