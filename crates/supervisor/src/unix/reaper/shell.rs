//! Hands a fresh shell its prelude, on a descriptor.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::{AsFd, BorrowedFd, RawFd};
use std::path::Path;

use runward_protocol::Env;
use runward_protocol::limits::MAX_EXEC_STRING_BYTES;

use super::report::REPORT_DESCRIPTOR;
use crate::exit_report::bash::{self, quote};

// The scripts name this number too.
const PRELUDE_DESCRIPTOR: RawFd = 187;
const PRELUDE_PATH: &str = "/dev/fd/187";

pub struct ShellCall {
    prelude: File,
    is_bash: bool,
}

impl ShellCall {
    /// Returns the shell's arguments too.
    pub fn new(
        path: &Path,
        command: &str,
        definitions: Option<&str>,
        env: &Env,
    ) -> io::Result<(Self, Vec<String>)> {
        let is_bash = path.ends_with("bash");
        let (prelude, argv) = if is_bash {
            bash::call(command, definitions, env, MAX_EXEC_STRING_BYTES)
        } else {
            sh_call(command)
        };
        let mut call = Self { prelude: runward_os::nameless_file()?, is_bash };
        call.prelude.write_all(prelude.as_bytes())?;
        // On macOS, opening the path shares this offset.
        call.prelude.rewind()?;
        Ok((call, argv))
    }

    pub fn descriptor(&self) -> (BorrowedFd<'_>, RawFd) {
        (self.prelude.as_fd(), PRELUDE_DESCRIPTOR)
    }

    /// Variables that the shell must start with, or without, for it to read the prelude. The prelude puts them right.
    pub fn overrides(&self) -> &'static [(&'static str, Option<&'static str>)] {
        if self.is_bash {
            &[("BASH_ENV", Some(PRELUDE_PATH)), ("POSIXLY_CORRECT", None)]
        } else {
            &[]
        }
    }
}

fn sh_call(command: &str) -> (String, Vec<String>) {
    let report = format!(r#"{{ export -p; printf "\\0end"; }} >/dev/fd/{REPORT_DESCRIPTOR}"#);
    let prelude = format!("trap '{{ {report}; }} 2>/dev/null' EXIT\neval {}\n", quote(command));
    (prelude, vec!["sh".into(), "-c".into(), format!(". {PRELUDE_PATH}")])
}
