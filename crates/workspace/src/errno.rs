//! Errors as Linux numbers and words them, which is what guests get on every system.

use std::io;

use crate::Errno;

macro_rules! errors {
    ($($name:ident $number:literal $kind:ident $text:literal)*) => {
        const ERRORS: &[(Errno, i32, &str)] = &[$((Errno::$name, $number, $text)),*];

        #[cfg(windows)]
        impl Errno {
            $(pub const $name: Self = Self { number: $number, kind: io::ErrorKind::$kind, text: $text };)*
        }
    };
}

errors! {
    PERM 1 PermissionDenied "Operation not permitted"
    NOENT 2 NotFound "No such file or directory"
    SRCH 3 Other "No such process"
    INTR 4 Interrupted "Interrupted system call"
    IO 5 Other "Input/output error"
    NXIO 6 Other "No such device or address"
    NOEXEC 8 Other "Exec format error"
    BADF 9 Other "Bad file descriptor"
    CHILD 10 Other "No child processes"
    AGAIN 11 WouldBlock "Resource temporarily unavailable"
    NOMEM 12 OutOfMemory "Cannot allocate memory"
    ACCESS 13 PermissionDenied "Permission denied"
    BUSY 16 ResourceBusy "Device or resource busy"
    EXIST 17 AlreadyExists "File exists"
    XDEV 18 CrossesDevices "Invalid cross-device link"
    NOTDIR 20 NotADirectory "Not a directory"
    ISDIR 21 IsADirectory "Is a directory"
    INVAL 22 InvalidInput "Invalid argument"
    NFILE 23 Other "Too many open files in system"
    MFILE 24 Other "Too many open files"
    TXTBSY 26 ExecutableFileBusy "Text file busy"
    FBIG 27 FileTooLarge "File too large"
    NOSPC 28 StorageFull "No space left on device"
    SPIPE 29 NotSeekable "Illegal seek"
    ROFS 30 ReadOnlyFilesystem "Read-only file system"
    MLINK 31 TooManyLinks "Too many links"
    PIPE 32 BrokenPipe "Broken pipe"
    NAMETOOLONG 36 InvalidFilename "File name too long"
    NOSYS 38 Unsupported "Function not implemented"
    NOTEMPTY 39 DirectoryNotEmpty "Directory not empty"
    LOOP 40 Other "Too many levels of symbolic links"
    OVERFLOW 75 Other "Value too large for defined data type"
    NOTSUP 95 Unsupported "Operation not supported"
    DQUOT 122 QuotaExceeded "Disk quota exceeded"
    CANCELED 125 Other "Operation canceled"
}

fn look_up(errno: Errno) -> Option<&'static (Errno, i32, &'static str)> {
    ERRORS.iter().find(|(known, ..)| *known == errno)
}

/// The number that Linux has for it.
pub fn error_number(errno: Errno) -> i32 {
    look_up(errno).map_or(errno.raw_os_error(), |(_, number, _)| *number)
}

/// An error as C programs word it.
pub fn reason(error: &io::Error) -> String {
    match error.raw_os_error().and_then(|_| look_up(Errno::from_io_error(error)?)) {
        Some((.., text)) => (*text).to_owned(),
        None => error.to_string().split(" (os error").next().unwrap_or_default().to_owned(),
    }
}
