//! Runs a command line in a fresh shell and learns what it changed there.
//!
//! bash gets the command as `bash -c` would. A prelude, which it reads through `BASH_ENV`, restores a named shell's
//! state and sets an exit trap that reports the new state on a descriptor of its own.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, RawFd};
use std::path::Path;

use runward_protocol::Env;
use runward_protocol::limits::MAX_EXEC_STRING_BYTES;
use rustix::fs::{MemfdFlags, memfd_create};

use super::exports;
use super::report::REPORT_DESCRIPTOR;
use crate::{JobSpec, Leavings, NamedShellState};

// The scripts name this number too.
const PRELUDE_DESCRIPTOR: RawFd = 187;
const PRELUDE_PATH: &str = "/dev/fd/187";

const PRELUDE: &str = include_str!("prelude/common.bash");
const NAMED_PRELUDE: &str = include_str!("prelude/named.bash");
const TRAP_PRELUDE: &str = include_str!("prelude/trap.bash");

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
        let (prelude, argv) =
            if is_bash { bash_call(command, definitions, env) } else { sh_call(command) };
        let mut call =
            Self { prelude: memfd_create(c"prelude", MemfdFlags::CLOEXEC)?.into(), is_bash };
        call.prelude.write_all(prelude.as_bytes())?;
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

/// `None` when the shell left no whole report, as after `exec`.
pub fn parse_report(report: &[u8], spec: &JobSpec) -> Option<Leavings> {
    let mut sections = report.strip_suffix(b"\0end")?.split(|byte| *byte == 0);
    let exported = exports::parse(sections.next()?);
    let mut leavings = exports::compare(&spec.env, &exported);
    leavings.named = sections.next().and_then(|cwd| {
        let mut definitions = Vec::new();
        while let (Some(Ok(name)), Some(code)) =
            (sections.next().map(str::from_utf8), sections.next())
        {
            if exported.contains_key(name) || spec.transient.iter().any(|skipped| skipped == name) {
                continue;
            }
            let holds_secret =
                spec.secrets.appear_in(code) || spec.secrets.appear_in(exports::unquote_all(code));
            match str::from_utf8(code) {
                Ok(_) if holds_secret => {
                    leavings.notes.push(format!("`{name}` was not kept: it holds a secret."))
                }
                Ok(code) => definitions.push((name.to_owned(), code.to_owned())),
                Err(_) => leavings.notes.push(format!("`{name}` was not kept: it is not UTF-8.")),
            }
        }
        Some(NamedShellState {
            cwd: spec.secrets.mask(str::from_utf8(cwd).ok()?).into_owned(),
            definitions,
        })
    });
    Some(leavings)
}

fn bash_call(command: &str, definitions: Option<&str>, env: &Env) -> (String, Vec<String>) {
    let mut prelude = PRELUDE.to_owned();
    if command.contains("trap") && ["EXIT", "exit", " 0"].iter().any(|name| command.contains(name))
    {
        prelude += TRAP_PRELUDE;
    }
    if let Some(definitions) = definitions {
        prelude += NAMED_PRELUDE;
        if !definitions.is_empty() {
            // A function that was defined under extglob cannot be parsed without it. The definitions end by resetting it.
            prelude += &format!("shopt -s extglob\neval {} 2>/dev/null\n", quote(definitions));
        }
        prelude += "shopt -s expand_aliases\n";
    }
    if let Some(own) = env.get("BASH_ENV") {
        prelude +=
            &format!("export BASH_ENV={}\n[[ ! -r $BASH_ENV ]] || . \"$BASH_ENV\"\n", quote(own));
    }
    if let Some(own) = env.get("POSIXLY_CORRECT") {
        prelude += &format!("export POSIXLY_CORRECT={}\n", quote(own));
    }
    let argument = if command.len() > MAX_EXEC_STRING_BYTES {
        prelude += &format!("__runward_command={}\n", quote(command));
        r#"eval "$__runward_command""#
    } else {
        command
    };
    // Without --norc, a bash that sees SSH_CLIENT reads ~/.bashrc in place of BASH_ENV.
    (prelude, ["bash", "--norc", "-c", "--", argument].map(String::from).into())
}

fn sh_call(command: &str) -> (String, Vec<String>) {
    let report = format!(r#"{{ export -p; printf "\\0end"; }} >/dev/fd/{REPORT_DESCRIPTOR}"#);
    let prelude = format!("trap '{{ {report}; }} 2>/dev/null' EXIT\neval {}\n", quote(command));
    (prelude, vec!["sh".into(), "-c".into(), format!(". {PRELUDE_PATH}")])
}

fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
