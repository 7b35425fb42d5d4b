//! A shell that reports from an exit trap, which a prelude sets. It serves where no library can be preloaded: on macOS,
//! for a static bash, and for a plain `sh`.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::{AsFd, BorrowedFd, RawFd};
use std::path::Path;

use runward_protocol::limits::MAX_EXEC_STRING_BYTES;

use super::report::REPORT_DESCRIPTOR;
use crate::JobSpec;
use crate::exit_report::bash::{self, quote};

// The scripts name this number too.
const PRELUDE_DESCRIPTOR: RawFd = 187;
const PRELUDE_PATH: &str = "/dev/fd/187";

pub struct TrapShell {
    prelude: File,
    is_bash: bool,
}

impl TrapShell {
    /// Returns the shell's arguments too.
    pub fn new(path: &Path, command: &str, spec: &JobSpec) -> io::Result<(Self, Vec<String>)> {
        let is_bash = path.ends_with("bash");
        let (prelude, argv) = if is_bash {
            bash::call_with_trap(spec, command, MAX_EXEC_STRING_BYTES)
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

    /// `None` if the shell starts with the job's own variables.
    pub fn environment(&self, spec: &JobSpec) -> Option<Vec<String>> {
        let own = format!("BASH_ENV={PRELUDE_PATH}");
        self.is_bash.then(|| bash::starting_variables(&spec.env).chain([own]).collect())
    }
}

fn sh_call(command: &str) -> (String, Vec<String>) {
    let report = format!(
        r#"{{ export -p; printf "\\0"; pwd; printf "\\0end"; }} >/dev/fd/{REPORT_DESCRIPTOR}"#
    );
    let prelude = format!("trap '{{ {report}; }} 2>/dev/null' EXIT\neval {}\n", quote(command));
    (prelude, vec!["sh".into(), "-c".into(), format!(". {PRELUDE_PATH}")])
}
